"""The coefficient of PLS on what the orthogonal filter leaves of X."""

from gpuperm.models.specification import ModelSpecification
from gpuperm.models.statistics import Statistic
from gpuperm_kernels.recipe import Readout


class BetaA(Statistic):
    label = "regression coefficient on the orthogonally filtered data"
    readout = Readout.BETA_A

    def obstacle(self, model: ModelSpecification, null: str, refit_osc: bool) -> str | None:
        return 'statistic="beta_a" belongs to OPLSR; use that model.' if model.filter == "opls" else None


STATISTIC = BetaA()

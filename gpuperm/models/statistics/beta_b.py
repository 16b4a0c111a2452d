"""The coefficient of the whole model, filter included, on X."""

from gpuperm.models.statistics import Statistic
from gpuperm_kernels.recipe import Readout


class BetaB(Statistic):
    label = "regression coefficient"
    readout = Readout.BETA_B


STATISTIC = BetaB()

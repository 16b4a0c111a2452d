"""beta_b over its standard error. It favours features that add what the others cannot."""

import numpy as np

from gpuperm.models.specification import ModelSpecification
from gpuperm.models.statistics import Statistic
from gpuperm_kernels.recipe import Readout
from gpuperm_kernels.refits.observed import Observed


class Studentized(Statistic):
    label = "studentized regression coefficient"
    readout = Readout.STUDENTIZED

    def obstacle(self, model: ModelSpecification, null: str, refit_osc: bool) -> str | None:
        if model.tol is None and refit_osc and null != "response":
            return None
        return (
            "A studentized or moderated statistic needs DOSC refitted and uncut for a permuted column, so it "
            'cannot go with tol, refit_osc=False or null="response". Use statistic="beta_b".'
        )

    def divisors(self, observed: Observed, features: np.ndarray) -> np.ndarray:
        """|K⁺x|: a least-squares coefficient's standard error, in units of the noise."""
        return observed.coordinate_norms(features, 1 / observed.factorization.eigenvalues)


STATISTIC = Studentized()

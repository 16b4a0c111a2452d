"""The studentized coefficient, with no penalty for features that repeat each other."""

import numpy as np

from gpuperm.models.statistics.studentized import Studentized
from gpuperm_kernels.refits.observed import Observed


class Moderated(Studentized):
    """Several markers that say the same have large standard errors, so that studentizing would hide them all.

    A feature's standard error therefore counts as no larger than that of a shuffled copy of it. The refits
    of those copies are studentized as usual.
    """

    label = "studentized regression coefficient, its standard error capped at that of a permuted copy,"

    def divisors(self, observed: Observed, features: np.ndarray) -> np.ndarray:
        factorization = observed.factorization
        n_outside = observed.n_outside if factorization.ridge else 0
        inverses = 1 / np.r_[factorization.eigenvalues, np.full(n_outside, factorization.ridge)]
        # A shuffled column b spreads its squares evenly over all directions, and adds bb' to K.
        squares = observed.coordinate_norms(features, np.ones(1)) ** 2 / observed.nuisance.n_directions
        of_copies = np.sqrt(squares * np.sum(inverses**2)) / (1 + squares * inverses.sum())
        return np.minimum(super().divisors(observed, features), of_copies)


STATISTIC = Moderated()

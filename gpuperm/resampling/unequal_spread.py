"""A floor under the marginal p-values, for tables whose classes differ in spread.

Shuffling mixes the classes, so it gives Welch's t the degrees of freedom that it would have with equal
variances. If a small class is the noisier one, the real t has fewer. That hardly matters at p = 0.05, but it
makes the far tail, which decides among thousands of features, several times too thin.
"""

import numpy as np
from scipy.special import stdtr, stdtrit

from gpuperm_kernels.arrays import row_squares
from gpuperm_kernels.columns import Columns, over_columns

TAIL = 0.01
"""The floor is never above this, so larger p-values are those of the permutations alone."""

EXCESS = 1.25
"""The floor applies if the smallest p-value that a lone feature needs would be this much too small."""


def tail_floors(
    columns: Columns,
    indicators: np.ndarray,
    responses: np.ndarray,
    free_shares: np.ndarray,
    t: np.ndarray,
    level: float,
) -> np.ndarray:
    """The tail of each `t` (features x classes) at the table's degrees of freedom; 0 where none is needed.

    One feature says too little about a small class's variance, so the ratio of the variances is that of all
    the features together. `responses` are the class `indicators`, adjusted and of unit length, and
    `free_shares` are as for HC2.
    """
    floors = np.zeros_like(t)
    for place, y in enumerate(responses.T):
        informative = np.abs(y) > 1e-9
        unexplained = np.maximum(free_shares[:, 0] - y**2, 1e-6)
        variances = (_typical_squares(columns, y) / unexplained)[informative]
        is_member = indicators[informative, place] > 0
        by_class = np.where(is_member, variances[is_member].mean(), variances[~is_member].mean())
        if not by_class.any():
            continue
        equal, real = (
            terms.sum() ** 2 / np.sum(terms**2 / unexplained[informative])  # Satterthwaite's
            for terms in (y[informative] ** 2, y[informative] ** 2 * by_class)
        )
        if stdtr(real, stdtrit(equal, level / 2)) > EXCESS * level / 2:
            floors[:, place] = np.minimum(2 * stdtr(real, -np.abs(t[:, place])), TAIL)
    return floors


def _typical_squares(columns: Columns, y: np.ndarray) -> np.ndarray:
    """Each sample's share of a feature's squared residuals from y, summed over the features."""

    def shares(chunk: np.ndarray) -> np.ndarray:
        least = 1e-12 * row_squares(chunk)
        chunk -= np.outer(chunk @ y, y)
        return 1 / np.maximum(row_squares(chunk), least) @ np.square(chunk)

    return np.sum(over_columns(shares, columns), axis=0)

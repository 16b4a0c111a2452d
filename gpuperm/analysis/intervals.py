"""Each feature's slope on one response, with Welch's interval and its extension to any design.

For two classes the slope is the difference of their means. Its variance is the HC2 one that the marginal test
uses, with Satterthwaite's degrees of freedom. Without a design that is exactly Welch's interval, and for
pairs that of the paired t-test.
"""

import numpy as np
from scipy.special import stdtrit

from gpuperm_kernels.columns import Columns, column_chunks
from gpuperm_kernels.nuisance import Nuisance

LEAST_FREE_SHARE = 1e-9
"""A sample with less than this is fitted exactly, and says nothing about the noise."""


class Slopes:
    """`y` is the response as given, and the `columns` are free of the `nuisance` already.

    Each estimate here is a weighted sum of a feature's values. The weights of a slope are w = y / y'y.
    """

    def __init__(
        self, columns: Columns, y: np.ndarray, nuisance: Nuisance, is_class: bool, equal_variance: bool
    ) -> None:
        left = nuisance.residuals(y[:, None])[:, 0]
        weights = left / (left @ left)
        powers = weights[:, None] ** np.arange(3)
        if equal_variance:
            self.degrees = np.array([max(nuisance.n_directions - 1.0, 0)])
            noise = np.tile(powers.sum(axis=0) / max(self.degrees[0], 1), (len(y), 1))
        else:
            free = nuisance.free_shares[:, 0] - left * weights
            inflation = (free > LEAST_FREE_SHARE) / np.maximum(free, LEAST_FREE_SHARE)
            members = np.column_stack([1 - y, y]) if is_class else np.ones((len(y), 1))
            shares = left * weights * (inflation > 0)
            self.degrees = (shares @ members) ** 2 / np.maximum((shares**2 * inflation) @ members, 1e-300)
            noise = (members[:, :, None] * (powers * inflation[:, None])[:, None]).reshape(len(y), -1)
        slopes, moments = [], []
        for rows in column_chunks(columns):
            slopes.append(rows @ weights)
            rows -= slopes[-1][:, None] * left
            moments.append(np.square(rows, out=rows) @ noise)
        self.values, self.n_samples = np.concatenate(slopes), len(y)
        # Features x classes x 3: the sums over a class of each sample's noise variance times 1, w and w².
        self.moments = np.concatenate(moments).reshape(len(self.values), -1, 3)

    def margins(self, alpha: float, of_slope: np.ndarray, of_mean: np.ndarray | float = 0.0) -> np.ndarray:
        """Half the interval's width for `of_slope` times the slope plus `of_mean` times the mean."""
        each = np.broadcast_to(of_mean / self.n_samples, of_slope.shape)
        terms = np.column_stack([each**2, 2 * each * of_slope, of_slope**2])
        parts = np.maximum(np.einsum("fck,fk->fc", self.moments, terms), 0)
        variances = parts.sum(axis=1)
        if not self.degrees.all():
            return np.full(len(variances), np.nan)
        if len(self.degrees) == 1:
            return stdtrit(self.degrees[0], 1 - alpha / 2) * np.sqrt(variances)
        shares = np.where(variances[:, None] > 0, parts / np.maximum(variances, 1e-300)[:, None], 1)
        return stdtrit(1 / (shares**2 @ (1 / self.degrees)), 1 - alpha / 2) * np.sqrt(variances)

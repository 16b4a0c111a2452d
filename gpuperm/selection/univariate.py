"""Each feature tested by itself, at a false discovery rate."""

import numpy as np
from scipy import stats
from sklearn.feature_selection import f_regression

from gpuperm.inputs.options import check_share
from gpuperm.selection.base import Selector
from gpuperm.selection.training import Training


class FDRSelector(Selector):
    """The F test of each feature's regression on each response, corrected by Benjamini and Hochberg.

    For two classes this is Student's t test. It takes the samples as independent.

    Attributes
    ----------
    p_values_, p_adjusted_
        Responses x features, corrected all together; NaN for a constant feature.
    support_
        The features with an adjusted p-value of at most `alpha`, for any response.
    """

    scale = "unit"

    def __init__(self, alpha: float = 0.05, *, missing: str = "auto") -> None:
        self.alpha, self.missing = alpha, missing

    def _select(self, X: np.ndarray, samples: Training) -> np.ndarray:
        check_share("alpha", self.alpha)
        varies = self.x_factor_ > 0
        # A correlation that rounds to above 1 gives a negative F, whose own p-value would be 1.
        f_values = np.abs([f_regression(X[:, varies], y, center=True)[0] for y in samples.Y.T])
        p_values = np.nan_to_num(stats.f.sf(f_values, 1, len(X) - 2), nan=1.0)
        self.p_values_, self.p_adjusted_ = np.full((2, len(p_values), X.shape[1]), np.nan)
        self.p_values_[:, varies] = p_values
        self.p_adjusted_[:, varies] = stats.false_discovery_control(p_values.ravel()).reshape(p_values.shape)
        return self.p_adjusted_ <= self.alpha

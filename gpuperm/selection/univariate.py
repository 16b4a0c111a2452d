"""Each feature tested by itself, at a false discovery rate."""

import numpy as np
from scipy.special import betainc

from gpuperm.estimators.preprocessing import Scaled
from gpuperm.options import ModelOptions, check_share
from gpuperm.resampling.corrections import adjust
from gpuperm.selection.base import Selector
from gpuperm.selection.training import TuningData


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

    def __init__(self, alpha: float = 0.05, *, missing: str = ModelOptions.missing) -> None:
        self.alpha, self.missing = alpha, missing

    def _select(self, X: Scaled, samples: TuningData) -> np.ndarray:
        check_share("alpha", self.alpha)
        varies, degrees = X.factor > 0, len(samples.Y) - 2
        squares = np.square(samples.Y).sum(axis=0)[:, None] * (degrees + 1)
        r_squared = np.minimum(np.square(X.products(samples.Y.T))[:, varies] / squares, 1)
        p_values = betainc(degrees / 2, 0.5, 1 - r_squared) if degrees else np.ones_like(r_squared)
        self.p_values_, self.p_adjusted_ = np.full((2, len(p_values), len(varies)), np.nan)
        self.p_values_[:, varies] = p_values
        self.p_adjusted_[:, varies] = adjust(p_values, "fdr_bh")
        return self.p_adjusted_ <= self.alpha

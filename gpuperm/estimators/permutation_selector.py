"""The feature test as a scikit-learn selector."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MultiOutputMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from gpuperm.data.dataset import in_row_order, with_names
from gpuperm.estimators.regressors import OPLSR
from gpuperm.options import FeatureOptions, RunOptions, check_choice


class PermutationSelector(SelectorMixin, MultiOutputMixin, BaseEstimator):
    """Keeps the features that pass `feature_test`; with several responses, for any of them.

    Parameters
    ----------
    model
        The model to permute, as in `feature_test`, whose other options have the same names here.
    keep
        ``"selected"``, or ``"associated"`` for all that pass the marginal test.

    Attributes
    ----------
    support_
        A flag for each feature.
    result_
        The test's `FeatureResult`.
    """

    def __init__(
        self,
        model: Any = None,
        *,
        keep: str = "selected",
        statistic: str = FeatureOptions.statistic,
        null: str = FeatureOptions.null,
        subset_fraction: float = FeatureOptions.subset_fraction,
        refit_osc: bool = FeatureOptions.refit_osc,
        filter_alpha: float = FeatureOptions.filter_alpha,
        alpha: float = FeatureOptions.alpha,
        correction: str = FeatureOptions.correction,
        n_permutations: int | str = FeatureOptions.n_permutations,
        estimate_tails: bool = FeatureOptions.estimate_tails,
        equal_variance: bool = FeatureOptions.equal_variance,
        ridge: float | None = None,
        measured_as: str = FeatureOptions.measured_as,
        join_identical: bool = FeatureOptions.join_identical,
        positive_class: Any = None,
        random_state: Any = None,
        backend: Any = RunOptions.backend,
        n_jobs: int | None = None,
        progress: bool | None = False,
    ) -> None:
        self.model, self.keep = model, keep
        self.statistic, self.null = statistic, null
        self.subset_fraction, self.refit_osc = subset_fraction, refit_osc
        self.filter_alpha, self.alpha, self.correction = filter_alpha, alpha, correction
        self.n_permutations, self.positive_class = n_permutations, positive_class
        self.estimate_tails, self.equal_variance, self.ridge = estimate_tails, equal_variance, ridge
        self.measured_as, self.join_identical = measured_as, join_identical
        self.random_state, self.backend, self.n_jobs, self.progress = random_state, backend, n_jobs, progress

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = getattr(self.model, "missing", None) != "error"
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any, blocks: Any = None, groups: Any = None, covariates: Any = None) -> Self:
        """Run the test. `blocks`, `groups` and `covariates` describe the samples, as in `feature_test`."""
        from gpuperm.analysis.feature_test import (
            feature_test,  # fitting a model should not load the back ends
        )

        check_choice("keep", self.keep, ("selected", "associated"))
        y = in_row_order("y", y, X)
        checked_X, checked_y = validate_data(
            self, X, y, ensure_all_finite="allow-nan", ensure_min_samples=2, multi_output=True
        )
        # Tables go on as they are, for their names.
        X = X if isinstance(with_names(X), pd.DataFrame) else checked_X
        y = y if isinstance(y, pd.Series | pd.DataFrame) else checked_y
        options = self.get_params(deep=False)
        del options["keep"]
        if self.model is None and self.n_features_in_ < 3:  # too few for the default counts
            options["model"] = OPLSR(self.n_features_in_, 0)
        self.result_ = feature_test(X, y, blocks=blocks, groups=groups, covariates=covariates, **options)
        self.support_ = self.result_.for_any_response(getattr(self.result_, self.keep))
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

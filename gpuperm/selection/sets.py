"""The set test as a scikit-learn selector."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MultiOutputMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from gpuperm.analysis.set_test import set_test
from gpuperm.data.dataset import in_row_order, with_names
from gpuperm.options import RunOptions, SetOptions, check_choice


class SetSelector(SelectorMixin, MultiOutputMixin, BaseEstimator):
    """Keeps every feature of the bands or sets that `set_test` selects.

    Parameters
    ----------
    sets, model
        As in `set_test`, whose other options have the same names here.
    keep
        ``"selected"``, or ``"associated"`` for every set that predicts alone.

    Attributes
    ----------
    support_
        A flag for each feature.
    result_
        The test's `SetResult`, without the outer folds: cross-validate the pipeline instead.
    """

    def __init__(
        self,
        sets: Any = None,
        model: Any = None,
        *,
        keep: str = "selected",
        cv: Any = SetOptions.cv,
        n_permutations: int = 999,
        alpha: float = SetOptions.alpha,
        correction: str = SetOptions.correction,
        max_components: int = SetOptions.max_components,
        join_identical: bool = SetOptions.join_identical,
        random_state: Any = None,
        backend: Any = RunOptions.backend,
        n_jobs: int | None = None,
        progress: bool | None = False,
    ) -> None:
        self.sets, self.model, self.keep, self.cv = sets, model, keep, cv
        self.n_permutations, self.alpha, self.correction = n_permutations, alpha, correction
        self.max_components, self.join_identical = max_components, join_identical
        self.random_state, self.backend, self.n_jobs, self.progress = random_state, backend, n_jobs, progress

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = getattr(self.model, "missing", None) != "error"
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any, blocks: Any = None, groups: Any = None, covariates: Any = None) -> Self:
        """Run the test. `blocks`, `groups` and `covariates` describe the samples, as in `set_test`."""
        check_choice("keep", self.keep, ("selected", "associated"))
        y = in_row_order("y", y, X)
        values, labels = validate_data(
            self, X, y, ensure_all_finite="allow-nan", ensure_min_samples=2, multi_output=True
        )
        options = {name: value for name, value in self.get_params(deep=False).items() if name != "keep"}
        self.result_ = set_test(
            X if isinstance(with_names(X), pd.DataFrame) else values,  # sets go by the columns' names
            y if isinstance(y, pd.Series | pd.DataFrame) else labels,
            validate_search=False,
            blocks=blocks,
            groups=groups,
            covariates=covariates,
            **options,
        )
        self.support_ = self.result_.in_any(getattr(self.result_, self.keep))
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

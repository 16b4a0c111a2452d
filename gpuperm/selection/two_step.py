"""Sparse PLS to screen and the elastic net to refine, as Fu et al. (2019) suggest in closing."""

from typing import Any

import numpy as np

from gpuperm.estimators.preprocessing import Scaled
from gpuperm.options import ModelOptions
from gpuperm.selection.base import SparseRegressor
from gpuperm.selection.elastic_net import RIDGE_PENALTIES, ElasticNetCV
from gpuperm.selection.sparse_pls import SparsePLSCV
from gpuperm.selection.training import TuningData


class SparsePLSElasticNet(SparseRegressor):
    """`ElasticNetCV` on the features that `SparsePLSCV` keeps. It takes the parameters of both.

    Attributes
    ----------
    sparse_pls_, elastic_net_
        The two fitted steps. `support_`, `coef_` and the rest cover all the features, as in `SparsePLS`.
    """

    def __init__(
        self,
        max_components: int = 15,
        etas: Any = None,
        lambda2: Any = RIDGE_PENALTIES,
        fractions: Any = None,
        *,
        cv: Any = 10,
        scale: str = ModelOptions.scale,
        scale_y: bool = True,
        missing: str = ModelOptions.missing,
        random_state: Any = 0,
    ) -> None:
        self.max_components, self.etas, self.lambda2, self.fractions = (
            max_components,
            etas,
            lambda2,
            fractions,
        )
        self.cv, self.random_state = cv, random_state
        self.scale, self.scale_y, self.missing = scale, scale_y, missing

    def _select(self, X: Scaled, samples: TuningData) -> np.ndarray:
        splits = samples.splits(self.cv, self.random_state)
        shared: dict[str, Any] = {"cv": splits, "scale": self.scale, "missing": self.missing}
        self.sparse_pls_ = SparsePLSCV(self.max_components, self.etas, scale_y=False, **shared)
        kept = self.sparse_pls_.fit(samples.X, samples.Y).support_
        self.elastic_net_ = ElasticNetCV(self.lambda2, self.fractions, **shared)
        coefficients = np.zeros((samples.Y.shape[1], len(kept)))
        if kept.any():
            coefficients[:, kept] = self.elastic_net_.fit(samples.X[:, kept], samples.Y).beta_
        return coefficients

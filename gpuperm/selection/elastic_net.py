"""The elastic net of Zou and Hastie (2005), set by a ridge penalty and an L1 fraction."""

from typing import Any

import numpy as np

from gpuperm.crossval.candidates import fewest_best
from gpuperm.estimators.preprocessing import Scaled
from gpuperm.options import ModelOptions
from gpuperm.selection.base import SparseRegressor, check_grid, check_number
from gpuperm.selection.net_path import net_path
from gpuperm.selection.training import TuningData

RIDGE_PENALTIES = (0.0, 0.01, 0.1, 1.0, 10.0, 100.0)


class ElasticNet(SparseRegressor):
    """The elastic net with its (1 + lambda2) rescaling, as in R's elasticnet; a model for each response.

    Parameters
    ----------
    lambda2
        The ridge penalty, for X scaled so that its longest column has norm 1. 0 is the lasso.
    fraction
        The L1 norm of the coefficients, from 0 to 1 of what it is with no L1 penalty.
    scale, missing
        As in `SparsePLS`, whose attributes this model has too.
    """

    scale_y = False

    def __init__(
        self,
        lambda2: float = 0.01,
        fraction: float = 0.5,
        *,
        scale: str = ModelOptions.scale,
        missing: str = ModelOptions.missing,
    ) -> None:
        self.lambda2, self.fraction = lambda2, fraction
        self.scale, self.missing = scale, missing

    def _select(self, X: Scaled, samples: TuningData) -> np.ndarray:
        check_number("lambda2", self.lambda2)
        fraction = check_number("fraction", self.fraction, up_to=1)
        values = X.values()
        return np.concatenate([net_path(values, y, self.lambda2, fraction) for y in samples.Y.T])


class ElasticNetCV(SparseRegressor):
    """The elastic net at each response's least cross-validated error. ``lambda2=0`` gives the lasso.

    Parameters
    ----------
    lambda2, fractions
        The values to try; by default the fractions are 0, 0.01, ..., 1.
    cv, random_state
        A number of random folds and their seed, or a scikit-learn splitter.

    Attributes
    ----------
    lambda2_, fraction_
        What was chosen, for each response.
    mse_path_
        The mean squared error, responses x lambda2 x fractions, both in rising order.
    """

    scale_y = False

    def __init__(
        self,
        lambda2: Any = RIDGE_PENALTIES,
        fractions: Any = None,
        *,
        cv: Any = 10,
        scale: str = ModelOptions.scale,
        missing: str = ModelOptions.missing,
        random_state: Any = 0,
    ) -> None:
        self.lambda2, self.fractions, self.cv, self.random_state = lambda2, fractions, cv, random_state
        self.scale, self.missing = scale, missing

    def _select(self, X: Scaled, samples: TuningData) -> np.ndarray:
        penalties = check_grid("lambda2", self.lambda2)
        given = np.arange(101) / 100 if self.fractions is None else self.fractions
        fractions = check_grid("fractions", given, up_to=1)
        press, n_held = np.zeros((samples.Y.shape[1], len(penalties), len(fractions))), 0
        for fold in samples.folds(self.cv, self.random_state):
            n_held += len(fold.Y_held)
            fold = fold.compact()
            for response, index in np.ndindex(press.shape[:2]):
                path = net_path(fold.X, fold.Y[:, response], penalties[index], fractions)
                press[response, index] += np.sum(
                    (fold.Y_held[:, response] - path @ fold.X_held.T) ** 2, axis=1
                )
        self.mse_path_ = press / n_held
        rows, columns = np.divmod(fewest_best(press.reshape(len(press), -1).T), len(fractions))
        self.lambda2_, self.fraction_ = penalties[rows], fractions[columns]
        chosen = zip(samples.Y.T, self.lambda2_, self.fraction_[:, None], strict=True)
        values = X.values()
        return np.concatenate([net_path(values, y, lambda2, fraction) for y, lambda2, fraction in chosen])

"""A data set made ready for cross-validation."""

from dataclasses import dataclass

import numpy as np

from gpuperm.execution.machine import check_memory
from gpuperm.inputs.matrix import prepare
from gpuperm.inputs.model import ModelSettings, check_fits, least_components
from gpuperm.inputs.samples import Samples
from gpuperm.inputs.scaling import scale_factors
from gpuperm.validation.candidates import Candidates, list_candidates
from gpuperm.validation.folds import Folds
from gpuperm_kernels.columns import HELD_VALUES, Columns, HeldColumns
from gpuperm_kernels.fold import Fold, FoldModel, make_fold
from gpuperm_kernels.mixing import independent_responses
from gpuperm_kernels.recipe import Recipe
from gpuperm_kernels.spectrum import GRAM_CONDITION, compress

ROTATED_SHARE = 0.6
"""Rotating tall X repays if it leaves no more than this share of the rows."""


@dataclass(frozen=True)
class TrainingColumns:
    """All rows, centred and scaled by the training rows, whose `weights` are 1 / their number of samples."""

    columns: Columns
    magnitudes: np.ndarray
    ones: np.ndarray
    weights: np.ndarray
    scale: str

    @property
    def shape(self) -> tuple[int, int]:
        return self.columns.shape

    def take(self, features: np.ndarray) -> np.ndarray:
        rows = self.columns.take(features)
        means = (rows @ (self.weights * self.ones))[:, None]
        rows -= means if (self.ones == 1).all() else means * self.ones
        if self.scale != "center":
            n_train = round(1 / self.weights.max())
            # Less the mean's rounding error, which would pass for the variation of a constant feature.
            variances = np.square(rows) @ self.weights - np.square(rows @ (self.weights * self.ones))
            sd = np.sqrt(np.abs(variances) * n_train / max(n_train - 1, 1))
            rows *= scale_factors(sd, self.magnitudes[features], self.scale)[:, None]
        return rows


class Problem:
    """`responses` (units x q) are independent; `responses @ mixing + means` is the model's Y.

    `n_fold_rows` is the most rows that a fold will have.
    """

    def __init__(self, samples: Samples, folds: Folds, model: ModelSettings, n_folds_held: int) -> None:
        design = folds.design
        n_rows, n_features = len(design.rows), samples.X.shape[1]
        n_rotated = folds.n_cells * (n_features + 1 + len(samples.response.names))
        self.n_fold_rows = n_rotated if n_rotated <= ROTATED_SHARE * n_rows else n_rows
        check_memory(
            (n_folds_held * self.n_fold_rows + 8 * n_rows) * min(n_rows, n_features)
            + min(n_rows * n_features, 2 * HELD_VALUES),
            f"Cross-validation of {n_rows:,} samples x {n_features:,} features in {n_folds_held} folds",
            "Use fewer folds, or fixed component counts.",
        )
        self.model, self.response, self.units = model, samples.response, design.units
        self.matrix = prepare(samples, design.rows, np.zeros(n_rows, np.uint32), "center", model.missing)
        y = design.per_unit(samples.response.values)
        self.y_scales = y.std(axis=0, ddof=1) if model.scales(self.response) else np.ones(y.shape[1])
        self.means = y.mean(axis=0) / self.y_scales
        self.responses, self.mixing = independent_responses(y / self.y_scales - self.means)
        self.columns, self.try_gram = self.matrix.columns, True
        if model.scale == "center" and n_features > 2 * n_rows:  # then no fold needs X itself
            self.columns = HeldColumns(compress(self.columns).T)
        self.whole = self.fold(self.columns, np.ones(n_rows), np.zeros(n_rows, bool))
        values = self.whole.singular_values
        self.try_gram = bool(values[-1] ** 2 * GRAM_CONDITION > values[0] ** 2)

    def scaled(self, columns: Columns, ones: np.ndarray, is_held: np.ndarray) -> Columns:
        weights = ~is_held / round(np.sum(ones[~is_held] ** 2))
        magnitudes = self.matrix.magnitudes[self.matrix.usable]
        return TrainingColumns(columns, magnitudes, ones, weights, self.model.scale)

    def fold(self, columns: Columns, ones: np.ndarray, is_held: np.ndarray) -> Fold:
        offset = self.matrix.offsets[self.model.scale]
        return make_fold(self.scaled(columns, ones, is_held), ones, is_held, offset, self.try_gram)

    def fold_model(self, fold: Fold, recipe: Recipe) -> FoldModel:
        return FoldModel(
            fold, recipe, len(self.mixing), self.mixing if self.model.scales(self.response) else None
        )

    def candidates(self, model: ModelSettings, n_train: int, most: int) -> Candidates:
        rank = min(len(self.whole.singular_values), n_train - 1)
        candidates = list_candidates(model, least_components(self.response), len(self.mixing), rank, most)
        check_fits(candidates.recipes[0], self.whole.singular_values, len(self.mixing))
        return candidates

    @property
    def observed(self) -> np.ndarray:
        """The responses as they are, as one draw: (q, rows, 1)."""
        return np.ascontiguousarray(self.responses[self.units].T[..., None])

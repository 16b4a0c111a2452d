"""X and y made ready for cross-validation, and the training sets that are cut from them."""

from dataclasses import dataclass

import numpy as np

from gpuperm.crossval.candidates import Candidates, list_candidates
from gpuperm.crossval.folds import Folds
from gpuperm.data.dataset import Dataset
from gpuperm.data.matrix import make_matrix
from gpuperm.data.permutations import tie_codes
from gpuperm.data.scaling import scale_factors
from gpuperm.execution.machine import check_memory
from gpuperm.models.specification import ModelSpecification, check_fits
from gpuperm_kernels.columns import HELD_VALUES, Columns, HeldColumns
from gpuperm_kernels.draws import independent_responses
from gpuperm_kernels.factorization import GRAM_CONDITION, compress
from gpuperm_kernels.nuisance import Nuisance
from gpuperm_kernels.recipe import Recipe
from gpuperm_kernels.refits.rotation import Rotation, rotate
from gpuperm_kernels.refits.training_set import TrainingSet, TrainingSetModel, make_training_set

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


class TrainingData:
    """`responses` (units x q) are independent; `responses @ response_map + means` is the model's Y.

    `n_fold_rows` is the most rows that a fold will have.
    """

    def __init__(self, dataset: Dataset, folds: Folds, model: ModelSpecification, n_folds_held: int) -> None:
        design = folds.design
        n_rows, n_features = len(design.rows), dataset.X.shape[1]
        n_rotated = folds.n_cells * (n_features + 1 + len(dataset.response.names))
        self.n_fold_rows = n_rotated if n_rotated <= ROTATED_SHARE * n_rows else n_rows
        check_memory(
            (n_folds_held * self.n_fold_rows + 8 * n_rows) * min(n_rows, n_features)
            + min(n_rows * n_features, 2 * HELD_VALUES),
            f"Cross-validation of {n_rows:,} samples x {n_features:,} features in {n_folds_held} folds",
            "Use fewer folds, or fixed component counts.",
        )
        self.model, self.response, self.units = model, dataset.response, design.units
        self.matrix = make_matrix(dataset, design.rows, Nuisance.of_mean(n_rows), "center", model.missing)
        y = design.per_unit(dataset.response.values)
        self.scales_y = self.response.is_autoscaled(model.scale_y)
        self.y_scales = y.std(axis=0, ddof=1) if self.scales_y else np.ones(y.shape[1])
        self.means = y.mean(axis=0) / self.y_scales
        self.responses, self.response_map = independent_responses(y / self.y_scales - self.means)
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

    def fold(self, columns: Columns, ones: np.ndarray, is_held: np.ndarray) -> TrainingSet:
        offset = self.matrix.offsets[self.model.scale]
        return make_training_set(self.scaled(columns, ones, is_held), ones, is_held, offset, self.try_gram)

    def fold_model(self, fold: TrainingSet, recipe: Recipe) -> TrainingSetModel:
        return TrainingSetModel(
            fold, recipe, len(self.response_map), self.response_map if self.scales_y else None
        )

    def candidates(self, model: ModelSpecification, n_train: int, most: int) -> Candidates:
        rank = min(len(self.whole.singular_values), n_train - 1)
        candidates = list_candidates(
            model, max(1, len(self.response.classes) - 1), len(self.response_map), rank, most
        )
        check_fits(candidates.recipes[0], self.whole.singular_values, len(self.response_map))
        return candidates

    @property
    def observed(self) -> np.ndarray:
        """The responses as they are, as one draw: (q, rows, 1)."""
        return np.ascontiguousarray(self.responses[self.units].T[..., None])


class Partition:
    """The rows as the folds of one repeat see them: as they are, or for tall X rotated into fewer.

    `labels` and `parts` are the outer and the inner fold of each of those rows.
    """

    def __init__(self, data: TrainingData, folds: Folds, repeat: int) -> None:
        self.data, self.labels, self.parts = data, folds.labels[repeat], folds.parts(repeat)
        self.columns, self.ones = data.columns, np.ones(len(self.labels))
        self.rotation: Rotation | None = None
        if data.n_fold_rows < len(self.labels):
            cells = tie_codes(np.column_stack([self.labels, self.parts]))
            self.rotation, self.columns, self.ones = rotate(self.columns, cells, len(data.response_map))
            self.labels, self.parts = self.labels[self.rotation.sources], self.parts[self.rotation.sources]

    def outer_fold(self, label: int) -> TrainingSet:
        return self.data.fold(self.columns, self.ones, self.labels == label)

    def inner_fold(self, hidden: frozenset[int]) -> TrainingSet:
        return self.data.fold(self.columns, self.ones, np.isin(self.parts, list(hidden)))

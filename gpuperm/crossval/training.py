"""X and y made ready for cross-validation, and the training sets that are cut from them."""

from dataclasses import dataclass

import numpy as np

from gpuperm.crossval.candidates import Candidates, list_candidates
from gpuperm.crossval.folds import Folds
from gpuperm.data.dataset import Dataset
from gpuperm.data.matrix import make_matrix
from gpuperm.data.permutations import Strata, tie_codes
from gpuperm.data.scaling import PROJECTION_ROUNDING, scale_factors
from gpuperm.execution.machine import check_memory
from gpuperm.models.specification import ModelSpecification, check_fits
from gpuperm_kernels.arrays import Array, row_squares
from gpuperm_kernels.columns import HELD_VALUES, Columns, HeldColumns
from gpuperm_kernels.device import HOST, Memory
from gpuperm_kernels.draws import independent_responses
from gpuperm_kernels.factorization import GRAM_CONDITION, compress
from gpuperm_kernels.nuisance import Nuisance
from gpuperm_kernels.recipe import Recipe
from gpuperm_kernels.refits.rotation import Rotation, rotate
from gpuperm_kernels.refits.training_set import (
    Adjustment,
    RowTerms,
    TrainingSet,
    TrainingSetModel,
    make_training_set,
)

ROTATED_SHARE = 0.6
"""Rotating tall X repays if it leaves no more than this share of the rows."""


@dataclass(frozen=True)
class TrainingColumns:
    """All rows, adjusted and scaled by the training rows."""

    columns: Columns
    magnitudes: np.ndarray
    adjustment: Adjustment
    scale: str

    @property
    def shape(self) -> tuple[int, int]:
        return self.columns.shape

    def take(self, features: np.ndarray) -> np.ndarray:
        return self.read(HOST, features)

    def read(self, device: Memory, features: np.ndarray) -> Array:
        rows, in_training = (
            device.columns(self.columns, features),
            device.upload(1.0 * ~self.adjustment.is_held),
        )
        terms = device.resident(self.adjustment.terms)
        probes = terms * in_training[:, None]
        effects = rows @ probes
        rows -= effects * terms.T if terms.shape[1] == 1 else effects @ terms.T  # the first is quicker
        if self.scale != "center":
            # Less the effects' rounding error, which would pass for the variation of a constant feature.
            squares = device.download((rows * rows) @ in_training - row_squares(rows @ probes))
            sd = np.sqrt(np.abs(squares) / max(self.adjustment.n_samples - 1, 1))
            rows *= device.upload(scale_factors(sd, self.magnitudes[features], self.scale)[:, None])
        return rows


class TrainingData:
    """X and Y with the design projected out, which each training set then does again from its own rows.

    Only the first step sees held-out samples. The second undoes it, except where no training sample shares
    their subject or block; they are then centred on their own mean, as in multilevel PLS.

    `responses` (units x q) are independent, and `responses @ response_map` is the model's Y, in units of
    `y_scales`. `n_fold_rows` is the most rows that a fold will have. The `device` factors the folds.
    """

    def __init__(
        self,
        dataset: Dataset,
        folds: Folds,
        model: ModelSpecification,
        n_folds_held: int,
        device: Memory = HOST,
    ) -> None:
        design, self.device = folds.design, device
        n_rows, n_features, n_terms = len(design.rows), dataset.X.shape[1], design.row_terms.shape[1]
        n_rotated = folds.n_cells * (n_features + n_terms + 2 + len(dataset.response.names))
        self.n_fold_rows = n_rotated if n_rotated <= ROTATED_SHARE * n_rows else n_rows
        check_memory(
            (n_folds_held * self.n_fold_rows + 8 * n_rows) * (min(n_rows, n_features) + 2 * n_terms)
            + min(n_rows * n_features, 2 * HELD_VALUES),
            f"Cross-validation of {n_rows:,} samples x {n_features:,} features in {n_folds_held} folds",
            "Use fewer folds, or fixed component counts.",
        )
        self.model, self.response, self.units = model, dataset.response, design.units
        subjects = Nuisance.of(Strata.of(design.strata.starts[design.units] * design.is_paired).starts)
        self.nuisance = Nuisance.of(subjects.stratum_starts, design.row_terms)
        self.is_adjusted = design.is_paired or self.nuisance.n_covariates > 0
        ones = np.ones(n_rows)
        if design.is_paired:
            self.row_terms = RowTerms(self.nuisance.covariates, ones, subjects.free_shares[:, 0])
        else:
            self.row_terms = RowTerms(
                np.column_stack([ones / n_rows**0.5, self.nuisance.covariates]), ones, ones
            )
        self.matrix = make_matrix(dataset, design.rows, self.nuisance, "center", model.missing)
        self.y = design.per_unit(dataset.response.values)
        left = design.residualize(self.y) if self.is_adjusted else self.y - self.y.mean(axis=0)
        self.scales_y = self.response.is_autoscaled(model.scale_y)
        self.y_scales = left.std(axis=0, ddof=1) if self.scales_y else np.ones(left.shape[1])
        self.responses, self.response_map = independent_responses(left / self.y_scales)
        self.columns, self.try_gram = self.matrix.columns, True
        if model.scale == "center" and n_features > 2 * n_rows:  # then no fold needs X itself
            self.columns = HeldColumns(compress(self.columns).T)
        self.whole = self.fold(self.columns, self.row_terms, np.zeros(n_rows, bool))
        values = self.whole.singular_values
        self.try_gram = bool(values[-1] ** 2 * GRAM_CONDITION > values[0] ** 2)

    def scaled(self, columns: Columns, adjustment: Adjustment) -> TrainingColumns:
        coarseness = PROJECTION_ROUNDING if self.nuisance.n_covariates else 1
        magnitudes = coarseness * self.matrix.magnitudes[self.matrix.usable]
        return TrainingColumns(columns, magnitudes, adjustment, self.model.scale)

    def fold(self, columns: Columns, row_terms: RowTerms, is_held: np.ndarray) -> TrainingSet:
        adjustment, offset = row_terms.fitted_without(is_held), self.matrix.offsets[self.model.scale]
        return make_training_set(
            self.scaled(columns, adjustment), adjustment, offset, self.try_gram, self.device
        )

    def q2_of_design(self, labels: np.ndarray) -> float:
        """What the blocks and covariates alone predict of y (within subjects, if paired), in those folds."""
        y = Nuisance.of(self.nuisance.stratum_starts).residuals(self.y[self.units] / self.y_scales)
        press = 0.0
        for label in np.unique(labels):
            is_held = labels == label
            terms = self.row_terms.fitted_without(is_held).terms
            press += np.square(y[is_held] - terms[is_held] @ (terms[~is_held].T @ y[~is_held])).sum()
        return float(1 - press / np.square(y).sum())

    def fold_model(self, fold: TrainingSet, recipe: Recipe) -> TrainingSetModel:
        return TrainingSetModel(
            fold, recipe, len(self.response_map), self.response_map if self.scales_y else None
        )

    def candidates(self, model: ModelSpecification, n_train: int, most: int) -> Candidates:
        n_held = len(self.units) - n_train
        n_lost = round(n_held * self.row_terms.degrees.mean())
        rank = min(len(self.whole.singular_values), self.whole.adjustment.n_directions - n_lost)
        candidates = list_candidates(
            model, max(1, len(self.response.classes) - 1), len(self.response_map), rank, most
        )
        check_fits(candidates.recipes[0], self.whole.singular_values, len(self.response_map))
        return candidates

    @property
    def observed(self) -> np.ndarray:
        """The responses as they are, as one draw: (q, rows, 1)."""
        rows = (
            self.nuisance.residuals(self.responses[self.units])
            if self.is_adjusted
            else self.responses[self.units]
        )
        return np.ascontiguousarray(rows.T[..., None])


class Partition:
    """The rows as the folds of one repeat see them: as they are, or for tall X rotated into fewer.

    `labels` and `parts` are the outer and the inner fold of each of those rows.
    """

    def __init__(self, data: TrainingData, folds: Folds, repeat: int) -> None:
        self.data, self.labels, self.parts = data, folds.labels[repeat], folds.parts(repeat)
        self.columns, self.row_terms = data.columns, data.row_terms
        self.rotation: Rotation | None = None
        if data.n_fold_rows < len(self.labels):
            cells = tie_codes(np.column_stack([self.labels, self.parts]))
            self.rotation, self.columns, self.row_terms = rotate(
                self.columns, self.row_terms, cells, len(data.response_map)
            )
            self.labels, self.parts = self.labels[self.rotation.sources], self.parts[self.rotation.sources]

    def outer_fold(self, label: int) -> TrainingSet:
        return self.data.fold(self.columns, self.row_terms, self.labels == label)

    def inner_fold(self, hidden: frozenset[int]) -> TrainingSet:
        return self.data.fold(self.columns, self.row_terms, np.isin(self.parts, list(hidden)))

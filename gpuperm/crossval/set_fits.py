"""The model test's cross-validation, on some of the features."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from gpuperm.crossval.candidates import Candidates, list_candidates
from gpuperm.crossval.folds import Folds
from gpuperm.crossval.repeat import Repeat
from gpuperm.crossval.set_repeat import SetRepeat
from gpuperm.crossval.training import ROTATED_SHARE, Partition, TrainingData
from gpuperm.data.dataset import Dataset
from gpuperm.data.permutations import Permutations, permuted_columns
from gpuperm.execution.run import Run
from gpuperm.models.specification import ModelSpecification
from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.columns import HELD_VALUES, ChosenColumns, HeldColumns
from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.device import HOST, Device, Memory
from gpuperm_kernels.factorization import compress
from gpuperm_kernels.refits.training_set import TrainingSet, make_training_set

Chosen = tuple[int, ...]
"""Sets, by their numbers. A model of them has every feature that is in any."""


@dataclass(frozen=True)
class NullResponses:
    """`kept` + permutations of `moved`, both units x responses. `kept` is from a model of `n_components`."""

    kept: np.ndarray
    moved: np.ndarray
    permutations: Permutations
    n_components: int = 0

    def draw(self, device: Device, units: np.ndarray, start: int, stop: int) -> Array:
        """(q, rows, draws). Each training set takes the design's terms out again."""
        columns = permuted_columns(device, self.permutations, self.moved, start, stop)
        xp = namespace(columns[0])
        responses = xp.ascontiguousarray(xp.stack(columns))
        responses += device.upload(self.kept.T[..., None])
        return responses if len(units) == len(self.moved) else responses[:, device.resident(units)]


LARGE_FACTORING = 2e9
"""Flops for one fold, beyond which a GPU repays its overhead."""


def factoring_flops(n_rows: int, n_features: int) -> float:
    """A Gram matrix, and its eigenvectors."""
    return min(n_rows, n_features) ** 2 * (max(n_rows, n_features) + 10 * min(n_rows, n_features))


def training_data(run: Run, dataset: Dataset, folds: Folds, model: ModelSpecification) -> TrainingData:
    """It keeps no device, since jobs that hold it may be sent to other machines."""
    with run.factoring((len(folds.design.rows), len(dataset.features))) as device:
        data = TrainingData(dataset, folds, model, 2 * folds.n_folds, device)
    data.device = HOST
    return data


class _ScaledRows(HeldColumns):
    """Features that one fold has adjusted and scaled already."""

    def read(self, device: Memory, features: np.ndarray) -> Array:
        return device.upload(self.take(features))


@lru_cache(maxsize=1024)
def _stages(
    model: ModelSpecification, least: int, n_responses: int, rank: int, most: int
) -> list[Candidates]:
    return list_candidates(model, least, n_responses, rank, most).stages


class SetFits:
    """Cross-validations of sets of features, all in the same folds.

    `members` are each set's columns of X. `places` are those that vary, counted among the usable features.
    Two more follow them, their union and all of X, which complete `every_set` and `every_feature`.
    """

    def __init__(
        self, data: TrainingData, folds: Folds, members: list[np.ndarray], max_components: int
    ) -> None:
        self.data, self.folds, self.max_components = data, folds, max_components
        place_of = np.full(len(data.matrix.status), -1)
        place_of[data.matrix.usable] = np.arange(len(data.matrix.usable))
        self.places = [places[places >= 0] for places in (place_of[columns] for columns in members)]
        # Wide sets are compressed anyway, and the models of everything can then start from their few rows.
        wide = [number for number, places in enumerate(self.places) if len(places) > 2 * len(data.units)]
        self.n_sets = len(members)
        self.every_set, self.every_feature = (*wide, self.n_sets), (*wide, self.n_sets + 1)
        self.places += [np.unique(np.concatenate(self.places)), np.arange(len(data.matrix.usable))]
        self.adjustments = [
            data.row_terms.fitted_without(folds.labels[0] == label) for label in range(folds.n_folds)
        ]
        self._compressed: dict[bytes, list[np.ndarray]] = {}

    def size(self, chosen: Chosen) -> int:
        return sum(map(len, self._pieces(chosen)))

    def is_large(self, n_features: int) -> bool:
        return factoring_flops(len(self.data.units), n_features) > LARGE_FACTORING

    def repeat(self, chosen: Chosen, device: Memory, counts: tuple[int, int] | None = None) -> SetRepeat:
        """With every count of components that the model leaves open, or with just those `counts`.

        A set that is too small for the model is fitted with as many components as it holds. Only large
        sets are factored on the `device`.
        """
        pieces = self._pieces(chosen)
        data = self._restricted(np.concatenate(pieces))
        if self.is_large(data.columns.shape[1]):
            data.device = device
        partition = Partition(data, self.folds, 0)
        if partition.rotation is None and data.device.name == "cpu":
            folds = self._joined(pieces)
        else:
            folds = [partition.outer_fold(label) for label in range(self.folds.n_folds)]
        model, n_responses = data.model, len(data.response_map)
        if counts is None:
            least = max(1, len(data.response.classes) - 1)
            rank = min(len(fold.singular_values) for fold in folds)
            stages = _stages(model, least, n_responses, rank, self.max_components)
        else:
            stages = [Candidates((counts,), (model.cheapest_recipe(*counts, n_responses),))]
        return SetRepeat(partition, stages, folds)

    def design_alone(self) -> Repeat:
        """The folds with no feature, in which `unexplained` is what the mean or the design leaves."""
        n_rows = len(self.data.units)
        data = copy(self.data)
        data.n_fold_rows = n_rows
        blank = _ScaledRows(np.empty((0, n_rows)))
        folds = [
            make_training_set(blank, replace(adjustment, n_directions=0), 0.0, False)
            for adjustment in self.adjustments
        ]
        return Repeat(Partition(data, self.folds, 0), [], folds)

    def residuals(self, run: Run, chosen: Chosen, counts: tuple[int, int]) -> np.ndarray:
        """Of the real responses, held out: rows x responses."""
        cpu, observed = CpuDevice(), self.data.observed
        if not self.size(chosen):
            return self.design_alone().unexplained(cpu, observed)[..., 0].T
        with run.factoring((len(self.data.units), self.size(chosen)), self.folds.n_folds) as device:
            repeat = self.repeat(chosen, device, counts)
        return repeat(cpu, observed).residuals[..., 0].T

    def _pieces(self, chosen: Chosen) -> list[np.ndarray]:
        """What each set adds to those before it."""
        pieces, is_new = [], np.ones(len(self.data.matrix.usable), bool)
        for places in (self.places[number] for number in chosen):
            pieces.append(places[is_new[places]])
            is_new[places] = False
        return pieces

    def _restricted(self, places: np.ndarray) -> TrainingData:
        """The same responses and design with only those features, which may now be few enough to rotate."""
        data, matrix, n_rows = copy(self.data), self.data.matrix, len(self.data.units)
        data.columns = ChosenColumns(matrix.columns, places)
        data.matrix = replace(matrix, columns=data.columns, usable=matrix.usable[places])
        n_rotated = self.folds.n_cells * (
            len(places) + data.row_terms.terms.shape[1] + 1 + len(data.response_map)
        )
        data.n_fold_rows = n_rotated if n_rotated <= ROTATED_SHARE * n_rows else n_rows
        return data

    def _joined(self, pieces: list[np.ndarray]) -> list[TrainingSet]:
        offset = self.data.matrix.offsets[self.data.model.scale]
        by_fold = zip(*(self._scaled(piece) for piece in pieces if len(piece)), strict=True)
        return [
            make_training_set(_ScaledRows(np.concatenate(rows)), adjustment, offset, self.data.try_gram)
            for rows, adjustment in zip(by_fold, self.adjustments, strict=True)
        ]

    @cached_property
    def _all_scaled(self) -> list[np.ndarray] | None:
        """For each fold, every feature as it scales them; None if they are too many to keep."""
        data, everything = self._restricted(self.places[-1]), self.places[-1]
        if len(self.adjustments) * len(everything) * len(data.units) > HELD_VALUES // 2:
            return None
        return [data.scaled(data.columns, adjustment).take(everything) for adjustment in self.adjustments]

    def _scaled(self, places: np.ndarray) -> list[np.ndarray]:
        """For each fold, those features as it scales them, or fewer rows that stand for many.

        Scaling treats each feature alone, so every union of sets can use the same rows.
        """
        if len(places) <= 2 * len(self.data.units) and self._all_scaled is not None:
            return [rows[places] for rows in self._all_scaled]
        if (rows := self._compressed.get(key := places.tobytes())) is None:
            data = self._restricted(places)
            rows = [compress(data.scaled(data.columns, adjustment)).T for adjustment in self.adjustments]
            if (len(self._compressed) + 1) * len(rows) * rows[0].size <= HELD_VALUES:
                self._compressed[key] = rows
        return rows

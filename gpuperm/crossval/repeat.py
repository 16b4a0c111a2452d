"""One repeat of the cross-validation, for a batch of responses."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gpuperm.crossval.candidates import Candidates, fewest_best
from gpuperm.crossval.folds import make_folds
from gpuperm.crossval.measures import total_squares
from gpuperm.crossval.training import Partition, TrainingData
from gpuperm.data.dataset import Dataset
from gpuperm.models.specification import ModelSpecification
from gpuperm.options import ValidationOptions
from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.device import Device
from gpuperm_kernels.refits.training_set import TrainingSet


class CandidateFits:
    """Every candidate on one training set."""

    def __init__(self, data: TrainingData, fold: TrainingSet, candidates: Candidates) -> None:
        self.fold, self.models = fold, [data.fold_model(fold, recipe) for recipe in candidates.passes]
        # Where each candidate is among the components of all passes, laid end to end.
        ends = np.cumsum([0, *(recipe.n_components for recipe in candidates.passes)])
        starts = {recipe.n_orthogonal: start for recipe, start in zip(candidates.passes, ends, strict=False)}
        self.places = np.array(
            [starts[recipe.n_orthogonal] + recipe.n_components - 1 for recipe in candidates.recipes]
        )

    def pick(self, device: Device, by_pass: list[Array]) -> Array:
        """From arrays over each pass's components to one over the candidates."""
        if len(by_pass) == 1:
            return by_pass[0][self.places[0] :]
        return namespace(by_pass[0]).concatenate(by_pass)[device.resident(self.places)]

    def residuals(self, device: Device, responses: Array) -> Array:
        """(candidates, q, held out, draws)."""
        return self.pick(device, [model.residuals(device, responses) for model in self.models])


class InnerFold(NamedTuple):
    """`rows` (choices x held out) picks the rows whose PRESS counts towards each of the `choices`."""

    fits: list[CandidateFits]
    choices: np.ndarray
    rows: np.ndarray


class HeldOutErrors(NamedTuple):
    """`press` (candidates, draws) is of all; `residuals` (q, n, draws) are of the ones chosen."""

    press: Array
    residuals: Array


class Repeat:
    """The candidates on the outer `folds` of a partition. Unless nested, the first is chosen.

    Each training set has its fits for every stage of the search. A draw goes to the next stage only if one
    of its curves of PRESS still improves, which few permuted responses do.
    """

    def __init__(self, partition: Partition, stages: list[Candidates], folds: list[TrainingSet]) -> None:
        self.stages, self.rotation, self.folds = stages, partition.rotation, folds
        self.outer = [self._fits(partition.data, fold) for fold in folds]
        self.choice_of, self.n_choices, self.inner = [0] * len(folds), 1, list[InnerFold]()

    def _fits(self, data: TrainingData, fold: TrainingSet) -> list[CandidateFits]:
        return [CandidateFits(data, fold, stage) for stage in self.stages]

    def nest(self, partition: Partition, mapper: Callable[..., Iterator[TrainingSet]]) -> None:
        """Choose each fold's candidate by a cross-validation over the parts that hold none of its rows."""
        parts = partition.parts
        unseen = [frozenset(parts[fold.held_out].tolist()) for fold in self.folds]
        choices = list(dict.fromkeys(unseen))
        self.choice_of, self.n_choices = [choices.index(hidden) for hidden in unseen], len(choices)
        # Leaving out parts g and h serves the choice for g, scored on h, and that for h, scored on g.
        uses: dict[frozenset[int], list[tuple[int, int]]] = {}
        every_part = set(parts.tolist())
        for choice, hidden in enumerate(choices):
            for part in sorted(every_part - hidden):
                if hidden | {part} != every_part:
                    uses.setdefault(hidden | {part}, []).append((choice, part))
        for fold, served in zip(mapper(partition.inner_fold, uses), uses.values(), strict=True):
            served_choices, scored = np.transpose(served)
            rows = (parts[fold.held_out] == scored[:, None]).astype(float)
            self.inner.append(InnerFold(self._fits(partition.data, fold), served_choices, rows))

    def __call__(self, device: Device, responses: Array) -> HeldOutErrors:
        if self.rotation is None:
            return self._search(device, responses)
        rotated = self.rotation.forward(device, responses)
        press, residuals = self._search(device, rotated)
        residuals = self.rotation.back(device, residuals - rotated)
        residuals += responses
        return HeldOutErrors(press, residuals)

    def unexplained(self, device: Device, responses: Array) -> Array:
        """The responses, each less what the design alone predicts of it from the other folds."""
        rotated = responses if self.rotation is None else self.rotation.forward(device, responses)
        left = namespace(responses).empty_like(rotated)
        for fold in self.folds:
            left[:, device.resident(fold.held_out)] = fold.unexplained(device, rotated)
        return left if self.rotation is None else self.rotation.back(device, left - rotated) + responses

    def _search(self, device: Device, responses: Array, stage: int = 0) -> HeldOutErrors:
        xp = namespace(responses)
        (press, residuals), goes_on = self._validate(device, responses, stage)
        if stage + 1 == len(self.stages):
            return HeldOutErrors(press, residuals)
        # Beyond the end of its search a model stays as it is.
        n_further = len(self.stages[-1].counts) - len(press)
        press = xp.concatenate([press, xp.repeat(press[-1:], n_further, axis=0)])
        if len(draws := xp.flatnonzero(goes_on)):
            further = self._search(device, responses.take(draws, axis=2), stage + 1)
            press[:, draws], residuals[..., draws] = further
        return HeldOutErrors(press, residuals)

    def _validate(self, device: Device, responses: Array, stage: int) -> tuple[HeldOutErrors, Array]:
        """With the candidates of that stage; and for which draws the search goes on."""
        xp, n_draws, n_candidates = namespace(responses), responses.shape[-1], len(self.stages[stage].counts)
        inner_press = xp.zeros((n_candidates, self.n_choices, n_draws))
        for fits, choices, rows in self.inner:
            inner_press[:, device.resident(choices)] += device.resident(rows) @ _squares(
                fits[stage].residuals(device, responses)
            )
        inner_goes_on = self._end_searches(inner_press, stage)
        chosen = fewest_best(inner_press)
        press, residuals = xp.zeros((n_candidates, n_draws)), xp.empty_like(responses)
        for fold, fits, choice in zip(self.folds, self.outer, self.choice_of, strict=True):
            left = fits[stage].residuals(device, responses)
            kept = (
                left
                if n_candidates == 1
                else xp.take_along_axis(left, chosen[choice][None, None, None], axis=0)
            )
            residuals[:, device.resident(fold.held_out)] = kept[0]
            press += xp.sum(_squares(left), axis=1)
        return HeldOutErrors(press, residuals), self._end_searches(press, stage) | xp.any(
            inner_goes_on, axis=0
        )

    def _end_searches(self, press: Array, stage: int) -> Array:
        """Level each curve, in place, from the stage at which it stopped improving. Returns which go on."""
        xp = namespace(press)
        goes_on = xp.ones(press.shape[1:], dtype=bool)
        for candidates in self.stages[:-1][: stage + 1]:
            size = len(candidates.counts)
            goes_on &= candidates.still_improves(press)
            press[size:] = xp.where(goes_on, press[size:], press[size - 1])
        return goes_on


def _squares(residuals: Array) -> Array:
    """(..., q, rows, draws), squared in place and summed over the responses."""
    residuals *= residuals
    return (
        residuals[..., 0, :, :] if residuals.shape[-3] == 1 else namespace(residuals).sum(residuals, axis=-3)
    )


def explained_shares(device: Device, whole: CandidateFits, responses: Array) -> Array:
    """R²X and R²Y of each candidate, fitted on all rows: (2, candidates, draws)."""
    of_x, of_y = zip(*(model.explained(device, responses) for model in whole.models), strict=True)
    x_squares = float(np.sum(whole.fold.singular_values**2))
    return namespace(responses).stack(
        [
            whole.pick(device, list(of_x)) / x_squares,
            whole.pick(device, list(of_y)) / total_squares(responses),
        ]
    )


def choose_counts(dataset: Dataset, model: ModelSpecification) -> tuple[int, int]:
    """The predictive and orthogonal counts with the lowest PRESS in 7 fixed folds; fewest wins a tie."""
    options = ValidationOptions(n_repeats=1)
    folds = make_folds(dataset, options, seed=0)
    data = TrainingData(dataset, folds, model.for_classes(len(dataset.response.classes)), folds.n_folds)
    candidates = data.candidates(data.model, folds.fewest_training, options.max_components)
    partition = Partition(data, folds, 0)
    outer = [partition.outer_fold(label) for label in range(folds.n_folds)]
    press = Repeat(partition, candidates.stages, outer)(CpuDevice(), data.observed).press
    return candidates.counts[fewest_best(press[:, 0])]

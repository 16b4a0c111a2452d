"""One repeat of the cross-validation, for a batch of responses."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gpuperm.validation.candidates import Candidates
from gpuperm.validation.partition import Partition
from gpuperm.validation.problem import Problem
from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.device import Device
from gpuperm_kernels.draws import sums_of_squares
from gpuperm_kernels.fold import Fold

TIED_PRESS = 1e-9


def fewest_best(press: Array) -> Array:
    """Along the first axis, the first candidate whose PRESS is lowest, or tied with the lowest."""
    xp = namespace(press)
    return xp.argmax(press <= xp.min(press, axis=0) * (1 + TIED_PRESS), axis=0)


class CandidateFits:
    """Every candidate on one training set."""

    def __init__(self, problem: Problem, fold: Fold, candidates: Candidates) -> None:
        self.fold, self.models = fold, [problem.fold_model(fold, recipe) for recipe in candidates.passes]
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

    fits: CandidateFits
    choices: np.ndarray
    rows: np.ndarray


class Outcome(NamedTuple):
    """`press` (candidates, draws) is of all; `residuals` (q, n, draws) are of the ones chosen."""

    press: Array
    residuals: Array


class Repeat:
    """The candidates on the outer `folds` of a partition. Unless nested, the first is chosen."""

    def __init__(self, partition: Partition, candidates: Candidates, folds: list[Fold]) -> None:
        self.n_candidates, self.rotation = len(candidates.counts), partition.rotation
        self.outer = [CandidateFits(partition.problem, fold, candidates) for fold in folds]
        self.choice_of, self.n_choices, self.inner = [0] * len(folds), 1, list[InnerFold]()

    def nest(
        self, partition: Partition, candidates: Candidates, mapper: Callable[..., Iterator[Fold]]
    ) -> None:
        """Choose each fold's candidate by a cross-validation over the parts that hold none of its rows."""
        parts = partition.parts
        unseen = [frozenset(parts[fits.fold.held_out].tolist()) for fits in self.outer]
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
            fits = CandidateFits(partition.problem, fold, candidates)
            self.inner.append(InnerFold(fits, served_choices, rows))

    def __call__(self, device: Device, responses: Array) -> Outcome:
        if self.rotation is None:
            return self._validate(device, responses)
        rotated = self.rotation.forward(device, responses)
        press, residuals = self._validate(device, rotated)
        residuals = self.rotation.back(device, residuals - rotated)
        residuals += responses
        return Outcome(press, residuals)

    def _validate(self, device: Device, responses: Array) -> Outcome:
        xp, n_draws = namespace(responses), responses.shape[-1]
        inner_press = xp.zeros((self.n_candidates, self.n_choices, n_draws))
        for fits, choices, rows in self.inner:
            inner_press[:, device.resident(choices)] += device.resident(rows) @ _squares(
                fits.residuals(device, responses)
            )
        chosen = fewest_best(inner_press)
        press, residuals = xp.zeros((self.n_candidates, n_draws)), xp.empty_like(responses)
        for fits, choice in zip(self.outer, self.choice_of, strict=True):
            left = fits.residuals(device, responses)
            kept = (
                left
                if self.n_candidates == 1
                else xp.take_along_axis(left, chosen[choice][None, None, None], axis=0)
            )
            residuals[:, device.resident(fits.fold.held_out)] = kept[0]
            press += xp.sum(_squares(left), axis=1)
        return Outcome(press, residuals)


def _squares(residuals: Array) -> Array:
    """(..., q, rows, draws), squared in place and summed over the responses."""
    residuals *= residuals
    return (
        residuals[..., 0, :, :] if residuals.shape[-3] == 1 else namespace(residuals).sum(residuals, axis=-3)
    )


def explained_shares(device: Device, whole: CandidateFits, responses: Array) -> Array:
    """R²X and R²Y of each candidate, fitted on all rows: (2, candidates, draws)."""
    xp, eigenvalues = namespace(responses), device.upload(whole.fold.singular_values**2)
    of_x, of_y = [], []
    for model in whole.models:
        _, scores, loadings = model.fit(device, responses)
        of_x.append(xp.cumsum(eigenvalues @ scores**2, axis=0)[model.refits.recipe.n_orthogonal :])
        of_y.append(xp.cumsum(xp.sum(loadings**2, axis=1), axis=0))
    return xp.stack(
        [whole.pick(device, of_x) / xp.sum(eigenvalues), whole.pick(device, of_y) / total_squares(responses)]
    )


def total_squares(responses: Array) -> Array:
    """About each response's mean, which is 0 unless groups differ in size."""
    sums = namespace(responses).sum(responses, axis=1)
    return sums_of_squares(responses) - sums_of_squares(sums) / responses.shape[1]

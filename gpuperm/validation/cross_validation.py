"""One repeat of the cross-validation, for a batch of responses."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gpuperm.validation.candidates import Candidates
from gpuperm.validation.problem import Problem
from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.device import Device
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
        # For each pass, the candidate that each number of components is.
        self.places = [
            {
                recipe.n_components: place
                for place, recipe in enumerate(candidates.recipes)
                if recipe.n_orthogonal == longest.n_orthogonal
            }
            for longest in candidates.passes
        ]

    def residuals(self, device: Device, responses: Array) -> Iterator[tuple[int, Array]]:
        """Each candidate's place, and its held-out residuals."""
        for model, places in zip(self.models, self.places, strict=True):
            for count, residuals in enumerate(model.residuals(device, responses), 1):
                if count in places:
                    yield places[count], residuals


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
    """The candidates on folds that hold out each row once. Unless nested, the first is chosen."""

    def __init__(self, problem: Problem, candidates: Candidates, folds: list[Fold]) -> None:
        self.n_candidates = len(candidates.counts)
        self.outer = [CandidateFits(problem, fold, candidates) for fold in folds]
        self.choice_of, self.n_choices, self.inner = [0] * len(folds), 1, list[InnerFold]()

    def nest(
        self,
        problem: Problem,
        candidates: Candidates,
        parts: np.ndarray,
        mapper: Callable[..., Iterator[Fold]],
    ) -> None:
        """Choose each fold's candidate by a cross-validation over the `parts` that hold none of its rows."""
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
        folds = mapper(problem.fold, [np.flatnonzero(np.isin(parts, list(hidden))) for hidden in uses])
        for fold, served in zip(folds, uses.values(), strict=True):
            served_choices, scored = np.transpose(served)
            rows = (parts[fold.held_out] == scored[:, None]).astype(float)
            self.inner.append(InnerFold(CandidateFits(problem, fold, candidates), served_choices, rows))

    def __call__(self, device: Device, responses: Array) -> Outcome:
        xp, n_draws = namespace(responses), responses.shape[-1]
        inner_press = xp.zeros((self.n_candidates, self.n_choices, n_draws))
        for fits, choices, rows in self.inner:
            scored = {
                place: device.resident(rows) @ _squares(left)
                for place, left in fits.residuals(device, responses)
            }
            inner_press[:, device.resident(choices)] += xp.stack(
                [scored[place] for place in range(self.n_candidates)]
            )
        chosen = fewest_best(inner_press)
        press, residuals = xp.zeros((self.n_candidates, n_draws)), xp.empty_like(responses)
        for fits, choice in zip(self.outer, self.choice_of, strict=True):
            kept = None
            for place, left in fits.residuals(device, responses):
                press[place] += xp.sum(_squares(left), axis=0)
                kept = left if kept is None else xp.where(chosen[choice] == place, left, kept)
            residuals[:, device.resident(fits.fold.held_out)] = kept
        return Outcome(press, residuals)


def _squares(residuals: Array) -> Array:
    """Summed over the responses."""
    return residuals[0] ** 2 if len(residuals) == 1 else namespace(residuals).sum(residuals**2, axis=0)


def explained_shares(device: Device, whole: CandidateFits, responses: Array) -> Array:
    """R²X and R²Y of each candidate, fitted on all rows: (2, candidates, draws)."""
    xp, eigenvalues = namespace(responses), device.upload(whole.fold.singular_values**2)
    shares = xp.empty((2, sum(map(len, whole.places)), responses.shape[-1]))
    for model, places in zip(whole.models, whole.places, strict=True):
        _, scores, loadings = model.fit(device, responses)
        of_x = xp.cumsum(eigenvalues @ scores**2, axis=0)[model.refits.recipe.n_orthogonal :] / xp.sum(
            eigenvalues
        )
        of_y = xp.cumsum(xp.sum(loadings**2, axis=1), axis=0) / total_squares(responses)
        for count, place in places.items():
            shares[0, place], shares[1, place] = of_x[count - 1], of_y[count - 1]
    return shares


def total_squares(responses: Array) -> Array:
    xp = namespace(responses)
    return xp.sum(_squares(responses - xp.mean(responses, axis=1, keepdims=True)), axis=0)

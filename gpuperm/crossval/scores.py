"""The scores that the model's figures show, from the observed responses."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gpuperm.crossval.repeat import Repeat
from gpuperm.crossval.training import TrainingData
from gpuperm.models.importance import vip
from gpuperm_kernels.arrays import inverse_root, row_squares
from gpuperm_kernels.columns import column_chunks
from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.draws import independent_responses
from gpuperm_kernels.factorization import Factorization
from gpuperm_kernels.recipe import Recipe
from gpuperm_kernels.refits.training_set import TrainingSet
from gpuperm_kernels.stacked import diagonal
from gpuperm_kernels.stacked.pls import Components, project_out


class Scores(NamedTuple):
    """Samples x the `names`; each scaled feature's covariance and correlation with the first; and its VIP."""

    names: tuple[str, ...]
    fitted: np.ndarray
    held_out: np.ndarray
    covariance: np.ndarray
    correlation: np.ndarray
    vip: np.ndarray


def leading_scores(data: TrainingData, counts: tuple[int, int], repeat: Repeat) -> Scores:
    recipe = data.model.recipe(*counts)
    shows_orthogonal = counts[1] > 0 and (counts[0] == 1 or len(data.response_map) == 1)
    names = ("predictive 1", "orthogonal 1" if shows_orthogonal else "predictive 2")[: min(2, sum(counts))]
    y = data.responses[data.units] @ data.response_map
    leading = partial(_scores_in_basis, data, recipe=recipe, shows_orthogonal=shows_orthogonal)
    scores = data.whole.vectors @ leading(data.whole, data.observed)
    # The second score may be orthogonal to y, so its largest entry sets its sign.
    scores *= np.where([y[:, 0] @ scores[:, 0] < 0, -scores[:, 1].min() > scores[:, 1].max()], -1, 1)
    held_out = _held_out_scores(data, repeat, leading, scores)
    scaled = data.scaled(data.matrix.columns, data.whole.adjustment)
    products, squares = np.hstack(
        [(chunk @ scores[:, 0], row_squares(chunk)) for chunk in column_chunks(scaled)]
    )
    covariance, correlation, importance = np.full((3, len(data.matrix.status)), np.nan)
    covariance[data.matrix.usable] = products / (len(scores) - 1)
    correlation[data.matrix.usable] = products / np.sqrt(
        np.maximum(squares * np.sum(scores[:, 0] ** 2), 1e-300)
    )
    whole = _fit(data, data.whole, data.observed, data.whole.capped(recipe, len(data.response_map)))
    importance[data.matrix.usable] = vip(scaled, *whole, is_opls=data.model.filter == "opls")
    shown = slice(len(names))
    return Scores(names, scores[:, shown], held_out[:, shown], covariance, correlation, importance)


def _held_out_scores(
    data: TrainingData,
    repeat: Repeat,
    leading: Callable[[TrainingSet, np.ndarray], np.ndarray],
    scores: np.ndarray,
) -> np.ndarray:
    """From each fold's own model, with the signs of the `scores` of all samples."""
    cpu, rotation, responses = CpuDevice(), repeat.rotation, data.observed
    if rotation is not None:
        responses, scores = rotation.forward(cpu, responses), rotation.forward(cpu, scores[None])[0]
    held_out = np.empty_like(scores)
    for fold in repeat.folds:
        found = leading(fold, responses)
        signs = np.where(np.sum(found * (fold.vectors.T @ scores[fold.train]), axis=0) < 0, -1, 1)
        held_out[fold.held_out] = fold.predictor @ found * signs
    return held_out if rotation is None else rotation.back(cpu, held_out[None])[0]


def _scores_in_basis(
    data: TrainingData, fold: TrainingSet, responses: np.ndarray, recipe: Recipe, shows_orthogonal: bool
) -> np.ndarray:
    """(r, 2), each for a unit weight vector; zeros for one that the fold cannot hold."""
    recipe = fold.capped(replace(recipe, n_components=min(2, recipe.n_components)), len(data.response_map))
    shown = np.zeros((len(fold.singular_values), 2))
    if recipe.n_components:
        values = fold.singular_values[:, None]
        factorization, (removed, components) = _fit(data, fold, responses, recipe)
        found = np.hstack(
            [components.scores[:, :1], removed[:, :1] if shows_orthogonal else components.scores[:, 1:]]
        )
        found = found[: len(values)] * values**2 / (values**2 + factorization.ridge)
        shown[:, : found.shape[1]] = found * inverse_root(np.square(found / values).sum(axis=0))
    return shown


def _fit(
    data: TrainingData, fold: TrainingSet, responses: np.ndarray, recipe: Recipe
) -> tuple[Factorization, tuple[np.ndarray, Components]]:
    """The fold's factorisation with its ridge, and in that basis the orthogonal scores and the components."""
    cpu, y = CpuDevice(), responses[:, fold.train, 0].T @ data.response_map
    if data.scales_y:
        y /= np.sqrt(fold.variances(cpu, responses, fold.project(cpu, responses)[1], data.response_map).T)
    y = project_out(independent_responses(y)[0], fold.adjustment.terms[fold.train])
    factorization = Factorization(fold.vectors, fold.singular_values, 0.0)
    factorization = factorization.with_ridge(y, fold.adjustment.n_directions, recipe.ridges)
    return factorization, diagonal.fit(
        factorization.singular_values[:, None], factorization.vectors.T @ y, recipe
    )

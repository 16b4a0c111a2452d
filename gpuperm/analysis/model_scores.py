"""The scores that the model's figures show, from the observed responses."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gpuperm.inputs.matrix import row_squares
from gpuperm.inputs.model import ridge_candidates
from gpuperm.validation.cross_validation import Repeat
from gpuperm.validation.problem import Problem
from gpuperm_kernels.arrays import inverse_root
from gpuperm_kernels.columns import blocks
from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.fold import Fold
from gpuperm_kernels.mixing import independent_responses
from gpuperm_kernels.recipe import Recipe
from gpuperm_kernels.spectrum import Spectrum
from gpuperm_kernels.stacked import diagonal


def score_fields(problem: Problem, counts: tuple[int, int], repeat: Repeat) -> dict[str, Any]:
    model = problem.model
    ridges = ridge_candidates(model.ridge, model.tol, counts[1])
    recipe = Recipe(*counts, model.is_opls, model.algorithm == "simpls", model.tol, ridges)
    shows_orthogonal = counts[1] > 0 and (counts[0] == 1 or len(problem.mixing) == 1)
    names = ("predictive 1", "orthogonal 1" if shows_orthogonal else "predictive 2")[: min(2, sum(counts))]
    y = problem.responses[problem.units] @ problem.mixing
    leading = partial(_leading_scores, problem, recipe=recipe, shows_orthogonal=shows_orthogonal)
    scores = problem.whole.basis[:-1].T @ leading(problem.whole, problem.observed)
    # The second score may be orthogonal to y, so its largest entry sets its sign.
    scores *= np.where([y[:, 0] @ scores[:, 0] < 0, -scores[:, 1].min() > scores[:, 1].max()], -1, 1)
    held_out = _held_out_scores(problem, repeat, leading, scores)
    scaled = problem.scaled(problem.matrix.columns, problem.whole.ones, np.zeros(len(y), bool))
    products, squares = np.hstack([(block @ scores[:, 0], row_squares(block)) for block in blocks(scaled)])
    covariance, correlation = np.full((2, len(problem.matrix.status)), np.nan)
    covariance[problem.matrix.usable] = products / (len(scores) - 1)
    correlation[problem.matrix.usable] = products / np.sqrt(
        np.maximum(squares * np.sum(scores[:, 0] ** 2), 1e-300)
    )
    return {
        "scores": scores[:, : len(names)],
        "cv_scores": held_out[:, : len(names)],
        "score_names": names,
        "score_covariance": covariance,
        "score_correlation": correlation,
    }


def _held_out_scores(
    problem: Problem, repeat: Repeat, leading: Callable[[Fold, np.ndarray], np.ndarray], scores: np.ndarray
) -> np.ndarray:
    """From each fold's own model, with the signs of the `scores` of all samples."""
    cpu, rotation, responses = CpuDevice(), repeat.rotation, problem.observed
    if rotation is not None:
        responses, scores = rotation.forward(cpu, responses), rotation.forward(cpu, scores[None])[0]
    held_out = np.empty_like(scores)
    for fold in repeat.folds:
        found = leading(fold, responses)
        signs = np.where(np.sum(found * (fold.basis[:-1] @ scores[fold.train]), axis=0) < 0, -1, 1)
        held_out[fold.held_out] = fold.predictor @ found * signs
    return held_out if rotation is None else rotation.back(cpu, held_out[None])[0]


def _leading_scores(
    problem: Problem, fold: Fold, responses: np.ndarray, recipe: Recipe, shows_orthogonal: bool
) -> np.ndarray:
    """(r, 2), each for a unit weight vector; zeros for one that the fold cannot hold."""
    cpu, y = CpuDevice(), responses[:, fold.train, 0].T @ problem.mixing
    if problem.model.scales(problem.response):
        y /= np.sqrt(fold.variances(cpu, responses, fold.project(cpu, responses)[1], problem.mixing).T)
    recipe = fold.capped(replace(recipe, n_components=min(2, recipe.n_components)), len(problem.mixing))
    shown = np.zeros((len(fold.singular_values), 2))
    if recipe.n_components:
        values, y = fold.singular_values[:, None], independent_responses(y)[0]
        y = y - np.outer(fold.ones[fold.train], fold.basis[-1] @ y)
        spectrum = Spectrum(fold.basis[:-1].T, fold.singular_values, 0.0)
        spectrum = spectrum.with_ridge(y, fold.n_directions, recipe.ridges)
        removed, components = diagonal.fit(spectrum.singular_values[:, None], spectrum.vectors.T @ y, recipe)
        found = np.hstack(
            [components.scores[:, :1], removed[:, :1] if shows_orthogonal else components.scores[:, 1:]]
        )
        found = found[: len(values)] * values**2 / (values**2 + spectrum.ridge)
        shown[:, : found.shape[1]] = found * inverse_root(np.square(found / values).sum(axis=0))
    return shown

"""The whole search for sets, repeated inside outer folds. Its own Q² would be flattered by its choices."""

import math
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuperm.crossval.folds import MOST_INNER_FOLDS, Folds
from gpuperm.crossval.measures import total_squares
from gpuperm.crossval.set_fits import Chosen, SetFits, training_data
from gpuperm.crossval.set_scores import score
from gpuperm.crossval.set_search import Search, n_reaching, on_one_scale
from gpuperm.data.dataset import Dataset
from gpuperm.data.design import Design
from gpuperm.data.permutations import Strata
from gpuperm.execution.run import Run
from gpuperm.options import SetOptions
from gpuperm_kernels.nuisance import Nuisance

FIRST_DRAWS, LATER_DRAWS = 10, 2
"""Permutations in a fold's first step and in later ones, times alpha. Any number holds the level."""


class HeldOutSearch(NamedTuple):
    """Q² of the search and of all features, the share of folds that kept each set, and the folds' number."""

    q2_selected: float
    q2_all: float
    fold_share: np.ndarray
    n_folds: int


def search_in_folds(
    run: Run, dataset: Dataset, fits: SetFits, members: list[np.ndarray], options: SetOptions
) -> HeldOutSearch:
    """All features go through the same folds as one more set, so that both Q² are of the same samples."""
    folds, everything, model = fits.folds, fits.every_feature, fits.data.model
    outer = replace(folds, labels=folds.parts(0)[None]) if folds.n_folds > MOST_INNER_FOLDS else folds
    judged = SetFits(fits.data, outer, members, options.max_components)
    residuals = cache(partial(judged.residuals, run))
    first, later = (
        min(math.ceil(draws / options.alpha) - 1, options.n_permutations)
        for draws in (FIRST_DRAWS, LATER_DRAWS)
    )
    press, n_kept = np.zeros(2), np.zeros(len(members))
    for label in range(outer.n_folds):
        is_held, name = outer.labels[0] == label, f"Search in fold {label + 1} of {outer.n_folds}"
        inner = _training_part(folds, ~is_held)
        models: list[tuple[Chosen, tuple[int, int]]] = [((), (0, 0))] * 2
        if _can_be_searched(dataset, inner):
            data = training_data(run, dataset, inner, model)
            inner_fits = SetFits(data, inner, members, options.max_components)
            search = Search(run, name, inner_fits, options.alpha, [later])
            null = search.null_of_nothing()
            counts = score(run, f"{name}: all", inner_fits, [everything], null, 0).counts_of(0)
            models[1] = everything, counts
            if search.sets:
                alone = search.alone(null, first)
                reached = n_reaching(on_one_scale(-np.log(alone.unexplained)))
                found = search.select(alone, (1 + reached) / (1 + first))
                models[0] = found.chosen, found.counts
                n_kept[list(found.chosen)] += 1
        press += [np.square(residuals(*chosen)[is_held]).sum() for chosen in models]
    q2_selected, q2_all = 1 - press / squares_to_explain(run, judged)
    return HeldOutSearch(float(q2_selected), float(q2_all), n_kept / outer.n_folds, outer.n_folds)


def squares_to_explain(run: Run, fits: SetFits) -> float:
    """The denominator of Q², as the model test has it."""
    if fits.data.nuisance.n_covariates:
        return float(np.square(fits.residuals(run, (), (0, 0))).sum())
    return float(total_squares(fits.data.observed)[0])


def _can_be_searched(dataset: Dataset, inner: Folds) -> bool:
    """A tiny training set may have one fold left, or a response that no longer varies."""
    design = inner.design
    y = design.per_unit(dataset.response.values)
    varies = np.linalg.norm(design.residualize(y), axis=0) > 1e-12 * np.linalg.norm(y, axis=0)
    return inner.n_folds > 1 and bool(varies.any() if dataset.response.classes else varies.all())


def _training_part(folds: Folds, is_kept: np.ndarray) -> Folds:
    """Those rows, which are whole groups, with the inner folds that the model test would give them."""
    design = folds.design
    units = np.unique(design.units[is_kept])
    means = Strata.of(design.nuisance.stratum_starts[units])
    kept = Design(
        design.rows[is_kept],
        np.searchsorted(units, design.units[is_kept]),
        pd.factorize(design.groups[is_kept])[0],
        Strata.of(design.strata.starts[units]),
        Nuisance.of(means.starts, design.nuisance.covariates[units]),
        None if design.averaging is None else design.averaging[units][:, np.flatnonzero(is_kept)],
        design.row_terms[is_kept],
        design.settings,
        (),
    )
    return Folds(kept, pd.factorize(folds.parts(0)[is_kept])[0][None], folds.ranks[:, is_kept], folds.kind)

"""How much a feature test's lists depend on which samples happened to be in the study."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpuperm.analysis.results import FeatureResult
from gpuperm.data.dataset import Dataset
from gpuperm.data.design import make_design
from gpuperm.data.subsamples import subsample_rows, with_rows
from gpuperm.execution.progress import show_progress
from gpuperm.options import RunOptions


def with_stability(
    test: Callable[[Dataset, RunOptions], FeatureResult],
    dataset: Dataset,
    running: RunOptions,
    n_subsamples: int | None,
) -> FeatureResult:
    """The `test` of all samples, with the share of the subsamples in which it finds each feature again."""
    result = test(dataset, running)
    if n_subsamples is None:
        return result
    design = make_design(dataset, result.seed, result.settings["join_identical"])
    found, refusals = np.zeros((2, *result.selected.shape)), []
    with show_progress(running.progress) as progress:
        progress.begin("Subsamples", n_subsamples)
        for turn, rows in enumerate(subsample_rows(dataset, design, n_subsamples, result.seed), start=1):
            quietly = replace(running, random_state=result.seed + turn, checkpoint=None, progress=False)
            try:
                rerun = test(with_rows(dataset, rows), quietly)
            except ValueError as error:  # a rare label of a covariate can vanish, or too few samples be left
                refusals.append(error)
            else:
                found += [rerun.associated, rerun.selected]
            progress.advance(1)
    n_tested, notes = n_subsamples - len(refusals), result.notes
    if refusals:
        notes += (
            f"{len(refusals)} of the {n_subsamples} subsamples could not be tested, and do not count towards "
            f"stability. The first reason: {refusals[0]}",
        )
    if not n_tested:
        return replace(result, notes=notes)
    associated, selected = np.where(np.isfinite(result.p_marginal), found / n_tested, np.nan)
    return replace(
        result,
        stability_associated=associated,
        stability_selected=selected,
        settings=result.settings | {"stability": n_tested},
        notes=notes,
    )

"""How much a feature test's lists depend on which samples happened to be in the study."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpuperm.analysis.results import FeatureResult
from gpuperm.data.dataset import Dataset
from gpuperm.data.design import Design
from gpuperm.data.subsamples import subsample_rows, with_rows


def with_stability(
    result: FeatureResult,
    dataset: Dataset,
    design: Design,
    n_subsamples: int,
    test: Callable[[Dataset, int], FeatureResult],
) -> FeatureResult:
    """With the share of the subsamples in which ``test(subsample, seed)`` finds each feature."""
    found, refusals = np.zeros((2, *result.selected.shape)), []
    for turn, rows in enumerate(subsample_rows(dataset, design, n_subsamples, result.seed), start=1):
        try:
            rerun = test(with_rows(dataset, rows), result.seed + turn)
        except ValueError as error:  # a rare label of a covariate can vanish, or too few samples be left
            refusals.append(error)
        else:
            found += [rerun.associated, rerun.selected]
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

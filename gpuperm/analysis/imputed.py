"""Mark the findings that come from values that were filled in, and not measured."""

from dataclasses import replace

import numpy as np

from gpuperm.analysis.results import FeatureResult
from gpuperm.data.dataset import Dataset
from gpuperm.data.design import Design
from gpuperm.data.missing import fill_values
from gpuperm.wording import some
from gpuperm_kernels.columns import feature_chunks


def with_imputed_flags(result: FeatureResult, dataset: Dataset, design: Design, rule: str) -> FeatureResult:
    """With `mostly_imputed`, and a note that names those findings.

    Such a finding has two marks. Over half of its values in one class (or on one side of the mean of y) are
    gaps. And over half of its covariance with y is lost if the gaps hold the mean of its measured values.
    """
    is_found = (result.associated | result.selected).reshape(len(result.features), -1)
    y, undetected = dataset.response.values, dataset.history.undetected
    weights = design.residualize(design.per_unit(y))
    weights = weights if design.averaging is None else design.averaging.T @ weights
    is_high, flags = y[design.rows] > y[design.rows].mean(axis=0), np.zeros(is_found.shape, bool)
    for features in feature_chunks(np.flatnonzero(is_found.any(axis=1)), len(design.rows)):
        cells = np.ix_(design.rows, features)
        values = dataset.X[cells].astype(float)
        is_gap = np.isnan(values)
        if is_gap.any():
            np.copyto(values, fill_values(values, rule), where=is_gap)
        is_gap = is_gap if undetected is None else is_gap | undetected[cells]
        values -= values.sum(axis=0, where=~is_gap) / np.maximum((~is_gap).sum(axis=0), 1)
        whole, from_gaps = values.T @ weights, (values * is_gap).T @ weights
        gap_rates = np.maximum(*(is_gap.T @ (side / side.sum(axis=0)) for side in (is_high, ~is_high)))
        flags[features] = is_found[features] & (gap_rates > 0.5 + 1e-9) & (2 * from_gaps * whole > whole**2)
    notes = result.notes
    if len(names := result.features[flags.any(axis=1)]):
        notes += (
            f"Findings that rest mostly on imputed values ({len(names):,}): {some(names)}. They differ in "
            "how often they were detected, so the size of their effect depends on how gaps are filled. The "
            "table marks them as mostly_imputed.",
        )
    return replace(result, mostly_imputed=flags.reshape(result.selected.shape), notes=notes)

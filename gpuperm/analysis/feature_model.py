"""The model whose features are tested."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuperm.analysis.feature_options import FeatureOptions
from gpuperm.execution.machine import check_memory
from gpuperm.inference.design import Design, check_y_moves
from gpuperm.inputs.matrix import Matrix, center_within, prepare
from gpuperm.inputs.model import ModelSettings, check_fits, least_components
from gpuperm.inputs.samples import Samples
from gpuperm.validation import choose_counts
from gpuperm_kernels.columns import HELD_VALUES
from gpuperm_kernels.mixing import independent_responses
from gpuperm_kernels.observed import Observed
from gpuperm_kernels.spectrum import decompose

WIDE_COMPONENTS = 4
"""With fewer, the studentized coefficient selects most of what correlates with a cause in a spectrum."""

VALUES_PER_TEST = 200
"""Counts, quantiles and result columns, with the copies made of them."""


@dataclass(frozen=True)
class FeatureModel:
    """`responses` is Y as the model sees it, which is `observed.responses @ mixing`."""

    matrix: Matrix
    observed: Observed
    responses: np.ndarray
    mixing: np.ndarray
    is_classes: bool
    settings: ModelSettings


def feature_settings(model: Any, samples: Samples) -> ModelSettings:
    if model is None:
        return ModelSettings("OPLSR", None, 1, ridge="auto")
    return ModelSettings.of(model).for_response(samples.response)


def with_chosen_counts(model: ModelSettings, samples: Samples) -> ModelSettings:
    """The counts are chosen once. That looks at y, which the marginal test makes harmless."""
    if not model.is_automatic:
        return model
    n_components, n_orthogonal = choose_counts(samples, model)
    return replace(model, n_components=n_components, n_orthogonal=n_orthogonal)


def fit_feature_model(
    samples: Samples, design: Design, model: ModelSettings, options: FeatureOptions
) -> FeatureModel:
    n_units, (_, n_features), response = len(design.firsts), samples.X.shape, samples.response
    rank = min(n_units, n_features)
    check_memory(
        8 * (n_units + rank) * rank
        + min(2 * n_units * n_features, 3 * HELD_VALUES)
        + VALUES_PER_TEST * n_features * len(response.names),
        f"A feature test of {n_units:,} samples x {n_features:,} features",
        "Use fewer samples or features, or a larger machine.",
    )
    responses = design.per_unit(response.values) * response.unit
    check_y_moves(responses, design.firsts, response.names)
    responses = center_within(np.array(responses.T, order="C"), design.firsts).T
    if model.scales(response):
        responses = responses / responses.std(axis=0, ddof=1)
    matrix = prepare(samples, design.rows, design.firsts, model.scale, model.missing, design.averaging)
    spectrum = decompose(matrix.columns, len(np.unique(design.firsts)), matrix.offsets[model.scale])
    independent, mixing = independent_responses(responses)
    if model.name == "OPLSR" and model.n_components is None:
        is_studentized = options.resolved(matrix.columns.shape, model.tol).statistic == "studentized"
        is_deep = is_studentized and model.ridge != 0 and matrix.columns.shape[1] >= n_units
        most = min(WIDE_COMPONENTS, spectrum.rank - model.n_orthogonal) if is_deep else 0
        model = replace(model, n_components=max(2, least_components(response), most))
    recipe = model.recipe(model.n_components or len(mixing), model.n_orthogonal, len(mixing))
    check_fits(recipe, spectrum.singular_values, len(mixing))
    return FeatureModel(
        matrix,
        Observed(matrix.columns, spectrum, independent, recipe, design.firsts),
        responses,
        mixing,
        bool(response.classes),
        model,
    )

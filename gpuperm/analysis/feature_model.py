"""The model whose features are tested."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuperm.execution.machine import check_memory
from gpuperm.inference.design import Design, check_y_moves
from gpuperm.inputs.matrix import Matrix, center_within, prepare
from gpuperm.inputs.model import ModelSettings, check_fits, least_components
from gpuperm.inputs.response import Response
from gpuperm.inputs.samples import Samples
from gpuperm_kernels.columns import HELD_VALUES
from gpuperm_kernels.mixing import independent_responses
from gpuperm_kernels.observed import Observed
from gpuperm_kernels.spectrum import decompose

NEAR_DUPLICATE = 0.2
"""Two samples whose contrast is below this share of the median singular value dominate |K⁺x|."""

VALUES_PER_TEST = 200
"""Counts, quantiles and result columns, with the copies made of them."""


@dataclass(frozen=True)
class FeatureModel:
    """`responses` is Y as the model sees it, which is `observed.responses @ mixing`."""

    matrix: Matrix
    observed: Observed
    responses: np.ndarray
    mixing: np.ndarray

    def near_duplicates(self) -> np.ndarray:
        """The units of wide X that nearly repeat another of their stratum."""
        (n_units, n_features), spectrum = self.observed.columns.shape, self.observed.spectrum
        if n_features < n_units:
            return np.empty(0, int)
        firsts, scores = self.observed.firsts, spectrum.vectors * spectrum.singular_values
        gram = scores @ scores.T
        halves = np.diag(gram) / 2
        is_near = (
            halves[:, None] + halves - gram < (NEAR_DUPLICATE * np.median(spectrum.singular_values)) ** 2
        )
        return np.flatnonzero(np.sum(is_near & (firsts[:, None] == firsts), axis=1) > 1)


def feature_settings(model: Any, response: Response) -> ModelSettings:
    if model is None:
        return ModelSettings("OPLSR", max(2, least_components(response)), 1)
    settings = ModelSettings.of(model)
    if settings.is_automatic:
        raise ValueError(
            'The feature test needs fixed component counts, not "auto". model_test(X, y, model) reports the '
            "counts that cross-validation chooses."
        )
    return settings.for_response(response)


def fit_feature_model(samples: Samples, design: Design, model: ModelSettings) -> FeatureModel:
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
    recipe = model.recipe(model.n_components or len(mixing), model.n_orthogonal, len(mixing))
    check_fits(recipe, spectrum.singular_values, len(mixing))
    return FeatureModel(
        matrix, Observed(matrix.columns, spectrum, independent, recipe, design.firsts), responses, mixing
    )

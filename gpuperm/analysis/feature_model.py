"""The model whose features are tested."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuperm.crossval.repeat import choose_counts
from gpuperm.data.dataset import Dataset, collect
from gpuperm.data.design import Design
from gpuperm.data.matrix import Matrix, make_matrix
from gpuperm.execution.machine import check_memory
from gpuperm.models.specification import ModelSpecification, check_fits
from gpuperm.models.statistics import statistic_named
from gpuperm.options import FeatureOptions
from gpuperm_kernels.columns import HELD_VALUES, transposed_times
from gpuperm_kernels.device import HOST, Memory
from gpuperm_kernels.draws import independent_responses
from gpuperm_kernels.factorization import Factorization, decompose
from gpuperm_kernels.recipe import Readout
from gpuperm_kernels.refits.observed import Observed

WIDE_COMPONENTS = 4
"""With fewer, the studentized coefficient selects most of what correlates with a cause in a spectrum."""

BROAD_Z, BROAD_SHARE, BROAD_COUNT = 2.5, 1 / 3, 30
"""A signal is broad if more than that share and count of the features correlate with y beyond that z."""

NEAR_DUPLICATE = 0.2
"""Two samples count as such if their contrast is below this share of the median singular value."""

SEPARATE_FROM = 5
"""With so many classes or responses the default is a model for each: a joint refit costs their cube."""

MOST_RESPONSES = 100

VALUES_PER_TEST = 200
"""Counts, quantiles and result columns, with the copies made of them."""


@dataclass(frozen=True)
class FeatureModel:
    """`fits` are one for all the responses, or one for each. `responses` is Y as they see it, and each
    fit's share of it is `fit.responses @ response_map`.

    In `specification` and `statistic`, whatever was left to "auto" or to a default is decided.
    """

    matrix: Matrix
    fits: tuple[Observed, ...]
    responses: np.ndarray
    response_map: np.ndarray
    specification: ModelSpecification
    statistic: str

    @property
    def observed(self) -> Observed:
        """The first fit. All have the same columns, nuisance and plain factorisation."""
        return self.fits[0]

    @property
    def is_separate(self) -> bool:
        return len(self.fits) > 1

    @property
    def relative_ridge(self) -> float:
        return float(np.median([fit.relative_ridge for fit in self.fits]))


def read_feature_test(
    X: Any, y: Any, model: Any, options: FeatureOptions, **design: Any
) -> tuple[Dataset, ModelSpecification]:
    """The data and the model, once it is clear that they go with the options and fit in memory."""
    specification = ModelSpecification(filter="dosc") if model is None else ModelSpecification.of(model)
    dataset = collect(
        X, y, positive_class=options.positive_class, as_classes=specification.is_classifier, **design
    )
    _check_together(specification, options, len(dataset.response.names))
    _check_memory(dataset, dataset.fewest_units, count_fits(dataset, specification, options))
    return dataset, specification.for_classes(len(dataset.response.classes))


def count_fits(dataset: Dataset, model: ModelSpecification, options: FeatureOptions) -> int:
    n_responses = len(dataset.response.names)
    is_default = model.filter == "dosc" and model.n_components is None and not model.is_automatic
    return n_responses if is_default and options.null == "feature" and n_responses >= SEPARATE_FROM else 1


def fit_feature_model(
    dataset: Dataset,
    design: Design,
    model: ModelSpecification,
    options: FeatureOptions,
    device: Memory = HOST,
) -> FeatureModel:
    """The `device` factors X."""
    response, n_fits = dataset.response, count_fits(dataset, model, options)
    fewest = max(2, len(response.classes) - 1) if n_fits == 1 else 2
    _check_memory(dataset, len(design.unit_starts), n_fits)
    responses = design.residualize(design.per_unit(response.values) * response.unit)
    if response.is_autoscaled(model.scale_y):
        responses = responses / responses.std(axis=0, ddof=1)
    shares, maps = zip(*map(independent_responses, np.hsplit(responses, n_fits)), strict=True)
    matrix = make_matrix(dataset, design.rows, design.nuisance, model.scale, model.missing, design.averaging)
    (n_units, n_features), n_directions = matrix.columns.shape, design.nuisance.n_directions
    factorization = decompose(matrix.columns, n_units - n_directions, matrix.offsets[model.scale], device)

    if model.filter == "dosc" and model.n_components is None and model.is_automatic:
        model = replace(model, n_components=fewest)
    if model.is_automatic:  # chosen once: that looks at y, which the marginal test makes harmless
        n_components, n_orthogonal = choose_counts(dataset, model)
        model = replace(model, n_components=n_components, n_orthogonal=n_orthogonal)
    ridges = model.recipe(1, model.n_orthogonal).ridges
    statistic, is_wide = options.statistic, n_features >= n_units
    if statistic == "auto":
        statistic = "moderated" if ridges and not _is_broad(matrix, responses, n_fits) else "studentized"
        if (
            not is_wide
            or statistic_named(statistic).obstacle(model, options.null, options.refit_osc)
            or _has_near_duplicates(factorization.with_ridge(shares[0], n_directions, ridges), design)
        ):
            statistic = "beta_b"
    if model.filter == "dosc" and model.n_components is None:
        is_deep = is_wide and ridges and statistic_named(statistic).readout == Readout.STUDENTIZED
        deepest = min(WIDE_COMPONENTS, factorization.rank - model.n_orthogonal) if is_deep else 0
        model = replace(model, n_components=max(fewest, deepest))

    n_responses = len(maps[0])
    recipe = model.cheapest_recipe(model.n_components or n_responses, model.n_orthogonal, n_responses)
    check_fits(recipe, factorization.singular_values, n_responses)
    fits = tuple(Observed(matrix.columns, factorization, y, recipe, design.nuisance) for y in shares)
    return FeatureModel(matrix, fits, responses, maps[0], model, statistic)


def _is_broad(matrix: Matrix, responses: np.ndarray, n_fits: int) -> bool:
    """Whether so much of X follows y that the moderated statistic would select nearly all of it."""
    products = transposed_times(matrix.columns, responses / np.linalg.norm(responses, axis=0))
    largest = np.abs(products).reshape(len(products), n_fits, -1).max(axis=2)
    z = largest / matrix.lengths[:, None] * len(responses) ** 0.5
    return int(np.count_nonzero(z > BROAD_Z)) / n_fits > max(BROAD_COUNT, BROAD_SHARE * len(z))


def _has_near_duplicates(factorization: Factorization, design: Design) -> bool:
    """Copies with the same response leave the ridge small, and then their difference dominates |K⁺x|."""
    scores, starts = factorization.vectors * factorization.singular_values, design.strata.starts
    gram = scores @ scores.T
    halves = np.diag(gram) / 2
    is_near = (
        halves[:, None] + halves - gram < (NEAR_DUPLICATE * np.median(factorization.singular_values)) ** 2
    )
    return bool(np.triu(is_near & (starts[:, None] == starts), 1).any())


def _check_together(model: ModelSpecification, options: FeatureOptions, n_responses: int) -> None:
    if n_responses > MOST_RESPONSES:
        raise ValueError(
            f"y has {n_responses:,} classes or responses, and the feature test takes at most "
            f"{MOST_RESPONSES}. Merge classes, or test the responses in several runs."
        )
    permutes_y = options.null == "response"
    if options.correction == "max_t" and not permutes_y:
        raise ValueError(
            'correction="max_t" needs null="response", the only null that is joint over the features.'
        )
    if options.statistic != "auto" and (
        obstacle := statistic_named(options.statistic).obstacle(model, options.null, options.refit_osc)
    ):
        raise ValueError(obstacle)
    if permutes_y and not options.refit_osc:
        raise ValueError(
            'With null="response" the filter must be refitted, because it looks at y; drop refit_osc=False.'
        )
    if permutes_y and model.is_automatic:
        raise ValueError(
            'With null="response" the counts cannot be "auto", because choosing them looks at y and no '
            "marginal test makes up for that. Give fixed counts."
        )
    if model.filter == "opls" and not options.refit_osc:
        raise ValueError("refit_osc=False belongs to OPLSR; use that model.")
    if model.filter == "opls" and n_responses > 1 and not permutes_y:
        raise ValueError(
            'With several responses or classes, O-PLS needs null="response"; or use OPLSR or PLS.'
        )


def _check_memory(dataset: Dataset, n_units: int, n_fits: int) -> None:
    n_features = len(dataset.features)
    rank = min(n_units, n_features)
    check_memory(
        8 * (n_units + rank) * rank
        + min(2 * n_units * n_features, 3 * HELD_VALUES)
        + (n_fits - 1) * (4 * n_units * rank + min(n_units * n_features // 8, 2 * HELD_VALUES))
        + VALUES_PER_TEST * n_features * len(dataset.response.names),
        f"A feature test of {n_units:,} samples x {n_features:,} features",
        "Use fewer samples or features, or a larger machine.",
    )

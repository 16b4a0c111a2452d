"""From the counts of a feature test to its result, with a row for every input feature."""

from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.special import ndtr

from gpuperm.analysis.effects import by_class, effects, with_top_values
from gpuperm.analysis.feature_counts import RefitTest
from gpuperm.analysis.feature_model import FeatureModel
from gpuperm.analysis.imputed import with_imputed_flags
from gpuperm.analysis.results import FeatureResult
from gpuperm.data.copies import near_copies, near_copies_note
from gpuperm.data.dataset import Dataset
from gpuperm.data.design import Design
from gpuperm.data.fold_changes import UNKNOWN_SCALE, known_scale
from gpuperm.data.permutations import resolution_sentence
from gpuperm.options import FeatureOptions
from gpuperm.resampling.corrections import fewest_together
from gpuperm.resampling.counter import Counter
from gpuperm.resampling.decisions import MARGINAL_EXCEEDANCES, REFIT_EXCEEDANCES, Decisions
from gpuperm_kernels.columns import transposed_times


def counted_settings(fitted: FeatureModel, options: FeatureOptions) -> dict[str, Any]:
    """The settings on which the counts depend."""
    settings = {"model": fitted.specification.described(), **asdict(options), "statistic": fitted.statistic}
    return {
        name: settings[name]
        for name in settings
        if name not in ("measured_as", "positive_class", "stability")
    }


def feature_result(
    dataset: Dataset,
    design: Design,
    fitted: FeatureModel,
    options: FeatureOptions,
    marginal: Counter,
    refit: RefitTest,
    decisions: Decisions,
    chose_counts: bool,
) -> FeatureResult:
    matrix, response, history, run = fitted.matrix, dataset.response, dataset.history, marginal.run
    n_responses = len(response.names)

    def spread(values: np.ndarray, elsewhere: Any = np.nan) -> np.ndarray:
        """From usable features x (1 or all) responses to the shape of the result."""
        full = np.full((len(matrix.status), n_responses, *values.shape[2:]), elsewhere, values.dtype)
        full[matrix.usable] = values
        return full[:, 0] if n_responses == 1 else full

    def per_feature(values: np.ndarray) -> np.ndarray:
        return values if n_responses == 1 else np.repeat(values[:, None], n_responses, axis=1)

    n_missing, status = matrix.n_missing, matrix.status
    if history.n_missing is not None and history.status is not None:
        n_missing, status = history.n_missing, np.where(history.status == "usable", status, history.status)

    y_lengths = np.linalg.norm(fitted.responses, axis=0)
    products = transposed_times(matrix.columns, fitted.responses / y_lengths)
    scale = known_scale(options.measured_as, history.measured_as, matrix)
    sizes: dict[str, Any] = by_class(dataset, design, matrix, scale)
    sizes |= {
        name: spread(values) for name, values in effects(dataset, design, fitted, options, scale).items()
    }

    tested, nulls = np.where(decisions.passed, 1.0, np.nan), refit.nulls(marginal, decisions.passed)
    refit_is_bound = decisions.permutation.is_bound & decisions.passed
    plain = fitted.observed.plain_factorization
    twins = near_copies(
        plain.vectors * plain.singular_values, len(matrix.usable), design.groups[design.unit_starts]
    )
    exceedances = {"refit": REFIT_EXCEEDANCES, "marginal": MARGINAL_EXCEEDANCES}
    result = FeatureResult(
        coef=spread(refit.coef, 0),
        statistic=spread(tested * refit.statistic),
        z=spread(nulls.z),
        p_marginal=spread(decisions.marginal.values),
        p_permutation=spread(tested * decisions.permutation.values),
        p_value=spread(decisions.p_value),
        p_adjusted=spread(decisions.p_adjusted),
        p_marginal_adjusted=spread(decisions.p_marginal_adjusted),
        p_marginal_error=spread(decisions.marginal.errors),
        p_permutation_error=spread(tested * decisions.permutation.errors),
        associated=spread(decisions.associated, False),
        selected=spread(decisions.selected, False),
        null_low=spread(nulls.quantiles[..., -2]),
        null_high=spread(nulls.quantiles[..., -1]),
        null_quantiles=spread(nulls.quantiles[..., :-2]),
        p_is_bound=spread(decisions.marginal.is_bound | refit_is_bound | decisions.adjusted_is_bound, False),
        p_marginal_is_bound=spread(decisions.marginal.is_bound, False),
        p_permutation_is_bound=spread(refit_is_bound, False),
        p_adjusted_is_bound=spread(decisions.adjusted_is_bound, False),
        p_approx=spread(2 * ndtr(-np.abs(nulls.z))),
        effect=spread(products / matrix.lengths[:, None]),
        **sizes,
        n_missing=per_feature(n_missing),
        n_permutations=spread(nulls.n_permutations, 0),
        status=np.where(spread(~decisions.passed, False), "filtered", per_feature(status)),
        features=dataset.features,
        responses=response.names,
        classes=response.classes,
        n_samples=len(design.rows),
        n_refits=nulls.n_refits,
        seed=run.seed,
        settings={
            **counted_settings(fitted, options),
            **design.settings,
            "chose_counts": chose_counts,
            "ridge": fitted.relative_ridge,
            "separate_responses": fitted.is_separate,
            "measured_as": scale,
            "unequal_spread": bool(np.any(marginal.floors)),
            "n_permutations": options.count or "auto",
            "exact": nulls.is_exact,
            "stopping_exceedances": exceedances if options.count is None else None,
            "imputation": matrix.imputation,
            "backend": run.workers.name,
        },
        notes=(
            *run.notes,
            *dataset.notes,
            *design.notes,
            *near_copies_note(design.per_unit(dataset.names)[twins]),
            *_resolution_note(fitted.responses, design, options, nulls.is_exact, decisions.p_value.size),
            *[UNKNOWN_SCALE] * (bool(response.classes) and scale is None),
        ),
    )
    result = with_imputed_flags(result, dataset, design, fitted.specification.missing)
    return with_top_values(result, dataset, design, matrix)


def _resolution_note(
    responses: np.ndarray, design: Design, options: FeatureOptions, is_exact: bool, n_tests: int
) -> list[str]:
    """Says so when the design or the number of draws is too small for a lone feature to be selected."""
    y, starts = responses[:, 0], design.strata.starts
    # If -y is an arrangement of y, then it ties with y in every two-sided test.
    is_symmetric = np.allclose(
        y[np.lexsort((y, starts))], -y[np.lexsort((-y, starts))], rtol=1e-9, atol=1e-12 * np.ptp(y)
    )
    count, is_design = design.strata.count_response_arrangements(responses), True
    smallest = (2 if is_symmetric and responses.shape[1] == 1 else 1) / count
    if options.count and not is_exact and 1 / (options.count + 1) > smallest:
        smallest, count, is_design = 1 / (options.count + 1), options.count, False
    needed = fewest_together(smallest, options.correction, n_tests, options.alpha)
    if options.null != "response" and options.filter_alpha < 1 and smallest >= options.filter_alpha:
        consequence = f"no feature can pass the filter at {options.filter_alpha:g}"
    elif needed is None or (options.correction == "none" and smallest >= options.alpha):
        consequence = "no feature can be selected under this rule"
    elif needed > 1:
        consequence = f"at least {needed:,} features would have to reach it together for any to be selected"
    else:
        return []
    return [resolution_sentence(smallest, count, is_design, consequence)]

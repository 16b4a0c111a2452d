"""The columns of a feature result, with a row for every input feature."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from gpuperm.analysis.feature_counts import FeatureCounts
from gpuperm.analysis.feature_model import FeatureModel
from gpuperm.analysis.feature_options import FeatureOptions
from gpuperm.analysis.wording import resolution_sentence
from gpuperm.inference.corrections import fewest_together
from gpuperm.inference.selection import Rule
from gpuperm.inputs.history import History


def feature_columns(
    fitted: FeatureModel, counts: FeatureCounts, rule: Rule, history: History, fold_changes: np.ndarray
) -> dict[str, Any]:
    matrix, outcome = fitted.matrix, counts.outcome
    n_features, n_responses = len(matrix.status), fitted.responses.shape[1]
    n_missing, status = matrix.n_missing, matrix.status
    if history.n_missing is not None and history.status is not None:
        n_missing, status = history.n_missing, np.where(history.status == "usable", status, history.status)
    bounds = {
        "p_marginal_is_bound": counts.marginal.is_bound,
        "p_permutation_is_bound": counts.refit.is_bound & outcome.passed,
        "p_adjusted_is_bound": rule.adjusted_is_bound(counts.marginal, counts.refit, outcome),
    }

    def spread(values: np.ndarray, elsewhere: Any = np.nan) -> np.ndarray:
        """From usable features x (1 or all) responses to the shape of the result."""
        full = np.full((n_features, n_responses, *values.shape[2:]), elsewhere, values.dtype)
        full[matrix.usable] = values
        return full[:, 0] if n_responses == 1 else full

    def per_feature(values: np.ndarray) -> np.ndarray:
        return values if n_responses == 1 else np.repeat(values[:, None], n_responses, axis=1)

    tested = np.where(outcome.passed, 1.0, np.nan)
    mean, sd = counts.refit.moments()
    z = tested * (counts.statistic - mean) / sd
    quantiles = counts.refit.state["quantiles"] * (tested * counts.scale)[..., None]
    is_filtered = spread(~outcome.passed, False)
    return {
        "coef": spread(counts.coef, 0),
        "statistic": spread(tested * counts.statistic),
        "z": spread(z),
        "p_marginal": spread(counts.marginal.p_values),
        "p_permutation": spread(tested * counts.refit.p_values),
        "p_value": spread(outcome.p_value),
        "p_adjusted": spread(outcome.p_adjusted),
        "associated": spread(outcome.associated, False),
        "selected": spread(outcome.selected, False),
        "null_low": spread(quantiles[..., -2]),
        "null_high": spread(quantiles[..., -1]),
        "null_quantiles": spread(quantiles[..., :-2]),
        "p_is_bound": spread(np.any(list(bounds.values()), axis=0), False),
        **{name: spread(flags, False) for name, flags in bounds.items()},
        "p_approx": spread(2 * ndtr(-np.abs(z))),
        "effect": spread(counts.correlation),
        "log2_fold_change": spread(fold_changes[:, None]),
        "n_missing": per_feature(n_missing),
        "n_permutations": spread(counts.refit.draws[:, None] * outcome.passed, 0),
        "status": np.where(is_filtered, "filtered", per_feature(status)),
    }


def resolution_note(fitted: FeatureModel, counts: FeatureCounts, options: FeatureOptions) -> list[str]:
    """Says so when the design or the number of draws is too small for a lone feature to be selected."""
    y, firsts = fitted.responses[:, 0], fitted.observed.firsts
    # If -y is an arrangement of y, then it ties with y in every two-sided test.
    is_symmetric = np.allclose(
        y[np.lexsort((y, firsts))], -y[np.lexsort((-y, firsts))], rtol=1e-9, atol=1e-12 * np.ptp(y)
    )
    smallest = (2 if is_symmetric and fitted.responses.shape[1] == 1 else 1) / counts.n_arrangements
    count, is_design = counts.n_arrangements, True
    if options.count and not counts.is_exact and 1 / (options.count + 1) > smallest:
        smallest, count, is_design = 1 / (options.count + 1), options.count, False
    needed = fewest_together(smallest, options.correction, counts.outcome.p_value.size, options.alpha)
    if options.null != "response" and options.filter_alpha < 1 and smallest >= options.filter_alpha:
        consequence = f"no feature can pass the filter at {options.filter_alpha:g}"
    elif needed is None or (options.correction == "none" and smallest >= options.alpha):
        consequence = "no feature can be selected under this rule"
    elif needed > 1:
        consequence = f"at least {needed:,} features would have to reach it together for any to be selected"
    else:
        return []
    return [resolution_sentence(smallest, count, is_design, consequence)]

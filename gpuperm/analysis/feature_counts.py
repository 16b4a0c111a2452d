"""The feature test's two tallies: each one's observed values, its null, and how far it counts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpuperm.analysis.feature_model import FeatureModel
from gpuperm.data.design import Design
from gpuperm.data.permutations import Permutations
from gpuperm.execution.batches import fused_flops
from gpuperm.execution.run import Run
from gpuperm.models.statistics import statistic_named
from gpuperm.options import FeatureOptions
from gpuperm.resampling.column_null import ColumnNull
from gpuperm.resampling.corrections import lone_factor
from gpuperm.resampling.counting import INTERVAL_DRAWS, DrawLimits, Tally, tie_thresholds
from gpuperm.resampling.decisions import MARGINAL_EXCEEDANCES, REFIT_EXCEEDANCES
from gpuperm.resampling.marginal import MarginalNull
from gpuperm.resampling.response_null import ResponseNull
from gpuperm.resampling.subset_null import SubsetNull
from gpuperm.resampling.unequal_spread import tail_floors
from gpuperm_kernels.columns import in_chunks
from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.refits.pool import make_pool

MOST_DRAWS = 10**11
ROUNDING = 1e-12

MANY_FEATURES = 100
"""With fewer, the far tail decides little, and the p-values of an enumeration are left as they are."""


class NullSummary(NamedTuple):
    """Usable features x responses. `quantiles` are on the scale of `coef`, and end with the interval."""

    z: np.ndarray
    quantiles: np.ndarray
    n_permutations: np.ndarray
    n_refits: int
    is_exact: bool


class RefitTest(NamedTuple):
    """Arrays are usable features x responses. `scale` takes the `statistic` to the scale of `coef`."""

    tally: Tally
    null: ColumnNull | SubsetNull | ResponseNull
    coef: np.ndarray
    statistic: np.ndarray
    scale: np.ndarray

    def nulls(self, marginal: Tally, passed: np.ndarray) -> "NullSummary":
        tally, tested = self.tally, np.where(passed, 1.0, np.nan)
        (mean, sd), draws = tally.moments(), tally.draws * passed.any(axis=1)
        enumerated = marginal.draw_limits.n_arrangements, tally.draw_limits.n_arrangements[tally.draws > 0]
        return NullSummary(
            z=tested * (self.statistic - mean) / sd,
            quantiles=tally.state["quantiles"] * (tested * self.scale)[..., None],
            n_permutations=tally.draws[:, None] * passed,
            n_refits=self.null.count_refits(draws) if draws.any() else 0,
            is_exact=all(counts.all() for counts in enumerated),
        )


def marginal_test(
    run: Run,
    fitted: FeatureModel,
    permutations: Permutations,
    options: FeatureOptions,
    indicators: np.ndarray | None,
) -> Tally:
    """`indicators` are those of the units' classes, or None for numbers."""
    columns, nuisance = fitted.observed.columns, fitted.observed.nuisance
    null = MarginalNull(columns, fitted.responses, nuisance, permutations, options.equal_variance)
    values = _as_observed(null.read, null.responses, columns.shape[1])
    floors: np.ndarray | float = 0.0
    if (
        indicators is not None
        and not options.equal_variance
        and (len(values) >= MANY_FEATURES or not permutations.count)
    ):
        level = options.alpha / lone_factor(options.correction, values.size)
        floors = tail_floors(columns, indicators, null.responses, nuisance.free_shares, values, level)
    limits = DrawLimits(np.full(len(values), permutations.count), options.count, MARGINAL_EXCEEDANCES)
    return Tally(
        run, f"marginal {permutations.count}", null, tie_thresholds(values, ROUNDING), limits, floors=floors
    )


def refit_test(
    run: Run,
    fitted: FeatureModel,
    design: Design,
    permutations: Permutations,
    options: FeatureOptions,
    passed: np.ndarray,
) -> RefitTest:
    """`passed` flags the tests that the marginal filter let through."""
    observed, statistic, response_map = (
        fitted.observed,
        statistic_named(fitted.statistic),
        fitted.response_map,
    )
    coef = observed.coefficients(statistic.readout) @ response_map
    null: ColumnNull | SubsetNull | ResponseNull
    if options.null == "response":
        null = ResponseNull(observed, response_map, statistic, permutations)
        values = _as_observed(null.read, observed.responses, len(coef))
        scale = np.linalg.norm(coef, axis=0, keepdims=True) if statistic.is_coefficient else np.ones((1, 1))
    else:
        pool = make_pool(observed, np.flatnonzero(passed.any(axis=1)), statistic.readout, options.refit_osc)
        if options.null == "subset" and len(pool.features):
            null = SubsetNull(pool, response_map, design.strata, run.seed, options.subset_fraction)
        else:
            null = ColumnNull(pool, response_map, design.strata, run.seed, options.most_enumerated)
        scale = np.full((len(coef), 1), np.nan)
        scale[pool.features, 0] = statistic.divisors(observed, pool.features)
        values = coef / scale
    lengths = fitted.matrix.lengths[:, None]
    rounding = ROUNDING * lengths / lengths.max() * np.abs(np.nan_to_num(values)).max(axis=0)
    # Raising n_permutations can change which draws are made. The name then changes too, so that a
    # checkpoint's earlier draws are reused only where they still apply.
    name = f"{null.name} {min(options.count or INTERVAL_DRAWS, INTERVAL_DRAWS)}"
    limits = DrawLimits(null.n_arrangements, options.count, REFIT_EXCEEDANCES)
    tally = Tally(run, name, null, tie_thresholds(values, rounding), limits, options.alpha)
    return RefitTest(tally, null, coef, values, scale)


def _as_observed(read: Callable[..., np.ndarray], responses: np.ndarray, n_features: int) -> np.ndarray:
    """A null's own statistic for the responses as they are: features x responses."""
    host, as_one_draw = CpuDevice(), list(responses.T[..., None])
    parts = in_chunks(lambda part: read(host, part, as_one_draw), np.arange(n_features), len(responses))
    return np.concatenate(parts)[..., 0]


def expected_flops(fitted: FeatureModel, options: FeatureOptions) -> float:
    """Roughly what the refits will cost. Refuses a run that could not end."""
    (n_samples, rank), n_features = fitted.observed.factorization.vectors.shape, len(fitted.matrix.usable)
    is_coefficient = statistic_named(fitted.statistic).is_coefficient
    n_tests = n_features * (fitted.responses.shape[1] if is_coefficient else 1)
    lone_hit = REFIT_EXCEEDANCES * lone_factor(options.correction, n_tests) / options.alpha
    if (draws := options.count or max(lone_hit, REFIT_EXCEEDANCES / options.filter_alpha)) > MOST_DRAWS:
        raise ValueError(
            f"A feature could need {draws:.0e} permutations, and the limit is {MOST_DRAWS:.0e}. "
            "Raise alpha and filter_alpha, or set a lower n_permutations."
        )
    n_refits = n_features * options.count if options.count else lone_hit + INTERVAL_DRAWS * n_features / 5
    if options.null == "response":
        return n_refits * (2 * rank + 400)
    if options.null == "subset":
        return (options.count or lone_hit / 10) * 100 * rank**3
    share = min(1, 4 * options.filter_alpha) if options.count else 1
    return share * n_refits * fused_flops(n_samples, rank, len(fitted.response_map), 4)

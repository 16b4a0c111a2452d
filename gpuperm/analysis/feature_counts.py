"""The feature test's two tallies: each one's observed values, its null, and how far it counts."""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from gpuperm.analysis.feature_model import FeatureModel
from gpuperm.data.design import Design
from gpuperm.data.permutations import Permutations
from gpuperm.execution.run import Run
from gpuperm.models.statistics import statistic_named
from gpuperm.options import FeatureOptions
from gpuperm.resampling.column_null import ColumnNull
from gpuperm.resampling.corrections import lone_factor
from gpuperm.resampling.counter import Counter
from gpuperm.resampling.counting import INTERVAL_DRAWS, DrawLimits, Tally, tie_thresholds
from gpuperm.resampling.decisions import MARGINAL_EXCEEDANCES, REFIT_EXCEEDANCES
from gpuperm.resampling.marginal import MarginalNull
from gpuperm.resampling.response_null import ResponseNull
from gpuperm.resampling.subset_null import SubsetNull
from gpuperm.resampling.unequal_spread import tail_floors
from gpuperm_kernels.columns import in_chunks
from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.refits.pool import make_pool

ROUNDING = 1e-12

MANY_FEATURES = 100
"""With fewer, the far tail decides little, and the p-values of an enumeration are left as they are."""

RefitNull = ColumnNull | SubsetNull | ResponseNull


class NullSummary(NamedTuple):
    """Usable features x responses. `quantiles` are on the scale of `coef`, and end with the interval."""

    z: np.ndarray
    quantiles: np.ndarray
    n_permutations: np.ndarray
    n_refits: int
    is_exact: bool


class RefitTest(NamedTuple):
    """Arrays are usable features x responses. `scale` takes the `statistic` to the scale of `coef`.

    `n_in_tails` are the refits that went into estimates of small p-values.
    """

    counter: Counter
    coef: np.ndarray
    statistic: np.ndarray
    scale: np.ndarray
    n_in_tails: int = 0

    def nulls(self, marginal: Counter, passed: np.ndarray) -> "NullSummary":
        counter, tested = self.counter, np.where(passed, 1.0, np.nan)
        mean, sd = np.concatenate([tally.moments() for tally in counter.tallies], axis=-1)
        quantiles = np.hstack([tally.state["quantiles"] for tally in counter.tallies])
        n_refits = self.n_in_tails
        for tally, own in zip(counter.tallies, counter.parts(passed), strict=True):
            if (draws := tally.draws * own.any(axis=1)).any():
                n_refits += cast("RefitNull", tally.null).count_refits(draws)
        return NullSummary(
            z=tested * (self.statistic - mean) / sd,
            quantiles=quantiles * (tested * self.scale)[..., None],
            n_permutations=counter.draws * passed,
            n_refits=n_refits,
            is_exact=bool(marginal.is_enumerated.all() and counter.is_enumerated[counter.draws > 0].all()),
        )


def marginal_test(
    run: Run,
    fitted: FeatureModel,
    permutations: Permutations,
    options: FeatureOptions,
    indicators: np.ndarray | None,
) -> Counter:
    """`indicators` are those of the units' classes, or None for numbers."""
    columns, nuisance, tallies = fitted.observed.columns, fitted.observed.nuisance, []
    n_features, n_responses = columns.shape[1], fitted.responses.shape[1]
    level = options.alpha / lone_factor(options.correction, n_features * n_responses)
    limits = DrawLimits(np.full(n_features, permutations.count), options.count, MARGINAL_EXCEEDANCES)
    has_floors = not options.equal_variance and (n_features >= MANY_FEATURES or not permutations.count)
    for suffix, own in zip(
        _suffixes(fitted), np.split(np.arange(n_responses), len(fitted.fits)), strict=True
    ):
        y = np.ascontiguousarray(fitted.responses[:, own])
        null = MarginalNull(columns, y, nuisance, permutations, options.equal_variance)
        values = _as_observed(null.read, null.responses, n_features)
        floors: np.ndarray | float = 0.0
        if indicators is not None and has_floors:
            floors = tail_floors(
                columns, indicators[:, own], null.responses, nuisance.free_shares, values, level
            )
        name, thresholds = f"marginal {permutations.count}{suffix}", tie_thresholds(values, ROUNDING)
        tallies.append(Tally(run, name, null, thresholds, limits, floors=floors))
    return Counter(tallies, stops_early=options.estimates_tails)


def refit_test(
    run: Run,
    fitted: FeatureModel,
    design: Design,
    permutations: Permutations,
    options: FeatureOptions,
    passed: np.ndarray,
) -> RefitTest:
    """`passed` flags the tests that the marginal filter let through."""
    statistic, response_map = statistic_named(fitted.statistic), fitted.response_map
    lengths, tallies, parts = fitted.matrix.lengths[:, None], [], []
    for suffix, observed, own in zip(
        _suffixes(fitted), fitted.fits, np.hsplit(passed, len(fitted.fits)), strict=True
    ):
        coef = observed.coefficients(statistic.readout) @ response_map
        null: RefitNull
        if options.null == "response":
            null = ResponseNull(observed, response_map, statistic, permutations)
            values = _as_observed(null.read, observed.responses, len(coef))
            scale = (
                np.linalg.norm(coef, axis=0, keepdims=True) if statistic.is_coefficient else np.ones((1, 1))
            )
        else:
            pool = make_pool(observed, np.flatnonzero(own.any(axis=1)), statistic.readout, options.refit_osc)
            if options.null == "subset" and len(pool.features):
                null = SubsetNull(pool, response_map, design.strata, run.seed, options.subset_fraction)
            else:
                null = ColumnNull(pool, response_map, design.strata, run.seed, options.most_enumerated)
            scale = np.full((len(coef), 1), np.nan)
            scale[pool.features, 0] = statistic.divisors(observed, pool.features)
            values = coef / scale
        rounding = ROUNDING * lengths / lengths.max() * np.abs(np.nan_to_num(values)).max(axis=0)
        # Raising n_permutations can change which draws are made. The name then changes too, so that a
        # checkpoint's earlier draws are reused only where they still apply.
        name = f"{null.name} {min(options.count or INTERVAL_DRAWS, INTERVAL_DRAWS)}{suffix}"
        limits = DrawLimits(null.n_arrangements, options.count, REFIT_EXCEEDANCES)
        tallies.append(Tally(run, name, null, tie_thresholds(values, rounding), limits, options.alpha))
        parts.append((coef, values, scale))
    coef, values, scale = map(np.hstack, zip(*parts, strict=True))
    return RefitTest(Counter(tallies), coef, values, scale)


def _suffixes(fitted: FeatureModel) -> list[str]:
    """What tells the fits apart in a checkpoint."""
    return [f" response {place}" * fitted.is_separate for place in range(len(fitted.fits))]


def _as_observed(read: Callable[..., np.ndarray], responses: np.ndarray, n_features: int) -> np.ndarray:
    """A null's own statistic for the responses as they are: features x responses."""
    host, as_one_draw = CpuDevice(), list(responses.T[..., None])
    parts = in_chunks(lambda part: read(host, part, as_one_draw), np.arange(n_features), len(responses))
    return np.concatenate(parts)[..., 0]

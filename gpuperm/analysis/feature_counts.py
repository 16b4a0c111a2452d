"""The permutations of the feature test: the marginal filter, then the refits."""

from dataclasses import dataclass

import numpy as np

from gpuperm.analysis.call import Call
from gpuperm.analysis.feature_model import FeatureModel
from gpuperm.analysis.feature_options import STATISTICS, FeatureOptions
from gpuperm.execution.checkpoint import digest
from gpuperm.inference.corrections import adjust, lone_factor
from gpuperm.inference.counting import INTERVAL_DRAWS, Extent, Tally, tie_thresholds
from gpuperm.inference.max_t import step_down
from gpuperm.inference.nulls import ColumnNull, MarginalNull, RefitNull, ResponseNull, SubsetNull, fused_flops
from gpuperm.inference.permutations import (
    Arrangements,
    Shuffles,
    count_arrangements,
    response_permutations,
)
from gpuperm.inference.selection import (
    MARGINAL_EXCEEDANCES,
    REFIT_EXCEEDANCES,
    Outcome,
    run_filter,
    run_selection,
)
from gpuperm.inference.unequal_spread import tail_floors
from gpuperm.inputs.matrix import row_squares
from gpuperm_kernels.columns import blocks, feature_blocks
from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.pool import make_pool
from gpuperm_kernels.recipe import Statistic

MOST_DRAWS = 10**11
ROUNDING = 1e-12


@dataclass(frozen=True)
class FeatureCounts:
    """Arrays are usable features x responses. `scale` takes the statistic to the scale of `coef`."""

    marginal: Tally
    refit: Tally
    outcome: Outcome
    correlation: np.ndarray
    slopes: np.ndarray
    coef: np.ndarray
    statistic: np.ndarray
    scale: np.ndarray
    n_refits: int
    n_arrangements: float

    @property
    def is_exact(self) -> bool:
        return bool(
            self.marginal.extent.n_arrangements.all()
            and self.refit.extent.n_arrangements[self.refit.draws > 0].all()
        )


def count_features(fitted: FeatureModel, options: FeatureOptions, call: Call) -> FeatureCounts:
    observed, rule, statistic = fitted.observed, options.rule, STATISTICS[options.statistic]
    columns = observed.columns
    permutations, n_arrangements = response_permutations(
        fitted.responses, observed.firsts, call.seed, options.most_enumerated
    )
    enumerated = np.full(columns.shape[1], permutations.count)
    marginal_null = MarginalNull(
        columns, fitted.responses, observed.firsts, permutations, options.equal_variance
    )
    summaries = [
        (block @ marginal_null.responses, np.sqrt(row_squares(block))[:, None]) for block in blocks(columns)
    ]
    covariance, norms = map(np.concatenate, zip(*summaries, strict=True))
    correlation = covariance / norms
    parts = feature_blocks(np.arange(len(norms)), len(observed.firsts))
    as_observed = list(marginal_null.responses.T[..., None])
    marginal_values = np.concatenate(
        [marginal_null.read(CpuDevice(), part, as_observed)[..., 0] for part in parts]
    )
    floors = np.zeros_like(marginal_values)
    if fitted.is_classes and not options.equal_variance and not permutations.count:
        level = options.alpha / lone_factor(options.correction, floors.size)
        floors = tail_floors(
            columns, marginal_null.responses, marginal_null.free_shares, marginal_values, level
        )
    coef = observed.coefficients(statistic) @ fitted.mixing
    with call.run(_expected_flops(fitted, options), columns) as run:
        extent = Extent(enumerated, options.count, MARGINAL_EXCEEDANCES)
        marginal = Tally(
            run,
            f"marginal {permutations.count}",
            marginal_null,
            tie_thresholds(marginal_values, ROUNDING),
            extent,
            floors=floors,
        )
        null: RefitNull
        if options.null == "response":
            null, values, scale = _response_null(fitted, statistic, permutations, coef)
            name = f"response {permutations.count}"
        else:
            pool = np.flatnonzero(run_filter(marginal, rule).any(axis=1))
            scale = np.ones((len(coef), 1))
            if statistic == Statistic.STUDENTIZED:
                scale[:] = np.nan
                scale[pool, 0] = observed.standard_errors(pool)
            values = coef / scale
            null, enumerated, name = _column_null(fitted, options, pool, call.seed)
        rounding = ROUNDING * norms / norms.max() * np.abs(np.nan_to_num(values)).max(axis=0)
        # The name holds whatever a raised count could change, so that only draws that still apply are reused.
        name = f"{name} {min(options.count or INTERVAL_DRAWS, INTERVAL_DRAWS)}"
        extent = Extent(enumerated, options.count, REFIT_EXCEEDANCES)
        refit = Tally(run, name, null, tie_thresholds(values, rounding), extent, options.alpha)
        run_selection(marginal, refit, rule)
        joint = None
        if options.correction == "max_t":
            joint = [np.maximum(step_down(marginal), adjust(floors, "holm")), step_down(refit)]
    outcome = rule.apply(marginal.p_values, refit.p_values, joint)
    draws = refit.draws * outcome.passed.any(axis=1)
    return FeatureCounts(
        marginal=marginal,
        refit=refit,
        outcome=outcome,
        correlation=correlation,
        slopes=covariance / np.linalg.norm(fitted.responses, axis=0),
        coef=coef,
        statistic=values,
        scale=scale,
        n_refits=null.count_refits(draws) if draws.any() else 0,
        n_arrangements=n_arrangements,
    )


def _expected_flops(fitted: FeatureModel, options: FeatureOptions) -> float:
    """Roughly what the refits will cost. Refuses a run that could not end."""
    (n_samples, rank), n_features = fitted.observed.spectrum.vectors.shape, len(fitted.matrix.usable)
    n_tests = n_features * (1 if options.statistic == "vip" else fitted.responses.shape[1])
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
    return share * n_refits * fused_flops(n_samples, rank, len(fitted.mixing), 4)


def _response_null(
    fitted: FeatureModel, statistic: Statistic, permutations: Shuffles | Arrangements, coef: np.ndarray
) -> tuple[ResponseNull, np.ndarray, np.ndarray]:
    """The null, the observed statistic, and its scale."""
    observed = fitted.observed
    null = ResponseNull(observed, fitted.mixing, statistic, permutations)
    if statistic != Statistic.VIP:
        lengths = np.linalg.norm(coef, axis=0, keepdims=True)
        return null, coef / np.where(lengths > 0, lengths, 1), lengths
    parts = feature_blocks(np.arange(len(coef)), len(observed.firsts))
    vip = np.concatenate(
        [null.read(CpuDevice(), part, list(observed.responses.T[..., None]))[..., 0] for part in parts]
    )
    return null, vip, np.ones((1, 1))


def _column_null(
    fitted: FeatureModel, options: FeatureOptions, features: np.ndarray, seed: int
) -> tuple[RefitNull, np.ndarray, str]:
    """The null; each feature's number of arrangements, if enumerated; and a name for its draws."""
    observed = fitted.observed
    pool = make_pool(observed, features, STATISTICS[options.statistic], options.refit_osc)
    enumerated = np.zeros(observed.columns.shape[1], int)
    if options.null == "subset" and len(features):
        return (
            SubsetNull(pool, fitted.mixing, seed, options.subset_fraction),
            enumerated,
            f"subset {digest([features])}",
        )
    counts = np.concatenate(
        [[], *(count_arrangements(block, observed.firsts) for block in blocks(pool.columns))]
    )
    enumerated[features] = np.where(counts <= options.most_enumerated, counts, 0)
    name = f"column {options.most_enumerated if enumerated.any() else 0}"
    return ColumnNull(pool, fitted.mixing, seed, enumerated[features]), enumerated, name

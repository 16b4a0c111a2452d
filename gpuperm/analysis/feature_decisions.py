"""What the feature test counts and what it estimates, and in which order."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuperm.analysis.feature_counts import RefitTest
from gpuperm.options import FeatureOptions
from gpuperm.resampling.counter import Counter, PValues
from gpuperm.resampling.counting import INTERVAL_DRAWS
from gpuperm.resampling.decisions import Decisions, Rule, confirm_selection, run_association, run_selection
from gpuperm.resampling.guides import MarginalTails, RefitTails, Tails
from gpuperm.resampling.splitting import estimate_tails

ENOUGH_EXCEEDANCES = 10
"""With so many, the plain share of the draws is about as precise as an estimate by splitting."""

BRIEF_DRAWS, BRIEF_FROM, MANY_BRIEF = 199, 0.01, 200
"""Chance lets a twentieth of a large table past the filter. If that many tests have a marginal p-value of at
least that, and are not associated, they get so few refits: none of them can be selected."""


def decide(
    marginal: Counter, refit: RefitTest, rule: Rule, options: FeatureOptions
) -> tuple[Decisions, RefitTest]:
    """Finish both tests, once the filter is settled."""
    if options.estimates_tails and options.null == "feature":
        p_refit, n_in_tails = _refit_p_values(marginal, refit.counter, rule)
        refit = refit._replace(n_in_tails=n_in_tails)
        confirm_selection(marginal, p_refit.values, rule)
    else:
        run_selection(marginal, refit.counter, rule)
        if rule.correction == "max_t":
            return rule.decide_jointly(marginal, refit.counter), refit
        p_refit = refit.counter.counted()
    p_marginal = _marginal_p_values(marginal) if options.estimates_tails else marginal.counted()
    return rule.decide(p_marginal, p_refit, marginal.floors), refit


def _refit_p_values(marginal: Counter, refit: Counter, rule: Rule) -> tuple[PValues, int]:
    """And the refits that their estimates took."""
    associated = run_association(marginal, rule)
    p_marginal = marginal.p_values
    passed = rule.passes_filter(p_marginal)
    is_brief = passed & ~associated & (p_marginal >= BRIEF_FROM)
    is_brief &= np.count_nonzero(is_brief) >= MANY_BRIEF
    for tests, draws in ((passed & ~is_brief, INTERVAL_DRAWS), (is_brief, BRIEF_DRAWS)):
        refit.advance(refit.open_features(tests), draws, f"Refits: {np.count_nonzero(tests):,} features")
    shares = refit.shares()
    hides_p_value = shares.is_bound & (shares.values > p_marginal)
    wanted = passed & (associated | hides_p_value) & ~refit.is_enumerated
    return _estimated(refit, shares, wanted, RefitTails, "Refits")


def _marginal_p_values(marginal: Counter) -> PValues:
    """Only tests that are already associated are still bounds, so lowering them changes no decision."""
    counted, floors = marginal.counted(), marginal.floors
    shares = counted.replaced(counted.is_bound, marginal.shares())
    estimates = _estimated(marginal, shares, counted.is_bound, MarginalTails, "Marginal test")[0]
    estimates = estimates._replace(values=np.minimum(estimates.values, counted.values))
    return estimates.replaced(estimates.values < floors, PValues(floors, np.zeros(floors.shape)))


def _estimated(
    counter: Counter, shares: PValues, wanted: np.ndarray, tails: Callable[[Any], Tails], label: str
) -> tuple[PValues, int]:
    """The `shares`, with estimates for the `wanted` ones that rest on too few exceedances."""
    wanted = wanted & (counter.exceedances < ENOUGH_EXCEEDANCES)
    if not wanted.any():
        return shares, 0
    parts = zip(counter.tallies, counter.parts(wanted), strict=True)
    values, errors, readings = np.concatenate(
        [estimate_tails(tally, tails(tally.null), own, label) for tally, own in parts], axis=-1
    )
    return shares.replaced(wanted, PValues(values, errors)), int(np.nansum(readings))

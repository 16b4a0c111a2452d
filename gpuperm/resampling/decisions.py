"""From two p-values per feature to a selection, and how long each test must run to get there."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpuperm.resampling.corrections import adjust
from gpuperm.resampling.counting import INTERVAL_DRAWS, Tally
from gpuperm.resampling.max_t import step_down

REFIT_EXCEEDANCES = 20
MARGINAL_EXCEEDANCES = 50
"""A sequential p-value freezes at this exceedance. The cheaper test can afford a more exact one."""

FIRST_FILTER_DRAWS = 125
GROWTH = 1.25
"""Decisions are taken only when the draws have grown by this factor, so batches cannot affect them."""


Counter = Tally


class PValues(NamedTuple):
    """`errors` are standard errors of log10 p: 0 for an exact value, and NaN for a bound."""

    values: np.ndarray
    errors: np.ndarray
    is_bound: np.ndarray


def counted(tally: Tally) -> PValues:
    p_values, is_bound = tally.p_values, tally.is_bound
    n_counted = np.where(tally.frozen_at > 0, tally.draw_limits.stop_at, np.maximum(tally.exceedances, 1))
    errors = np.sqrt((1 - p_values) / n_counted) / math.log(10)
    is_exact = (tally.draw_limits.n_arrangements[:, None] > 0) | (p_values <= tally.floors)
    return PValues(p_values, np.where(is_bound, np.nan, np.where(is_exact, 0, errors)), is_bound)


class Outcome(NamedTuple):
    """Usable features x responses. `passed` is whether the marginal filter let a test through."""

    passed: np.ndarray
    p_marginal_adjusted: np.ndarray
    p_value: np.ndarray
    p_adjusted: np.ndarray
    associated: np.ndarray
    selected: np.ndarray


class Decisions(NamedTuple):
    """An `Outcome`, with the two p-values that led to it."""

    passed: np.ndarray
    p_marginal_adjusted: np.ndarray
    p_value: np.ndarray
    p_adjusted: np.ndarray
    associated: np.ndarray
    selected: np.ndarray
    marginal: PValues
    permutation: PValues
    adjusted_is_bound: np.ndarray


@dataclass(frozen=True)
class Rule:
    """`filter_alpha` is None for the response null, which has no filter."""

    alpha: float
    correction: str
    filter_alpha: float | None

    def passes_filter(self, p_marginal: np.ndarray) -> np.ndarray:
        if self.filter_alpha is None or self.filter_alpha == 1:
            return np.ones(p_marginal.shape, bool)
        return p_marginal < self.filter_alpha

    def apply(
        self, p_marginal: np.ndarray, p_refit: np.ndarray, joint: list[np.ndarray] | None = None
    ) -> Outcome:
        """`joint` holds the max-T adjustments of the two."""
        passed = self.passes_filter(p_marginal)
        p_value = (
            p_refit if self.filter_alpha is None else np.where(passed, np.maximum(p_marginal, p_refit), 1)
        )
        if self.correction == "none":
            associated = p_marginal < self.alpha if self.filter_alpha is None else passed
            return Outcome(passed, p_marginal, p_value, p_value, associated, passed & (p_refit < self.alpha))
        marginal, adjusted = joint or (adjust(p_marginal, self.correction), adjust(p_value, self.correction))
        return Outcome(passed, marginal, p_value, adjusted, marginal <= self.alpha, adjusted <= self.alpha)

    def decide(self, marginal: Tally, refit: Tally) -> Decisions:
        """From finished tallies. Max-T first counts the joint null over the same draws."""
        joint = None
        if self.correction == "max_t":
            floors = adjust(np.broadcast_to(marginal.floors, marginal.thresholds.shape), "holm")
            joint = [np.maximum(step_down(marginal), floors), step_down(refit)]
        outcome = self.apply(marginal.p_values, refit.p_values, joint)
        is_bound = self._adjusted_is_bound(marginal, refit, outcome)
        return Decisions(*outcome, counted(marginal), counted(refit), is_bound)

    def _adjusted_is_bound(self, marginal: Tally, refit: Tally, decisions: Outcome) -> np.ndarray:
        """Whether `p_adjusted` rests on a p-value that is only a bound, its own or another feature's."""
        if self.correction == "max_t":
            return refit.is_bound
        p_marginal, p_refit = (
            np.where(each.is_bound, each.floors, each.p_values) for each in (marginal, refit)
        )
        at_best = self.apply(p_marginal, p_refit)
        return decisions.passed & (at_best.p_adjusted < decisions.p_adjusted * (1 - 1e-9))

    def can_fall(self, marginal: Tally, refit: Tally) -> np.ndarray:
        """Whether more draws could still lower `p_value`."""
        if self.filter_alpha is None:
            return ~refit.is_final
        p_marginal, p_refit = marginal.p_values, refit.p_values
        held = (marginal.is_final & (p_marginal >= p_refit)) | (refit.is_final & (p_refit >= p_marginal))
        return self.passes_filter(p_marginal) & ~held


def run_filter(marginal: Tally, rule: Rule) -> np.ndarray:
    """Draw until it is known which tests pass the filter."""
    if rule.filter_alpha is None:
        return rule.passes_filter(marginal.p_values)

    def undecided() -> list[np.ndarray]:
        # Only a sequential p-value never rises: a pass at a lower fixed count may not last.
        has_passed = rule.passes_filter(marginal.p_values) & (marginal.limits == 0)[:, None]
        return [~marginal.is_final & ~has_passed]

    _run_rounds("filter", {"Filter": marginal}, lambda step: [FIRST_FILTER_DRAWS << step], undecided)
    return rule.passes_filter(marginal.p_values)


def run_selection(marginal: Tally, refit: Tally, rule: Rule) -> None:
    """Draw until no more draws could change what is associated or selected."""

    def targets(step: int) -> list[int]:
        # In this ratio the two p-values of a strong feature fall together.
        draws = round(INTERVAL_DRAWS * GROWTH**step)
        return [math.ceil(draws * MARGINAL_EXCEEDANCES / REFIT_EXCEEDANCES), draws]

    def undecided() -> list[np.ndarray]:
        p_marginal, p_refit = marginal.p_values, refit.p_values
        if marginal.draw_limits.count is not None:
            return [~marginal.is_final, rule.passes_filter(p_marginal) & ~refit.is_final]
        decisions = rule.apply(p_marginal, p_refit)
        # Uncorrected, the refits are judged on their own, so a larger marginal p-value does not end them.
        is_open = decisions.passed if rule.correction == "none" else rule.can_fall(marginal, refit)
        could_fall = is_open & ~decisions.selected
        lacks_interval = decisions.passed & (refit.draws == 0)[:, None]
        needs_marginal = rule.filter_alpha is not None and rule.correction != "none"
        could_pass = ~decisions.associated | (could_fall & needs_marginal)
        return [~marginal.is_final & could_pass, ~refit.is_final & (could_fall | lacks_interval)]

    _run_rounds("selection", {"Marginal test": marginal, "Refits": refit}, targets, undecided)


def _run_rounds(
    name: str,
    tallies: dict[str, Tally],
    targets: Callable[[int], list[int]],
    undecided: Callable[[], list[np.ndarray]],
) -> None:
    def open_features() -> np.ndarray:
        return np.stack([tests.any(axis=1) for tests in undecided()])

    first = next(iter(tallies.values()))
    checkpoint = first.run.checkpoint
    # A raised count starts its own rounds, from the draws already made.
    state = checkpoint.section(
        f"{name} {first.draw_limits.count}", lambda: {"step": np.array(0), "open": open_features()}
    )
    while state["open"].any():
        step = int(state["step"])
        for (label, tally), is_open, target in zip(
            tallies.items(), state["open"], targets(step), strict=True
        ):
            tally.advance(is_open, target, f"{label}, round {step + 1}: {is_open.sum():,} features")
        still_open = open_features()
        with checkpoint.changing():
            state |= {"step": np.array(step + 1), "open": still_open}

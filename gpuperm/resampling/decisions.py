"""From two p-values per feature to a selection, and how long each test must run to get there."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpuperm.resampling.corrections import adjust
from gpuperm.resampling.counter import Counter, PValues
from gpuperm.resampling.counting import INTERVAL_DRAWS
from gpuperm.resampling.max_t import step_down

REFIT_EXCEEDANCES = 20
MARGINAL_EXCEEDANCES = 50
"""A sequential p-value freezes at this exceedance. The cheaper test can afford a more exact one."""

FIRST_FILTER_DRAWS = 125
GROWTH = 1.25
"""Decisions are taken only when the draws have grown by this factor, so batches cannot affect them."""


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

    def decide(self, marginal: PValues, refit: PValues, floors: np.ndarray) -> Decisions:
        """From the finished tests. No marginal p-value can fall below its entry in `floors`."""
        outcome = self.apply(marginal.values, refit.values)
        at_best = self.apply(
            np.where(marginal.is_bound, floors, marginal.values), np.where(refit.is_bound, 0, refit.values)
        )
        # An adjusted p-value may rest on another feature's bound as well as on its own.
        is_bound = outcome.passed & (at_best.p_adjusted < outcome.p_adjusted * (1 - 1e-9))
        return Decisions(*outcome, marginal, refit, is_bound)

    def decide_jointly(self, marginal: Counter, refit: Counter) -> Decisions:
        """Max-T, which counts the joint null over the same draws."""
        floors = adjust(marginal.floors, "holm")
        joint = [np.maximum(step_down(*marginal.tallies), floors), step_down(*refit.tallies)]
        outcome, counted = self.apply(marginal.p_values, refit.p_values, joint), refit.counted()
        return Decisions(*outcome, marginal.counted(), counted, counted.is_bound)

    def can_fall(self, marginal: Counter, refit: Counter) -> np.ndarray:
        """Whether more draws could still lower `p_value`."""
        if self.filter_alpha is None:
            return ~refit.is_final
        p_marginal, p_refit = marginal.p_values, refit.p_values
        held = (marginal.is_final & (p_marginal >= p_refit)) | (refit.is_final & (p_refit >= p_marginal))
        return self.passes_filter(p_marginal) & ~held


def run_filter(marginal: Counter, rule: Rule) -> np.ndarray:
    """Draw until it is known which tests pass the filter."""
    if rule.filter_alpha is None:
        return rule.passes_filter(marginal.p_values)

    def undecided() -> list[np.ndarray]:
        # Only a sequential p-value never rises: a pass at a lower fixed count may not last.
        has_passed = rule.passes_filter(marginal.p_values) & marginal.is_sequential
        return [~marginal.is_final & ~has_passed]

    _run_rounds("filter", {"Filter": marginal}, lambda step: [FIRST_FILTER_DRAWS << step], undecided)
    return rule.passes_filter(marginal.p_values)


def run_selection(marginal: Counter, refit: Counter, rule: Rule) -> None:
    """Draw until no more draws could change what is associated or selected."""

    def targets(step: int) -> list[int]:
        # In this ratio the two p-values of a strong feature fall together.
        draws = round(INTERVAL_DRAWS * GROWTH**step)
        return [math.ceil(draws * MARGINAL_EXCEEDANCES / REFIT_EXCEEDANCES), draws]

    def undecided() -> list[np.ndarray]:
        p_marginal, p_refit = marginal.p_values, refit.p_values
        if marginal.count is not None:
            return [~marginal.is_final, rule.passes_filter(p_marginal) & ~refit.is_final]
        decisions = rule.apply(p_marginal, p_refit)
        # Uncorrected, the refits are judged on their own, so a larger marginal p-value does not end them.
        is_open = decisions.passed if rule.correction == "none" else rule.can_fall(marginal, refit)
        could_fall = is_open & ~decisions.selected
        lacks_interval = decisions.passed & (refit.draws == 0)
        needs_marginal = rule.filter_alpha is not None and rule.correction != "none"
        could_pass = ~decisions.associated | (could_fall & needs_marginal)
        return [~marginal.is_final & could_pass, ~refit.is_final & (could_fall | lacks_interval)]

    _run_rounds("selection", {"Marginal test": marginal, "Refits": refit}, targets, undecided)


def run_association(marginal: Counter, rule: Rule) -> np.ndarray:
    """Draw until it is known which tests are associated."""

    def associated() -> np.ndarray:
        p_marginal = marginal.p_values
        return rule.apply(p_marginal, np.ones(p_marginal.shape)).associated

    _run_marginal_rounds("association", marginal, lambda: ~associated())
    return associated()


def confirm_selection(marginal: Counter, p_refit: np.ndarray, rule: Rule) -> None:
    """Draw until the counted marginal p-values are small enough for all that `p_refit` would select.

    The error rate of the selection then rests on counts alone, and no estimate of those p-values changes it.
    """

    def is_held_back() -> np.ndarray:
        p_marginal = marginal.p_values
        at_best = rule.apply(np.where(marginal.is_final, p_marginal, marginal.floors), p_refit)
        return at_best.selected & ~rule.apply(p_marginal, p_refit).selected

    _run_marginal_rounds("confirmation", marginal, is_held_back)


def _run_marginal_rounds(name: str, marginal: Counter, is_undecided: Callable[[], np.ndarray]) -> None:
    def targets(step: int) -> list[int]:
        return [round(INTERVAL_DRAWS * GROWTH**step)]

    _run_rounds(name, {"Marginal test": marginal}, targets, lambda: [~marginal.is_final & is_undecided()])


def _run_rounds(
    name: str,
    counters: dict[str, Counter],
    targets: Callable[[int], list[int]],
    undecided: Callable[[], list[np.ndarray]],
) -> None:
    def open_features() -> np.ndarray:
        return np.stack([first.open_features(tests) for tests in undecided()])

    first = next(iter(counters.values()))
    checkpoint = first.run.checkpoint
    # A raised count starts its own rounds, from the draws already made.
    state = checkpoint.section(
        f"{name} {first.count}", lambda: {"step": np.array(0), "open": open_features()}
    )
    while state["open"].any():
        step = int(state["step"])
        for (label, counter), is_open, target in zip(
            counters.items(), state["open"], targets(step), strict=True
        ):
            counter.advance(is_open, target, f"{label}, round {step + 1}: {is_open.sum():,} features")
        still_open = open_features()
        with checkpoint.changing():
            state |= {"step": np.array(step + 1), "open": still_open}

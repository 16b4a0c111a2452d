"""The counts of all features x responses against one kind of null, whether in one tally or in several."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gpuperm.resampling.counting import Tally, p_from_counts

EARLY_START, EARLY_STEP, EARLY_PRICE = 5, 2.5, 1.003
"""With k exceedances so far, a sequential test may act as if it stopped at the (5 + 2.5 k)-th.

A test whose p-value is far below what it needs is then decided ten times sooner. Chance so rarely gives such
an early start that raising every p-value by the price keeps them all valid.
"""


class PValues(NamedTuple):
    """`errors` are standard errors of log10 p: 0 for an exact value, and NaN for a bound."""

    values: np.ndarray
    errors: np.ndarray

    @property
    def is_bound(self) -> np.ndarray:
        return np.isnan(self.errors)

    def replaced(self, where: np.ndarray, others: "PValues") -> "PValues":
        return PValues(*(np.where(where, new, old) for old, new in zip(self, others, strict=True)))


def counting_errors(p_values: np.ndarray, exceedances: np.ndarray) -> np.ndarray:
    return np.sqrt((1 - p_values) / np.maximum(exceedances, 1)) / math.log(10)


def early_p_values(exceedances: np.ndarray, draws: np.ndarray, stop_at: int) -> np.ndarray:
    """Before the price."""
    as_if = EARLY_START + EARLY_STEP * exceedances
    return np.where(as_if < stop_at, as_if / (draws + as_if - exceedances), 1)


class Counter:
    """Arrays are features x responses. Each of the `tallies` holds as many of the responses, in order."""

    def __init__(self, tallies: Sequence[Tally], stops_early: bool = False) -> None:
        first = tallies[0]
        self.tallies, self.run, self.count = tallies, first.run, first.draw_limits.count
        self.floors = self.joined(lambda tally: tally.floors)
        self.is_enumerated = self.joined(lambda tally: tally.draw_limits.n_arrangements[:, None] > 0)
        self.is_sequential = self.joined(lambda tally: tally.limits[:, None] == 0)
        self.early: np.ndarray | None = None
        if stops_early and self.is_sequential.all():
            section = self.run.checkpoint.section(
                f"early {first.name}", lambda: {"p": np.ones(self.floors.shape)}
            )
            self.early = section["p"]

    def joined(self, read: Callable[[Tally], np.ndarray | float]) -> np.ndarray:
        return np.hstack([np.broadcast_to(read(tally), tally.thresholds.shape) for tally in self.tallies])

    def parts(self, values: np.ndarray) -> list[np.ndarray]:
        """Each tally's responses."""
        return np.hsplit(values, len(self.tallies))

    @property
    def draws(self) -> np.ndarray:
        return self.joined(lambda tally: tally.draws[:, None])

    @property
    def exceedances(self) -> np.ndarray:
        return self.joined(lambda tally: tally.exceedances)

    @property
    def p_values(self) -> np.ndarray:
        p_values = self.joined(lambda tally: tally.p_values)
        if self.early is None:
            return p_values
        return np.minimum(EARLY_PRICE * np.minimum(p_values, np.maximum(self.early, self.floors)), 1)

    @property
    def is_final(self) -> np.ndarray:
        return self.joined(lambda tally: tally.is_final) | self._is_floored

    @property
    def _is_floored(self) -> np.ndarray | bool:
        return self.early is not None and self.early <= self.floors

    def counted(self) -> PValues:
        p_values = self.p_values
        n_counted = self.joined(
            lambda tally: np.where(tally.frozen_at > 0, tally.draw_limits.stop_at, tally.exceedances)
        )
        is_exact = self.is_enumerated | (p_values <= EARLY_PRICE * self.floors)
        errors = np.where(is_exact, 0, counting_errors(p_values, n_counted))
        is_bound = self.joined(lambda tally: tally.is_bound) & ~np.asarray(self._is_floored)
        return PValues(p_values, np.where(is_bound, np.nan, errors))

    def shares(self) -> PValues:
        """The plain share of the draws so far, which is sharper than a sequential test's upper bound."""
        draws, exceedances = self.draws, self.exceedances
        values = p_from_counts(exceedances, draws, self.is_enumerated)
        errors = np.where(exceedances > 0, counting_errors(values, exceedances), np.nan)
        return PValues(values, np.where(self.is_enumerated, 0, errors))

    def open_features(self, tests: np.ndarray) -> np.ndarray:
        """For each tally in turn, the features that have one of those tests."""
        return np.concatenate([part.any(axis=1) for part in self.parts(tests)])

    def advance(self, is_open: np.ndarray, target: int, description: str) -> None:
        """Draw until the `open_features` have `target` draws."""
        for tally, features in zip(self.tallies, np.split(is_open, len(self.tallies)), strict=True):
            tally.advance(features, target, description)
        if self.early is not None and is_open.any():
            now = early_p_values(self.exceedances, self.draws, self.tallies[0].draw_limits.stop_at)
            with self.run.checkpoint.changing():
                np.minimum(self.early, now, out=self.early)

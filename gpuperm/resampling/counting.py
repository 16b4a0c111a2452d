"""Counting exceedances, batch by batch, into p-values and summaries of the null."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpuperm.execution.batches import Budget, batches
from gpuperm.execution.checkpoint import Section
from gpuperm.execution.run import Batch, Run
from gpuperm.resampling.screening import Null, Screen, SketchedNull
from gpuperm_kernels.device import Device

TIE = 1e-7
"""A draw this close to the observed value, relatively, is a tie, and counts against the feature."""

INTERVAL_DRAWS = 999
"""The first draws of a feature give the quantiles of its null."""

INTERVAL_TESTS = 8192
"""How many tests hold those draws at one time."""

QUANTILE_LEVELS = np.linspace(0, 1, 41)


def tie_thresholds(observed: np.ndarray, rounding: np.ndarray | float) -> np.ndarray:
    """The size at which a draw counts. `rounding` is for statistics that are 0 but for rounding error."""
    return np.abs(observed) * (1 - TIE) - rounding


def p_from_counts(exceedances: Any, n_draws: Any, is_exact: Any) -> np.ndarray:
    """An enumeration holds the observed arrangement, whatever rounding makes of it; a sample does not."""
    return np.where(
        is_exact, np.maximum(exceedances, 1) / np.maximum(n_draws, 1), (1 + exceedances) / (1 + n_draws)
    )


class Counts(NamedTuple):
    """What comes back from a batch; the arrays are features x responses.

    `hits` has the test and the draw number, in order, of the first exceedances of each sequential test.
    `sums` are of the draws and their squares, and `window` holds those before the end of the first ones.
    """

    exceedances: np.ndarray
    hits: np.ndarray
    sums: np.ndarray
    window: np.ndarray | None


def count_batch(
    device: Device,
    null: Null,
    features: np.ndarray,
    start: int,
    stop: int,
    thresholds: np.ndarray,
    wanted_hits: np.ndarray,
    window_end: int,
) -> Counts:
    values = null.draw(device, features, start, stop)
    totals, hits = device.count(values.reshape(-1, stop - start), thresholds.ravel(), wanted_hits.ravel())
    hits[1] += start + 1
    totals = totals.T.reshape(*thresholds.shape, 3)
    window = device.download(values[..., : window_end - start]) if start < window_end else None
    return Counts(totals[..., 0].astype(int), hits, totals[..., 1:], window)


@dataclass(frozen=True)
class DrawLimits:
    """How far to count, per feature.

    `n_arrangements` is not 0 where all of them are enumerated. Elsewhere `count` draws are taken; or, if
    that is None, as many as are needed, until the `stop_at`-th exceedance.
    """

    n_arrangements: np.ndarray
    count: int | None
    stop_at: int

    @property
    def limits(self) -> np.ndarray:
        """0 where there is none."""
        return np.where(self.n_arrangements > 0, self.n_arrangements, self.count or 0)


class Tally:
    """The permutation tests of features x responses against one null.

    With `alpha`, it also keeps the null's moments, quantiles and central 1 - alpha interval. No p-value is
    below its entry in `floors`.
    """

    def __init__(
        self,
        run: Run,
        name: str,
        null: Null,
        thresholds: np.ndarray,
        draw_limits: DrawLimits,
        alpha: float | None = None,
        floors: np.ndarray | float = 0.0,
    ) -> None:
        self.floors = floors
        self.run, self.name, self.null, self.thresholds, self.draw_limits = (
            run,
            name,
            null,
            thresholds,
            draw_limits,
        )
        self.limits = draw_limits.limits
        self.screen = Screen(null, thresholds) if isinstance(null, SketchedNull) else None
        self.levels = np.r_[QUANTILE_LEVELS, alpha / 2, 1 - alpha / 2] if alpha else None
        self.state = run.checkpoint.section(name, self._fresh)
        self.draws, self.exceedances, self.frozen_at = (
            self.state[key] for key in ("draws", "exceedances", "frozen_at")
        )

    def _fresh(self) -> Section:
        shape = self.thresholds.shape
        state = {
            "draws": np.zeros(shape[0], int),
            "exceedances": np.zeros(shape, int),
            "frozen_at": np.zeros(shape, int),
        }
        if self.levels is None:
            return state
        return state | {"sums": np.zeros((*shape, 2)), "quantiles": np.zeros((*shape, len(self.levels)))}

    @property
    def p_values(self) -> np.ndarray:
        return np.maximum(self._counted_p_values(), self.floors)

    def _counted_p_values(self) -> np.ndarray:
        """Exact; or (1 + L) / (1 + B); or Besag and Clifford's, which is valid whenever it is read."""
        draws, stop_at = self.draws[:, None], self.draw_limits.stop_at
        counted = p_from_counts(self.exceedances, draws, self.draw_limits.n_arrangements[:, None] > 0)
        so_far = draws + stop_at - np.minimum(self.exceedances, stop_at - 1)
        return np.where(
            self.limits[:, None] > 0, counted, stop_at / np.where(self.frozen_at > 0, self.frozen_at, so_far)
        )

    @property
    def is_final(self) -> np.ndarray:
        has_stopped = self.frozen_at > 0
        if np.any(self.floors):
            has_stopped |= self._counted_p_values() <= self.floors
        return np.where(self.limits[:, None] > 0, (self.draws >= self.limits)[:, None], has_stopped)

    @property
    def is_bound(self) -> np.ndarray:
        """Whether a p-value is only an upper bound: drawing stopped early, or no random draw reached it."""
        is_unreached = (self.exceedances == 0) & (self.draw_limits.n_arrangements == 0)[:, None]
        return (~self.is_final | is_unreached) & (self._counted_p_values() > self.floors)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and SD of each null, over all its draws."""
        draws = np.maximum(self.draws, 1)[:, None]
        mean, square = np.moveaxis(self.state["sums"], -1, 0) / draws
        variance = square - mean**2
        return mean, np.sqrt(np.where(variance > 1e-12 * square, variance, np.nan))

    def advance(self, is_open: np.ndarray, target: int, description: str) -> None:
        """Draw until each open feature has `target` draws, or all of them if it has a limit."""
        targets = np.where(self.limits > 0, self.limits, target)
        if (is_open := is_open & (self.draws < targets)).any():
            self.run.progress.begin(description, float((targets - self.draws)[is_open].sum()))
            remaining = partial(self._remaining, is_open, targets)
            if self.screen is not None and self.screen.is_worthwhile(
                np.flatnonzero(is_open), targets[is_open]
            ):
                self.run.compute(count_batch, self.screen, remaining, self._record, "single")
            else:
                self.run.compute(count_batch, self.null, remaining, self._record)

    def _remaining(self, is_open: np.ndarray, targets: np.ndarray, budget: Budget) -> Iterator[Batch]:
        features = np.flatnonzero(is_open & (self.draws < targets))
        # The early draws of only one set of features are held at a time, so an interrupted set comes first.
        in_window = (self.draws > 0) & (self.draws < INTERVAL_DRAWS)
        keys = np.stack([~in_window, self.draws, targets, self.draw_limits.n_arrangements], axis=1)[features]
        kinds = keys[:1] if (keys == keys[:1]).all() else np.unique(keys, axis=0)
        for kind in kinds:
            yield from self._batches(features[(keys == kind).all(axis=1)], kind[1], kind[2], budget)

    def _batches(self, features: np.ndarray, start: int, stop: int, budget: Budget) -> Iterator[Batch]:
        window_end = 0 if self.levels is None else min(INTERVAL_DRAWS, stop)
        n_parts = (
            math.ceil(len(features) * self.thresholds.shape[1] / INTERVAL_TESTS) if start < window_end else 1
        )
        for part in np.array_split(features, min(n_parts, len(features))):
            for batch in batches(self.null.cost, part, int(start), int(stop), budget):
                stop_at = 0 if self.limits[part[0]] else self.draw_limits.stop_at
                wanted = np.maximum(stop_at - self.exceedances[batch[0]], 0)
                yield *batch, self.thresholds[batch[0]], wanted, int(window_end)

    def _record(self, counts: Counts, features: np.ndarray, start: int, stop: int, *asked: Any) -> int:
        window_end = asked[-1]
        if counts.hits.size:
            tests, draws = counts.hits
            feature, response = np.divmod(tests, self.thresholds.shape[1])
            ordinal = (
                self.exceedances[features[feature], response]
                + np.arange(len(tests))
                - np.searchsorted(tests, tests)
                + 1
            )
            last = ordinal == self.draw_limits.stop_at
            self.frozen_at[features[feature[last]], response[last]] = draws[last]
        self.exceedances[features] += counts.exceedances
        self.draws[features] = stop
        if self.levels is not None:
            self.state["sums"][features] += counts.sums
        if counts.window is not None:
            if start == 0:
                self.state |= {
                    "window": np.zeros((*counts.window.shape[:2], window_end)),
                    "window_features": features,
                }
            rows = np.searchsorted(self.state["window_features"], features)
            self.state["window"][rows, :, start:stop] = counts.window
            if stop >= window_end:
                self.state["quantiles"][features] = self._quantiles(self.state["window"][rows])
                if (self.draws[self.state["window_features"]] >= window_end).all():
                    del self.state["window"], self.state["window_features"]
        return len(features) * (stop - start)

    def _quantiles(self, window: np.ndarray) -> np.ndarray:
        """As `np.quantile`, which takes several times as long for so many levels."""
        assert self.levels is not None
        window.sort(axis=-1)
        places = self.levels * (window.shape[-1] - 1)
        below, above = window[..., np.floor(places).astype(int)], window[..., np.ceil(places).astype(int)]
        return below + (above - below) * (places % 1)

"""Westfall and Young's step-down max-T correction."""

from collections.abc import Iterator

import numpy as np

from gpuperm.execution.batches import Budget, batch_shape, draw_ranges
from gpuperm.execution.run import Batch
from gpuperm.resampling.counting import Tally, p_from_counts
from gpuperm.resampling.screening import Null
from gpuperm_kernels.device import Device


def count_maxima(
    device: Device, null: Null, start: int, stop: int, thresholds: np.ndarray, order: np.ndarray, n_rows: int
) -> np.ndarray:
    """For the tests in `order`, weakest first: how often it, or a weaker one, reaches its threshold."""
    counts, largest = [], device.upload(np.zeros(stop - start))
    for first in range(0, len(order), n_rows):
        feature, response = np.divmod(order[first : first + n_rows], thresholds.shape[1])
        values = null.draw(device, feature, start, stop)
        if values.shape[1] > 1:
            values = values[device.upload(np.arange(len(feature))), device.upload(response), None]
        counts.append(device.count_maxima(values[:, 0], thresholds[feature, response], largest))
    return np.concatenate(counts)


def step_down(tally: Tally) -> np.ndarray:
    """The adjusted p-values of a tally with a fixed number of draws, from those same draws."""
    run, thresholds, n_draws = tally.run, tally.thresholds, int(tally.limits[0])
    order = np.argsort(thresholds, axis=None, kind="stable")
    state = run.checkpoint.section(
        f"max-T {tally.name}", lambda: {"draws": np.array(0), "counts": np.zeros(thresholds.size, int)}
    )

    def remaining(budget: Budget) -> Iterator[Batch]:
        n_rows, step = batch_shape(tally.null.cost, thresholds.size, n_draws, budget)
        return (
            (*ends, thresholds, order, n_rows) for ends in draw_ranges(int(state["draws"]), n_draws, step)
        )

    def record(counts: np.ndarray, start: int, stop: int, *asked: object) -> int:
        state.update(draws=np.array(stop), counts=state["counts"] + counts)
        return stop - start

    run.progress.begin("Max-T", n_draws - int(state["draws"]))
    run.compute(count_maxima, tally.null, remaining, record)
    p_values = p_from_counts(state["counts"], n_draws, bool(tally.draw_limits.n_arrangements[0]))
    adjusted = np.empty(thresholds.size)
    adjusted[order] = np.maximum.accumulate(p_values[::-1])[::-1]
    return adjusted.reshape(thresholds.shape)

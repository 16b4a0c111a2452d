"""Westfall and Young's step-down max-T correction."""

import numpy as np

from gpuperm.execution.batches import batch_shape
from gpuperm.execution.workers import run_in_order, until_it_fits
from gpuperm.inference.counting import Tally, p_from_counts
from gpuperm.inference.nulls import Null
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
    (workers, checkpoint, progress), thresholds, n_draws = tally.run, tally.thresholds, int(tally.limits[0])
    order = np.argsort(thresholds, axis=None, kind="stable")
    state = checkpoint.section(
        f"max-T {tally.name}", lambda: {"draws": np.array(0), "counts": np.zeros(thresholds.size, int)}
    )

    def count() -> None:
        n_rows, step = batch_shape(tally.null.cost, thresholds.size, n_draws, workers.budget)
        ranges = (
            (start, min(start + step, n_draws), thresholds, order, n_rows)
            for start in range(state["draws"], n_draws, step)
        )
        for (start, stop, *_), counts in run_in_order(workers, count_maxima, tally.null, ranges):
            with checkpoint.changing():
                state.update(draws=np.array(stop), counts=state["counts"] + counts)
            progress.advance(stop - start)

    progress.begin("Max-T", n_draws - int(state["draws"]))
    until_it_fits(workers, count)
    p_values = p_from_counts(state["counts"], n_draws, bool(tally.extent.n_arrangements[0]))
    adjusted = np.empty(thresholds.size)
    adjusted[order] = np.maximum.accumulate(p_values[::-1])[::-1]
    return adjusted.reshape(thresholds.shape)

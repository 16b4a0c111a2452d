"""Comparing draws with thresholds, in one pass over them. `values` is tests x draws."""

import numpy as np

from gpuperm_kernels.cpu.jit import entry_point
from gpuperm_kernels.cpu.lanes import lane_count, load, splat, store, where


@entry_point
def count(values: np.ndarray, thresholds: np.ndarray, wanted: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """As `Device.count`: fills `totals` (3, tests), and returns the hits."""
    n_tests, n_draws = values.shape
    width = lane_count(values)
    parts = np.empty((3, width), values.dtype)
    n_hits = 0
    for test in range(n_tests):
        threshold = thresholds[test]
        reached = total = squares = splat(0.0, values)
        for group in range(n_draws // width):
            lanes = load(values, test * n_draws + group * width)
            reached += where(abs(lanes) >= threshold, 1.0, 0.0)
            total += lanes
            squares += lanes * lanes
        store(parts, 0, reached)
        store(parts, width, total)
        store(parts, 2 * width, squares)
        for lane in range(n_draws % width):
            value = values[test, n_draws - 1 - lane]
            parts[0, lane] += abs(value) >= threshold
            parts[1, lane] += value
            parts[2, lane] += value * value
        for kind in range(3):
            for lane in range(width):
                totals[kind, test] += parts[kind, lane]
        n_hits += min(int(totals[0, test]), wanted[test])
    hits, found = np.empty((2, n_hits), np.int64), 0
    for test in range(n_tests):
        last, draw = found + min(int(totals[0, test]), wanted[test]), 0
        while found < last:  # written at every draw, and kept at a hit: no branch to mispredict
            hits[0, found], hits[1, found] = test, draw
            found += abs(values[test, draw]) >= thresholds[test]
            draw += 1
    return hits


@entry_point
def count_maxima(values: np.ndarray, thresholds: np.ndarray, largest: np.ndarray, counts: np.ndarray) -> None:
    """As `Device.count_maxima`, into `counts`."""
    for test in range(len(values)):
        threshold, reached = thresholds[test], 0
        for draw in range(len(largest)):
            size = max(largest[draw], abs(values[test, draw]))
            largest[draw] = size
            reached += size >= threshold
        counts[test] = reached

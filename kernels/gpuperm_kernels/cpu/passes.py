"""The shared formulas, each as one pass over a matrix of tests x draws."""

import numpy as np

from gpuperm_kernels import formulas
from gpuperm_kernels.cpu.jit import entry_point, step

_studentized, _is_doubtful = step(formulas.studentized), step(formulas.is_doubtful)


@entry_point
def studentize(
    slopes: np.ndarray,
    squares: np.ndarray,
    pulls: np.ndarray,
    limits: tuple[float, float, float],
    out: np.ndarray,
) -> None:
    for i in range(len(out)):
        out[i] = _studentized(slopes[i], squares[i], pulls[i], limits)


@entry_point
def doubtful(values: np.ndarray, thresholds: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """As `Device.doubtful`."""
    n_tests, n_draws = values.shape
    counts = np.zeros(n_tests, np.int64)
    for test in range(n_tests):
        row, threshold, margin, count = values[test], thresholds[test], margins[test], 0
        for draw in range(n_draws):
            count += _is_doubtful(row[draw], threshold, margin)
        counts[test] = count
    places, found = np.empty(counts.sum(), np.int64), 0
    for test in range(n_tests):
        last, draw = found + counts[test], 0
        while found < last:
            places[found] = test * n_draws + draw
            found += _is_doubtful(values[test, draw], thresholds[test], margins[test])
            draw += 1
    return places

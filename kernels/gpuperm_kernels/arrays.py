"""The few array operations that NumPy, CuPy and the array API standard spell differently."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

type Array = Any
"""A NumPy or CuPy array, or any other that follows the array API standard."""


def namespace(array: Array) -> Any:
    return np if type(array) is np.ndarray else sys.modules[type(array).__module__.partition(".")[0]]


def beside(reference: Array, host: np.ndarray) -> Array:
    """`host`, on the device that holds `reference`."""
    xp = namespace(reference)
    return xp.asarray(host) if xp.__name__ == "cupy" else xp.asarray(host, device=reference.device)


def column_dots(left: Array, right: Array) -> Array:
    """(..., d, k) and (..., d, k) -> (..., 1, k)."""
    xp = namespace(left)
    if xp.__name__ == "numpy":  # several times quicker; CuPy has no vecdot
        return xp.vecdot(left, right, axis=-2, keepdims=True)
    return xp.sum(left * right, axis=-2, keepdims=True)


def inverse_root(squares: Array, floor: Array | float = 0.0) -> Array:
    """1 / sqrt(squares), or 0 where they do not exceed `floor`: a spent direction adds nothing."""
    xp = namespace(squares)
    return 1 / xp.sqrt(xp.where(squares > floor, squares, xp.inf))


def row_squares(rows: Array) -> Array:
    if (xp := namespace(rows)).__name__ == "numpy":  # CuPy's einsum makes a matrix product of each row
        return np.einsum("ij,ij->i", rows, rows)
    return xp.sum(rows * rows, axis=1)


def raising_linalg_errors(array: Array) -> AbstractContextManager[None]:
    """Left alone, CuPy returns garbage from a factorisation that fails."""
    if namespace(array).__name__ != "cupy":
        return nullcontext()
    import cupyx

    return cupyx.errstate(linalg="raise")

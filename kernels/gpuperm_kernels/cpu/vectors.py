"""Vector arithmetic on lanes, and the kernel of a refit."""

import math
from typing import Any, NamedTuple

from gpuperm_kernels.cpu.jit import step
from gpuperm_kernels.cpu.lanes import Lanes, Vector, offset, splat, where


class Kernel(NamedTuple):
    """K = diag(eigenvalues) - aa' + bb' when a column changes from a to b, or the diagonal alone.

    `border` holds a and b, if any, and then the fitted responses. `signs` has an entry for each of
    those: 1 for a, -1 for b, 0 for a response. It and `responses` are tuples, because their lengths are
    then known when compiling, which keeps the small matrices in registers.

    `ridge` is added to the diagonal alone, by `multiply`. It changes no eigenvector, so DOSC ignores it.
    """

    size: int
    eigenvalues: Any
    border: Vector
    signs: tuple[float, ...]
    responses: tuple[float, ...]
    ridge: Lanes


@step
def nth(vectors: Vector, index: int, size: int) -> Vector:
    return offset(vectors, index * size)


@step
def fitted_response(kernel: Kernel, index: int) -> Vector:
    return nth(kernel.border, len(kernel.signs) - len(kernel.responses) + index, kernel.size)


@step
def dot(left: Vector, right: Vector, size: int) -> Lanes:
    # Four sums, because each addition waits four cycles for the one before.
    first = second = third = fourth = splat(0.0, left)
    for group in range(size // 4):
        i = 4 * group
        first += left[i] * right[i]
        second += left[i + 1] * right[i + 1]
        third += left[i + 2] * right[i + 2]
        fourth += left[i + 3] * right[i + 3]
    for i in range(size - size % 4, size):
        first += left[i] * right[i]
    return (first + second) + (third + fourth)


@step
def copy(target: Vector, source: Vector, size: int) -> None:
    for i in range(size):
        target[i] = source[i]


@step
def assign(target: Vector, factor: Lanes, source: Vector, size: int) -> None:
    for i in range(size):
        target[i] = factor * source[i]


@step
def subtract(target: Vector, factor: Lanes, source: Vector, size: int) -> None:
    for i in range(size):
        target[i] = target[i] - factor * source[i]


@step
def subtract_and_dot(target: Vector, factor: Lanes, source: Vector, probe: Vector, size: int) -> Lanes:
    """target -= factor source; returns probe' target. One pass, because the vectors outgrow the L1 cache."""
    total = other = splat(0.0, target)
    for i in range(size):
        entry = target[i] - factor * source[i]
        target[i] = entry
        total, other = other, total + entry * probe[i]
    return total + other


@step
def scale_and_dot(target: Vector, factor: Lanes, probe: Vector, size: int) -> Lanes:
    """target *= factor; returns probe' target."""
    total = other = splat(0.0, target)
    for i in range(size):
        target[i] = entry = factor * target[i]
        total, other = other, total + entry * probe[i]
    return total + other


@step
def inverse_root(squares: Lanes, floor: Lanes) -> Lanes:
    return where(squares > floor, 1.0 / math.sqrt(squares), 0.0)


@step
def project_out(vector: Vector, basis: Vector, probes: Vector, count: int, size: int) -> None:
    """vector -= basis (probes' vector), one basis vector at a time."""
    for index in range(count):
        subtract(vector, dot(nth(probes, index, size), vector, size), nth(basis, index, size), size)


@step
def multiply(kernel: Kernel, vector: Vector, image: Vector, probe: Vector) -> tuple[Lanes, Lanes]:
    """image = K vector. Its passes also give probe' image and, if a column changes, vector' vector."""
    size, eigenvalues = kernel.size, kernel.eigenvalues
    probed = more_probed = squares = splat(0.0, vector)
    if len(kernel.signs) == len(kernel.responses):
        for i in range(size):
            image[i] = entry = (eigenvalues[i] + kernel.ridge) * vector[i]
            probed, more_probed = more_probed, probed + entry * probe[i]
        return probed + more_probed, squares
    old, new = kernel.border, nth(kernel.border, 1, size)
    along_old = more_old = along_new = more_new = more_squares = squares
    for i in range(size):
        entry = vector[i]
        along_old, more_old = more_old, along_old + old[i] * entry
        along_new, more_new = more_new, along_new + new[i] * entry
        squares, more_squares = more_squares, squares + entry * entry
    along_old, along_new = along_old + more_old, along_new + more_new
    for i in range(size):
        image[i] = entry = eigenvalues[i] * vector[i] - along_old * old[i] + along_new * new[i]
        probed, more_probed = more_probed, probed + entry * probe[i]
    return probed + more_probed, squares + more_squares

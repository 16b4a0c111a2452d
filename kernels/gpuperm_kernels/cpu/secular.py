"""A DOSC score of a refit: an eigenvector t of K among the vectors orthogonal to the fitted responses.

With L the diagonal, W the border and s its signs, (L - shift) t + W v = 0 and W't + diag(s) v = 0.
One coordinate of t, the pivot, is fixed at 1, and the others are eliminated:

    S = diag(s) - W' (L - shift)⁻¹ W,   v = -S⁻¹ W[pivot],   f = L[pivot] - shift + W[pivot] v

where the sum in S leaves the pivot out. f falls through zero at the eigenvalue, with slope -|t|². The
inertia of S says how many roots lie above the current branch of f, so the root found is the one asked for.
"""

import math

import numpy as np

from gpuperm_kernels.cpu.jit import step
from gpuperm_kernels.cpu.lanes import Lanes, Mask, Vector, any_lane, limits_of, registers, splat, where
from gpuperm_kernels.cpu.vectors import Kernel, assign, dot, nth
from gpuperm_kernels.limits import PIVOT_SQUARES


@step
def read_pivot(kernel: Kernel, pivot: Lanes, row: Vector) -> Lanes:
    """row = W[pivot]; returns L[pivot]."""
    width = len(kernel.signs)
    found = registers(kernel.signs, (0,), row)
    pole = index = splat(0.0, row)
    for i in range(kernel.size):
        here = pivot == index
        pole = where(here, kernel.eigenvalues[i], pole)
        for k in range(width):
            found[k] = where(here, kernel.border[k * kernel.size + i], found[k])
        index += 1.0
    for k in range(width):
        row[k] = found[k]
    return pole


@step
def solve_small(kernel: Kernel, matrix: Vector, solution: Vector) -> Lanes:
    """Solve a symmetric system (lower triangle) in place; returns its count of positive eigenvalues."""
    width = len(kernel.signs)
    positive = splat(0.0, matrix)
    for k in range(width):
        positive += where(matrix[k * width + k] > 0.0, 1.0, 0.0)
        inverse = 1.0 / matrix[k * width + k]
        for row in range(width):
            if row > k:
                factor = matrix[row * width + k] * inverse
                matrix[k * width + row] = factor
                solution[row] = solution[row] - factor * solution[k]
                for column in range(width):
                    if k < column <= row:
                        matrix[row * width + column] -= factor * matrix[column * width + k]
        solution[k] = solution[k] * inverse
    for back in range(width):
        k = width - 1 - back
        for row in range(width):
            if row > k:
                solution[k] = solution[k] - matrix[k * width + row] * solution[row]
    return positive


@step
def trial_score(
    kernel: Kernel, shift: Lanes, pivot: Lanes, row: Vector, mix: Vector, score: Vector
) -> tuple[Lanes, Lanes]:
    """score = t and mix = -v at this shift. Returns |t|², and the number of roots above this branch."""
    size, width, border = kernel.size, len(kernel.signs), kernel.border
    matrix, solution = registers(kernel.signs, kernel.signs, score), registers(kernel.signs, (0,), score)
    above = index = splat(0.0, score)
    for i in range(size):
        inverse = where(pivot == index, 0.0, 1.0 / (kernel.eigenvalues[i] - shift))
        above = where(inverse > 0.0, above + 1.0, above)
        for k in range(width):
            weighted = border[k * size + i] * inverse
            for column in range(width):
                if column <= k:
                    matrix[k * width + column] -= weighted * border[column * size + i]
        score[i] = inverse
        index += 1.0
    for k in range(width):
        matrix[k * width + k] += kernel.signs[k]
        solution[k] = row[k]
    above += solve_small(kernel, matrix, solution) - (len(kernel.responses) + (width > len(kernel.responses)))
    squares = other_squares = index = splat(0.0, score)
    for i in range(size):
        pull = border[i] * solution[0]
        for k in range(1, width):
            pull += border[k * size + i] * solution[k]
        entry = where(pivot == index, 1.0, pull * score[i])
        score[i] = entry
        squares, other_squares = other_squares, squares + entry * entry
        index += 1.0
    for k in range(width):
        mix[k] = solution[k]
    return squares + other_squares, above


@step
def largest_entry(vector: Vector, size: int) -> Lanes:
    largest = position = splat(0.0, vector)
    for i in range(size):
        larger = abs(vector[i]) > largest
        largest, position = where(larger, abs(vector[i]), largest), where(larger, i, position)
    return position


@step
def orthogonal_score(
    kernel: Kernel, order: int, start: np.ndarray, column_squares: float, score: Vector
) -> tuple[Lanes, Mask]:
    """score = the unit eigenvector with `order` eigenvalues above its own. Returns that, and what settled.

    `start` is a row of `secular_starts`. With no responses, t is simply an eigenvector of K.
    """
    size, width, limits = kernel.size, len(kernel.signs), limits_of(score)
    shift, pivot, low, high = (
        splat(start[0], score),
        splat(start[1], score),
        splat(start[2], score),
        splat(min(start[3] + column_squares, start[4]), score),
    )
    row, mix = registers(kernel.signs, (0,), score), registers(kernel.signs, (0,), score)
    pole = splat(kernel.eigenvalues[int(start[1])], score)
    for k in range(width):
        row[k] = kernel.border[k * size + int(start[1])]
    for _ in range(limits.secular_steps):
        squares, above = trial_score(kernel, shift, pivot, row, mix, score)
        value = pole - shift
        for k in range(width):
            value -= row[k] * mix[k]
        on_branch = above == order
        # An eigenvalue of K itself can be far below its pole, whose rounding error f then carries.
        tolerance = limits.secular_tolerance * (shift if len(kernel.responses) else shift + pole)
        found = on_branch & (abs(value) < tolerance * math.sqrt(squares))
        if not any_lane(~found):
            break
        low = where((above > order) | (on_branch & (value > 0.0)), shift, low)
        high = where(((above < order) & (squares > 0.0)) | (on_branch & (value < 0.0)), shift, high)
        newton = shift + value / squares
        trusted = on_branch & (newton > low) & (newton < high)
        shift = where(found, shift, where(trusted, newton, 0.5 * (low + high)))
        weak = ~found & (squares > PIVOT_SQUARES)
        if any_lane(weak):
            pivot = where(weak, largest_entry(score, size), pivot)
            pole = read_pivot(kernel, pivot, row)
    scale = 1.0 / math.sqrt(squares)
    assign(score, scale, score, size)
    for k in range(width):
        side = nth(kernel.border, k, size)
        error = dot(side, score, size) - kernel.signs[k] * mix[k] * scale
        # An update's error times the column is a residual. For a small eigenvector that is too strict.
        is_update = 0 < len(kernel.responses) < width - k
        allowed = shift * shift / column_squares if is_update else dot(side, side, size)
        found &= error * error < limits.secular_check**2 * allowed
    return shift, found

"""The filter and PLS on one group of lanes: `stacked/pls.py`, with K diagonal plus rank two."""

from typing import NamedTuple

import numpy as np

from gpuperm_kernels.cpu.jit import step
from gpuperm_kernels.cpu.lanes import Mask, Vector, any_lane, every_lane, limits_of, registers, splat, where
from gpuperm_kernels.cpu.secular import orthogonal_score
from gpuperm_kernels.cpu.vectors import (
    Kernel,
    assign,
    copy,
    dot,
    fitted_response,
    inverse_root,
    multiply,
    nth,
    project_out,
    scale_and_dot,
    subtract,
    subtract_and_dot,
)
from gpuperm_kernels.limits import SPENT, SQUARINGS
from gpuperm_kernels.plan import Plan
from gpuperm_kernels.recipe import Readout

BETA_A, VIP = int(Readout.BETA_A), int(Readout.VIP)


class Workspace(NamedTuple):
    """Where a fit keeps its vectors. `scores` has the orthogonal ones first."""

    scores: Vector
    duals: Vector
    residuals: Vector
    candidates: Vector
    images: Vector
    space: Vector
    space_images: Vector
    loadings: Vector


@step
def workspace_length(plan: Plan, n_responses: int, size: int) -> int:
    spare = max(plan.n_components, n_responses)
    return (plan.n_orthogonal + 4 * spare + 3 * n_responses) * size + plan.n_components * n_responses


@step
def lay_out(memory: Vector, plan: Plan, n_responses: int, size: int) -> Workspace:
    spare = max(plan.n_components, n_responses)
    duals = nth(memory, plan.n_orthogonal + spare, size)
    residuals = nth(duals, spare, size)
    space = nth(residuals, 3 * n_responses, size)
    candidates, images = nth(residuals, n_responses, size), nth(residuals, 2 * n_responses, size)
    return Workspace(
        memory,
        duals,
        residuals,
        candidates,
        images,
        space,
        nth(space, spare, size),
        nth(space, 2 * spare, size),
    )


@step
def leading_mix(kernel: Kernel, matrix: Vector, mix: Vector) -> None:
    """The leading eigenvector of a small positive matrix, by squaring it until it has rank one."""
    count = len(kernel.responses)
    squared = registers(kernel.responses, kernel.responses, mix)
    unfinished = every_lane(mix)
    for _ in range(SQUARINGS):
        trace = purity = splat(0.0, mix)
        for k in range(count):
            trace += matrix[k * count + k]
        scale = where(trace > 0.0, 1.0 / trace, 0.0)
        for row in range(count):
            for column in range(count):
                entry = splat(0.0, mix)
                for k in range(count):
                    entry += (scale * matrix[row * count + k]) * (scale * matrix[k * count + column])
                squared[row * count + column] = entry
            purity += squared[row * count + row]
        for k in range(count * count):
            matrix[k] = where(unfinished, squared[k], matrix[k])
        unfinished &= (purity < 1.0 - limits_of(mix).impurity) & (purity > 0.0)
        if not any_lane(unfinished):
            break
    largest = splat(-1.0, mix)
    for row in range(count):
        larger = matrix[row * count + row] > largest
        largest = where(larger, matrix[row * count + row], largest)
        for k in range(count):
            mix[k] = where(larger, matrix[row * count + k], mix[k])


@step
def leading_direction(
    kernel: Kernel, candidates: Vector, images: Vector, direction: Vector, image: Vector
) -> None:
    """direction = the mix of the candidates with the longest X' direction; image = K direction."""
    size, count = kernel.size, len(kernel.responses)
    matrix, mix = (
        registers(kernel.responses, kernel.responses, image),
        registers(kernel.responses, (0,), image),
    )
    for row in range(count):
        multiply(kernel, nth(candidates, row, size), nth(images, row, size), candidates)
        for column in range(row + 1):
            entry = dot(nth(images, row, size), nth(candidates, column, size), size)
            matrix[row * count + column] = matrix[column * count + row] = entry
    leading_mix(kernel, matrix, mix)
    for i in range(size):
        mixed = mixed_image = splat(0.0, image)
        for k in range(count):
            mixed += mix[k] * candidates[k * size + i]
            mixed_image += mix[k] * images[k * size + i]
        direction[i], image[i] = mixed, mixed_image


@step
def extend_space(kernel: Kernel, workspace: Workspace, count: int, dual: Vector) -> None:
    """Add X' dual to the loading space, whose `count` dual vectors are orthonormal under K."""
    size = kernel.size
    vector, image = nth(workspace.space, count, size), nth(workspace.space_images, count, size)
    copy(vector, dual, size)
    project_out(vector, workspace.space, workspace.space_images, count, size)
    scale = inverse_root(multiply(kernel, vector, image, vector)[0], 0.0)
    assign(vector, scale, vector, size)
    assign(image, scale, image, size)


@step
def orthonormalize(scores: Vector, count: int, size: int) -> None:
    """Make the score after the first `count` a unit vector orthogonal to them."""
    score = nth(scores, count, size)
    for _ in range(2):
        project_out(score, scores, scores, count, size)
    assign(score, inverse_root(dot(score, score, size), 0.0), score, size)


@step
def opls_filter(kernel: Kernel, plan: Plan, workspace: Workspace) -> None:
    size, count = kernel.size, len(kernel.responses)
    predictive, direction = workspace.residuals, workspace.duals
    for k in range(count):
        extend_space(kernel, workspace, k, fitted_response(kernel, k))
    leading_direction(kernel, fitted_response(kernel, 0), workspace.images, direction, predictive)
    assign(predictive, inverse_root(dot(direction, predictive, size), 0.0), predictive, size)
    for order in range(plan.n_orthogonal):
        score = nth(workspace.scores, order, size)
        project_out(predictive, workspace.scores, workspace.scores, order, size)
        copy(direction, predictive, size)
        project_out(direction, workspace.space, workspace.space_images, count, size)
        multiply(kernel, direction, score, direction)
        project_out(score, workspace.space_images, workspace.space, count, size)
        squares = dot(predictive, predictive, size)
        assign(score, inverse_root(dot(direction, score, size), SPENT * squares * squares), score, size)
        orthonormalize(workspace.scores, order, size)


@step
def dosc_filter(
    kernel: Kernel, plan: Plan, workspace: Workspace, starts: np.ndarray, column_squares: float
) -> Mask:
    settled = every_lane(workspace.scores)
    for order in range(plan.n_orthogonal):
        score = nth(workspace.scores, order, kernel.size)
        settled &= orthogonal_score(kernel, order, starts[order], column_squares, score)[1]
        if order > 0:
            orthonormalize(workspace.scores, order, kernel.size)
    return settled


@step
def cut_eigenvectors(
    kernel: Kernel, plan: Plan, workspace: Workspace, starts: np.ndarray, limit: float, column_squares: float
) -> Mask:
    """Take from the DOSC scores their part along each eigenvector of K whose eigenvalue is within `limit`."""
    size, vector = kernel.size, workspace.residuals
    unconstrained = Kernel(size, kernel.eigenvalues, kernel.border, (1.0, -1.0), (), kernel.ridge)
    settled = every_lane(vector)
    for place in range(len(starts)):
        value, found = orthogonal_score(
            unconstrained, plan.n_kept + place, starts[place], column_squares, vector
        )
        settled &= found
        for order in range(plan.n_orthogonal):
            score = nth(workspace.scores, order, size)
            subtract(score, where(value > limit, 0.0, dot(vector, score, size)), vector, size)
    return settled


@step
def krylov_step(
    kernel: Kernel, plan: Plan, workspace: Workspace, component: int, column_squares: float
) -> Mask:
    """The next PLS component: its score is the new part of K direction, and leaves the residuals."""
    size, count = kernel.size, len(kernel.responses)
    score, dual = (
        nth(workspace.scores, plan.n_orthogonal + component, size),
        nth(workspace.duals, component, size),
    )
    direction = workspace.residuals
    if count == 1:
        overlap, direction_squares = multiply(kernel, direction, score, workspace.scores)
        if plan.statistic == BETA_A or plan.statistic == VIP:
            copy(dual, direction, size)
    else:
        leading_direction(
            kernel,
            workspace.candidates if plan.simpls else workspace.residuals,
            workspace.images,
            dual,
            score,
        )
        overlap, direction_squares = dot(workspace.scores, score, size), dot(dual, dual, size)
    lost = splat(0.0, score)
    for earlier in range(plan.n_orthogonal + component):
        lost += overlap * overlap
        if plan.statistic == BETA_A and earlier >= plan.n_orthogonal:
            subtract(dual, overlap, nth(workspace.duals, earlier - plan.n_orthogonal, size), size)
        pair = nth(workspace.scores, earlier, size), nth(workspace.scores, earlier + 1, size)
        overlap = subtract_and_dot(score, overlap, pair[0], pair[1], size)
    squares = overlap  # the score after the last earlier one is this one
    settled = every_lane(score)
    if column_squares > 0.0:
        limits = limits_of(score)
        least = (limits.cancellation * column_squares) ** 2 * direction_squares
        settled = ~(squares < least + limits.least_new * lost)
    scale = inverse_root(squares, SPENT * lost)
    loading = scale_and_dot(score, scale, workspace.residuals, size)
    if plan.statistic == BETA_A:
        assign(dual, scale, dual, size)
    is_last = component + 1 == plan.n_components
    for k in range(count):
        if k > 0:
            loading = dot(score, nth(workspace.residuals, k, size), size)
        workspace.loadings[component * count + k] = loading
        if not is_last:
            subtract(nth(workspace.residuals, k, size), loading, score, size)
    if count > 1 and plan.simpls and not is_last:
        extend_space(kernel, workspace, component, score)
        for k in range(count):
            newest = nth(workspace.space, component, size), nth(workspace.space_images, component, size)
            project_out(nth(workspace.candidates, k, size), newest[0], newest[1], 1, size)
    return settled


@step
def pls(kernel: Kernel, plan: Plan, workspace: Workspace, column_squares: float) -> Mask:
    """Fill the workspace with the PLS components that follow its orthogonal scores. Returns what settled."""
    size, count = kernel.size, len(kernel.responses)
    copy(workspace.residuals, fitted_response(kernel, 0), count * size)
    if plan.cuts:  # cut scores are no longer orthonormal, nor orthogonal to the responses
        for order in range(plan.n_orthogonal):
            orthonormalize(workspace.scores, order, size)
        for k in range(count):
            project_out(
                nth(workspace.residuals, k, size), workspace.scores, workspace.scores, plan.n_orthogonal, size
            )
    if count > 1:
        copy(workspace.candidates, workspace.residuals, count * size)
    settled = every_lane(workspace.scores)
    for component in range(plan.n_components):
        settled &= krylov_step(kernel, plan, workspace, component, column_squares)
    return settled

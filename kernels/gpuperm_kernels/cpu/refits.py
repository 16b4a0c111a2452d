"""The two entries to the fused loop: one column permuted, and the responses permuted."""

import math

import numpy as np

from gpuperm_kernels.cpu.jit import entry_point, step
from gpuperm_kernels.cpu.lanes import (
    Lanes,
    Mask,
    Vector,
    as_vector,
    every_lane,
    lane_count,
    limits_of,
    load,
    splat,
    store,
    where,
)
from gpuperm_kernels.cpu.pls import (
    BETA_A,
    VIP,
    Workspace,
    cut_eigenvectors,
    dosc_filter,
    lay_out,
    opls_filter,
    pls,
    workspace_length,
)
from gpuperm_kernels.cpu.vectors import Kernel, dot, fitted_response, nth, subtract
from gpuperm_kernels.plan import ColumnBatch, ColumnFrame, Plan
from gpuperm_kernels.recipe import Readout

STUDENTIZED = int(Readout.STUDENTIZED)


@step
def set_lanes(vector: Vector, values: np.ndarray) -> None:
    for i in range(len(values)):
        vector[i] = splat(values[i], vector)


@step
def place_column(
    kernel: Kernel, frame: ColumnFrame, plan: Plan, projected: np.ndarray, lane: int, squares: float
) -> Mask:
    """Set b, and for a new direction its length and the responses' coordinates along it.

    The basis is orthogonal to the covariates, so projecting them out of b only calls for a `gain` that
    brings it back to its length.
    """
    size, count, stride = kernel.size, len(kernel.responses), projected.shape[1]
    rank, n_projected = size - plan.n_extra, len(projected) - plan.n_covariates
    new, left = nth(kernel.border, 1, size), splat(squares, projected)
    for i in range(n_projected, len(projected)):
        entry = load(projected, i * stride + lane)
        left -= entry * entry
    gain, settled = math.sqrt(squares / left), left > limits_of(new).left_by_covariates * squares
    for i in range(rank):
        new[i] = gain * load(projected, i * stride + lane)
    if rank == size:
        return settled
    outside = splat(0.0, projected) if n_projected > rank + count else squares - dot(new, new, rank)
    for i in range(rank + count, n_projected):
        entry = gain * load(projected, i * stride + lane)
        outside += entry * entry
    is_inside = outside < frame.limits[0] * squares
    new[rank] = where(is_inside, 0.0, math.sqrt(outside))
    for k in range(count):
        response = fitted_response(kernel, k)
        set_lanes(response, frame.fitted[k])
        response[rank] = where(is_inside, 0.0, gain * load(projected, (rank + k) * stride + lane) / new[rank])
    return settled & (is_inside | (outside > frame.limits[1] * squares))


@step
def inverse_of_column(
    kernel: Kernel,
    frame: ColumnFrame,
    solved: Vector,
    slack: float,
    squares: float,
    rank: int,
    reader: Vector,
) -> Mask:
    """reader = K⁺b, given solved = L⁻¹a.

    If the slack is 0, the old column a was the only one with a part along L⁻¹a, so removing it removes that
    direction from X. The new column brings back just one direction of the plane spanned by L⁻¹a and the
    extra coordinate, so the fitted responses are projected on that one.
    """
    size = kernel.size
    new = nth(kernel.border, 1, size)
    overlap = dot(solved, new, size)
    outside = new[rank] if rank < size else splat(0.0, reader)
    if slack > 0.0:
        leverage = more_leverage = splat(0.0, reader)
        for i in range(size):
            leverage, more_leverage = more_leverage, leverage + frame.inverses[i] * new[i] * new[i]
        scale = where(
            outside > 0.0, 0.0, 1.0 / (slack * (1.0 + leverage + more_leverage) + overlap * overlap)
        )
        for i in range(size):
            reader[i] = (scale * slack) * (frame.inverses[i] * new[i]) + (scale * overlap) * solved[i]
        if rank < size:
            reader[rank] = where(outside > 0.0, 1.0 / outside, 0.0)
        return every_lane(reader)
    solved_squares = dot(solved, solved, size)
    along = overlap / solved_squares
    unexplained = along * overlap + outside * outside
    for i in range(size):
        reader[i] = (along / unexplained) * solved[i]
    if rank < size:
        reader[rank] = outside / unexplained
        for k in range(len(kernel.responses)):
            response = fitted_response(kernel, k)
            old_share = dot(solved, response, size)
            new_share = (along * old_share + outside * response[rank]) / unexplained
            subtract(response, old_share / solved_squares - new_share * along, solved, size)
            response[rank] = new_share * outside
    return unexplained > limits_of(new).rank_drop * squares


@step
def coefficient(kernel: Kernel, plan: Plan, workspace: Workspace, reader: Vector, response: int) -> Lanes:
    """reader' alpha for BETA_A, and otherwise reader' f, with f the fitted values."""
    vectors = (
        workspace.duals if plan.statistic == BETA_A else nth(workspace.scores, plan.n_orthogonal, kernel.size)
    )
    total = splat(0.0, reader)
    for component in range(plan.n_components):
        loading = workspace.loadings[component * len(kernel.responses) + response]
        total += loading * dot(reader, nth(vectors, component, kernel.size), kernel.size)
    return total


@step
def permute(values: np.ndarray, orders: np.ndarray, rows: np.ndarray) -> None:
    """rows[k] = values[orders[k]]. Rows beyond the orders only fill up the lanes, and repeat the last."""
    for row in range(len(rows)):
        order = min(row, len(orders) - 1)
        for i in range(len(values)):
            rows[row, i] = values[np.uint32(orders[order, i])]


@entry_point
def refit_columns(
    frame: ColumnFrame,
    batch: ColumnBatch,
    permutations: np.ndarray,
    plan: Plan,
    cut_starts: np.ndarray | None,
    responses: tuple[float, ...],
    scratch: tuple[np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """out[j, :, i] = the statistic of column j under permutation i, or NaN where it did not settle.

    `permutations` is (1 or columns, draws, n). `out` has its last axis rounded up to whole lanes. `scratch`
    is room for a chunk of permuted columns, and for their products with the basis. `cut_starts` is the
    frame's, or None, which saves compiling the cut.
    """
    size, count, width = len(frame.eigenvalues), len(responses), lane_count(out)
    rank = size if frame.eigenvalues[-1] > 0 else size - 1  # a ridge fills the extra coordinate too
    permuted, projected = scratch
    memory = np.empty(((4 + count) * size + workspace_length(plan, count, size) + 1) * width, out.dtype)
    solved = as_vector(memory)
    reader, old, new = nth(solved, 1, size), nth(solved, 2, size), nth(solved, 3, size)
    kernel = Kernel(size, frame.eigenvalues, old, (1.0, -1.0, *responses), responses, splat(0.0, out))
    workspace = lay_out(fitted_response(kernel, count), plan, count, size)
    for k in range(count):
        set_lanes(fitted_response(kernel, k), frame.fitted[k])
    n_draws, placed = out.shape[2], -1
    for first in range(0, len(out) * n_draws, len(permuted)):
        n_refits = min(len(permuted), len(out) * n_draws - first)
        for lane in range(0, n_refits, width):
            feature, draw = divmod(first + lane, n_draws)
            orders = permutations[min(feature, len(permutations) - 1)]
            permute(batch.values[feature], orders[draw : draw + width], permuted[lane : lane + width])
        np.dot(frame.basis, permuted.T, projected)
        for lane in range(0, n_refits, width):
            feature, draw = divmod(first + lane, n_draws)
            squares = batch.squares[feature]
            if feature != placed:
                placed = feature
                for i in range(size):
                    old[i] = splat(batch.coordinates[feature, i], out)
                    solved[i] = frame.inverses[i] * old[i]
            settled = place_column(kernel, frame, plan, projected, lane, squares)
            settled &= inverse_of_column(kernel, frame, solved, batch.slack[feature], squares, rank, reader)
            settled &= dosc_filter(kernel, plan, workspace, frame.starts, squares)
            if cut_starts is not None:
                settled &= cut_eigenvectors(kernel, plan, workspace, cut_starts, frame.limits[2], squares)
            settled &= pls(kernel, plan, workspace, squares)
            scale = (
                1.0 / math.sqrt(dot(reader, reader, size))
                if plan.statistic == STUDENTIZED
                else splat(1.0, out)
            )
            if plan.statistic == BETA_A:
                for i in range(size):
                    reader[i] = batch.gains[feature] * new[i] + batch.probes[feature, i]
            for k in range(count):
                value = where(settled, scale * coefficient(kernel, plan, workspace, reader, k), np.nan)
                store(out, (feature * count + k) * n_draws + draw, value)
    memory[0] = 0.0  # bare pointers do not keep it alive


@entry_point
def refit_responses(
    eigenvalues: np.ndarray,
    starts: np.ndarray,
    fitted: np.ndarray,
    ridges: np.ndarray,
    plan: Plan,
    responses: tuple[float, ...],
    vectors: np.ndarray,
    loadings: np.ndarray,
) -> None:
    """Fit each of the responses `fitted` (q, r, draws), with draws a whole number of lanes.

    `vectors` (n_orthogonal + k, r, draws) gets the orthogonal scores, then per component its dual
    vector (BETA_A), its direction (VIP) or its score. `loadings` (k, q, draws) is NaN where unsettled.
    """
    size, count, n_draws = len(eigenvalues), len(responses), fitted.shape[2]
    memory = np.empty((count * size + workspace_length(plan, count, size) + 1) * lane_count(fitted))
    border = as_vector(memory)
    workspace = lay_out(nth(border, count, size), plan, count, size)
    n_removed = plan.n_orthogonal * size
    wants_duals = plan.statistic == BETA_A or plan.statistic == VIP
    kept = workspace.duals if wants_duals else nth(workspace.scores, plan.n_orthogonal, size)
    for lane in range(0, n_draws, lane_count(fitted)):
        kernel = Kernel(size, eigenvalues, border, responses, responses, load(ridges, lane))
        for i in range(count * size):
            kernel.border[i] = load(fitted, i * n_draws + lane)
        settled = every_lane(border)
        if plan.opls:
            opls_filter(kernel, plan, workspace)
        else:
            settled = dosc_filter(kernel, plan, workspace, starts, 0.0)
        for order in range(plan.n_orthogonal):
            for i in range(plan.n_kept, size):
                workspace.scores[order * size + i] = splat(0.0, border)
        settled &= pls(kernel, plan, workspace, 0.0)
        if plan.has_ridge and not wants_duals:
            for i in range(size):
                shrinkage = eigenvalues[i] / (eigenvalues[i] + kernel.ridge)
                for k in range(plan.n_orthogonal + plan.n_components):
                    workspace.scores[k * size + i] *= shrinkage
        for i in range(n_removed):
            store(vectors, i * n_draws + lane, workspace.scores[i])
        for i in range(plan.n_components * size):
            store(vectors, (n_removed + i) * n_draws + lane, kept[i])
        for i in range(plan.n_components * count):
            store(loadings, i * n_draws + lane, where(settled, workspace.loadings[i], np.nan))
    memory[0] = 0.0  # bare pointers do not keep it alive

"""The elastic net at given fractions of the L1 norm that its path ends with.

scikit-learn's LARS gives the lasso. With a ridge penalty its LARS needs a features x features matrix and a
step per feature, and its coordinate descent does not converge on spectra; Newton steps on the dual do.
"""

import warnings

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.linalg.lapack import dposv
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lars_path

from gpuperm.selection.training import few_rows
from gpuperm_kernels.stacked.changed import generic_vector

NEWTON_STEPS = 500
MILD_RIDGE = 1e-2
"""Under a smaller penalty Newton steps need a close start, so it is approached by factors of 3."""

LEAST_RIDGE = 1e-9
"""The coefficients carry a rounding error of about 1e-16 / lambda2."""

LARS_SIZE = 1e6
"""LARS stops at an absolute penalty, so y is brought to this norm."""


def net_path(X: np.ndarray, y: np.ndarray, lambda2: float, fractions: np.ndarray) -> np.ndarray:
    """Fractions x features: (1 + lambda2) b, for the b of that L1 norm with least |y - Xb|² + lambda2 |b|².

    X and y are centred, and `fractions` rise. X is first divided by the norm of its longest column, so that
    autoscaled columns have unit norm, and lambda2 has the same meaning in any units.
    """
    if 0 < lambda2 < LEAST_RIDGE:
        raise ValueError(f"lambda2={lambda2:g} is too small to solve for; use {LEAST_RIDGE:g} or more, or 0.")
    if not (X.T @ y).any():
        return np.zeros((len(fractions), X.shape[1]))
    longest = np.sqrt(np.einsum("ij,ij->j", X, X).max())
    X, Y = few_rows(X, y[:, None])
    X, y = X / longest, Y[:, 0]
    path = _ridged_path(X, y, lambda2, fractions) if lambda2 else _lasso_path(X, y, fractions)
    return (1 + lambda2) * path / longest


def _lasso_path(X: np.ndarray, y: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    y_size, X = np.linalg.norm(y) / LARS_SIZE, _without_copies(X)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # of dependent columns
        knots = lars_path(X, y / y_size, method="lasso", max_iter=50 * len(X))[2].T
    path, used = np.zeros((len(fractions), X.shape[1])), knots.any(axis=0)
    if used.any():
        knots = knots[:, used]
        knots[np.abs(knots) < 1e-12 * np.abs(knots).max(axis=1, keepdims=True)] = (
            0  # left by a dropped feature
        )
        norms, distinct = np.unique(np.abs(knots).sum(axis=1), return_index=True)
        path[:, used] = make_interp_spline(norms / norms[-1], knots[distinct], k=1)(fractions) * y_size
    return path


def _without_copies(X: np.ndarray) -> np.ndarray:
    """Zeros for each column that repeats an earlier one, or its negative: LARS goes astray at such a tie."""
    keys = np.abs(generic_vector(len(X))[:, 0] @ X)
    order = np.argsort(keys)
    kinds = np.cumsum(np.diff(keys[order], prepend=-1) > 1e-12)
    originals = np.minimum.reduceat(order, np.flatnonzero(np.diff(kinds, prepend=0)))[kinds - 1]
    later, originals = order[order != originals], originals[order != originals]
    distances = [np.abs(X[:, later] - sign * X[:, originals]).max(axis=0) for sign in (1, -1)]
    copies = later[np.minimum(*distances) < 1e-12]
    return X * ~np.isin(np.arange(X.shape[1]), copies) if len(copies) else X


def _ridged_path(X: np.ndarray, y: np.ndarray, lambda2: float, fractions: np.ndarray) -> np.ndarray:
    rows = np.ascontiguousarray(X.T)
    gram = X @ rows
    stages = lambda2 * 3.0 ** np.arange(max(0, int(np.log(MILD_RIDGE / lambda2) / np.log(3))), -1, -1)
    ridges = [rows @ np.linalg.solve(gram + penalty * np.eye(len(X)), y) for penalty in stages]
    path, start, actives = np.outer(fractions == 1, ridges[-1]), y, [_Active(rows) for _ in stages]
    for index in np.flatnonzero((fractions > 0) & (fractions < 1)):
        residuals = [start]
        for penalty, ridge, active in zip(stages, ridges, actives, strict=True):
            residual, path[index] = _solve(
                active, y, penalty, fractions[index] * np.abs(ridge).sum(), residuals[-1]
            )
            residuals.append(residual)
        start = residuals[1]
    return path


class _Active:
    """The Gram matrix and the signed sum of the features in use. Few change from one step to the next."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows, self.signs = rows, np.zeros(len(rows))
        self.gram, self.signed_sum = np.zeros((rows.shape[1],) * 2), np.zeros(rows.shape[1])

    def set_signs(self, signs: np.ndarray) -> None:
        changed = np.flatnonzero(signs != self.signs)
        new, old, rows = signs[changed], self.signs[changed], self.rows[changed]
        self.gram += (rows.T * (np.abs(new) - np.abs(old))) @ rows
        self.signed_sum += (new - old) @ rows
        self.signs = signs

    def hessian(self, lambda2: float) -> np.ndarray:
        hessian = np.outer(self.signed_sum, self.signed_sum / -np.count_nonzero(self.signs))
        hessian += self.gram
        hessian.flat[:: len(hessian) + 1] += lambda2
        return hessian


def _solve(
    active: _Active, y: np.ndarray, lambda2: float, radius: float, residual: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The residual r with r = y - X b(r), where b(r) is X'r / lambda2 shrunk onto the L1 ball; and b(r).

    r minimises a convex function that is quadratic while b keeps its signs, so a full Newton step that
    keeps them is exact.
    """

    def evaluate(r: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        b, threshold = _onto_ball(active.rows @ r / lambda2, radius)
        # Through the threshold, because b'X'r would magnify the rounding error of b by 1 / lambda2.
        return r, b, r @ (r / 2 - y) + lambda2 * (b @ b / 2 + threshold * radius)

    residual, b, value = evaluate(residual)
    for _ in range(NEWTON_STEPS):
        active.set_signs(signs := np.sign(b))
        gradient = residual - y + b @ active.rows
        step, length = lambda2 * dposv(active.hessian(lambda2).T, gradient, overwrite_a=1)[1], 1.0
        trial = evaluate(residual - step)
        if np.array_equal(np.sign(trial[1]), signs):
            return trial[:2]
        while trial[2] > value - 1e-4 * length * (gradient @ step):
            length /= 2
            if length < 1e-12:  # at a knot of the path, where rounding decides a sign
                return residual, b
            trial = evaluate(residual - length * step)
        residual, b, value = trial
    message = f"The elastic net did not converge at lambda2={lambda2:g}; raise it, or use 0 for the lasso."
    warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return residual, b


def _onto_ball(vector: np.ndarray, radius: float) -> tuple[np.ndarray, float]:
    """`vector` soft-thresholded to the L1 norm `radius`, and the threshold."""
    sizes = np.sort(np.abs(vector))[::-1]
    threshold = np.max((np.cumsum(sizes) - radius) / np.arange(1, len(sizes) + 1))
    return np.copysign(1.0, vector) * np.maximum(np.abs(vector) - threshold, 0), threshold

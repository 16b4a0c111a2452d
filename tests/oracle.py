"""Textbook versions of the models: slow, plain, and sharing nothing with the package."""

import numpy as np


def scaled(X, scale="unit", like=None):
    """X, centred and scaled by its own columns or by those of `like`. Constant columns become 0."""
    like = X if like is None else like
    varies = np.ptp(like, axis=0) > 0
    divisor = np.where(varies, like.std(axis=0, ddof=1), 1) ** {"unit": 1, "pareto": 0.5, "center": 0}[scale]
    centred = (X - like.mean(axis=0)) - (like - like.mean(axis=0)).mean(axis=0)
    return varies * centred / divisor


def pseudoinverse(X, tol=0.0):
    U, s, Vt = np.linalg.svd(X, full_matrices=False)
    kept = s > max(tol, s[0] * max(X.shape) * np.finfo(float).eps)
    return (Vt[kept].T / s[kept]) @ U[:, kept].T


def leading_weight(cross):
    return np.linalg.svd(cross, full_matrices=False)[0][:, 0]


def nipals(X, Y, n_components):
    """Coefficients, unit weights and scores."""
    W, P, Q, T = [], [], [], []
    for _ in range(n_components):
        w = leading_weight(X.T @ Y)
        t = X @ w
        p, q = X.T @ t / (t @ t), Y.T @ t / (t @ t)
        X, Y = X - np.outer(t, p), Y - np.outer(t, q)
        W.append(w), P.append(p), Q.append(q), T.append(t)
    W, P = np.transpose(W), np.transpose(P)
    return W @ np.linalg.solve(P.T @ W, np.array(Q)), W, np.transpose(T)


def simpls(X, Y, n_components):
    """Coefficients, unit weights and scores."""
    cross = X.T @ Y
    R = np.empty((X.shape[1], 0))
    for _ in range(n_components):
        V = np.linalg.qr(X.T @ (X @ R))[0]
        cross = cross - V @ (V.T @ cross)
        R = np.column_stack([R, leading_weight(cross)])
    return R @ np.linalg.lstsq(X @ R, Y)[0], R, X @ R


def pls(X, Y, n_components, algorithm="simpls"):
    # The two are one model for one response, and NIPALS keeps more digits on spectra.
    return (nipals if algorithm == "nipals" or Y.shape[1] == 1 else simpls)(X, Y, n_components)


def vip(X, Y, n_components, algorithm="simpls", n_features=None):
    """Of the first `n_features` columns; any others are a ridge's."""
    _, W, T = pls(X, Y, n_components, algorithm)
    W = W[:n_features] / np.linalg.norm(W[:n_features], axis=0)
    explained = ((Y.T @ T) ** 2).sum(axis=0) / (T**2).sum(axis=0)
    return np.sqrt(len(W) * (W**2 @ explained) / explained.sum())


def dosc(X, Y, n_orthogonal, tol=None, inverse=None):
    """Z, W and P."""
    if n_orthogonal == 0:
        return X, np.empty((X.shape[1], 0)), np.empty((X.shape[1], 0))
    inverse = pseudoinverse(X) if inverse is None else inverse
    fitted = X @ (inverse @ Y)
    rest = X - fitted @ (np.linalg.pinv(fitted, rtol=1e-10) @ X)
    T = np.linalg.svd(rest, full_matrices=False)[0][:, :n_orthogonal]
    W = (inverse if tol is None else pseudoinverse(X, tol)) @ T
    T = X @ W
    P = X.T @ T @ np.linalg.inv(T.T @ T)
    return X - T @ P.T, W, P


def likeliest_ridge(X, Y, shares, n_directions=None):
    """Of these shares of K's mean eigenvalue, the λ under which Y is most likely; 0 if there are none."""
    m = n_directions or len(X) - 1
    U, s, _ = np.linalg.svd(X)
    w, squares = np.pad(s**2, (0, len(X) - len(s))), np.sum((U.T @ Y) ** 2, axis=1)
    ridges = np.array(shares) * w.sum() / m
    likelihoods = [-np.log(w[:m] + r).sum() - m * np.log(np.sum(squares / (w + r))) for r in ridges]
    return ridges[np.argmax(likelihoods)] if len(shares) else 0.0


def appended(X, ridge):
    """X with the columns whose Gram matrix is the ridge."""
    return np.hstack([X, ridge**0.5 * np.eye(len(X))]) if ridge else X


def oplsr(X, Y, n_components, n_orthogonal, tol=None, algorithm="simpls", ridge=0.0):
    """Each statistic, features x responses, for centred X and Y. `ridge` is λ itself."""
    if ridge:
        statistics = oplsr(appended(X, ridge), Y, n_components, n_orthogonal, tol, algorithm)
        return {name: values[: X.shape[1]] for name, values in statistics.items()}
    inverse = pseudoinverse(X)
    Z, W, P = dosc(X, Y, n_orthogonal, tol, inverse)
    beta_a = pls(Z, Y, n_components, algorithm)[0]
    beta_b = beta_a - W @ (P.T @ beta_a)
    errors = np.linalg.norm(inverse, axis=1, keepdims=True)
    return {"beta_a": beta_a, "beta_b": beta_b, "studentized": beta_b / np.where(errors > 0, errors, np.inf)}


def opls(X, Y, n_components, n_orthogonal):
    """Trygg and Wold's O-PLS: coefficients on the unfiltered X, and all the scores."""
    basis = np.linalg.svd(X.T @ Y, full_matrices=False)[0][:, : np.linalg.matrix_rank(Y, rtol=1e-10)]
    Z, to_filtered, scores = X, np.eye(X.shape[1]), []
    for _ in range(n_orthogonal):
        loading = Z.T @ (Z @ leading_weight(Z.T @ Y))
        w = loading - basis @ (basis.T @ loading)
        t = Z @ w
        step = np.eye(X.shape[1]) - np.outer(w, Z.T @ t / (t @ t))
        Z, to_filtered = Z @ step, to_filtered @ step
        scores.append(t)
    coefficients, _, T = nipals(Z, Y, n_components)
    return to_filtered @ coefficients, np.column_stack([*scores, T])


def refit(
    X, Y, replaced, n_components, n_orthogonal, tol=None, refit_osc=True, algorithm="simpls", ridge=0.0
):
    """The statistics after each column j in `replaced` is rearranged by that permutation or function."""
    Z, W, P = dosc(appended(X, ridge), Y, 0 if refit_osc else n_orthogonal, tol)
    Z, W, P = Z[:, : X.shape[1]].copy(), W[: X.shape[1]], P[: X.shape[1]]
    for feature, move in replaced.items():
        Z[:, feature] = move(Z[:, feature]) if callable(move) else Z[move, feature]
    if refit_osc:
        return oplsr(Z, Y, n_components, n_orthogonal, tol, algorithm, ridge)
    beta_a = pls(appended(Z, ridge), Y, n_components, algorithm)[0][: X.shape[1]]
    return {"beta_a": beta_a, "beta_b": beta_a - W @ (P.T @ beta_a)}

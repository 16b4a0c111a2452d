"""Both tests written the slow way, on the models of `tests.oracle`."""

import numpy as np

from tests import oracle
from tests.analysis.support import as_matrix

SD_POWERS = {"unit": 1, "pareto": 0.5, "center": 0}


def parameters(model):
    given = model.get_params()
    is_opls = type(model).__name__ in ("OPLS", "OPLSDA")
    return {"n_orthogonal": 0, "tol": None, "ridge": 0, "algorithm": "simpls", "is_opls": is_opls} | given


def ridge(X, Y, model, n_orthogonal=None, n_directions=None):
    """λ for this X and Y: the likeliest from 1e-9 to 100 times the mean eigenvalue, unless it is fixed."""
    given = parameters(model)
    if given["tol"] is not None or not (given["n_orthogonal"] if n_orthogonal is None else n_orthogonal):
        return 0.0
    shares = {"auto": np.logspace(-9, 2, 45), 0: []}.get(given["ridge"], [given["ridge"]])
    return oracle.likeliest_ridge(X, Y, shares, n_directions)


def marginal(X, Y, blocks=None, covariates=()):
    """Each feature's slope on each response over its HC2 standard error, by least squares."""
    blocks = np.zeros(len(X)) if blocks is None else blocks
    values = []
    for y in Y.T:
        design = np.column_stack([y, indicators(blocks), *np.transpose(covariates)])
        inverse = np.linalg.pinv(design)
        residuals, leverages = X - design @ (inverse @ X), np.diag(design @ inverse)
        variances = (inverse[0] ** 2 / np.maximum(1 - leverages, 1e-9)) @ residuals**2
        values.append(inverse[0] @ X / np.sqrt(np.maximum(variances, 1e-20)))
    return np.transpose(values)


def indicators(labels):
    return 1.0 * np.equal.outer(labels, np.unique(labels))


def residuals(values, terms, train=slice(None)):
    """All rows, less what a least-squares fit on the `train` rows predicts from the `terms`."""
    for _ in range(2):  # the first fit's rounding error would pass for further directions of X
        values = values - terms @ np.linalg.pinv(terms[train], rtol=1e-9) @ values[train]
    return values


def scales_y(y, model):
    return y.ndim == 2 and model.scale_y


def prepared(X, y, model, blocks=None):
    """X and Y as the feature test fits them."""
    blocks = np.zeros(len(X)) if blocks is None else blocks
    same = np.equal.outer(blocks, blocks)
    X, Y = (values - same @ values / same.sum(axis=1)[:, None] for values in (X, as_matrix(y)))
    return oracle.scaled(X, model.scale), oracle.scaled(Y, "unit" if scales_y(y, model) else "center")


def fit(X, Y, model, counts=None, n_directions=None):
    """The coefficients on X, and the part of X that the model explains."""
    given = parameters(model)
    n_components, n_orthogonal = counts or (given["n_components"], given["n_orthogonal"])
    if given["is_opls"]:
        beta, scores = oracle.opls(X, Y, n_components or np.linalg.matrix_rank(Y), n_orthogonal)
        return beta, scores @ np.linalg.lstsq(scores, X)[0]
    wide = oracle.appended(X, ridge(X, Y, model, n_orthogonal, n_directions))
    Z, W, P = oracle.dosc(wide, Y, n_orthogonal, given["tol"])
    beta, _, scores = oracle.pls(Z, Y, n_components, given["algorithm"])
    scores = np.hstack([wide @ W, scores])
    rotations = (oracle.pseudoinverse(wide) @ scores)[: X.shape[1]]
    return (beta - W @ (P.T @ beta))[: X.shape[1]], X @ rotations @ np.linalg.lstsq(X @ rotations, X)[0]


def refit(X, Y, model, replaced, statistic, refit_osc=True, n_directions=None):
    given = parameters(model)
    counts = given["n_components"], given["n_orthogonal"]
    if given["is_opls"]:  # for one response it predicts as PLS does
        counts = 1 + given["n_orthogonal"], 0
    chosen = ridge(X, Y, model, n_directions=n_directions)
    return oracle.refit(X, Y, replaced, *counts, given["tol"], refit_osc, given["algorithm"], chosen)[
        statistic
    ]


def column_null(X, Y, model, orders, statistic, refit_osc=True, features=None, n_directions=None):
    """Draws x features x responses."""
    features = range(X.shape[1]) if features is None else features
    return np.array(
        [
            [refit(X, Y, model, {j: o}, statistic, refit_osc, n_directions)[j] for j in features]
            for o in orders
        ]
    )


def exceeds(null, observed):
    return np.abs(null) >= np.abs(observed) * (1 - 1e-7) - 1e-12


def sampled_p(null, observed):
    return (1 + exceeds(null, observed).sum(axis=0)) / (1 + len(null))


def step_down(null, observed):
    """For each test, the draws in which it or a weaker one reaches it: then made monotone."""
    null, observed = np.abs(null).reshape(len(null), -1), np.abs(observed).ravel()
    counts = np.array([exceeds(null[:, observed <= value].max(axis=1), value).sum() for value in observed])
    return np.array([counts[observed >= value].max() for value in observed])


def predict(X, y, Y, model, train, test, counts=None):
    mean = Y[train].mean(axis=0)
    if not (varies := np.ptp(Y[train], axis=0) > 0).any():
        return mean
    sd = np.where(varies, Y[train].std(axis=0, ddof=1), 1) if scales_y(y, model) else 1
    beta = fit(oracle.scaled(X[train], model.scale), (Y[train] - mean) / sd, model, counts)[0]
    return oracle.scaled(X[test], model.scale, like=X[train]) @ beta * sd + mean


def cross_predict(X, y, Y, model, folds, counts=None):
    predictions = np.empty_like(Y)
    for fold in np.unique(folds):
        predictions[folds == fold] = predict(X, y, Y, model, folds != fold, folds == fold, counts)
    return predictions


def best_counts(X, y, Y, model, repeats, candidates):
    def press(counts):
        return sum(np.sum((Y - cross_predict(X, y, Y, model, folds, counts)) ** 2) for folds in repeats)

    return candidates[least_press(np.array([press(counts) for counts in candidates]))]


def least_press(values):
    # At full rank several candidates are one model, and differ by rounding. The fewest win a tie.
    return np.argmax(values <= values.min() * (1 + 1e-9))


def least_press_by_stages(values):
    """Of 1, 2, ... components: ten are tried, and twice as many while the last three gain 5%."""
    end = 10
    while end < len(values) and values[end - 3 : end].min() < 0.95 * values[: end - 3].min():
        end *= 2
    return np.argmin(values[:end])


def nested_predict(X, y, Y, model, folds, parts, candidates):
    """Each fold's counts come from a cross-validation over the parts that it does not touch."""
    predictions = np.empty_like(Y)
    for fold in np.unique(folds):
        inner = ~np.isin(parts, parts[folds == fold])
        counts = best_counts(X[inner], y, Y[inner], model, [parts[inner]], candidates)
        predictions[folds == fold] = predict(X, y, Y, model, folds != fold, folds == fold, counts)
    return predictions


def assigned_classes(Y, predictions):
    """By the margin over the midpoint of members' and non-members' mean predictions, without the sample."""
    assigned = []
    for sample, values in enumerate(predictions):
        others, is_member = np.delete(predictions, sample, axis=0), np.delete(Y, sample, axis=0) > 0
        midpoints = (others.mean(axis=0, where=is_member) + others.mean(axis=0, where=~is_member)) / 2
        assigned.append((values - midpoints).round(9).argmax())
    return np.array(assigned)


def held_out_measures(Y, predictions, is_classes):
    errors = (Y - predictions) ** 2
    measures = {"q2": 1 - errors.sum() / np.sum((Y - Y.mean(axis=0)) ** 2), "rmsecv": errors.mean() ** 0.5}
    if not is_classes:
        return measures
    gaps = [
        np.subtract.outer(score[y > 0], score[y == 0]) for score, y in zip(predictions.T, Y.T, strict=True)
    ]
    if Y.shape[1] == 1:
        Y, predictions = np.hstack([1 - Y, Y]), np.hstack([1 - predictions, predictions])
    is_wrong = assigned_classes(Y, predictions) != Y.argmax(axis=1)
    return measures | {
        "auroc": np.mean([np.mean((np.sign(gap.round(10)) + 1) / 2) for gap in gaps]),
        "misclassified": is_wrong.sum(),
        "balanced_error": np.mean(is_wrong @ Y / Y.sum(axis=0)),
    }


def fitted_measures(X, Y, model, counts=None):
    X, Y = oracle.scaled(X, model.scale), Y - Y.mean(axis=0)
    beta, explained = fit(X, Y, model, counts)
    return {
        "r2x": 1 - np.sum((X - explained) ** 2) / np.sum(X**2),
        "r2y": 1 - np.sum((Y - X @ beta) ** 2) / np.sum(Y**2),
    }


def model_measures(X, y, model, repeats, parts=None, candidates=None):
    """Means over the `repeats` of fold labels. With `candidates`, the counts are chosen."""
    Y = as_matrix(y)
    Y = Y / Y.std(axis=0, ddof=1) if scales_y(y, model) else Y
    if candidates is None:
        counts, predictions = None, [cross_predict(X, y, Y, model, folds) for folds in repeats]
    else:
        counts = best_counts(X, y, Y, model, repeats, candidates)
        predictions = [
            nested_predict(X, y, Y, model, *pair, candidates) for pair in zip(repeats, parts, strict=True)
        ]
    each = [held_out_measures(Y, values, y.dtype.kind == "U") for values in predictions]
    means = {name: np.mean([measures[name] for measures in each]) for name in each[0]}
    return means | fitted_measures(X, Y, model, counts)


def adjusted_cross_predict(X, y, Y, model, folds, terms, subjects=None, counts=None):
    """Held out: what the `terms` leave of Y, and the model's prediction of that.

    The terms are fitted in each training set. Each of the `subjects` is first centred on its own mean.
    """
    if subjects is not None:
        X, Y, terms = (residuals(values, indicators(subjects)) for values in (X, Y, terms))
    targets, predictions = np.empty((2, *Y.shape))
    for fold in np.unique(folds):
        train = folds != fold
        Z, left = (residuals(values, terms, train) for values in (X, Y))
        Z = Z / np.sqrt(np.sum(Z[train] ** 2, axis=0) / (train.sum() - 1)) ** SD_POWERS[model.scale]
        sd = left[train].std(axis=0) if scales_y(y, model) else 1
        n_directions = train.sum() - np.linalg.matrix_rank(terms[train], tol=1e-9)
        n_directions -= 0 if subjects is None else len(np.unique(subjects[train]))
        beta = fit(Z[train], left[train] / sd, model, counts, n_directions)[0]
        targets[~train], predictions[~train] = left[~train], Z[~train] @ beta * sd
    return targets, predictions


def adjusted_measures(X, y, Y, model, repeats, terms, subjects=None, members=None):
    """Q² is the share of what the design leaves. `members` flags each class's samples."""
    each = []
    for folds in repeats:
        targets, predictions = adjusted_cross_predict(X, y, Y, model, folds, terms, subjects)
        measures = {} if members is None else held_out_measures(members, predictions + members.mean(0), True)
        errors = (targets - predictions) ** 2
        each.append(measures | {"q2": 1 - errors.sum() / np.sum(targets**2), "rmsecv": errors.mean() ** 0.5})
    design = terms if subjects is None else np.hstack([terms, indicators(subjects)])
    n_directions = len(X) - np.linalg.matrix_rank(design)
    Z, left = oracle.scaled(residuals(X, design), model.scale), residuals(Y, design)
    sd = left.std(axis=0) if scales_y(y, model) else 1
    beta, explained = fit(Z, left / sd, model, None, n_directions)
    whole = {
        "r2x": 1 - np.sum((Z - explained) ** 2) / np.sum(Z**2),
        "r2y": 1 - np.sum((left - Z @ beta * sd) ** 2) / np.sum(left**2),
    }
    return {name: np.mean([measures[name] for measures in each]) for name in each[0]} | whole

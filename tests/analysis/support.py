"""Small data sets, and the two tests on one thread with a fixed seed."""

from dataclasses import fields
from functools import partial
from itertools import permutations, product

import numpy as np
import pandas as pd

import gpuperm
from gpuperm.data.permutations import Shuffles

feature_test = partial(gpuperm.feature_test, random_state=0, n_jobs=1, backend="cpu")
model_test = partial(gpuperm.model_test, random_state=0, n_jobs=1, backend="cpu")
null_coefficients = partial(gpuperm.null_coefficients, n_jobs=1, backend="cpu")

WIDE, TALL = (14, 18), (24, 6)


def example(shape, response="number"):
    """Correlated columns in different units; the first three follow y."""
    rng = np.random.default_rng(0)
    n_samples, n_features = shape
    X = rng.normal(size=shape) + rng.normal(size=(n_samples, 1))
    n_classes = {"two classes": 2, "three classes": 3}.get(response)
    if n_classes:
        codes = np.arange(n_samples) * n_classes // n_samples
        signal, y = 2.0 * np.eye(n_classes)[codes], np.array(["a", "b", "c"])[codes]
    else:
        signal = rng.normal(size=(n_samples, 1 if response == "number" else 2))
        y = signal[:, 0] + 3 if response == "number" else signal * [1, 30] + 3
    X[:, :3] += 2 * signal[:, np.arange(3) % signal.shape[1]]
    return X * rng.uniform(0.3, 3, n_features) + rng.normal(size=n_features), y


def confounded(shape, response="number"):
    """X, y, covariates that go with both, and the same as least-squares terms, the intercept included."""
    (X, y), rng = example(shape, response), np.random.default_rng(1)
    signal = as_matrix(y)[:, 0]
    covariates = pd.DataFrame(
        {
            "age": 50 + 8 * (signal / signal.std() + rng.normal(size=len(X))),
            "bmi": rng.lognormal(3, 0.2, len(X)),
            "site": rng.permutation(np.resize(list("abc"), len(X))),
        }
    )
    terms = pd.get_dummies(covariates).to_numpy(float)
    return X + terms / terms.std(axis=0) @ rng.normal(size=(5, X.shape[1])) / 2, y, covariates, terms


def as_matrix(y):
    """Numbers as they are; one indicator for two classes, and one each for more."""
    if y.dtype.kind != "U":
        return y.reshape(len(y), -1).astype(float)
    indicators = np.equal.outer(y, np.unique(y)).astype(float)
    return indicators[:, 1:] if indicators.shape[1] == 2 else indicators


def drawn(stream, n_draws, *block_sizes):
    """The permutations that seed 0 gives for contiguous blocks."""
    stratum_starts = np.repeat(np.cumsum([0, *block_sizes[:-1]]), block_sizes).astype(np.uint32)
    return Shuffles(0, stream, stratum_starts).on_host(0, n_draws)


def every_permutation(blocks):
    members = [np.flatnonzero(blocks == block) for block in np.unique(blocks)]
    orders = np.array([np.concatenate(parts) for parts in product(*map(permutations, members))])
    return orders[:, np.argsort(np.concatenate(members))]


def assert_same(actual, expected, but=()):
    """Counts and p-values are equal, and other numbers agree to rounding error."""
    for name in {field.name for field in fields(expected)} - {"settings", *but}:
        value, wanted = getattr(actual, name), getattr(expected, name)
        is_counted = name.startswith("p_") and name != "p_approx"
        if is_counted or np.asarray(wanted).dtype.kind != "f":
            np.testing.assert_array_equal(value, wanted, name)
        else:
            np.testing.assert_allclose(value, wanted, rtol=1e-8, atol=1e-10, err_msg=name)

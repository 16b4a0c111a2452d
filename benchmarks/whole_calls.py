"""Timed calls of `feature_test` that release 0.2.0 can make as well."""

from functools import partial

import numpy as np

import gpuperm
from benchmarks.rates import per_unit
from benchmarks.simulated import table
from benchmarks.timing import QUICK, seconds

feature_test = partial(gpuperm.feature_test, random_state=0, n_jobs=1, backend="cpu")


def marked(n_samples, n_features, n_markers, n_classes=2, size=1.0):
    """Independent features, of which the first differ in one class each."""
    rng, codes = np.random.default_rng(0), np.arange(n_samples) % n_classes
    X, members = rng.standard_normal((n_samples, n_features)), np.eye(n_classes)[codes]
    X[:, :n_markers] += size * members[:, np.arange(n_markers) % n_classes] * rng.uniform(0.5, 1.5, n_markers)
    return X, codes.astype(str)


def warm_up():
    """Large enough that the loops in both precisions are compiled."""
    feature_test(*(table(30, 50) if QUICK else table(150, 1500)))


def whole_call(n_samples, n_features, *markers):
    """Seconds for the default call: on `marked` data, or without `markers` on the usual table."""
    X, y = marked(n_samples, n_features, *markers) if markers else table(n_samples, n_features)
    warm_up()
    return min(seconds(partial(feature_test, X, y)) for _ in range(2 if X.size < 1e6 and not QUICK else 1))


def one_refit(n_samples, n_features):
    """Seconds for each further refit."""
    X, y = table(n_samples, n_features)
    warm_up()
    return per_unit(lambda count: feature_test(X, y, n_permutations=count)).time


def one_earlier_refit(n_samples, n_features):
    """The same for the very refits and marginal test that are the defaults of 0.2.0."""
    X, y = table(n_samples, n_features)
    model, options = gpuperm.OPLSR(2), {"statistic": "studentized"}
    if gpuperm.__version__ != "0.2.0":
        options |= {"ridge": 0, "equal_variance": True}
    warm_up()
    return per_unit(lambda count: feature_test(X, y, model, n_permutations=count, **options)).time

"""Data and comparisons that the estimators' tests share."""

import numpy as np

from gpuperm import OPLS, OPLSDA, OPLSR, OSC, PLS, PLSDA

REGRESSORS = [PLS(), PLS(algorithm="nipals"), OPLS(), OPLSR()]
MODELS = [*REGRESSORS, PLSDA(), OPLSDA()]
OSC_METHODS = ["dosc", "opls", "fearn", "wold", "sjoblom", "posc"]
ESTIMATORS = [*MODELS, *map(OSC, OSC_METHODS)]


def latent_data(n_samples, n_features, n_responses=1, seed=0):
    """Four factors plus noise, in columns of unequal mean and spread; y is a vector for one response."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(n_samples, 4)) * [4, 3, 2, 1]
    X = factors @ rng.normal(size=(4, n_features)) + rng.normal(size=(n_samples, n_features))
    Y = factors @ rng.normal(size=(4, n_responses)) + rng.normal(size=(n_samples, n_responses))
    Y = Y * rng.uniform(0.1, 10, n_responses) + 5
    X = X * rng.uniform(0.5, 2, n_features) + rng.normal(size=n_features) * 10
    return X, Y[:, 0] if n_responses == 1 else Y


def two_class_data(n_samples=30, n_features=12):
    """A y of zeros and ones, which every estimator accepts."""
    X, y = latent_data(n_samples, n_features)
    return X, (y > np.median(y)).astype(float)


def assert_close(actual, expected, tolerance=1e-8):
    """Relative to the largest expected value."""
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def assert_close_up_to_sign(actual, expected, tolerance=1e-8):
    for found, wanted in zip(actual.T, expected.T, strict=True):
        assert_close(found * np.sign(found @ wanted), wanted, tolerance)

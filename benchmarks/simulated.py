"""Tables like those of metabolomics: a few shared factors, noise, and some markers of two classes."""

import numpy as np


def table(n_samples=127, n_features=7068, n_markers=110, n_factors=8, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n_samples) % 2.0
    factors = rng.standard_normal((n_samples, n_factors))
    factors -= np.outer(y - y.mean(), (y - y.mean()) @ factors / (n_samples * y.var()))  # no chance markers
    loadings = rng.standard_normal((n_factors, n_features)) * 0.6 * 0.75 ** np.arange(n_factors)[:, None]
    X = factors @ loadings + rng.standard_normal((n_samples, n_features))
    n_markers = min(n_markers, n_features // 5)
    X[:, :n_markers] += np.outer(y, rng.uniform(0.6, 1.6, n_markers))
    return X, y


def permutations(n_samples, count, seed=0):
    rows = np.tile(np.arange(n_samples, dtype=np.int32), (count, 1))
    return np.random.default_rng(seed).permuted(rows, axis=1)

"""A small table with three sets, and the set test on one thread with a fixed seed."""

from functools import partial

import numpy as np
import pandas as pd

from gpuperm.analysis import set_test as module

set_test = partial(module.set_test, random_state=0, n_jobs=1, backend="cpu", n_permutations=99)
set_test.__test__ = False


def spectra(n_samples=40, n_points=60, seed=0):
    """Two narrow peaks, at 1030 and 1090, under a baseline that hides them. y is the sum of their heights."""
    rng, axis = np.random.default_rng(seed), 1000 + 2 * np.arange(n_points)
    heights = rng.normal(size=(n_samples, 2)) * [1.5, 1]
    peaks = np.exp(-(((axis - np.array([[1030], [1090]])) / 3) ** 2))
    X = heights @ peaks + 30 * rng.normal(size=(n_samples, 1)) + 0.05 * rng.normal(size=(n_samples, n_points))
    return pd.DataFrame(X, columns=axis.astype(str)), heights.sum(axis=1) + 0.2 * rng.normal(size=n_samples)

"""The two linear designs of Fu et al. (2019)."""

import numpy as np

from gpuperm.datasets.simulation import Seed, Simulation
from gpuperm.options import check_count

_GROUP_SIZES = (6, 7, 17)


def autoregressive(
    n_samples: int = 100,
    n_features: int = 120,
    n_relevant: int = 6,
    *,
    correlation: float = 0.5,
    noise: float = 3.0,
    random_state: Seed = None,
) -> Simulation:
    """Standard normal features, of which i and j correlate as ``correlation ** |i - j|``.

    y is 3 times the sum of the first `n_relevant`, plus an error of SD `noise`.
    """
    check_count("n_samples", n_samples)
    check_count("n_relevant", n_relevant)
    check_count("n_features", n_features, n_relevant)
    if not -1 < correlation < 1:
        raise ValueError(f"correlation must lie between -1 and 1, not {correlation!r}.")
    rng = np.random.default_rng(random_state)
    rows = rng.standard_normal((n_features, n_samples))
    for feature in range(1, n_features):
        rows[feature] = correlation * rows[feature - 1] + np.sqrt(1 - correlation**2) * rows[feature]
    y = rng.normal(3 * rows[:n_relevant].sum(axis=0), noise)
    return Simulation(np.ascontiguousarray(rows.T), y, np.arange(n_features) < n_relevant)


def grouped(
    n_samples: int = 240, *, spread: float = 0.1, noise: float = 1.0, random_state: Seed = None
) -> Simulation:
    """30 features in groups of 6, 7 and 17; each is its group's standard normal factor plus SD `spread`.

    y is the sum of the first two factors plus an error of SD `noise`, so the third group is irrelevant.
    """
    check_count("n_samples", n_samples)
    rng = np.random.default_rng(random_state)
    factors = rng.standard_normal((n_samples, len(_GROUP_SIZES)))
    group = np.repeat(np.arange(len(_GROUP_SIZES)), _GROUP_SIZES)
    X = rng.normal(factors[:, group], spread)
    return Simulation(X, rng.normal(factors[:, :2].sum(axis=1), noise), group < 2)

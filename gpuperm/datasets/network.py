"""The three-layer network of Lee and Lee (2021)."""

from dataclasses import dataclass

import numpy as np

from gpuperm.datasets.simulation import Seed, Simulation
from gpuperm.options import check_count

_TRIPLE_SHIFT = np.array([1.0, 2.0, 3.0])
_TRIPLE_COVARIANCE = np.array([[12.0, 10.0, 8.0], [10.0, 12.0, 10.0], [8.0, 10.0, 12.0]])


@dataclass(frozen=True, eq=False)
class Network(Simulation):
    """`layer` is 1, 2 or 3 for each relevant feature, and 0 for noise."""

    layer: np.ndarray


def three_layer_network(n_samples: int = 40, random_state: Seed = None) -> Network:
    """Two classes (0 and 1, at least two samples each) and 1,000 features.

    Layer 1 has 9 features that each separate the classes, and 7 correlated triples that do so jointly.
    Each is split at random into three features of layer 2 (90), and each of those into three of layer 3
    (270). The last 610 features are independent standard normal noise, not screened against y.
    """
    check_count("n_samples", n_samples, 4)
    rng = np.random.default_rng(random_state)
    y = np.zeros(n_samples, dtype=int)
    while not 2 <= y.sum() <= n_samples - 2:
        y = rng.binomial(1, 0.4, n_samples)
    label = y[:, None]
    lower_in_ones = rng.random((n_samples, 4)) + 0.8 - 2 * label
    # The paper prints -2y here too, but its prose and its authors' generator have these rise with y.
    higher_in_ones = rng.random((n_samples, 5)) - 1.2 + 2 * label
    triples = rng.multivariate_normal(np.zeros(3), _TRIPLE_COVARIANCE, (n_samples, 7), method="cholesky")
    triples += label[:, None] * _TRIPLE_SHIFT
    first = np.hstack([lower_in_ones, higher_in_ones, triples.reshape(n_samples, -1)])
    second = _split_in_three(first, rng)
    parts = [first, second, _split_in_three(second, rng), rng.standard_normal((n_samples, 610))]
    layer = np.repeat([1, 2, 3, 0], [part.shape[1] for part in parts])
    return Network(np.hstack(parts), y, layer > 0, layer)


def _split_in_three(parents: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Three children per column, which sum to it plus an error of SD |x| / 10."""
    totals = rng.normal(parents, np.abs(parents) / 10)
    shares = rng.random((*parents.shape, 3))
    return (totals[..., None] * shares / shares.sum(axis=-1, keepdims=True)).reshape(len(parents), -1)

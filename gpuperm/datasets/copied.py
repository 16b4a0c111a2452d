"""Normal data with the covariance of a real matrix. Nothing of size features x features is formed."""

import numpy as np
from numpy.typing import ArrayLike

from gpuperm.data.missing import fill_values
from gpuperm.data.scaling import center_and_scale
from gpuperm.datasets.simulation import Seed, Simulation
from gpuperm.options import check_count, check_share


def copied_covariance(
    template: ArrayLike,
    n_samples: int = 100,
    n_responses: int = 2,
    *,
    relevant_share: float = 0.01,
    noise: float = 0.33,
    clustered: bool = True,
    tree: np.ndarray | None = None,
    random_state: Seed = None,
) -> Simulation:
    """New samples with the means and covariance of `template` (samples x features).

    Each response is the sum of its own `relevant_share` of the features, plus an error with `noise` times
    the SD of that sum. They are a branch of the template's cluster tree, or with ``clustered=False`` are
    scattered at random. To draw many sets, pass ``tree=cluster_tree(template)``.
    """
    check_count("n_samples", n_samples, 2)
    check_count("n_responses", n_responses)
    check_share("relevant_share", relevant_share)
    centred = _completed(template)
    mean = center_and_scale(centred, "center").mean
    n_real, n_features = centred.shape
    size = max(1, round(relevant_share * n_features))
    if size * n_responses > n_features:
        raise ValueError(
            f"{n_responses} responses of {size} features each need more than the {n_features} there are; "
            "lower relevant_share."
        )
    if clustered and tree is None:
        tree = cluster_tree(template)
    if tree is not None and np.shape(tree) != (n_features - 1, 2):
        raise ValueError("tree does not fit template; pass cluster_tree(template), or leave it out.")

    rng = np.random.default_rng(random_state)
    X = mean + rng.standard_normal((n_samples, n_real)) @ centred / np.sqrt(n_real - 1)
    relevant = np.zeros((n_features, n_responses), dtype=bool)
    for flags in relevant.T:
        free = relevant.sum(axis=1) == 0
        if clustered and tree is not None:
            flags[_random_branch(tree, free, size, rng)] = True
        else:
            flags[rng.choice(np.flatnonzero(free), size, replace=False)] = True
    signal = X @ relevant
    y = rng.normal(signal, noise * signal.std(axis=0, ddof=1))
    return Simulation(X, y, relevant) if n_responses > 1 else Simulation(X, y[:, 0], relevant[:, 0])


def cluster_tree(template: ArrayLike) -> np.ndarray:
    """Average linkage of the p features by correlation. Row i holds the two nodes merged into node p + i.

    SciPy's `linkage` stores all p² / 2 distances. The mean correlation of two clusters is the dot product
    of their mean standardised columns, so a chain of nearest neighbours needs only those means.
    """
    columns = _completed(template)
    center_and_scale(columns, "unit")
    means = np.ascontiguousarray(columns.T)
    n_features = len(means)
    nodes, sizes = np.arange(n_features), np.ones(n_features)
    merges: list[np.ndarray] = []
    chain: list[int] = []
    while (n_left := n_features - len(merges)) > 1:
        chain = chain or [0]
        similarity = means[:n_left] @ means[chain[-1]]
        similarity[chain[:-2]] = similarity[chain[-1]] = -np.inf
        nearest = int(similarity.argmax())
        if len(chain) == 1 or similarity[nearest] > similarity[chain[-2]]:
            chain.append(nearest)
            continue
        pair = kept, freed = sorted([chain.pop(), chain.pop()])
        merges.append(nodes[pair])
        means[kept] = np.average(means[pair], axis=0, weights=sizes[pair])
        nodes[kept], sizes[kept] = n_features + len(merges) - 1, sizes[pair].sum()
        last = n_left - 1  # moves into the freed slot, so that the clusters left stay one block
        means[freed], nodes[freed], sizes[freed] = means[last], nodes[last], sizes[last]
        chain = [freed if slot == last else slot for slot in chain]
    return np.array(merges, dtype=int).reshape(-1, 2)


def _completed(template: ArrayLike) -> np.ndarray:
    values = np.asarray(template, dtype=np.float64)
    if values.ndim != 2 or len(values) < 2 or np.isinf(values).any():
        raise ValueError("template must be a table of finite numbers, with at least two samples in its rows.")
    return np.where(np.isnan(values), fill_values(values, "auto"), values)


def _random_branch(tree: np.ndarray, free: np.ndarray, size: int, rng: np.random.Generator) -> list[int]:
    """`size` free leaves of one of the lowest nodes that have so many, its larger side first."""
    children = [[] for _ in free] + tree.tolist()
    counts = free.astype(int).tolist()
    for left, right in children[len(free) :]:
        counts.append(counts[left] + counts[right])
    enough = np.array(counts) >= size
    enough[len(free) :] &= ~enough[tree].any(axis=1)
    pending = [int(rng.choice(np.flatnonzero(enough)))]
    leaves: list[int] = []
    while len(leaves) < size:
        node = pending.pop()
        pending += sorted(children[node], key=counts.__getitem__)
        if node < len(free) and free[node]:
            leaves.append(node)
    return leaves

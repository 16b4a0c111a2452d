"""The set test, on one core: a permutation against ikpls, and whole calls against the model test."""

import numpy as np
import pytest

from benchmarks import inputs, peers
from benchmarks.rates import per_unit
from benchmarks.timing import QUICK, seconds
from gpuperm import PLS, model_test
from gpuperm.analysis.set_test import set_test

OPTIONS = {"random_state": 0, "n_jobs": 1, "backend": "cpu"}
DRAWS = {"n_permutations": 39} if QUICK else {}


def long_spectra(n_samples=100, n_points=32_768):
    """Like NMR: 60 compounds of 5 narrow peaks each, and noise. y follows two of them."""
    rng, axis = np.random.default_rng(0), np.linspace(0, 1, n_points)
    peaks = (1 / (1 + ((axis - centres[:, None]) * 2000) ** 2) for centres in rng.random((60, 5)))
    amounts = rng.lognormal(0, 0.3, (n_samples, 60))
    X = amounts @ np.array([each.sum(axis=0) for each in peaks]) + rng.normal(0, 0.01, (n_samples, n_points))
    return X, amounts[:, :2].sum(axis=1) + rng.normal(0, 0.1, n_samples), np.arange(n_points) * 20 // n_points


def pathways(n_samples=100, n_features=5000, n_sets=500):
    """Overlapping sets of 10 to 200 genes. Ten genes of each of the first two follow a part of y."""
    rng = np.random.default_rng(0)
    sizes = rng.permutation(np.geomspace(10, 200, n_sets).astype(int))
    sets = {f"pathway {number}": rng.choice(n_features, size, False) for number, size in enumerate(sizes)}
    X, parts = rng.normal(size=(n_samples, n_features)), rng.normal(size=(2, n_samples, 1))
    for part, genes in zip(parts, sets.values(), strict=False):
        X[:, genes[:10]] += part
    return X, parts.sum(axis=0)[:, 0] + rng.normal(0, 0.5, n_samples), sets


@pytest.fixture
def corn(request):
    return inputs.simulated("20x50") if QUICK else inputs.public("corn_m5", request.getfixturevalue("shared"))


@pytest.fixture(autouse=True)
def compiled(one_core, tiny):
    set_test(tiny.X, tiny.y, 2, n_permutations=19, validate_search=False, **OPTIONS)


@pytest.mark.parametrize("n_components", [2, 10])
def test_permutation_of_a_set(record, corn, n_components):
    band = inputs.Data("band", corn.X[:, :35], corn.y)

    def run(count):
        labels, model = np.zeros(35), PLS(n_components)
        return set_test(band.X, band.y, labels, model, n_permutations=count, validate_search=False, **OPTIONS)

    gain = (
        7 * peers.jax_fit(band, "y", n_components, 1 / 7) / per_unit(run, "n_permutations", record.once).time
    )
    label = f"Speed of a permutation of one corn band, with {n_components} components, over ikpls under JAX"
    record.figure(label, gain, at_least=5)


def against_the_model_test(record, label, X, y, sets, at_most=None):
    time = record.once(lambda: set_test(X, y, sets, **OPTIONS, **DRAWS))
    ratio = time / seconds(lambda: model_test(X, y, **OPTIONS, **DRAWS))
    record.figure(f"Default `set_test` of {label}, in default model tests", ratio, at_most=at_most)
    record.figure(f"Default `set_test` of {label}, seconds on one core", time)


def test_corn(record, corn):
    bands = np.arange(corn.X.shape[1]) * (3 if QUICK else 20) // corn.X.shape[1]
    against_the_model_test(record, "corn moisture", corn.X, corn.y, bands, at_most=5)


def test_long_spectra(record):
    X, y, bands = long_spectra(20, 200) if QUICK else long_spectra()
    against_the_model_test(record, f"{len(X)} spectra of {X.shape[1]:,} points", X, y, bands)


def test_pathways(record):
    X, y, sets = pathways(20, 300, 4) if QUICK else pathways()
    against_the_model_test(record, f"{len(sets)} pathways in {len(X)} x {X.shape[1]:,}", X, y, sets)

"""The model test against ikpls under JAX."""

import os

import numpy as np
import pytest

import gpuperm
from benchmarks import peers
from benchmarks.simulated import table
from benchmarks.timing import QUICK, best_time


@pytest.fixture
def one_core():
    if not hasattr(os, "sched_setaffinity"):
        pytest.skip("JAX cannot be held to one core here")
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    yield
    os.sched_setaffinity(0, cores)


def times(X, y, count):
    """Seconds of set-up, and for each permutation, with seven folds and two components."""

    def run(count):
        options = {"n_repeats": 1, "n_jobs": 1, "backend": "cpu", "random_state": 0}
        return best_time(lambda: gpuperm.model_test(X, y, gpuperm.PLS(2), n_permutations=count, **options))

    setup = run(1)
    return setup, (run(count) - setup) / count


@pytest.mark.parametrize(
    ("shape", "count", "target"),
    [
        ((110, 512), 100_000, "15"),
        ((127, 7068), 100_000, "200"),
        ((183, 109), 100_000, "2"),
        ((1000, 20000), 30_000, "100"),
    ][: 1 if QUICK else None],
    ids=str,
)
def test_permutation_rate(report, one_core, shape, count, target):
    pytest.importorskip("jax")
    X, y = table(*shape)
    y = y + np.random.default_rng(0).standard_normal(len(y))
    (setup, ours), name = times(X, y, count), "{} x {}".format(*shape)
    report(f"model test, {name}: set-up, ms", setup * 1e3)
    report(f"model test, {name}: µs a permutation, one thread", ours * 1e6)
    report(f"model test, {name}: times ikpls under JAX", peers.ikpls_jax_permutation(X, y) / ours, target)


def test_three_responses(report):
    X = table(110, 512)[0]
    Y = X[:, :3] + np.random.default_rng(0).standard_normal((len(X), 3))
    report(
        "model test: cost of three responses",
        times(X, Y, 20_000)[1] / times(X, Y[:, 0], 50_000)[1],
        "10 at most",
    )


def test_default_analysis(report):
    X, y = table(*(40, 100) if QUICK else (127, 7068))
    seconds = best_time(lambda: gpuperm.model_test(X, y, n_jobs=2, backend="cpu", random_state=0))
    report("default model test (nested choice, 5 repeats, 9,999 permutations), two threads: seconds", seconds)

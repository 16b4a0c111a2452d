"""Small runs of every kind, and ways to disturb them."""

import dataclasses
import itertools
import signal
from contextlib import contextmanager
from functools import cache
from unittest.mock import patch

import numpy as np

import gpuperm
from gpuperm.execution.progress import Progress
from gpuperm.execution.workers import LocalWorkers
from gpuperm_kernels.cpu.device import CpuDevice

CASES = {
    "sequential": {},
    "fixed": {"n_permutations": 1500},
    "subset": {"null": "subset", "n_permutations": 800, "filter_alpha": 0.5, "subset_fraction": 0.5},
    "response": {"null": "response"},
    "max_t": {"null": "response", "correction": "max_t", "n_permutations": 1500},
    "model": {"n_permutations": 300, "n_repeats": 2, "cv": 4},
}


def data(n_samples=24, n_features=60):
    """Two classes and six markers. NumPy promises never to change this generator's stream."""
    X = np.random.RandomState(0).randint(100, size=(n_samples, n_features)).astype(float)
    y = np.arange(n_samples) % 2
    X[:, :6] += np.outer(y, [120, 100, 80, 60, 40, 30])
    return X, y


def run(case, X=None, y=None, **options):
    test = gpuperm.model_test if case == "model" else gpuperm.feature_test
    X, y = (usual if given is None else given for given, usual in zip((X, y), data(), strict=True))
    return test(X, y, **{"random_state": 0, "backend": "cpu", "n_jobs": 1, **CASES[case], **options})


@cache
def plain(case):
    return run(case)


def assert_same(actual, expected):
    """P-values, counts and decisions are equal; other numbers may differ by rounding."""
    for name in (field.name for field in dataclasses.fields(expected)):
        ours, theirs = getattr(actual, name), getattr(expected, name)
        if name == "settings":
            assert ours | {"backend": None} == theirs | {"backend": None}
        elif np.asarray(theirs).dtype.kind == "f" and (name == "p_approx" or not name.startswith("p_")):
            np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12, err_msg=name)
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=name)


def batches_of(n_values):
    return patch.object(CpuDevice, "batch_values", n_values)


@contextmanager
def after_each_batch(action):
    """Call action(n) once the n-th batch is counted."""
    numbers = itertools.count(1)
    with patch.object(Progress, "advance", lambda self, amount: amount and action(next(numbers))):
        yield


def press_ctrl_c():
    signal.raise_signal(signal.SIGINT)


def ctrl_c_at(batch):
    return after_each_batch(lambda number: number == batch and press_ctrl_c())


def work_done(function):
    """The function's result, and the number of batches that it computed."""
    with patch.object(LocalWorkers, "submit", autospec=True, side_effect=LocalWorkers.submit) as submit:
        return function(), submit.call_count


@contextmanager
def loopback_cluster(n_workers):
    """A client of one-thread worker processes."""
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client

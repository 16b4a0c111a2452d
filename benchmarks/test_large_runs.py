"""Checkpoints, Dask, scaling, and memory on large inputs."""

import signal
import time
import tracemalloc
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import pytest

from benchmarks.simulated import table
from benchmarks.timing import QUICK, best_time
from gpuperm import feature_test, model_test
from tests.execution.support import loopback_cluster

X, Y = table(n_features=200 if QUICK else 7068)
OPTIONS = {"random_state": 0, "backend": "cpu", "n_jobs": 2}


def features(X=X, y=Y, **options):
    return feature_test(X, y, **OPTIONS | options)


def seconds(function):
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def count_for(duration):
    """A number of permutations that takes about that many seconds on two threads."""
    if QUICK:
        return 999
    few, many = (best_time(lambda count=count: features(n_permutations=count), 0) for count in (999, 9999))
    return round(9000 * duration / (many - few))


def test_time_of_checkpoints(report, tmp_path):
    count = count_for(10)
    pairs = [
        [
            seconds(lambda path=path: features(n_permutations=count, checkpoint=path))
            for path in (None, tmp_path / name)
        ]
        for name in ("a" if QUICK else "abc")
    ]
    plain, kept = np.min(pairs, axis=0)
    report(f"with a checkpoint ({kept:.1f} s) / without ({plain:.1f} s)", kept / plain, "at most 1.02")


def test_time_on_two_dask_workers(report):
    pytest.importorskip("distributed")
    count = count_for(60)
    local = seconds(lambda: features(n_permutations=count))
    with loopback_cluster(2) as client:
        features(n_permutations=999, backend=client)  # the workers load their kernels
        remote = seconds(lambda: features(n_permutations=count, backend=client))
    report(
        f"speed of two one-thread workers ({remote:.1f} s) / two threads ({local:.1f} s)",
        local / remote,
        "at least 0.85",
    )


def test_time_of_ten_times_the_features(report):
    sizes = (100, 1000) if QUICK else (7000, 70_000)
    tables = [table(n_features=size, n_markers=size // 64) for size in sizes]
    few, many = (best_time(lambda data=data: features(*data), 0) for data in tables)
    report(f"{sizes[1]:,} features ({many:.2f} s) / {sizes[0]:,} ({few:.2f} s)", many / few, "at most 12")


def test_time_of_ten_times_the_permutations(report):
    counts = (99, 990) if QUICK else (5000, 50_000)
    few, many = (best_time(lambda count=count: features(n_permutations=count), 0) for count in counts)
    report(
        f"{counts[1]:,} permutations ({many:.2f} s) / {counts[0]:,} ({few:.2f} s)", many / few, "at most 12"
    )


@contextmanager
def watched(report, label, reference, n_bytes):
    """Report the most that NumPy and Python held at once, and the longest that Ctrl-C would have waited."""
    answered = [time.perf_counter()]
    handler = signal.signal(signal.SIGALRM, lambda *_: answered.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    tracemalloc.start()
    try:
        yield
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
    answered.append(time.perf_counter())
    report(f"{label}: peak ({peak / 1e9:.2f} GB) / {reference}", peak / n_bytes, "under 1")
    wait = max(later - earlier for earlier, later in pairwise(answered))
    report(
        f"{label}: longest wait of Ctrl-C, in a run of {answered[-1] - answered[0]:.0f} s", wait, "about 1 s"
    )


def test_memory_of_a_wide_memory_map(report, tmp_path):
    n_samples, n_features = (100, 5000) if QUICK else (2000, 200_000)
    rng, y, path = np.random.default_rng(0), np.arange(n_samples) % 2, tmp_path / "X.npy"
    try:
        mapped = np.lib.format.open_memmap(path, "w+", np.float32, (n_samples, n_features))
        for row, label in zip(mapped, y, strict=True):
            rng.standard_normal(dtype=np.float32, out=row)
            row[:100] += label
        with watched(report, f"{n_samples:,} x {n_features:,} float32 map, features", "2 GB", 2e9):
            features(mapped, y, n_permutations=99, checkpoint=tmp_path / "checkpoint")
    finally:
        path.unlink()


@pytest.mark.parametrize("test", [feature_test, model_test])
def test_memory_of_tall_data(test, report):
    X, y = table(5000, 20) if QUICK else table(100_000, 200)
    options = {"n_repeats": 1} if test is model_test else {}
    with watched(report, f"{len(X):,} x {X.shape[1]}, {test.__name__}", "an n x n matrix", 8 * len(X) ** 2):
        test(X, y, n_permutations=99, **OPTIONS, **options)

"""Checkpoints, Dask, scaling, and memory on large inputs."""

import signal
import time
import tracemalloc

import numpy as np
import pytest

from benchmarks.simulated import table
from benchmarks.timing import QUICK, best_time, seconds
from gpuperm import feature_test, model_test
from tests.execution.support import loopback_cluster

X, Y = table(n_features=200 if QUICK else 7068)
OPTIONS = {"random_state": 0, "backend": "cpu", "n_jobs": 2}


def features(X=X, y=Y, **options):
    return feature_test(X, y, **OPTIONS | options)


def count_for(duration):
    """A number of permutations that takes about that many seconds on two threads."""
    if QUICK:
        return 999
    few, many = (best_time(lambda count=count: features(n_permutations=count), 0) for count in (999, 9999))
    return round(9000 * duration / (many - few))


def test_checkpoints(record, tmp_path):
    count, names = count_for(5), iter("abc")

    def plain():
        return features(n_permutations=count)

    def kept():
        return features(n_permutations=count, checkpoint=tmp_path / next(names))

    times = [[seconds(plain), timer(kept)] for timer in (record.once, seconds, seconds)[: 1 if QUICK else 3]]
    without, with_one = np.min(times, axis=0)
    record.figure("Time with a checkpoint, over that without", with_one / without, at_most=1.02)


def test_two_dask_workers(record):
    pytest.importorskip("distributed")
    count = count_for(30)
    local = seconds(lambda: features(n_permutations=count))
    with loopback_cluster(2) as client:
        features(n_permutations=999, backend=client)  # the workers load their kernels
        remote = record.once(lambda: features(n_permutations=count, backend=client))
    label = f"Speed of two one-thread Dask workers over that of two threads, on a job of {local:.0f} s"
    record.figure(label, local / remote, at_least=0.85)


def test_ten_times_the_features(record):
    sizes = (100, 1000) if QUICK else (7000, 70_000)
    small, large = (table(n_features=size, n_markers=size // 64) for size in sizes)
    ratio = record.time(lambda: features(*large)) / best_time(lambda: features(*small))
    record.figure(f"Time for {sizes[1]:,} features over that for {sizes[0]:,}", ratio, at_most=12)


def test_ten_times_the_permutations(record):
    few, many = (99, 990) if QUICK else (5000, 50_000)
    ratio = record.time(lambda: features(n_permutations=many)) / best_time(
        lambda: features(n_permutations=few)
    )
    record.figure(f"Time for {many:,} permutations over that for {few:,}", ratio, at_most=12)


def watch(record, label, function):
    """Record the most that NumPy and Python held at once, and the longest that Ctrl-C would have waited."""
    answered = [time.perf_counter()]
    handler = signal.signal(signal.SIGALRM, lambda *_: answered.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    tracemalloc.start()
    try:
        record.once(function)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
    answered.append(time.perf_counter())
    record.figure(f"{label}: peak memory beyond X, GB", peak / 1e9)
    record.figure(f"{label}: longest wait of Ctrl-C, seconds", max(np.diff(answered)))


def test_memory_of_a_wide_memory_map(record, tmp_path):
    n_samples, n_features = (100, 5000) if QUICK else (2000, 200_000)
    rng, y, path = np.random.default_rng(0), np.arange(n_samples) % 2, tmp_path / "X.npy"
    try:
        mapped = np.lib.format.open_memmap(path, "w+", np.float32, (n_samples, n_features))
        for row, label in zip(mapped, y, strict=True):
            rng.standard_normal(dtype=np.float32, out=row)
            row[:100] += label
        label = f"`feature_test` of a {n_samples:,} x {n_features:,} float32 memory map"
        watch(record, label, lambda: features(mapped, y, n_permutations=99, checkpoint=tmp_path / "kept"))
    finally:
        path.unlink()


@pytest.mark.parametrize("test", [feature_test, model_test])
def test_memory_of_tall_data(record, test):
    X, y = table(5000, 20) if QUICK else table(100_000, 200)
    options = {"n_repeats": 1} if test is model_test else {}
    label = f"`{test.__name__}` of {len(X):,} x {X.shape[1]}"
    watch(record, label, lambda: test(X, y, n_permutations=99, **OPTIONS, **options))

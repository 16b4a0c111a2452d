import sys
import tracemalloc
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import numpy as np
import pytest

import gpuperm
from gpuperm.execution import machine
from gpuperm.resampling.counting import Tally
from gpuperm_kernels.cpu.device import CpuDevice
from tests.execution.support import CASES, assert_same, batches_of, data, plain, run


@contextmanager
def streaming(block_values):
    """Make a small matrix count as a large one."""
    with ExitStack() as stack:
        for module in [module for name, module in sys.modules.items() if name.startswith("gpuperm")]:
            for name in {"CHUNK_VALUES", "HELD_VALUES"} & vars(module).keys():
                stack.enter_context(patch.object(module, name, block_values))
        yield


def mapped(X, folder):
    np.save(folder / "X.npy", X.astype(np.float32))
    return np.load(folder / "X.npy", mmap_mode="r")


def peak_bytes(function):
    tracemalloc.start()
    try:
        with patch.object(CpuDevice, "__init__", return_value=None):  # it allocates, and never touches, 31 MB
            function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("case", CASES)
def test_a_streamed_memory_map_equals_the_array(case, tmp_path):
    X, y = data()
    X[[1, 5, 8], [0, 0, 20]], X[:, 30] = np.nan, 1
    expected = run(case, X)
    with streaming(100):
        assert_same(run(case, mapped(X, tmp_path), y), expected)


@pytest.mark.parametrize("case", ["fixed", "model"])
def test_a_memory_map_is_never_copied_whole(case, tmp_path, path):
    X, y = data(700, 18_000)
    X, options = mapped(X, tmp_path), {"n_permutations": 24, "checkpoint": path}
    if case == "model":
        options |= {"model": gpuperm.PLS(), "cv": 2, "n_repeats": 1}
    plain(case)
    with streaming(1 << 15), batches_of(1 << 15):
        assert peak_bytes(lambda: run(case, X, y, **options)) < X.nbytes


@pytest.mark.parametrize("case", ["fixed", "subset", "max_t", "model"])
def test_tall_data_needs_no_square_of_the_samples(case):
    X, y = data(20_000, 8)
    plain(case)
    assert peak_bytes(lambda: run(case, X, y, n_permutations=24)) < len(X) ** 2 / 4


@pytest.mark.parametrize("case", ["fixed", "model"])
def test_what_cannot_fit_is_refused_at_once_with_the_figure(case):
    X = np.broadcast_to(np.float32(0), (200_000, 200_000))
    with (
        patch.object(machine, "available_memory", lambda: 16e9),
        pytest.raises(
            ValueError, match=r"200,000 samples .* needs about [\d,.]+ GB .* 16\.0 GB is available"
        ),
    ):
        run(case, X, np.arange(len(X)) % 2)


def device_holding(n_values):
    shuffle = CpuDevice.shuffle

    def limited(device, rows, which, *others):
        if len(which) * rows.shape[1] > n_values:
            raise MemoryError("out of memory")
        return shuffle(device, rows, which, *others)

    return patch.object(CpuDevice, "shuffle", autospec=True, side_effect=limited)


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("case", CASES)
def test_batches_shrink_until_they_fit(case, n_jobs):
    expected, room = plain(case), 3000 if case == "model" else 10_000
    with device_holding(room) as shuffle:
        assert_same(run(case, n_jobs=n_jobs), expected)
    assert any(len(call.args[2]) * call.args[1].shape[1] > room for call in shuffle.call_args_list)


def test_a_batch_that_never_fits_is_reported():
    with device_holding(0), pytest.raises(ValueError, match="smallest batch does not fit"):
        run("fixed")


def test_half_recorded_counts_are_neither_used_nor_saved(path):
    with (
        patch.object(Tally, "_quantiles", side_effect=MemoryError),
        pytest.raises(ValueError, match="Memory"),
    ):
        run("fixed", checkpoint=path)
    assert_same(run("fixed", checkpoint=path), plain("fixed"))

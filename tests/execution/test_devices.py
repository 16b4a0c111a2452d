"""Which device does what, with pretend GPUs."""

import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

import gpuperm
from benchmarks.simulated import table
from gpuperm.execution import backends, run
from gpuperm.execution.rates import Rates
from gpuperm.resampling import screening
from gpuperm_kernels.columns import HeldColumns
from gpuperm_kernels.cuda.device import CudaDevice
from tests.kernels import cuda_on_host

H100, RTX_4090, LAPTOP = Rates(55e12, 50e12), Rates(1.2e12, 55e12), Rates(0.05e12, 1.5e12)


@pytest.fixture
def card(monkeypatch):
    """Call it with the rates of a card, which then sits beside CPU threads of 100 GFLOP/s."""
    pytest.importorskip("cupy")
    from tests.kernels.pretend_gpu import PretendGpu

    def install(rates):
        def make(cupy, batch_flops, single_gain):
            install.made.append(PretendGpu())
            install.sizes = batch_flops, single_gain
            return install.made[-1]

        install.made, fault = [], lambda: None
        fault.cache_info = lambda: SimpleNamespace(currsize=1)
        monkeypatch.setattr(sys.modules["cupy"].cuda.runtime, "getDevice", lambda: 0)
        monkeypatch.setattr(backends, "_gpu_fault", fault)
        monkeypatch.setattr(backends, "gpu_rates", lambda number: rates)
        monkeypatch.setattr(backends, "thread_rates", lambda: Rates(1e11, 2e11))
        monkeypatch.setattr(backends, "CudaDevice", make)

    return install


@pytest.mark.parametrize(
    ("rates", "double", "single"), [(H100, "cuda", "cuda"), (RTX_4090, "cpu", "cuda"), (LAPTOP, "cpu", "cpu")]
)
def test_auto_takes_a_card_only_where_it_is_quicker(card, rates, double, single):
    card(rates)
    assert backends.choose_backend("auto", 1e15, 16).name == double
    assert backends.choose_backend("auto", 1e15, 16, single=True).name == single
    assert backends.choose_backend("auto", 1e8, 16, single=True).name == "cpu"
    assert backends.choose_backend("cuda", 1e8, 16).name == "cuda"
    batch_flops, single_gain = card.sizes
    assert batch_flops / rates.double == pytest.approx(backends.BATCH_SECONDS)
    assert batch_flops * single_gain / rates.single == pytest.approx(backends.BATCH_SECONDS)


def test_an_rtx_card_gets_the_float32_work_alone(card, monkeypatch):
    card(Rates(1e11, 55e12))
    monkeypatch.setattr(backends, "WARM_GPU_FLOPS", 0)
    monkeypatch.setattr(screening, "LEAST_FLOPS", 0)
    X, y = table(40, 100)
    on_card, on_cpu = (
        gpuperm.feature_test(X, y, n_permutations=499, random_state=0, backend=name)
        for name in ("auto", "cpu")
    )
    assert on_card.settings["backend"] == "cuda"
    np.testing.assert_array_equal(on_card.p_value, on_cpu.p_value)
    assert gpuperm.model_test(X, y, n_permutations=19).settings["backend"] == "cpu"


@pytest.mark.parametrize(("status", "error"), [(2, MemoryError), (700, cuda_on_host.DriverError)])
def test_the_drivers_lack_of_memory_frees_the_pool_and_shrinks_the_batch(status, error):
    def kernel(*arguments):
        raise cuda_on_host.DriverError(status)

    device, released = CudaDevice(cuda_on_host.cupy), []
    device.release = lambda: released.append(True)
    with pytest.raises(error):
        device._launch(kernel, 1, 32, (), ())
    assert bool(released) == (error is MemoryError)


class Counted(np.ndarray):
    """Counts the flops of the matrix products that it, and whatever is made from it, takes part in."""

    __module__, flops = "numpy", Counter()

    def __array_ufunc__(self, function, method, *inputs, out=(), **options):
        plain = [each.view(np.ndarray) if isinstance(each, Counted) else each for each in (*inputs, *out)]
        if out:
            options["out"] = tuple(plain[len(inputs) :])
        result = getattr(function, method)(*plain[: len(inputs)], **options)
        if function is np.matmul:
            Counted.flops["host"] += 2 * np.size(result) * np.shape(inputs[0])[-1]
        return out[0] if out else result.view(Counted) if isinstance(result, np.ndarray) else result


@pytest.mark.parametrize("test", [gpuperm.feature_test, gpuperm.model_test])
def test_a_default_call_stays_on_the_device(card, monkeypatch, test):
    from tests.kernels import pretend_gpu

    def counting(owner, name, count):
        function = getattr(owner, name)

        def call(*arguments, **options):
            flops.update(count(*arguments))
            return function(*arguments, **options)

        monkeypatch.setattr(owner, name, call)

    def product(left, right):
        return {"device": 2 * left.size * right.shape[-1]} if right.ndim > 1 else {}

    def refits(self, frame, batch, orders, plan):
        return {"device": 2 * frame.basis.size * len(batch.values) * orders.shape[1]} if is_pretend() else {}

    def is_pretend():
        return pretend_gpu.calls.get() > 0

    card(H100)
    flops, take, (X, y) = Counted.flops, HeldColumns.take, table(150, 3000, n_markers=20)
    flops.clear()
    monkeypatch.setattr(run, "PARALLEL_BLAS_FLOPS", 0)  # as for a large table
    monkeypatch.setattr(HeldColumns, "take", lambda *arguments: take(*arguments).view(Counted))
    counting(pretend_gpu.DeviceArray, "__matmul__", product)
    counting(pretend_gpu.CpuDevice, "refit_columns", refits)
    counting(np.linalg, "eigh", lambda gram: {"device" if is_pretend() else "host": 10 * len(gram) ** 3})
    counting(
        pretend_gpu.PretendGpu, "upload", lambda self, host: {"sent": host.size * isinstance(host, Counted)}
    )
    test(X, y, random_state=0, backend="cuda", n_jobs=1)
    assert flops["host"] < 0.05 * flops["device"]
    # X once; and the columns past the filter, with their coordinates.
    assert X.size <= flops["sent"] < 1.3 * X.size

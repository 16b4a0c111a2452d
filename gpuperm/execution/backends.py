"""Choosing between the CPU and a GPU."""

import os
from functools import cache

import joblib
import numpy as np

from gpuperm.inputs.options import check_choice
from gpuperm_kernels.column_refits import ColumnRefits
from gpuperm_kernels.columns import HeldColumns
from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.cpu.lanes import WIDTH
from gpuperm_kernels.cuda.device import CudaDevice
from gpuperm_kernels.device import Device
from gpuperm_kernels.observed import Observed
from gpuperm_kernels.pool import make_pool
from gpuperm_kernels.recipe import Recipe, Statistic
from gpuperm_kernels.response_refits import ResponseRefits
from gpuperm_kernels.spectrum import decompose

COLD_GPU_FLOPS = 1e11
"""Work per CPU thread beyond which a GPU repays loading CuPy and starting CUDA."""

WARM_GPU_FLOPS = 1e9
"""The same once this process has done so."""


def choose_backend(name: str, flops: float, n_threads: int = 1) -> Device:
    """The device for about that much work. Only "auto" may fall back to the CPU."""
    check_choice("backend", name, ("auto", "cpu", "cuda"))
    worthwhile = WARM_GPU_FLOPS if _gpu_fault.cache_info().currsize else COLD_GPU_FLOPS
    if name == "cpu" or (name == "auto" and (flops < worthwhile * n_threads or _gpu_fault())):
        return CpuDevice()
    if fault := _gpu_fault():
        raise ValueError(f'backend="cuda" cannot be used: {fault}')
    import cupy

    return CudaDevice(cupy)


def describe_backends() -> dict[str, str]:
    """A sentence on each back end: what it is, or why it cannot be used."""
    cpu = f"ready: {joblib.cpu_count()} threads, each with {WIDTH} refits side by side"
    if fault := _gpu_fault():
        return {"cpu": cpu, "cuda": f"not usable: {fault}"}
    import cupy

    gpu = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)
    return {
        "cpu": cpu,
        "cuda": f"ready: {gpu['name'].decode()}, {gpu['totalGlobalMem'] / 2**30:.0f} GiB",
    }


@cache
def _gpu_fault() -> str | None:
    try:
        import cupy
    except ModuleNotFoundError:
        return "CuPy is not installed. Install gpuperm with its cuda12 or cuda13 extra."
    except ImportError as error:
        return f"CuPy does not load ({str(error).strip()})."
    try:
        if cupy.cuda.runtime.getDeviceCount() == 0:
            return "no CUDA device was found."
        # The plain CuPy wheel lacks cuBLAS and cuSOLVER, and fails only when they are called.
        cupy.linalg.cholesky(cupy.eye(2) @ cupy.eye(2))
        return disagreement(CudaDevice(cupy))
    except Exception as error:  # the driver, NVRTC and each library raise their own kinds
        return f"CUDA does not work here ({type(error).__name__}: {str(error).strip()})."


if hasattr(os, "register_at_fork"):  # CUDA does not survive a fork
    os.register_at_fork(after_in_child=_gpu_fault.cache_clear)


def disagreement(device: Device) -> str | None:
    """Compare each of the device's kernels with the CPU's, on a few refits."""
    for (name, actual), expected in zip(
        _samples(device).items(), _samples(CpuDevice()).values(), strict=True
    ):
        if not np.allclose(actual, expected, rtol=1e-8, atol=0):
            return f"its {name} differ from the CPU's."
    return None


def _samples(device: Device) -> dict[str, np.ndarray]:
    rows = np.random.default_rng(0).standard_normal((41, 20))
    rows -= rows.mean(axis=1, keepdims=True)
    columns, members, firsts = HeldColumns(rows[1:]), np.arange(3), np.zeros(20, np.uint32)
    observed = Observed(columns, decompose(columns), rows[:1].T, Recipe(2, 1), firsts)
    positions, counters = device.upload(np.arange(20, dtype=np.int32)[None]), device.upload(members)
    orders = device.shuffle(positions, 0 * counters, counters, 1, device.upload(firsts))
    refits = ColumnRefits(make_pool(observed, members, Statistic.STUDENTIZED, refit_osc=True))
    responses = ResponseRefits(observed.spectrum.singular_values, 1, observed.recipe, Statistic.BETA_B)
    results = {
        "permutations": orders,
        "column refits": refits.fused(device, members, columns.take(members), orders),
        "response refits": responses.fused(device, device.upload(observed.fitted[None]))[1],
    }
    return {name: device.download(values) for name, values in results.items()}

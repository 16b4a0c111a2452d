"""Choosing between the CPU and a GPU."""

import os
import sys
from functools import cache

from gpuperm.execution.first_use import disagreement
from gpuperm.execution.machine import thread_count
from gpuperm.execution.rates import Rates, gpu_rates, thread_rates
from gpuperm.options import check_choice
from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.cuda.device import CudaDevice
from gpuperm_kernels.device import Device

COLD_GPU_FLOPS = 1e11
"""Work per CPU thread beyond which a GPU repays loading CuPy and starting CUDA."""

WARM_GPU_FLOPS = 1e9
"""The same once this process has done so."""

LEAST_ADVANTAGE = 2
"""A test keeps a GPU less busy than a CPU, so the GPU must multiply matrices this many times as fast."""

BATCH_SECONDS = 0.1


def choose_backend(name: str, flops: float, n_threads: int = 1, single: bool = False) -> Device:
    """The device for about that much work, in float32 if `single`. Only "auto" may fall back to the CPU."""
    check_choice("backend", name, ("auto", "cpu", "cuda"))
    worthwhile = WARM_GPU_FLOPS if _gpu_fault.cache_info().currsize else COLD_GPU_FLOPS
    if name == "cpu" or (name == "auto" and (flops < worthwhile * n_threads or _gpu_fault())):
        return CpuDevice()
    if fault := _gpu_fault():
        raise ValueError(f'backend="cuda" cannot be used: {fault}')
    import cupy

    rates = gpu_rates(cupy.cuda.runtime.getDevice())
    if name == "auto" and not is_quicker(rates, n_threads, single):
        return CpuDevice()
    return CudaDevice(cupy, BATCH_SECONDS * rates.double, rates.single / rates.double)


def is_quicker(gpu: Rates, n_threads: int, single: bool) -> bool:
    cpu = thread_rates()
    return (gpu.single / cpu.single if single else gpu.double / cpu.double) > LEAST_ADVANTAGE * n_threads


def count_gpus() -> int:
    """The usable ones."""
    return 0 if _gpu_fault() else sys.modules["cupy"].cuda.runtime.getDeviceCount()


def describe_backends() -> dict[str, str]:
    """A sentence on each back end: what it is and how fast, or why it cannot be used."""
    n_threads = thread_count(None)
    cpu = f"ready: {n_threads} threads, each at {_described(thread_rates())}"
    if fault := _gpu_fault():
        return {"cpu": cpu, "cuda": f"not usable: {fault}"}
    import cupy

    number = cupy.cuda.runtime.getDevice()
    gpu, rates = cupy.cuda.runtime.getDeviceProperties(number), gpu_rates(number)
    uses = [name for name in ("float64", "float32") if is_quicker(rates, n_threads, name == "float32")]
    verdict = f"uses it for large jobs in {' and '.join(uses)}" if uses else "prefers the CPU"
    size = f"{gpu['name'].decode()}, {gpu['totalGlobalMem'] / 2**30:.0f} GiB"
    return {"cpu": cpu, "cuda": f'ready: {size}, {_described(rates)}; "auto" {verdict}'}


def _described(rates: Rates) -> str:
    return f"{rates.double / 1e9:,.0f} GFLOP/s in float64 and {rates.single / 1e9:,.0f} in float32"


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

"""Choosing between the CPU and a GPU."""

import os
from functools import cache

import joblib

from gpuperm.execution.first_use import disagreement
from gpuperm.options import check_choice
from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.cpu.lanes import REGISTER_BYTES
from gpuperm_kernels.cuda.device import CudaDevice
from gpuperm_kernels.device import Device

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
    cpu = f"ready: {joblib.cpu_count()} threads, each with {REGISTER_BYTES // 4} refits side by side"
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

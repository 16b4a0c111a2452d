"""A device whose arrays are as strict as CuPy's, though they live on the host.

They refuse to mix with NumPy arrays or to be converted unasked, and have only functions and methods that CuPy
has, with arguments that CuPy takes. The fused loop and the shuffle are the CPU's.
"""

import inspect
import sys
import threading
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from types import ModuleType

import cupy
import numpy as np

from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.cuda.device import CudaDevice


def _host(value, strict=True):
    if isinstance(value, tuple | list):
        parts = [_host(part, strict) for part in value]
        return type(value)(*parts) if hasattr(value, "_fields") else type(value)(parts)
    if strict and isinstance(value, np.ndarray):
        raise TypeError("a host array was mixed with device arrays")
    return value.host if isinstance(value, DeviceArray) else value


def _device(value):
    if isinstance(value, tuple) and not all(isinstance(part, int) for part in value):
        return tuple(map(_device, value))
    return DeviceArray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


calls = ContextVar("calls", default=0)
"""How many of the device's functions are running, so that a test can tell its work from the host's."""


@contextmanager
def _on_device():
    token = calls.set(calls.get() + 1)
    try:
        yield
    finally:
        calls.reset(token)


def _strict(function, real=None):
    def call(*arguments, **options):
        with suppress(ValueError):  # compiled functions have no signature
            if inspect.isfunction(real):
                inspect.signature(real).bind(*arguments, **options)
        with _on_device():
            return _device(
                function(*_host(arguments), **{key: _host(value) for key, value in options.items()})
            )

    return call


class DeviceArray:
    __module__ = "pretend_cupy"

    def __init__(self, host):
        self.host = host

    def __array_ufunc__(self, function, method, *inputs, **options):
        """As in CuPy, NumPy's elementwise functions work on the device."""
        return _strict(getattr(function, method))(*inputs, **options)

    def __array__(self, *arguments, **options):
        raise TypeError("a device array was converted without a download")

    def __getattr__(self, name):
        if name.startswith("__") or not hasattr(cupy.ndarray, name):
            raise AttributeError(name)
        value = getattr(self.host, name)
        return _strict(value) if callable(value) else _device(value)

    def __iter__(self):
        return map(_device, self.host)


_BINARY = ["add", "sub", "mul", "truediv", "pow", "matmul", "and", "or", "xor"]
_OPERATORS = [
    "getitem",
    "setitem",
    "len",
    "bool",
    "float",
    "int",
    "neg",
    "invert",
    "lt",
    "le",
    "gt",
    "ge",
    "eq",
    "ne",
]
for _name in [*_OPERATORS, *(prefix + name for name in _BINARY for prefix in ("", "r", "i"))]:
    setattr(DeviceArray, f"__{_name}__", _strict(getattr(np.ndarray, f"__{_name}__")))


class _Namespace(ModuleType):
    def __init__(self, name, real, host):
        super().__init__(name)
        self._real, self._host = real, host

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        real, host = getattr(self._real, name), getattr(self._host, name)
        if name == "asarray":
            return lambda values, **options: DeviceArray(np.array(_host(values, False), **options))
        if isinstance(host, ModuleType):
            return _Namespace(name, real, host)
        return _strict(host, real) if callable(host) and not isinstance(host, type) else host


sys.modules["pretend_cupy"] = _Namespace("cupy", cupy, np)


class PretendGpu:
    """Arrays are moved, kept and counted by the real device's code."""

    name, batch_values, batch_flops, single_gain = "cuda", 1 << 22, 1e10, 2.0
    cupy, count, count_maxima = sys.modules["pretend_cupy"], CudaDevice.count, CudaDevice.count_maxima
    resident, columns, share = CudaDevice.resident, CudaDevice.columns, CudaDevice.share
    doubtful, studentize = CudaDevice.doubtful, CudaDevice.studentize
    _keep, _all_of = CudaDevice._keep, CudaDevice._all_of

    def __init__(self):
        self._kept, self._keeping = {}, threading.RLock()

    def free_bytes(self):
        return 1 << 32

    def upload(self, host):
        assert isinstance(host, np.ndarray)
        return DeviceArray(np.array(host, order="C"))

    def download(self, array):
        return array.host.copy()

    def __getattr__(self, name):
        return _strict(getattr(CpuDevice(), name))

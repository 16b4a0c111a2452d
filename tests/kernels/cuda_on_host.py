"""A stand-in for CuPy that builds the CUDA source with g++, so the real launch code runs with no GPU."""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np


@cache
def _build(source, name):
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "kernel.so")
        header = Path(__file__).with_suffix(".h")
        command = [
            "g++",
            "-std=c++17",
            "-O0",
            "-shared",
            "-fPIC",
            "-fno-gnu-unique",
            "-include",
            header,
            "-o",
            library,
        ]
        text = f"{source}\nEXPORT({name}, {'TEAM' if '#define TEAM' in source else 1})"
        subprocess.run([*command, "-x", "c++", "-"], input=text.encode(), check=True)
        return ctypes.CDLL(str(library))


def _kind(argument):
    if not isinstance(argument, np.ndarray):
        assert argument.itemsize == 8
        return "#"
    assert argument.flags.c_contiguous
    return argument.dtype.char if argument.dtype.kind == "f" else str(argument.itemsize)


class RawKernel:
    def __init__(self, source, name):
        self.library = _build(source, name)

    def __call__(self, grid, block, arguments):
        words = [ctypes.c_uint64(a.ctypes.data if isinstance(a, np.ndarray) else int(a)) for a in arguments]
        pointers = (ctypes.c_void_p * len(words))(*map(ctypes.addressof, words))
        outcome = self.library.launch(*grid, *block, pointers, "".join(map(_kind, arguments)).encode())
        assert outcome != 1, "the arguments do not match the kernel's parameters"
        assert outcome != 2, "a warp diverged at a shuffle"


class DriverError(Exception):
    def __init__(self, status):
        self.status = status


def _poisoned(shape, dtype=float):
    return np.full(shape, 1 << 30, dtype)


cupy = SimpleNamespace(
    **{name: value for name, value in vars(np).items() if name not in ("asarray", "empty")},
    asarray=np.array,
    asnumpy=np.array,
    empty=_poisoned,
    RawKernel=RawKernel,
    get_default_memory_pool=lambda: SimpleNamespace(free_bytes=lambda: 0, free_all_blocks=lambda: None),
    cuda=SimpleNamespace(
        runtime=SimpleNamespace(
            memGetInfo=lambda: (1 << 24, 1 << 24), getDevice=lambda: 0, setDevice=lambda number: None
        ),
        driver=SimpleNamespace(CUDADriverError=DriverError),
    ),
)

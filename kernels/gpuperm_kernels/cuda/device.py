"""A CUDA GPU as a device."""

import weakref
from importlib.resources import files
from typing import Any

import numpy as np

from gpuperm_kernels import limits
from gpuperm_kernels.arrays import Array
from gpuperm_kernels.plan import ColumnBatch, ColumnFrame, Plan
from gpuperm_kernels.recipe import Readout

BLOCK = 128
TEAM_ITEMS = 8
"""Coordinates per thread that a team is sized for: more mean fewer shuffles, but more registers."""
LEAST_BLOCKS = 3


def source(file_name: str, **definitions: object) -> str:
    header = "".join(f"#define {name} {value}\n" for name, value in definitions.items())
    return f"{header}#line 1\n{files(__package__).joinpath(file_name).read_text('utf-8')}"


def team_shape(size: int) -> tuple[int, int]:
    """Threads per refit, and coordinates per thread."""
    team = min(32, 1 << ((size - 1) // TEAM_ITEMS).bit_length())
    items = -(-size // team)
    return team, items if items <= 16 else -(-items // 8) * 8  # few distinct values, so few compilations


def fused_source(size: int, n_updates: int, n_responses: int, plan: Plan) -> str:
    team, items = team_shape(size)
    return source(
        "fused.cu",
        BLOCK=BLOCK,
        LEAST_BLOCKS=LEAST_BLOCKS,
        TEAM=team,
        ITEMS=items,
        N_UPDATES=n_updates,
        N_RESPONSES=n_responses,
        **{name.upper(): value for name, value in plan._asdict().items() if name != "n_kept"},
        **{statistic.name: statistic.value for statistic in Readout},
        **{name: value for name, value in vars(limits).items() if name.isupper()},
    )


class CudaDevice:
    """The current CUDA device of `cupy`, the module."""

    name = "cuda"
    batch_flops = 1e12

    def __init__(self, cupy: Any) -> None:
        self.cupy = cupy
        self.batch_values = min(1 << 27, cupy.cuda.runtime.memGetInfo()[0] // 256)
        self._resident: dict[int, Array] = {}
        self._kernels: dict[tuple[object, ...], Any] = {}

    def upload(self, host: np.ndarray) -> Array:
        return self.cupy.asarray(np.ascontiguousarray(host))

    def resident(self, host: np.ndarray) -> Array:
        if id(host) not in self._resident:
            self._resident[id(host)] = self.upload(host)
            weakref.finalize(host, self._resident.pop, id(host), None)
        return self._resident[id(host)]

    def download(self, array: Array) -> np.ndarray:
        return self.cupy.asnumpy(array)

    def shuffle(self, rows: Array, which: Array, counters: Array, key: int, stratum_starts: Array) -> Array:
        value = {"float64": "double", "int32": "int"}[rows.dtype.name]
        if (value,) not in self._kernels:
            self._kernels[value,] = self.cupy.RawKernel(source("shuffle.cu", VALUE=value), "shuffle")
        out = self.cupy.empty((len(stratum_starts), len(counters)), rows.dtype)
        self._launch(
            self._kernels[value,],
            len(counters),
            (rows, which, counters, stratum_starts, out),
            (key, *out.shape),
        )
        return out.T

    def count(
        self, values: Array, thresholds: np.ndarray, wanted: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        cupy = self.cupy
        reaches = cupy.abs(values) >= self.upload(thresholds[:, None])
        sums = [cupy.sum(part, axis=1, dtype=cupy.float64) for part in (reaches, values, values * values)]
        totals = self.download(cupy.stack(sums))
        tests = np.flatnonzero((totals[0] > 0) & (wanted > 0))
        if len(tests) == 0:
            return totals, np.empty((2, 0), np.int64)
        rows = reaches[self.upload(tests)]
        rows &= cupy.cumsum(rows, axis=1, dtype=cupy.int32) <= self.upload(
            wanted[tests, None].astype(np.int32)
        )
        row, draw = np.divmod(self.download(cupy.flatnonzero(rows)), values.shape[1])
        return totals, np.stack([tests[row], draw])

    def count_maxima(self, values: Array, thresholds: np.ndarray, largest: Array) -> np.ndarray:
        cupy, distance = self.cupy, 1
        maxima = cupy.maximum(cupy.abs(values), largest)
        while distance < len(maxima):  # CuPy has no maximum.accumulate
            maxima[distance:] = cupy.maximum(maxima[distance:], maxima[:-distance])
            distance *= 2
        largest[:] = maxima[-1]
        return self.download(cupy.count_nonzero(maxima >= self.upload(thresholds[:, None]), axis=1))

    def refit_columns(self, frame: ColumnFrame, batch: ColumnBatch, permutations: Array, plan: Plan) -> Array:
        (n_draws, n_samples), (n_responses, size) = permutations.shape, frame.fitted.shape
        kernel, team = self._fused("refit_columns", size, 2, n_responses, plan)
        permutations = self.cupy.ascontiguousarray(permutations)
        out = self.cupy.empty((len(batch.values), n_responses, n_draws))
        step = max(1, self.batch_values // (n_draws * n_samples))
        for first in range(0, len(out), step):
            values, *traits = (array[first : first + step] for array in batch)
            projected = self.cupy.take(values, permutations, axis=1).reshape(-1, n_samples) @ frame.basis.T
            arrays = (*frame[1:], *traits, projected, out[first : first + step])
            self._launch(
                kernel,
                len(projected) * team,
                arrays,
                (size, plan.n_kept, len(frame.cut_starts), len(frame.basis), len(values), n_draws),
            )
        return out

    def refit_responses(
        self, eigenvalues: Array, starts: Array, fitted: Array, ridges: Array, plan: Plan
    ) -> tuple[Array, Array]:
        n_responses, size, n_draws = fitted.shape
        kernel, team = self._fused("refit_responses", size, 0, n_responses, plan)
        vectors = self.cupy.empty((plan.n_orthogonal + plan.n_components, size, n_draws))
        loadings = self.cupy.empty((plan.n_components, n_responses, n_draws))
        self._launch(
            kernel,
            n_draws * team,
            (eigenvalues, starts, fitted, ridges, vectors, loadings),
            (size, plan.n_kept, n_draws),
        )
        return vectors, loadings

    def _fused(self, name: str, size: int, n_updates: int, n_responses: int, plan: Plan) -> tuple[Any, int]:
        key = name, team_shape(size), n_responses, plan._replace(n_kept=0)
        if key not in self._kernels:
            self._kernels[key] = self.cupy.RawKernel(fused_source(size, n_updates, n_responses, plan), name)
        return self._kernels[key], team_shape(size)[0]

    def _launch(
        self, kernel: Any, n_threads: int, arrays: tuple[Array, ...], numbers: tuple[int, ...]
    ) -> None:
        # A kernel sees only an address. Outputs are contiguous already, so they are never copied here.
        arguments = (*map(self.cupy.ascontiguousarray, arrays), *map(np.uint64, numbers))
        kernel((-(-n_threads // BLOCK),), (BLOCK,), arguments)

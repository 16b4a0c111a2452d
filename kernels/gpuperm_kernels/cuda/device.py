"""A CUDA GPU as a device."""

import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from gpuperm_kernels import formulas
from gpuperm_kernels.arrays import Array
from gpuperm_kernels.columns import Columns, in_chunks
from gpuperm_kernels.cuda.source import BLOCK, C_TYPES, WARP, Team, fused_source, source
from gpuperm_kernels.plan import ColumnBatch, ColumnFrame, Plan

ALIGNMENT = 8
"""cuBLAS is much quicker when the rows of its matrices are a multiple of this long."""

HELD_SHARE = 0.4
"""A matrix stays on the device if it takes less than this share of the free memory."""

DRIVER_OUT_OF_MEMORY = 2

_kernels: dict[tuple[object, ...], Any] = {}


class CudaDevice:
    """The current CUDA device of `cupy`, the module."""

    name = "cuda"

    def __init__(self, cupy: Any, batch_flops: float = 1e11, single_gain: float = 1.0) -> None:
        self.cupy, self.batch_flops, self.single_gain = cupy, batch_flops, single_gain
        self.number = cupy.cuda.runtime.getDevice()
        self.batch_values = min(1 << 27, self.free_bytes() // 256)
        self._kept: dict[int, Array] = {}
        self._keeping = threading.RLock()

    def activate(self) -> None:
        self.cupy.cuda.runtime.setDevice(self.number)

    def free_bytes(self) -> int:
        return self.cupy.cuda.runtime.memGetInfo()[0] + self.cupy.get_default_memory_pool().free_bytes()

    def upload(self, host: np.ndarray) -> Array:
        return self.cupy.asarray(np.ascontiguousarray(host))

    def resident(self, host: np.ndarray) -> Array:
        return self._keep(host, lambda: self.upload(host))

    def columns(self, columns: Columns, features: np.ndarray) -> Array:
        held = self._keep(columns, lambda: self._all_of(columns))
        return self.upload(columns.take(features)) if held is None else held[self.upload(features)]

    def _all_of(self, columns: Columns) -> Array | None:
        n_samples, n_features = columns.shape
        if 8 * n_samples * n_features > HELD_SHARE * self.free_bytes():
            return None
        held = self.cupy.empty((n_features, n_samples))

        def send(part: np.ndarray) -> None:
            self.activate()
            held[part[0] : part[-1] + 1] = self.upload(columns.take(part))

        in_chunks(send, np.arange(n_features), n_samples)
        return held

    def _keep(self, owner: object, make: Callable[[], Array]) -> Array:
        """What `make` gives, made once and kept for as long as the `owner` on the host lives."""
        if id(owner) not in self._kept:
            with self._keeping:
                if id(owner) not in self._kept:
                    self._kept[id(owner)] = make()
                    weakref.finalize(owner, _forget, weakref.ref(self), id(owner))
        return self._kept[id(owner)]

    def download(self, array: Array) -> np.ndarray:
        return self.cupy.asnumpy(array)

    def share(self, array: Array) -> np.ndarray:
        array = self.cupy.ascontiguousarray(array)
        host = self.download(array)
        self._keep(host, lambda: array)
        return host

    def shuffle(self, rows: Array, which: Array, counters: Array, key: int, stratum_starts: Array) -> Array:
        out = self.cupy.empty((len(stratum_starts), len(counters)), rows.dtype)
        arrays = rows, which, counters, stratum_starts, out
        self._launch(self._mover("shuffle", rows), len(counters), BLOCK, arrays, (key, *out.shape))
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

    def studentize(
        self, slopes: Array, squares: Array, pulls: Array, limits: tuple[float, float, float]
    ) -> Array:
        return formulas.studentized(slopes, squares, pulls, limits).astype(np.float64, copy=False)

    def doubtful(self, values: Array, thresholds: np.ndarray, margins: np.ndarray) -> np.ndarray:
        bounds = self.upload(np.stack([thresholds, margins])[..., None])
        return self.download(self.cupy.flatnonzero(formulas.is_doubtful(values, *bounds)))

    def count_maxima(self, values: Array, thresholds: np.ndarray, largest: Array) -> np.ndarray:
        cupy, distance = self.cupy, 1
        maxima = cupy.maximum(cupy.abs(values), largest)
        while distance < len(maxima):  # CuPy has no maximum.accumulate
            maxima[distance:] = cupy.maximum(maxima[distance:], maxima[:-distance])
            distance *= 2
        largest[:] = maxima[-1]
        return self.download(cupy.count_nonzero(maxima >= self.upload(thresholds[:, None]), axis=1))

    def refit_columns(self, frame: ColumnFrame, batch: ColumnBatch, permutations: Array, plan: Plan) -> Array:
        cupy, dtype = self.cupy, frame.basis.dtype
        (n_orders, n_draws, n_samples), (n_responses, size) = permutations.shape, frame.fitted.shape
        kernel, team = self._fused("refit_columns", size, dtype.name, 2, n_responses, plan)
        permutations = cupy.ascontiguousarray(permutations)
        basis = cupy.zeros([length + -length % ALIGNMENT for length in frame.basis.shape], dtype)
        basis[: len(frame.basis), :n_samples] = frame.basis
        out = cupy.empty((len(batch.values), n_responses, n_draws), dtype)
        step = max(1, self.batch_values // (n_draws * n_samples))
        for first in range(0, len(out), step):
            values, *traits = (array[first : first + step] for array in batch)
            orders = permutations if n_orders == 1 else permutations[first : first + step]
            projected = self._reordered(values, orders, basis.shape[1]) @ basis.T
            arrays = (*frame[1:], *traits, projected, out[first : first + step])
            sizes = (
                size,
                plan.n_kept,
                len(frame.cut_starts),
                len(frame.basis),
                len(basis),
                len(values),
                n_draws,
            )
            self._launch(kernel, len(projected) * team.n_threads, team.block, arrays, sizes)
        return out

    def _reordered(self, rows: Array, orders: Array, stride: int) -> Array:
        n_orders, n_draws, length = orders.shape
        out = self.cupy.empty((len(rows) * n_draws, stride), rows.dtype)
        sizes = length, stride, len(rows), n_draws, n_draws * (n_orders > 1)
        self._launch(self._mover("reorder", rows), len(out) * WARP, BLOCK, (rows, orders, out), sizes)
        return out

    def refit_responses(
        self, eigenvalues: Array, starts: Array, fitted: Array, ridges: Array, plan: Plan
    ) -> tuple[Array, Array]:
        n_responses, size, n_draws = fitted.shape
        kernel, team = self._fused("refit_responses", size, "float64", 0, n_responses, plan)
        vectors = self.cupy.empty((plan.n_orthogonal + plan.n_components, size, n_draws))
        loadings = self.cupy.empty((plan.n_components, n_responses, n_draws))
        arrays = eigenvalues, starts, fitted, ridges, vectors, loadings
        self._launch(kernel, n_draws * team.n_threads, team.block, arrays, (size, plan.n_kept, n_draws))
        return vectors, loadings

    def _fused(
        self, name: str, size: int, number_type: str, n_updates: int, n_responses: int, plan: Plan
    ) -> tuple[Any, Team]:
        team = Team.of(size, number_type)
        kind = team, number_type, n_updates, n_responses, plan._replace(n_kept=0)
        return self._compiled(name, kind, lambda: fused_source(*kind)), team

    def _mover(self, name: str, rows: Array) -> Any:
        value = C_TYPES[rows.dtype.name]
        return self._compiled(name, value, lambda: source("shuffle.cu", VALUE=value))

    def _compiled(self, name: str, kind: object, text: Callable[[], str]) -> Any:
        if (key := (self.cupy.RawKernel, name, kind)) not in _kernels:
            _kernels[key] = self.cupy.RawKernel(text(), name)
        return _kernels[key]

    def _launch(
        self, kernel: Any, n_threads: int, block: int, arrays: tuple[Array, ...], numbers: tuple[int, ...]
    ) -> None:
        # A kernel sees only an address. Outputs are contiguous already, so they are never copied here.
        arguments = (*map(self.cupy.ascontiguousarray, arrays), *map(np.uint64, numbers))
        try:
            kernel((-(-n_threads // block),), (block,), arguments)
        except self.cupy.cuda.driver.CUDADriverError as error:
            if error.status != DRIVER_OUT_OF_MEMORY:
                raise
            # The driver found no room for the threads' own memory, which CuPy's pool may be sitting on.
            self.release()
            raise MemoryError(str(error)) from None

    def release(self) -> None:
        self.cupy.get_default_memory_pool().free_all_blocks()


def _forget(device: "weakref.ref[CudaDevice]", key: int) -> None:
    if (alive := device()) is not None:
        del alive._kept[key]

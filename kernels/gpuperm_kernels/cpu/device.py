"""The CPU as a device. Each call uses one thread and releases the GIL."""

import numpy as np

from gpuperm_kernels.cpu.exceedances import count, count_maxima
from gpuperm_kernels.cpu.lanes import REGISTER_BYTES
from gpuperm_kernels.cpu.passes import doubtful, studentize
from gpuperm_kernels.cpu.refits import refit_columns, refit_responses
from gpuperm_kernels.cpu.shuffle import shuffle
from gpuperm_kernels.device import HostMemory
from gpuperm_kernels.plan import ColumnBatch, ColumnFrame, Plan

# glibc keeps freed blocks up to the size of the largest it has unmapped. Without this one, each batch
# would fault its arrays in anew, which can cost as much as the refits.
np.empty(31 << 20, np.uint8)


def _whole_lanes(count: int, dtype: np.dtype) -> int:
    return count + -count % (REGISTER_BYTES // dtype.itemsize)


def _chunk_length(n_samples: int, n_refits: int, dtype: np.dtype) -> int:
    """Refits per matrix product: enough to repay packing the basis, and for small n within the L2 cache."""
    longest = max(8, min(max(248, min(n_samples, 1000)), (1 << 22) // n_samples))
    n_chunks = -(-n_refits // longest)
    length = _whole_lanes(-(-n_refits // n_chunks), dtype)
    # A stride of 64 would map every row to the same cache sets.
    return _whole_lanes(length + (length % 64 == 0), dtype)


class CpuDevice(HostMemory):
    batch_flops, single_gain = 4e9, 2.0

    def shuffle(
        self, rows: np.ndarray, which: np.ndarray, counters: np.ndarray, key: int, stratum_starts: np.ndarray
    ) -> np.ndarray:
        out = np.empty((len(counters), len(stratum_starts)), rows.dtype)
        shuffle(rows, which, counters, np.uint64(key), stratum_starts, out)
        return out

    def count(
        self, values: np.ndarray, thresholds: np.ndarray, wanted: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        totals = np.zeros((3, len(values)))
        return totals, count(*map(self.upload, (values, thresholds, wanted)), totals)

    def studentize(
        self, slopes: np.ndarray, squares: np.ndarray, pulls: np.ndarray, limits: tuple[float, float, float]
    ) -> np.ndarray:
        out, limits = np.empty(slopes.shape), tuple(map(slopes.dtype.type, limits))
        studentize(slopes.ravel(), squares.ravel(), pulls.ravel(), limits, out.ravel())
        return out

    def doubtful(self, values: np.ndarray, thresholds: np.ndarray, margins: np.ndarray) -> np.ndarray:
        return doubtful(*map(self.upload, (values, thresholds, margins)))

    def count_maxima(self, values: np.ndarray, thresholds: np.ndarray, largest: np.ndarray) -> np.ndarray:
        counts = np.empty(len(values), np.int64)
        count_maxima(self.upload(values), self.upload(thresholds), largest, counts)
        return counts

    def refit_columns(
        self, frame: ColumnFrame, batch: ColumnBatch, permutations: np.ndarray, plan: Plan
    ) -> np.ndarray:
        (_, n_draws, n_samples), dtype = permutations.shape, frame.basis.dtype
        out = np.empty((len(batch.values), len(frame.fitted), _whole_lanes(n_draws, dtype)), dtype)
        length = _chunk_length(n_samples, len(out) * out.shape[2], dtype)
        scratch = np.zeros((length, n_samples), dtype), np.empty((len(frame.basis), length), dtype)
        permutations = self.upload(permutations)
        cut_starts = frame.cut_starts if plan.cuts else None
        refit_columns(frame, batch, permutations, plan, cut_starts, (0.0,) * len(frame.fitted), scratch, out)
        return out[..., :n_draws]

    def refit_responses(
        self, eigenvalues: np.ndarray, starts: np.ndarray, fitted: np.ndarray, ridges: np.ndarray, plan: Plan
    ) -> tuple[np.ndarray, np.ndarray]:
        n_responses, size, n_draws = fitted.shape
        padded = _whole_lanes(n_draws, fitted.dtype)
        if padded > n_draws:
            fitted = np.concatenate([fitted, np.repeat(fitted[..., :1], padded - n_draws, axis=2)], axis=2)
            ridges = np.concatenate([ridges, np.repeat(ridges[-1], padded - n_draws)])
        vectors = np.empty((plan.n_orthogonal + plan.n_components, size, padded))
        loadings = np.empty((plan.n_components, n_responses, padded))
        refit_responses(
            eigenvalues,
            starts,
            np.ascontiguousarray(fitted),
            ridges,
            plan,
            (0.0,) * n_responses,
            vectors,
            loadings,
        )
        return vectors[..., :n_draws], loadings[..., :n_draws]

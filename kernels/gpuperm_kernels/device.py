"""What the CPU and a GPU each provide. Everything else is written once, on top of this."""

from typing import Protocol

import numpy as np

from gpuperm_kernels.arrays import Array
from gpuperm_kernels.columns import Columns
from gpuperm_kernels.plan import ColumnBatch, ColumnFrame, Plan


class Memory(Protocol):
    """Where arrays are kept and multiplied."""

    name: str

    batch_values: int
    """How many numbers the arrays of one batch should hold."""

    def activate(self) -> None:
        """Make this the device of the calling thread."""

    def release(self) -> None:
        """Give back the memory that no array is using."""

    def upload(self, host: np.ndarray) -> Array: ...

    def resident(self, host: np.ndarray) -> Array:
        """Like `upload`, but an array that never changes is sent only once."""

    def columns(self, columns: Columns, features: np.ndarray) -> Array:
        """`columns.take(features)`, here. A GPU keeps the whole matrix, if it has room."""

    def download(self, array: Array) -> np.ndarray: ...

    def share(self, array: Array) -> np.ndarray:
        """Like `download`, but `resident` of the result need not send it back."""


class HostMemory:
    """That of the CPU. Unlike its `Device`, it does not load Numba."""

    name = "cpu"
    batch_values = 1 << 20

    def activate(self) -> None:
        pass

    def release(self) -> None:
        pass

    def upload(self, host: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(host)

    resident = upload

    def columns(self, columns: Columns, features: np.ndarray) -> np.ndarray:
        return columns.take(features)

    def download(self, array: np.ndarray) -> np.ndarray:
        return array

    def share(self, array: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(array)


HOST = HostMemory()


class Device(Memory, Protocol):
    batch_flops: float
    """The float64 work in one batch: enough to hide its overhead, and little enough to answer Ctrl-C."""

    single_gain: float
    """How many times as much work it does in float32."""

    def shuffle(self, rows: Array, which: Array, counters: Array, key: int, stratum_starts: Array) -> Array:
        """(k, n): rows[which[k]], shuffled by draw counters[k] within its strata."""

    def count(
        self, values: Array, thresholds: np.ndarray, wanted: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Summarise `values` (tests, draws) on the host.

        Returns totals (3, tests): how many reach the test's threshold in size, their sum, and that of their
        squares. And hits (2, k), in order: the test and the draw of the first `wanted` that reach it.
        """

    def studentize(
        self, slopes: Array, squares: Array, pulls: Array, limits: tuple[float, float, float]
    ) -> Array:
        """`formulas.studentized` of arrays of one shape and number type, as float64."""

    def doubtful(self, values: Array, thresholds: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """The flat places in `values` (tests, draws) for which `formulas.is_doubtful` holds, in order."""

    def count_maxima(self, values: Array, thresholds: np.ndarray, largest: Array) -> np.ndarray:
        """For each test, in how many draws the largest size so far reaches its threshold.

        `largest` (draws,) is that of the tests before these, and is updated.
        """

    def refit_columns(self, frame: ColumnFrame, batch: ColumnBatch, permutations: Array, plan: Plan) -> Array:
        """(columns, responses, draws) statistics in the frame's number type; NaN where unsettled.

        `permutations` is (1, draws, n), or (columns, draws, n) if each column has its own.
        """

    def refit_responses(
        self, eigenvalues: Array, starts: Array, fitted: Array, ridges: Array, plan: Plan
    ) -> tuple[Array, Array]:
        """Fit responses (q, r, draws) on a diagonal kernel, each with its ridge (draws,).

        Returns vectors (n_orthogonal + k, r, draws), the orthogonal scores and then for each component
        its dual vector (BETA_A), its direction (VIP) or its score; and loadings (k, q, draws), NaN
        where a refit did not settle. Scores are those that X alone gives, which a ridge shrinks.
        """

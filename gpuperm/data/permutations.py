"""Where permutations come from. Permutation i depends on the seed and i alone."""

import math
import secrets
from dataclasses import dataclass
from enum import IntEnum
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import gammaln

from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.cpu.arrangements import arrangements
from gpuperm_kernels.cpu.device import CpuDevice
from gpuperm_kernels.device import Device

MOST_ENUMERATED = 10**9


class Stream(IntEnum):
    """Independent uses of one seed. Stored checkpoints rely on these numbers."""

    RESPONSE = 0
    COLUMN = 1
    SUBSET = 2
    FOLDS = 3
    GROUP_ROWS = 4


def make_seed(random_state: Any) -> int:
    if random_state is None:
        return secrets.randbits(32)
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(4), "little")
    if not isinstance(random_state, Integral) or int(random_state) < 0:
        raise ValueError(
            "random_state must be None, a whole number of at least 0 or a NumPy generator, not "
            f"{random_state!r}."
        )
    return int(random_state)


class Shuffles:
    """Random permutations within strata."""

    count = 0

    def __init__(self, seed: int, stream: Stream, stratum_starts: np.ndarray) -> None:
        self.key = int(np.random.SeedSequence([seed, stream]).generate_state(1, np.uint64)[0])
        self.stratum_starts = stratum_starts
        self.positions = np.arange(len(stratum_starts), dtype=np.int32)

    def rearrange(self, device: Device, values: np.ndarray, start: int, stop: int) -> Array:
        """(stop - start, n): `values` under each of those permutations."""
        rows = device.upload(values[None])
        xp = namespace(rows)
        which = xp.zeros(stop - start, dtype=xp.int64)
        return self.shuffle(device, rows, which, xp.arange(start, stop, dtype=xp.int64))

    def shuffle(self, device: Device, rows: Array, which: Array, counters: Array) -> Array:
        return device.shuffle(rows, which, counters, self.key, device.resident(self.stratum_starts))

    def on_host(self, start: int, stop: int) -> np.ndarray:
        return self.rearrange(CpuDevice(), self.positions, start, stop)


@dataclass(frozen=True)
class Arrangements:
    """Each of the `count` distinct arrangements of values with the ties `codes`, the given one included."""

    codes: np.ndarray
    stratum_starts: np.ndarray
    count: int

    def rearrange(self, device: Device, values: np.ndarray, start: int, stop: int) -> Array:
        # Large steps through the list make its beginning, which gives the null interval, a fair sample.
        stride = round(self.count * (math.sqrt(5) - 1) / 2)
        while math.gcd(stride, self.count) != 1:
            stride += 1
        ranks = np.arange(start, stop, dtype=np.int64) * stride % self.count
        return device.upload(values[arrangements(self.codes, self.stratum_starts, ranks)])


def tie_codes(values: np.ndarray) -> np.ndarray:
    """Equal rows get equal codes."""
    return np.unique(values, axis=0, return_inverse=True)[1].reshape(-1).astype(np.int64)


Permutations = Shuffles | Arrangements


def permuted_columns(
    device: Device, permutations: Permutations, columns: np.ndarray, start: int, stop: int
) -> list[Array]:
    """Each of the `columns` (samples x columns) under those permutations, as samples x draws."""
    return [permutations.rearrange(device, column, start, stop).T for column in columns.T]


@dataclass(frozen=True)
class Strata:
    """Runs of positions within which values may be exchanged. That of position i begins at `starts[i]`."""

    starts: np.ndarray

    @classmethod
    def of(cls, sorted_labels: np.ndarray) -> "Strata":
        return cls(np.searchsorted(sorted_labels, sorted_labels).astype(np.uint32))

    @classmethod
    def single(cls, size: int) -> "Strata":
        return cls(np.zeros(size, np.uint32))

    def shuffles(self, seed: int, stream: Stream) -> Shuffles:
        return Shuffles(seed, stream, self.starts)

    def count_arrangements(self, rows: np.ndarray) -> np.ndarray:
        """The distinct arrangements of each row (m, n): exact up to 1e9, and at most 1e300."""
        ordered = np.take_along_axis(
            rows, np.lexsort((rows, np.broadcast_to(self.starts, rows.shape))), axis=1
        )
        positions = np.arange(rows.shape[1])
        is_new = (np.diff(ordered, axis=1, prepend=np.nan) != 0) | (positions == self.starts)
        place_in_tie = positions - np.maximum.accumulate(np.where(is_new, positions, 0), axis=1)
        sizes = np.unique(self.starts, return_counts=True)[1]
        logs = gammaln(sizes + 1).sum() - np.log1p(place_in_tie).sum(axis=1)
        return np.round(np.exp(np.minimum(logs, 690)))

    def count_response_arrangements(self, responses: np.ndarray) -> float:
        """Of the rows of `responses`."""
        return float(self.count_arrangements(tie_codes(responses)[None].astype(float))[0])


def resolution_sentence(smallest_p: float, count: float, is_design: bool, consequence: str) -> str:
    """Why p can be no smaller: the design has only `count` arrangements, or only so many were drawn."""
    cause = (
        f"This design has only {count:,.0f} arrangements of y"
        if is_design
        else f"There are only {count:,.0f} permutations"
    )
    remedy = "More samples would lower it." if is_design else "Raise n_permutations."
    return f"{cause}, so the smallest attainable p-value is {smallest_p:.2g}, and {consequence}. {remedy}"

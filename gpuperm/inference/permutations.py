"""Where permutations come from. Permutation i depends on the seed and i alone.

Strata are contiguous: `firsts[i]` is the first position of the stratum that holds position i.
"""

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

ENUMERATED = 100_000
"""Under n_permutations="auto", designs with up to this many arrangements are enumerated."""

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


def stratum_firsts(sorted_strata: np.ndarray) -> np.ndarray:
    return np.searchsorted(sorted_strata, sorted_strata).astype(np.uint32)


class Shuffles:
    """Random permutations within strata."""

    count = 0

    def __init__(self, seed: int, stream: Stream, firsts: np.ndarray) -> None:
        self.key = int(np.random.SeedSequence([seed, stream]).generate_state(1, np.uint64)[0])
        self.firsts = firsts
        self.positions = np.arange(len(firsts), dtype=np.int32)

    def rearrange(self, device: Device, values: np.ndarray, start: int, stop: int) -> Array:
        """(stop - start, n): `values` under each of those permutations."""
        rows = device.upload(values[None])
        xp = namespace(rows)
        which = xp.zeros(stop - start, dtype=xp.int64)
        return self.shuffle(device, rows, which, xp.arange(start, stop, dtype=xp.int64))

    def shuffle(self, device: Device, rows: Array, which: Array, counters: Array) -> Array:
        return device.shuffle(rows, which, counters, self.key, device.resident(self.firsts))

    def on_host(self, start: int, stop: int) -> np.ndarray:
        return self.rearrange(CpuDevice(), self.positions, start, stop)


@dataclass(frozen=True)
class Arrangements:
    """Each of the `count` distinct arrangements of values with the ties `codes`, the given one included."""

    codes: np.ndarray
    firsts: np.ndarray
    count: int

    def rearrange(self, device: Device, values: np.ndarray, start: int, stop: int) -> Array:
        # Large steps through the list make its beginning, which gives the null interval, a fair sample.
        stride = round(self.count * (math.sqrt(5) - 1) / 2)
        while math.gcd(stride, self.count) != 1:
            stride += 1
        ranks = np.arange(start, stop, dtype=np.int64) * stride % self.count
        return device.upload(values[arrangements(self.codes, self.firsts, ranks)])


def tie_codes(values: np.ndarray) -> np.ndarray:
    """Equal rows get equal codes."""
    return np.unique(values, axis=0, return_inverse=True)[1].reshape(-1).astype(np.int64)


def count_arrangements(rows: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """The distinct arrangements of each row (m, n) within the strata: exact up to 1e9, at most 1e300."""
    ordered = np.take_along_axis(rows, np.lexsort((rows, np.broadcast_to(firsts, rows.shape))), axis=1)
    positions = np.arange(rows.shape[1])
    is_new = (np.diff(ordered, axis=1, prepend=np.nan) != 0) | (positions == firsts)
    place_in_tie = positions - np.maximum.accumulate(np.where(is_new, positions, 0), axis=1)
    logs = gammaln(np.unique(firsts, return_counts=True)[1] + 1).sum() - np.log1p(place_in_tie).sum(axis=1)
    return np.round(np.exp(np.minimum(logs, 690)))


def response_permutations(
    responses: np.ndarray, firsts: np.ndarray, seed: int, most_enumerated: int
) -> tuple[Shuffles | Arrangements, float]:
    """The permutations of y, and how many distinct ones there are."""
    codes = tie_codes(responses)
    count = float(count_arrangements(codes[None].astype(float), firsts)[0])
    if count <= min(most_enumerated, MOST_ENUMERATED):
        return Arrangements(codes, firsts, int(count)), count
    return Shuffles(seed, Stream.RESPONSE, firsts), count

"""The tables that every row is timed on."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.simulated import table
from benchmarks.timing import QUICK

SHAPES = ["20x50", "40x1000", "110x512", "183x109", "127x7068", "500x500", "5000x200", "1000x20000"]
PUBLIC = [
    "selwood",
    "gasoline",
    "corn_m5",
    "nir_temperature",
    "sacurine",
    "leukemia",
    "colon",
    "srbct",
    "mtbls79",
]
NAMES = ["20x50"] if QUICK else SHAPES + PUBLIC
MAIN = "40x200" if QUICK else "127x7068"


@dataclass(frozen=True, eq=False)
class Data:
    """X and one response. The other responses and designs are made up from those."""

    name: str
    X: np.ndarray
    y: np.ndarray

    @cached_property
    def three_responses(self):
        noise = np.random.default_rng(1).standard_normal((len(self.y), 3))
        known = np.column_stack([self.y, self.X[:, :2]])
        return known / known.std(axis=0) + noise / 2

    @cached_property
    def three_classes(self):
        return np.array(["a", "b", "c"])[self.three_responses[:, 0].argsort().argsort() * 3 // len(self.y)]

    @cached_property
    def batches(self):
        return np.random.default_rng(2).permutation(len(self.y)) % 2

    @cached_property
    def subjects(self):
        """About four samples each, with different responses."""
        return np.argsort(self.y, kind="stable").argsort() % (len(self.y) // 4)

    @property
    def rank(self):
        return min(len(self.X) - 1, self.X.shape[1])


def simulated(name):
    return Data(name, *table(*map(int, name.split("x"))))


def public(name, shared: Path):
    """With the first response, classes as numbers, and gaps filled: the peers take none."""
    from tests.public_data import load

    X, known = load(shared, name)
    y = known.iloc[:, 0]
    y = y if y.dtype.kind == "f" else y == y.iloc[0]
    return Data(name, np.ascontiguousarray(X.fillna(X.min() / 2), float), y.to_numpy(float))

"""What `prepare` knows and the prepared values no longer show: their scale, gaps and normalising factors.

It travels in the DataFrame's `attrs`, which pandas also hands on to tables of other values. So it is tied to
checksums of the rows and columns, and applies only where those still match.
"""

import base64
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

_KEY = "gpuperm"

FILTERED = {"in_blanks": "too high in the blanks", "unstable_in_qcs": "too variable in the QCs"}
"""The statuses of the features that a quality filter took out, and what each means."""


@dataclass(frozen=True)
class History:
    """Each part is None where it is not known.

    measured_as : ``"linear"``, ``"log2"``, or ``"other"`` for values whose ratios mean nothing.
    n_missing, status : per feature, as measured.
    dilutions, is_empty : per sample. The first is what normalising divided it by.
    undetected : samples x features. What was missing as measured, or a 0 that has no logarithm.
    is_prepared : whether `prepare` changed the values. A drift correction leaves them as if measured.
    """

    measured_as: str | None = None
    n_missing: np.ndarray | None = None
    status: np.ndarray | None = None
    dilutions: np.ndarray | None = None
    is_empty: np.ndarray | None = None
    undetected: np.ndarray | None = None
    is_prepared: bool = False

    def attach(self, X: pd.DataFrame) -> None:
        """As JSON text, because pandas copies `attrs` in every operation and writes them to Parquet."""
        rows, columns = _checksums(X.to_numpy())
        record = {**vars(self), "rows": rows, "columns": columns, "samples": X.index.map(str).tolist()}
        if self.undetected is not None:
            bits = np.packbits(self.undetected).tobytes() if self.undetected.any() else b""
            record["undetected"] = base64.b64encode(bits).decode()
        X.attrs[_KEY] = json.dumps(record, default=np.ndarray.tolist)

    @classmethod
    def of(cls, X: Any, values: np.ndarray) -> "History":
        """For a prepared table, some of its rows, or some of its columns. `values` are those of X."""
        if not isinstance(X, pd.DataFrame) or _KEY not in X.attrs or values.dtype != np.float64:
            return cls()
        record = json.loads(X.attrs[_KEY])
        rows, columns = map(_places, _checksums(values), (record["rows"], record["columns"]))
        if rows is None and columns is None:
            return cls()
        if rows is None and X.index.map(str).tolist() == record["samples"]:
            rows = np.arange(len(values))

        def part(name: str, places: np.ndarray | None) -> np.ndarray | None:
            return None if places is None or record[name] is None else np.array(record[name])[places]

        per_feature = part("n_missing", columns), part("status", columns)
        per_sample, undetected = (part("dilutions", rows), part("is_empty", rows)), None
        if rows is not None and columns is not None and record.get("undetected") is not None:
            undetected = _unpacked(record["undetected"], len(record["rows"]), len(record["columns"]))
            undetected = undetected.take(rows, axis=0).take(columns, axis=1)
        return cls(
            record["measured_as"], *per_feature, *per_sample, undetected, record.get("is_prepared", True)
        )


def looks_prepared(X: Any) -> bool:
    """Whether `prepare` returned X, or the table that X was made from. It reads no value."""
    return isinstance(X, pd.DataFrame) and '"is_prepared": true' in X.attrs.get(_KEY, "")


def _unpacked(text: str, n_rows: int, n_columns: int) -> np.ndarray:
    if not text:
        return np.zeros((n_rows, n_columns), bool)
    bits = np.unpackbits(np.frombuffer(base64.b64decode(text), np.uint8), count=n_rows * n_columns)
    return bits.view(bool).reshape(n_rows, n_columns)


def _checksums(values: np.ndarray) -> tuple[list[int], list[int]]:
    """Of each row and of each column. Sums of the bits are exact, and do not depend on the order."""
    bits = values.view(np.uint64)
    return bits.sum(axis=1).tolist(), bits.sum(axis=0).tolist()


def _places(checksums: list[int], known: list[int]) -> np.ndarray | None:
    if checksums == known:
        return np.arange(len(known))
    places = {checksum: place for place, checksum in enumerate(known)}
    return np.array([places[checksum] for checksum in checksums]) if places.keys() >= set(checksums) else None

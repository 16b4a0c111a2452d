"""The state of a run, and the file that lets it resume.

The file is a NumPy .npz archive without pickles: `header`, a JSON text with the format, the seed, the
settings, a digest of the data and the names of the arrays; and those arrays, named `section/field`.
"""

import glob
import hashlib
import json
import os
import secrets
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np

from gpuperm.execution.migration import from_format_1

FORMAT = "gpuperm checkpoint"
VERSION = 2

LEAST_INTERVAL = 1.0
SAVING_SHARE = 0.01
"""Saves are spaced so that they take at most this share of the run's time."""

Section = dict[str, np.ndarray]


class CheckpointError(ValueError):
    """A run's work cannot be kept or resumed, which says nothing of whether the test suits the data."""


def digest(arrays: Iterable[np.ndarray]) -> str:
    state = hashlib.sha256()
    for array in arrays:
        state.update(np.ascontiguousarray(array, dtype="<f8").data)
    return state.hexdigest()


class Checkpoint:
    """Sections of arrays that hold all that a run has done. With no path they are never written."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        if not isinstance(path, str | os.PathLike | None):
            raise ValueError(f"checkpoint must be the path of a file, or None, not {path!r}.")
        self.path = None if path is None else Path(path).expanduser()
        self.header: dict[str, Any] = {}
        self.sections: dict[str, Section] = {}
        self._save_at = 0.0
        if self.path is not None and os.path.lexists(self.path):
            self._read(self.path)

    def claim(
        self,
        seed: int,
        settings: dict[str, Any],
        data: Callable[[], str],
        count: int | None,
        earlier_data: Callable[[], str] | None,
    ) -> None:
        """Tie the checkpoint to this run, or refuse one of another. A fixed `count` may only grow.

        With `earlier_data`, the counts of format 1 follow another rule, and are dropped.
        """
        if self.path is None:
            return
        is_outdated = earlier_data is not None and self.header.get("version") == 1
        header = {
            "format": FORMAT,
            "version": VERSION,
            "seed": seed,
            "settings": settings,
            "data": data(),
            "count": count,
            "earlier_defaults": self.header.get("earlier_defaults", {}),
            "recounted": is_outdated or self.header.get("recounted", False),
            "finished": not is_outdated
            and bool(self.header.get("finished"))
            and self.header["count"] == count,
        }
        compared = header | {"data": earlier_data()} if earlier_data is not None and is_outdated else header
        if self.header and (differences := _differences(self.header, compared)):
            raise self._refusal(f"is from another run: {'; '.join(differences)}")
        if is_outdated:
            self.sections.clear()
        self.header = header
        self.save()  # finds a bad path before the work starts
        for leftover in self.path.parent.glob(f".{glob.escape(self.path.name)}.{'[0-9a-f]' * 8}.partial"):
            with suppress(OSError):
                leftover.unlink()

    def section(self, name: str, fresh: Callable[[], Section]) -> Section:
        if name not in self.sections:
            self.sections[name] = fresh()
        return self.sections[name]

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Every change to a section goes in here: Ctrl-C waits until it is whole, and a save may follow."""
        try:
            with nullcontext() if self.path is None else _interrupts_deferred():
                yield
        except MemoryError:  # unlike a batch, half a change cannot be tried again
            raise CheckpointError(
                "Memory ran out while counts were recorded. Free some, and run again."
            ) from None
        if time.monotonic() >= self._save_at:
            self.save()

    @contextmanager
    def keeping_work(self) -> Iterator[None]:
        """Save at the end, and on Ctrl-C."""
        try:
            yield
        except KeyboardInterrupt:
            self.save()
            raise
        self.header["finished"] = True
        self.save()

    def save(self) -> None:
        if self.path is None:
            return
        started = time.monotonic()
        arrays: dict[str, Any] = {
            f"{name}/{field}": array
            for name, section in self.sections.items()
            for field, array in section.items()
        }
        partial = self.path.with_name(f".{self.path.name}.{secrets.token_hex(4)}.partial")
        try:
            with partial.open("wb") as file:
                np.savez(file, header=json.dumps(self.header | {"arrays": list(arrays)}), **arrays)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.path)
        except OSError as error:
            kept = " The last checkpoint there is whole." if os.path.exists(self.path) else ""
            raise CheckpointError(
                f"Cannot write the checkpoint {self.path}: {error.strerror}.{kept}"
            ) from None
        finally:
            with suppress(OSError):
                partial.unlink()
        now = time.monotonic()
        self._save_at = now + max(LEAST_INTERVAL, (now - started) / SAVING_SHARE)

    def _read(self, path: Path) -> None:
        if not path.is_file() or not os.access(path, os.R_OK):
            raise self._refusal("is not a file that can be read")
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                is_whole = archive.zip is not None and archive.zip.testzip() is None
                arrays = dict(archive) if is_whole else {}
            self.header = json.loads(str(arrays.pop("header")))
            is_ours, is_newer = self.header["format"] == FORMAT, self.header["version"] > VERSION
            is_ours &= is_newer or (
                self.header["arrays"] == list(arrays)
                and self.header.keys() >= {"seed", "data", "count", "finished"}
                and "test" in self.header["settings"]
            )
        except Exception:  # zipfile, zlib, NumPy and json each raise their own kinds
            is_ours = False
        if not is_ours:
            raise self._refusal("is damaged, or is not a gpuperm checkpoint")
        if is_newer:
            raise self._refusal(f"has format {self.header['version']}, from a newer gpuperm")
        for key, array in arrays.items():
            name, _, field = key.rpartition("/")
            self.sections.setdefault(name, {})[field] = array
        if self.header["version"] == 1:
            from_format_1(self.header, self.sections)

    def _refusal(self, reason: str) -> CheckpointError:
        return CheckpointError(
            f"The checkpoint {self.path} {reason}. It was left as it is; name another file, or remove it."
        )


def _differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """Why the run with the `new` header cannot go on from the `old`."""
    theirs, ours = ({"random_state": header["seed"], **header["settings"]} for header in (old, new))
    if ours["test"] != theirs["test"]:
        return [f"it belongs to the {theirs['test']} test"]
    differences = [f"{key} was {theirs.get(key)!r}" for key in ours if ours[key] != theirs.get(key)]
    # An unfinished run holds early draws of features that a higher count might filter out.
    is_raised = old["finished"] and old["count"] and (new["count"] or 0) > old["count"]
    if new["count"] != old["count"] and not is_raised:
        differences.append(
            f"n_permutations was {old['count'] or 'auto'}; only a finished run's fixed count can be raised"
        )
    if not differences and new["data"] != old["data"]:
        return ["the data, response, blocks, groups, covariates or folds differ"]
    return differences


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread() or not callable(
        signal.getsignal(signal.SIGINT)
    ):
        yield
        return
    caught: list[Any] = []
    handler: Any = signal.signal(signal.SIGINT, lambda *details: caught.append(details))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if caught:
        handler(*caught[0])

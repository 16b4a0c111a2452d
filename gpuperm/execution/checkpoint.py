"""The state of a run, and the file that lets it resume.

Format 1 is a NumPy .npz archive without pickles: `header`, a JSON text with the format, the seed, the
settings and a digest of the data; and arrays named `section/field`.
"""

import hashlib
import json
import os
import signal
import threading
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

FORMAT = "gpuperm checkpoint"
VERSION = 1

LEAST_INTERVAL = 1.0
SAVING_SHARE = 0.01
"""Of the run's time: the slower a save, the longer until the next."""

Section = dict[str, np.ndarray]


def digest(arrays: Iterable[np.ndarray]) -> str:
    state = hashlib.sha256()
    for array in arrays:
        state.update(np.ascontiguousarray(array, dtype="<f8").data)
    return state.hexdigest()


class Checkpoint:
    """Sections of arrays that hold all that a run has done. With no path they are never written."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self.path = None if path is None else Path(path)
        self.header: dict[str, Any] = {}
        self.sections: dict[str, Section] = {}
        self._save_at = 0.0
        if self.path is not None and self.path.exists():
            self._read(self.path)

    def claim(self, seed: int, settings: dict[str, Any], data: Callable[[], str], count: int | None) -> None:
        """Tie the checkpoint to this run, or refuse one of another. A fixed `count` may only grow."""
        if self.path is None:
            return
        header = {
            "format": FORMAT,
            "version": VERSION,
            "seed": seed,
            "settings": settings,
            "data": data(),
            "count": count,
        }
        if old := self.header:
            ours, theirs = ({"random_state": side["seed"], **side["settings"]} for side in (header, old))
            differences = [f"{key} was {theirs.get(key)!r}" for key in ours if ours[key] != theirs.get(key)]
            if ours["test"] != theirs["test"]:
                differences = [f"it belongs to the {theirs['test']} test"]
            elif (count is None) != (old["count"] is None) or (count or 0) < (old["count"] or 0):
                differences.append(
                    f"n_permutations was {old['count'] or 'auto'}, and only a fixed count can be raised"
                )
            if not differences and header["data"] != old["data"]:
                differences = ["the data, response, blocks, groups or folds differ"]
            if differences:
                raise self._refusal(f"is from another run: {'; '.join(differences)}")
        self.header = header
        self.save()  # finds a bad path before the work starts

    def section(self, name: str, fresh: Callable[[], Section]) -> Section:
        if name not in self.sections:
            self.sections[name] = fresh()
        return self.sections[name]

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Every change to a section goes in here: Ctrl-C waits until it is whole, and a save may follow."""
        if self.path is None:
            yield
            return
        with _interrupts_deferred():
            yield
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
        partial = self.path.with_name(f".{self.path.name}.partial")
        try:
            with partial.open("wb") as file:
                np.savez(file, header=json.dumps(self.header), **arrays)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.path)
        except OSError as error:
            kept = " The last checkpoint there is whole." if self.path.exists() else ""
            raise ValueError(f"Cannot write the checkpoint {self.path}: {error.strerror}.{kept}") from None
        finally:
            if partial.is_file():
                partial.unlink()
        now = time.monotonic()
        self._save_at = now + max(LEAST_INTERVAL, (now - started) / SAVING_SHARE)

    def _read(self, path: Path) -> None:
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                arrays = dict(archive)
            self.header = json.loads(str(arrays.pop("header")))
            is_ours, version = self.header["format"] == FORMAT, self.header["version"]
        except (OSError, ValueError, KeyError, TypeError, EOFError, NotImplementedError, zipfile.BadZipFile):
            is_ours = False
        if not is_ours:
            raise self._refusal("is damaged, or is not a gpuperm checkpoint")
        if version > VERSION:
            raise self._refusal(f"has format {version}, from a newer gpuperm")
        for key, array in arrays.items():
            name, _, field = key.rpartition("/")
            self.sections.setdefault(name, {})[field] = array

    def _refusal(self, reason: str) -> ValueError:
        return ValueError(
            f"The checkpoint {self.path} {reason}. It was left as it is; name another file, or remove it."
        )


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

"""Locks, and the hidden folders in which a save prepares its files.

A staging folder is locked while its save lives. It holds the files to come in `new` and, from when the
save begins to change the results, the earlier files in `old`.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

LOCK, NEW, OLD = ".gpuperm-lock", "new", "old"
PATIENCE = 600.0
"""The seconds to wait for another save."""
_PREFIX = ".gpuperm-"


@contextmanager
def locked(folder: Path, patience: float | None = None) -> Iterator[None]:
    """Keep other processes and threads out. The system frees the lock of a process that is killed."""
    try:
        lock = FileLock(folder / LOCK).acquire(PATIENCE if patience is None else patience)
    except Timeout:
        raise ValueError(
            f"Another program is still saving to {folder}. Let it finish, or choose another folder."
        ) from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows refuses, and there filelock removes it
                (folder / LOCK).unlink()


@contextmanager
def staging_in(place: Path) -> Iterator[Path]:
    """A fresh staging folder. It stays only if a change to the results was neither finished nor undone."""
    staging = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=place))
    try:
        with locked(staging):
            (staging / NEW).mkdir()
            yield staging
    finally:
        if not (staging / OLD).exists():
            shutil.rmtree(staging, ignore_errors=True)


def stagings(place: Path) -> list[Path]:
    """The staging folders in `place`. A save makes `new` once it has its lock, so none is caught unlocked."""
    found = []
    for path in place.glob(f"{_PREFIX}{'?' * 8}"):
        with suppress(OSError):
            content = set(os.listdir(path))
            if content & {NEW, OLD} and content <= {LOCK, NEW, OLD} and not path.is_symlink():
                found.append(path)
    return found


def clear(place: Path, *, replaced: bool) -> None:
    """Remove the staging folders that no save is using.

    One with `old` tells whose files lie in `place`, and is kept until those have been `replaced`.
    """
    for staging in stagings(place):
        with suppress(ValueError, OSError):  # it is in use, or is another user's
            with locked(staging, patience=0):
                is_spent = replaced or not (staging / OLD).exists()
            if is_spent:
                shutil.rmtree(staging)

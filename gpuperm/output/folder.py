"""Put a run's files into a folder, all or none, and leave the user's own files alone."""

import json
import os
import shutil
import tempfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from gpuperm.figures import KINDS

ARCHIVE, SUMMARY, REPORT, FIGURES = "result.npz", "run.json", "report.html", "figures"
_OUR_NAMES = (
    ARCHIVE,
    SUMMARY,
    REPORT,
    "features.csv",
    "model.csv",
    "comparison.csv",
    "frequencies.csv",
    *(f"{FIGURES}/{kind}.{extension}" for kind in (*KINDS, "frequencies") for extension in ("svg", "png")),
)
_STAGING_PREFIX = ".gpuperm-"


def check_folder(folder: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Raise ValueError unless results can be written to `folder`. Leaves nothing behind."""
    folder = Path(folder).expanduser()
    try:
        for target in (folder, folder / FIGURES):
            nearest = next(path for path in (target, *target.absolute().parents) if os.path.lexists(path))
            if not nearest.is_dir():
                raise ValueError(
                    f"Cannot write to {folder}: {nearest} is not a folder. Choose another folder."
                )
            os.rmdir(tempfile.mkdtemp(prefix=_STAGING_PREFIX, dir=nearest))
        taken = [name for name in _OUR_NAMES if (folder / name).exists()]
    except OSError as error:
        raise ValueError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error
    if blocking := [name for name in taken if (folder / name).is_dir()]:
        raise ValueError(f"Cannot write to {folder}: its {blocking[0]} is a folder. Choose another folder.")
    if taken and not overwrite:
        raise ValueError(
            f"{folder} already holds results ({taken[0]}). Choose another folder, or replace them with "
            "overwrite=True (--overwrite on the command line)."
        )


def write_files(folder: str | os.PathLike[str], files: Mapping[str, bytes], overwrite: bool) -> None:
    """Write `files`, keyed by their paths inside `folder`, in place of those of any earlier run."""
    check_folder(folder, overwrite)
    folder = Path(folder).expanduser().resolve()
    is_new = not folder.exists()
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            prefix=_STAGING_PREFIX, dir=folder.parent if is_new else folder
        ) as scratch:
            staged = Path(scratch, "new")
            (staged / FIGURES).mkdir(parents=True)
            for name, content in files.items():
                with open(staged / name, "wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
            if is_new:
                staged.rename(folder)
            else:
                _swap_in(folder, staged, files.keys(), backup=Path(scratch, "old"))
    except OSError as error:
        raise ValueError(
            f"Could not write the results to {folder} ({error}). Close any of its files that another program "
            "has open, free some space, or choose another folder."
        ) from error


def _swap_in(folder: Path, staged: Path, names: Collection[str], backup: Path) -> None:
    """Replace each file in one step, so that the archive is whole at every moment; undo all on a failure."""
    stale = [name for name in _earlier_files(folder) if name not in names]
    (backup / FIGURES).mkdir(parents=True)
    (folder / FIGURES).mkdir(exist_ok=True)
    touched = []
    try:
        for name in [*stale, *names]:
            with suppress(FileNotFoundError):
                shutil.copy2(folder / name, backup / name)
            touched.append(name)
            if name in stale:
                (folder / name).unlink(missing_ok=True)
            else:
                os.replace(staged / name, folder / name)
    except BaseException:
        for name in touched:
            with suppress(OSError):  # the file that refused the change is still the old one
                if (backup / name).exists():
                    os.replace(backup / name, folder / name)
                else:
                    (folder / name).unlink()
        raise


def _earlier_files(folder: Path) -> list[str]:
    """What an earlier run wrote, by its own list; without one, whatever bears one of our names."""
    try:
        listed = json.loads((folder / SUMMARY).read_bytes())["files"]
        return [name for name in _OUR_NAMES if name in listed]
    except (OSError, ValueError, KeyError, TypeError):
        return list(_OUR_NAMES) if (folder / ARCHIVE).exists() else []

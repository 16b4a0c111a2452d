"""Put a run's files into a folder, all or none, and leave the user's own files alone."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path

from gpuperm.output.figures import FEATURE_KINDS, MODEL_KINDS, SET_KINDS
from gpuperm.output.ownership import SUMMARY, Record
from gpuperm.output.staging import LOCK, NEW, OLD, clear, locked, staging_in, stagings

File = str | os.PathLike[str]

ARCHIVE, REPORT, FIGURES = "result.npz", "report.html", "figures"


def _figure_files(kinds: Iterable[str]) -> list[str]:
    return [f"{FIGURES}/{kind}.{extension}" for kind in kinds for extension in ("svg", "png")]


_OF_THE_SAMPLES = ("sample_checks.csv", "feature_checks.csv", *_figure_files(["pca", "outliers"]))
_OF_THE_PREDICTOR = (
    "predictor.npz",
    "test_predictions.csv",
    "test_measures.csv",
    *_figure_files(["test_set"]),
)
_OF_EVERY_TEST = (ARCHIVE, SUMMARY, REPORT, *_OF_THE_SAMPLES)
_NAMES = {
    "features": (*_OF_EVERY_TEST, "features.csv", "overall.csv", *_figure_files(FEATURE_KINDS)),
    "model": (
        *_OF_EVERY_TEST,
        "model.csv",
        "predictions.csv",
        "scores.csv",
        *_figure_files(MODEL_KINDS),
        *_OF_THE_PREDICTOR,
    ),
    "sets": (*_OF_EVERY_TEST, "sets.csv", *_figure_files(SET_KINDS)),
    "comparison": (ARCHIVE, SUMMARY, "comparison.csv", "frequencies.csv", *_figure_files(["frequencies"])),
}
_OUR_NAMES = tuple(dict.fromkeys(name for names in _NAMES.values() for name in names))
RESERVED = (*_OUR_NAMES, FIGURES, LOCK)
"""Every path in the folder that a save may need."""


def check_folder(
    folder: File,
    overwrite: bool = False,
    *,
    tests: Iterable[str] = ("features", "model"),
    inputs: Collection[File] = (),
) -> None:
    """Raise ValueError unless results can be written to `folder`. Leaves nothing behind.

    Parameters
    ----------
    tests
        What will be saved: any of ``"features"``, ``"model"``, ``"sets"`` and ``"comparison"``.
    inputs
        The files that the run reads, which are never replaced.
    """
    folder = Path(folder).expanduser()
    if unknown := set(tests := list(tests)) - _NAMES.keys():
        raise ValueError(f"There is no test {min(unknown)!r}. Give a list of some of {', '.join(_NAMES)}.")
    try:
        _check_writable(folder)
        with locked(folder) if folder.exists() else nullcontext():  # a save half done would mislead
            _to_replace(folder, [name for test in tests for name in _NAMES[test]], overwrite, inputs)
    except OSError as error:
        raise ValueError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error


def write_files(
    folder: File, files: Mapping[str, bytes], overwrite: bool, inputs: Collection[File] = ()
) -> None:
    """Write `files`, keyed by their paths inside `folder`, in place of those of any earlier run."""
    folder = Path(folder).expanduser()
    try:
        _check_writable(folder)
        folder = folder.resolve()
        folder.parent.mkdir(parents=True, exist_ok=True)
        clear(folder.parent, replaced=False)
        if not folder.exists() and _create(folder, files):
            return
        with locked(folder):
            earlier = _to_replace(folder, files, overwrite, inputs)
            clear(folder, replaced=False)
            with staging_in(folder) as staging:
                _stage(staging / NEW, files)
                _swap_in(folder, staging, earlier, files)
            clear(folder, replaced=True)
    except OSError as error:
        raise ValueError(
            f"Could not write the results to {folder} ({error}). Close any of its files that another program "
            "has open, free some space, or choose another folder."
        ) from error


def is_same_file(one: File, other: File) -> bool:
    """Whether both exist and are one file, under any name or link."""
    try:
        return os.path.samefile(os.path.expanduser(one), os.path.expanduser(other))
    except OSError:
        return False


def _check_writable(folder: Path) -> None:
    for target in (folder, folder / FIGURES):
        nearest = next(path for path in (target, *target.absolute().parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise ValueError(f"Cannot write to {folder}: {nearest} is not a folder. Choose another folder.")
        tempfile.TemporaryFile(dir=nearest).close()


def _to_replace(folder: Path, names: Collection[str], overwrite: bool, inputs: Collection[File]) -> list[str]:
    """The files of earlier runs, which must go before `names` are written; ValueError if any may not."""
    # A save that was killed has left the run.json of both its runs in its staging folder.
    killed = [staging for staging in stagings(folder) if (staging / OLD).exists()]
    places = [folder, *(staging / part for staging in killed for part in (NEW, OLD))]
    records = [record for place in places if (record := Record.read(place / SUMMARY))]
    concerned = set(names).union(*(record.names for record in records))
    taken = [name for name in _OUR_NAMES if name in concerned and os.path.lexists(folder / name)]
    for name in taken:
        if (folder / name).is_dir():
            raise ValueError(f"Cannot write to {folder}: its {name} is a folder. Choose another folder.")
        if any(is_same_file(folder / name, file) for file in inputs):
            raise ValueError(
                f"This run reads {folder / name}, which writing to {folder} would destroy. "
                "Choose another folder for the results."
            )
    if foreign := [name for name in taken if not any(record.wrote(folder, name) for record in records)]:
        raise ValueError(
            f"{folder} already holds files that gpuperm did not write, or that were changed since: "
            f"{', '.join(foreign)}. They are never replaced. Choose another folder, or move them away."
        )
    if taken and not overwrite:
        raise ValueError(
            f"{folder} already holds results ({taken[0]}). Choose another folder, or replace them with "
            "overwrite=True (--overwrite on the command line)."
        )
    return taken


def _stage(staged: Path, files: Mapping[str, bytes]) -> None:
    (staged / FIGURES).mkdir()
    for name, content in files.items():
        with open(staged / name, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())


def _create(folder: Path, files: Mapping[str, bytes]) -> bool:
    """Make the whole folder in one step. False if another save made it first."""
    with staging_in(folder.parent) as staging:
        _stage(staging / NEW, files)
        try:
            (staging / NEW).rename(folder)
        except OSError:
            if not folder.is_dir():
                raise
            return False
    return True


def _swap_in(folder: Path, staging: Path, earlier: Collection[str], names: Collection[str]) -> None:
    """Move the earlier files out, then the new ones in, so that not even a kill mixes two runs.

    run.json leaves first and comes last, and the archive is exchanged in one step between the two.
    """
    new, old = staging / NEW, staging / OLD
    leaving = sorted(earlier, key=lambda name: (name != SUMMARY, name == ARCHIVE))
    coming = sorted(names, key=lambda name: (name == SUMMARY, name != ARCHIVE))
    (old / FIGURES).mkdir(parents=True)
    try:
        (folder / FIGURES).mkdir(exist_ok=True)
        for name in leaving:
            if name == ARCHIVE and name in names:
                shutil.copy2(folder / name, old / name)
            else:
                os.replace(folder / name, old / name)
        for name in coming:
            os.replace(new / name, folder / name)
    except BaseException:
        with suppress(OSError):  # what cannot be put back stays in `old`, as after a kill
            for name in reversed(coming):
                if not (new / name).exists():
                    os.replace(folder / name, new / name)
            for name in reversed(leaving):
                if not (folder / name).exists():
                    os.replace(old / name, folder / name)
            shutil.rmtree(old)
        raise

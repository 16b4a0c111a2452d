"""A folder with a spectrum in each file, as instruments save them: JCAMP-DX, or two columns of text."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gpuperm.tables.arrays import matrix_layout
from gpuperm.tables.cells import EMPTY, NUMBER, TEXT
from gpuperm.tables.export import Export
from gpuperm.tables.fields import Fields
from gpuperm.tables.inclusion import names_in
from gpuperm.tables.jcamp import read_jcamp
from gpuperm.tables.layout import Layout, Request
from gpuperm.tables.naming import as_argument, listing
from gpuperm.tables.refusals import is_jcamp, refuse_by_content, refuse_by_name
from gpuperm.tables.source import Source
from gpuperm.tables.variables import is_monotone

_TEXT = {".csv", ".tsv", ".txt", ".dat", ".asc", ".dpt", ".xy", ".prn"}
_JCAMP = {".jdx", ".dx", ".jcm", ".jcamp"}
_SAME_POSITION = 0.01  # of a step
_LEAST_SHARED = 0.9  # of the usual range


@dataclass(frozen=True)
class SpectrumFile:
    path: Path
    x: np.ndarray
    y: np.ndarray
    units: str = ""


def layout(source: Source, request: Request) -> Layout:
    files = [
        path for path in source.path.iterdir() if path.is_file() and not path.name.startswith((".", "~$"))
    ]
    files = [path for path in files if request.sheet_path is None or not path.samefile(request.sheet_path)]
    files.sort(
        key=lambda path: [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path.name)]
    )
    ignored = set(names_in(request.ignore, [path.stem for path in files]))
    wanted = [path for path in files if path.stem not in ignored]
    # An instrument may save each spectrum in two forms, and a folder may hold notes.
    suffixes = Counter(path.suffix.lower() for path in wanted if path.suffix.lower() in _TEXT | _JCAMP)
    suffix = max(suffixes, key=lambda suffix: (suffixes[suffix], suffix in _JCAMP), default=None)
    alike = _JCAMP if suffix in _JCAMP else {suffix}
    read = (_read(source.sibling(path)) for path in wanted if path.suffix.lower() in alike)
    spectra = [spectrum for spectrum in read if spectrum is not None]
    if not spectra:
        _refuse(source.path, wanted)

    notes: list[str] = []
    axis, values = _on_one_axis(spectra, notes)
    name = source.path.resolve().name
    found = matrix_layout(name, values, _headers(axis), {}, source.spelling, request)
    found.fields.grid.notes.extend(notes)
    used = {spectrum.path for spectrum in spectra}
    left_out = {
        "Files passed over": [path.name for path in wanted if path not in used],
        "Files left out on request": [path.stem for path in files if path.stem in ignored],
    }
    samples = [spectrum.path.stem for spectrum in spectra]
    return replace(found, samples=samples, left_out=left_out, may_hold_metadata=False)


def _refuse(folder: Path, files: list[Path]) -> None:
    for path in files[:20]:
        refuse_by_name(path)
        with open(path, "rb") as file:
            refuse_by_content(path, file.read(1000))
    raise ValueError(
        f"{folder} holds no spectra as JCAMP-DX or as two columns of text. For a table, name its file."
    )


def _read(source: Source) -> SpectrumFile | None:
    """None for a file that holds no spectrum, such as a list of samples."""
    path = source.path
    content = path.read_bytes()
    if not content.strip():
        return None
    found: SpectrumFile | None
    if is_jcamp(content):
        found = SpectrumFile(path, *read_jcamp(path, content, _leave_out(path)))
    else:
        found = _two_columns(source)
    if found is not None and (len(found.x) < 2 or not is_monotone(found.x) or not np.isfinite(found.x).all()):
        raise ValueError(f"The axis of {path.name} does not run one way. {_leave_out(path)}")
    return found


def _two_columns(source: Source) -> SpectrumFile | None:
    """The rows from the first pair of numbers to the last. Instruments write remarks above and below."""
    grid = source.grid
    is_number, is_filled = grid.kinds == NUMBER, grid.kinds != EMPTY
    pairs = np.flatnonzero((is_number.sum(axis=1) > 1) & (is_number == is_filled).all(axis=1))
    if not len(pairs):
        return None
    numeric = np.flatnonzero(is_number[pairs].any(axis=0))
    if len(numeric) > 2:
        raise ValueError(
            f"{grid.name} has {len(numeric)} columns of numbers, not 2. {_leave_out(source.path)}"
        )
    # The first and the last points may lack their values, and are still points.
    off_axis = np.r_[-1, np.flatnonzero(~is_number[:, numeric[0]]), len(is_number)]
    rows = np.arange(off_axis[off_axis < pairs[0]].max() + 1, off_axis[off_axis > pairs[-1]].min())
    points = Fields(grid, rows[is_filled[rows].any(axis=1)], numeric, ["axis", "value"])
    if points.has_text.any():
        i, j = np.argwhere(points.kinds == TEXT)[0].tolist()
        raise ValueError(
            f"{points.place(i, j)}: '{points.text(i, j)}' is not a number. {_leave_out(source.path)}"
        )
    return SpectrumFile(source.path, *points.numbers.T)


def _leave_out(path: Path) -> str:
    return f"Export it again, or leave it out with --ignore {as_argument(path.stem)}."


def _on_one_axis(spectra: list[SpectrumFile], notes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The axis that most files have, and the samples x points matrix on it."""
    kinds = [(len(each.x), each.x.min(), each.x.max(), each.units) for each in spectra]
    usual = spectra[kinds.index(Counter(kinds).most_common(1)[0][0])]
    axis, steps = usual.x, np.abs(np.diff(usual.x))
    values, moved = np.empty((len(spectra), len(axis))), []
    for row, each in zip(values, spectra, strict=True):
        x, y = (
            (each.x, each.y)
            if (each.x[0] < each.x[-1]) == (axis[0] < axis[-1])
            else (each.x[::-1], each.y[::-1])
        )
        if each.units and usual.units and each.units != usual.units:
            raise ValueError(
                f"{each.path.name} is {each.units}, but {usual.path.name} is {usual.units}. "
                f"{_leave_out(each.path)}"
            )
        if len(x) == len(axis) and np.abs(x - axis).max() <= _SAME_POSITION * steps.min():
            row[:] = y
            continue
        shared = min(x.max(), axis.max()) - max(x.min(), axis.min())
        # A list of peaks has gaps, across which nothing can be interpolated.
        has_gaps = any(gaps.max() > 5 * np.median(gaps) for gaps in (steps, np.abs(np.diff(x))))
        if has_gaps or shared < _LEAST_SHARED * np.ptp(axis):
            raise ValueError(
                f"{each.path.name} has {len(x):,} points from {x[0]:g} to {x[-1]:g}, but "
                f"{usual.path.name} has {len(axis):,} from {axis[0]:g} to {axis[-1]:g}. "
                f"{_leave_out(each.path)}"
            )
        row[:] = np.interp(axis, np.sort(x), y[np.argsort(x)], np.nan, np.nan)
        moved.append(each)
    covered = np.ones(len(axis), dtype=bool)
    for each in moved:
        covered &= (axis >= each.x.min()) & (axis <= each.x.max())
    if moved:
        notes.append(
            f"The axes differ, so {listing([each.path.name for each in moved], 4)} were interpolated "
            f"linearly to that of {usual.path.name}. Points that not all spectra reach were left out: "
            f"{np.sum(~covered)}."
        )
    return axis[covered], values[:, covered]


def _headers(axis: np.ndarray) -> list[str]:
    """Positions with no more digits than their spacing needs."""
    decimals = max(4, 3 - int(np.log10(np.abs(np.diff(axis)).min(initial=1))))
    return [np.format_float_positional(position, decimals, trim="-") for position in axis]


EXPORT = Export("a folder of spectra", layout, kinds=("folder",))

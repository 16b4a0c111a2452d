"""One spectrum from a JCAMP-DX file. nmrglue parses the records and unpacks the compressed forms."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from gpuperm.tables.refusals import refusing_damage

_MOST_POINTS = 10_000_000
_DATA_LINE = re.compile(rb"^[ \t]*[-+.\d][^$\r\n]*", re.MULTILINE)
_REPEAT_COUNT = re.compile(rb"[S-Zs]\d{7}")


def read_jcamp(path: Path, content: bytes, remedy: str) -> tuple[np.ndarray, np.ndarray, str]:
    """The axis, the values, and the units of both."""
    from nmrglue.fileio import jcampdx

    data = content.partition(b"(X++(")[2].partition(b"\n##")[0]
    if any(_REPEAT_COUNT.search(line) for line in _DATA_LINE.findall(data)):
        raise ValueError(f"{path.name} repeats one value past the limit of {_MOST_POINTS:,}. {remedy}")
    with refusing_damage(path, remedy), warnings.catch_warnings(action="ignore"):
        # An NMR spectrum comes back unpacked, and any other kind among the file's blocks.
        records, y = jcampdx.read(str(path))
        blocks = [block for key, found in records.items() if key.startswith("_datatype") for block in found]
        spectra = [records] * (y is not None) + [
            block for block in blocks if {"XYDATA", "XYPOINTS"} & set(block)
        ]
        if len(spectra) == 1 and "FID" not in spectra[0].get("DATATYPE", [""])[0]:
            return _spectrum(spectra[0], y)
    held = f"{len(spectra)} spectra" if len(spectra) > 1 else "no spectrum (a peak table or an FID, perhaps)"
    raise ValueError(f"{path.name} holds {held}, but a file must hold one. {remedy}")


def _spectrum(block: dict[str, Any], y: Any) -> tuple[np.ndarray, np.ndarray, str]:
    from nmrglue.fileio import jcampdx

    def stated(label: str, in_tuples: str = "", default: str | None = None) -> str:
        """A record's value. NTUPLES give theirs in lists, which begin with that of X."""
        if label in block:
            return block[label][0]
        if in_tuples in block:
            return block[in_tuples][0].partition(",")[0].strip()
        if default is None:
            raise ValueError(f"it has no ##{label}")
        return default

    def number(label: str, in_tuples: str = "", default: str | None = None) -> float:
        return float(stated(label, in_tuples, default).replace(",", "."))

    table = block.get("XYPOINTS", block.get("XYDATA", [""]))[0]
    if table.startswith("(XY..XY)"):
        pairs = np.array(re.findall(r"[^\s,;]+", table.partition("\n")[2]), dtype=float).reshape(-1, 2)
        x, y = (pairs * [number("XFACTOR", default="1"), number("YFACTOR", default="1")]).T
    else:
        y = jcampdx.getdataarray(block) if y is None else y
        y = y[0] if isinstance(y, list) else y  # the real part
        if y is None:
            raise ValueError("its values cannot be unpacked")
        x = np.linspace(number("FIRSTX", "FIRST"), number("LASTX", "LAST"), len(y))
    if len(y) != (announced := number("NPOINTS", "VARDIM", str(len(y)))):
        raise ValueError(f"it announces {announced:.0f} points and holds {len(y)}")

    unit = stated("XUNITS", "UNITS", "").upper()
    if unit == "HZ" and ".OBSERVEFREQUENCY" in block:  # only the chemical shift lines NMR spectra up
        x, unit = x / number(".OBSERVEFREQUENCY"), "PPM"
        if "$OFFSET" in block:
            x += number("$OFFSET") - x.max()
        elif len(reference := stated(".SHIFTREFERENCE", default="").strip("()").split(",")) == 4:
            point, shift = int(float(reference[2])), float(reference[3])
            x += shift - x[point - 1] if point else 0  # points count from 1, and 0 stands for none
    return x, y, " against ".join(filter(None, [stated("YUNITS", default="").upper(), unit]))

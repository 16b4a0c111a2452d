"""Find, match and list names."""

import csv
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from gpuperm.tables.cells import tidy

RAW_FILE = r"\.(mzml|mzxml|mzdata|cdf|raw|d|wiff|abf)"
# Compound Discoverer numbers its files, as in "run.raw (F12)".
_RUN_SUFFIX = re.compile(
    rf"({RAW_FILE}|\.(j?dx|jcm|csv|txt|dpt|xy))?( \(F\d+\))?( peak (area|height))?$", re.IGNORECASE
)
_POINTED_NUMBER = re.compile(r"\d+(\.\d+|\.?\d*[eE][-+]\d\d?)")
_IDENTIFIER = re.compile(
    r"(sample|subject|patient|specimen|file|run|row)s?([ _.-]?(id|name|no|nr|number|#)s?)?\.?"
    r"|id|name|index|idx|n[or]\.|#|\.\.\.1|unnamed: 0|samplemetadata|",
    re.IGNORECASE,
)


def listing(names: Sequence[object], most: int | None = 8) -> str:
    """The names in a line; of too many, the first and last few."""
    if most is not None and len(names) > most:
        names = [*names[: most // 2], "...", *names[-(most // 2) :]]
    return ", ".join(map(str, names))


def as_argument(*names: str) -> str:
    """The names as one word of a command line, which `split_list` takes apart again."""
    if len(names) > 1:
        names = tuple('"' + name.replace('"', '""') + '"' if "," in name else name for name in names)
    quoted = shlex.quote(",".join(names))
    return quoted if quoted.startswith("'") else f"'{quoted}'"


def split_list(text: str) -> list[str]:
    """The names in ``A,B``; one that holds a comma goes in double quotes."""
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), []) if name.strip()]


def positions_of(name: str, names: Sequence[str]) -> list[int]:
    """Where `name` occurs; failing that, where it does in another letter case."""
    name = tidy(name)
    exact, folded = [i for i, other in enumerate(names) if other == name], name.casefold()
    return exact or [i for i, other in enumerate(names) if other.casefold() == folded]


def find_name(name: str, names: Sequence[str], noun: str, where: str, advice: str = "") -> int:
    """The one position of `name`."""
    found = positions_of(name, names)
    if len(found) > 1:
        raise ValueError(f"{where} has {len(found)} {noun}s named '{name}'. Rename all but one.")
    if not found:
        close = get_close_matches(name, names, n=3)
        offer = f"Did you mean {' or '.join(close)}?" if close else f"There are: {listing(names, 12)}."
        raise ValueError(f"There is no {noun} '{name}' in {where}. {offer} {advice}".strip())
    return found[0]


def repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def made_unique(names: Sequence[str]) -> list[str]:
    """Later occurrences of a name get ``__2``, ``__3``, ..."""
    if len(set(names)) == len(names):
        return list(names)
    taken, seen, unique = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name}__{seen[name]}" in taken:
            seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name}__{seen[name]}")
    return unique


def is_identifier(header: str) -> bool:
    """Whether a header such as ``Sample ID``, or none at all, announces names and not measurements."""
    return header in {"No", "Nr"} or _IDENTIFIER.fullmatch(header) is not None


def match_names(names: Sequence[str], listed: Sequence[str]) -> list[int | None]:
    """For each name, its position in `listed`.

    Names that differ only in letter case, by a raw file's extension, as 12.0 does from 12, or by what R
    does to a header, match when that is true of exactly one name on each side.
    """
    exact = {name: i for i, name in enumerate(listed) if name}
    spare_names, spare_listed = set(names) - exact.keys(), exact.keys() - set(names)
    if not spare_names or not spare_listed:
        return [exact.get(name) for name in names]
    stems = {name: _stem(name) for name in spare_names | spare_listed}
    clashes = {
        stem for side in (spare_names, spare_listed) for stem in repeated(stems[name] for name in side)
    }
    loose = {stems[name]: exact[name] for name in spare_listed if stems[name] not in clashes}
    return [exact[name] if name in exact else loose.get(stems[name]) for name in names]


def _stem(name: str) -> str:
    if _POINTED_NUMBER.fullmatch(name) and float(name).is_integer():
        return str(int(float(name)))
    if not name.isalnum():
        name = re.sub(r"[^\w+]", ".", _RUN_SUFFIX.sub("", name))
    return (name[1:] if name[:1] == "X" and name[1:2].isdecimal() else name).casefold()

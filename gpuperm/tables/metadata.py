"""Tell the numeric fields that describe the samples from those that were measured on them.

The evidence is what a person sees in the table: the usual names, a long run of patterned headers, the place
of the text columns, and counters or codes ahead of the measurements.
"""

import re
from collections import defaultdict

import numpy as np

from gpuperm.tables.cells import NUMBER
from gpuperm.tables.fields import Fields
from gpuperm.tables.layout import POSITION
from gpuperm.tables.naming import as_argument, listing
from gpuperm.tables.variables import is_monotone

_USUAL_NAME = re.compile(
    r"(age|bmi|sex|gender)([ _.]?\(.*\)|[ _.](at[ _.].*|years?|yrs?|months?|weeks?|days?|group))?"
    r"|(.*[ _.-])?(id|idx|code|bar[ _.]?code|batch|stage|grade|class|label)|(.*[ _.])?date([ _.].*)?"
    r"|(sample|subject|patient|plate|batch|injection|run|box|well|vial|cage)([ _.-].*)?"
    r"|(sample|subject|patient|plate|batch|injection|run)(id|no|nr|number|order|type)"
    r"|index|order|group|treatment|visit|time[ _.-]?point|replicate|rep|cohort|diagnosis|smok(er|ing)|qc",
    re.IGNORECASE,
)
# These can be measurements too, so they count only ahead of the others.
_LEADING_NAME = re.compile(r"(weight|height|dose|time|day|week|month|year|type|scale)( ?\(.*\))?", re.I)
_COUNT_NAME = re.compile(r"n[A-Z_].*|(?i:num.*|.*count)")  # descriptors, such as nRings
_NUMBERED = re.compile(r"(\D*)(\d+)")
_MASS_AND_TIME = re.compile(r"M\d[\d.]*T\d[\d._]*|\d+\.\d+[_@/]\d[\d.]*(m/z|n)?")
_UNIDENTIFIED = re.compile(r"(unk(nown)?|unidentified|unassigned|na|row)[\W_]*|x ?- ?", re.IGNORECASE)

_SHORTEST_RUN = 5
_MOST_UNEXPLAINED = 10  # more fields than this beside a run may as well be named compounds
_LEADING = 30
_MOST_CODES = 10


def named_like_metadata(fields: Fields, candidates: np.ndarray) -> np.ndarray:
    """Which of the `candidates` have a name such as ``age`` or ``Sample Bar Code``."""
    usual = [not name[-1:].isdecimal() and _USUAL_NAME.fullmatch(name) is not None for name in fields.names]
    return candidates & np.array(usual)


def choose_features(fields: Fields, candidates: np.ndarray) -> np.ndarray:
    """Which fields are features, of `candidates` that hold numbers and have no other role."""
    features = candidates & ~named_like_metadata(fields, candidates)
    if not features.any():
        return candidates
    features[_codes_at_the_head(fields, np.flatnonzero(features))] = False
    numeric = np.flatnonzero(features)
    run = _patterned_run(fields.names, numeric)
    core = _between_text_columns(fields, numeric) if run is None else run
    outside = np.setdiff1d(numeric, core)
    if len(outside) > _MOST_UNEXPLAINED and fields.grid.transposed:
        return features  # a long list of rows is how programs write features, and never clinical data
    if len(outside) > _MOST_UNEXPLAINED and not _is_axis([fields.names[j] for j in core]):
        names = fields.names
        raise ValueError(
            f"In {fields.grid.name}, {listing([names[j] for j in outside], 4)} may be features or metadata. "
            f"If they are metadata, add --data {as_argument(f'{names[core[0]]}..{names[core[-1]]}')}. "
            "If every numeric column is a feature, add --include metadata."
        )
    features[outside] = False
    if run is not None:  # a wavelength that holds only text is a fault to report, and not metadata
        for j in run[0] + np.flatnonzero(fields.textual[run[0] : run[-1]]):
            features[j] = POSITION.fullmatch(fields.names[j]) is not None
    return features


def _patterned_run(names: list[str], numeric: np.ndarray) -> np.ndarray | None:
    """The fields from the first header of a pattern to the last, if most headers follow it."""
    ends = [_NUMBERED.fullmatch(names[j]) for j in (numeric[0], numeric[-1])]
    if len(numeric) > 1000 and ends[0] and ends[1] and ends[0][1] == ends[1][1]:  # nothing can lie outside
        return numeric
    placed = [j for j in numeric.tolist() if _is_position(names[j])]
    if 2 * len(placed) > len(numeric) and names[placed[0]] not in {"X0", "X1"}:  # those are only counters
        return numeric[(numeric >= placed[0]) & (numeric <= placed[-1])]

    by_prefix = defaultdict[str, list[tuple[int, int]]](list)
    for place, j in enumerate(numeric.tolist()):
        if match := _NUMBERED.fullmatch(names[j]):
            by_prefix[match[1]].append((place, int(match[2][-15:])))
    prefix = max(by_prefix, key=lambda prefix: len(by_prefix[prefix]), default="")
    if len(by_prefix[prefix]) < max(_SHORTEST_RUN, len(numeric) // 2 + 1) or _UNIDENTIFIED.fullmatch(prefix):
        return None
    places, numbers = np.array(by_prefix[prefix]).T
    # PCB 28 and PCB 52 are names, not a count; and "peak 4" in fourth place counts the named ones ahead.
    is_count = np.mean(np.abs(np.diff(numbers)) == 1) > 0.5 or (len(numbers) >= 50 and is_monotone(numbers))
    if not is_count or 1 < numbers[0] == places[0] + 1:
        return None
    ahead = _NUMBERED.fullmatch(names[numeric[places[0] - 1]]) if places[0] else None
    if ahead and 0 < int(ahead[2][-15:]) == numbers[0] - 1:  # one count runs on from lipid_29 to sugar_30
        return None
    # Descriptors are often appended to a few numbered ones, so a short run says nothing of what follows.
    end = places[-1] + 1 if len(places) > 0.9 * (len(numeric) - places[0]) else None
    return numeric[places[0] : end]


def _is_position(name: str) -> bool:
    return bool(POSITION.fullmatch(name) or _MASS_AND_TIME.fullmatch(name))


def _is_axis(names: list[str]) -> bool:
    found = [re.search(r"-?\d+(\.\d+)?", name) if POSITION.fullmatch(name) else None for name in names]
    return all(found) and is_monotone(np.array([float(match[0]) for match in found if match]))


def _between_text_columns(fields: Fields, numeric: np.ndarray) -> np.ndarray:
    """The longest stretch of `numeric` that no text column breaks, if it is most of them."""
    # A column that repeats one word may be a feature that was never detected, so it divides nothing.
    inner = numeric[0] + np.flatnonzero(fields.textual[numeric[0] : numeric[-1]])
    near_an_end = inner[(inner < numeric[0] + 2 * _LEADING) | (inner > numeric[-1] - 2 * _LEADING)]
    dividers = [j for j in near_an_end.tolist() if len(set(fields.texts(j)) - {""}) > 1]
    longest = max(np.split(numeric, np.searchsorted(numeric, dividers)), key=len)
    return longest if len(longest) >= max(_SHORTEST_RUN, 2 * len(numeric) / 3) else numeric


def _codes_at_the_head(fields: Fields, numeric: np.ndarray) -> list[int]:
    """Counters, bar codes and category codes that come before the measurements."""
    head = numeric[:_LEADING].tolist()
    counters = [j for j in numeric[:3].tolist() if len(numeric) > 3 and _is_serial(_values(fields, j))]
    coded = [_is_coded(_values(fields, j)) for j in numeric[: 4 * _LEADING].tolist()]
    marked = [
        place
        for place, j in enumerate(head)
        if (coded[place] and not _COUNT_NAME.fullmatch(fields.names[j]))
        or _LEADING_NAME.fullmatch(fields.names[j])
    ]
    if not marked:
        return counters
    # Integer descriptors and counts are spread among the other features; codes are bunched ahead of them.
    following = coded[marked[-1] + 1 :]
    bunched = 2 * len(marked) > marked[-1] and len(following) >= max(_SHORTEST_RUN, marked[-1] + 1)
    return counters + [head[place] for place in marked if bunched and not any(following)]


def _values(fields: Fields, j: int) -> np.ndarray:
    field = fields.select([j])
    values = field.numbers[field.kinds == NUMBER].astype(float)
    return values[np.isfinite(values)]


def _is_coded(values: np.ndarray) -> bool:
    levels = np.unique(values)
    few = 2 <= len(levels) <= min(_MOST_CODES, len(values) / 2)
    return bool(few and (levels % 1 == 0).all() and np.abs(levels).max() < 100)


def _is_serial(values: np.ndarray) -> bool:
    """Whether whole numbers count the rows, in any order, or are bar codes from one roll."""
    if len(values) < 6 or (values % 1).any() or len(np.unique(values)) < len(values):
        return False
    return bool(np.ptp(values) < 1.2 * len(values) or np.ptp(values) < values.min() / 1000 > 1000)

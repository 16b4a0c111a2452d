"""Bring every layout to one form: a record per sample, with the candidates for features marked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gpuperm.tables.cells import EMPTY, NUMBER
from gpuperm.tables.fields import Fields
from gpuperm.tables.header import Page
from gpuperm.tables.naming import find_name, is_identifier, listing, positions_of, repeated
from gpuperm.tables.sheets import listed_in

_POSITION = re.compile(r"(X|nm|ppm|m/?z)?[ _]?-?\d+([.,]\d+([eE][-+]?\d+)?)? ?(nm|ppm|cm-1|cm⁻¹)?(__\d+)?")
_PROBED_NAMES = 1000
_DATE = re.compile(r"(^|[ _.])date($|[ _.])", re.IGNORECASE)  # a spreadsheet may save one as a number
_RUN_PATTERNS = ("* Peak area", "datafile:*:area", "* Peak height", "datafile:*:height")  # MZmine's
_ANNOTATION = re.compile(
    r"(row |average )?(m[/.]?z|rt|retention[ _.]time|mass(_to_charge)?|ccs|id)(min|max|med| ?\((min|s)\))?"
    r"|alignment id|npeaks|ms_level|pcgroup|charge|taxid|chemical_shift|smallmolecule_.*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    """A table with a record per sample.

    Attributes
    ----------
    samples
        None if the table does not name them.
    measured
        Which fields are features unless they are given another role.
    advice
        What to try when a field is not found.
    annotations
        A row per field, if the table describes its features.
    """

    fields: Fields
    samples: list[str] | None
    measured: np.ndarray
    advice: str
    id_field: int | None = None
    annotations: pd.DataFrame | None = None
    left_out: dict[str, list[str]] = field(default_factory=dict)


def has_samples_in_columns(page: Page, sheet: Fields | None, roles: Sequence[str]) -> bool:
    """Whether the table itself shows it, by its label rows or by headers that are samples."""
    body = page.body
    if body.grid.matrix_start is not None or any(positions_of(role, body.names) for role in roles):
        return False
    first = body.first_texts
    if sheet is not None:
        worded = [name for name in body.names[1:] if not _POSITION.fullmatch(name) or name[0] == "X"]
        if listed_in(sheet, worded[:_PROBED_NAMES]).sum() > listed_in(sheet, first[:_PROBED_NAMES]).sum():
            return True
    described = any(_ANNOTATION.fullmatch(name) for name in body.names[1:5])
    if described and (page.above or _runs(body.names)):
        return True
    return any(positions_of(role, first) for role in roles)


def samples_in_rows(page: Page, data: Sequence[str], id_name: str | None, roles: Sequence[str]) -> Layout:
    """One sample in each row, and its features, responses and metadata across."""
    body = page.body
    names, start = body.names, body.grid.matrix_start
    advice = "If the samples are in columns, add --samples-in columns."
    if body.grid.header_row is None:
        advice += f" If the header is not in row {page.header_line}, give --header-row."
    if body.grid.header_row is None and not data:
        _check_has_header(body)
    taken = {j for role in roles for j in positions_of(role, names)}
    identifiers = [j for j in range(len(names) if start is None else start) if _identifies(body, j)]
    if id_name is not None:
        id_field: int | None = find_name(id_name, names, "column", body.grid.name)
    else:
        id_field = _id_field(body, [j for j in identifiers if j not in taken], first_is_free=0 not in taken)

    measured = np.zeros(len(names), dtype=bool)
    if data:
        measured[list(_chosen(body, data))] = True
    elif start is not None:
        measured[start:] = True
    else:
        measured = ~body.textual & np.array([not _DATE.search(name) for name in names])
        measured[[*identifiers, *taken]] = False
        span = _spectral_span(names, np.flatnonzero(measured))
        if span is not None:
            measured = np.zeros(len(names), dtype=bool)
            measured[span] = True
    if id_field is None:
        return Layout(body, None, measured, advice)
    measured[id_field] = False
    return Layout(body, body.labels(id_field), measured, advice, id_field)


def _check_has_header(body: Fields) -> None:
    header = pd.to_numeric(pd.Series(body.names[:100]), errors="coerce")
    ordered = header.is_monotonic_increasing or header.is_monotonic_decreasing
    if header.notna().all() and (header % 1 != 0).any() and not ordered:
        raise ValueError(
            f"{body.grid.name} seems to have no header: its first row is {listing(body.names, 4)}. "
            "Add a row of feature names."
        )


def _identifies(body: Fields, j: int) -> bool:
    """Whether a column is headed like a name, and holds text or whole numbers."""
    if not is_identifier(body.names[j]) or (j > 0 and body.names[j] in {"", "x", "X"}):
        return False
    return not (body.select([j]).numbers % 1 > 0).any() or (j == 0 and body.names[j] not in {"x", "X"})


def _id_field(body: Fields, identifiers: list[int], first_is_free: bool) -> int | None:
    first = body.select([0])
    steps = np.diff(np.sort(first.numbers[:, 0]))
    counts_up = (steps == 1).all() and not _POSITION.fullmatch(body.names[0])
    worded = first.has_text[0] and (first.kinds == NUMBER).mean() < 0.5
    unasked = first_is_free and body.grid.matrix_start != 0 and (counts_up or worded)
    candidates = sorted({*identifiers, *([0] if unasked else [])})
    # Row numbers, as R and pandas add them, give way to real names.
    candidates.sort(
        key=lambda j: j == 0 and not first.has_text[0] and not re.search(r"(?i)sample", body.names[0])
    )
    for j in candidates:
        labels = [label for label in body.labels(j) if label]
        if not repeated(labels) and 2 * len(labels) > len(body):
            return j
        if j in identifiers and repeated(labels):
            body.grid.notes.append(
                f"'{body.names[j]}' repeats {listing(repeated(labels), 4)}, so it does not name the samples. "
                "For repeated measurements, give it to --groups."
            )
    return None


def _spectral_span(names: list[str], numeric: np.ndarray) -> slice | None:
    """From the first header that is a wavelength or a mass to the last, if most headers are."""
    found = [(j, match) for j in numeric.tolist() if (match := _POSITION.fullmatch(names[j]))]
    if 2 * len(found) <= len(numeric) or found[0][1][0] in {"X0", "X1"}:  # those are only counters
        return None
    return slice(found[0][0], found[-1][0] + 1)


def _chosen(body: Fields, data: Sequence[str]) -> dict[int, str]:
    """The columns that ``--data`` names, each with its header or the part that ``*`` stood for."""
    names, chosen = body.names, dict[int, str]()
    for item in data:
        if positions_of(item, names):
            found = {j: names[j] for j in positions_of(item, names)}
        elif "*" in item:
            found = _captured(item, names)
            if not found:
                raise ValueError(
                    f"No column of {body.grid.name} matches '{item}'. There are: {listing(names)}."
                )
        else:
            cuts = [(item[: cut.start()], item[cut.start() + 2 :]) for cut in re.finditer(r"(?=\.\.)", item)]
            ends = max(cuts, key=lambda ends: sum(end in names for end in ends), default=(item, item))
            first, last = sorted(
                find_name(end, names, "column", body.grid.name) if end else default
                for end, default in zip(ends, (0, len(names) - 1), strict=True)
            )
            found = {j: names[j] for j in range(first, last + 1)}
        chosen |= found
    return dict(sorted(chosen.items()))


def _captured(pattern: str, names: list[str]) -> dict[int, str]:
    expression = re.compile("(.*)".join(map(re.escape, pattern.split("*"))), re.IGNORECASE)
    matches = ((j, expression.fullmatch(name)) for j, name in enumerate(names))
    return {j: " ".join(match.groups()).strip() for j, match in matches if match}


def _runs(names: list[str]) -> dict[int, str]:
    return next(filter(None, (_captured(pattern, names) for pattern in _RUN_PATTERNS)), {})


def samples_in_columns(
    page: Page, data: Sequence[str], sheet: Fields | None, roles: Sequence[str], feature_names: str | None
) -> Layout:
    """One sample in each measurement column, and features and label rows down."""
    body, grid = page.body, page.body.grid
    first = body.first_texts
    is_label = np.zeros(len(body), dtype=bool)
    is_label[[i for role in roles for i in positions_of(role, first)]] = True
    for i in range(len(body)):
        if not is_label[i] and not _holds_labels(body, i):
            break
        is_label[i] = True

    features = body.records(np.flatnonzero(~is_label))
    label_rows = [*(row for row, _ in page.above.values()), *body.rows[is_label]]
    runs = _chosen(body, data) if data else _runs(body.names)
    summaries = _summary_columns(page)
    if not runs:
        runs = {j: body.names[j] for j in _sample_columns(page, features, sheet, label_rows, summaries)}
    if not runs:
        raise ValueError(f"No column of {grid.name} holds a sample's measurements. Name them with --data.")

    features = _without_remarks(features, list(runs))
    others = [j for j in range(len(body.names)) if j not in runs and j not in summaries]
    naming = _naming_column(body, others, feature_names)
    every_label = first if naming == 0 else [""] * len(body) if naming is None else body.texts(naming)
    labels = [every_label[i] for i in np.searchsorted(body.rows, features.rows).tolist()]
    unnamed = (f"row {line}" for line in grid.lines[features.rows].tolist())
    names = [*page.above, *(first[i] for i in np.flatnonzero(is_label))]
    names += [label or fallback for label, fallback in zip(labels, unnamed, strict=True)]
    fields = Fields(
        grid.transpose(), body.columns[list(runs)], np.r_[label_rows, features.rows].astype(int), names
    )

    # MZmine 3 describes each run in a dozen columns of its own.
    described = [j for j in others if j != naming and not body.names[j].startswith("datafile:")]
    annotations = features.select(described).frame().dropna(axis=1, how="all")
    annotations.index += len(label_rows)
    left_out = {"Summary columns left out": [body.names[j] for j in summaries]}
    measured = np.arange(len(names)) >= len(label_rows)
    grid.notes.append("The samples are in columns.")
    advice = "With samples in columns, it must be a label row, or be in a sheet given with --samples."
    return Layout(fields, list(runs.values()), measured, advice, None, annotations, left_out)


def _without_remarks(features: Fields, runs: list[int]) -> Fields:
    """Drop the rows with neither a name nor a measurement, such as the units of the annotations."""
    nameless = np.flatnonzero(features.grid.kinds[features.rows, features.columns[0]] == EMPTY)
    remarks = nameless[(features.records(nameless).select(runs).kinds == EMPTY).all(axis=1)]
    if not len(remarks):
        return features
    lines = features.grid.lines[features.rows[remarks]].tolist()
    features.grid.notes.append(f"Rows with no name and no measurement were passed over: {listing(lines)}.")
    return features.records(np.setdiff1d(np.arange(len(features)), remarks))


def _holds_labels(body: Fields, i: int) -> bool:
    """Whether a row has words in most of the places where the features below it have numbers."""
    below = body.records(range(i + 1, min(i + 100, len(body))))
    row = body.records([i]).select(np.flatnonzero(below.has_numbers[1:]) + 1)
    return bool(row.textual.sum() > (row.kinds != EMPTY).sum() / 2 and row.textual.sum() > 1)


def _summary_columns(page: Page) -> list[int]:
    """MS-DIAL's mean and standard deviation of each class, which are laid out like samples."""
    body = page.body
    rows = (body.grid.texts([row], body.columns) for row, _ in page.above.values())
    return sorted({j for labels in rows for j, label in enumerate(labels) if label in {"Average", "Stdev"}})


def _sample_columns(
    page: Page, features: Fields, sheet: Fields | None, label_rows: list[int], summaries: list[int]
) -> list[int]:
    """The columns of numbers from the first that the sheet or a label row knows as a sample."""
    grid, names = features.grid, features.names
    annotation = np.array([bool(_ANNOTATION.fullmatch(name)) for name in names])
    numeric = ~features.textual & ~annotation
    numeric[0] = False
    known = numeric
    if sheet is not None:
        known = listed_in(sheet, names)
    elif label_rows:
        labelled = (grid.kinds[label_rows][:, features.columns] != EMPTY).any(axis=0)
        start = max((column for _, column in page.above.values()), default=features.columns[0])
        known = labelled & (features.columns > start) & numeric
    if not known.any():
        known = numeric
    following = np.maximum.accumulate(known) & numeric
    return [j for j in np.flatnonzero(known | following).tolist() if j not in summaries]


def _naming_column(body: Fields, others: list[int], feature_names: str | None) -> int | None:
    if feature_names is not None:
        return find_name(feature_names, body.names, "column", body.grid.name)
    # MetaboLights starts with a database identifier, which unknown compounds lack.
    compounds = positions_of("metabolite_identification", body.names)
    numbered = [j for j in others if is_identifier(body.names[j]) or body.names[j] == "Alignment ID"]
    described_first = others and _ANNOTATION.fullmatch(body.names[others[0]])
    preferred = compounds or (numbered if described_first else None) or others
    return preferred[0] if preferred else None

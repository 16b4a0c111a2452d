"""Tables with a sample in each column, as metabolomics programs export them."""

import re
from collections.abc import Sequence

import numpy as np

from gpuperm.tables.cells import EMPTY, MISSING
from gpuperm.tables.fields import Fields
from gpuperm.tables.header import Page
from gpuperm.tables.layout import POSITION, Layout, captured_by, chosen_by
from gpuperm.tables.naming import find_name, is_identifier, listing, positions_of
from gpuperm.tables.sheets import listed_in

_PROBED_NAMES = 1000
_RUN_PATTERNS = ("* Peak area", "datafile:*:area", "* Peak height", "datafile:*:height")  # MZmine's
_ANNOTATION = re.compile(
    r"(row |average )?(m[/.]?z|rt|retention[ _.]time|mass(_to_charge)?|ccs|id)(min|max|med| ?\((min|s)\))?"
    r"|alignment id|npeaks|ms_level|pcgroup|charge|taxid|chemical_shift|smallmolecule_.*",
    re.IGNORECASE,
)


def has_samples_in_columns(page: Page, sheet: Fields | None, roles: Sequence[str]) -> bool:
    """Whether the table itself shows it, by its label rows or by headers that are samples."""
    body = page.body
    if body.grid.matrix_start is not None or any(positions_of(role, body.names) for role in roles):
        return False
    first = body.first_texts
    if sheet is not None:
        worded = [name for name in body.names[1:] if not POSITION.fullmatch(name) or name[0] == "X"]
        if listed_in(sheet, worded[:_PROBED_NAMES]).sum() > listed_in(sheet, first[:_PROBED_NAMES]).sum():
            return True
    described = any(_ANNOTATION.fullmatch(name) for name in body.names[1:5])
    if described and (page.above or _runs(body.names)):
        return True
    labelled = first[0].lower() in {"label", "class", "group"} and _holds_labels(body, 0)
    return labelled or any(positions_of(role, first) for role in roles)


def _runs(names: list[str]) -> dict[int, str]:
    return next(filter(None, (captured_by(pattern, names) for pattern in _RUN_PATTERNS)), {})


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
    runs = chosen_by(body, data) if data else _runs(body.names)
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
    nameless = np.flatnonzero(features.grid.kinds[features.rows, features.columns[0]] <= MISSING)
    remarks = nameless[(features.records(nameless).select(runs).kinds <= MISSING).all(axis=1)]
    if not len(remarks):
        return features
    lines = features.grid.lines[features.rows[remarks]].tolist()
    features.grid.notes.append(f"Rows with no name and no measurement were passed over: {listing(lines)}.")
    return features.records(np.setdiff1d(np.arange(len(features)), remarks))


def _holds_labels(body: Fields, i: int) -> bool:
    """Whether a row has only words where the features below it have numbers."""
    below = body.records(range(i + 1, min(i + 100, len(body))))
    row = body.records([i]).select(np.flatnonzero(below.has_numbers[1:]) + 1)
    return bool(row.textual.sum() > 1 and not row.has_numbers.any())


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

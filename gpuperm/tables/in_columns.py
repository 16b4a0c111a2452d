"""Tables with a sample in each column, as metabolomics programs export them."""

import re
from collections.abc import Sequence

import numpy as np

from gpuperm.tables.cells import EMPTY, MISSING
from gpuperm.tables.fields import Fields
from gpuperm.tables.header import Page
from gpuperm.tables.layout import Layout, Request, chosen_by
from gpuperm.tables.naming import RAW_FILE, find_name, is_identifier, listing, positions_of, repeated
from gpuperm.tables.sheets import listed_in

_MASS = r"(row |average )?(m[/.]?z|mass(_to_charge)?)(min|max|med)?"
_TIME = r"(row |average )?(rt|retention[ _.]time)(min|max|med| ?[(\[](min|s)[)\]])?"
ANNOTATION = re.compile(
    rf"{_MASS}|{_TIME}|(row |average )?ccs|(.*[ _.])?id|npeaks|ms_level|pcgroup|charge|taxid|chemical_shift"
    r"|smallmolecule_.*|formula|adducts?",
    re.IGNORECASE,
)
_FEATURE_ID = re.compile(
    r"((feature|compound|metabolite|protein|peptide|gene|probe|variable|alignment|row)[ _.]?)?(ids?|names?)"
    r"|feature|compound|metabolite|protein|gene|accession",
    re.IGNORECASE,
)
_RUN_FILE = re.compile(f"{RAW_FILE}$", re.IGNORECASE)
_LABEL_ROWS = 30


def describes_peaks(headers: list[str]) -> bool:
    """Whether the first columns give a mass and a retention time, which belong to features."""
    first = headers[:12]
    return all(any(re.fullmatch(kind, name, re.IGNORECASE) for name in first) for kind in (_MASS, _TIME))


def samples_in_columns(
    page: Page,
    request: Request,
    runs: dict[int, str] | None = None,
    naming: Sequence[str] = (),
    separator: str | None = None,
) -> Layout:
    """One sample in each measurement column, and features and label rows down.

    A known export gives `runs`, the sample's name by column, and `naming`, the headers under which a
    feature's name is to be found, best first. Where that cell lists candidates, with `separator` between
    them, the first names the feature and the list stays an annotation.
    """
    body, grid = page.body, page.body.grid
    first = body.first_texts
    is_label = _label_rows(body, request.roles_in(first, list(page.above)))
    features = body.records(np.flatnonzero(~is_label))
    if not len(features):
        raise ValueError(f"{grid.name} has labels and no rows of measurements. Check the export.")
    label_rows = [*(row for row, _ in page.above.values()), *body.rows[is_label]]
    is_plain, summaries = runs is None, _summary_columns(page)
    if request.data:
        runs = chosen_by(body, request.data)
    elif runs is None:
        columns = _sample_columns(page, features, request.sheet, label_rows, summaries)
        runs = {j: body.names[j] for j in columns}
    if not runs:
        raise ValueError(f"No column of {grid.name} holds a sample's measurements. Name them with --data.")

    features = _without_remarks(features, list(runs))
    others = [j for j in range(len(body.names)) if j not in runs and j not in summaries]
    naming_columns = _naming_columns(features, others, request.feature_names, naming)
    names = [*page.above, *(first[i] for i in np.flatnonzero(is_label))]
    separator = separator if request.feature_names is None else None
    names += _feature_names(features, naming_columns, separator)
    fields = Fields(
        grid.transpose(), body.columns[list(runs)], np.r_[label_rows, features.rows].astype(int), names
    )

    annotations = features.select([j for j in others if separator or j not in naming_columns[:1]]).frame()
    annotations = annotations.dropna(axis=1, how="all")
    annotations.index += len(label_rows)
    grid.notes.append("The samples are in columns.")
    return Layout(
        fields,
        list(runs.values()),
        np.arange(len(names)) >= len(label_rows),
        "With samples in columns, it must be a label row, or be in a sheet given with --samples.",
        annotations=annotations,
        left_out={"Summary columns left out": [body.names[j] for j in summaries]},
        may_hold_metadata=is_plain,
    )


def _label_rows(body: Fields, roles: Sequence[str]) -> np.ndarray:
    """The rows that have a role, and the rows of words among the first."""
    is_label = np.zeros(len(body), dtype=bool)
    is_label[[i for role in roles for i in positions_of(role, body.first_texts)]] = True
    for i in np.flatnonzero(~is_label[:_LABEL_ROWS]).tolist():
        if holds_labels(body, i):
            # Below a row of numbers, one word over and over is a feature that was never detected.
            is_label[i] = (
                is_label[:i].all() or len(set(body.grid.texts([body.rows[i]], body.columns[-10:]))) > 1
            )
    return is_label


def _without_remarks(features: Fields, runs: list[int]) -> Fields:
    """Drop the rows with neither a name nor a measurement, such as the units of the annotations."""
    nameless = np.flatnonzero(features.grid.kinds[features.rows, features.columns[0]] <= MISSING)
    remarks = nameless[(features.records(nameless).select(runs).kinds <= MISSING).all(axis=1)]
    if not len(remarks):
        return features
    lines = features.grid.lines[features.rows[remarks]].tolist()
    features.grid.notes.append(f"Rows with no name and no measurement were passed over: {listing(lines)}.")
    return features.records(np.setdiff1d(np.arange(len(features)), remarks))


def holds_labels(body: Fields, i: int) -> bool:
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
    annotation = np.array([bool(ANNOTATION.fullmatch(name)) for name in names])
    numeric = ~features.textual & ~annotation
    numeric[[0, *_counts_of_peaks(features)]] = False
    known = numeric
    if sheet is not None:
        known = listed_in(sheet, names)
    elif label_rows:
        labelled = (grid.kinds[label_rows][:, features.columns] != EMPTY).any(axis=0)
        start = max((column for _, column in page.above.values()), default=features.columns[0])
        known = labelled & (features.columns > start) & numeric
    if known is numeric or not known.any():
        files = np.array([_RUN_FILE.search(name) is not None for name in names]) & numeric
        known = files if files.any() else numeric
    following = np.maximum.accumulate(known) & numeric
    return [j for j in np.flatnonzero(known | following).tolist() if j not in summaries]


def _counts_of_peaks(features: Fields) -> list[int]:
    """The columns in which XCMS counts the peaks of each class. They follow its ``npeaks``."""
    counts = positions_of("npeaks", features.names)[:1]
    while counts and counts[-1] + 1 < len(features.names):
        total, part = features.select([counts[0], counts[-1] + 1]).numbers.T
        if not ((part <= total) & (part % 1 == 0)).all():
            break
        counts.append(counts[-1] + 1)
    return counts


def _naming_columns(
    features: Fields, others: list[int], stated: str | None, usual: Sequence[str]
) -> list[int]:
    """The column that names the features, then those that stand in where it is empty."""
    names = features.names
    if stated is not None:
        return [find_name(stated, names, "column", features.grid.name)]
    if found := [j for header in usual for j in positions_of(header, names)[:1]]:
        return found
    if not others or features.has_text[others[0]]:
        return others[:1]
    first = names[others[0]]
    if first and (is_identifier(first) or _FEATURE_ID.fullmatch(first)) and features.has_numbers[others[0]]:
        return others[:1]
    # A first column of counts, masses or row numbers gives way to one of identifiers.
    headed = [j for j in others if names[j] and (_FEATURE_ID.fullmatch(names[j]) or is_identifier(names[j]))]
    worded = [j for j in others[:3] if features.textual[j]]
    distinct = (j for j in [*headed, *worded] if all(features.labels(j)) and not repeated(features.labels(j)))
    return [next(distinct, others[0])]


def _feature_names(features: Fields, columns: list[int], separator: str | None) -> list[str]:
    names = features.texts(columns[0]) if columns else [""] * len(features)
    if len(columns) > 1:
        names = [
            next(filter(None, choices), "") for choices in zip(*map(features.labels, columns), strict=True)
        ]
    if separator:
        names = [name.partition(separator)[0].strip() for name in names]
    lines = features.grid.lines[features.rows].tolist()
    return [name or f"row {line}" for name, line in zip(names, lines, strict=True)]

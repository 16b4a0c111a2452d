"""Tables with a sample in each row."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from gpuperm.tables.cells import MISSING, NUMBER, looks_like_number
from gpuperm.tables.fields import Fields
from gpuperm.tables.header import Page
from gpuperm.tables.layout import POSITION, Layout, Request, chosen_by
from gpuperm.tables.naming import is_identifier, listing, positions_of, repeated
from gpuperm.tables.variables import is_monotone

_DESCRIBES_FEATURES = re.compile(
    r"(wave ?(length|number)s?|raman shift|chemical shift|retention time|rt|m/?z|axis|units?)( ?[(\[].*)?"
    r"|nm|ppm|cm\^?-1|1/cm",
    re.IGNORECASE,
)
_SHORTEST_AXIS = 6


def samples_in_rows(page: Page, request: Request) -> Layout:
    """One sample in each row, and its features, responses and metadata across."""
    body, grid = page.body, page.body.grid
    advice = "If the samples are in columns, add --samples-in columns."
    if grid.header_row is None:
        advice += f" If the header is not in row {grid.lines[page.header]}, give --header-row."
    if grid.header_row is None and not request.data:
        _check_has_header(body)
    body, annotations = _without_further_headers(body)
    chosen = chosen_by(body, request.data)
    id_field = naming_field(body, request, chosen)
    if chosen:
        measured = np.isin(np.arange(len(body.names)), list(chosen))
    else:
        measured = ~body.textual & np.array([not _identifies(body, j) for j in range(len(body.names))])
    if id_field is not None:
        measured[id_field] = False
    samples = None if id_field is None else body.labels(id_field)
    return Layout(body, samples, measured, advice, id_field, annotations, may_hold_metadata=not chosen)


def naming_field(fields: Fields, request: Request, features: Collection[int] = ()) -> int | None:
    """The field that names the samples, if one does."""
    names = fields.names
    if (stated := request.id_field_of(fields)) is not None:
        return stated
    taken = {j for role in request.roles_in(names) for j in positions_of(role, names)}
    identifiers = [j for j in range(len(names)) if j not in taken and _identifies(fields, j)]
    return _id_field(fields, identifiers, 0 not in taken and 0 not in features) if names else None


def _without_further_headers(body: Fields) -> tuple[Fields, pd.DataFrame | None]:
    """Split off the rows under the header that describe the features: a second axis, or units."""
    count = 0
    while count < len(body) - 2 and _is_further_header(
        body.records(range(count, min(count + 20, len(body))))
    ):
        count += 1
    if not count:
        return body, None
    rows, grid = body.rows[:count], body.grid
    names = [name or f"row {line}" for name, line in zip(body.first_texts, grid.lines[rows], strict=False)]
    grid.notes.append(f"Under the header, {listing(names)} was read as an annotation, and not as a sample.")
    annotations = Fields(grid.transpose(), body.columns[1:], rows, names).frame()
    annotations.index += 1
    return body.records(range(count, len(body))), annotations.reindex(range(len(body.names)))


def _is_further_header(top: Fields) -> bool:
    """Whether the first of these rows describes the columns of the others."""
    row, below = top.records([0]), top.records(range(1, len(top)))
    numeric = below.has_numbers & ~below.textual
    numeric[0] = False
    if _DESCRIBES_FEATURES.fullmatch(row.text(0, 0)) and numeric.any():
        return True
    nameless = row.kinds[0, 0] <= MISSING < below.kinds[:, 0].min()
    if nameless and numeric.sum() > 1 and row.textual[numeric].any() and not row.has_numbers.any():
        return True
    values = top.numbers[:, numeric & row.has_numbers]
    if values.shape[1] < _SHORTEST_AXIS or not is_monotone(values[0]) or any(map(is_monotone, values[1:])):
        return False
    # Features may be sorted by their level in the first sample, but they are not then evenly spaced.
    with np.errstate(all="ignore"):
        steps = [np.abs(np.diff(scale)) for scale in (values[0], 1 / values[0])]
        return bool(nameless or any(np.ptp(step) < 0.1 * step.mean() for step in steps))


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
    if j == 0 or not is_identifier(body.names[j]):
        return is_identifier(body.names[j])
    return body.names[j] != "" and not (body.select([j]).numbers % 1 > 0).any()


def _id_field(body: Fields, identifiers: list[int], first_is_free: bool) -> int | None:
    """The first of the identifiers, or else the first column, that tells the samples apart."""
    first, notes = body.select([0]), body.grid.notes
    numbers = np.sort(first.numbers[first.kinds == NUMBER])
    if first.has_text[0]:
        unasked = sum(map(looks_like_number, body.first_texts)) < len(body) / 2
    else:
        counts_up = (np.diff(numbers) == 1).all() and (numbers % 1 == 0).all()
        unasked = bool(counts_up) and not POSITION.fullmatch(body.names[0])
    candidates = sorted({*identifiers, *([0] if unasked and first_is_free else [])})
    if 0 in candidates and not first.has_text[0] and "sample" not in body.names[0].lower():
        candidates.append(candidates.pop(0))  # row numbers, as R and pandas add them, give way to names
    for j in candidates:
        labels = [label for label in body.labels(j) if label]
        if not repeated(labels) and 2 * len(labels) > len(body):
            if j not in identifiers:
                notes.append(f"The column '{body.names[j]}' names the samples.")
            return j
        if j in identifiers and repeated(labels):
            notes.append(
                f"'{body.names[j]}' repeats {listing(repeated(labels), 4)}, so it does not name the samples. "
                "For repeated measurements, give it to --groups."
            )
    return None

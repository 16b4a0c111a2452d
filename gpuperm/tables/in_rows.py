"""Tables with a sample in each row."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpuperm.tables.cells import NUMBER, looks_like_number
from gpuperm.tables.fields import Fields
from gpuperm.tables.header import Page
from gpuperm.tables.layout import POSITION, Layout, chosen_by
from gpuperm.tables.naming import find_name, is_identifier, listing, positions_of, repeated

_DATE = re.compile(r"(^|[ _.])date($|[ _.])", re.IGNORECASE)  # a spreadsheet may save one as a number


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
        spoken_for = taken | set(chosen_by(body, data)) | ({0} if start == 0 else set())
        id_field = _id_field(body, [j for j in identifiers if j not in taken], 0 not in spoken_for)

    measured = np.zeros(len(names), dtype=bool)
    if data:
        measured[list(chosen_by(body, data))] = True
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


def _spectral_span(names: list[str], numeric: np.ndarray) -> slice | None:
    """From the first header that is a wavelength or a mass to the last, if most headers are."""
    found = [(j, match) for j in numeric.tolist() if (match := POSITION.fullmatch(names[j]))]
    if 2 * len(found) <= len(numeric) or found[0][1][0] in {"X0", "X1"}:  # those are only counters
        return None
    return slice(found[0][0], found[-1][0] + 1)

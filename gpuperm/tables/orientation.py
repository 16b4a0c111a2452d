"""Decide whether a table of no known program has its samples in rows or in columns."""

from gpuperm.tables.fields import Fields
from gpuperm.tables.header import Page
from gpuperm.tables.in_columns import ANNOTATION, describes_peaks, holds_labels
from gpuperm.tables.layout import POSITION, Request, captured_by
from gpuperm.tables.naming import is_identifier, positions_of
from gpuperm.tables.sheets import listed_in

_PROBED_NAMES = 5000


def has_samples_in_columns(page: Page, request: Request) -> bool:
    """Whether the table shows it, by its label rows or by headers that are samples."""
    if request.samples_in is not None:
        return request.samples_in == "columns"
    body = page.body
    first = body.first_texts
    roles = request.roles_in(body.names, first)
    if any(positions_of(role, body.names) for role in roles):
        return False
    if (
        request.sheet is not None
        and (listed := _sheet_lists_headers(body, request.sheet, request)) is not None
    ):
        return listed
    if describes_peaks(body.names) or (page.above and any(map(ANNOTATION.fullmatch, body.names[1:5]))):
        return True
    labelled = first[0].lower() in {"label", "class", "group"} and holds_labels(body, 0)
    return labelled or any(positions_of(role, first) for role in roles)


def _sheet_lists_headers(body: Fields, sheet: Fields, request: Request) -> bool | None:
    """Whether the sheet's names are the headers, as opposed to a column's. None if they are neither."""
    headers = body.names[1:]
    if patterns := [item for item in request.data if "*" in item]:
        captured = [name for pattern in patterns for name in captured_by(pattern, body.names).values()]
        headers = captured if listed_in(sheet, captured[:_PROBED_NAMES]).any() else headers
    named = [j for j, name in enumerate(body.names[:30]) if j == 0 or is_identifier(name)]
    named = positions_of(request.id_name or "", body.names) if request.id_name in body.names else named
    in_rows = max(int(listed_in(sheet, body.texts(j)[:_PROBED_NAMES]).sum()) for j in named)
    listed = listed_in(sheet, headers[:_PROBED_NAMES])
    in_columns = int(listed.sum())
    if not in_columns:
        return False if in_rows else None
    if any(found and not POSITION.fullmatch(name) for name, found in zip(headers, listed, strict=False)):
        return in_columns > in_rows

    # Numbers match by accident, so what counts is the share of all names that both sides have.
    row_fit = in_rows / (len(body) + len(sheet) - in_rows)
    column_fit = in_columns / (len(headers) + len(sheet) - in_columns)
    if column_fit < 0.5 and column_fit <= row_fit / 2:
        return False
    if not in_rows:  # the rows may have no names at all, and wavelengths may lie among the sheet's numbers
        return column_fit >= 0.5
    if (row_fit == 1) != (column_fit == 1) or row_fit <= column_fit / 2 or column_fit <= row_fit / 2:
        return column_fit > row_fit
    if "sample" in body.names[0].lower() and row_fit >= column_fit:
        return False
    raise ValueError(
        f"The numbers in {sheet.grid.name} fit both the rows and the columns of {body.grid.name}. Add "
        f"--samples-in rows if its {len(body):,} rows are the samples, or --samples-in columns if its "
        f"{len(headers):,} columns are."
    )

"""Progenesis QI's measurements. Two rows above the header give each run's block and its condition."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gpuperm.tables.export import Export
from gpuperm.tables.fields import fields_of
from gpuperm.tables.in_columns import samples_in_columns
from gpuperm.tables.layout import Layout, Request, matched_by
from gpuperm.tables.naming import positions_of
from gpuperm.tables.source import Source

_BLOCKS = (r"Normali[sz]ed abundance", r"Raw abundance")


def layout(source: Source, request: Request) -> Layout | None:
    if (line := source.line_with("|".join(_BLOCKS))) is None:
        return None
    page = source.page_headed(r"Compound|Accession|#|m/z|Retention time \(min\)", top_is_known=True)
    if page is None or line >= page.body.grid.lines[page.header]:
        return None
    body, grid = page.body, page.body.grid
    top = int(np.searchsorted(grid.lines, line))
    titles = grid.texts([top], body.columns)
    conditions = grid.texts([top + 1], body.columns) if top + 1 < page.header else titles
    starts = [j for pattern in _BLOCKS for j in matched_by(pattern, titles)]
    if not starts:
        return None
    # A block ends at the next title, or where the runs give way to tags and identifications.
    first = starts[0]
    ends = (j for j in range(first + 1, len(titles)) if titles[j] or conditions[j] == "Tags")
    end = next(ends, len(titles))
    end = next((j for j in range(first, end) if body.names[j].startswith("Accepted ")), end)
    runs = body.names[first:end]
    blocks = [dict(enumerate(runs, j)) for j in starts if body.names[j : j + len(runs)] == runs]

    used = blocks[0]
    if len(request.data) == 1 and (asked := positions_of(request.data[0], titles)):
        used, request = (
            next((block for block in blocks if asked[0] in block), used),
            replace(request, data=()),
        )
    elif len(blocks) > 1 and not request.data:
        grid.notes.append(
            "The normalised abundances were read. For the raw ones, add --data 'Raw abundance'."
        )
    # The other blocks repeat the runs' names, and are not annotations.
    kept = [j for j in range(len(titles)) if j in used or body.names[j] not in runs]
    columns = {place: used[j] for place, j in enumerate(kept) if j in used}
    found = samples_in_columns(replace(page, body=body.select(kept)), request, columns)
    if conditions is titles:
        return found
    carried = pd.Series([condition or None for condition in conditions], body.columns).ffill()
    known = fields_of(grid.name, {"Condition": carried[found.fields.rows].tolist()}, source.spelling)
    return replace(found, known=known)


EXPORT = Export("Progenesis QI's table", layout, "columns")

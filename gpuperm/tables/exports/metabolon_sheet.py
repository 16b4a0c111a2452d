"""Metabolon's older data sheets: the samples are described above the header, which holds their groups."""

from dataclasses import replace

import numpy as np

from gpuperm.tables.export import Export
from gpuperm.tables.header import Page
from gpuperm.tables.in_columns import samples_in_columns
from gpuperm.tables.layout import Layout, Request, matched_by
from gpuperm.tables.sheets import best_naming
from gpuperm.tables.source import Source

_NAMES = r"(?:PARENT[ _])?SAMPLE[ _](?:NAME|ID)|CLIENT[ _]IDENTIFIER"


def layout(source: Source, request: Request) -> Layout | None:
    page = source.page_headed("BIOCHEMICAL.*|COMP[ _]ID|metabolite_id", "PLATFORM|SUPER[ _]PATHWAY")
    if page is None or not matched_by(_NAMES, list(page.above)):
        return None
    body, grid = page.body, page.body.grid
    corner = max(column for _, column in page.above.values())
    runs = {j: body.names[j] for j in np.flatnonzero(body.columns > corner).tolist()}
    # One cell heads both the row of groups and the column of HMDB ids, as in "Group      HMDB".
    if shared := matched_by(r"Group (.+)", body.names):
        body = replace(body, names=[shared.get(j, name) for j, name in enumerate(body.names)])
        page = Page(body, page.above | {"Group": (page.header, corner)}, page.header)
    if grid.decimal == ".":  # peak areas are whole numbers, so the comma of 98,551 is a separator
        body.select(list(runs)).reread(replace(source.spelling, decimal=".", stated=True))
    naming = [body.names[j] for j in matched_by("BIOCHEMICAL.*|metabolite_id", body.names)]
    found = samples_in_columns(replace(page, body=replace(body)), request, runs, naming)
    id_field = best_naming(found.fields, list(matched_by(_NAMES, list(page.above))), request)
    return replace(found, samples=found.fields.labels(id_field), id_field=id_field)


EXPORT = Export("Metabolon's data sheet", layout, "columns")

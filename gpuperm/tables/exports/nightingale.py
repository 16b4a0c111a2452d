"""Nightingale Health's results. Units and success rates lie between the header and the samples."""

from dataclasses import replace

import numpy as np

from gpuperm.tables.export import Export
from gpuperm.tables.layout import Layout, Request, chosen_by, matched_by
from gpuperm.tables.source import Source

_ID = r"sample ?id"
_NOT_SAMPLES = {"", "unit", "success %", "group", "subgroup"}


def layout(source: Source, request: Request) -> Layout | None:
    page = source.page_headed(_ID, top_is_known=True) if source.line_with("success %") else None
    if page is None:
        return None
    id_field = min(matched_by(_ID, page.body.names))
    is_sample = [name.casefold() not in _NOT_SAMPLES for name in page.body.labels(id_field)]
    body = page.body.records(np.flatnonzero(is_sample))
    # The columns ahead of the names flag the quality of each sample.
    columns = np.arange(len(body.names))
    measured = np.isin(columns, list(chosen_by(body, request.data))) if request.data else columns > id_field
    missing = source.spelling.missing | {"tag", "ndef"}
    body.select(measured).reread(replace(source.spelling, decimal=body.grid.decimal, missing=missing))
    body.grid.notes.append("The rows above the samples were passed over. TAG and NDEF count as missing.")
    return Layout(replace(body), body.labels(id_field), measured, id_field=id_field)


EXPORT = Export("Nightingale's results", layout, "rows")

"""Compound Discoverer's table of compounds, with headers such as ``Norm. Area: run01.raw (F12)``."""

import re
from dataclasses import replace

from gpuperm.tables.export import Export
from gpuperm.tables.in_columns import samples_in_columns
from gpuperm.tables.layout import Layout, Request, matched_by
from gpuperm.tables.naming import repeated
from gpuperm.tables.source import Source

_RUN = r"(.+?)(?:\.raw)?(?: \(F\d+\))?"
_BLOCKS = {"Norm. Area": rf"Norm\. Area: {_RUN}", "Area": f"Area: {_RUN}"}
_OF_A_RUN = re.compile(r".*: .* \(F\d+\)")


def layout(source: Source, request: Request) -> Layout | None:
    page = source.page_headed(r"(Norm\. )?Area: .*(\.raw|\(F\d+\))")
    if page is None:
        return None
    blocks = {name: matched_by(pattern, page.body.names) for name, pattern in _BLOCKS.items()}
    used, *others = (name for name, runs in blocks.items() if runs)
    if others and not request.data:
        page.body.grid.notes.append("The normalised areas were read. For the raw ones, add --data 'Area: *'.")
    runs = blocks[used]
    if repeated(runs.values()):  # files of one name from several folders differ only in their numbers
        runs = {j: page.body.names[j].partition(": ")[2] for j in runs}
    found = samples_in_columns(page, request, runs, ["Name"])
    assert found.annotations is not None
    of_runs = [name for name in found.annotations if _OF_A_RUN.fullmatch(name)]
    return replace(found, annotations=found.annotations.drop(columns=of_runs))


EXPORT = Export("Compound Discoverer's table", layout, "columns")

"""MZmine's feature lists: the legacy table of version 2, and the full table of version 3."""

from dataclasses import replace

from gpuperm.tables.export import Export
from gpuperm.tables.in_columns import samples_in_columns
from gpuperm.tables.layout import Layout, Request, matched_by
from gpuperm.tables.source import Source

_RUNS = (r"(.*) Peak area", r"datafile:(.*):area", r"(.*) Peak height", r"datafile:(.*):height")


def layout(source: Source, request: Request) -> Layout | None:
    page = source.page_headed(r"row (ID|m/z|retention time)|m/?z|rt", "|".join(_RUNS))
    if page is None or any(role in page.body.names for role in request.roles):
        return None
    runs = next(filter(None, (matched_by(pattern, page.body.names) for pattern in _RUNS)), {})
    found = samples_in_columns(page, request, runs, ["row ID", "id"])
    assert found.annotations is not None
    # Version 3 describes each run in a dozen columns of its own.
    of_runs = [name for name in found.annotations if name.startswith("datafile:")]
    return replace(found, annotations=found.annotations.drop(columns=of_runs))


EXPORT = Export("MZmine's feature list", layout, "columns")

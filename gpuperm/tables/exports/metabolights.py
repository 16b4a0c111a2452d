"""MetaboLights' assignment file. Its headers may be assays, which the study's a_*.txt ties to samples."""

from dataclasses import replace

from gpuperm.tables.export import Export
from gpuperm.tables.fields import Fields
from gpuperm.tables.in_columns import samples_in_columns
from gpuperm.tables.layout import Layout, Request, chosen_by, matched_by
from gpuperm.tables.naming import match_names, positions_of, repeated
from gpuperm.tables.sheets import listed_in
from gpuperm.tables.source import Source

_KEY = "Sample Name"


def layout(source: Source, request: Request) -> Layout | None:
    page = source.page_headed("metabolite_identification")
    if page is None or any(role in page.body.names for role in request.roles):
        return None
    # The first column is a database identifier, which unknown compounds lack.
    naming, sheet = ["metabolite_identification"], request.sheet
    # Some studies have a column for each sample and one for each assay, and fill in only one of the two.
    headers = [
        name if filled else "" for name, filled in zip(page.body.names, page.body.has_numbers, strict=True)
    ]
    through = None if sheet is None or _KEY not in sheet.names else _assay_file(source, request, headers)
    if sheet is None or through is None or len(through[1]) <= listed_in(sheet, headers).sum():
        return samples_in_columns(page, request, None, naming)

    assays, row_of = through
    found = samples_in_columns(page, replace(request, data=()), {j: headers[j] for j in row_of}, naming)
    known = assays.records(list(row_of.values()))
    aliases = known.labels(known.names.index(_KEY))
    own = [j for j, name in enumerate(known.names) if name.endswith("]") and name not in sheet.names]
    found.fields.grid.notes.append(f"The headers were tied to their samples through {assays.grid.name}.")
    return replace(found, known=known.select(own), aliases=aliases, groups=_KEY)


def _assay_file(source: Source, request: Request, headers: list[str]) -> tuple[Fields, dict[int, int]] | None:
    """The assay file that lists the most headers, and its row for each of those columns."""
    folders = {path.parent for path in (source.path, request.sheet_path) if path is not None}
    wanted = chosen_by(source.page.body, request.data) if request.data else range(len(headers))
    found = []
    for path in sorted(path for folder in folders for path in folder.glob("a_*.txt")):
        assays = source.sibling(path).as_sheet()
        if _KEY not in assays.names:
            continue
        # The positive and the negative assay may use the same names; each says which table is its own.
        tables = positions_of("Metabolite Assignment File", assays.names)
        is_own = any(source.path.name in assays.texts(j) for j in tables)
        for j in matched_by(r".* (?:Name|File)", assays.names):
            labels = assays.labels(j)
            twice = set(repeated(labels))
            rows = match_names(headers, ["" if label in twice else label for label in labels])
            if row_of := {k: row for k, row in enumerate(rows) if row is not None and k in wanted}:
                found.append((is_own, len(row_of), assays, row_of))
    return max(found, key=lambda each: each[:2])[2:] if found else None


EXPORT = Export("MetaboLights' assignment file", layout, "columns")

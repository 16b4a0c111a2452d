"""mzTab-M: the small molecules' summary, with the assays and study variables of the metadata section.

Its sections are read as tab-separated cells. Pyteomics would turn the assay 1406_1 into the number 14061.
"""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from gpuperm.tables.export import Export
from gpuperm.tables.fields import fields_of
from gpuperm.tables.header import ragged_row, section
from gpuperm.tables.in_columns import samples_in_columns
from gpuperm.tables.layout import Layout, Request, matched_by
from gpuperm.tables.naming import listing, repeated
from gpuperm.tables.source import Source

_ASSAY_COLUMN = r"abundance_(assay\[\d+\])"


def layout(source: Source, request: Request) -> Layout | None:
    if not re.search(rb'^"?MTD"?\t"?mzTab-version', source.utf8[:20_000], re.MULTILINE):
        return None
    grid = source.grid
    every_row = np.arange(len(grid.lines))
    prefixes = np.array(grid.texts(every_row, [0]), dtype=object)
    stated = every_row[prefixes == "MTD"] if grid.kinds.shape[1] > 2 else every_row[:0]
    metadata = dict(zip(grid.texts(stated, [1]), grid.texts(stated, [2]), strict=True))
    headers, rows = every_row[prefixes == "SMH"], every_row[prefixes == "SML"]
    if not len(headers) or not len(rows):
        raise ValueError(
            f"{grid.name} is an mzTab file without small molecules, and only those can be read. "
            "Export the table of abundances as .csv."
        )
    page = section(grid, int(headers[0]), rows)
    body = page.body.select(np.arange(1, len(page.body.names)))
    assays = matched_by(f"(?:smallmolecule_)?{_ASSAY_COLUMN}", body.names)
    if not assays:
        raise ValueError(f"{grid.name} has no abundance_assay columns. Export it with each assay's values.")
    assert grid.widths is not None
    if (short := grid.widths[rows] <= body.columns[max(assays)]).any():
        raise ragged_row(grid, rows[np.argmax(short)], page.header, len(page.body.names))
    runs = {j: metadata.get(assay) or assay for j, assay in assays.items()}
    naming = ["chemical_name", "SML_ID", "description", "identifier"]
    found = samples_in_columns(replace(page, body=body), request, runs, naming, separator="|")

    at = {column: assays.get(j, "") for j, column in enumerate(body.columns.tolist())}
    known = _design(metadata, [at[column] for column in found.fields.rows.tolist()])
    if twice := repeated(filter(None, known.get("sample", []))):
        grid.notes.append(f"Several assays are of one sample ({listing(twice, 4)}). Add --groups sample.")
    return replace(found, known=fields_of(grid.name, known, source.spelling) if known else None)


def _design(metadata: dict[str, str], assays: list[str]) -> dict[str, list[str]]:
    """Each assay's study variables, and the biological sample that it measures."""
    variables = defaultdict(list)
    for key, references in metadata.items():
        if key.endswith("]-assay_refs"):
            variable = key.removesuffix("-assay_refs")
            name = metadata.get(variable) or metadata.get(f"{variable}-description") or variable
            for assay in re.findall(r"assay\[\d+\]", references):
                variables[assay].append(name)
    samples = [metadata.get(f"{assay}-sample_ref", "") for assay in assays]
    design = {
        "study_variable": [" | ".join(variables[assay]) for assay in assays],
        "sample": [metadata.get(sample, sample) for sample in samples],
    }
    return {name: labels for name, labels in design.items() if any(labels)}


EXPORT = Export("mzTab-M", layout, "columns", ("text",))

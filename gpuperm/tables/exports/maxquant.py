"""MaxQuant's proteinGroups.txt. In a copy that has been through R, the headers have points for spaces."""

import re
from dataclasses import replace

import numpy as np

from gpuperm.tables.export import Export
from gpuperm.tables.in_columns import samples_in_columns
from gpuperm.tables.layout import Layout, Request, SetAside, matched_by
from gpuperm.tables.source import Source

# Best first. The last leaves out SILAC's sums over all runs, such as "Intensity L".
_QUANTITIES = {
    "LFQ intensity": r"LFQ.intensity.(.+)",
    "Reporter intensity corrected": r"Reporter.intensity.corrected.(.+)",
    "Reporter intensity": r"Reporter.intensity.(\d.*)",
    "Intensity": r"Intensity.(?![LMH]$)(.+)",
}
# For each kind of row that is no protein of the samples: its title, its column, and its accessions' prefix.
_MARKS = {
    "decoys": ("Decoys", r"Reverse|Decoy", "REV__"),
    "contaminants": ("Contaminants", r"(?:Potential.)?contaminant", "CON__"),
    "site-only": ("Proteins identified only by a modified site", r"Only.identified.by.site", None),
}
_PER_RUN = re.compile(r"Peptides|Razor|Unique|Sequence.cov|Identification|.*intensity|iBAQ|MS.MS.count", re.I)
_LISTS = re.compile(r"(Peptide|Mod..peptide|Evidence|MS.MS|.*site).(IDs|positions|is.razor)|Best.MS.MS", re.I)
_ACCESSIONS = r"(?:Majority.)?protein.IDs"


def layout(source: Source, request: Request) -> Layout | None:
    page = source.page_headed(_ACCESSIONS, "|".join(_QUANTITIES.values()))
    if page is None:
        return None
    body, grid = page.body, page.body.grid
    quantity = next(name for name, pattern in _QUANTITIES.items() if matched_by(pattern, body.names))
    runs = matched_by(_QUANTITIES[quantity], body.names)
    if quantity.startswith("Reporter"):  # with several experiments, the bare channels are their sums
        runs = {j: name for j, name in runs.items() if not name.isdecimal()} or runs
    if not request.data:
        grid.notes.append(f"The columns {quantity} were read. For others, give their pattern to --data.")
    accessions = body.names[min(matched_by(_ACCESSIONS, body.names))]
    found = samples_in_columns(page, request, runs, [accessions], separator=";")
    rows = replace(body, rows=found.fields.columns)
    leading = [group.partition(";")[0] for group in rows.texts(body.names.index(accessions))]

    aside = []
    for word, (title, column, prefix) in _MARKS.items():
        marked = np.array([prefix is not None and name.startswith(prefix) for name in leading])
        for j in matched_by(column, body.names):
            marked |= np.array(rows.texts(j)) == "+"
        aside.append(SetAside(word, title, marked))

    assert found.annotations is not None
    annotations = found.annotations.loc[:, [not _is_detail(name, runs) for name in found.annotations]]
    return replace(found, annotations=annotations, features_aside=aside, zero_is_missing=True)


def _is_detail(header: str, runs: dict[int, str]) -> bool:
    """Whether a column counts something in one run, or points into MaxQuant's other tables."""
    of_a_run = _PER_RUN.match(header) and header.rstrip(" .[%]").endswith(tuple(runs.values()))
    return bool(of_a_run or _LISTS.fullmatch(header))


EXPORT = Export("MaxQuant's proteinGroups", layout, "columns")

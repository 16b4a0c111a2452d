"""The Metabolomics Workbench's mwTab, with the factors that its heading gives each sample.

Its sections are read as tab-separated cells. The mwtab package refuses a factor such as ``Time:10:30``, and
can take the first metabolite for a header where the samples are numbered.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gpuperm.tables.export import Export
from gpuperm.tables.fields import fields_of
from gpuperm.tables.grid import Grid
from gpuperm.tables.header import Page, find_page, section
from gpuperm.tables.in_columns import samples_in_columns
from gpuperm.tables.layout import Layout, Request, matched_by
from gpuperm.tables.naming import find_name, match_names, positions_of
from gpuperm.tables.source import Source

_DATA_START = r"((?:MS|NMR)_(?:METABOLITE|BINNED)_DATA)_START"


def layout(source: Source, request: Request) -> Layout | None:
    if not source.utf8[:100].lstrip(b'"\r\n\t ').startswith(b"#METABOLOMICS WORKBENCH"):
        return None
    grid = source.grid
    keys = grid.texts(np.arange(len(grid.lines)), [0])
    blocks = list(matched_by(_DATA_START, keys).values())
    page = _block(grid, keys, blocks[0]) if blocks else _results_file(source, keys)
    body = page.body.records([i for i, key in enumerate(page.body.first_texts) if i or key != "Factors"])
    runs = dict(enumerate(body.names[1:], 1))
    found = samples_in_columns(replace(page, body=body), replace(request, feature_names=None), runs)

    assert found.samples is not None
    factors = _factors(grid, keys)
    rows = match_names(found.samples, list(factors.index))
    known = factors.reset_index(drop=True).reindex([-1 if row is None else row for row in rows]).fillna("")
    columns = {name: values.tolist() for name, values in known.items() if any(values)}
    found = replace(found, known=fields_of(grid.name, columns, source.spelling) if columns else None)
    if "METABOLITES_START" not in keys:
        return found
    metabolites = _block(grid, keys, "METABOLITES", is_data=False).body
    rows = match_names(found.fields.names, metabolites.texts(0))
    described = metabolites.frame().iloc[:, 1:].reindex([-1 if row is None else row for row in rows])
    if request.feature_names is not None:
        labels = metabolites.labels(find_name(request.feature_names, metabolites.names, "column", grid.name))
        pairs = zip(rows, found.fields.names, strict=True)
        names = [(row is not None and labels[row]) or name for row, name in pairs]
        found = replace(found, fields=replace(found.fields, names=names))
    return replace(found, annotations=described.reset_index(drop=True).dropna(axis=1, how="all"))


def _block(grid: Grid, keys: list[str], name: str, is_data: bool = True) -> Page:
    """The table between ``NAME_START`` and ``NAME_END``."""
    start = keys.index(f"{name}_START")
    if f"{name}_END" not in keys[start:]:
        raise ValueError(f"{grid.name} has no line {name}_END, so it was cut short. Download it again.")
    rows = np.arange(start + 2, keys.index(f"{name}_END", start))
    return section(grid, start + 1, rows, checked=is_data)


def _results_file(source: Source, keys: list[str]) -> Page:
    """An untargeted study keeps its measurements in a second file."""
    grid, named = source.grid, matched_by(r".*_RESULTS_FILE", keys)
    name = grid.texts([min(named)], [1])[0].partition(" UNITS:")[0] if named else ""
    if not name:
        raise ValueError(f"{grid.name} is an mwTab file without measurements. Download another analysis.")
    path = source.path.parent / Path(name).name
    if not path.is_file():
        raise ValueError(f"{grid.name} keeps its measurements in {name}. Download that to the same folder.")
    return find_page(source.sibling(path).grid, short_rows=True)


def _factors(grid: Grid, keys: list[str]) -> pd.DataFrame:
    """By sample: its subject, then ``Diet:control | Sex:F``, then further data as ``Age=41; Batch=2``."""
    samples = {}
    for row in positions_of("SUBJECT_SAMPLE_FACTORS", keys):
        cells = grid.texts([row], np.arange(grid.kinds.shape[1])[1:5])
        subject, sample, factors, further = [*cells, "", "", "", ""][:4]
        pairs = [item.partition("=") for item in further.split(";")]
        pairs += [item.partition(":") for item in factors.split("|")]
        stated = {name.strip(): value.strip() for name, mark, value in pairs if mark}
        samples[sample] = {"Subject": subject.strip("-") and subject, **stated}
    return pd.DataFrame.from_dict(samples, orient="index")


EXPORT = Export("mwTab", layout, "columns", ("text",))

"""`read_table`: from files and reading options to a `Table`."""

import codecs
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Literal

import numpy as np
import pandas as pd

from gpuperm.tables.cells import MISSING_SPELLINGS, NUMBER, Spelling, tidy
from gpuperm.tables.fields import Fields
from gpuperm.tables.files import open_grid
from gpuperm.tables.grid import spell_value
from gpuperm.tables.header import find_page
from gpuperm.tables.in_columns import has_samples_in_columns, samples_in_columns
from gpuperm.tables.in_rows import samples_in_rows
from gpuperm.tables.layout import Layout
from gpuperm.tables.measurements import refuse_copies_of_y, take_measurements
from gpuperm.tables.naming import find_name, match_names, positions_of, split_list
from gpuperm.tables.samples import Samples
from gpuperm.tables.sheets import join
from gpuperm.tables.table import Table

File = str | PathLike[str]
OneOrMore = str | float | Iterable[str | float] | None

_MOST_METADATA = 200


def read_table(
    source: File,
    response: OneOrMore = None,
    *,
    classes: str | None = None,
    data: OneOrMore = None,
    ignore: OneOrMore = None,
    samples_in: Literal["rows", "columns"] | None = None,
    samples: File | None = None,
    id: str | None = None,
    keep: Mapping[str, OneOrMore] | None = None,
    blocks: OneOrMore = None,
    groups: str | None = None,
    missing_value: OneOrMore = None,
    annotations: File | None = None,
    feature_names: str | None = None,
    header_row: int | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a table of measurements, and what is known of its samples.

    Parameters
    ----------
    source
        A CSV, TSV (also compressed), xlsx, Parquet, .mat, .npy or .npz file. ``FILE::NAME`` is a
        workbook's sheet or an array file's variable.
    response, classes
        The name or names of y; text is classes. `classes` instead names a y whose numbers are class codes.
    data
        The measurement columns: ``FIRST..LAST``, a name, or a pattern whose ``*`` is the sample's name.
    ignore
        Columns, or rows of a table with samples in columns, that are not to be used.
    samples_in
        By default rows, unless the table's label rows or the sample sheet show otherwise.
    samples, id
        A sample sheet, and the column of sample names in it or in the table.
    keep
        Keep only the samples with one of these values, as in ``{"class": ["C", "S"]}``.
    blocks, groups
        The columns that give the design.
    missing_value
        Further spellings of "missing". A 0 applies to the measurements only.
    annotations, feature_names
        A file that describes the features; and the annotation column that names them.
    header_row, decimal, encoding
        For the rare file in which these are not found unasked. Rows count from 1.
    """
    _check_choices(samples_in, decimal, encoding)
    responses = list(dict.fromkeys(_texts(response) + _texts(classes)))
    wanted = {name: _texts(values) for name, values in (keep or {}).items()}
    roles = [*responses, *_texts(blocks), *_texts(groups), *wanted]
    spelling, missing_codes = _spelling(_texts(missing_value), decimal)

    def open_sheet(file: File) -> Fields:
        return find_page(open_grid(file, spelling, encoding), short_rows=True).body

    page = find_page(open_grid(source, spelling, encoding, samples_in == "columns"), header_row)
    grid, sheet = page.body.grid, None if samples is None else open_sheet(samples)
    if sheet is not None:  # the sheet's Age is not the table's AGE
        in_table = {*page.body.names, *page.body.first_texts}
        roles = [role for role in roles if role in in_table or role not in sheet.names]
    in_columns = samples_in == "columns" if samples_in else has_samples_in_columns(page, sheet, roles)
    if in_columns and not grid.bare:
        layout = samples_in_columns(page, _texts(data), sheet, roles, feature_names)
    else:
        # With a sheet, the column of names may be in either file or in both.
        own_id = id if id and (sheet is None or positions_of(id, page.body.names)) else None
        layout = samples_in_rows(page, _texts(data), own_id, roles)
        id = None if own_id and sheet is not None and not positions_of(own_id, sheet.names) else id

    chosen = Samples.of(layout)
    if sheet is not None:
        chosen.attach(sheet, id, numbered=layout.samples is None)
    ignored = _ignore(_texts(ignore), layout, chosen)
    chosen.keep(wanted)
    y = chosen.responses(responses, classes is not None, [code for code in missing_codes if code != 0])

    has_role = _mask(roles, layout.fields.names)
    measured = layout.measured & ~has_role & ~_mask(ignored, layout.fields.names)
    if not measured.any():
        raise ValueError(f"{grid.name} has no measurements. Name their columns with --data. {layout.advice}")
    X = take_measurements(chosen, measured, missing_codes)
    if y is not None:
        y = y.reindex(X.index)
        for name in y.select_dtypes("category"):
            y[name] = y[name].cat.remove_unused_categories()
        refuse_copies_of_y(X, y)

    described = [] if layout.annotations is None else [layout.annotations.loc[np.flatnonzero(measured)]]
    if annotations is not None:
        described.append(_joined_annotations(open_sheet(annotations), list(X.columns), chosen.left_out))
    other = ~measured & (np.arange(len(measured)) != layout.id_field)
    unused = chosen.table.select(np.flatnonzero(other & ~has_role))
    left_out = {
        "Numeric columns left out": unused.select(~unused.textual).names,
        "Text columns left out": unused.select(unused.textual).names,
        **layout.left_out,
        **chosen.left_out,
    }
    # The rest of a spectrum, outside --data, is not metadata.
    metadata = chosen.table.select(np.flatnonzero(other if other.sum() <= _MOST_METADATA else has_role))
    return Table(
        name=grid.name,
        X=X,
        y=None if y is None else y.squeeze(axis=1),
        blocks=_side_by_side([chosen.design(name) for name in _texts(blocks)], X.index),
        groups=None if groups is None else chosen.design(groups).set_axis(X.index),
        metadata=_side_by_side([part.frame() for part in (chosen.sheet, metadata) if part], X.index),
        annotations=_side_by_side(described, X.columns),
        left_out={why: [name or "(no name)" for name in names] for why, names in left_out.items() if names},
        notes=(*grid.notes, *(sheet.grid.notes if sheet else ()), *chosen.notes),
    )


def _texts(given: OneOrMore) -> list[str]:
    values = [] if given is None else given if np.iterable(given) and not isinstance(given, str) else [given]
    return [spell_value(value, ".") for value in values]


def _mask(chosen: Sequence[str], names: Sequence[str]) -> np.ndarray:
    return np.isin(np.arange(len(names)), [j for name in chosen for j in positions_of(name, names)])


def _check_choices(samples_in: str | None, decimal: str | None, encoding: str | None) -> None:
    if samples_in not in {None, "rows", "columns"}:
        raise ValueError(f"samples_in is {samples_in!r}. Use 'rows' or 'columns'.")
    if decimal not in {None, ".", ","}:
        raise ValueError(f"decimal is {decimal!r}. Use '.' or ','.")
    try:
        codecs.lookup(encoding or "utf-8")
    except LookupError:
        raise ValueError(f"The encoding '{encoding}' is unknown. Use a name such as cp1250 or gbk.") from None


def _spelling(missing_values: list[str], decimal: str | None) -> tuple[Spelling, list[float]]:
    """How to read cells, and the numbers that stand for "missing"."""
    readings = {value: Spelling().read(value) for value in missing_values}
    words = {tidy(value).casefold() for value, (_, kind) in readings.items() if kind != NUMBER}
    codes = [number for number, kind in readings.values() if kind == NUMBER]
    return Spelling(decimal or ".", decimal is not None, MISSING_SPELLINGS | words), codes


def _ignore(items: list[str], layout: Layout, chosen: Samples) -> list[str]:
    """The names in `items`, each of which must exist. Those of samples are dropped at once."""
    known = [*layout.fields.names, *(chosen.sheet.names if chosen.sheet else [])]
    known += [] if layout.annotations is None else list(layout.annotations.columns)
    # A metabolite's name can hold commas, so an item is split only if it is not a name itself.
    names = [name for item in items for name in ([item] if positions_of(item, known) else split_list(item))]
    of_samples = set()
    for name in names:
        if not positions_of(name, known):
            position = match_names([name], layout.samples or [])[0]
            if layout.samples is None or position is None:
                find_name(name, known, "column", layout.fields.grid.name)
            else:
                of_samples.add(layout.samples[position])
    chosen.drop([name in of_samples for name in chosen.names], "Samples left out on request")
    return names


def _joined_annotations(sheet: Fields, features: list[str], left_out: dict[str, list[str]]) -> pd.DataFrame:
    key, rows = join(sheet, features, sheet.names[0], "feature")
    lacking = [name for name, row in zip(features, rows, strict=True) if row is None]
    left_out[f"Features kept without annotations from {sheet.grid.name}"] = lacking
    return (
        sheet.select(np.arange(len(sheet.names)) != key)
        .frame()
        .reindex([-1 if row is None else row for row in rows])
    )


def _side_by_side(parts: Sequence[pd.DataFrame | pd.Series], index: pd.Index) -> pd.DataFrame | None:
    """The parts' columns, the first of each name; None if there are none."""
    if not parts:
        return None
    frame = pd.concat([part.set_axis(index) for part in parts], axis=1)
    return frame.loc[:, ~frame.columns.duplicated()] if frame.shape[1] else None

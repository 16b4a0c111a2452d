"""`read_table`: from files and reading options to a `Table`."""

import codecs
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Literal

import numpy as np
import pandas as pd

from gpuperm.tables.arrays import array_layout
from gpuperm.tables.cells import MISSING_SPELLINGS, NUMBER, Spelling, tidy
from gpuperm.tables.choices import choose_measured, choose_samples, drop_controls, mask_of, other_fields
from gpuperm.tables.covariates import factors_of, interaction, read_covariate
from gpuperm.tables.exports import known_export
from gpuperm.tables.fields import Fields
from gpuperm.tables.grid import spell_value
from gpuperm.tables.in_columns import samples_in_columns
from gpuperm.tables.in_rows import samples_in_rows
from gpuperm.tables.inclusion import Inclusion, names_in
from gpuperm.tables.injections import ControlRuns
from gpuperm.tables.layout import Layout, Request
from gpuperm.tables.measurements import refuse_copies_of_y, take_measurements
from gpuperm.tables.naming import repeated, split_list
from gpuperm.tables.orientation import has_samples_in_columns
from gpuperm.tables.responses import ResponseOptions
from gpuperm.tables.samples import ChosenSamples
from gpuperm.tables.sheets import join
from gpuperm.tables.source import Source
from gpuperm.tables.table import Table

File = str | PathLike[str]
OneOrMore = str | float | Iterable[str | float] | None


def read_table(
    source: File,
    response: OneOrMore = None,
    *,
    classes: str | None = None,
    numeric: OneOrMore = None,
    data: OneOrMore = None,
    ignore: OneOrMore = None,
    include: OneOrMore = None,
    samples_in: Literal["rows", "columns"] | None = None,
    samples: File | None = None,
    id: str | None = None,
    keep: Mapping[str, OneOrMore] | None = None,
    blocks: OneOrMore = None,
    groups: str | None = None,
    covariates: OneOrMore = None,
    qc: Mapping[str, OneOrMore] | None = None,
    blank: Mapping[str, OneOrMore] | None = None,
    order: str | None = None,
    batch: str | None = None,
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
        A CSV, TSV (also compressed), xlsx, Parquet, .mat, .npy or .npz file, a program's export, or a
        folder of spectra. ``FILE::NAME`` is a workbook's sheet or an array file's variable.
    response, classes, numeric
        The name or names of y. Text is classes, and so are a few whole numbers under a name such as
        ``Class``. `classes` instead names a y of class codes, and `numeric` one of amounts. ``"a:b"`` is the
        interaction of two columns, which then join the covariates.
    data
        The measurement columns: ``FIRST..LAST``, a name, or a pattern whose ``*`` is the sample's name.
    ignore
        Columns, or rows of a table with samples in columns, that are not to be used.
    include
        What is left out by default and is to be used after all: names, or a word such as ``"metadata"``,
        ``"blanks"`` or ``"qcs"``.
    samples_in
        By default rows, unless the table's label rows or the sample sheet show otherwise.
    samples, id
        A sample sheet, and the column of sample names in it or in the table.
    keep
        Keep only the samples with one of these values, as in ``{"class": ["C", "S"]}``.
    blocks, groups, covariates
        The columns that give the design. Several covariates may be one text, as in ``"age,sex"``.
    qc, blank
        Which runs are pooled QCs and blanks, as in ``{"type": "QC"}``, if their labels or names do not say.
    order, batch
        The columns of the order of injection and of the batches, by which `clean` corrects drift.
    missing_value
        Further spellings of "missing". A 0 applies to the measurements only, and ``"<*"`` is any cell
        that begins with ``<``.
    annotations, feature_names
        A file that describes the features; and the annotation column that names them.
    header_row, decimal, encoding
        For the rare file in which these are not found unasked. Rows count from 1.
    """
    _check_choices(samples_in, decimal, encoding)
    spelling, missing_codes = _spelling(_texts(missing_value), decimal)
    y_names = list(dict.fromkeys(_texts(response) + _texts(classes) + _texts(numeric)))
    responses = ResponseOptions(
        y_names, _texts(classes), _texts(numeric), [code for code in missing_codes if code]
    )
    wanted, qcs, blanks = (
        {name: _texts(values) for name, values in (rules or {}).items()} for rules in (keep, qc, blank)
    )
    # Until the fields are known, a name may stand for itself or for its parts.
    parts = [part for name in y_names for part in name.split(":") if ":" in name]
    parts += [part for name in _texts(covariates) for part in dict.fromkeys([name, *split_list(name)])]
    of_the_run = [*qcs, *blanks, *_texts(order), *_texts(batch)]
    roles = [*y_names, *_texts(blocks), *_texts(groups), *wanted, *of_the_run, *parts]

    # Bring the file to one form, with a record per sample.
    opened = replace(Source.named(source, spelling, encoding), header_line=header_row)
    sheet_source = None if samples is None else Source.named(samples, spelling, encoding)
    sheet, sheet_path = (None, None) if sheet_source is None else (sheet_source.as_sheet(), sheet_source.path)
    request = Request(_texts(data), roles, _texts(ignore), sheet, sheet_path, id, feature_names, samples_in)
    layout = _layout(opened, request)
    grid, names = layout.fields.grid, layout.fields.names

    # Choose the samples.
    chosen = ChosenSamples.of(layout)
    words = [aside.word for aside in (*layout.samples_aside, *layout.features_aside)]
    words += ["zeros"] if layout.zero_is_missing else []
    inclusion = Inclusion.of(_texts(include), [*names, *chosen.names], words, grid.name)
    ignored = choose_samples(chosen, layout, request, inclusion)
    fields = [name for source in chosen.sources for name in source.names]
    factors = factors_of(y_names, fields)
    controls = ControlRuns.among(chosen, factors or y_names, qcs, blanks)
    chosen.keep(wanted)
    drop_controls(chosen, factors or y_names, wanted, inclusion)
    y = None if factors else responses.take(chosen)
    adjusted = list(dict.fromkeys([*factors, *names_in(_texts(covariates), fields)]))
    request = replace(request, roles=[*roles[: len(roles) - len(parts)], *adjusted])

    # Choose the features.
    has_role = mask_of(request.roles_in(names), names)
    measured = choose_measured(layout, has_role | mask_of(ignored, names), inclusion, chosen.left_out)
    if layout.zero_is_missing and "zeros" not in inclusion.wanted:
        missing_codes = [*missing_codes, 0.0]
        inclusion.notes.append("A 0 is this program's mark for missing. To keep it, add --include zeros.")
    X = take_measurements(chosen, measured, missing_codes)
    adjusting = [read_covariate(chosen, name, responses.missing_codes) for name in adjusted]
    if factors:
        y = interaction(adjusting[:2], chosen.notes).to_frame()
    if y is not None:
        y = y.reindex(X.index)
        for name in y.select_dtypes("category"):
            y[name] = y[name].cat.remove_unused_categories()
        refuse_copies_of_y(X, y)

    if groups is None and layout.groups and repeated(chosen.field(layout.groups).labels(0)):
        groups = layout.groups
        chosen.notes.append(f"Some samples were measured more than once, so '{groups}' gives the groups.")

    described = [] if layout.annotations is None else [layout.annotations.loc[np.flatnonzero(measured)]]
    if annotations is not None:
        described_in = Source.named(annotations, spelling, encoding).as_sheet()
        described.append(_joined_annotations(described_in, list(X.columns), chosen.left_out))
    metadata, unused = other_fields(chosen, layout, measured, request)
    left_out = {**unused, **layout.left_out, **chosen.left_out}
    notes = (*grid.notes, *(sheet.grid.notes if sheet else ()), *chosen.notes, *inclusion.notes)
    return Table(
        name=grid.name,
        X=X,
        y=None if y is None else y.squeeze(axis=1),
        blocks=_side_by_side([chosen.design(name) for name in _texts(blocks)], X.index),
        groups=None if groups is None else chosen.design(groups).set_axis(X.index),
        covariates=_side_by_side(adjusting, X.index),
        metadata=_side_by_side([part.frame() for part in metadata], X.index),
        annotations=_side_by_side(described, X.columns),
        injections=controls.beside(X, measured, missing_codes, order, batch, _texts(blocks)),
        left_out={why: [name or "(no name)" for name in names] for why, names in left_out.items() if names},
        notes=tuple(dict.fromkeys(notes)),
    )


def _layout(source: Source, request: Request) -> Layout:
    if (layout := known_export(source, request)) is not None:
        return layout
    if source.kind == "arrays":
        return array_layout(source, request)
    in_columns = has_samples_in_columns(source.page, request)
    return (samples_in_columns if in_columns else samples_in_rows)(source.page, request)


def _texts(given: OneOrMore) -> list[str]:
    values = [] if given is None else given if np.iterable(given) and not isinstance(given, str) else [given]
    return [spell_value(value, ".") for value in values]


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
    starts = tuple(word[:-1] for word in words if word.endswith("*") and word.strip("*"))
    codes = [number for number, kind in readings.values() if kind == NUMBER]
    codes += [float(word) for word in words & {"inf", "-inf"}]
    return Spelling(decimal or ".", decimal is not None, MISSING_SPELLINGS | words, starts), codes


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

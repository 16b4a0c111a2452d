"""Biocrates' MetIDQ and WebIDQ. Rows of compound classes and detection limits lie above the samples."""

from dataclasses import replace

import numpy as np

from gpuperm.tables.cells import EMPTY
from gpuperm.tables.export import Export
from gpuperm.tables.fields import Fields
from gpuperm.tables.layout import Layout, Request, SetAside, chosen_by, matched_by
from gpuperm.tables.naming import made_unique, positions_of
from gpuperm.tables.sheets import best_naming
from gpuperm.tables.source import Source

_NAMES = ("Sample Identification", "Sample Bar Code")
_BELOW_THE_LIMIT = ("< lod", "<lod", "< lloq", "<lloq")


def layout(source: Source, request: Request) -> Layout | None:
    page = source.page_headed("Sample Bar Code", "Sample Type")
    if page is None:
        return None
    body, grid = page.body, page.body.grid
    # The limits' rows have their titles under the last of the columns that describe a sample.
    is_sample = body.kinds[:, positions_of("Sample Bar Code", body.names)[0]] != EMPTY
    is_sample &= body.kinds[:, positions_of("Sample Type", body.names)[0]] != EMPTY
    limits, samples = body.records(np.flatnonzero(~is_sample)), body.records(np.flatnonzero(is_sample))
    filled = (limits.kinds[:, :30] != EMPTY).any(axis=0)
    titled = (j for j in np.flatnonzero(filled).tolist() if {"Class", "LOD"} & _first_words(limits, j))
    last = next(titled, None)
    if last is None:
        last = max(matched_by("Measurement Time", body.names), default=None)
    if last is None or not len(samples):
        return None

    columns = np.arange(len(body.names))
    measured = np.isin(columns, list(chosen_by(body, request.data))) if request.data else columns > last
    spelling = replace(source.spelling, decimal=grid.decimal)
    samples.select(measured).reread(
        replace(spelling, missing_starts=spelling.missing_starts + _BELOW_THE_LIMIT)
    )
    samples = replace(samples)  # without the kinds that were looked up before
    id_field = best_naming(samples, [j for name in _NAMES for j in positions_of(name, body.names)], request)
    # Zero samples and QCs are injected several times under one bar code.
    codes = samples.texts(positions_of("Sample Bar Code", body.names)[0])
    names = made_unique([name or code for name, code in zip(samples.labels(id_field), codes, strict=True)])

    annotations, aside = None, []
    if rows := positions_of("Class", limits.texts(last))[:1]:
        annotations = Fields(grid.transpose(), body.columns, limits.rows[rows], ["Class"]).frame()
        derived = (
            annotations["Class"].astype(str).str.contains("indicator|ratio|sums?$", case=False).to_numpy()
        )
        aside = [SetAside("indicators", "Sums and ratios of other features", derived & (not request.data))]
    grid.notes.append("The rows of limits above the samples were passed over, and '< LOD' counts as missing.")
    return Layout(samples, names, measured, id_field=id_field, annotations=annotations, features_aside=aside)


def _first_words(fields: Fields, j: int) -> set[str]:
    return {text.partition(" ")[0] for text in fields.texts(j)}


EXPORT = Export("Biocrates' table of concentrations", layout, "rows")

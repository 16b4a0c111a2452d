"""Metabolon's data tables: a workbook with the samples, the chemicals and each stage of the data apart."""

from dataclasses import replace

import numpy as np

from gpuperm.tables.cells import EMPTY
from gpuperm.tables.export import Export
from gpuperm.tables.fields import Fields
from gpuperm.tables.header import find_page
from gpuperm.tables.layout import Layout, Request, chosen_by, matched_by
from gpuperm.tables.naming import find_name, match_names, positions_of
from gpuperm.tables.sheets import best_naming, join
from gpuperm.tables.source import Source

_SAMPLES, _CHEMICALS = "Sample Meta Data", "Chemical Annotation"
# Best first. The later stages are imputed or logged, which is the preparation's job.
_STAGES = ("Batch-normalized Data", "Peak Area Data")


def layout(source: Source, request: Request) -> Layout | None:
    book = source.workbook
    stages = [source.part] if source.part else [title for title in _STAGES if title in book.titles]
    if not stages or not {_SAMPLES, _CHEMICALS} <= set(book.titles):
        return None

    def sheet(title: str) -> Fields:
        return find_page(book.grid(title, source.spelling)).body

    body, samples, chemicals = sheet(stages[0]), sheet(_SAMPLES), sheet(_CHEMICALS)
    if not source.part:
        body.grid.notes.append(f"The sheet {stages[0]} was read. For another stage of the data, add ::NAME.")
    rows = join(samples, body.labels(0), samples.names[0], "sample")[1]
    if None in rows:
        lacking = body.labels(0)[rows.index(None)]
        raise ValueError(f"{samples.grid.name} does not list {lacking}. Add it, or delete its row of data.")
    known = samples.records([row for row in rows if row is not None])
    id_field = best_naming(known, [0, *matched_by("CLIENT_(?:IDENTIFIER|SAMPLE_ID)", known.names)], request)

    # The data's headers are ids, which the chemicals' sheet turns into names.
    places = [-1 if row is None else row for row in match_names(body.names, chemicals.labels(0))]
    naming = positions_of("CHEMICAL_NAME", chemicals.names) or [0]
    if request.feature_names is not None:
        naming = [find_name(request.feature_names, chemicals.names, "column", chemicals.grid.name)]
    labels = [*chemicals.labels(naming[0]), ""]
    fields = replace(
        body, names=[labels[row] or header for row, header in zip(places, body.names, strict=True)]
    )
    annotations = chemicals.frame().reindex(places).reset_index(drop=True).dropna(axis=1, how="all")
    columns = np.arange(len(places))
    measured = np.isin(columns, list(chosen_by(fields, request.data))) if request.data else columns > 0
    filled = known.select((known.kinds != EMPTY).any(axis=0))
    return Layout(fields, known.labels(id_field), measured, id_field=0, annotations=annotations, known=filled)


EXPORT = Export("Metabolon's data tables", layout, "rows", ("workbook",))

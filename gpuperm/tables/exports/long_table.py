"""Tables with a row for each sample and feature, as Olink, Skyline and R's tidy tools write them."""

import re

import numpy as np
import pandas as pd

from gpuperm.tables.cells import EMPTY
from gpuperm.tables.export import Export
from gpuperm.tables.fields import Fields
from gpuperm.tables.grid import Grid, Positions
from gpuperm.tables.inclusion import names_in
from gpuperm.tables.layout import Layout, Request, SetAside, chosen_by, matched_by
from gpuperm.tables.limits import check_padding
from gpuperm.tables.naming import as_argument, find_name, listing, positions_of, repeated
from gpuperm.tables.source import Source

# Each lists its headers best first.
_SAMPLE = r"sample(?:[ _.]?(?:id|name))?", r"replicate(?:[ _.]?name)?|file[ _.]?name|run"
_FEATURE = (
    r"OlinkID",
    r"(?:assay|analyte|metabolite|compound|molecule|lipid|feature|variable|gene)(?:[ _.]?(?:id|name))?",
    r"peptide|protein(?:[ _.]?(?:id|name|group))?|wave(?:length|number)|name",
)
_VALUE = (
    r"NPX|Quantified[ _]?value",
    r"value|intensity|abundance|concentration|(?:total |peak[ _])?area|absorbance|expression",
)
_CONTROL = re.compile(r"control|ctrl|qc|blank|neg|ipc|calibrator", re.IGNORECASE)
_MOST_COLUMNS = 60
_MOST_NUMERIC = 6  # further columns of numbers may as well be features


def layout(source: Source, request: Request) -> Layout | None:
    if request.samples_in or source.grid.kinds.shape[1] > _MOST_COLUMNS:  # the user sees a wide table
        return None
    page = source.page_headed(*("|".join(headers) for headers in (_SAMPLE, _FEATURE, _VALUE)))
    if page is None:
        return None
    body, grid = page.body, page.body.grid
    sample, feature, value = (_first(headers, body) for headers in (_SAMPLE, _FEATURE, _VALUE))
    sample = sample if (stated := request.id_field_of(body)) is None else stated
    if {body.names[j] for j in (sample, feature, value)} & set(request.roles) or len(
        chosen_by(body, request.data)
    ) > 1:
        return None
    if not repeated(body.labels(sample)) or not 1 < len(set(body.labels(feature))) < len(body):
        return None
    is_olink = re.fullmatch(_VALUE[0], body.names[value], re.IGNORECASE)
    if not is_olink and not request.data and np.count_nonzero(body.has_numbers) > _MOST_NUMERIC:
        raise ValueError(
            f"{grid.name} may be a long table or a wide one. If each row is one value of a sample and "
            f"'{body.names[feature]}', add --data {as_argument(body.names[value])}. If each row is a sample, "
            "add --samples-in rows."
        )
    value = min(chosen_by(body, request.data), default=value)
    ignored = set(names_in(request.ignore, body.labels(sample)))
    dropped = sorted(ignored.intersection(body.labels(sample)))
    body = body.records(np.flatnonzero([name not in ignored for name in body.labels(sample)]))
    of_feature, keys = pd.factorize(np.array(body.labels(feature), dtype=object))
    of_sample, samples = pd.factorize(np.array(_sample_names(body, sample, of_feature), dtype=object))

    # A further column describes the samples or the features if it never varies within one.
    first_of_sample, first_of_feature = (
        np.unique(codes, return_index=True)[1] for codes in (of_sample, of_feature)
    )
    per_sample, per_feature, varying = [], [], []
    for j in (j for j in range(len(body.names)) if j not in {sample, value}):
        codes = pd.factorize(np.array(body.texts(j), dtype=object))[0]
        if (codes == codes[first_of_sample][of_sample]).all():
            per_sample.append(j)
        elif (codes == codes[first_of_feature][of_feature]).all():
            per_feature.append(j)
        else:
            varying.append(body.names[j])
    described = body.records(first_of_feature)
    naming = [j for j in positions_of("Assay", body.names) if j in per_feature] or [feature]
    if request.feature_names is not None:
        naming = [find_name(request.feature_names, body.names, "column", grid.name)]
    names = [name or key for name, key in zip(described.labels(naming[0]), keys, strict=True)]

    wide = _widened(body.select([value]), of_sample, of_feature)
    grid.notes.append(f"Each row is one {body.names[value]} of a {body.names[sample]} and a feature.")
    # Olink adds assays of its own to watch the incubation, the extension and the amplification.
    types = [described.labels(j) for j in positions_of("AssayType", body.names)]
    is_control = np.array([any(kinds[k].endswith("_ctrl") for kinds in types) for k in range(len(keys))])
    return Layout(
        Fields(wide, np.arange(len(samples)), np.arange(len(keys)), names),
        list(samples),
        np.ones(len(keys), dtype=bool),
        annotations=described.select([j for j in per_feature if j != naming[0]]).frame(),
        left_out={
            "Columns left out because they vary by row": varying,
            "Samples left out on request": dropped,
        },
        known=body.records(first_of_sample).select(per_sample),
        features_aside=[SetAside("control-assays", "Control assays", is_control)],
    )


def _first(headers: tuple[str, ...], body: Fields) -> int:
    return next(j for pattern in headers for j in matched_by(pattern, body.names))


def _sample_names(body: Fields, sample: int, of_feature: np.ndarray) -> list[str]:
    """Each row's sample. A control is measured on every plate under one name, so its repeats are numbered."""
    names = body.labels(sample)
    turns = pd.DataFrame({"sample": names, "feature": of_feature}).groupby(["sample", "feature"]).cumcount()
    again = body.records(np.flatnonzero(turns))
    types = [again.labels(j) for j in matched_by("Sample.?Type", body.names)]
    described = zip(again.labels(sample), *types, strict=True)
    if unexplained := sorted({words[0] for words in described if not _CONTROL.search(" ".join(words))}):
        raise ValueError(
            f"{body.grid.name} has more than one value of a feature for {listing(unexplained)}. Give each "
            f"measurement its own sample name, or add --ignore {as_argument(*unexplained[:100])}."
        )
    return [f"{name}__{turn + 1}" if turn else name for name, turn in zip(names, turns.tolist(), strict=True)]


def _widened(values: Fields, of_sample: np.ndarray, of_feature: np.ndarray) -> Grid:
    """The samples x features grid of one long column. A pair without a row is empty."""
    grid, shape = values.grid, (of_sample.max() + 1, of_feature.max() + 1)
    check_padding(grid.name, *shape, len(values), "If it is not a long table, add --samples-in rows.")
    records = np.full(shape, -1)
    records[of_sample, of_feature] = np.arange(len(values))

    def spell(rows: Positions, columns: Positions) -> list[str]:
        wanted = records[np.ix_(np.asarray(rows, dtype=int), np.asarray(columns, dtype=int))].ravel()
        texts = grid.spell(values.rows[wanted], values.columns)
        return [text if i >= 0 else "" for text, i in zip(texts, wanted.tolist(), strict=True)]

    def origin(row: int, column: int) -> str:
        return grid.place(values.rows[records[row, column]], values.columns[0])

    numbers, kinds = (
        np.append(values.numbers, np.nan)[records],
        np.append(values.kinds, np.int8(EMPTY))[records],
    )
    lines = grid.lines[values.rows[records.max(axis=1)]]
    return Grid(grid.name, numbers, kinds, spell, lines, grid.decimal, origin=origin, notes=grid.notes)


EXPORT = Export("a long table", layout)

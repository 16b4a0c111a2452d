"""A run's tables, as CSV files that a spreadsheet opens without running anything."""

import re

import numpy as np
import pandas as pd

from gpuperm.analysis.results import FeatureResult, ModelResult
from gpuperm.analysis.set_result import SetResult
from gpuperm.output.set_text import set_table

# What a spreadsheet would evaluate. A signed number and a lone sign are harmless.
_FORMULA = re.compile(r"(?![-+](\d*[.,]?\d*|\d*\.?\d+[eE][-+]?\d+)\Z)([\t\r]|\s*[-+=@])")


def tables(
    features: FeatureResult | None,
    model: ModelResult | None,
    sets: SetResult | None,
    annotations: pd.DataFrame | None = None,
    metadata: pd.DataFrame | None = None,
) -> dict[str, pd.DataFrame]:
    """By the names of their files."""
    found = {}
    if features is not None:
        found["features.csv"] = feature_table(features, annotations)
        if len(features.classes) > 2:
            found["overall.csv"] = _followed_by(features.overall(), annotations)
    if model is not None:
        if metadata is not None:
            metadata = metadata.rename(index=str).reindex(model.samples)
        found["model.csv"] = model.to_frame().reset_index()
        found["predictions.csv"] = model.predictions_frame().reset_index()
        found["scores.csv"] = _followed_by(model.scores_frame(), metadata)
    if sets is not None:
        found["sets.csv"] = set_table(sets)
    return found


def feature_table(result: FeatureResult, annotations: pd.DataFrame | None = None) -> pd.DataFrame:
    """A `feature` column, the result's columns, then the annotations."""
    if annotations is not None:
        annotations = annotations.iloc[np.repeat(np.arange(len(annotations)), len(result.responses))]
    return _followed_by(result.to_frame(), annotations)


def _followed_by(own: pd.DataFrame, described: pd.DataFrame | None) -> pd.DataFrame:
    """The index and the columns of `own`, then the user's columns, under names that are still free."""
    table = own.reset_index()
    if described is None:
        return table
    taken = {*table, "response"}
    headers = []
    for name in map(str, described):
        while name in taken:
            name += "_annotation"
        taken.add(name)
        headers.append(name)
    return pd.concat([table, described.set_axis(headers, axis=1).set_axis(table.index)], axis=1)


def to_csv(table: pd.DataFrame) -> bytes:
    """`table` without its index, with an apostrophe before any text that would be taken for a formula."""
    safe = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].map(_as_text)
    # With this line end the writer also quotes a lone carriage return, which would start a new row.
    text = safe.to_csv(index=False, header=[_as_text(name) for name in table], lineterminator="\r\n")
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")  # Excel needs the mark to read UTF-8


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

"""The feature table, and CSV files that a spreadsheet opens without running anything."""

import re

import numpy as np
import pandas as pd

from gpuperm.analysis.results import FEATURE_COLUMNS, FeatureResult

# What a spreadsheet would evaluate. A signed number and a lone sign are harmless.
_FORMULA = re.compile(r"(?![-+](\d*[.,]?\d*|\d*\.?\d+[eE][-+]?\d+)\Z)([\t\r]|\s*[-+=@])")
OWN_COLUMNS = ("feature", "response", *FEATURE_COLUMNS)


def feature_table(result: FeatureResult, annotations: pd.DataFrame | None = None) -> pd.DataFrame:
    """A `feature` column, the result's columns, then the annotations."""
    table = result.to_frame().reset_index()
    if annotations is None:
        return table
    if len(annotations) != len(result.features):
        raise ValueError(
            f"The annotations have {len(annotations)} rows for {len(result.features)} features. "
            "Give one row per feature, in order."
        )
    rows = np.repeat(np.arange(len(annotations)), len(result.responses))
    for name, column in annotations.iloc[rows].items():
        header = str(name)
        while header in OWN_COLUMNS or header in table:
            header += "_annotation"
        table[header] = column.array
    return table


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

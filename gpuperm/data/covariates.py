"""Covariates: from the user's columns to numbers, and why a set of them cannot be used."""

import numpy as np
import pandas as pd

from gpuperm.wording import some

MOST_BLOCK_CODES = 8
"""Blocks with more numeric labels than this, which do not simply count up, look like a measurement."""


def column_names(table: pd.DataFrame | None, noun: str) -> list[str]:
    """Those of a pandas argument; an array's columns are numbered."""
    if table is None:
        return []
    unnamed = (noun if table.shape[1] == 1 else f"{noun} {place + 1}" for place in range(table.shape[1]))
    return [
        name if isinstance(name, str) else other for name, other in zip(table.columns, unnamed, strict=True)
    ]


def indicator_columns(codes: np.ndarray) -> np.ndarray:
    return 1.0 * np.equal.outer(codes, np.unique(codes))


def encode(covariates: pd.DataFrame | None, order: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """Each covariate's name, and its numbers or the indicators of its labels, for the rows in that order."""
    encoded = []
    for place, name in enumerate(column_names(covariates, "covariate")):
        assert covariates is not None
        column = covariates.iloc[order, place]
        if column.nunique() == 1:
            raise ValueError(
                f"The covariate {name!r} is constant ({column.iloc[0]} in every sample). Leave it out."
            )
        if column.dtype.kind in "Mm":
            column = (column - column.min()).dt.total_seconds()
        if column.dtype.kind not in "biuf":
            if column.nunique() > len(column) / 2 + 1:
                raise ValueError(
                    f"The covariate {name!r} is text with {column.nunique()} different labels in "
                    f"{len(column)} "
                    "samples, so it would take up most of them. If it is a measurement, make it numbers."
                )
            encoded.append((name, indicator_columns(pd.factorize(column)[0])))
            continue
        values = column.to_numpy(float)
        if np.isinf(values).any():
            raise ValueError(f"The covariate {name!r} has infinite values; fix or drop those samples.")
        values = values / np.abs(values).max()
        encoded.append((name, (values - values.mean())[:, None]))
    return encoded


def measurement_as_block_note(blocks: pd.DataFrame | None) -> list[str]:
    measured = []
    for place, name in enumerate(column_names(blocks, "blocks")):
        assert blocks is not None
        levels = np.sort(pd.to_numeric(np.unique(blocks.iloc[:, place].astype(str)), errors="coerce"))
        counts_up = (np.diff(levels) == 1).all() and levels[0] in (0, 1)
        if len(levels) > MOST_BLOCK_CODES and np.isfinite(levels).all() and not counts_up:
            measured.append(name)
    if not measured:
        return []
    return [
        f"{some(measured)} looks like a measurement, but as blocks it lets only samples with exactly the "
        "same "
        f"value be compared. To adjust for it, use covariates instead (--covariates {','.join(measured)})."
    ]

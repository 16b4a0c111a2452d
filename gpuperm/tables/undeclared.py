"""Point at columns of the sample sheet that look like part of the design, but were not declared."""

import re

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from gpuperm.data.covariates import indicator_columns
from gpuperm.data.dataset import label_codes
from gpuperm.data.permutations import Strata
from gpuperm.tables.covariates import is_batch_name
from gpuperm.tables.naming import as_argument
from gpuperm.tables.table import Table
from gpuperm.wording import in_words
from gpuperm_kernels.nuisance import Nuisance

LEVEL = 0.05
FEWEST_SUBJECTS, MOST_REPEATS, MOST_LEVELS = 5, 10, 50
_SUBJECT_HEADER = re.compile(r"subject|patient|participant|individual|donor|animal|mouse|pair", re.IGNORECASE)


def undeclared_design(table: Table) -> list[str]:
    """Notes on the columns that go with the response, and on any that looks like repeated subjects."""
    if table.metadata is None or table.y is None:
        return []
    declared = [
        pd.DataFrame(part)
        for part in (table.y, table.blocks, table.groups, table.covariates)
        if part is not None
    ]
    others = table.metadata.drop(columns=[name for part in declared for name in part], errors="ignore")
    columns = [column for _, column in others.items() if column.nunique() > 1 and column.notna().mean() > 0.8]
    subjects = [column for column in columns if table.groups is None and _looks_like_subjects(column)]
    notes = [
        f"'{column.name}' looks like {column.nunique()} subjects that were measured more than once. If so, "
        f"the samples are not independent: add --groups {as_argument(str(column.name))}."
        for column in subjects[:2]
    ]
    related = [
        str(column.name)
        for column in columns
        if not any(column is subject for subject in subjects) and _goes_with_response(table, column)
    ]
    if related:
        notes.append(
            f"The response also goes with {in_words([repr(name) for name in related])}, so a finding may "
            f"reflect that instead. To adjust, add {_options_for(related)}; but never adjust for a "
            "consequence of the response."
        )
    return notes


def _options_for(names: list[str]) -> str:
    options = [f"--blocks {as_argument(name)}" for name in names if is_batch_name(name)]
    if covariates := [name for name in names if not is_batch_name(name)]:
        options.append(f"--covariates {as_argument(*covariates)}")
    return " ".join(options)


def _looks_like_subjects(column: pd.Series) -> bool:
    sizes, name = column.value_counts(), str(column.name)
    sizes = sizes[sizes > 0]
    if len(sizes) < FEWEST_SUBJECTS or is_batch_name(name) or sizes.mean() > MOST_REPEATS:
        return False
    if _SUBJECT_HEADER.search(name):
        return bool(sizes.max() > 1)
    is_label = column.dtype.kind not in "iuf" or set(sizes.index) == set(range(1, len(sizes) + 1))
    return bool(
        is_label
        and len(sizes) >= 2 * FEWEST_SUBJECTS
        and (sizes > 1).mean() > 0.8
        and sizes.max() <= 3 * sizes.median()
    )


def _as_columns(values: pd.DataFrame) -> np.ndarray:
    return np.hstack(
        [
            column.to_numpy(float)[:, None]
            if column.dtype.kind in "iuf"
            else indicator_columns(pd.factorize(column)[0])
            for _, column in values.items()
        ]
    )


def _goes_with_response(table: Table, column: pd.Series) -> bool:
    """By least squares, after what was declared. A column that restates the response does not count."""
    known = column.notna().to_numpy()
    is_labels = column.dtype.kind not in "iuf" or is_batch_name(str(column.name))
    if is_labels and column.nunique() > min(MOST_LEVELS, known.sum() / 2):
        return False
    y, terms = (
        _as_columns(pd.DataFrame(table.y)[known]),
        _as_columns(column[known].astype(str if is_labels else float).to_frame()),
    )
    declared = [np.empty((len(y), 0))]
    declared += [_as_columns(part[known]) for part in (table.blocks, table.covariates) if part is not None]
    arrays, starts = [y, terms, np.hstack(declared)], np.zeros(len(y), np.uint32)
    if table.groups is not None:
        groups = label_codes(table.groups[known].to_frame(), np.arange(len(y)))
        if (pd.DataFrame(y).groupby(groups).nunique() > 1).any(
            axis=None
        ):  # only change within subjects counts
            order = np.argsort(groups, kind="stable")
            arrays, starts = [array[order] for array in arrays], Strata.of(groups[order]).starts
        else:
            arrays = [pd.DataFrame(array).groupby(groups).mean().to_numpy() for array in arrays]
            starts = starts[: len(arrays[0])]
    y, terms, adjusted = arrays
    without, with_it = Nuisance.of(starts, adjusted), Nuisance.of(starts, np.hstack([adjusted, terms]))
    n_added, n_left = without.n_directions - with_it.n_directions, with_it.n_directions
    before, after = (np.square(nuisance.residuals(y)).sum(axis=0) for nuisance in (without, with_it))
    if n_added < 1 or n_left < 2 or (after <= 1e-12 * before).any() or _is_function_of(terms, y):
        return False
    return bool(fdtrc(n_added, n_left, (before / after - 1) * n_left / n_added).min() * len(before) < LEVEL)


def _is_function_of(terms: np.ndarray, y: np.ndarray) -> bool:
    """As a class's code is of its name."""
    left = Nuisance.of(np.zeros(len(y), np.uint32), y).residuals(terms)
    return bool(np.square(left).sum() <= 1e-12 * np.square(terms - terms.mean(axis=0)).sum())

"""Take the matrix of measurements out of a table, refusing whatever would be a misreading."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpuperm.tables.cells import TEXT, Spelling
from gpuperm.tables.fields import Fields
from gpuperm.tables.limits import check_names, in_parts
from gpuperm.tables.naming import as_argument, listing, made_unique, repeated
from gpuperm.tables.samples import ChosenSamples

_EXACT = 1e-9
_FIRST_FEATURES = 100  # most samples show a value among these
_PROBED_ROWS, _MOST_SUGGESTED, _LONGEST_QUOTED = 500, 6, 80


def take_measurements(
    samples: ChosenSamples, measured: np.ndarray, missing_codes: Sequence[float]
) -> pd.DataFrame:
    """The `measured` fields as floats. Samples without a single value are dropped from `samples`."""
    fields = samples.table.select(np.flatnonzero(measured))
    remedy = "Shorten it, or choose other names with --feature-names."
    check_names(
        fields.names, "feature", fields.grid.name, remedy if fields.grid.transposed else "Shorten it."
    )
    _refuse_non_numbers(fields, samples.names)
    values = fields.numbers
    if len(missing_codes):
        values = np.where(np.isin(values, missing_codes), np.nan, values)
    zeros, negative = 0, False
    for part in in_parts(values):
        zeros, negative = zeros + int(np.count_nonzero(part == 0)), negative or bool((part < 0).any())
        if fields.grid.all_numbers and np.isinf(part).any():
            i, j = np.argwhere(np.isinf(values))[0].tolist()
            raise _not_a_number(fields, i, j, "", f"Mend it, or add --missing-value={values[i, j]}.")
    if zeros > values.size / 100 and not negative and not len(missing_codes):
        samples.notes.append(
            f"{zeros / values.size:.1%} of the values are 0, and count as measured. "
            "If 0 stands for a peak that was not found, add --missing-value 0."
        )
    if twice := repeated(fields.names):
        samples.notes.append(f"Repeated feature names were numbered with __2, __3, ...: {listing(twice, 4)}.")
    features = pd.Index(made_unique(fields.names), name="feature")
    X = pd.DataFrame(values, pd.Index(samples.names, name="sample"), features, copy=False)
    blank = np.isnan(values[:, :_FIRST_FEATURES]).all(axis=1)
    blank[blank] = [np.isnan(values[i]).all() for i in np.flatnonzero(blank)]
    samples.drop(blank, "Samples left out because they have no measurement")
    return X[~blank] if blank.any() else X


def _refuse_non_numbers(fields: Fields, samples: Sequence[str]) -> None:
    if "" in fields.names:
        raise ValueError(
            f"{fields.place(0, fields.names.index(''))}: this column has values but no header. "
            "Name it, or choose the measurements with --data."
        )
    if not fields.has_text.any():
        return
    faulty = fields.kinds == TEXT
    i, j = map(int, np.unravel_index(np.argmax(faulty), faulty.shape))
    n_others = np.count_nonzero(faulty) - 1
    others = f" ({n_others:,} more like it)" if n_others else ""
    raise _not_a_number(fields, i, j, others, _remedy(fields, faulty, samples))


def _not_a_number(fields: Fields, i: int, j: int, others: str, remedy: str) -> ValueError:
    cell = fields.text(i, j)[:_LONGEST_QUOTED]
    return ValueError(f"{fields.place(i, j)}: '{cell}' is not a finite number{others}. {remedy}")


def _remedy(fields: Fields, faulty: np.ndarray, samples: Sequence[str]) -> str:
    """Only options that would deal with all of the text among the measurements."""
    rows, columns = np.flatnonzero(faulty.any(axis=1)), np.flatnonzero(faulty.any(axis=0))
    words: dict[str, None] = {}
    for i in rows[:_PROBED_ROWS]:
        words |= dict.fromkeys(fields.grid.texts([fields.rows[i]], fields.columns[faulty[i]]))
    if any(np.isfinite(Spelling(mark, stated=True).read(next(iter(words)))[0]) for mark in ".,"):
        return "Its point or comma is unclear: make the file uniform, or give --decimal point or comma."
    options = []
    below_limits = [word for word in words if word.startswith("<")]
    spellings = (
        [*(word for word in words if word not in below_limits), "<*"] if below_limits[1:] else [*words]
    )
    if len(spellings) <= _MOST_SUGGESTED and max(map(len, spellings)) <= _LONGEST_QUOTED:
        options.append(" ".join(f"--missing-value {as_argument(word)}" for word in spellings))
    if len(columns) <= min(_MOST_SUGGESTED, len(fields.names) - 1):
        options.append(f"--ignore {as_argument(*(fields.names[j] for j in columns))}")
    elif len(rows) <= min(_MOST_SUGGESTED, len(samples) - 1):
        options.append(f"--ignore {as_argument(*(samples[i] for i in rows.tolist()))}")
        if rows[0] == 0 and faulty[0].all() and not fields.grid.transposed:
            options.append("--samples-in columns if that row holds the samples' labels")
    return f"Mend it, or use {' or '.join(options or ['--data to choose the measurements'])}."


def refuse_copies_of_y(X: pd.DataFrame, y: pd.DataFrame) -> None:
    """A feature that is y under another name, or in other units, would make any model look perfect."""
    values = X.to_numpy()
    for name, response in y.items():
        codes, levels = pd.factorize(response)
        is_classes = isinstance(response.dtype, pd.CategoricalDtype)
        if len(levels) < 2 or len(y) < (len(levels) if is_classes else 2) + 2:
            continue
        # A copy is fixed by its value in each class, or by its values at the two ends of a numeric y.
        if is_classes:
            anchors, weights = np.unique(codes, return_index=True)[1], np.eye(len(levels))[codes]
        else:
            anchors = np.array([response.argmin(), response.argmax()])
            share = (response - response.min()).to_numpy() / np.ptp(response.to_numpy())
            weights = np.column_stack([1 - share, share])
        gaps = np.diff(np.sort(values[anchors].astype(float), axis=0), axis=0).min(axis=0)
        copies = np.flatnonzero(gaps > 0)
        for i, weight in enumerate(weights):  # nearly every feature fails within a row or two
            expected = weight @ values[np.ix_(anchors, copies)]
            copies = copies[np.abs(values[i, copies] - expected) <= _EXACT * gaps[copies]]
            if not len(copies):
                break
        if len(copies):
            found = X.columns[copies]
            raise ValueError(
                f"The feature {listing(found)} reproduces {name} exactly. "
                f"Leave it out with --ignore {as_argument(*found)}."
            )

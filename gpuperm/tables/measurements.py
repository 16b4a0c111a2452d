"""Take the matrix of measurements out of a table, refusing whatever would be a misreading."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpuperm.tables.cells import TEXT, Spelling
from gpuperm.tables.fields import Fields
from gpuperm.tables.naming import listing, made_unique, repeated
from gpuperm.tables.samples import Samples

_EXACT = 1e-9
_FIRST_FEATURES = 100  # most samples show a value among these
_USUALLY_METADATA = {
    *("age", "bmi", "sex", "gender", "class", "label", "group", "treatment", "visit", "replicate"),
    *("batch", "plate", "order", "injection order", "injection_order", "run order", "run_order"),
}


def take_measurements(samples: Samples, measured: np.ndarray, missing_codes: Sequence[float]) -> pd.DataFrame:
    """The `measured` fields as floats. Samples without a single value are dropped from `samples`."""
    fields = samples.table.select(np.flatnonzero(measured))
    _refuse_non_numbers(fields)
    values = fields.numbers
    if len(missing_codes):
        values = np.where(np.isin(values, missing_codes), np.nan, values)
    elif (zeros := np.count_nonzero(values == 0)) > values.size / 100 and not (values < 0).any():
        samples.notes.append(
            f"{zeros / values.size:.1%} of the values are 0, and count as measured. "
            "If 0 stands for a peak that was not found, add --missing-value 0."
        )
    if doubtful := [name for name in fields.names if name.lower() in _USUALLY_METADATA]:
        samples.notes.append(f"Taken as features: {listing(doubtful)}. If they are not, use --ignore.")
    if twice := repeated(fields.names):
        samples.notes.append(f"Repeated feature names were numbered with __2, __3, ...: {listing(twice, 4)}.")
    features = pd.Index(made_unique(fields.names), name="feature")
    X = pd.DataFrame(values, pd.Index(samples.names, name="sample"), features, copy=False)
    blank = np.isnan(values[:, :_FIRST_FEATURES]).all(axis=1)
    blank[blank] = np.isnan(values[blank]).all(axis=1)
    samples.drop(blank, "Samples left out because they have no measurement")
    return X[~blank] if blank.any() else X


def _refuse_non_numbers(fields: Fields) -> None:
    if "" in fields.names:
        raise ValueError(
            f"{fields.place(0, fields.names.index(''))}: this column has values but no header. "
            "Name it, or choose the measurements with --data."
        )
    faulty = fields.kinds == TEXT
    if not faulty.any():
        return
    i, j = np.unravel_index(np.argmax(faulty), faulty.shape)
    cell, n_others = fields.text(int(i), int(j)), np.count_nonzero(faulty) - 1
    remedy = f"Mend it, or use --missing-value '{cell}' or --ignore '{fields.names[j]}'."
    if any(np.isfinite(Spelling(mark, stated=True).read(cell)[0]) for mark in ".,"):
        remedy = "Its point or comma is unclear: make the file uniform, or give --decimal point or comma."
    others = f" ({n_others:,} more like it)" if n_others else ""
    raise ValueError(f"{fields.place(int(i), int(j))}: '{cell}' is not a finite number{others}. {remedy}")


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
        gaps = np.diff(np.sort(values[anchors], axis=0), axis=0).min(axis=0)
        copies = np.flatnonzero(gaps > 0)
        for i, weight in enumerate(weights):  # nearly every feature fails within a row or two
            expected = weight @ values[np.ix_(anchors, copies)]
            copies = copies[np.abs(values[i, copies] - expected) <= _EXACT * gaps[copies]]
            if not len(copies):
                break
        if len(copies):
            found = ",".join(X.columns[copies])
            raise ValueError(
                f"The feature {found} reproduces {name} exactly. Leave it out with --ignore '{found}'."
            )

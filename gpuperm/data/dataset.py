"""X, y and the design's columns as users pass them, checked and joined into one `Dataset`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from gpuperm.data.covariates import column_names
from gpuperm.data.history import History
from gpuperm.data.missing import empty_rows
from gpuperm.data.response import Response, interaction_factors, read_response
from gpuperm.wording import some

MIN_SAMPLES = 4
LONGEST_PADDED = 100

FEWEST_TO_BE_EMPTY = 5
"""Among fewer features, a row of zeros is an ordinary sample."""

DILUTION_LEVEL = 0.01

_REORDERED = (
    "{0} was in another order than X, and was reordered to match it by index. To match by position, pass "
    "{0}.to_numpy()."
)


@dataclass(frozen=True)
class Dataset:
    """The caller's X, not copied, and everything known about its rows.

    `order` lists the rows by name, so that a reordered table gives the same result. `blocks` and
    `groups` hold a label for each row. `reordered` names the arguments that the join put in the order of X.
    """

    X: np.ndarray
    features: np.ndarray
    names: np.ndarray
    order: np.ndarray
    response: Response
    blocks: pd.DataFrame | None
    groups: pd.DataFrame | None
    covariates: pd.DataFrame | None
    history: History
    reordered: tuple[str, ...]

    @property
    def notes(self) -> tuple[str, ...]:
        """What the reader should know of the input."""
        is_empty = empty_rows(self.X) if self.history.is_empty is None else self.history.is_empty
        return (
            *(_REORDERED.format(name) for name in self.reordered),
            *_empty_note(self.names[is_empty], len(self.features)),
            *_dilution_note(self.history.dilutions, self.response),
        )

    @property
    def fewest_units(self) -> int:
        """The least number of samples that a model can see, once groups are averaged."""
        return len(self.names) if self.groups is None else len(self.groups.drop_duplicates())


def with_names(table: Any) -> Any:
    """A Polars or Arrow table as its pandas equal, which keeps the names; anything else as it is."""
    return table.to_pandas() if hasattr(table, "to_pandas") else table


def by_name(names: np.ndarray) -> np.ndarray:
    """The order of the names as text, shorter first: 2 comes before 10, as a number or not."""
    keys = [(len(name), name) for name in names.tolist()]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__))


def _as_texts(names: Iterable[object]) -> np.ndarray:
    """NumPy's own text type pads every name to the longest, so long names are kept as Python's."""
    texts = list(map(str, names))
    return np.array(texts, dtype=str if max(map(len, texts)) <= LONGEST_PADDED else object)


def collect(
    X: Any,
    y: Any,
    blocks: Any = None,
    groups: Any = None,
    positive_class: Any = None,
    as_classes: bool = False,
    covariates: Any = None,
) -> Dataset:
    reordered = [
        name
        for name, given in (("y", y), ("blocks", blocks), ("groups", groups), ("covariates", covariates))
        if _is_reordered(given, X)
    ]
    # A table without an index has no sample names, so everything is matched to it by position.
    indexed, X = X, with_names(X)
    values = _numbers(X)
    n_samples, n_features = values.shape
    if n_samples < MIN_SAMPLES:
        raise ValueError(
            f"X has {n_samples} samples (rows); a permutation test needs at least {MIN_SAMPLES}."
        )
    if n_features == 0:
        raise ValueError("X has no features (columns).")
    is_named = isinstance(X, pd.DataFrame)
    names = _as_texts(X.index if is_named else range(n_samples))
    features = _as_texts(X.columns if is_named else map("x{}".format, range(n_features)))
    y = per_sample("y", y, indexed, names)
    if covariates is not None:
        covariates = per_sample("covariates", covariates, indexed, names)
    is_interaction = interaction_factors(str(y.columns[0]), column_names(covariates, "covariate")) is not None
    return Dataset(
        X=values,
        features=features,
        names=names,
        order=by_name(names),
        response=read_response(y, positive_class, as_classes, is_interaction),
        blocks=None if blocks is None else per_sample("blocks", blocks, indexed, names),
        groups=None if groups is None else per_sample("groups", groups, indexed, names),
        covariates=covariates,
        history=History.of(X, values),
        reordered=tuple(reordered),
    )


def label_codes(labels: pd.DataFrame | None, order: np.ndarray) -> np.ndarray:
    """For the rows in that order, a code for each distinct row of labels, counted as they first appear."""
    if labels is None:
        return np.zeros(len(order), int)
    codes = np.zeros(len(order), int)
    for place in range(labels.shape[1]):
        codes = pd.factorize(codes * len(order) + pd.factorize(labels.iloc[order, place])[0])[0]
    return codes


def _is_reordered(values: Any, X: Any) -> bool:
    if not (isinstance(values, pd.Series | pd.DataFrame) and isinstance(X, pd.DataFrame)):
        return False
    return not values.index[values.index.isin(X.index)].equals(X.index)


def _empty_note(names: np.ndarray, n_features: int) -> list[str]:
    if not len(names) or n_features < FEWEST_TO_BE_EMPTY:
        return []
    subject = f"Sample {some(names)} is" if len(names) == 1 else f"Samples {some(names)} are"
    return [f"{subject} empty: every value is missing or 0. Leave such samples out (--ignore)."]


def _dilution_note(dilutions: np.ndarray | None, response: Response) -> list[str]:
    if dilutions is None or np.ptp(dilutions) <= 1e-9 * np.max(dilutions):
        return []
    from scipy.stats import spearmanr

    p_value = len(response.names) * min(spearmanr(dilutions, y).pvalue for y in response.values.T)
    if not p_value < DILUTION_LEVEL:
        return []
    return [
        f"The normalising factor itself differs with the response (rank correlation, p = {p_value:.2g}), so "
        "dividing by it can make unchanged features look changed. A total follows a few strong markers, and "
        "PQN far less; compare the results of both and of no normalisation."
    ]


def _numbers(X: Any) -> np.ndarray:
    if issparse(X):
        raise ValueError("X is a sparse matrix, and centring fills it; pass X.toarray().")
    if isinstance(X, pd.DataFrame):
        kinds = X.dtypes.map(lambda dtype: dtype.kind)
        if len(text := X.columns[~kinds.isin(list("biuf")).to_numpy()]):
            raise ValueError(
                f"X must hold numbers, but these columns do not: {some(text)}. Drop or convert them."
            )
        return X.to_numpy() if X.dtypes.eq(np.float32).all() else X.to_numpy(np.float64)
    try:
        values = np.ma.filled(X.astype(np.float64), np.nan) if np.ma.isMaskedArray(X) else np.asarray(X)
        if values.dtype.kind == "O":
            values = values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"X must be a table of numbers: {error}") from None
    if values.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers, not values of type {values.dtype}.")
    if values.ndim != 2:
        raise ValueError(
            f"X must have samples in rows and features in columns, but its shape is {values.shape}."
        )
    return values


def per_sample(name: str, values: Any, X: Any, names: np.ndarray) -> pd.DataFrame:
    """`values` as a complete table with X's rows: joined by index where both have one, else by position."""
    if hasattr(values, "to_pandas"):
        values, X = values.to_pandas(), None
    if isinstance(values, pd.Series | pd.DataFrame):
        table = pd.DataFrame(in_row_order(name, values, X))
    elif isinstance(values, list | tuple) and values and all(isinstance(part, pd.Series) for part in values):
        return pd.concat([per_sample(name, part, X, names) for part in values], axis=1)
    elif np.ndim(values) in (1, 2):
        table = pd.DataFrame(values)
    else:
        raise ValueError(f"{name} must have one value or one row for each sample, not be {values!r:.60}.")
    if len(table) != len(names) or table.shape[1] == 0:
        raise ValueError(
            f"X has {len(names)} samples, but {name} has {len(table) if table.size else 0}; they must match."
        )
    if (lacking := table.isna().any(axis=1).to_numpy()).any():
        if name == "covariates":
            place = int(table.isna().any().argmax())
            name, lacking = (
                f"The covariate {column_names(table, 'covariate')[place]!r}",
                table.iloc[:, place].isna(),
            )
        raise ValueError(
            f"{name} is missing for samples {some(names[lacking])}; fill it in or drop those samples."
        )
    return table.reset_index(drop=True).infer_objects()


def in_row_order(name: str, table: Any, X: Any) -> Any:
    """A pandas `table` in the order of a pandas X's index; anything else as it is."""
    is_indexed = isinstance(X, pd.DataFrame) and isinstance(table, pd.Series | pd.DataFrame)
    if not is_indexed or table.index.equals(index := X.index):
        return table
    remedy = f"Give both the same sample names, or pass {name}.to_numpy() to match them by position."
    for labels in (index, table.index):
        if labels.has_duplicates:
            repeated = some(labels[labels.duplicated()].unique())
            raise ValueError(
                f"{name} cannot be joined to X by index, because {repeated} is repeated. {remedy}"
            )
    if len(absent := index.difference(table.index, sort=False)):
        raise ValueError(f"{name} is joined to X by index, and has no row for {some(absent)}. {remedy}")
    return table.loc[index]

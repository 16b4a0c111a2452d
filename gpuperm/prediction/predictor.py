"""`Predictor`: from samples as measured to predictions, intervals and outlier flags."""

import warnings
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from gpuperm.data.dataset import with_names
from gpuperm.data.history import looks_prepared
from gpuperm.data.preparation import Preparation
from gpuperm.estimators.distances import residual_squares
from gpuperm.prediction.linear import LinearModel
from gpuperm.prediction.matching import places_of
from gpuperm.prediction.packing import pack
from gpuperm.wording import counted, in_words, printable, some

_ALL_ALIKE = " Were these measured on the same instrument and in the same units, and not prepared already?"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Predictor:
    """A model of all training samples with their preparation, from `load` or from `fit_predictor`.

    Attributes
    ----------
    features, responses, classes
        As in the results. The `model` has the features that the `preparation` found usable.
    errors, alpha
        Each response's RMSECV, from which the 1 - alpha intervals come.
    boundaries
        The score above which a sample is taken for a class's member. Of several, the largest margin wins.
    t2_limit, dmodx_limit
        A sample beyond either is an outlier.
    masses, qc_levels
        Each feature's m/z, and the value to which `clean` brought its QCs; None if there are none.
    reading
        The arguments of `read_table` that say how the training table was laid out.
    notes
        What one must know to trust the predictions.
    """

    features: np.ndarray
    responses: tuple[str, ...]
    classes: tuple[str, ...]
    description: str
    preparation: Preparation
    model: LinearModel
    errors: np.ndarray
    alpha: float
    boundaries: np.ndarray
    t2_limit: float
    dmodx_limit: float
    masses: np.ndarray | None = None
    qc_levels: np.ndarray | None = None
    reading: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def predict(self, X: Any) -> np.ndarray:
        """A value, or a class's name as text, for each sample; samples x responses if there are several.

        X is as measured, and may be a single sample. Named features are matched by name, and those of an
        array by position. Outliers raise a warning.
        """
        table = self.to_frame(X)
        if table["outlier"].any():
            warnings.warn(f"{outliers_in_words(table)} See to_frame(X).", stacklevel=2)
        if self.classes or len(self.responses) == 1:
            return table["prediction"].to_numpy()
        return table[[f"prediction_{name}" for name in self.responses]].to_numpy()

    def to_frame(self, X: Any) -> pd.DataFrame:
        """A row per sample: ``prediction`` and ``outlier``, then scores, intervals and distances."""
        if self.qc_levels is not None:
            warnings.warn(
                "The training samples were corrected by their QCs, and these are taken as they are. "
                "gpuperm predict corrects new samples by their own QCs.",
                stacklevel=2,
            )
        measured = self.matched(X)
        has_names = hasattr(self.preparation, "feature_names_in_")
        prepared = self.preparation.apply(
            measured if has_names else measured.set_axis(range(len(self.features)), axis=1)
        )
        scaled = self.model.scaled(prepared.X.loc[:, prepared.usable].to_numpy(float))
        plane = self.model.plane
        t2, dmodx = plane.hotelling_t2(scaled), self.model.dmodx(residual_squares(scaled, plane.factors))
        n_missing = measured.loc[:, prepared.usable].isna().sum(axis=1).to_numpy()
        # Median fills would put a sample of nothing but gaps at the very centre.
        is_outlier = (t2 > self.t2_limit) | (dmodx > self.dmodx_limit) | (n_missing > 0.9 * scaled.shape[1])
        columns = self._predictions(scaled @ self.model.coefficients + self.model.y_means)
        columns = {"prediction": columns.pop("prediction"), "outlier": is_outlier, **columns}
        columns |= {"t2": t2, "t2_limit": self.t2_limit, "dmodx": dmodx, "dmodx_limit": self.dmodx_limit}
        return pd.DataFrame(columns | {"n_missing": n_missing}, measured.index.rename("sample"))

    def save(self, file: str | PathLike[str]) -> None:
        """To a new file, which ``gpuperm.load(file, "predictor")`` and ``gpuperm predict`` open."""
        content = pack(self)
        try:
            with Path(file).expanduser().open("xb") as opened:
                opened.write(content)
        except OSError as error:
            raise ValueError(f"Could not write {file} ({error.strerror}). Name a new file.") from error

    def matched(self, X: Any) -> pd.DataFrame:
        """X with the training table's columns, in their order."""
        if looks_prepared(X):
            raise ValueError(
                "These samples were prepared already. Give them as measured: the model does that."
            )
        X = with_names(X)
        X = X.to_frame().T if isinstance(X, pd.Series) else X
        if isinstance(X, pd.DataFrame) and not X.columns.equals(pd.RangeIndex(len(self.features))):
            places = places_of(self.features, self.preparation.needed_, X.columns)
            present, values = places >= 0, np.full((len(X), len(places)), np.nan)
            values[:, present] = X.iloc[:, places[present]].to_numpy(float, na_value=np.nan)
        elif (values := np.atleast_2d(np.asarray(X, float))).shape[1:] != self.features.shape:
            raise ValueError(
                f"X has the shape {values.shape}, but the model has {len(self.features):,} features. Give "
                "them all in its order, or a DataFrame, whose columns are matched by name."
            )
        codes = pd.to_numeric(self.reading.get("missing_value", []), errors="coerce")
        values = np.where(np.isin(values, codes), np.nan, values) if len(codes) else values
        names = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(values, names, self.features, copy=False)

    def _predictions(self, fitted: np.ndarray) -> dict[str, Any]:
        margins = self.errors * stdtrit(len(self.model.scores), 1 - self.alpha / 2)
        columns: dict[str, Any] = {}
        if self.classes:
            above = fitted - self.boundaries
            winners = above.argmax(axis=1)
            codes = (above[:, 0] > 0).astype(int) if len(self.classes) == 2 else winners
            score = fitted[np.arange(len(fitted)), winners]
            columns = {"prediction": np.array(self.classes, object)[codes], "score": score}
            columns |= {"low": score - margins[winners], "high": score + margins[winners]}
            if len(self.classes) > 2:
                columns |= {f"score_{name}": one for name, one in zip(self.classes, fitted.T, strict=True)}
            return columns
        for name, values, margin in zip(self.responses, fitted.T, margins, strict=True):
            suffix = f"_{name}" * (len(self.responses) > 1)
            columns |= {f"prediction{suffix}": values, f"low{suffix}": values - margin}
            columns[f"high{suffix}"] = values + margin
        return {"prediction": fitted[:, 0]} | columns

    def __repr__(self) -> str:
        target = in_words(self.classes or self.responses)
        head = f"Predictor of {target}: {self.description}, from {len(self.model.scores):,} samples."
        return "\n".join(map(printable, [head, *self.notes]))


def outliers_in_words(table: pd.DataFrame) -> str:
    """Of what `Predictor.to_frame` gave."""
    names = table.index[table["outlier"]]
    if not len(names):
        return "No sample is an outlier."
    return (
        f"{counted(len(names), 'outlier')} of {len(table):,}: {some(names)}. An outlier is unlike the "
        "training samples, so its prediction and interval cannot be trusted."
    ) + _ALL_ALIKE * (2 * len(names) > len(table))

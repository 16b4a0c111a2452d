"""Normalise, log and differentiate measurements. Nothing here looks at y."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from gpuperm.data import normalising
from gpuperm.data.dataset import with_names
from gpuperm.data.fold_changes import scale_by_size
from gpuperm.data.history import FILTERED, History
from gpuperm.data.missing import MIN_OBSERVED, empty_rows, fill_values
from gpuperm.options import ModelOptions, PreparationOptions
from gpuperm_kernels.columns import feature_chunks

_FILLS = {
    "auto": "half the feature's minimum (its median, if it had values of 0 or less)",
    "half_min": "half the feature's minimum",
    "median": "the feature's median",
}
_FLOOR = "half the feature's smallest positive value"
_DIVISORS = {"sum": "its total", "pqn": "its probabilistic quotient to the median sample (PQN)"}
_UNUSABLE = {"constant": "were constant", "too_few_values": f"had fewer than {MIN_OBSERVED} values"}
_DERIVATIVES = ("smoothed", "replaced by their first derivative", "replaced by their second derivative")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Prepared:
    """Prepared measurements, with one column for each column of the input.

    Attributes
    ----------
    X
        A feature that is not `usable` is left as it came, so that the tests pass over it too. The
        tests also read from it what was done, so they report fold changes and gaps as measured.
    n_missing, status
        Per feature, before imputation. The status is ``usable``, ``constant`` or ``too_few_values``, or
        the reason for which `clean` filtered the feature out.
    steps
        What was done, as sentences for a methods paragraph.
    preparation
        The fitted steps. ``preparation.apply(X)`` prepares new samples as these were.
    """

    X: pd.DataFrame
    n_missing: np.ndarray
    status: np.ndarray
    steps: tuple[str, ...]
    preparation: "Preparation"

    @property
    def usable(self) -> np.ndarray:
        return self.status == "usable"

    def __repr__(self) -> str:
        return "\n".join([f"{len(self.X)} samples x {self.usable.sum()} usable features", *self.steps])


def prepare(
    X: pd.DataFrame | ArrayLike,
    *,
    normalize: Literal["sum", "pqn"] | None = PreparationOptions.normalize,
    log: bool = PreparationOptions.log,
    snv: bool = PreparationOptions.snv,
    msc: bool = PreparationOptions.msc,
    derivative: int | None = PreparationOptions.derivative,
    window: int = PreparationOptions.window,
    polyorder: int = PreparationOptions.polyorder,
    missing: str = ModelOptions.missing,
    impute: bool = False,
) -> Prepared:
    """Prepare X (samples x features). The parameters are those of `Preparation`."""
    parameters = {name: value for name, value in locals().items() if name != "X"}
    return Preparation(**parameters).fit_apply(X)


class Preparation(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Steps that learn from the training samples and apply to any others, in the order of the parameters.

    Parameters
    ----------
    normalize
        Divide each sample by its total, or by its probabilistic quotient (Dieterle et al. 2006).
    log
        Take base-2 logarithms. A 0 becomes half the feature's smallest positive value.
    snv, msc
        Remove each sample's offset and gain: by the standard normal variate, or by multiplicative scatter
        correction to the mean training spectrum.
    derivative, window, polyorder
        A Savitzky-Golay filter along each sample; derivative 0 only smooths.
    missing, impute
        How to fill gaps, which is done before `log`, `snv`, `msc` and `derivative`, or if `impute` is set.
        Otherwise they stay NaN, and the tests and models fill them.

    Attributes
    ----------
    status_
        Of each feature in the training samples, as in `Prepared`.
    median_total_, median_sample_, fill_values_, zero_values_, mean_spectrum_
        What PQN, imputation, the logarithm and MSC learned. Each exists if its step does.
    """

    def __init__(
        self,
        *,
        normalize: Literal["sum", "pqn"] | None = PreparationOptions.normalize,
        log: bool = PreparationOptions.log,
        snv: bool = PreparationOptions.snv,
        msc: bool = PreparationOptions.msc,
        derivative: int | None = PreparationOptions.derivative,
        window: int = PreparationOptions.window,
        polyorder: int = PreparationOptions.polyorder,
        missing: str = ModelOptions.missing,
        impute: bool = False,
    ) -> None:
        self.normalize, self.log, self.snv, self.msc = normalize, log, snv, msc
        self.derivative, self.window, self.polyorder = derivative, window, polyorder
        self.missing, self.impute = missing, impute

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.positive_only = self.missing != "error", bool(self.log)
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from X (samples x features). y is ignored."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """`fit` and `transform` in one pass."""
        return self._for_a_model(self._run(self._checked(X, learns=True), learns=True)[0])

    def transform(self, X: Any) -> np.ndarray:
        """Any number of samples, prepared. A feature that had too few training values becomes 0."""
        check_is_fitted(self)
        return self._for_a_model(self._run(self._checked(X, learns=False), learns=False)[0])

    def fit_apply(self, X: Any) -> Prepared:
        """As `fit_transform`, but with the names and the record of what was done."""
        return self._with_history(X, learns=True)

    def apply(self, X: Any) -> Prepared:
        """As `transform`, but with the names and the record of what was done."""
        check_is_fitted(self)
        return self._with_history(X, learns=False)

    @property
    def needed_(self) -> np.ndarray:
        """The features on which the prepared values of the usable ones depend."""
        if self.normalize is not None:
            return ~np.isin(self.status_, list(FILTERED))
        return self._in_spectrum if self._is_spectral else self.status_ == "usable"

    @property
    def _is_spectral(self) -> bool:
        return bool(self.snv or self.msc or self.derivative is not None)

    @property
    def _fills_gaps(self) -> bool:
        return bool(self.impute or self.log or self._is_spectral)

    @property
    def _in_spectrum(self) -> np.ndarray:
        """A constant channel is still part of a spectrum, unless it is 0 and has no logarithm."""
        return np.isin(self.status_, ["usable"] if self.log else ["usable", "constant"])

    def _checked(self, X: Any, learns: bool) -> pd.DataFrame:
        """Refuses what scikit-learn's transformers refuse, in their words."""
        X, fewest = with_names(X), MIN_OBSERVED if learns else 1
        values = validate_data(self, X, reset=learns, ensure_all_finite=False, ensure_min_samples=fewest)
        return _as_frame(X if isinstance(X, pd.DataFrame) else values)

    def _for_a_model(self, prepared: Prepared) -> np.ndarray:
        return np.where(self.status_ == "too_few_values", 0, prepared.X.to_numpy(float, na_value=np.nan))

    def _with_history(self, X: Any, learns: bool) -> Prepared:
        frame = _as_frame(X)
        # scikit-learn keeps the names only if they are distinct texts, and refuses some others.
        is_named = (
            hasattr(X, "columns") and frame.columns.inferred_type == "string" and frame.columns.is_unique
        )
        validate_data(
            self, frame if is_named else np.empty((1, frame.shape[1])), reset=learns, skip_check_array=True
        )
        prepared, history = self._run(frame, learns)
        if history is not None:
            history.attach(prepared.X)
        return prepared

    def _run(self, frame: pd.DataFrame, learns: bool) -> tuple[Prepared, History | None]:
        """The history is None if no value changed."""
        n_missing, steps = self._survey(frame, learns)
        if not (self.normalize or self._fills_gaps):  # a mapped file stays on disk
            return self._prepared(frame.copy(deep=False), n_missing, steps), None

        usable, raw = self.status_ == "usable", frame.to_numpy(dtype=float, na_value=np.nan)
        # One memory order for every layout of the file, so that sums agree to the last digit.
        values, undetected, dilutions = np.array(raw, order="C"), np.isnan(raw), None
        values[:, np.isin(self.status_, list(FILTERED))] = 0
        if self.normalize is not None:
            dilutions = self._dilutions(values, frame.index, learns)
            values /= dilutions[:, None]
            steps.append(f"Each sample was divided by {_DIVISORS[self.normalize]}.")
        if self.log and (values < 0).any():
            raise ValueError(
                f"{_first_cell(frame, values < 0)} is negative and has no logarithm. Leave out --log if the "
                "data are logged already, or declare a code for a gap with --missing-value."
            )
        if self._fills_gaps:
            undetected |= (values == 0) & bool(self.log)
            steps += self._fill(values, learns)
        steps += self._reshape(values, frame, learns)
        values[:, ~usable] = raw[:, ~usable]
        if learns:
            is_other = self.snv or self.derivative
            self.measured_as_ = (
                "other" if is_other else "log2" if self.log else scale_by_size(np.fmax.reduce(raw)[usable])
            )
        prepared = self._prepared(
            pd.DataFrame(values, frame.index, frame.columns, copy=False), n_missing, steps
        )
        return prepared, History(
            self.measured_as_, n_missing, self.status_, dilutions, empty_rows(raw), undetected, True
        )

    def _prepared(self, X: pd.DataFrame, n_missing: np.ndarray, steps: list[str]) -> Prepared:
        return Prepared(X=X, n_missing=n_missing, status=self.status_, steps=tuple(steps), preparation=self)

    def _survey(self, frame: pd.DataFrame, learns: bool) -> tuple[np.ndarray, list[str]]:
        """Each feature's gaps, and a sentence on each kind of unusable feature."""
        PreparationOptions.among(vars(self))
        if self.snv and self.msc:
            raise ValueError("SNV and MSC do the same job, so give only one of them.")
        if not learns:
            values = frame.to_numpy(dtype=float, na_value=np.nan)
            _refuse_infinity(frame, values)
            if self.missing == "error":
                fill_values(values[:, self.needed_], self.missing)
            return np.isnan(values).sum(axis=0), []
        n_missing, status = _gaps_and_status(frame, self.missing)
        earlier = History.of(frame, frame.to_numpy()) if frame.attrs else History()
        if earlier.status is not None and earlier.n_missing is not None:
            is_filtered = np.isin(earlier.status, list(FILTERED))
            status = np.where(is_filtered, earlier.status, status)
            n_missing = np.where(is_filtered, earlier.n_missing, n_missing)
        if not (status == "usable").any():
            raise ValueError(
                f"No feature varies and has {MIN_OBSERVED} values. Check what was read, with inspect."
            )
        self.status_ = status
        counts = {why: np.count_nonzero(status == name) for name, why in _UNUSABLE.items()}
        return n_missing, [f"Features that {why} ({n:,}) were left out." for why, n in counts.items() if n]

    def _dilutions(self, values: np.ndarray, samples: pd.Index, learns: bool) -> np.ndarray:
        totals = normalising.totals_of(values, samples)
        if self.normalize == "sum":
            return totals
        if learns:
            self.median_total_ = float(np.median(totals))
        totals /= self.median_total_  # keeps the units
        shares = np.where(values > 0, values / totals[:, None], np.nan)
        if learns:
            self.median_sample_ = normalising.median_of_observed(shares, axis=0)
        quotients = normalising.median_of_observed(shares / self.median_sample_, axis=1)
        if np.isnan(quotients).any():
            raise ValueError(
                f"Sample {samples[np.argmax(np.isnan(quotients))]} has no feature in common with the "
                "training samples, so it cannot be normalised. Drop the sample."
            )
        return totals * quotients

    def _fill(self, values: np.ndarray, learns: bool) -> list[str]:
        """Fill the gaps in place, and before a logarithm the zeros."""
        absent, zeros = np.isnan(values), (values == 0) & bool(self.log)
        values[zeros] = np.nan
        if learns:
            self.fill_values_ = fill_values(values, "auto" if self.missing == "error" else self.missing)
            if self.log:
                is_same = self.missing != "median"  # every value is positive here
                self.zero_values_ = self.fill_values_ if is_same else fill_values(values, "half_min")
        steps, usable = [], self.status_ == "usable"
        if absent.any():
            rule = "half_min" if self.missing == "auto" and not (values <= 0).any() else self.missing
            np.copyto(values, self.fill_values_, where=absent)
            if count := np.count_nonzero(absent & usable):
                steps.append(f"Missing values ({count:,}) were replaced by {_FILLS[rule]}.")
        if zeros.any():
            np.copyto(values, self.zero_values_, where=zeros)
            if count := np.count_nonzero(zeros & usable):
                steps.insert(0, f"Zeros ({count:,}) were replaced by {_FLOOR}.")
        return steps

    def _reshape(self, values: np.ndarray, frame: pd.DataFrame, learns: bool) -> list[str]:
        """The logarithm and the spectral steps, in place."""
        steps, present = [], self._in_spectrum
        if self.log:
            np.log2(values, out=values, where=True if present.all() else present)
            steps.append("Values were log2-transformed.")
        if self.snv:
            values[:, present] = normalising.standard_normal_variate(values[:, present], frame.index)
            steps.append("Each sample was centred and scaled to its standard normal variate (SNV).")
        if self.msc:
            if learns:
                self.mean_spectrum_ = values.mean(axis=0)
            reference = self.mean_spectrum_[present]
            values[:, present] = normalising.scatter_corrected(values[:, present], reference, frame.index)
            steps.append(
                "Each sample was fitted to the mean spectrum by multiplicative scatter correction (MSC)."
            )
        if self.derivative is not None:
            if learns:  # new samples may come without the names that give the axis
                self.axis_names_ = frame.columns.map(str).to_numpy(str)
            normalising.savitzky_golay(
                values, present, pd.Index(self.axis_names_), self.derivative, self.window, self.polyorder
            )
            steps.append(
                f"The spectra were {_DERIVATIVES[self.derivative]} "
                f"(Savitzky-Golay, {self.window} points, order {self.polyorder})."
            )
        return steps


def _as_frame(X: pd.DataFrame | ArrayLike) -> pd.DataFrame:
    if np.ndim(X) != 2 or 0 in np.shape(X):
        raise ValueError(f"X has the shape {np.shape(X)}. Give a matrix of samples x features.")
    X = with_names(X)
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
    if frame is not X:
        frame.columns = pd.Index([f"x{place}" for place in range(frame.shape[1])])
    for dtype in frame.dtypes.unique():
        if dtype.kind not in "biuf":
            name = frame.columns[np.argmax(frame.dtypes == dtype)]
            raise ValueError(f"The column {name} of X is not numeric. Leave it out.")
    return frame


def _first_cell(frame: pd.DataFrame, where: np.ndarray) -> str:
    i, j = np.unravel_index(np.argmax(where), where.shape)
    return f"The value of {frame.columns[j]} in sample {frame.index[i]}"


def _refuse_infinity(frame: pd.DataFrame, values: np.ndarray) -> None:
    if np.isinf(values).any():
        raise ValueError(
            f"{_first_cell(frame, np.isinf(values))} is infinite. Replace it by a number or NaN."
        )


def _gaps_and_status(frame: pd.DataFrame, missing: str) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's gaps and status. Judged as measured, since normalising makes a constant vary."""
    n_missing, is_constant = np.zeros(frame.shape[1], int), np.zeros(frame.shape[1], bool)
    is_plain = frame.dtypes.nunique() == 1 and isinstance(frame.dtypes.iloc[0], np.dtype)
    measured = frame.to_numpy() if is_plain else frame.to_numpy(dtype=float, na_value=np.nan)
    for features in feature_chunks(np.arange(frame.shape[1]), len(frame)):
        part = slice(features[0], features[-1] + 1)
        values = np.asarray(measured[:, part], dtype=float)
        if np.isinf(values).any():
            _refuse_infinity(frame.iloc[:, part], values)
        absent = np.isnan(values)
        n_missing[part] = absent.sum(axis=0)
        lowest = np.fmin.reduce(values)
        is_constant[part] = lowest == np.fmax.reduce(values)
        # One value and its gaps vary, if the gaps are filled below it.
        if len(gappy := np.flatnonzero(n_missing[part])):
            is_constant[part.start + gappy] &= fill_values(values[:, gappy], missing) == lowest[gappy]
    too_few = len(frame) - n_missing < MIN_OBSERVED
    return n_missing, np.select([too_few, is_constant], ["too_few_values", "constant"], "usable")

"""X as a model sees it: imputed, centred and scaled, a few columns at a time."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from gpuperm.data.dataset import Dataset
from gpuperm.data.missing import MIN_OBSERVED, fill_values
from gpuperm.data.scaling import PROJECTION_ROUNDING, SD_POWERS, refuse_extremes, scale_factors
from gpuperm.wording import some
from gpuperm_kernels.arrays import row_squares
from gpuperm_kernels.columns import (
    HELD_VALUES,
    ChosenColumns,
    Columns,
    HeldColumns,
    ScaledColumns,
    in_chunks,
)
from gpuperm_kernels.nuisance import Nuisance


@dataclass(frozen=True)
class StreamedColumns:
    """All columns of X, imputed and centred anew whenever they are read."""

    X: np.ndarray
    rows: np.ndarray
    averaging: csr_array | None
    nuisance: Nuisance
    fills: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.nuisance.stratum_starts), self.X.shape[1]

    def raw(self, features: np.ndarray) -> np.ndarray:
        is_run = len(features) > 0 and (np.diff(features) == 1).all()
        chunk = self.X[:, features[0] : features[-1] + 1] if is_run else self.X[:, features]
        return np.array(chunk[self.rows].T, dtype=np.float64, order="C")

    def impute(self, raw: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Fill the gaps in place, and average whole groups."""
        if self.fills[features].any() or np.isnan(raw.sum()):
            np.copyto(raw, self.fills[features, None], where=np.isnan(raw))
        return raw if self.averaging is None else np.ascontiguousarray((self.averaging @ raw.T).T)

    def take(self, features: np.ndarray) -> np.ndarray:
        return self.nuisance.residualize(self.impute(self.raw(features), features))


@dataclass(frozen=True)
class Matrix:
    """`columns` are the `usable` features, and `lengths` their norms. Other arrays cover every feature.

    `magnitudes`, `lowest` and `means` are each one's largest absolute value, smallest value and mean before
    centring, and `factors` is what scaling multiplied it by. `offsets` bounds, for each scaling, the norm of
    what centring took away.
    """

    columns: Columns
    usable: np.ndarray
    status: np.ndarray
    n_missing: np.ndarray
    magnitudes: np.ndarray
    lowest: np.ndarray
    means: np.ndarray
    factors: np.ndarray
    lengths: np.ndarray
    offsets: dict[str, float]
    imputation: str | None


def make_matrix(
    dataset: Dataset,
    rows: np.ndarray,
    nuisance: Nuisance,
    scale: str,
    missing: str,
    averaging: csr_array | None = None,
) -> Matrix:
    """Take those `rows` of X, average them if asked, and project the `nuisance` out."""
    n_features, n_samples = dataset.X.shape[1], len(nuisance.stratum_starts)
    fills, factors, magnitudes, lowest, means, sd = np.zeros((6, n_features))
    n_missing = np.zeros(n_features, int)
    streamed = StreamedColumns(dataset.X, rows, averaging, nuisance, fills)
    held = np.empty((n_features, n_samples)) if n_features * n_samples <= HELD_VALUES else None
    rules, coarseness = set[str](), PROJECTION_ROUNDING if nuisance.n_covariates else 1

    def prepare(features: np.ndarray) -> None:
        raw = streamed.raw(features)
        if not np.isfinite(raw).all():
            _refuse_infinities(dataset, raw, features, rows)
            n_missing[features] = np.isnan(raw).sum(axis=1)
            gaps = n_missing[features] > 0
            fills[features[gaps]] = fill_values(raw[gaps].T, missing)
            halved = fills[features[gaps]] < np.fmin.reduce(raw[gaps], axis=1)
            is_tested = len(rows) - n_missing[features[gaps]] >= MIN_OBSERVED
            rules.update("half_min" if is_halved else "median" for is_halved in np.unique(halved[is_tested]))
        chunk = streamed.impute(raw, features)
        lowest[features] = chunk.min(axis=1)
        magnitudes[features] = np.maximum(chunk.max(axis=1), -lowest[features])
        refuse_extremes(dataset.features[features], magnitudes[features])
        means[features] = chunk.mean(axis=1)
        sd[features] = np.sqrt(row_squares(nuisance.residualize(chunk)) / (n_samples - 1))
        factors[features] = scale_factors(sd[features], magnitudes[features] * coarseness, scale)
        if held is not None:
            np.multiply(chunk, factors[features, None], out=held[features[0] : features[-1] + 1])

    in_chunks(prepare, np.arange(n_features), len(rows))
    too_few = len(rows) - n_missing < MIN_OBSERVED
    status = np.where(too_few, "too_few_values", np.where(factors == 0, "constant", "tested"))
    usable = np.flatnonzero(status == "tested")
    if len(usable) == 0:
        within = " within the design" if nuisance.n_directions < n_samples - 1 else ""
        raise ValueError(
            f"No feature can be tested: each is constant{within}, or has fewer than {MIN_OBSERVED} values."
        )
    columns = ChosenColumns(ScaledColumns(streamed, factors) if held is None else HeldColumns(held), usable)
    offsets = {
        name: n_samples**0.5 * float(np.linalg.norm(magnitudes[usable] / sd[usable] ** power))
        for name, power in SD_POWERS.items()
    }
    imputation = None if not rules else missing if missing != "auto" or len(rules) > 1 else rules.pop()
    lengths = (n_samples - 1) ** 0.5 * (sd * factors)[usable]
    return Matrix(
        columns, usable, status, n_missing, magnitudes, lowest, means, factors, lengths, offsets, imputation
    )


def _refuse_infinities(dataset: Dataset, raw: np.ndarray, features: np.ndarray, rows: np.ndarray) -> None:
    if len(places := np.argwhere(np.isinf(raw))):
        feature, row = places[0]
        feature_name, sample_name = (
            some([dataset.features[features[feature]]]),
            some([dataset.names[rows[row]]]),
        )
        raise ValueError(
            f"X has infinite values, first in feature {feature_name} of sample {sample_name}. The log of "
            "0 is a common cause; use NaN for missing values."
        )

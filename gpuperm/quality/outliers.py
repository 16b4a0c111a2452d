"""`check_samples`: a PCA of the samples, and those that stand apart in it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import median_abs_deviation
from sklearn.utils.extmath import randomized_svd

from gpuperm.data.dataset import MIN_SAMPLES
from gpuperm.data.history import History
from gpuperm.data.missing import fill_values
from gpuperm.data.preparation import Prepared, prepare
from gpuperm.data.scaling import center_and_scale
from gpuperm.estimators.distances import NO_RESIDUAL, Plane
from gpuperm.estimators.factors import Factors
from gpuperm.estimators.strangers import distance_limit
from gpuperm.options import ModelOptions
from gpuperm.wording import counted, some

LEVEL = 0.05
"""About how often a study without outliers is told of one. All samples and both distances share it."""

MOST_COMPONENTS, SAMPLES_PER_COMPONENT, ENOUGH_VARIANCE = 5, 6, 0.9

LEAST_EXCESS = 1.25
"""Many independent features make all DModX nearly equal. Below this ratio to the median, none matters."""

GAP_EXCESS, GAP_DEVIATIONS = 0.2, 5
"""How far a sample's share of gaps must lie above the median: as a share, and in robust deviations."""

MOST_VALUES, FEWEST_FEATURES = 10_000_000, 1000
"""A larger table is judged by evenly spaced features, and never by fewer than this."""


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SampleCheck:
    """How each sample lies among the others. Nothing was removed.

    Attributes
    ----------
    table
        A row per sample: ``outlier`` and its ``reason``, ``t2``, ``dmodx``, the share ``missing``, and its
        scores ``pc1``, ``pc2``, ...
    limits
        Beyond which ``t2``, ``dmodx`` and ``missing`` mark an outlier.
    explained
        Each component's share of the variance.
    qc_scores
        The pooled QCs on the same components, which they did not shape.
    n_features
        How many the PCA used.
    """

    table: pd.DataFrame
    limits: dict[str, float]
    explained: np.ndarray
    qc_scores: np.ndarray
    n_features: int

    @property
    def outliers(self) -> list[str]:
        """Their names, the most extreme first."""
        excess = (self.table[list(self.limits)] / pd.Series(self.limits)).max(axis=1).to_numpy()
        ranked = self.table.iloc[np.argsort(-excess, kind="stable")]
        return ranked.index[ranked["outlier"]].map(str).tolist()

    def __repr__(self) -> str:
        if not (names := self.outliers):
            return f"None of the {len(self.table):,} samples is an outlier."
        return f"{counted(len(names), 'outlier')} among the {len(self.table):,} samples: {some(names, 10)}."


def check_samples(
    X: Any, *, qcs: Any = None, scale: str = ModelOptions.scale, missing: str = ModelOptions.missing
) -> SampleCheck:
    """Find outliers by Hotelling's T², the distance to a PCA model (DModX), and the share of gaps.

    Parameters
    ----------
    X
        Samples x features, or what `prepare` returned.
    qcs
        Pooled QCs as measured, to be placed among the samples.
    scale, missing
        As in the models.
    """
    prepared = X if isinstance(X, Prepared) else prepare(X, missing=missing)
    frame, features = prepared.X, np.flatnonzero(prepared.usable)
    if (n_samples := len(frame)) < MIN_SAMPLES:
        raise ValueError(f"X has {n_samples} samples, and a check needs at least {MIN_SAMPLES}.")
    features = features[:: -(-len(features) // max(MOST_VALUES // n_samples, FEWEST_FEATURES))]
    values = frame.iloc[:, features].to_numpy(float, copy=True, na_value=np.nan)
    is_gap, fills = np.isnan(values), fill_values(values, missing)
    np.copyto(values, fills, where=is_gap)
    if frame.attrs and (undetected := History.of(frame, frame.to_numpy()).undetected) is not None:
        is_gap |= undetected[:, features]
    scaling = center_and_scale(values, scale)

    loadings, explained = _components(values, scaling.squares.sum())
    scores = values @ loadings
    plane = Plane(Factors(loadings, scores, loadings, loadings), np.zeros(n_samples), len(features))
    distances = {"t2": plane.hotelling_t2(values)}
    values -= scores @ loadings.T
    distances |= {"dmodx": _dmodx(values, is_gap, scaling.squares.sum()), "missing": is_gap.mean(axis=1)}

    level, gaps = LEVEL / (2 * n_samples), distances["missing"]
    gap_excess = max(GAP_EXCESS, GAP_DEVIATIONS * median_abs_deviation(gaps, scale="normal"))
    limits = {
        "t2": plane.hotelling_t2_limit(level, new_samples=False),
        "dmodx": max(distance_limit(distances["dmodx"], level), LEAST_EXCESS),
        "missing": float(np.median(gaps) + gap_excess),
    }
    beyond = np.column_stack([distances[name] > limit for name, limit in limits.items()])
    reasons = np.full(n_samples, "", object)
    for row in np.flatnonzero(beyond.any(axis=1)):
        reasons[row] = ", ".join(np.array(["T²", "DModX", "missing values"])[beyond[row]])
    columns = {"outlier": beyond.any(axis=1), "reason": reasons, **distances}
    columns |= {f"pc{place}": column for place, column in enumerate(scores.T, 1)}

    qc_scores = scores[:0]
    if qcs is not None and len(qcs):
        controls = prepared.preparation.apply(qcs).X.iloc[:, features].to_numpy(float)
        qc_scores = (np.where(np.isnan(controls), fills, controls) - scaling.mean) * scaling.factor @ loadings
    table = pd.DataFrame(columns, frame.index.rename("sample"))
    return SampleCheck(
        table=table, limits=limits, explained=explained, qc_scores=qc_scores, n_features=len(features)
    )


def _components(values: np.ndarray, total: float) -> tuple[np.ndarray, np.ndarray]:
    """The loadings of 2 to 5 principal components, or as many as there are, and their shares."""
    most = min(max(2, len(values) // SAMPLES_PER_COMPONENT), MOST_COMPONENTS, values.shape[1])
    _, singular_values, loadings = randomized_svd(values, most, n_iter=6, random_state=0)
    shares = singular_values**2 / total
    count = min(max(2, np.count_nonzero(np.cumsum(shares) < ENOUGH_VARIANCE) + 1), (shares > 1e-12).sum())
    return loadings[:count].T, shares[:count]


def _dmodx(residuals: np.ndarray, is_gap: np.ndarray, total: float) -> np.ndarray:
    """Over the median sample's. Imputed values are left out: they would mark every dilute sample."""
    residuals[is_gap] = 0
    squares = np.einsum("ij,ij->i", residuals, residuals) / np.maximum((~is_gap).sum(axis=1), 1)
    typical = np.median(squares)
    return np.sqrt(squares / typical) if typical > NO_RESIDUAL * total else np.zeros(len(squares))

"""How large each feature's effect is: differences, fold changes, class means and detection rates.

All are of the values that the test saw: gaps filled, whole groups averaged, and the design projected out.
"""

from dataclasses import replace

import numpy as np

from gpuperm.analysis.feature_model import FeatureModel
from gpuperm.analysis.intervals import Slopes
from gpuperm.analysis.results import FeatureResult
from gpuperm.data.dataset import Dataset
from gpuperm.data.design import Design
from gpuperm.data.fold_changes import LOG_BASES
from gpuperm.data.matrix import Matrix
from gpuperm.models.importance import vip
from gpuperm.options import FeatureOptions
from gpuperm_kernels.columns import feature_chunks, transposed_times
from gpuperm_kernels.refits.observed import Observed
from gpuperm_kernels.stacked import diagonal

KEPT_FEATURES = 50
"""A result keeps the values of this many features, for its box plots and heat map."""

_ENDS = ("", "_low", "_high")


def effects(
    dataset: Dataset, design: Design, fitted: FeatureModel, options: FeatureOptions, scale: str | None
) -> dict[str, np.ndarray]:
    """Fields of the result, as usable features x responses."""
    matrix, is_class = fitted.matrix, bool(dataset.response.classes)
    units, found = 1 / matrix.factors[matrix.usable], []
    for y in design.per_unit(dataset.response.values).T:
        slopes = Slopes(matrix.columns, y, design.nuisance, is_class, options.equal_variance)
        differences = _with_ends(slopes.values * units, slopes.margins(options.alpha, units))
        if is_class and scale in LOG_BASES:
            fold_changes = differences * np.log2(LOG_BASES[scale])
        elif is_class and scale == "linear":
            fold_changes = _log2_ratios(slopes, matrix, y.mean(), options.alpha)
        else:
            fold_changes = np.full_like(differences, np.nan)
        found.append(np.vstack([differences, fold_changes]))
    names = [name + end for name in ("difference", "log2_fold_change") for end in _ENDS]
    importance = np.column_stack([_vip(fitted, observed) for observed in fitted.fits])
    return dict(zip(names, np.stack(found, axis=-1), strict=True)) | {"vip": importance}


def by_class(dataset: Dataset, design: Design, matrix: Matrix, scale: str | None) -> dict[str, np.ndarray]:
    """Fields of the result, as all features x classes."""
    y, n_classes = dataset.response.values, len(dataset.response.classes)
    means, detected = np.full((2, len(matrix.status), n_classes), np.nan)
    if n_classes:
        members = np.hstack([1 - y, y]) if n_classes == 2 else y
        of_units, usable = design.per_unit(members), matrix.usable
        # One least-squares fit of all classes, read with the rest of the design at its average.
        weights = np.linalg.pinv(design.residualize(of_units[:, 1:])).T
        shifts = transposed_times(matrix.columns, weights) / matrix.factors[usable, None]
        codes = (np.eye(n_classes) - of_units.mean(axis=0))[:, 1:]
        means[usable] = matrix.means[usable, None] + shifts @ codes.T
        of_rows = members[design.rows]
        for features in feature_chunks(np.arange(len(means)), len(design.rows)):
            detected[features] = _is_detected(dataset, design, matrix, scale, features).T @ of_rows
        detected /= of_rows.sum(axis=0)
        if dataset.history.is_prepared and dataset.history.undetected is None:
            detected[:] = np.nan  # some rows of a prepared table no longer show their gaps
    return {"class_means": means, "class_detected": detected}


def with_top_values(result: FeatureResult, dataset: Dataset, design: Design, matrix: Matrix) -> FeatureResult:
    """With the strongest features' values, less what the design explains of them beside the response."""
    features, y = result.strongest(KEPT_FEATURES), design.per_unit(dataset.response.values)
    residuals = matrix.columns.take(np.searchsorted(matrix.usable, features)).T / matrix.factors[features]
    left = design.residualize(y)
    slopes = np.linalg.lstsq(left, residuals, rcond=1e-10)[0]
    values = matrix.means[features] + residuals + (y - y.mean(axis=0) - left) @ slopes
    detected = _is_detected(dataset, design, matrix, result.settings["measured_as"], features)
    return replace(
        result,
        top_features=features,
        top_values=values,
        top_detected=np.logical_or.reduceat(detected, design.unit_starts),
        samples=design.per_unit(dataset.names),
        y=y,
    )


def _with_ends(estimates: np.ndarray, margins: np.ndarray) -> np.ndarray:
    return np.stack([estimates, estimates - margins, estimates + margins])


def _log2_ratios(slopes: Slopes, matrix: Matrix, share: float, alpha: float) -> np.ndarray:
    """Of two arithmetic means, with the delta method's interval; NaN unless both are positive amounts."""
    means, units = matrix.means[matrix.usable], 1 / matrix.factors[matrix.usable]
    both = means + np.outer([-share, 1 - share], slopes.values * units)
    is_ratio = (matrix.lowest[matrix.usable] >= 0) & (both > 1e-12 * means)
    rest, own = np.where(is_ratio, both, np.nan)
    margins = slopes.margins(alpha, units * ((1 - share) / own + share / rest), units * (1 / own - 1 / rest))
    return _with_ends(np.log(own / rest), margins) / np.log(2)


def _is_detected(
    dataset: Dataset, design: Design, matrix: Matrix, scale: str | None, features: np.ndarray
) -> np.ndarray:
    """The design's rows x those features. Among amounts, 0 is how many programs write a missing peak."""
    values = dataset.X[:, features]
    is_absent = np.isnan(values)
    if scale in ("linear", None):
        is_absent |= (values == 0) & (matrix.lowest[features] >= 0)
    if dataset.history.undetected is not None:  # prepare has filled them
        is_absent |= dataset.history.undetected[:, features]
    return ~is_absent[design.rows]


def _vip(fitted: FeatureModel, observed: Observed) -> np.ndarray:
    model, fit = fitted.specification, (observed.removed, observed.components)
    if model.filter == "opls":  # the test refits its PLS equivalent, which has other components
        recipe = model.recipe(model.n_components or len(fitted.response_map), model.n_orthogonal)
        fit = diagonal.fit(observed.factorization.singular_values[:, None], observed.fitted, recipe)
    return vip(observed.columns, observed.factorization, fit, model.filter == "opls")

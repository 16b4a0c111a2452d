"""From a model test to the predictor that it describes."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from gpuperm import estimators
from gpuperm.analysis.model_test import model_test
from gpuperm.analysis.results import ModelResult
from gpuperm.data.dataset import Dataset, collect, label_codes
from gpuperm.data.preparation import Prepared
from gpuperm.data.response import interaction_factors
from gpuperm.estimators.strangers import distance_limit
from gpuperm.execution.machine import check_memory
from gpuperm.options import ValidationOptions
from gpuperm.prediction.linear import LinearModel
from gpuperm.prediction.predictor import Predictor
from gpuperm.wording import counted, in_words

FLAG_LEVEL = 0.005
"""The share of ordinary new samples that each of the two distances flags."""

DISTANCE_FOLDS = 4


def fit_predictor(prepared: Prepared, y: Any, verdict: ModelResult, *, groups: Any = None) -> Predictor:
    """Fit the model of a `verdict` to all samples. `y` and `groups` are those that `model_test` was given.

    A new sample comes without a partner and from a new batch, so a predictor uses the features alone. Where
    the test took a design out, the features alone are cross-validated here, for their own counts and errors.
    """
    settings, notes = verdict.settings, []
    if interaction_factors(verdict.responses[0], settings["covariates"]):
        raise ValueError("An interaction is a difference between changes, and not a property of one sample.")
    check_memory(4 * prepared.X.size, "A predictor", "Keep fewer features.")
    dataset = collect(prepared.X, y, None, groups, verdict.positive_class, bool(verdict.classes))
    design = [*settings["covariates"], *settings["blocks"], *settings["groups"] * _is_paired(verdict)]
    if design:
        verdict = _without_design(prepared.X, y, dataset, verdict, groups)
        notes.append(
            f"The test adjusted for {in_words(design)}. The predictor uses the features alone, and may "
            "draw on what they show of the design. Cross-validated by itself, it "
            f"has Q² = {verdict.q2:.3f}."
        )
    if verdict.q2 <= 0 or not (design or verdict.significant):
        notes.append("In cross-validation this model predicted no better than chance.")

    estimator = _estimator(verdict, n_components=verdict.n_components, n_orthogonal=verdict.n_orthogonal)
    X = dataset.X if prepared.usable.all() else dataset.X[:, prepared.usable]
    model = LinearModel.fitted(estimator, X, dataset.response.values)
    distances = model.dmodx(_held_out_squares(estimator, X, dataset, model))
    components = counted(verdict.n_components, "predictive component")
    components += f" and {verdict.n_orthogonal} orthogonal" * bool(verdict.n_orthogonal)
    return Predictor(
        features=dataset.features,
        responses=verdict.responses,
        classes=verdict.classes,
        description=f"{settings['model']['name']} with {components}",
        preparation=prepared.preparation,
        model=model,
        errors=_errors(verdict),
        alpha=settings["alpha"],
        boundaries=_boundaries(verdict),
        t2_limit=model.plane.hotelling_t2_limit(FLAG_LEVEL, new_samples=True),
        dmodx_limit=distance_limit(distances, FLAG_LEVEL, all_count=True),
        notes=tuple(notes),
    )


def _is_paired(verdict: ModelResult) -> bool:
    return verdict.settings["grouping"] == "within"


def _estimator(verdict: ModelResult, **counts: int) -> Any:
    """The verdict's, as a regressor. Indicators of classes are never scaled."""
    described = verdict.settings["model"] | counts | ({"scale_y": False} if verdict.classes else {})
    estimator = getattr(estimators, described["name"].removesuffix("DA"))()
    return estimator.set_params(**{name: described[name] for name in estimator.get_params()})


def _without_design(
    X: pd.DataFrame, y: Any, dataset: Dataset, verdict: ModelResult, groups: Any
) -> ModelResult:
    settings = verdict.settings
    folds: dict[str, Any] = {"groups": groups, "n_repeats": 1}
    if _is_paired(verdict):  # as groups, each subject's mean would be taken out again
        folds = {"cv": _fold_labels(dataset, ValidationOptions.cv)}
    if verdict.classes:
        y = np.array(verdict.classes)[verdict.class_codes(dataset.response.values)]
    return model_test(
        X,
        y,
        _estimator(verdict),
        **folds,
        **{name: settings[name] for name in ("max_components", "boundary", "join_identical")},
        n_permutations=1,
        positive_class=verdict.positive_class,
        random_state=verdict.seed,
        backend="cpu",
        progress=False,
    )


def _fold_labels(dataset: Dataset, n_folds: int) -> np.ndarray:
    """The groups, or else the samples, are dealt out in the order of their names."""
    labels = np.empty(len(dataset.order), int)
    singles = np.arange(len(labels))
    labels[dataset.order] = singles if dataset.groups is None else label_codes(dataset.groups, dataset.order)
    return labels % n_folds


def _held_out_squares(estimator: Any, X: np.ndarray, dataset: Dataset, whole: LinearModel) -> np.ndarray:
    """A model lies closer to its training samples than to new ones, so these set the limit."""
    labels, squares = _fold_labels(dataset, DISTANCE_FOLDS), whole.residuals.copy()
    for is_held in (labels == label for label in np.unique(labels)):
        try:
            model = LinearModel.fitted(clone(estimator), X[~is_held], dataset.response.values[~is_held])
        except ValueError:  # these samples cannot hold the model, or lack a class
            continue
        # In the whole model's units: a feature that hardly varies in one training set must not decide.
        scaled = model.scaled(X[is_held])
        left = scaled - scaled @ model.rotations @ model.loadings.T
        units = np.divide(whole.factors, model.factors, out=np.zeros(X.shape[1]), where=model.factors > 0)
        squares[is_held] = np.square(left) @ np.square(units)
    return squares


def _errors(verdict: ModelResult) -> np.ndarray:
    """A result has the RMSECV of all repeats for a single number; for others, the first's predictions."""
    if len(verdict.responses) == 1 and not verdict.classes:
        return np.array([verdict.rmsecv])
    return np.sqrt(np.square(verdict.cv_predictions - verdict.y).mean(axis=0))


def _boundaries(verdict: ModelResult) -> np.ndarray:
    """As the test drew them, so that its error rates are the predictor's."""
    if not verdict.classes or verdict.settings["boundary"] == "half":
        return np.full(len(verdict.responses), 0.5)
    sides = (verdict.y > 0.5, verdict.y < 0.5)
    return np.mean([verdict.cv_predictions.mean(axis=0, where=side) for side in sides], axis=0)

"""From the measures of a model test to its result."""

from typing import Any, NamedTuple

import numpy as np

from gpuperm.analysis.results import ModelResult
from gpuperm.crossval.folds import Folds
from gpuperm.crossval.permuted import Validation
from gpuperm.crossval.repeat import CandidateFits, explained_shares
from gpuperm.crossval.scores import leading_scores
from gpuperm.data.copies import near_copies, near_copies_note
from gpuperm.data.dataset import Dataset
from gpuperm.data.permutations import resolution_sentence
from gpuperm.execution.run import Run
from gpuperm.models.specification import ModelSpecification
from gpuperm.options import ValidationOptions
from gpuperm.resampling.counting import p_from_counts
from gpuperm_kernels.cpu.device import CpuDevice

TIE = 1e-9


class TestedMeasure(NamedTuple):
    """A part is None where this run does not have it."""

    value: Any = None
    p_value: Any = None
    null: Any = None


def counted_settings(model: ModelSpecification, folds: Folds, options: ValidationOptions) -> dict[str, Any]:
    """The settings on which the measures depend."""
    return {
        "model": model.described(),
        "n_folds": folds.n_folds,
        "n_repeats": len(folds.labels),
        "folds": folds.kind,
        "max_components": options.max_components,
        "boundary": options.boundary,
        "join_identical": options.join_identical,
    }


def model_result(dataset: Dataset, validation: Validation, run: Run) -> ModelResult:
    data, design, options = validation.data, validation.folds.design, validation.options
    r2x, r2y, q2, auroc = (_tested(validation, name) for name in ("r2x", "r2y", "q2", "auroc"))
    rmsecv = _tested(validation, "rmsecv", is_error=True, unit=dataset.response.unit)
    misclassified = _tested(validation, "misclassified", is_error=True)
    balanced_error = _tested(validation, "balanced_error", is_error=True)
    correlation = validation.nulls["correlation"]
    scores = leading_scores(data, validation.counts, validation.first)
    curve_components, curve_r2y, curve_q2 = _curves(validation)
    coordinates = data.whole.vectors * data.whole.singular_values
    twins = design.rows[near_copies(coordinates, len(data.matrix.usable), design.groups)]
    q2_covariates = None
    if data.nuisance.n_covariates:
        q2_covariates = float(np.mean([data.q2_of_design(labels) for labels in validation.folds.labels]))
    back = np.argsort(design.rows)  # to the caller's order of the samples
    return ModelResult(
        r2x=r2x.value,
        p_r2x=r2x.p_value,
        null_r2x=r2x.null,
        r2y=r2y.value,
        p_r2y=r2y.p_value,
        null_r2y=r2y.null,
        q2=q2.value,
        p_q2=q2.p_value,
        null_q2=q2.null,
        rmsecv=rmsecv.value,
        p_rmsecv=rmsecv.p_value,
        null_rmsecv=rmsecv.null,
        auroc=auroc.value,
        p_auroc=auroc.p_value,
        null_auroc=auroc.null,
        misclassified=misclassified.value,
        p_misclassified=misclassified.p_value,
        null_misclassified=misclassified.null,
        balanced_error=balanced_error.value,
        p_balanced_error=balanced_error.p_value,
        null_balanced_error=balanced_error.null,
        class_errors=validation.observed.get("class_errors"),
        null_correlation=correlation,
        q2_repeats=np.array([measures["q2"][0] for measures in validation.repeats]),
        q2_covariates=q2_covariates,
        r2_intercept=_intercept(r2y, correlation),
        q2_intercept=_intercept(q2, correlation),
        curve_components=curve_components,
        curve_r2y=curve_r2y,
        curve_q2=curve_q2,
        scores=scores.fitted[back],
        cv_scores=scores.held_out[back],
        score_names=scores.names,
        score_covariance=scores.covariance,
        score_correlation=scores.correlation,
        vip=scores.vip,
        n_components=validation.counts[0],
        n_orthogonal=validation.counts[1],
        n_permutations=validation.n_draws,
        samples=dataset.names[design.rows[back]],
        y=dataset.response.values[design.rows[back]],
        cv_predictions=validation.predictions[back],
        features=dataset.features,
        responses=dataset.response.names,
        classes=dataset.response.classes,
        n_samples=len(design.rows),
        n_refits=validation.n_draws * (1 + validation.n_fits),
        seed=run.seed,
        settings={
            **counted_settings(data.model, validation.folds, options),
            **design.settings,
            "alpha": options.alpha,
            "n_permutations": options.n_permutations,
            "exact": validation.permutations.count > 0,
            "nested": data.model.is_automatic,
            "imputation": data.matrix.imputation,
            "backend": run.workers.name,
        },
        notes=(
            *run.notes,
            *dataset.notes,
            *design.notes,
            *near_copies_note(dataset.names[twins]),
            *_limit_note(validation),
            *_resolution_note(q2.null, validation.permutations.count > 0, options.alpha),
        ),
    )


def _tested(validation: Validation, name: str, is_error: bool = False, unit: float = 1.0) -> TestedMeasure:
    if name not in validation.observed:
        return TestedMeasure()
    value, null = float(validation.observed[name]), validation.nulls[name]
    if np.isnan(null).any():  # a checkpoint of an earlier format did not count it
        return TestedMeasure(value)
    n_as_good = np.count_nonzero(null <= value * (1 + TIE) if is_error else null >= value - TIE)
    p_value = float(p_from_counts(n_as_good, len(null), validation.permutations.count > 0))
    return TestedMeasure(value * unit, p_value, null * unit)


def _intercept(measure: TestedMeasure, correlation: np.ndarray) -> float:
    """Of SIMCA's line: least squares through the permuted models, held to pass through the real one."""
    steps = correlation - 1
    slope = steps @ (measure.null - measure.value) / (steps @ steps) if steps @ steps > 1e-12 else np.nan
    return float(measure.value - slope)


def _curves(validation: Validation) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Total numbers of components, and R²Y and Q² of each one's best split into predictive and orthogonal."""
    data, curve, press = validation.data, validation.curve, 1 - np.mean(validation.curve_q2, axis=0)
    r2y = explained_shares(CpuDevice(), CandidateFits(data, data.whole, curve), data.observed)[1, :, 0]
    limits = (sum(stage.counts[-1]) for stage in curve.stages)
    covering_the_model = next((limit for limit in limits if limit >= sum(validation.counts)), 0)
    end, totals = max(sum(curve.reached(press).counts[-1]), covering_the_model), np.sum(curve.counts, axis=1)
    splits = (np.flatnonzero(totals == total) for total in np.unique(totals[totals <= end]))
    best = [places[press[places].argmin()] for places in splits]
    return totals[best], r2y[best], 1 - press[best]


def _limit_note(validation: Validation) -> list[str]:
    """Says so when something other than the data set the number of components."""
    n_chosen, most = sum(validation.counts), validation.options.max_components
    if validation.fewest_held < (asked := sum(validation.candidates.counts[0])):
        return [
            f"The smallest training sets can hold only {validation.fewest_held} components, not the {asked} "
            "of the model on all samples. Each was fitted with as many as it holds, and Q² is of those fits."
        ]
    if len(validation.candidates.counts) == 1 or n_chosen < sum(validation.candidates.counts[-1]):
        return []
    if n_chosen >= most:
        return [f"The search ended at max_components={most}; more components might predict better."]
    return [f"The search ended at {n_chosen} components, which is all that the training sets can hold."]


def _resolution_note(null: np.ndarray, is_exact: bool, alpha: float) -> list[str]:
    # Even the best arrangement ties with those that only swap the names of equally large classes.
    smallest = float(np.mean(null >= null.max() - TIE)) if is_exact else 1 / (len(null) + 1)
    return (
        [] if smallest <= alpha else [resolution_sentence(smallest, len(null), is_exact, "no model can pass")]
    )

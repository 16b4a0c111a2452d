"""`model_test`: is the model better than chance?"""

from dataclasses import asdict
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpuperm.analysis.call import Call
from gpuperm.analysis.model_measures import Measured, ModelOptions, measure
from gpuperm.analysis.wording import describe_model, resolution_sentence
from gpuperm.execution.machine import blas_threads, check_memory, setup_threads
from gpuperm.execution.progress import show_progress
from gpuperm.inference.counting import p_from_counts
from gpuperm.inference.design import check_y_moves
from gpuperm.inference.permutations import response_permutations
from gpuperm.inputs.copies import near_copies, near_copies_note
from gpuperm.inputs.model import ModelSettings, is_classifier
from gpuperm.inputs.options import check_count, check_share
from gpuperm.inputs.samples import Samples, collect
from gpuperm.results import ModelResult
from gpuperm.validation.candidates import MOST_COMPONENTS
from gpuperm.validation.folds import make_folds
from gpuperm.validation.problem import Problem

TIE = 1e-9


def model_test(
    X: ArrayLike,
    y: ArrayLike,
    model: Any = None,
    *,
    cv: Any = 7,
    n_repeats: int = 5,
    n_permutations: int = 9999,
    alpha: float = 0.05,
    max_components: int = MOST_COMPONENTS,
    boundary: str = "balanced",
    join_identical: bool = True,
    blocks: Any = None,
    groups: Any = None,
    positive_class: Any = None,
    random_state: Any = None,
    backend: Any = "auto",
    n_jobs: int | None = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> ModelResult:
    """Test whether a model predicts y better than it predicts permutations of y.

    Scaling, the orthogonal filter and the choice of component counts are all repeated in every fold of
    every permutation.

    Parameters
    ----------
    X, y, join_identical, blocks, groups, positive_class, random_state, backend, n_jobs, checkpoint, progress
        As in `feature_test`. A group always stays in one fold.
    model
        An `OPLS`, `PLS`, `OPLSR`, `OPLSDA` or `PLSDA`, whose counts may be ``"auto"``. The default is
        ``OPLS(n_orthogonal="auto")``, and ``PLS("auto")`` for several responses or classes.
    cv
        A number of random folds; ``"loo"`` to leave out one sample or group at a time; or fold labels or a
        scikit-learn splitter, used once, as given.
    n_repeats
        How often random folds are drawn. The measures are means over the repeats.
    n_permutations
        If y has no more arrangements than this, all are enumerated.
    alpha
        The model is called better than chance if ``p_q2 <= alpha``.
    max_components
        Where the search for ``"auto"`` counts ends. It goes past 10 only while the model still improves.
    boundary
        Where classes are told apart: ``"balanced"`` is midway between their mean held-out predictions, and
        ``"half"`` is at 0.5, as in `PLSDA.predict`, which favours the larger class.
    """
    check_count("n_permutations", n_permutations)
    check_share("alpha", alpha)
    samples = collect(X, y, blocks, groups, positive_class, is_classifier(model))
    settings = _settings(model, samples)
    with show_progress(progress) as bar:
        call = Call(random_state, backend, n_jobs, checkpoint, bar)
        options = call.as_begun(
            ModelOptions(max_components, boundary, join_identical),
            asdict(ModelOptions(MOST_COMPONENTS, "balanced", True)),
        )
        settings = call.as_begun(settings, {"ridge": "auto"})
        folds = make_folds(samples, cv, n_repeats, call.seed, X, options.join_identical)
        design = folds.design
        unit_responses = design.per_unit(samples.response.values)
        check_y_moves(unit_responses, design.firsts, samples.response.names)
        n_models = folds.n_folds + settings.is_automatic * folds.n_inner_sets
        check_memory(
            160 * n_permutations, f"Keeping {n_permutations:,} permutations", "Lower n_permutations."
        )
        with blas_threads(setup_threads(samples.X.shape, call.n_threads)):
            problem = Problem(samples, folds, settings, n_models + folds.n_folds)
        described = {
            "model": describe_model(settings),
            "n_folds": folds.n_folds,
            "n_repeats": len(folds.labels),
            "folds": folds.kind,
            "max_components": int(options.max_components),
            "boundary": options.boundary,
            "join_identical": bool(options.join_identical),
        }
        call.claim({"test": "model", **described}, int(n_permutations), samples, design, folds.labels)
        permutations, _ = response_permutations(unit_responses, design.firsts, call.seed, n_permutations)
        n_draws = permutations.count or int(n_permutations)
        measured = measure(problem, folds, permutations, n_draws, n_models, options, call)
    # Per-sample arrays go back to the caller's order.
    back = np.argsort(design.rows)
    scores = problem.whole.basis[:-1].T * problem.whole.singular_values
    twins = design.rows[near_copies(scores, len(problem.matrix.usable), design.groups)]
    return ModelResult(
        **_tested_fields(measured, problem, permutations.count > 0),
        **{
            name: value[back] if name.endswith("scores") else value
            for name, value in measured.figures.items()
        },
        n_components=measured.counts[0],
        n_orthogonal=measured.counts[1],
        n_permutations=n_draws,
        samples=samples.names[design.rows[back]],
        y=samples.response.values[design.rows[back]],
        cv_predictions=measured.predictions[back],
        features=samples.features,
        responses=samples.response.names,
        classes=samples.response.classes,
        n_samples=len(design.rows),
        n_refits=n_draws * (1 + measured.n_fits),
        seed=call.seed,
        settings={
            **described,
            **design.settings,
            "alpha": float(alpha),
            "n_permutations": int(n_permutations),
            "exact": permutations.count > 0,
            "nested": settings.is_automatic,
            "imputation": problem.matrix.imputation,
            "backend": measured.backend,
        },
        notes=(
            *call.notes,
            *samples.notes,
            *design.notes,
            *near_copies_note(samples.names[twins]),
            *measured.notes,
            *_resolution_note(measured, permutations.count > 0, alpha),
        ),
    )


def _settings(model: Any, samples: Samples) -> ModelSettings:
    if model is not None:
        return ModelSettings.of(model).for_response(samples.response)
    if len(samples.response.names) > 1:
        return ModelSettings("PLS", "auto")
    return ModelSettings("OPLS", None, "auto", algorithm="nipals")


def _resolution_note(measured: Measured, is_exact: bool, alpha: float) -> list[str]:
    null = measured.nulls["q2"]
    # Even the best arrangement ties with those that only swap the names of equally large classes.
    smallest = float(np.mean(null >= null.max() - TIE)) if is_exact else 1 / (len(null) + 1)
    return (
        [] if smallest <= alpha else [resolution_sentence(smallest, len(null), is_exact, "no model can pass")]
    )


def _tested_fields(measured: Measured, problem: Problem, is_exact: bool) -> dict[str, Any]:
    """Each measure with its null and p-value, and the intercepts."""
    fields: dict[str, Any] = {"null_correlation": measured.null_correlation}
    for name, null in measured.nulls.items():
        value, unit = measured.observed[name], problem.response.unit if name == "rmsecv" else 1
        if np.isnan(null).any():  # a checkpoint of an earlier format did not count it
            fields[name] = value
            continue
        gain = value - null if name in ("rmsecv", "misclassified", "balanced_error") else null - value
        exceedances = np.count_nonzero(gain >= -TIE * (value if name == "rmsecv" else 1))
        p_value = float(p_from_counts(exceedances, len(null), is_exact))
        fields |= {name: value * unit, f"null_{name}": null * unit, f"p_{name}": p_value}
    # SIMCA's lines: least squares through the permuted models, held to pass through the real one.
    run = measured.null_correlation - 1
    for field, name in (("r2_intercept", "r2y"), ("q2_intercept", "q2")):
        slope = run @ (fields[f"null_{name}"] - fields[name]) / (run @ run) if run @ run > 1e-12 else np.nan
        fields[field] = float(fields[name] - slope)
    return fields

"""`model_test`: is the model better than chance?"""

from os import PathLike
from typing import Any

from numpy.typing import ArrayLike

from gpuperm.analysis.model_result import counted_settings, model_result
from gpuperm.analysis.results import ModelResult
from gpuperm.crossval.folds import make_folds
from gpuperm.crossval.permuted import Validation
from gpuperm.crossval.training import TrainingData
from gpuperm.data.dataset import Dataset, collect
from gpuperm.execution.machine import check_memory
from gpuperm.execution.migration import arrays_of_format_1
from gpuperm.execution.run import open_run
from gpuperm.models.specification import ModelSpecification
from gpuperm.options import RunOptions, ValidationOptions


def model_test(
    X: ArrayLike,
    y: ArrayLike,
    model: Any = None,
    *,
    cv: Any = ValidationOptions.cv,
    n_repeats: int = ValidationOptions.n_repeats,
    n_permutations: int = ValidationOptions.n_permutations,
    alpha: float = ValidationOptions.alpha,
    max_components: int = ValidationOptions.max_components,
    boundary: str = ValidationOptions.boundary,
    join_identical: bool = ValidationOptions.join_identical,
    blocks: Any = None,
    groups: Any = None,
    covariates: Any = None,
    positive_class: Any = None,
    random_state: Any = None,
    backend: Any = RunOptions.backend,
    n_jobs: int | None = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> ModelResult:
    """Test whether a model predicts y better than it predicts permutations of y.

    Scaling, the orthogonal filter and the choice of component counts are all repeated in every fold of
    every permutation.

    Parameters
    ----------
    X, y, join_identical, blocks, groups, covariates, positive_class
        As in `feature_test`. A group always stays in one fold. Blocks, covariates and the subjects within
        which y varies are taken out of X and y, and Q² is the share of what they leave.
    random_state, backend, n_jobs, checkpoint, progress
        As in `feature_test`.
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
    options, run_options = ValidationOptions.among(locals()), RunOptions.among(locals())
    given = None if model is None else ModelSpecification.of(model)
    dataset = collect(
        X, y, blocks, groups, positive_class, given is not None and given.is_classifier, covariates
    )
    specification = (given or default_model(dataset)).for_classes(len(dataset.response.classes))
    check_memory(160 * n_permutations, f"Keeping {n_permutations:,} permutations", "Lower n_permutations.")

    with open_run(run_options) as run:
        options, specification = run.as_begun(options), run.as_begun(specification)
        folds = make_folds(dataset, options, run.seed, X)
        design, n_repeats = folds.design, len(folds.labels)
        n_sets = folds.n_training_sets(specification)
        with run.factoring(dataset.X.shape, n_repeats * n_sets) as device:
            data = TrainingData(dataset, folds, specification, n_sets + folds.n_folds, device)
        settings = {"test": "model", **counted_settings(specification, folds, options)}
        arrays, earlier = design.identifying_arrays(dataset, folds.labels), None
        if data.is_adjusted:
            arrays = design.identifying_arrays(dataset, folds.labels, design.row_terms)
            earlier = arrays_of_format_1(dataset, design, folds.labels, folds.kind == "supplied")
        run.claim(settings, options.n_permutations, arrays, earlier)

        permutations = design.permute(
            data.responses if design.nuisance.n_covariates else data.y, run.seed, n_permutations
        )
        validation = Validation(data, folds, permutations, options)
        n_fitted = validation.n_draws * n_repeats
        with run.computing(validation.cost.flops(1, n_fitted), None):
            run.progress.begin("Permutations", n_fitted)
            for _ in range(n_repeats):
                validation.add_repeat(run, run.devices.mapper(device))
            run.progress.begin("Fits on all samples", validation.n_draws)
            validation.fit_all_samples(run)
            return model_result(dataset, validation, run)


def default_model(dataset: Dataset) -> ModelSpecification:
    if len(dataset.response.names) > 1:
        return ModelSpecification(filter=None, n_components="auto")
    return ModelSpecification(filter="opls", n_orthogonal="auto")

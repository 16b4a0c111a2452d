"""`feature_test`: which features matter?"""

from dataclasses import asdict, replace
from os import PathLike
from types import MappingProxyType
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from gpuperm.analysis.call import Call
from gpuperm.analysis.feature_counts import count_features
from gpuperm.analysis.feature_model import feature_settings, fit_feature_model, with_chosen_counts
from gpuperm.analysis.feature_options import FeatureOptions, check_statistic
from gpuperm.analysis.feature_table import feature_columns, resolution_note
from gpuperm.analysis.fold_changes import UNKNOWN_SCALE, known_scale, log2_fold_changes, stated_scale
from gpuperm.analysis.wording import describe_model
from gpuperm.execution.machine import blas_threads, setup_threads
from gpuperm.execution.progress import show_progress
from gpuperm.inference.design import make_design
from gpuperm.inference.selection import MARGINAL_EXCEEDANCES, REFIT_EXCEEDANCES
from gpuperm.inputs.copies import near_copies, near_copies_note
from gpuperm.inputs.model import is_classifier
from gpuperm.inputs.samples import collect
from gpuperm.results import FeatureResult

PUBLISHED: Any = MappingProxyType(
    {
        "statistic": "beta_b",
        "null": "subset",
        "n_permutations": 999,
        "correction": "none",
        "equal_variance": True,
        "ridge": 0,
        "join_identical": False,
    }
)
"""The options that give Lee and Lee's procedure: ``feature_test(X, y, **PUBLISHED)``."""


def feature_test(
    X: ArrayLike,
    y: ArrayLike,
    model: Any = None,
    *,
    statistic: str = "auto",
    null: str = "feature",
    subset_fraction: float = 0.3,
    refit_osc: bool = True,
    filter_alpha: float = 0.05,
    alpha: float = 0.05,
    correction: str = "fdr_bh",
    n_permutations: int | Literal["auto"] = "auto",
    equal_variance: bool = False,
    ridge: float | None = None,
    measured_as: str = "auto",
    join_identical: bool = True,
    blocks: Any = None,
    groups: Any = None,
    positive_class: Any = None,
    random_state: Any = None,
    backend: Any = "auto",
    n_jobs: int | None = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> FeatureResult:
    """Find the features that are associated with y and that matter to the model.

    Parameters
    ----------
    X
        Samples x features: an array, a memory map or a DataFrame. NaN is a missing value.
    y
        Numbers, class labels, or several numeric columns. A pandas y is joined to a pandas X by index.
    model
        An `OPLSR` (the default), `PLS`, `OPLS`, `PLSDA` or `OPLSDA`. Only its parameters are read. Counts
        that are ``"auto"`` are chosen once, by cross-validation.
    statistic
        ``"studentized"`` (beta_b over its standard error), ``"beta_b"``, ``"beta_a"``, or with the
        response null ``"vip"``. ``"auto"`` is the first for wide X with DOSC refitted and uncut;
        otherwise beta_b.
    null
        What each refit permutes: one ``"feature"``, a ``"subset"`` of those past the filter, or the
        ``"response"``.
    subset_fraction
        The share of the features past the filter that the subset null permutes at once.
    refit_osc
        False keeps the orthogonal filter fixed and permutes columns of the filtered matrix.
    filter_alpha
        Only features whose marginal p-value is below this are refitted; 1 refits all.
    alpha, correction
        The error rate, held over all features by ``"fdr_bh"``, ``"fdr_by"``, ``"holm"``, ``"bonferroni"``
        or, with the response null, ``"max_t"``; or per feature by ``"none"``.
    n_permutations
        Draws per feature. ``"auto"`` draws until each feature is decided.
    equal_variance
        True makes the marginal test one of the plain covariance, which is not valid if the classes differ
        in spread. By default it is studentized, as Welch's t is.
    ridge
        Takes the place of an OPLSR model's ``ridge="auto"``. `PUBLISHED` sets it to 0.
    measured_as
        The scale of X, for fold changes: ``"linear"``, ``"log2"``, ``"log10"`` or ``"ln"``. ``"auto"`` knows
        what `prepare` did, and that very large values are not logarithms; otherwise it gives none.
    join_identical
        Whether identical rows count as one sample. False is for rows that are equal and yet independent.
    blocks
        Batches or strata, in one or several columns. Values move only within a block.
    groups
        Subjects with repeated samples.
    positive_class
        Of two classes, the one in which a positive coefficient means higher; by default the later label.
    random_state
        One seed gives the same p-values on any back end. None draws a seed, and the result records it.
    backend
        ``"auto"``, ``"cpu"``, ``"cuda"``, or a Dask client.
    n_jobs
        CPU threads; all cores by default.
    checkpoint
        A file that keeps the work done, so that the same call resumes after an interruption.
    progress
        Whether to show a bar; by default on a terminal or in a notebook, for long work.
    """
    options = FeatureOptions(
        statistic,
        null,
        subset_fraction,
        refit_osc,
        filter_alpha,
        alpha,
        correction,
        n_permutations,
        equal_variance,
        join_identical,
    )
    samples = collect(X, y, blocks, groups, positive_class, is_classifier(model))
    response, scale = samples.response, stated_scale(measured_as, samples.history.measured_as)
    settings = feature_settings(model, samples)
    if ridge is not None and settings.ridge == "auto":
        settings = replace(settings, ridge=ridge)
    check_statistic(statistic, null, refit_osc, settings, len(response.names))
    with show_progress(progress) as bar:
        call = Call(random_state, backend, n_jobs, checkpoint, bar)
        options = call.as_begun(
            options, {"equal_variance": False, "join_identical": True, "statistic": "auto"}
        )
        settings = call.as_begun(settings, {"ridge": "auto", "n_components": None})
        design = make_design(samples, call.seed, options.join_identical)
        chooses_counts = settings.is_automatic
        with blas_threads(setup_threads(samples.X.shape, call.n_threads)):
            settings = with_chosen_counts(settings, samples)
            fitted = fit_feature_model(samples, design, settings, options)
            options = options.resolved(fitted.matrix.columns.shape, fitted.observed.recipe.tol)
            described = {"model": describe_model(fitted.settings), **asdict(options)}
            call.claim(
                {"test": "feature", **described, "n_permutations": None}, options.count, samples, design
            )
            counts = count_features(fitted, options, call)
    matrix, spectrum = fitted.matrix, fitted.observed.plain_spectrum
    measured, fold_changes = known_scale(scale, matrix), np.full(len(matrix.usable), np.nan)
    if len(response.classes) == 2:
        differences = counts.slopes[:, 0] * response.unit / matrix.factors[matrix.usable]
        fold_changes = log2_fold_changes(
            measured, matrix, differences, design.per_unit(response.values).mean()
        )
    twins = near_copies(spectrum.vectors * spectrum.singular_values, len(matrix.usable), design.unit_groups)
    exceedances = {"refit": REFIT_EXCEEDANCES, "marginal": MARGINAL_EXCEEDANCES}
    return FeatureResult(
        **feature_columns(fitted, counts, options.rule, samples.history, fold_changes),
        features=samples.features,
        responses=response.names,
        classes=response.classes,
        n_samples=len(design.rows),
        n_refits=counts.n_refits,
        seed=call.seed,
        settings={
            **described,
            **design.settings,
            "chose_counts": chooses_counts,
            "ridge": fitted.observed.spectrum.ridge
            * fitted.observed.n_directions
            / float(spectrum.eigenvalues.sum()),
            "measured_as": measured,
            "unequal_spread": bool(np.any(counts.marginal.floors)),
            "n_permutations": options.count or "auto",
            "exact": counts.is_exact,
            "stopping_exceedances": exceedances if options.count is None else None,
            "imputation": fitted.matrix.imputation,
            "backend": counts.refit.run.workers.name,
        },
        notes=(
            *call.notes,
            *samples.notes,
            *design.notes,
            *near_copies_note(design.per_unit(samples.names)[twins]),
            *resolution_note(fitted, counts, options),
            *[UNKNOWN_SCALE] * (len(response.classes) == 2 and measured is None),
        ),
    )

"""`feature_test`: which features matter?"""

from dataclasses import asdict, replace
from os import PathLike
from types import MappingProxyType
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from gpuperm.analysis.call import Call
from gpuperm.analysis.feature_counts import count_features
from gpuperm.analysis.feature_model import FeatureModel, feature_settings, fit_feature_model
from gpuperm.analysis.feature_options import FeatureOptions, check_statistic
from gpuperm.analysis.feature_table import duplicates_note, feature_columns, resolution_note
from gpuperm.analysis.wording import describe_model
from gpuperm.execution.machine import blas_threads, setup_threads
from gpuperm.execution.progress import show_progress
from gpuperm.inference.design import make_design
from gpuperm.inference.selection import MARGINAL_EXCEEDANCES, REFIT_EXCEEDANCES
from gpuperm.inputs.model import is_classifier
from gpuperm.inputs.samples import collect
from gpuperm.results import FeatureResult

PUBLISHED: Any = MappingProxyType(
    {"statistic": "beta_b", "null": "subset", "n_permutations": 999, "correction": "none"}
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
        An `OPLSR` (the default), `PLS`, `OPLS`, `PLSDA` or `OPLSDA`. Only its parameters are read.
    statistic
        ``"studentized"`` (beta_b over its standard error), ``"beta_b"``, ``"beta_a"``, or with the
        response null ``"vip"``. ``"auto"`` is the first for wide X without near-duplicate samples and with
        DOSC refitted and uncut; otherwise beta_b.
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
        statistic, null, subset_fraction, refit_osc, filter_alpha, alpha, correction, n_permutations
    )
    samples = collect(X, y, blocks, groups, positive_class, is_classifier(model))
    response = samples.response
    settings = feature_settings(model, response)
    check_statistic(statistic, null, refit_osc, settings, len(response.names))
    with show_progress(progress) as bar:
        call = Call(random_state, backend, n_jobs, checkpoint, bar)
        design = make_design(samples, call.seed)
        with blas_threads(setup_threads(samples.X.shape, call.n_threads)):
            fitted = fit_feature_model(samples, design, settings)
            options, twins = _resolve(options, fitted, call)
            described = {"model": describe_model(settings), **asdict(options)}
            call.claim(
                {"test": "feature", **described, "n_permutations": None}, options.count, samples, design
            )
            counts = count_features(fitted, options, call)
    exceedances = {"refit": REFIT_EXCEEDANCES, "marginal": MARGINAL_EXCEEDANCES}
    return FeatureResult(
        **feature_columns(fitted, counts, len(response.names)),
        features=samples.features,
        responses=response.names,
        classes=response.classes,
        n_samples=len(design.rows),
        n_refits=counts.n_refits,
        seed=call.seed,
        settings={
            **described,
            **design.settings,
            "n_permutations": options.count or "auto",
            "exact": counts.is_exact,
            "stopping_exceedances": exceedances if options.count is None else None,
            "imputation": fitted.matrix.imputation,
            "backend": counts.refit.run.workers.name,
        },
        notes=(
            *design.notes,
            *resolution_note(fitted, counts, options),
            *duplicates_note(design.per_unit(samples.names)[twins], options.statistic),
        ),
    )


def _resolve(options: FeatureOptions, fitted: FeatureModel, call: Call) -> tuple[FeatureOptions, np.ndarray]:
    """The options with "auto" decided, and the near-duplicates that would distort a studentized statistic."""
    resolved = options.resolved(fitted.matrix.columns.shape, fitted.observed.recipe.tol)
    twins = fitted.near_duplicates() if resolved.statistic == "studentized" else np.empty(0, int)
    begun = call.checkpoint.header.get("settings", {}).get("statistic")  # a run goes on as it began
    if len(twins) and options.statistic == "auto" and begun != "studentized":
        resolved = replace(resolved, statistic="beta_b")
    return resolved, twins

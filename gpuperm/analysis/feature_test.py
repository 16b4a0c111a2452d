"""`feature_test`: which features matter?"""

from dataclasses import replace
from functools import partial
from os import PathLike
from types import MappingProxyType
from typing import Any, Literal

from numpy.typing import ArrayLike

from gpuperm.analysis.feature_counts import marginal_test, refit_test
from gpuperm.analysis.feature_decisions import decide
from gpuperm.analysis.feature_model import count_fits, fit_feature_model, read_feature_test
from gpuperm.analysis.feature_result import counted_settings, feature_result
from gpuperm.analysis.feature_work import announce, expected_flops
from gpuperm.analysis.results import FeatureResult
from gpuperm.analysis.stability import with_stability
from gpuperm.data.dataset import Dataset
from gpuperm.data.design import make_design
from gpuperm.data.fold_changes import check_not_logged_twice
from gpuperm.execution.migration import arrays_of_format_1
from gpuperm.execution.run import open_run
from gpuperm.models.specification import ModelSpecification
from gpuperm.options import FeatureOptions, RunOptions
from gpuperm.resampling.decisions import Rule, run_filter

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
    statistic: str = FeatureOptions.statistic,
    null: str = FeatureOptions.null,
    subset_fraction: float = FeatureOptions.subset_fraction,
    refit_osc: bool = FeatureOptions.refit_osc,
    filter_alpha: float = FeatureOptions.filter_alpha,
    alpha: float = FeatureOptions.alpha,
    correction: str = FeatureOptions.correction,
    n_permutations: int | Literal["auto"] = FeatureOptions.n_permutations,
    estimate_tails: bool = FeatureOptions.estimate_tails,
    equal_variance: bool = FeatureOptions.equal_variance,
    ridge: float | None = None,
    measured_as: str = FeatureOptions.measured_as,
    stability: int | None = None,
    join_identical: bool = FeatureOptions.join_identical,
    blocks: Any = None,
    groups: Any = None,
    covariates: Any = None,
    positive_class: Any = None,
    random_state: Any = None,
    backend: Any = RunOptions.backend,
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
        An `OPLSR`, `PLS`, `OPLS`, `PLSDA` or `OPLSDA`. Only its parameters are read, and counts that are
        ``"auto"`` are chosen once, by cross-validation. The default is OPLSR with 2 predictive components,
        or with 4 for a studentized or moderated statistic on wide X. From five classes or responses on,
        the default is a model for each.
    statistic
        ``"studentized"`` (beta_b over its standard error), ``"moderated"`` (the same, without the penalty
        for features that repeat each other), ``"beta_b"``, ``"beta_a"``, or with the response null
        ``"vip"``. For wide X without near-duplicate samples ``"auto"`` is moderated, or studentized if the
        model has no ridge or over a third of the features follow y; otherwise it is beta_b.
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
    estimate_tails
        Under ``"auto"``, whether the associated features' small p-values are estimated, down to 1e-30. False
        only counts, which takes longer and leaves them as upper bounds.
    equal_variance
        True makes the marginal test one of the plain covariance, which is not valid if the classes differ
        in spread. By default it is studentized, as Welch's t is.
    ridge
        Takes the place of an OPLSR model's ``ridge="auto"``. `PUBLISHED` sets it to 0.
    measured_as
        The scale of X, for fold changes: ``"linear"``, ``"log2"``, ``"log10"`` or ``"ln"``. ``"auto"`` knows
        what `prepare` did, and that very large values are not logarithms; otherwise it gives none.
    stability
        Reruns the test on this many random 80% subsamples, and adds how often each feature was found.
    join_identical
        Whether identical rows count as one sample. False is for rows that are equal and yet independent.
    blocks
        Batches or strata, in one or several columns. Values move only within a block.
    groups
        Subjects with repeated samples.
    covariates
        What to adjust for, such as age and sex: one or several columns of numbers or of labels. A y named
        ``a:b``, with a and b among them, is their interaction.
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
    options, run_options = FeatureOptions.among(locals()), RunOptions.among(locals())
    dataset, specification = read_feature_test(
        X, y, model, options, blocks=blocks, groups=groups, covariates=covariates
    )
    check_not_logged_twice(measured_as, dataset.history.measured_as)
    if ridge is not None and specification.ridge == "auto":
        specification = replace(specification, ridge=ridge)
    return with_stability(partial(_test, specification, options), dataset, run_options, options.stability)


def _test(
    specification: ModelSpecification, options: FeatureOptions, dataset: Dataset, run_options: RunOptions
) -> FeatureResult:
    with open_run(run_options) as run:
        options, specification = run.as_begun(options), run.as_begun(specification)
        design = make_design(dataset, run.seed, options.join_identical)
        shape = len(design.unit_starts), len(dataset.features), len(dataset.response.names)
        flops = expected_flops(*shape, count_fits(dataset, specification, options), options)
        if run_options.progress is not False:
            announce(run, flops)
        with run.factoring(dataset.X.shape) as device:
            fitted = fit_feature_model(dataset, design, specification, options, device)
        settings = {"test": "feature", **counted_settings(fitted, options), "n_permutations": None}
        earlier = arrays_of_format_1(dataset, design) if design.settings["groups_cross_blocks"] else None
        run.claim(settings, options.count, design.identifying_arrays(dataset), earlier)

        rule = Rule(
            options.alpha, options.correction, None if options.null == "response" else options.filter_alpha
        )
        permutations = design.permute(fitted.responses, run.seed, options.most_enumerated)
        indicators = design.per_unit(dataset.response.values) if dataset.response.classes else None
        with run.computing(flops, fitted.observed.columns):
            marginal = marginal_test(run, fitted, permutations, options, indicators)
            refit = refit_test(run, fitted, design, permutations, options, run_filter(marginal, rule))
            decisions, refit = decide(marginal, refit, rule, options)
    return feature_result(
        dataset, design, fitted, options, marginal, refit, decisions, specification.is_automatic
    )

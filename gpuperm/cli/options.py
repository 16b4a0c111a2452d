"""The options of an analysis, in the groups that commands share.

None means "not given", which leaves the choice to the Python function of the same parameter.
"""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import BadParameter, Option


def _count_or_auto(text: str) -> int | str:
    if text != "auto" and not text.isdecimal():
        raise BadParameter(f"'{text}' is neither a whole number nor auto")
    return text if text == "auto" else int(text)


def _number_or_auto(text: str) -> float | str:
    return text if text == "auto" else float(text)


def given(group: Any) -> dict[str, Any]:
    """The options of a group that were given."""
    return {name: value for name, value in asdict(group).items() if value is not None}


def in_panel(panel: str, help: str, *names: str, **settings: Any) -> Any:
    return Option(*names, help=help, rich_help_panel=panel, **settings)


_preparing, _model, _features, _validation, _run = (
    partial(in_panel, panel) for panel in ("Preparation", "Model", "Feature test", "Model test", "Run")
)
_COUNT = {"parser": _count_or_auto, "metavar": "N|auto"}


@dataclass(frozen=True)
class Preparation:
    normalize: Annotated[
        Literal["sum", "pqn"] | None, _preparing("Divide each sample by its total, or by its quotient.")
    ] = None
    log: Annotated[bool, _preparing("Take log2.", "--log")] = False
    snv: Annotated[bool, _preparing("Centre and scale each spectrum.", "--snv")] = False
    derivative: Annotated[int | None, _preparing("Savitzky-Golay; 0 only smooths.", metavar="0|1|2")] = None
    window: Annotated[int | None, _preparing("Its number of points. Default: 11.", metavar="N")] = None
    polyorder: Annotated[int | None, _preparing("Its order. Default: 2.", metavar="N")] = None


@dataclass(frozen=True)
class Model:
    model: Annotated[
        Literal["oplsr", "opls", "pls"] | None,
        _model("Default: oplsr for the feature test, opls for the model test (pls for several responses)."),
    ] = None
    n_components: Annotated[Any, _model("Predictive components.", **_COUNT)] = None
    n_orthogonal: Annotated[Any, _model("Orthogonal components.", **_COUNT)] = None
    scale: Annotated[Literal["unit", "pareto", "center"], _model("How features are scaled.")] = "unit"
    missing: Annotated[
        Literal["auto", "half_min", "median", "error"], _model("How missing values are filled.")
    ] = "auto"
    ridge: Annotated[
        Any,
        _model(
            "OPLSR's ridge; 0 is the paper's filter. Default: auto.", parser=_number_or_auto, metavar="X|auto"
        ),
    ] = None
    tol: Annotated[
        float | None, _model("OPLSR's cut on singular values, in place of the ridge.", metavar="X")
    ] = None


@dataclass(frozen=True)
class FeatureTest:
    published: Annotated[
        bool, _features("The paper's procedure; other options override it.", "--published")
    ] = False
    statistic: Annotated[
        Literal["auto", "studentized", "beta_b", "beta_a", "vip"] | None, _features("Default: auto.")
    ] = None
    null: Annotated[
        Literal["feature", "subset", "response"] | None, _features("What is permuted. Default: feature.")
    ] = None
    subset_fraction: Annotated[float | None, _features("For the subset null. Default: 0.3.", metavar="X")] = (
        None
    )
    refit_osc: Annotated[
        bool | None, _features("Refit the orthogonal filter too. Default: yes.", "--refit-osc/--no-refit-osc")
    ] = None
    filter_alpha: Annotated[
        float | None, _features("The marginal filter's level. Default: 0.05.", metavar="X")
    ] = None
    correction: Annotated[
        Literal["fdr_bh", "fdr_by", "holm", "bonferroni", "max_t", "none"] | None,
        _features("Default: fdr_bh."),
    ] = None
    n_permutations: Annotated[Any, _features("Draws per feature. Default: auto.", **_COUNT)] = None
    equal_variance: Annotated[
        bool | None,
        _features(
            "Test the plain covariance, not Welch's t. Default: no.", "--equal-variance/--no-equal-variance"
        ),
    ] = None
    measured_as: Annotated[
        Literal["auto", "linear", "log2", "log10", "ln"] | None,
        _features("The table's scale, for fold changes. Default: auto."),
    ] = None


@dataclass(frozen=True)
class Validation:
    cv: Annotated[
        str | None,
        _validation("Folds: a number, loo, or a column of fold labels. Default: 7.", "--cv", metavar="FOLDS"),
    ] = None
    n_repeats: Annotated[
        int | None, _validation("Repeats of the cross-validation. Default: 5.", min=1, metavar="N")
    ] = None
    max_components: Annotated[
        int | None, _validation("Where the search for auto counts ends. Default: 40.", min=1, metavar="N")
    ] = None
    boundary: Annotated[
        Literal["balanced", "half"] | None, _validation("Where classes are told apart. Default: balanced.")
    ] = None


@dataclass(frozen=True)
class Run:
    alpha: Annotated[float | None, _run("The level of the tests. Default: 0.05.", metavar="X")] = None
    positive_class: Annotated[
        str | None, _run("The class that is coded 1. Default: the later.", metavar="LABEL")
    ] = None
    join_identical: Annotated[
        bool | None,
        _run("Count identical rows as one sample. Default: yes.", "--join-identical/--no-join-identical"),
    ] = None
    seed: Annotated[int, _run("The same seed gives the same numbers.", min=0, metavar="N")] = 0
    backend: Annotated[Literal["auto", "cpu", "cuda"], _run("Where to compute.")] = "auto"
    n_jobs: Annotated[int | None, _run("Threads. Default: all cores.", metavar="N")] = None
    scheduler: Annotated[str | None, _run("Compute on this Dask cluster.", metavar="ADDRESS")] = None
    checkpoint: Annotated[
        Path | None, _run("Keep the work here, so that the same command resumes.", metavar="FILE")
    ] = None
    out: Annotated[Path | None, _run("Write tables, figures and a report here.", metavar="FOLDER")] = None
    overwrite: Annotated[bool, _run("Replace earlier results in that folder.", "--overwrite")] = False


ModelPermutations = Annotated[
    int | None, _validation("Permutations of y. Default: 9999.", min=1, metavar="N")
]
WithModelTest = Annotated[bool, _validation("Whether to test the model too.", "--model-test/--no-model-test")]

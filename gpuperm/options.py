"""Every option with its default, check and help text, declared once for Python and the command line.

This module imports no numerical library, so that `gpuperm --help` is quick.
"""

import math
import pkgutil
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

STATISTICS = tuple(
    module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "models" / "statistics")])
)
CORRECTIONS = ("fdr_bh", "fdr_by", "holm", "bonferroni", "max_t", "none")
SCALES = ("unit", "pareto", "center")
MISSING_RULES = ("auto", "half_min", "median", "error")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_count(name: str, value: object, least: int = 1, *, or_auto: bool = False) -> None:
    if or_auto and isinstance(value, str) and value == "auto":
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        alternative = ' or "auto"' if or_auto else ""
        raise ValueError(f"{name} must be a whole number of at least {least}{alternative}, not {value!r}.")


def check_flag(name: str, value: object) -> None:
    if type(value).__name__ != "bool":  # NumPy's has this name too
        raise ValueError(f"{name} must be True or False, not {value!r}.")


def check_share(name: str, value: object, *, allow_one: bool = False) -> None:
    if not isinstance(value, Real) or not (0 < float(value) < 1 or (allow_one and value == 1)):
        limit = "at most" if allow_one else "below"
        raise ValueError(f"{name} must be above 0 and {limit} 1, not {value!r}.")


def _check_tol(name: str, tol: object) -> None:
    if not (isinstance(tol, Real) and 0 <= float(tol) < math.inf):
        raise ValueError(f"{name} must be None or a number of at least 0, not {tol!r}.")


def _check_ridge(name: str, ridge: Any) -> None:
    is_number = isinstance(ridge, Real) and not isinstance(ridge, bool)
    if not (
        (ridge == 0 or 1e-12 <= ridge <= 1e4) if is_number else isinstance(ridge, str) and ridge == "auto"
    ):
        raise ValueError(f'{name} must be "auto", 0, or a number from 1e-12 to 1e4, not {ridge!r}.')


def _option(
    default: Any, help: str, kind: Any, check: Callable[..., None] | None = None, or_auto: bool = False
) -> Any:
    """`kind` is the type that the command line reads."""
    return field(default=default, metadata={"help": help, "kind": kind, "check": check, "or_auto": or_auto})


def _choice(default: str | None, choices: tuple[str, ...], help: str) -> Any:
    return _option(default, help, Literal[choices], partial(check_choice, choices=choices))


def _count(default: int | str | None, help: str, least: int = 1, or_auto: bool = False) -> Any:
    return _option(default, help, int, partial(check_count, least=least, or_auto=or_auto), or_auto)


def _share(default: float, help: str, allow_one: bool = False) -> Any:
    return _option(default, help, float, partial(check_share, allow_one=allow_one))


def _flag(default: bool, help: str) -> Any:
    return _option(default, help, bool, check_flag)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Values are checked, and NumPy's scalars become plain ones, which a checkpoint can store."""

    title: ClassVar[str]

    def __post_init__(self) -> None:
        for option in fields(self):
            value, check = getattr(self, option.name), option.metadata.get("check")
            if check is not None and not (value is None and option.default is None):
                check(option.name, value)
            if getattr(value, "shape", None) == ():
                object.__setattr__(self, option.name, value.item())

    @classmethod
    def among(cls, arguments: Mapping[str, Any], **more: Any) -> Self:
        """From those of a function's or an estimator's `arguments` that are options of this group."""
        return cls(
            **{option.name: arguments[option.name] for option in fields(cls) if option.name in arguments}
            | more
        )


@dataclass(frozen=True, kw_only=True)
class PreparationOptions(Options):
    title = "Preparation"
    normalize: Any = _choice(None, ("sum", "pqn"), "Divide each sample by its total, or by its quotient.")
    log: bool = _option(False, "Take log2.", bool)
    snv: bool = _option(False, "Centre and scale each spectrum.", bool)
    msc: bool = _option(False, "Multiplicative scatter correction, to the mean spectrum.", bool)
    derivative: int | None = _option(None, "Savitzky-Golay: 1 or 2, or 0 only to smooth.", int)
    window: int = _option(11, "Its number of points.", int)
    polyorder: int = _option(2, "Its order.", int)


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Options):
    """Each model has default counts of its own."""

    title = "Model"
    n_components: Any = _count(None, "Predictive components.", or_auto=True)
    n_orthogonal: Any = _count(None, "Orthogonal components.", least=0, or_auto=True)
    scale: str = _choice("unit", SCALES, "How features are scaled.")
    missing: str = _choice("auto", MISSING_RULES, "How missing values are filled.")
    ridge: Any = _option("auto", "OPLSR's ridge; 0 is the paper's filter.", float, _check_ridge, or_auto=True)
    tol: Any = _option(None, "OPLSR's cut on singular values, in place of the ridge.", float, _check_tol)


@dataclass(frozen=True, kw_only=True)
class SharedOptions(Options):
    title = "Both tests"
    alpha: float = _share(0.05, "The level of the tests.")
    join_identical: bool = _flag(True, "Count identical rows as one sample.")
    positive_class: Any = _option(None, "The class that is coded 1; by default the later.", str)


@dataclass(frozen=True, kw_only=True)
class FeatureOptions(SharedOptions):
    title = "Feature test"
    statistic: str = _choice("auto", ("auto", *STATISTICS), "What is compared with its null.")
    null: str = _choice("feature", ("feature", "subset", "response"), "What is permuted.")
    subset_fraction: float = _share(0.3, "The share that the subset null permutes.", allow_one=True)
    refit_osc: bool = _flag(True, "Refit the orthogonal filter too.")
    filter_alpha: float = _share(0.05, "The marginal filter's level.", allow_one=True)
    correction: str = _choice("fdr_bh", CORRECTIONS, "The correction for many features.")
    n_permutations: Any = _count("auto", "Draws per feature.", or_auto=True)
    estimate_tails: bool = _flag(True, "Estimate small p-values, where counting would give only a bound.")
    equal_variance: bool = _flag(False, "Test the plain covariance, not Welch's t.")
    measured_as: str = _choice(
        "auto", ("auto", "linear", "log2", "log10", "ln"), "The scale, for fold changes."
    )
    stability: int | None = _count(None, "Rerun on N subsamples, and say how often each feature is found.")

    @property
    def count(self) -> int | None:
        """The fixed number of draws, if there is one. Max-T cannot stop early."""
        if self.n_permutations != "auto":
            return self.n_permutations
        return ValidationOptions.n_permutations if self.correction == "max_t" else None

    @property
    def estimates_tails(self) -> bool:
        """A fixed number of draws is only ever counted."""
        return self.estimate_tails and self.count is None

    @property
    def most_enumerated(self) -> int:
        """With no more arrangements than this, all of them are tried."""
        return 100_000 if self.n_permutations == "auto" else min(self.n_permutations, 10**9)


@dataclass(frozen=True, kw_only=True)
class ValidationOptions(SharedOptions):
    title = "Model test"
    cv: Any = _option(7, "Folds: a number, loo, or a column of fold labels.", str)
    n_repeats: int = _count(5, "Repeats of the cross-validation.")
    n_permutations: int = _count(9999, "Permutations of y.")
    max_components: int = _count(40, "Where the search for auto counts ends.")
    boundary: str = _choice("balanced", ("balanced", "half"), "Where classes are told apart.")


@dataclass(frozen=True, kw_only=True)
class SetOptions(SharedOptions):
    title = "Set test"
    cv: Any = _option(7, "Folds: a number, loo, or a column of fold labels.", str)
    n_permutations: int = _count(9999, "Permutations of y.")
    correction: str = _choice("max_t", CORRECTIONS, "The correction for many sets.")
    max_components: int = _count(40, "Where the search for auto counts ends.")


@dataclass(frozen=True, kw_only=True)
class ComparisonOptions(Options):
    title = "Comparison"
    n_splits: int = _count(10, "Random splits into training and test samples.", least=2)
    test_size: float = _option(0.3, "The share, or the number, held out.", float)


@dataclass(frozen=True, kw_only=True)
class RunOptions(Options):
    title = "Run"
    backend: Any = _option("auto", "Where to compute.", Literal["auto", "cpu", "cuda"])
    n_jobs: int | None = _option(None, "Threads, by default all cores; in compare, splits at once.", int)
    checkpoint: Any = _option(None, "Keep the work in this file, so that the same command resumes.", Path)
    random_state: Any = None
    progress: bool | None = None

"""The settings of the estimator that a test is given."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuperm.inputs.missing import MISSING_RULES
from gpuperm.inputs.options import check_choice, check_count, check_filter
from gpuperm.inputs.response import Response
from gpuperm.inputs.scaling import SD_POWERS
from gpuperm_kernels.recipe import Recipe
from gpuperm_kernels.ridge import RIDGE_GRID

MODELS = ("OPLSR", "OPLS", "PLS", "OPLSDA", "PLSDA")


@dataclass(frozen=True)
class ModelSettings:
    """A count may be "auto". `n_components=None` is one for each independent response."""

    name: str
    n_components: Any
    n_orthogonal: Any = 0
    tol: float | None = None
    algorithm: str = "simpls"
    scale: str = "unit"
    scale_y: bool = True
    missing: str = "auto"
    ridge: Any = 0

    def __post_init__(self) -> None:
        if self.n_components is not None:
            check_count("n_components", self.n_components, or_auto=True)
        check_count("n_orthogonal", self.n_orthogonal, 0, or_auto=True)
        check_choice("algorithm", self.algorithm, ("simpls", "nipals"))
        check_choice("scale", self.scale, SD_POWERS)
        check_choice("missing", self.missing, MISSING_RULES)
        check_filter(self.tol, self.ridge)

    @classmethod
    def of(cls, estimator: Any) -> "ModelSettings":
        # By name, because the estimators are a layer above this one.
        names = [kind.__name__ for kind in type(estimator).__mro__ if kind.__module__.startswith("gpuperm.")]
        name = next((name for name in names if name in MODELS), None)
        if name is None:
            raise ValueError(
                f"model must be an instance of gpuperm's {', '.join(MODELS)}, not {estimator!r}."
            )
        given = {
            key: value for key, value in estimator.get_params().items() if key in cls.__dataclass_fields__
        }
        given = {
            key: value.item() if isinstance(value, np.generic) else value for key, value in given.items()
        }
        if name in ("OPLS", "OPLSDA"):
            given["algorithm"] = "nipals"
        return cls(name, **given)

    @property
    def is_opls(self) -> bool:
        return self.name in ("OPLS", "OPLSDA")

    @property
    def is_classifier(self) -> bool:
        return self.name.endswith("DA")

    @property
    def is_automatic(self) -> bool:
        return "auto" in (self.n_components, self.n_orthogonal)

    def scales(self, response: Response) -> bool:
        """Whether Y is autoscaled."""
        return self.scale_y and len(response.names) > 1 and not response.classes

    def for_response(self, response: Response) -> "ModelSettings":
        """With enough predictive components for the classes: a classifier raises its count, as in `fit`."""
        least = least_components(response)
        if not isinstance(self.n_components, int) or self.n_components >= least:
            return self
        if not self.is_classifier:
            raise ValueError(
                f"{len(response.classes)} classes need at least {least} components, not {self.n_components}; "
                "raise n_components."
            )
        return replace(self, n_components=least)

    def recipe(self, n_components: int, n_orthogonal: int, n_responses: int) -> Recipe:
        if self.is_opls and n_responses == 1:  # then O-PLS predicts exactly as PLS does
            return Recipe(n_components + n_orthogonal)
        opls = self.is_opls and n_orthogonal > 0
        ridges = ridge_candidates(self.ridge, self.tol, n_orthogonal)
        return Recipe(n_components, n_orthogonal, opls, self.algorithm == "simpls", self.tol, ridges)


def ridge_candidates(ridge: Any, tol: float | None, n_orthogonal: int) -> tuple[float, ...]:
    """None where there is no DOSC, or where `tol` takes the ridge's place."""
    if tol is not None or not n_orthogonal or ridge == 0:
        return ()
    return RIDGE_GRID if ridge == "auto" else (float(ridge),)


def is_classifier(estimator: Any) -> bool:
    return estimator is not None and ModelSettings.of(estimator).is_classifier


def least_components(response: Response) -> int:
    return max(1, len(response.classes) - 1)


def check_fits(recipe: Recipe, singular_values: np.ndarray, n_responses: int) -> None:
    """Refuse a model that a matrix with these singular values cannot hold."""
    rank, needed = len(singular_values), recipe.rank_needed(n_responses)
    if needed > rank:
        raise ValueError(
            f"The model needs {needed} components, orthogonal ones included, but the rank of X is only "
            f"{rank}. Lower n_components or n_orthogonal."
        )
    if recipe.cuts and np.count_nonzero(singular_values > recipe.tol) < recipe.n_orthogonal:
        raise ValueError(
            f"tol={recipe.tol:g} leaves fewer than n_orthogonal={recipe.n_orthogonal} singular values of X "
            f"(the largest is {singular_values[0]:.3g}); lower it, or use tol=None."
        )

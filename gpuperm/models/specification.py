"""A model's parameters, and the only place where they become a recipe for the kernels."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np

from gpuperm.options import ModelOptions, check_choice, check_flag
from gpuperm_kernels.recipe import Recipe
from gpuperm_kernels.ridge import RIDGE_GRID


@dataclass(frozen=True, kw_only=True)
class ModelSpecification(ModelOptions):
    """An orthogonal `filter`, if any, and then PLS.

    A count may be "auto". `n_components=None` is one for each independent response under O-PLS, and the
    feature test's default under DOSC.
    """

    filter: Literal["dosc", "opls"] | None
    is_classifier: bool = False
    algorithm: str = "simpls"
    scale_y: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("algorithm", self.algorithm, ("simpls", "nipals"))
        check_flag("scale_y", self.scale_y)
        if self.tol is not None and self.ridge not in ("auto", 0):
            raise ValueError("tol and ridge do the same job, so give only one of them.")
        if self.n_orthogonal is None:
            object.__setattr__(self, "n_orthogonal", int(self.filter is not None))

    @classmethod
    def of(cls, estimator: Any) -> "ModelSpecification":
        if isinstance(estimator, type) or not hasattr(estimator, "specification"):
            raise ValueError(
                f"model must be an instance of gpuperm's OPLSR, OPLS, PLS, OPLSDA, PLSDA, not {estimator!r}."
            )
        return estimator.specification()

    @property
    def is_automatic(self) -> bool:
        return "auto" in (self.n_components, self.n_orthogonal)

    def described(self) -> dict[str, Any]:
        """The estimator's name and the parameters that it has, as results and checkpoints record them."""
        name = {"dosc": "OPLSR", "opls": "OPLS", None: "PLS"}[self.filter] + "DA" * self.is_classifier
        has = {
            "n_orthogonal": self.filter is not None,
            "algorithm": self.filter is None,
            "tol": self.filter == "dosc",
            "ridge": self.filter == "dosc",
            "scale_y": not self.is_classifier,
            "filter": False,
            "is_classifier": False,
        }
        return {"name": name} | {key: value for key, value in asdict(self).items() if has.get(key, True)}

    def for_classes(self, n_classes: int) -> "ModelSpecification":
        """With enough predictive components to tell the classes apart: a classifier raises its count."""
        if not isinstance(self.n_components, int) or self.n_components >= n_classes - 1:
            return self
        if not self.is_classifier:
            raise ValueError(
                f"{n_classes} classes need at least {n_classes - 1} components, not {self.n_components}; "
                "raise n_components."
            )
        return replace(self, n_components=n_classes - 1)

    def recipe(self, n_components: int, n_orthogonal: int) -> Recipe:
        ridges: tuple[float, ...] = ()
        if self.filter == "dosc" and n_orthogonal and self.tol is None and self.ridge != 0:
            ridges = RIDGE_GRID if self.ridge == "auto" else (float(self.ridge),)
        is_opls = self.filter == "opls"
        simpls = self.algorithm == "simpls" and not is_opls
        return Recipe(n_components, n_orthogonal, is_opls and n_orthogonal > 0, simpls, self.tol, ridges)

    def cheapest_recipe(self, n_components: int, n_orthogonal: int, n_responses: int) -> Recipe:
        """One with the same predictions. O-PLS of one response predicts as PLS with as many components."""
        if self.filter == "opls" and n_responses == 1:
            return Recipe(n_components + n_orthogonal)
        return self.recipe(n_components, n_orthogonal)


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

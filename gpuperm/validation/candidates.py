"""The component counts that cross-validation chooses among."""

from dataclasses import dataclass, replace
from itertools import product

from gpuperm.inputs.model import ModelSettings
from gpuperm_kernels.recipe import Recipe

MOST_COMPONENTS = 10


@dataclass(frozen=True)
class Candidates:
    """`counts` are (predictive, orthogonal), fewest first; `recipes` are what to fit for each.

    Recipes that differ only in their number of PLS components come from one pass: `passes` holds the
    longest of each kind.
    """

    counts: tuple[tuple[int, int], ...]
    recipes: tuple[Recipe, ...]

    @property
    def passes(self) -> list[Recipe]:
        return list({recipe.n_orthogonal: recipe for recipe in self.recipes}.values())


def list_candidates(model: ModelSettings, least: int, n_responses: int, rank: int) -> Candidates:
    """Those that fit in that rank, and always the smallest, with `least` predictive components or more."""
    most = max(MOST_COMPONENTS, least)
    predictive = (
        range(least, most + 1) if model.n_components == "auto" else [model.n_components or n_responses]
    )
    orthogonal = range(most) if model.n_orthogonal == "auto" else [model.n_orthogonal]
    found: dict[Recipe, tuple[int, int]] = {}
    for counts in sorted(product(predictive, orthogonal), key=lambda counts: (sum(counts), counts[0])):
        recipe = model.recipe(*counts, n_responses)
        if not found or (sum(counts) <= most and recipe.rank_needed(n_responses) <= rank):
            found.setdefault(recipe, counts)
    return Candidates(tuple(found.values()), tuple(found))


def curve_model(model: ModelSettings) -> ModelSettings:
    """The model with its main count left open, for the curve of Q² over components."""
    if model.is_automatic:
        return model
    return replace(model, n_orthogonal="auto") if model.is_opls else replace(model, n_components="auto")

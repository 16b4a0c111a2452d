"""The component counts that cross-validation chooses among."""

from dataclasses import dataclass, replace
from itertools import product

from gpuperm.models.specification import ModelSpecification
from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.recipe import Recipe

FIRST_STAGE = 10
"""The search covers this many components, and doubles that for as long as the model improves."""

LAST_COUNTS = 3
LEAST_GAIN = 0.05
"""It still improves if the last counts of a stage lower PRESS by this share."""

TIED_PRESS = 1e-9


def fewest_best(press: Array) -> Array:
    """Along the first axis, the first model whose PRESS is lowest, or equal to that but for rounding."""
    xp = namespace(press)
    return xp.argmax(press <= xp.min(press, axis=0) * (1 + TIED_PRESS), axis=0)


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

    @property
    def stages(self) -> list["Candidates"]:
        """The candidates that the search has seen by the end of each stage."""
        stages, limit = [], FIRST_STAGE
        while limit < sum(self.counts[-1]):
            if sum(self.counts[0]) + LAST_COUNTS <= limit:
                stages.append(self._up_to(limit))
            limit *= 2
        return [*stages, self]

    def _up_to(self, n_components: int) -> "Candidates":
        size = sum(sum(counts) <= n_components for counts in self.counts)
        return Candidates(self.counts[:size], self.recipes[:size])

    def still_improves(self, press: Array) -> Array:
        """From the PRESS of these candidates, which are the first along its first axis."""
        xp, n_earlier = namespace(press), len(self._up_to(sum(self.counts[-1]) - LAST_COUNTS).counts)
        last, earlier = press[n_earlier : len(self.counts)], press[:n_earlier]
        return xp.min(last, axis=0) < (1 - LEAST_GAIN) * xp.min(earlier, axis=0)

    def reached(self, press: Array) -> "Candidates":
        """The stage at which the search ends, for one curve of PRESS."""
        return next((stage for stage in self.stages[:-1] if not stage.still_improves(press)), self)


def list_candidates(
    model: ModelSpecification, least: int, n_responses: int, rank: int, most: int
) -> Candidates:
    """Those that fit in that rank and in `most` components, and always the smallest.

    They have `least` predictive components or more.
    """
    most = max(most, least)
    predictive = (
        range(least, most + 1) if model.n_components == "auto" else [model.n_components or n_responses]
    )
    # Each count of a real filter takes a pass of its own. O-PLS of one response is fitted as PLS.
    most_orthogonal = most if model.filter == "opls" and n_responses == 1 else max(FIRST_STAGE, least)
    orthogonal = range(most_orthogonal) if model.n_orthogonal == "auto" else [model.n_orthogonal]
    found: dict[Recipe, tuple[int, int]] = {}
    for counts in sorted(product(predictive, orthogonal), key=lambda counts: (sum(counts), counts[0])):
        recipe = model.cheapest_recipe(*counts, n_responses)
        if not found or (sum(counts) <= most and recipe.rank_needed(n_responses) <= rank):
            found.setdefault(recipe, counts)
    return Candidates(tuple(found.values()), tuple(found))


def curve_model(model: ModelSpecification) -> ModelSpecification:
    """The model with its main count left open, for the curve of Q² over components."""
    if model.is_automatic:
        return model
    return (
        replace(model, n_orthogonal="auto") if model.filter == "opls" else replace(model, n_components="auto")
    )

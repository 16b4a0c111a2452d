"""The set test's sentences in the methods paragraph, and its table."""

from collections.abc import Iterator

import pandas as pd

from gpuperm.analysis.results import CORRECTION_NAMES
from gpuperm.analysis.set_result import SetResult
from gpuperm.wording import counted

MOST_IN_A_CELL = 32_000
"""A spreadsheet's cell holds 32,767 characters."""


def set_table(result: SetResult) -> pd.DataFrame:
    """The content of sets.csv. Sets other than bands list their features."""
    table = result.to_frame().reset_index()
    if result.axis is None:
        listed = ("; ".join(result.features[columns].tolist()) for columns in result.members)
        table["features"] = [
            text if len(text) <= MOST_IN_A_CELL else f"{text[:MOST_IN_A_CELL].rpartition('; ')[0]}; …"
            for text in listed
        ]
    return table


def set_sentences(result: SetResult, model: str, adjusted: str) -> Iterator[str]:
    """`model` is the model's name in words, and `adjusted` what was projected out, if anything."""
    settings, noun, sets = result.settings, result.noun, counted(len(result.sets), result.noun)
    smallest, largest = result.n_features.min(), result.n_features.max()
    sizes = f"{smallest:,} to " * bool(smallest < largest) + counted(largest, "feature")
    yield {
        "band": f"The spectrum was examined in {sets} of {sizes}.",
        "cluster": f"Without the response, k-means grouped correlated features into {sets} of {sizes}.",
        "set": f"The features were examined in {sets} of {sizes}, defined beforehand.",
    }[noun]
    folds = f"{settings['n_folds']}-fold cross-validation"
    scheme = {
        "random": f"{folds} with random folds",
        "supplied": f"{folds} with predefined folds, within which the response was permuted",
        "leave_one_out": f"leave-one-{'group-' * bool(settings['n_groups'])}out cross-validation",
    }[settings["folds"]]
    is_automatic = "auto" in (settings["model"].get("n_components"), settings["model"].get("n_orthogonal"))
    components = ", at the number of components that maximised it" * is_automatic
    yield f"Each {noun} was modelled alone by {model}, and its Q² was found by {scheme}{components}."
    if adjusted:
        yield f"For this, features and response were adjusted for {adjusted} within each training set."
    draws = (
        "all distinct arrangements"
        if settings["exact"]
        else counted(result.n_permutations, "random permutation")
    )
    level = f"p ≤ {settings['alpha']:g}, without correction for multiple testing"
    if settings["correction"] != "none":
        level = f"a {CORRECTION_NAMES[settings['correction']]} of {settings['alpha']:g}"
    yield f"This was repeated for {draws} of the response, and {noun}s were called associated at {level}."
    yield (
        f"{noun.capitalize()}s were then selected forward. The best was added for as long as it, or all "
        "of them together, reduced the log prediction error more than after permuting the held-out residuals "
        f"(p ≤ {settings['alpha']:g}), and dropped if later ones made it needless."
    )
    if settings["n_outer_folds"]:
        yield (
            f"The selection's Q² was estimated by repeating the whole search within each of "
            f"{settings['n_outer_folds']} outer folds."
        )

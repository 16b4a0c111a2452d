"""What the commands print."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gpuperm.analysis.results import FeatureResult, ModelResult, shown_columns
from gpuperm.cli.console import heading, say, show_table
from gpuperm.datasets import Network
from gpuperm.spectra import axis_of, intervals, spell
from gpuperm.tables.naming import listing

_TOP_ANNOTATIONS, _MOST_INTERVALS = 3, 24


def show_features(result: FeatureResult, annotations: pd.DataFrame | None) -> None:
    heading("Features")
    target = " or ".join(result.responses) if len(result.responses) > 1 else "the response"
    say(
        f"{result.n_associated:,} of {len(result.features):,} features are associated with {target}, "
        f"and {result.n_selected:,} are selected.",
        f"Rule: {result.rule}; statistic {result.settings['statistic']}, {result.settings['null']} null, "
        f"{result.n_refits:,} refits, seed {result.seed}.",
    )
    axis = axis_of(result.features)
    for name, by_response in (("Associated", result.associated), ("Selected", result.selected)):
        flags = result.for_any_response(by_response)
        if axis is not None and flags.any():
            bands = [spell(band).replace("–", "-") for band in intervals(axis, flags)]
            say(f"{name}: {listing(bands, _MOST_INTERVALS)}")
    if len(rows := result.strongest()):
        if result.positive_class is not None:
            say(f"Effects and fold changes are of {result.classes[1]} against {result.classes[0]}.")
        _show_top(result, rows, annotations)
    if result.n_associated and not result.n_selected:
        say(
            "None is selected: each associated feature differs with the response, but the model does as well "
            "without any single one of them. That is usual in a broad band, or among many correlated "
            "features."
        )
    say(*result.notes)


def _show_top(result: FeatureResult, rows: np.ndarray, annotations: pd.DataFrame | None) -> None:
    shown = shown_columns(result.to_frame().iloc[rows])
    if annotations is not None:
        described = (
            annotations.iloc[rows // len(result.responses), :_TOP_ANNOTATIONS].astype("string").fillna("")
        )
        shown = pd.concat([described.set_axis(shown.index), shown], axis=1)
    say("", f"The strongest {'selected' if result.n_selected else 'associated'} features:")
    show_table(["feature", *shown.columns], shown.itertuples())


def show_model(result: ModelResult, features: FeatureResult | None = None) -> None:
    """Without the notes that the summary of the `features` gave."""
    heading("Model")
    said = () if features is None else features.notes
    say(repr(replace(result, notes=tuple(note for note in result.notes if note not in said))))
    if features is not None and not features.n_associated and result.significant and result.q2 > 0:
        say(
            "The model predicts although no feature is associated. The signal is then in a combination of "
            "features, each of which is too weak, or too masked by other variation, to show it alone."
        )


def show_layers(network: Network, result: FeatureResult) -> None:
    heading("Hits in each layer")
    layers = {"1 (direct)": 1, "2": 2, "3": 3, "noise": 0}
    members = {name: network.layer == layer for name, layer in layers.items()}
    show_table(
        ["layer", "features", "associated", "selected"],
        (
            [name, flags.sum(), result.associated[flags].sum(), result.selected[flags].sum()]
            for name, flags in members.items()
        ),
    )

"""What the commands print."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from gpuperm.cli.console import heading, say, show_table
from gpuperm.datasets import Network
from gpuperm.results import FeatureResult, ModelResult, shown_columns, strongest
from gpuperm.spectra import axis_of, intervals, spell
from gpuperm.tables.naming import listing

_TOP_ANNOTATIONS, _MOST_INTERVALS = 3, 24


def show_features(result: FeatureResult, annotations: pd.DataFrame | None) -> None:
    heading("Features")
    per_feature = {
        name: getattr(result, name).reshape(len(result.features), -1).any(axis=1)
        for name in ("associated", "selected")
    }
    n_associated, n_selected = (np.count_nonzero(flags) for flags in per_feature.values())
    target = " or ".join(result.responses) if len(result.responses) > 1 else "the response"
    say(
        f"{n_associated:,} of {len(result.features):,} features are associated with {target}, "
        f"and {n_selected:,} are selected.",
        f"Rule: {result.rule}; statistic {result.settings['statistic']}, {result.settings['null']} null, "
        f"{result.n_refits:,} refits, seed {result.seed}.",
    )
    axis = axis_of(result.features)
    for name, flags in per_feature.items():
        if axis is not None and flags.any():
            bands = [spell(band).replace("–", "-") for band in intervals(axis, flags)]
            say(f"{name.capitalize()}: {listing(bands, _MOST_INTERVALS)}")
    if n_selected or n_associated:
        _show_top(result, annotations, "selected" if n_selected else "associated")
    say(*result.notes)


def _show_top(result: FeatureResult, annotations: pd.DataFrame | None, among: str) -> None:
    frame = result.to_frame()
    top = strongest(frame[frame[among]])
    shown = shown_columns(top)
    if annotations is not None:
        described = annotations.iloc[:, :_TOP_ANNOTATIONS].loc[top.index].astype("string").fillna("")
        shown = pd.concat([described, shown], axis=1)
    say("", f"The strongest {among} features:")
    show_table(["feature", *shown.columns], shown.itertuples())


def show_model(result: ModelResult, said: Collection[str]) -> None:
    """Without the notes that were `said` already."""
    heading("Model")
    say(repr(replace(result, notes=tuple(note for note in result.notes if note not in said))))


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

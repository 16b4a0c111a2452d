"""What the commands print."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gpuperm.analysis.results import FeatureResult, ModelResult, feature_summary
from gpuperm.cli.console import heading, say, show_table
from gpuperm.datasets import Network

_TOP_ANNOTATIONS = 2


def show_features(result: FeatureResult, annotations: pd.DataFrame | None) -> None:
    heading("Features")
    result = result.labelled(annotations)
    say(feature_summary.headline(result))
    if lists := feature_summary.lists(result):
        say(*(f"{name} {meaning}" for name, meaning in feature_summary.meanings(result).items()))
        say(*feature_summary.cautions(result))
    bands = feature_summary.bands(result)
    say(*(f"{name}: {spans.replace('–', '-')}" for name, spans in bands.items()))
    for one in [] if bands else lists:
        table = one.table
        if annotations is not None:
            table = pd.concat(
                [table, _described(annotations, one.columns, result.labels is not None)], axis=1
            )
        say("", f"{one.title}:")
        show_table(list(table), table.itertuples(index=False))
    say(*["", feature_summary.direction(result)] * bool(lists and not bands))
    say(
        f"Rule: {result.rule}; statistic {result.settings['statistic']}, {result.settings['null']} null, "
        f"{result.n_refits:,} refits, seed {result.seed}.",
        *result.notes,
    )


def _described(annotations: pd.DataFrame, rows: np.ndarray, has_labels: bool) -> pd.DataFrame:
    """The first annotations that say something of those features. Beside m/z and time, only text does."""
    known = annotations.iloc[rows].dropna(axis=1, how="all").reset_index(drop=True)
    known = known.select_dtypes(exclude="number") if has_labels else known
    return known.iloc[:, :_TOP_ANNOTATIONS].astype("string").fillna("")


def show_model(result: ModelResult, said: tuple[str, ...] = ()) -> None:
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

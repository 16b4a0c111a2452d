"""Checkpoints of earlier formats, brought up to date as they are read."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpuperm.data.dataset import Dataset, label_codes
from gpuperm.data.design import Design
from gpuperm.data.permutations import Strata, tie_codes

_MEASURES_OF_FORMAT_1 = {
    "validation": ("q2", "rmsecv", "auroc", "misclassified"),
    "whole": ("r2x", "r2y", "correlation"),
}


def from_format_1(header: dict[str, Any], sections: dict[str, dict[str, np.ndarray]]) -> None:
    """In place. What format 1 took for granted has become options, whose defaults are now different."""
    settings = header["settings"]
    if settings["test"] == "feature":
        implied: dict[str, Any] = {"equal_variance": True, "join_identical": False, "estimate_tails": False}
        resolved = {"statistic": settings["statistic"], "n_components": settings["model"]["n_components"]}
    else:
        implied, resolved = {"max_components": 10, "boundary": "half", "join_identical": False}, {}
    settings |= implied
    if settings["model"]["name"] == "OPLSR":
        settings["model"]["ridge"] = resolved["ridge"] = 0
    header["earlier_defaults"] = resolved | implied
    for name, section in sections.items():
        if "totals" in section:
            kind, totals = name.split()[0], section.pop("totals")
            section |= dict(zip(_MEASURES_OF_FORMAT_1[kind], totals, strict=False))
            if kind == "validation":  # the balanced error was not counted
                section |= {"press": totals[4:], "balanced_error": np.full(totals.shape[1], np.nan)}


def arrays_of_format_1(
    dataset: Dataset, design: Design, folds: np.ndarray | None = None, are_supplied: bool = False
) -> Iterator[np.ndarray]:
    """The data as format 1 digested it, when subjects were crossed with blocks. `folds` is repeats x rows."""
    if design.settings["groups_cross_blocks"]:
        places = np.argsort(design.rows)[dataset.order]  # of the design's rows, in the order of their names
        cells = [label_codes(dataset.blocks, dataset.order), design.groups[places]]
        if folds is not None and are_supplied:
            cells.insert(1, pd.factorize(folds[0, places])[0])
        codes = tie_codes(np.column_stack(cells))
        places = places[np.argsort(codes, kind="stable")]
        settings = design.settings | {"groups_cross_blocks": False}
        strata, rows, groups = Strata.of(np.sort(codes)), design.rows[places], design.groups[places]
        design = replace(design, rows=rows, groups=groups, strata=strata, settings=settings)
        if folds is not None:
            folds = pd.factorize(folds[0, places])[0][None] if are_supplied else folds[:, places]
    yield from design.identifying_arrays(dataset, *([] if folds is None else [folds]))

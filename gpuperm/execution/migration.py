"""Checkpoints of earlier formats, brought up to date as they are read."""

from typing import Any

import numpy as np

_MEASURES_OF_FORMAT_1 = {
    "validation": ("q2", "rmsecv", "auroc", "misclassified"),
    "whole": ("r2x", "r2y", "correlation"),
}


def from_format_1(header: dict[str, Any], sections: dict[str, dict[str, np.ndarray]]) -> None:
    """In place. What format 1 took for granted has become options, whose defaults are now different."""
    settings = header["settings"]
    if settings["test"] == "feature":
        implied: dict[str, Any] = {"equal_variance": True, "join_identical": False}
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

"""The one form that every layout is brought to, and the choice of its measurement columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gpuperm.tables.fields import Fields
from gpuperm.tables.naming import find_name, listing, positions_of

POSITION = re.compile(r"(X|nm|ppm|m/?z)?[ _]?-?\d+([.,]\d+([eE][-+]?\d+)?)? ?(nm|ppm|cm-1|cm⁻¹)?(__\d+)?")
"""A header that is a wavelength or a mass."""


@dataclass(frozen=True)
class Layout:
    """A table with a record per sample.

    Attributes
    ----------
    samples
        None if the table does not name them.
    measured
        Which fields are features unless they are given another role.
    advice
        What to try when a field is not found.
    annotations
        A row per field, if the table describes its features.
    """

    fields: Fields
    samples: list[str] | None
    measured: np.ndarray
    advice: str
    id_field: int | None = None
    annotations: pd.DataFrame | None = None
    left_out: dict[str, list[str]] = field(default_factory=dict)


def chosen_by(body: Fields, data: Sequence[str]) -> dict[int, str]:
    """The columns that ``--data`` names, each with its header or the part that ``*`` stood for."""
    names, chosen = body.names, dict[int, str]()
    for item in data:
        if positions_of(item, names):
            found = {j: names[j] for j in positions_of(item, names)}
        elif "*" in item:
            found = captured_by(item, names)
            if not found:
                raise ValueError(
                    f"No column of {body.grid.name} matches '{item}'. There are: {listing(names)}."
                )
        else:
            cuts = [(item[: cut.start()], item[cut.start() + 2 :]) for cut in re.finditer(r"(?=\.\.)", item)]
            ends = max(cuts, key=lambda ends: sum(end in names for end in ends), default=(item, item))
            first, last = sorted(
                find_name(end, names, "column", body.grid.name) if end else default
                for end, default in zip(ends, (0, len(names) - 1), strict=True)
            )
            found = {j: names[j] for j in range(first, last + 1)}
        chosen |= found
    return dict(sorted(chosen.items()))


def captured_by(pattern: str, names: list[str]) -> dict[int, str]:
    expression = re.compile("(.*)".join(map(re.escape, pattern.split("*"))), re.IGNORECASE)
    matches = ((j, expression.fullmatch(name)) for j, name in enumerate(names))
    return {j: " ".join(match.groups()).strip() for j, match in matches if match}

"""The one form that every layout is brought to, and the choice of its measurement columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from gpuperm.tables.fields import Fields
from gpuperm.tables.naming import find_name, listing, positions_of

POSITION = re.compile(r"(X|nm|ppm|m/?z)?[ _]?-?\d+([.,]\d+([eE][-+]?\d+)?)? ?(nm|ppm|cm-1|cm⁻¹)?(__\d+)?")
"""A header that is a wavelength or a mass."""


@dataclass(frozen=True)
class Request:
    """The reading options that bear on the layout.

    Attributes
    ----------
    roles
        The names that were given a part other than that of a feature, such as the response.
    """

    data: Sequence[str] = ()
    roles: Sequence[str] = ()
    ignore: Sequence[str] = ()
    sheet: Fields | None = None
    sheet_path: Path | None = None
    id_name: str | None = None
    feature_names: str | None = None
    samples_in: str | None = None

    def roles_in(self, *groups: Sequence[str]) -> list[str]:
        """The roles to look for among these names of the table: the sheet's Age is not the table's AGE."""
        listed = () if self.sheet is None else self.sheet.names
        return [role for role in self.roles if role not in listed or any(role in names for names in groups)]

    def id_field_of(self, fields: Fields) -> int | None:
        """The field that ``--id`` names. With a sheet, it may be in either file or in both."""
        if not self.id_name or (self.sheet is not None and not positions_of(self.id_name, fields.names)):
            return None
        return find_name(self.id_name, fields.names, "column", fields.grid.name)


@dataclass(frozen=True)
class SetAside:
    """Samples or features that are left out unless ``--include`` gives their names or `word`."""

    word: str
    title: str
    which: np.ndarray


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
    known
        What the file says of each sample outside the table, such as the factors in its heading.
    aliases
        The samples' names in the sheet, where the file gives them others.
    groups
        The field that ties repeated measurements of a sample together, where the format defines one.
    may_hold_metadata
        Whether neither the user nor the format has said which fields are the measurements.
    zero_is_missing
        Whether the format writes 0 for a value that it does not have.
    """

    fields: Fields
    samples: list[str] | None
    measured: np.ndarray
    advice: str = "A sheet given with --samples can add it."
    id_field: int | None = None
    annotations: pd.DataFrame | None = None
    left_out: dict[str, list[str]] = field(default_factory=dict)
    known: Fields | None = None
    aliases: list[str] | None = None
    groups: str | None = None
    may_hold_metadata: bool = False
    zero_is_missing: bool = False
    samples_aside: Sequence[SetAside] = ()
    features_aside: Sequence[SetAside] = ()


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
            reached = [
                j
                for end, default in zip(ends, (0, len(names) - 1), strict=True)
                for j in (_columns_named(end, body) if end else [default])
            ]
            found = {j: names[j] for j in range(min(reached), max(reached) + 1)}
        chosen |= found
    return dict(sorted(chosen.items()))


def _columns_named(name: str, body: Fields) -> list[int]:
    return positions_of(name, body.names) or [find_name(name, body.names, "column", body.grid.name)]


def captured_by(pattern: str, names: list[str]) -> dict[int, str]:
    """The names that fit a pattern with ``*``, each with the part that ``*`` stood for."""
    return matched_by("(.*)".join(map(re.escape, pattern.split("*"))), names)


def matched_by(regex: str, names: list[str]) -> dict[int, str]:
    """The names that fit a regular expression, each with the text of its groups."""
    expression = re.compile(regex, re.IGNORECASE)
    matches = ((j, expression.fullmatch(name)) for j, name in enumerate(names))
    return {j: " ".join(match.groups("")).strip() for j, match in matches if match}

"""The samples of a table and what is known of each, from the table and from its sheet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gpuperm.tables.cells import tidy
from gpuperm.tables.controls import kind_of_name
from gpuperm.tables.fields import Fields
from gpuperm.tables.layout import Layout
from gpuperm.tables.limits import check_names
from gpuperm.tables.naming import (
    as_argument,
    find_name,
    is_identifier,
    listing,
    made_unique,
    positions_of,
    repeated,
)
from gpuperm.tables.sheets import join
from gpuperm.wording import counted


@dataclass
class ChosenSamples:
    """Names, with a record in `table`, `known` and `sheet` for each. Whatever is dropped is written down."""

    names: list[str]
    table: Fields
    advice: str
    known: Fields | None = None
    sheet: Fields | None = None
    left_out: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, layout: Layout) -> "ChosenSamples":
        """The samples of a table, numbered from 1 if it does not name them."""
        fields, grid = layout.fields, layout.fields.grid
        if layout.samples is None:
            return cls([str(i) for i in range(1, len(fields) + 1)], fields, layout.advice, layout.known)
        names = [
            name or (f"column {row + 1}" if grid.transposed else f"row {grid.lines[row]}")
            for name, row in zip(layout.samples, fields.rows.tolist(), strict=True)
        ]
        check_names(names, "sample", grid.name)
        # Repeated injections of a blank or of a pool often share a name.
        if twice := [name for name in repeated(names) if not kind_of_name(name)]:
            other = "choose the columns with --data" if grid.transposed else "name another column with --id"
            raise ValueError(
                f"{grid.name} has more than one sample named {listing(twice)}. "
                f"Give each its own name, or {other}."
            )
        samples = cls(made_unique(names), fields, layout.advice, layout.known)
        samples.drop([not name for name in layout.samples], "Samples left out because they have no name")
        return samples

    @property
    def sources(self) -> list[Fields]:
        return [source for source in (self.sheet, self.known, self.table) if source is not None]

    def drop(self, unwanted: Sequence[bool] | np.ndarray, reason: str | None) -> None:
        dropped = np.asarray(unwanted, dtype=bool)
        if dropped.all():
            raise ValueError(f"No sample is left. {reason or 'Not kept'}: {listing(self.names)}.")
        if dropped.any():
            if reason:
                self.left_out[reason] = [self.names[i] for i in np.flatnonzero(dropped)]
            kept = np.flatnonzero(~dropped)
            self.names = [self.names[i] for i in kept]
            self.table = self.table.records(kept)
            self.known = None if self.known is None else self.known.records(kept)
            self.sheet = None if self.sheet is None else self.sheet.records(kept)

    def attach(self, sheet: Fields, key_name: str | None, layout: Layout) -> None:
        """Join the sheet. Samples without names have their positions, counted from 1."""
        where, numbered, names = sheet.grid.name, layout.samples is None, layout.aliases or self.names
        if numbered and len(sheet) == len(self.names) and self.table.grid.bare and sheet.grid.bare:
            self.sheet = sheet
            self.notes.append(
                f"Arrays have no names, so the rows of {where} were taken in the table's order."
            )
            return
        key, rows = join(sheet, names, key_name, "sample") if not numbered else _by_number(self, sheet)
        listed = sheet.labels(key)
        absent = sorted(set(range(len(sheet))) - set(rows))
        if absent:
            reason = f"Samples of {where} that are not in the table"
            self.left_out[reason] = [listed[i] or f"row {sheet.grid.lines[sheet.rows[i]]}" for i in absent]
        pairs = zip(names, rows, strict=True)
        loose = [f"{name} as {listed[row]}" for name, row in pairs if row is not None and name != listed[row]]
        self.drop([row is None for row in rows], f"Samples left out because {where} does not list them")
        found = [row for row in rows if row is not None]
        self.sheet = sheet.records(found).select([j for j, name in enumerate(sheet.names) if name])
        self.notes.append(
            f"The samples were joined by name to the column '{sheet.names[key]}' of {where}"
            + (f", {len(loose)} under another spelling: {listing(loose, 2)}." if loose else ".")
        )

    def field(self, name: str) -> Fields:
        """The one field called `name`."""
        sources = self.sources
        holders = [source for source in sources if name in source.names]
        holders = holders or [source for source in sources if positions_of(name, source.names)]
        if not holders:
            names = [other for source in sources for other in source.names]
            where = " or ".join(dict.fromkeys(source.grid.name for source in sources))
            find_name(name, names, "column", where, self.advice)
        found, *others = (
            each.select([find_name(name, each.names, "column", each.grid.name)]) for each in holders
        )
        if self.sheet is holders[0] and others and others[0].labels(0) != found.labels(0):
            raise ValueError(f"The table and the sample sheet disagree on '{name}'. Rename one of the two.")
        return found

    def keep(self, wanted: Mapping[str, Sequence[str]]) -> None:
        """Keep the samples that have one of the wanted values in each named field."""
        for name, values in wanted.items():
            labels = self.field(name).labels(0)
            present = sorted(set(labels) - {""})
            chosen = {present[find_name(tidy(value), present, "value", f"'{name}'")] for value in values}
            unwanted = [label not in chosen for label in labels]
            others = pd.Series(labels)[unwanted].replace("", "missing").value_counts(sort=False)
            self.drop(unwanted, None)
            kept = f"Kept {counted(len(self.names), 'sample')} with {name} = {listing(sorted(chosen))}"
            dropped = listing([f"{label} ({count})" for label, count in others.items()])
            self.notes.append(f"{kept}; left out {dropped}." if dropped else f"{kept}.")

    def design(self, name: str) -> pd.Series:
        """A field of block or group labels, which every sample must have."""
        found = self.field(name)
        labels = found.labels(0)
        if lacking := [sample for sample, label in zip(self.names, labels, strict=True) if not label]:
            raise ValueError(
                f"'{name}' is missing for {listing(lacking)}. Fill it in, or leave them out with "
                f"--ignore {as_argument(*lacking[:20])}."
            )
        check_names(labels, "label", found.grid.name)
        return pd.Series(labels, self.names, name=found.names[0])


def _by_number(samples: ChosenSamples, sheet: Fields) -> tuple[int, list[int | None]]:
    """A sheet fits numbered samples only if it numbers them alike: from 0, it would be off by one."""
    for key, name in enumerate(sheet.names):
        if (key == 0 or is_identifier(name)) and sorted(sheet.labels(key)) == sorted(samples.names):
            return join(sheet, samples.names, name, "sample")
    raise ValueError(
        f"{samples.table.grid.name} has no column of distinct sample names to join {sheet.grid.name} by. "
        f"Name it with --id, or number the sheet's first column from 1 to {len(samples.names)}. "
        f"{samples.advice}"
    )

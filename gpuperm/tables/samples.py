"""The samples of a table and what is known of each, from the table and from its sheet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gpuperm.tables.cells import NUMBER, TEXT, looks_like_number, tidy
from gpuperm.tables.fields import Fields
from gpuperm.tables.layout import Layout
from gpuperm.tables.naming import find_name, is_identifier, listing, positions_of, repeated
from gpuperm.tables.sheets import join
from gpuperm.wording import counted


@dataclass
class Samples:
    """Names, with a record in `table` and in `sheet` for each. Whatever is dropped is written down."""

    names: list[str]
    table: Fields
    advice: str
    sheet: Fields | None = None
    left_out: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, layout: Layout) -> "Samples":
        """The samples of a table, numbered from 1 if it does not name them."""
        fields, grid = layout.fields, layout.fields.grid
        if layout.samples is None:
            return cls([str(i) for i in range(1, len(fields) + 1)], fields, layout.advice)
        names = [
            name or (f"column {row + 1}" if grid.transposed else f"row {grid.lines[row]}")
            for name, row in zip(layout.samples, fields.rows.tolist(), strict=True)
        ]
        if twice := repeated(names):
            raise ValueError(
                f"{grid.name} has more than one sample named {listing(twice)}. Give each its own name, "
                "or choose the right columns with --data or --id."
            )
        samples = cls(names, fields, layout.advice)
        samples.drop([not name for name in layout.samples], "Samples left out because they have no name")
        return samples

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
            self.sheet = None if self.sheet is None else self.sheet.records(kept)

    def attach(self, sheet: Fields, key_name: str | None, numbered: bool) -> None:
        """Join the sheet. `numbered` samples have no names but their positions, counted from 1."""
        where = sheet.grid.name
        if numbered and len(sheet) == len(self.names) and self.table.grid.bare and sheet.grid.bare:
            self.sheet = sheet
            self.notes.append(
                f"Arrays have no names, so the rows of {where} were taken in the table's order."
            )
            return
        key, rows = join(sheet, self.names, key_name, "sample") if not numbered else _by_number(self, sheet)
        listed = sheet.labels(key)
        absent = sorted(set(range(len(sheet))) - set(rows))
        if absent:
            reason = f"Samples of {where} that are not in the table"
            self.left_out[reason] = [listed[i] or f"row {sheet.grid.lines[sheet.rows[i]]}" for i in absent]
        self.drop([row is None for row in rows], f"Samples left out because {where} does not list them")
        found = [row for row in rows if row is not None]
        self.sheet = sheet.records(found).select([j for j, name in enumerate(sheet.names) if name])
        pairs = zip(self.names, found, strict=True)
        loose = [f"{name} as {listed[row]}" for name, row in pairs if name != listed[row]]
        self.notes.append(
            f"The samples were joined by name to the column '{sheet.names[key]}' of {where}"
            + (f", {len(loose)} under another spelling: {listing(loose, 2)}." if loose else ".")
        )

    def field(self, name: str) -> Fields:
        """The one field called `name`."""
        sources = [source for source in (self.sheet, self.table) if source is not None]
        holders = [source for source in sources if name in source.names]
        holders = holders or [source for source in sources if positions_of(name, source.names)]
        if not holders:
            names = [other for source in sources for other in source.names]
            find_name(name, names, "column", " or ".join(source.grid.name for source in sources), self.advice)
        found, *others = (
            each.select([find_name(name, each.names, "column", each.grid.name)]) for each in holders
        )
        if others and others[0].labels(0) != found.labels(0):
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

    def responses(
        self, names: Sequence[str], as_classes: bool, missing_codes: Sequence[float]
    ) -> pd.DataFrame | None:
        """A column per response. Samples that lack one are dropped."""
        if not names:
            return None
        y = pd.concat([self._response(name, as_classes, missing_codes) for name in names], axis=1)
        if len(names) > 1 and any(isinstance(dtype, pd.CategoricalDtype) for dtype in y.dtypes):
            raise ValueError(
                f"Classes cannot be one of several responses ({listing(names)}). Test them alone."
            )
        self.drop(
            y.isna().any(axis=1).to_numpy(), f"Samples left out because they have no {' or '.join(names)}"
        )
        return y.dropna()

    def _response(self, name: str, as_classes: bool, missing_codes: Sequence[float]) -> pd.Series:
        """A response as floats or as a categorical; NaN where it is missing."""
        found = self.field(name)
        kinds, labels = found.kinds[:, 0], found.labels(0)
        coded = np.isin(found.numbers[:, 0], missing_codes)
        words = np.flatnonzero(kinds == TEXT)
        n_quantities = (kinds == NUMBER).sum() + sum(looks_like_number(labels[i]) for i in words)
        if len(words) and not as_classes and n_quantities >= len(kinds[kinds >= NUMBER]) / 2:
            raise ValueError(
                f"{found.place(words[0], 0)}: '{labels[words[0]]}' is not a number, though most of the "
                "response is. Mend it, or use --keep, --missing-value or --class."
            )
        if not len(words):
            numbers = found.series(0).mask(coded).set_axis(self.names)
            return numbers.astype("category" if as_classes else float)
        labels = ["" if gap else label for label, gap in zip(labels, coded, strict=True)]
        classes = sorted(set(labels) - {""})
        if alike := repeated(label.casefold() for label in classes):
            variants = [label for label in classes if label.casefold() in alike]
            self.notes.append(f"Check the classes {listing(variants)}: they differ only in letter case.")
        return pd.Series([label or None for label in labels], self.names, "category", found.names[0])

    def design(self, name: str) -> pd.Series:
        """A field of block or group labels, which every sample must have."""
        found = self.field(name)
        labels = found.labels(0)
        if lacking := [sample for sample, label in zip(self.names, labels, strict=True) if not label]:
            raise ValueError(
                f"'{name}' is missing for {listing(lacking)}. Fill it in, or drop them with --keep."
            )
        return pd.Series(labels, self.names, name=found.names[0])


def _by_number(samples: Samples, sheet: Fields) -> tuple[int, list[int | None]]:
    """A sheet fits numbered samples only if it numbers them alike: from 0, it would be off by one."""
    for key, name in enumerate(sheet.names):
        if (key == 0 or is_identifier(name)) and sorted(sheet.labels(key)) == sorted(samples.names):
            return join(sheet, samples.names, name, "sample")
    raise ValueError(
        f"{samples.table.grid.name} has no column of distinct sample names to join {sheet.grid.name} by. "
        f"Name it with --id, or number the sheet's first column from 1 to {len(samples.names)}. "
        f"{samples.advice}"
    )

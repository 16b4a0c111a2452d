"""What `read_table` returns."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gpuperm.tables.injections import Injections
from gpuperm.tables.limits import in_parts
from gpuperm.tables.naming import listing
from gpuperm.wording import counted


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Table:
    """A table as the tests take it. Everything per sample is indexed by the sample's name.

    Attributes
    ----------
    X
        Samples x features, as floats; NaN where a value is missing. A large .npy stays mapped as it is.
    y
        Floats, or a categorical for classes; a DataFrame for several responses.
    covariates
        Floats and categoricals.
    metadata
        The sample sheet, and the table's other columns or label rows.
    annotations
        A row per feature, such as its m/z and retention time.
    injections
        The pooled QCs and blanks, and the order and batch of each run, for `clean`.
    left_out
        The names of the samples and numeric columns that are not in `X`, under the reason.
    notes
        Sentences on whatever else was decided while reading.
    """

    name: str
    X: pd.DataFrame
    y: pd.Series | pd.DataFrame | None = None
    blocks: pd.DataFrame | None = None
    groups: pd.Series | None = None
    covariates: pd.DataFrame | None = None
    metadata: pd.DataFrame | None = None
    annotations: pd.DataFrame | None = None
    injections: Injections | None = None
    left_out: dict[str, list[str]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def describe(self, most: int | None = 12) -> list[str]:
        """What was read, in sentences that give at most `most` names for each thing left out."""
        n_samples, n_features = self.X.shape
        n_missing = sum(np.count_nonzero(pd.isna(part)) for part in in_parts(self.X.to_numpy()))
        lines = [
            f"Read {counted(n_samples, 'sample')} and {counted(n_features, 'feature')} from {self.name}.",
            f"Samples: {listing(self.X.index, 4)}.",
            f"Features: {listing(self.X.columns, 6)}.",
        ]
        if n_missing:
            lines.append(f"Missing values: {n_missing:,} ({n_missing / self.X.size:.1%}).")
        roles = {
            "Response": self.y,
            "Blocks": self.blocks,
            "Groups": self.groups,
            "Covariate": self.covariates,
        }
        for title, given in roles.items():
            if given is not None:
                lines += [f"{title}: {outline(values)}." for _, values in pd.DataFrame(given).items()]
        if self.annotations is not None:
            lines.append(f"Annotations, which are not data: {listing(self.annotations.columns, most)}.")
        lines += [f"{why} ({len(names):,}): {listing(names, most)}." for why, names in self.left_out.items()]
        return [*lines, *self.notes]

    def __repr__(self) -> str:
        return "\n".join(self.describe())


def outline(values: pd.Series) -> str:
    """A field's name, with its range or its labels and their counts."""
    known = values.dropna()
    if known.empty:
        return f"{values.name}, empty"
    if known.dtype.kind in "iuf":
        return f"{values.name}, numbers from {known.min():g} to {known.max():g}"
    if known.is_unique and len(known) > 2:
        return f"{values.name}, a different label for each sample"
    counts = known.value_counts(sort=False)
    labels = listing([f"{label} ({count})" for label, count in counts.items()], 6)
    return f"{values.name}, {counted(len(counts), 'label')}: {labels}"

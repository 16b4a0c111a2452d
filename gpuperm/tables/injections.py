"""What a table knows of the instrument's run: pooled QCs, blanks, batches and the order of injection."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gpuperm.tables.cells import NUMBER, tidy
from gpuperm.tables.controls import find_controls
from gpuperm.tables.fields import Fields
from gpuperm.tables.naming import find_name, listing
from gpuperm.tables.samples import ChosenSamples

_ORDER_HEADER = re.compile(
    r"((inj(ection)?|run|acq(uisition)?|analytical)[\W_]?)?order|injection([\W_]?(no|nr|number|index))?",
    re.IGNORECASE,
)
_BATCH_HEADER = re.compile(r"(.*[\W_])?(batch|plate)([\W_]?(id|no|nr|number))?", re.IGNORECASE)

Labels = Mapping[str, Sequence[str]]


@dataclass(frozen=True, repr=False, eq=False)
class Injections:
    """The controls, which are not among the table's samples, and when everything was measured.

    Attributes
    ----------
    qcs, blanks
        Runs x the table's features. Either may have no rows.
    order, batch
        For the samples and the QCs: the columns that were named, or else ones that are headed so.
    declared
        Which of ``"order"`` and ``"batch"`` were named. Only those lead to a correction.
    """

    qcs: pd.DataFrame
    blanks: pd.DataFrame
    order: pd.Series | None
    batch: pd.Series | None
    declared: frozenset[str]


@dataclass(frozen=True)
class ControlRuns:
    """Every run of a file, before any is left out, and which of them are QCs and blanks."""

    runs: ChosenSamples
    is_qc: np.ndarray
    is_blank: np.ndarray

    @classmethod
    def among(cls, chosen: ChosenSamples, y_names: Sequence[str], qc: Labels, blank: Labels) -> "ControlRuns":
        """Those that `qc` and `blank` name leave `chosen`. The others are found by their labels and names."""
        runs, kinds = replace(chosen), {}
        y = runs.field(y_names[0]) if y_names else None
        found = {aside.word: aside.which for aside in find_controls(runs.names, runs.sources, y)}
        for word, title, rules in (("qcs", "Quality controls", qc), ("blanks", "Blanks", blank)):
            kinds[word] = (
                _labelled(runs, rules) if rules else found.get(word, np.zeros(len(runs.names), bool))
            )
            if rules:
                named = set(np.array(runs.names, object)[kinds[word]])
                chosen.drop([name in named for name in chosen.names], f"{title} set aside")
        return cls(runs, kinds["qcs"], kinds["blanks"] & ~kinds["qcs"])

    def beside(
        self,
        X: pd.DataFrame,
        measured: np.ndarray,
        missing_codes: Sequence[float],
        order: str | None,
        batch: str | None,
        blocks: Sequence[str],
    ) -> Injections:
        """`measured` marks the fields that became the features of X."""
        names = pd.Index(self.runs.names, name="sample")
        is_sample = names.isin(X.index)
        is_qc, is_blank = self.is_qc & ~is_sample, self.is_blank & ~is_sample
        declared = frozenset(word for word, name in (("order", order), ("batch", batch)) if name)
        batches = self._batches(batch, blocks, is_sample, is_qc, measured)
        if batches is not None:  # the controls of batches that --keep left out say nothing of these samples
            is_here = (batches.isin(batches[is_sample]) | batches.isna()).to_numpy()
            is_qc = is_qc & is_here
            is_blank = is_blank & is_here if (is_blank & is_here).any() else is_blank
        timed = self.runs.field(order) if order else next(iter(self._headed(_ORDER_HEADER, measured)), None)
        times = None if timed is None else _times(timed, names, is_sample | is_qc, bool(order))

        def values_of(which: np.ndarray) -> pd.DataFrame:
            if not which.any():
                return X.iloc[:0]
            fields = self.runs.table.records(np.flatnonzero(which)).select(np.flatnonzero(measured))
            is_known = (fields.kinds == NUMBER) & ~np.isin(fields.numbers, missing_codes)
            return pd.DataFrame(np.where(is_known, fields.numbers, np.nan), names[which], X.columns, float)

        batches = None if batches is None else batches[is_sample | is_qc]
        return Injections(values_of(is_qc), values_of(is_blank), times, batches, declared)

    def _headed(self, header: re.Pattern[str], measured: np.ndarray) -> list[Fields]:
        sources = [*self.runs.sources[:-1], self.runs.table.select(np.flatnonzero(~measured))]
        return [
            source.select([place])
            for source in sources
            for place, name in enumerate(source.names)
            if header.fullmatch(name)
        ]

    def _batches(
        self,
        batch: str | None,
        blocks: Sequence[str],
        is_sample: np.ndarray,
        is_qc: np.ndarray,
        measured: np.ndarray,
    ) -> pd.Series | None:
        """Blocks can be sites or sexes too, so one counts as the batch only if the QCs have its labels."""
        fields = [self.runs.field(batch)] if batch else self._headed(_BATCH_HEADER, measured)
        if fields:
            return self._labels(fields[0])
        for labels in (self._labels(self.runs.field(name)) for name in blocks):
            if labels[is_qc].isin(labels[is_sample]).any() or not is_qc.any():
                return labels
        return None

    def _labels(self, field: Fields) -> pd.Series:
        return pd.Series([label or None for label in field.labels(0)], self.runs.names, name=field.names[0])


def _labelled(runs: ChosenSamples, rules: Labels) -> np.ndarray:
    which = np.zeros(len(runs.names), bool)
    for name, values in rules.items():
        labels = runs.field(name).labels(0)
        present = sorted(set(labels) - {""})
        which |= np.isin(labels, [present[find_name(tidy(v), present, "value", f"'{name}'")] for v in values])
    return which


def _times(field: Fields, names: pd.Index, which: np.ndarray, is_declared: bool) -> pd.Series | None:
    """Numbers as they are, and dates as hours since the first."""
    times = pd.Series(np.where(field.kinds == NUMBER, field.numbers, np.nan)[:, 0], names)[which]
    if times.isna().all():
        texts = pd.Series(field.labels(0), names)[which]
        dates = pd.to_datetime(texts, errors="coerce", format="ISO8601", utc=True)
        times = (dates - dates.min()) / pd.Timedelta(hours=1) if dates.notna().any() else times
    if is_declared and times.isna().any():
        raise ValueError(
            f"The order '{field.names[0]}' is missing for {listing(times.index[times.isna()])}. Every sample "
            "and QC needs a number, or a time such as 2026-03-14 09:30."
        )
    return None if times.isna().all() else times.rename(field.names[0])

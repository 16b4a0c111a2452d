"""The design of a study: what may be exchanged with what, and what is projected out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from gpuperm.data.copies import copy_codes, linked
from gpuperm.data.dataset import Dataset, label_codes
from gpuperm.data.permutations import MOST_ENUMERATED, Arrangements, Permutations, Strata, Stream, tie_codes
from gpuperm.wording import some
from gpuperm_kernels.columns import CHUNK_VALUES
from gpuperm_kernels.nuisance import Nuisance

SIZE_Z = 1.28
"""Group size counts as related to y beyond this z. It is low, since a missed relation costs validity."""

SIZE_VARIANCE = 1.05
"""Or when the noise of small groups would raise the variance of a covariance with y by this factor."""

_IDENTICAL = (
    "Samples {} are identical to another sample. Such duplicates stay in one fold, and those with the same "
    "response move together and count once."
)
_ELSEWHERE = "Samples {} repeat a sample of another block, and were left out."


@dataclass(frozen=True)
class Design:
    """Units are what moves: single rows, or whole groups of them.

    rows : the rows of X that are used, unit by unit.
    units, groups : for each of those, its unit, and its group, which stays in one fold.
    strata : the runs of units that may be exchanged.
    nuisance : what is projected out of the units' values.
    averaging : units x rows, where a unit has several rows.
    """

    rows: np.ndarray
    units: np.ndarray
    groups: np.ndarray
    strata: Strata
    nuisance: Nuisance
    averaging: csr_array | None
    settings: dict[str, Any]
    notes: tuple[str, ...]

    @cached_property
    def unit_starts(self) -> np.ndarray:
        """Where each unit begins among the `rows`."""
        return np.unique(self.units, return_index=True)[1]

    def per_unit(self, values: np.ndarray) -> np.ndarray:
        """Of an array with an entry for each row of X, the entry of each unit's first row."""
        return values[self.rows[self.unit_starts]]

    def residualize(self, values: np.ndarray) -> np.ndarray:
        """Units x columns, with the nuisance projected out."""
        return self.nuisance.residuals(values)

    def permute(self, responses: np.ndarray, seed: int, most_enumerated: int) -> Permutations:
        """Every arrangement of the units' responses if there are no more than that; else random ones."""
        count = self.strata.count_response_arrangements(responses)
        if count <= min(most_enumerated, MOST_ENUMERATED):
            return Arrangements(tie_codes(responses), self.strata.starts, int(count))
        return self.strata.shuffles(seed, Stream.RESPONSE)

    def identifying_arrays(self, dataset: Dataset, *more: np.ndarray) -> Iterator[np.ndarray]:
        """All the data that a checkpoint's counts depend on, in the order in which it digests them."""
        yield np.array([*dataset.X.shape, dataset.response.unit])
        yield from (dataset.response.values[self.rows], self.units, self.groups, self.strata.starts, *more)
        if self.averaging is not None:
            yield self.averaging.data
        for rows in np.array_split(self.rows, 1 + dataset.X.size // CHUNK_VALUES):
            yield np.nan_to_num(dataset.X[rows].astype(np.float64), nan=np.inf)  # NaN has many spellings


def make_design(dataset: Dataset, seed: int, join_identical: bool, folds: np.ndarray | None = None) -> Design:
    """With a fold label for each row, values also move only within their fold."""
    order, y = dataset.order, tie_codes(dataset.response.values[dataset.order])
    singles, blocks = np.arange(len(order)), label_codes(dataset.blocks, order)
    copies = pd.factorize(copy_codes(dataset.X)[order])[0] if join_identical else singles
    is_repeated = np.bincount(copies)[copies] > 1
    # Copies with different responses cannot move as one, since a unit has one response.
    twins = tie_codes(np.column_stack([copies, y])) if is_repeated.any() else singles
    groups = singles if dataset.groups is None else linked(label_codes(dataset.groups, order), twins)
    n_groups = 0 if dataset.groups is None else int(groups.max()) + 1
    n_varying = n_groups and int((pd.Series(y).groupby(groups).nunique() > 1).sum())
    settings = {
        "n_blocks": 0 if dataset.blocks is None else int(blocks.max()) + 1,
        "n_groups": n_groups,
        "grouping": "within" if n_varying else "whole" if n_groups else None,
        "n_identical": int(is_repeated.sum()),
    }
    notes = [_IDENTICAL.format(some(dataset.names[order[is_repeated]], 8))] if is_repeated.any() else []
    if folds is not None:
        blocks = tie_codes(np.column_stack([blocks, pd.factorize(folds[order])[0]]))
    if n_varying:
        blocks = tie_codes(np.column_stack([blocks, groups]))
        notes.append(
            f"y varies within {n_varying} of the {n_groups} groups, so values move only within a group."
        )
    elif n_groups:
        notes.append(f"y is constant within each of the {n_groups} groups, so groups move whole.")
    table = pd.DataFrame({"row": order, "block": blocks, "group": linked(groups, copies), "unit": groups})
    if settings["grouping"] != "whole":
        table["unit"] = pd.factorize(twins)[0]
    if is_repeated.any() and settings["grouping"] != "whole":
        # A copy in another block could not move with the first, and would count as a second sample.
        is_elsewhere = table["block"] != table["block"].groupby(twins).transform("first")
        if is_elsewhere.any():
            notes.append(_ELSEWHERE.format(some(dataset.names[order[is_elsewhere]], 8)))
            table = table[~is_elsewhere].assign(unit=pd.factorize(twins[~is_elsewhere])[0])
    if settings["grouping"] == "whole" or table["unit"].max() < len(order) - 1:
        design = _of_whole_units(dataset, table, seed, settings, notes)
    else:
        by_block = np.argsort(blocks, kind="stable")
        strata, groups = Strata.of(blocks[by_block]), table["group"].to_numpy()[by_block]
        design = Design(
            order[by_block], singles, groups, strata, Nuisance(strata.starts), None, settings, tuple(notes)
        )
    if folds is None:
        _check_y_moves(design, dataset)
    return design


def _check_y_moves(design: Design, dataset: Dataset) -> None:
    responses = design.per_unit(dataset.response.values)
    if (fixed := (responses == responses[design.strata.starts]).all(axis=0)).any():
        raise ValueError(
            f"{some(np.array(dataset.response.names)[fixed])} is constant within every block, so its effect "
            "cannot be told from the blocks'. If these are subjects with repeated samples, pass them as "
            "groups instead."
        )


def _of_whole_units(
    dataset: Dataset, table: pd.DataFrame, seed: int, settings: dict[str, Any], notes: list[str]
) -> Design:
    """Units are exchanged with those that span the same blocks."""
    patterns = table.groupby("unit")["block"].agg(lambda blocks: tuple(sorted(set(blocks))))
    table["stratum"] = pd.factorize(patterns)[0][table["unit"]]
    if len(alone := patterns.index[(patterns.map(len) > 1) & ~patterns.duplicated(keep=False)]):
        assert dataset.groups is not None
        names = dataset.groups.iloc[table.groupby("unit")["row"].first()[alone], 0]
        raise ValueError(
            f"Groups {some(names)} each span a set of blocks that no other group spans, so they cannot be "
            "exchanged with any. Drop them, use coarser blocks, or leave blocks out."
        )
    table = table.sort_values(["stratum", "unit", "block"], kind="stable", ignore_index=True)
    table["unit"] = pd.factorize(table["unit"])[0]
    units = table.groupby("unit").agg(
        row=("row", "first"), stratum=("stratum", "first"), size=("row", "size")
    )
    strata = Strata.of(units["stratum"].to_numpy())
    nuisance, responses = Nuisance(strata.starts), dataset.response.values[units["row"]]
    if dataset.response.classes:
        _check_class_sizes(responses, np.array(dataset.response.classes))
    # The mean of identical rows is as noisy as one of them, so their number cannot bias the test.
    if settings["grouping"] == "whole" and _size_is_related(
        units["size"].to_numpy(float), responses, nuisance
    ):
        table = _equal_sizes(table, seed)
        notes.append(
            "Group size is related to y, which would bias the test, so the same number of rows was drawn "
            f"from each group: {len(table)} of the {len(dataset.order)} rows were used."
        )
    # Each block of a group weighs the same, so a block's effect is the same in all groups of a stratum.
    cell_sizes = table.groupby(["unit", "block"])["row"].transform("size")
    weights = 1 / (cell_sizes * table.groupby("unit")["block"].transform("nunique"))
    rows, unit, groups = table["row"].to_numpy(), table["unit"].to_numpy(), pd.factorize(table["group"])[0]
    averaging = csr_array((weights.to_numpy(), (unit, np.arange(len(table)))))
    return Design(rows, unit, groups, strata, nuisance, averaging, settings, tuple(notes))


def _check_class_sizes(indicators: np.ndarray, classes: np.ndarray) -> None:
    sizes = np.hstack([1 - indicators, indicators]).sum(axis=0)[-len(classes) :]
    if (sizes < 2).any():
        raise ValueError(
            f"Class {some(classes[sizes < 2])} has only one group; every class needs at least two."
        )


def _size_is_related(sizes: np.ndarray, responses: np.ndarray, nuisance: Nuisance) -> bool:
    if (sizes == sizes[nuisance.stratum_starts]).all():
        return False
    size, noise = nuisance.residualize(np.stack([sizes, 1 / sizes]))
    y = nuisance.residuals(responses).T
    squares = np.square(y).sum(axis=1)
    is_correlated = len(sizes) * np.square(y @ size) > SIZE_Z**2 * squares * (size @ size)
    is_noisier = np.square(y) @ noise > (SIZE_VARIANCE - 1) * squares * np.mean(1 / sizes)
    return bool((is_correlated | is_noisier).any())


def _equal_sizes(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    grouped = table.groupby(["unit", "block"])
    cells = Strata.of(grouped.ngroup().to_numpy())
    fewest = grouped["row"].transform("size").groupby([table["stratum"], table["block"]]).transform("min")
    return table[cells.shuffles(seed, Stream.GROUP_ROWS).on_host(0, 1)[0] - cells.starts < fewest]

"""What may be exchanged with what, given blocks and groups."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from gpuperm.inference.permutations import Shuffles, Stream, stratum_firsts, tie_codes
from gpuperm.inputs.copies import copy_codes
from gpuperm.inputs.matrix import center_within
from gpuperm.inputs.options import some
from gpuperm.inputs.samples import Samples

SIZE_Z = 1.28
"""Group size counts as related to y beyond this z. It is low, since a missed relation costs validity."""

SIZE_VARIANCE = 1.05
"""Or when the noise of small groups would raise the variance of a covariance with y by this factor."""

_IDENTICAL = (
    "Samples {} are identical to another sample. Such duplicates stay in one fold, and those with the same "
    "response move together and count once."
)


@dataclass(frozen=True)
class Design:
    """Units are what moves: single rows, or whole groups. They move within contiguous strata.

    rows : the rows of X that are used, unit by unit.
    units, groups : for each of those, its unit and its group, which stays in one fold.
    firsts : for each unit, the first unit of its stratum.
    averaging : units x rows, for whole groups.
    """

    rows: np.ndarray
    units: np.ndarray
    groups: np.ndarray
    firsts: np.ndarray
    averaging: csr_array | None
    settings: dict[str, int | str | None]
    notes: tuple[str, ...]

    @property
    def unit_groups(self) -> np.ndarray:
        return self.groups[np.unique(self.units, return_index=True)[1]]

    def per_unit(self, values: np.ndarray) -> np.ndarray:
        """Of an array with an entry for each row of X, the entry of each unit's first row."""
        return values[self.rows[np.unique(self.units, return_index=True)[1]]]


def label_codes(labels: pd.DataFrame | None, order: np.ndarray) -> np.ndarray:
    """For the rows in that order, a code for each distinct row of labels, counted as they first appear."""
    if labels is None:
        return np.zeros(len(order), int)
    columns = [pd.factorize(labels.iloc[order, place])[0] for place in range(labels.shape[1])]
    return pd.factorize(tie_codes(np.column_stack(columns)))[0]


def make_design(
    samples: Samples, seed: int, join_identical: bool, strata: pd.DataFrame | None = None
) -> Design:
    """`strata` restricts the movements further, as blocks do."""
    order, y = samples.order, tie_codes(samples.response.values[samples.order])
    blocks = label_codes(samples.blocks, order)
    settings: dict[str, int | str | None] = {
        "n_blocks": 0 if samples.blocks is None else int(blocks.max()) + 1,
        "n_groups": 0,
        "grouping": None,
    }
    blocks = tie_codes(np.column_stack([blocks, label_codes(strata, order)]))
    singles = np.arange(len(order))
    copies = pd.factorize(copy_codes(samples.X)[order])[0] if join_identical else singles
    repeats = np.bincount(copies)[copies] > 1
    settings["n_identical"] = int(repeats.sum())
    notes = [_IDENTICAL.format(some(samples.names[order[repeats]], 8))] if repeats.any() else []
    # Copies under different labels cannot move as one, since a unit has one label.
    twins = tie_codes(np.column_stack([copies, y])) if repeats.any() else singles
    groups = units = singles
    if samples.groups is not None:
        groups = _linked(label_codes(samples.groups, order), twins)
        n_groups = int(groups.max()) + 1
        n_varying = int((pd.Series(y).groupby(groups).nunique() > 1).sum())
        settings |= {"n_groups": n_groups, "grouping": "within" if n_varying else "whole"}
        if n_varying:
            blocks = tie_codes(np.column_stack([blocks, groups]))
            notes.append(
                f"y varies within {n_varying} of the {n_groups} groups, so values move only within a group."
            )
        else:
            units = groups
            notes.append(f"y is constant within each of the {n_groups} groups, so groups move whole.")
    is_whole = settings["grouping"] == "whole"
    if repeats.any() and not is_whole:
        units = pd.factorize(tie_codes(np.column_stack([twins, blocks])))[0]
    if not is_whole and units.max() == len(units) - 1:
        by_block = np.argsort(blocks, kind="stable")
        firsts, groups = stratum_firsts(blocks[by_block]), _linked(groups, copies)[by_block]
        return Design(order[by_block], singles, groups, firsts, None, settings, tuple(notes))
    table = pd.DataFrame({"row": order, "group": units, "block": blocks, "fold": _linked(groups, copies)})
    return _whole_units(samples, table, seed, settings, notes)


def _linked(groups: np.ndarray, links: np.ndarray) -> np.ndarray:
    """The groups, merged wherever two of them hold rows with the same link."""
    if links.max() == len(links) - 1:
        return groups
    membership = csr_array((np.ones(len(groups)), (groups, links)))
    return connected_components(membership @ membership.T, directed=False)[1][groups]


def check_y_moves(responses: np.ndarray, firsts: np.ndarray, names: tuple[str, ...]) -> None:
    """Refuse a response (units x responses) that no permutation within the strata would change."""
    if (fixed := (responses == responses[firsts]).all(axis=0)).any():
        raise ValueError(
            f"{some(np.array(names)[fixed])} is constant within every block, so its effect cannot be "
            "told from the "
            "blocks'. If these are subjects with repeated samples, pass them as groups instead."
        )


def _whole_units(
    samples: Samples, table: pd.DataFrame, seed: int, settings: dict[str, int | str | None], notes: list[str]
) -> Design:
    """`table` has each row's group, which moves whole, its block, and the rows that share its fold."""
    groups = table["group"].to_numpy()
    patterns = table.groupby("group")["block"].agg(lambda blocks: tuple(sorted(set(blocks))))
    table["stratum"] = pd.factorize(patterns)[0][groups]
    if len(alone := patterns.index[(patterns.map(len) > 1) & ~patterns.duplicated(keep=False)]):
        assert samples.groups is not None
        names = samples.groups.iloc[table.groupby("group")["row"].first()[alone], 0]
        raise ValueError(
            f"Groups {some(names)} each span a set of blocks that no other group spans, so they cannot be "
            "exchanged with any. Drop them, use coarser blocks, or leave blocks out."
        )
    table = table.sort_values(["stratum", "group", "block"], kind="stable", ignore_index=True)
    table["unit"] = pd.factorize(table["group"])[0]
    units = table.groupby("unit").agg(
        row=("row", "first"), stratum=("stratum", "first"), size=("row", "size")
    )
    firsts = stratum_firsts(units["stratum"].to_numpy())
    if samples.response.classes:
        _check_class_sizes(samples, units["row"].to_numpy())
    # The mean of identical rows is as noisy as one of them, so their number cannot bias the test.
    if settings["grouping"] == "whole" and _size_is_related(
        units["size"].to_numpy(float), samples.response.values[units["row"]], firsts
    ):
        table = _equal_sizes(table, seed)
        notes.append(
            "Group size is related to y, which would bias the test, so the same number of rows was "
            "drawn from each "
            f"group: {len(table)} of the {len(groups)} rows were used."
        )
    # Each block of a group weighs the same, so a block's effect is the same in all groups of a stratum.
    cell_sizes = table.groupby(["unit", "block"])["row"].transform("size")
    weights = 1 / (cell_sizes * table.groupby("unit")["block"].transform("nunique"))
    rows, unit = table["row"].to_numpy(), table["unit"].to_numpy()
    averaging = csr_array((weights.to_numpy(), (unit, np.arange(len(table)))))
    return Design(rows, unit, pd.factorize(table["fold"])[0], firsts, averaging, settings, tuple(notes))


def _check_class_sizes(samples: Samples, rows: np.ndarray) -> None:
    indicators, classes = samples.response.values[rows], np.array(samples.response.classes)
    sizes = np.hstack([1 - indicators, indicators]).sum(axis=0)[-len(classes) :]
    if (sizes < 2).any():
        raise ValueError(
            f"Class {some(classes[sizes < 2])} has only one group; every class needs at least two."
        )


def _size_is_related(sizes: np.ndarray, responses: np.ndarray, firsts: np.ndarray) -> bool:
    if (sizes == sizes[firsts]).all():
        return False
    size, noise = center_within(np.stack([sizes, 1 / sizes]), firsts)
    y = center_within(np.array(responses.T, order="C"), firsts)
    squares = np.square(y).sum(axis=1)
    is_correlated = len(sizes) * np.square(y @ size) > SIZE_Z**2 * squares * (size @ size)
    is_noisier = np.square(y) @ noise > (SIZE_VARIANCE - 1) * squares * np.mean(1 / sizes)
    return bool((is_correlated | is_noisier).any())


def _equal_sizes(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    cells = table.groupby(["unit", "block"])
    firsts = stratum_firsts(cells.ngroup().to_numpy())
    fewest = cells["row"].transform("size").groupby([table["stratum"], table["block"]]).transform("min")
    return table[Shuffles(seed, Stream.GROUP_ROWS, firsts).on_host(0, 1)[0] - firsts < fewest]

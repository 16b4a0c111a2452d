"""The design of a study: what may be exchanged with what, and what is projected out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from gpuperm.data.copies import copy_codes, linked
from gpuperm.data.covariates import column_names, encode, indicator_columns, measurement_as_block_note
from gpuperm.data.dataset import Dataset, label_codes
from gpuperm.data.permutations import MOST_ENUMERATED, Arrangements, Permutations, Strata, Stream, tie_codes
from gpuperm.wording import in_words, some
from gpuperm_kernels.columns import CHUNK_VALUES
from gpuperm_kernels.nuisance import EXPLAINED, Nuisance

SIZE_Z = 1.28
"""Group size counts as related to y beyond this z. It is low, since a missed relation costs validity."""

SIZE_VARIANCE = 1.05
"""Or when the noise of small groups would raise the variance of a covariance with y by this factor."""

FEWEST_DIRECTIONS = 3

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
    row_terms : rows x columns that a cross-validation fits anew in each training set: the covariates, and
        indicators of any blocks.
    """

    rows: np.ndarray
    units: np.ndarray
    groups: np.ndarray
    strata: Strata
    nuisance: Nuisance
    averaging: csr_array | None
    row_terms: np.ndarray
    settings: dict[str, Any]
    notes: tuple[str, ...]

    @property
    def is_paired(self) -> bool:
        """Whether the strata are subjects within which y varies."""
        return self.settings["grouping"] == "within"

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
        if self.settings["covariates"] or self.settings["groups_cross_blocks"]:
            yield self.row_terms
        for rows in np.array_split(self.rows, 1 + dataset.X.size // CHUNK_VALUES):
            yield np.nan_to_num(dataset.X[rows].astype(np.float64), nan=np.inf)  # NaN has many spellings


def make_design(dataset: Dataset, seed: int, join_identical: bool, folds: np.ndarray | None = None) -> Design:
    """With a fold label for each row, values also move only within their fold."""
    table, settings, notes = _describe_rows(dataset, join_identical)
    covariates = encode(dataset.covariates, dataset.order)
    # Crossing subjects with batches would freeze every pair that was split between two of them. Such pairs
    # move freely, and the batches are projected out instead.
    table["cell"] = 0 if settings["groups_cross_blocks"] else table["block"]
    if folds is not None:
        table["cell"] = tie_codes(np.column_stack([table["cell"], pd.factorize(folds[dataset.order])[0]]))
    if settings["grouping"] == "within":
        table["cell"] = tie_codes(table[["cell", "subject"]].to_numpy())
    averaging = None
    if settings["grouping"] == "whole" or table["unit"].duplicated().any():
        table, averaging = _with_whole_units(dataset, table, seed, settings, notes)
    else:
        table = table.sort_values("cell", kind="stable")
        table["unit"], table["stratum"] = np.arange(len(table)), table["cell"]
    units = table.drop_duplicates("unit")
    strata = Strata.of(units["stratum"].to_numpy())

    no_terms = np.empty((len(table), 0))
    block_terms = indicator_columns(table["block"].to_numpy()) if settings["n_blocks"] > 1 else no_terms
    terms = [columns[table.index] for _, columns in covariates]
    # The strata's means remove the blocks too, unless subjects cross blocks or folds cut the strata.
    means = strata if folds is None or settings["grouping"] == "within" else Strata.single(len(units))
    unit_terms = np.hstack(
        [block_terms if settings["groups_cross_blocks"] or means is not strata else no_terms, *terms]
    )
    nuisance = Nuisance.of(means.starts, unit_terms if averaging is None else averaging @ unit_terms)
    rows, groups = table["row"].to_numpy(), table["group"].to_numpy()
    design = Design(
        rows,
        table["unit"].to_numpy(),
        groups if averaging is None else pd.factorize(groups)[0],
        strata,
        nuisance,
        averaging,
        np.hstack([block_terms, *terms]),
        settings,
        (*notes, *measurement_as_block_note(dataset.blocks)),
    )
    if folds is None:
        _check_y_is_left(design, dataset, [(name, columns[table.index]) for name, columns in covariates])
    return design


def _describe_rows(dataset: Dataset, join_identical: bool) -> tuple[pd.DataFrame, dict[str, Any], list[str]]:
    """In the data set's order, each row's block, subject, fold group and unit; the settings; and notes."""
    order, y = dataset.order, tie_codes(dataset.response.values[dataset.order])
    singles, blocks = np.arange(len(order)), label_codes(dataset.blocks, order)
    copies = pd.factorize(copy_codes(dataset.X)[order])[0] if join_identical else singles
    is_repeated = np.bincount(copies)[copies] > 1
    # Copies with different responses cannot move as one, since a unit has one response.
    twins = pd.factorize(tie_codes(np.column_stack([copies, y])))[0] if is_repeated.any() else singles
    subjects = singles if dataset.groups is None else linked(label_codes(dataset.groups, order), twins)
    n_groups = 0 if dataset.groups is None else int(subjects.max()) + 1
    n_varying = n_groups and int((pd.Series(y).groupby(subjects).nunique() > 1).sum())
    settings = {
        "n_blocks": 0 if dataset.blocks is None else int(blocks.max()) + 1,
        "n_groups": n_groups,
        "grouping": "within" if n_varying else "whole" if n_groups else None,
        "groups_cross_blocks": bool(n_varying and pd.Series(blocks).groupby(subjects).nunique().max() > 1),
        "n_identical": int(is_repeated.sum()),
        "blocks": column_names(dataset.blocks, "block"),
        "groups": column_names(dataset.groups, "group"),
        "covariates": column_names(dataset.covariates, "covariate"),
    }
    notes = [_IDENTICAL.format(some(dataset.names[order[is_repeated]], 8))] if is_repeated.any() else []
    if n_varying:
        notes.append(
            f"y varies within {n_varying} of the {n_groups} groups, so values move only within a group."
        )
    elif n_groups:
        notes.append(f"y is constant within each of the {n_groups} groups, so groups move whole.")
    is_whole = settings["grouping"] == "whole"
    table = pd.DataFrame(
        {"row": order, "block": blocks, "subject": subjects, "group": linked(subjects, copies)}
    )
    table["unit"] = subjects if is_whole else twins
    if is_repeated.any() and not is_whole:
        # A copy in another block could not move with the first, and would count as a second sample.
        is_elsewhere = table["block"] != table["block"].groupby(twins).transform("first")
        if is_elsewhere.any():
            notes.append(_ELSEWHERE.format(some(dataset.names[order[is_elsewhere]], 8)))
            table = table[~is_elsewhere].copy()
    return table, settings, notes


def _check_y_is_left(design: Design, dataset: Dataset, covariates: list[tuple[str, np.ndarray]]) -> None:
    """Refuse a response of which the design leaves nothing to test, and name what takes it."""
    responses, names = design.per_unit(dataset.response.values), np.array(dataset.response.names)
    if (fixed := (responses == responses[design.strata.starts]).all(axis=0)).any():
        raise ValueError(
            f"{some(names[fixed])} is constant within every block, so its effect cannot be told from the "
            "blocks'. If these are subjects with repeated samples, pass them as groups instead; if they are "
            "a measurement such as age, as covariates (--covariates)."
        )

    def determined(nuisance: Nuisance) -> np.ndarray:
        spread = np.linalg.norm(responses - responses.mean(axis=0), axis=0)
        return np.linalg.norm(nuisance.residuals(responses), axis=0) < 100 * EXPLAINED * spread

    if not design.nuisance.n_covariates:
        return
    if design.nuisance.n_directions < FEWEST_DIRECTIONS:
        raise ValueError(
            f"The design and the covariates {some(design.settings['covariates'])} leave "
            f"{max(design.nuisance.n_directions, 0)} degrees of freedom of the {len(responses)} independent "
            f"samples, and a test needs {FEWEST_DIRECTIONS}. Use fewer covariates."
        )
    if (lost := determined(design.nuisance)).any():
        alone = (
            [name]
            for name, terms in covariates
            if determined(
                Nuisance.of(
                    design.strata.starts, terms if design.averaging is None else design.averaging @ terms
                )
            ).any()
        )
        culprits = next(alone, design.settings["covariates"] + design.settings["blocks"])
        raise ValueError(
            f"{some(names[lost])} is determined by {in_words([repr(name) for name in culprits])}, so nothing "
            "of it is left to test. Leave out the covariate or block that repeats the response."
        )


def _with_whole_units(
    dataset: Dataset, table: pd.DataFrame, seed: int, settings: dict[str, Any], notes: list[str]
) -> tuple[pd.DataFrame, csr_array]:
    """The rows in order, with their strata, and the matrix that averages each unit's.

    Units are exchanged with those that span the same cells.
    """
    patterns = table.groupby("unit")["cell"].agg(lambda cells: tuple(sorted(set(cells))))
    table["stratum"] = table["unit"].map(pd.Series(pd.factorize(patterns)[0], patterns.index))
    if len(alone := patterns.index[(patterns.map(len) > 1) & ~patterns.duplicated(keep=False)]):
        assert dataset.groups is not None
        names = dataset.groups.iloc[table.groupby("unit")["row"].first()[alone], 0]
        raise ValueError(
            f"Groups {some(names)} each span a set of blocks that no other group spans, so they cannot be "
            "exchanged with any. Pass the blocks as covariates instead (--covariates), or drop these groups."
        )
    table = table.sort_values(["stratum", "unit", "cell"], kind="stable")
    table["unit"] = pd.factorize(table["unit"])[0]
    units = table.groupby("unit").agg(
        row=("row", "first"), stratum=("stratum", "first"), size=("row", "size")
    )
    means, responses = (
        Nuisance.of(Strata.of(units["stratum"].to_numpy()).starts),
        dataset.response.values[units["row"]],
    )
    if dataset.response.classes:
        _check_class_sizes(responses, np.array(dataset.response.classes))
    # The mean of identical rows is as noisy as one of them, so their number cannot bias the test.
    if settings["grouping"] == "whole" and _size_is_related(units["size"].to_numpy(float), responses, means):
        table = _equal_sizes(table, seed)
        notes.append(
            "Group size is related to y, which would bias the test, so the same number of rows was drawn "
            f"from each group: {len(table)} of the {len(dataset.order)} rows were used."
        )
    # Each block of a group weighs the same, so a block's effect is the same in all groups of a stratum.
    cell_sizes = table.groupby(["unit", "cell"])["row"].transform("size")
    weights = 1 / (cell_sizes * table.groupby("unit")["cell"].transform("nunique"))
    return table, csr_array((weights.to_numpy(), (table["unit"].to_numpy(), np.arange(len(table)))))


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
    grouped = table.groupby(["unit", "cell"])
    cells = Strata.of(grouped.ngroup().to_numpy())
    fewest = grouped["row"].transform("size").groupby([table["stratum"], table["cell"]]).transform("min")
    return table[cells.shuffles(seed, Stream.GROUP_ROWS).on_host(0, 1)[0] - cells.starts < fewest]

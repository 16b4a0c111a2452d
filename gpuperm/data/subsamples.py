"""Random subsamples that keep the shape of a study."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from gpuperm.data.copies import linked
from gpuperm.data.dataset import Dataset, label_codes
from gpuperm.data.design import Design
from gpuperm.data.history import History
from gpuperm.data.permutations import tie_codes

ONE_OUT_OF = 5
"""A subsample leaves out a fifth. Halves would mostly show how little power half a study has."""

FEWEST_IN_CLASS = 2


def subsample_rows(dataset: Dataset, design: Design, count: int, seed: int) -> Iterator[np.ndarray]:
    """Rows of X. Groups, copies and small matched blocks stay whole; classes and blocks keep their shares."""
    rows, y = design.rows, dataset.response.values[design.rows]
    blocks, units = label_codes(dataset.blocks, rows), pd.factorize(design.groups)[0]
    if dataset.blocks is not None and pd.Series(units).groupby(blocks).nunique().median() < ONE_OUT_OF:
        matched = pd.factorize(linked(units, blocks))[0]
        if matched.max() + 1 >= ONE_OUT_OF:
            units, blocks = matched, np.zeros_like(blocks)
    n_units, n_classes = int(units.max()) + 1, len(dataset.response.classes)
    holds = np.zeros((n_units, max(n_classes, 1)))
    holds[units, tie_codes(y) if n_classes else 0] = 1
    kinds, block_of = tie_codes(holds), blocks[np.unique(units, return_index=True)[1]]
    can_go = holds @ (holds.sum(axis=0) <= FEWEST_IN_CLASS) == 0
    random = np.random.default_rng([seed, ONE_OUT_OF])
    for _ in range(count):
        # Every fifth unit of a list that is sorted by class, then by block, and shuffled within those.
        order = np.lexsort((random.random(n_units), block_of, kinds))
        gone = order[random.integers(ONE_OUT_OF) :: ONE_OUT_OF]
        yield np.sort(rows[~np.isin(units, gone[can_go[gone]])])


def with_rows(dataset: Dataset, rows: np.ndarray) -> Dataset:
    def part(table: pd.DataFrame | None) -> pd.DataFrame | None:
        return None if table is None else table.iloc[rows].reset_index(drop=True)

    return replace(
        dataset,
        X=dataset.X[rows],
        names=dataset.names[rows],
        order=np.argsort(np.argsort(dataset.order)[rows]),
        response=replace(dataset.response, values=dataset.response.values[rows]),
        blocks=part(dataset.blocks),
        groups=part(dataset.groups),
        covariates=part(dataset.covariates),
        history=History(dataset.history.measured_as),
    )

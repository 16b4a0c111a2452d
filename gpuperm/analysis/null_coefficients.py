"""`null_coefficients`: the refit engine, for people who want their own statistic."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gpuperm.analysis.feature_model import fit_feature_model, read_feature_test
from gpuperm.data.design import make_design
from gpuperm.execution.batches import Budget, batches
from gpuperm.execution.machine import check_memory
from gpuperm.execution.run import Batch, Run, open_run
from gpuperm.models.statistics import statistic_named
from gpuperm.options import FeatureOptions, RunOptions, check_choice
from gpuperm.resampling.column_null import ColumnNull
from gpuperm.wording import some
from gpuperm_kernels.device import Device
from gpuperm_kernels.refits.pool import make_pool


def null_coefficients(
    X: ArrayLike,
    y: ArrayLike,
    model: Any = None,
    *,
    features: ArrayLike,
    permutations: ArrayLike,
    statistic: str = "beta_b",
    refit_osc: bool = True,
    backend: Any = "auto",
    n_jobs: int | None = None,
) -> np.ndarray:
    """The statistic of each of the `features`, refitted after each of the `permutations` of it alone.

    Parameters
    ----------
    X, y, model, refit_osc, backend, n_jobs
        As in `feature_test`. With ``refit_osc=False`` the column of the filtered matrix is permuted.
    features
        Positions of columns, or their names in a DataFrame.
    permutations
        Draws x samples. Each row holds every one of 0 to n - 1 once.
    statistic
        ``"beta_b"``, ``"beta_a"`` or ``"studentized"``, for scaled X and centred y.

    Returns
    -------
    Draws x features, with a last axis for the responses if there are several. Entry ``[i, k]`` is the
    statistic of column ``j = features[k]`` once it is replaced by ``X[permutations[i], j]``. It is 0 for a
    column that the model leaves out because it is constant or nearly empty.
    """
    check_choice("statistic", statistic, ("beta_b", "beta_a", "studentized"))
    options = FeatureOptions(statistic=statistic, refit_osc=refit_osc)
    dataset, specification = read_feature_test(X, y, model, options)
    dataset = replace(dataset, order=np.arange(len(dataset.names)))  # the permutations are of positions
    positions, orders = _positions(features, dataset.features), _orders(permutations, len(dataset.names))
    n_responses = len(dataset.response.names)
    check_memory(
        2 * len(orders) * len(positions) * n_responses,
        "The array of null coefficients",
        "Ask for it in parts.",
    )

    with open_run(RunOptions(backend=backend, n_jobs=n_jobs, progress=False)) as run:
        design = make_design(dataset, run.seed, join_identical=False)
        with run.factoring(dataset.X.shape):
            fitted = fit_feature_model(dataset, design, specification, options)
        usable, readout = fitted.matrix.usable, statistic_named(statistic).readout
        pool = make_pool(fitted.observed, np.flatnonzero(np.isin(usable, positions)), readout, refit_osc)
        out = np.zeros(
            (len(pool.features) + 1, n_responses, len(orders))
        )  # the last row serves unusable columns
        if out[1:].size:
            _fill(out[:-1], run, ColumnNull(pool, fitted.response_map, design.strata, run.seed, 0), orders)
    values = out[pd.Index(usable[pool.features]).get_indexer(positions)].transpose(2, 0, 1)
    return values[..., 0] if n_responses == 1 else values


def _refit(
    device: Device, null: ColumnNull, members: np.ndarray, start: int, orders: np.ndarray
) -> np.ndarray:
    return device.download(null.refit(device, members, device.upload(orders)))


def _fill(out: np.ndarray, run: Run, null: ColumnNull, orders: np.ndarray) -> None:
    def remaining(budget: Budget) -> Iterator[Batch]:
        for members, start, stop in batches(null.cost, np.arange(len(out)), 0, len(orders), budget):
            yield members, start, orders[start:stop]

    def record(values: np.ndarray, members: np.ndarray, start: int, used: np.ndarray) -> int:
        out[members, :, start : start + len(used)] = values
        return values.size

    with run.computing(null.cost.flops(len(out), len(orders)), null.refits.pool.columns):
        run.compute(_refit, null, remaining, record)


def _positions(features: Any, names: np.ndarray) -> np.ndarray:
    features = np.atleast_1d(features)
    if features.ndim == 1 and features.dtype.kind in "UO":
        known = pd.Series(np.arange(len(names)), names)
        known = known[~known.index.duplicated(keep=False)]
        if len(unknown := np.setdiff1d(features.astype(str), known.index.to_numpy(str))):
            raise ValueError(
                f"features holds {some(unknown)}, which is not the name of exactly one column of X."
            )
        return known[features.astype(str)].to_numpy()
    if features.ndim != 1 or (features.size and features.dtype.kind not in "iu"):
        raise ValueError(
            "features must list column positions or names; for a mask, pass np.flatnonzero(mask)."
        )
    if ((features < -len(names)) | (features >= len(names))).any():
        raise ValueError(f"features holds positions beyond the {len(names)} columns of X.")
    return features.astype(int) % len(names)


def _orders(permutations: Any, n_samples: int) -> np.ndarray:
    orders = np.asarray(permutations)
    if orders.ndim != 2 or orders.shape[1] != n_samples or orders.dtype.kind not in "iu":
        raise ValueError(
            f"permutations must be whole numbers of shape (draws, {n_samples}), not {orders.dtype} of "
            f"shape {orders.shape}."
        )
    narrow = orders.astype(np.int32, copy=False)
    for first in range(0, len(orders), 4096):
        part = slice(first, first + 4096)
        wrong = (
            (np.sort(narrow[part], axis=1) != np.arange(n_samples, dtype=np.int32))
            | (narrow[part] != orders[part])
        ).any(axis=1)
        if wrong.any():
            raise ValueError(
                f"Row {first + wrong.argmax()} of permutations does not hold each of 0 to "
                f"{n_samples - 1} once."
            )
    return narrow

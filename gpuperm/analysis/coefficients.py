"""`null_coefficients`: the refit engine, for people who want their own statistic."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gpuperm.analysis.feature_model import feature_settings, fit_feature_model, with_chosen_counts
from gpuperm.analysis.feature_options import STATISTICS, FeatureOptions, check_statistic
from gpuperm.execution.batches import batches
from gpuperm.execution.machine import blas_threads, check_memory, setup_threads, thread_count
from gpuperm.execution.workers import check_backend, open_workers, run_in_order, until_it_fits
from gpuperm.inference.design import make_design
from gpuperm.inference.nulls import column_cost
from gpuperm.inputs.model import is_classifier
from gpuperm.inputs.options import check_choice, some
from gpuperm.inputs.samples import collect
from gpuperm_kernels.column_refits import ColumnRefits
from gpuperm_kernels.device import Device
from gpuperm_kernels.mixing import unmixed
from gpuperm_kernels.pool import make_pool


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
    check_backend(backend)
    samples = collect(X, y, as_classes=is_classifier(model))
    samples = replace(samples, order=np.arange(len(samples.names)))  # the permutations are of positions
    settings, n_responses = feature_settings(model, samples), len(samples.response.names)
    settings = with_chosen_counts(settings, samples)
    check_statistic(statistic, "feature", refit_osc, settings, n_responses)
    positions, orders = _positions(features, samples.features), _orders(permutations, len(samples.names))
    check_memory(
        2 * len(orders) * len(positions) * n_responses,
        "The array of null coefficients",
        "Ask for it in parts.",
    )
    n_threads = thread_count(n_jobs)
    options = FeatureOptions(statistic, "feature", 0.3, refit_osc, 0.05, 0.05, "none", 1, False, False)
    with blas_threads(setup_threads(samples.X.shape, n_threads)):
        fitted = fit_feature_model(samples, make_design(samples, 0, join_identical=False), settings, options)
        usable = fitted.matrix.usable
        pool = make_pool(
            fitted.observed, np.flatnonzero(np.isin(usable, positions)), STATISTICS[statistic], refit_osc
        )
        out = np.zeros((len(pool.features) + 1, n_responses, len(orders)))
        if out[1:].size:
            _fill(out, _Job(ColumnRefits(pool), fitted.mixing), orders, backend, n_threads)
    values = out[pd.Index(usable[pool.features]).get_indexer(positions)].transpose(2, 0, 1)
    return values[..., 0] if n_responses == 1 else values


@dataclass(frozen=True)
class _Job:
    refits: ColumnRefits
    mixing: np.ndarray


def _refit(device: Device, job: _Job, members: np.ndarray, start: int, orders: np.ndarray) -> np.ndarray:
    values = job.refits(device, members, device.upload(orders))
    return device.download(unmixed(device, values, job.mixing, axis=1))


def _fill(out: np.ndarray, job: _Job, orders: np.ndarray, backend: Any, n_threads: int) -> None:
    refits = job.refits
    cost, members = column_cost(refits), np.arange(len(refits.pool.features))
    with open_workers(
        backend, n_threads, cost.flops(len(members), len(orders)), refits.pool.columns
    ) as workers:

        def work() -> None:
            cut = (
                (part, start, orders[start:stop])
                for part, start, stop in batches(cost, members, 0, len(orders), workers.budget)
            )
            for (part, start, used), values in run_in_order(workers, _refit, job, cut):
                out[part, :, start : start + len(used)] = values

        until_it_fits(workers, work)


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

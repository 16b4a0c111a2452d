"""Selection methods side by side, on the same repeated splits into training and test samples."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from gpuperm.data.dataset import collect, label_codes
from gpuperm.data.permutations import make_seed
from gpuperm.data.sets import spectral_axis
from gpuperm.estimators import PLS
from gpuperm.estimators.responses import from_numbers
from gpuperm.execution.progress import show_progress
from gpuperm.options import ComparisonOptions, ModelOptions, RunOptions, SharedOptions
from gpuperm.selection.methods import DEFAULT_METHODS, resolve, set_where_known
from gpuperm.selection.ranking import MOST_PLS_COMPONENTS
from gpuperm.selection.result import Comparison
from gpuperm.selection.sets import SetSelector
from gpuperm.selection.splits import held_out_samples
from gpuperm.selection.training import TuningData


def compare(
    X: Any,
    y: Any,
    methods: Iterable[str] | Mapping[str, Any] | None = None,
    *,
    n_splits: int = ComparisonOptions.n_splits,
    test_size: float = ComparisonOptions.test_size,
    alpha: float = SharedOptions.alpha,
    blocks: Any = None,
    groups: Any = None,
    scale: str = ModelOptions.scale,
    missing: str = ModelOptions.missing,
    random_state: Any = None,
    backend: str = RunOptions.backend,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Run each method on the training samples of each split, and predict the test samples.

    Imputation, scaling, tuning and selection see the training samples alone. A method that predicts is
    judged by its own model; any other by cross-validated PLS on the features that it selected.

    Parameters
    ----------
    methods
        Names from `gpuperm.selection.METHODS`, or a mapping from labels to names or to feature selectors.
        On a spectrum the default includes ``"sets"``, the selection of bands.
    test_size
        A share or a count of the samples; with `groups`, of the groups, which are held out whole.
    blocks
        Passed to the methods that take them, such as the permutation test.
    alpha, scale, missing, backend
        For the methods given by name, and for the PLS model. An estimator keeps its own settings.
    n_jobs
        Processes that work on splits at once; one by default, and -1 for all cores.
    """
    for group in (ComparisonOptions, SharedOptions, ModelOptions):
        group.among(locals())
    seed = make_seed(random_state)
    given = collect(X, y, blocks, groups)
    response, order = given.response, given.order  # by name, so that the order of the rows changes nothing
    Y = response.values[order] * response.unit
    classes = np.unique(Y, axis=0, return_inverse=True)[1].ravel() if response.classes else None
    contest = _Contest(
        TuningData(given.X[order].astype(np.float64), Y, _codes(given.groups, order), scale, missing),
        labels=np.array(response.classes)[Y.argmax(axis=1)] if len(response.classes) > 2 else None,
        blocks=_codes(given.blocks, order),
        features=given.features,
    )
    if methods is None:
        methods = [*DEFAULT_METHODS]
        methods[1:1] = ["sets"] * (spectral_axis(given.features, given.X) is not None)
    estimators = resolve(
        methods,
        alpha=alpha,
        scale=scale,
        missing=missing,
        scale_y=not response.classes,
        backend=backend,
        n_jobs=None if n_jobs in (None, 1) else 1,
        progress=False,
    )
    held_out = held_out_samples(contest.data.units(), classes, n_splits, test_size, seed)
    seeds = np.random.default_rng(seed).integers(2**31, size=n_splits).tolist()

    outcomes = []
    with show_progress(progress) as bar:
        bar.begin("Splits", n_splits)
        jobs = (delayed(contest.run)(estimators, *split) for split in zip(held_out, seeds, strict=True))
        for outcome in Parallel(n_jobs, return_as="generator")(jobs):
            outcomes.append(outcome)
            bar.advance(1)
    selected, mse, train_mse = (np.stack(part, axis=1) for part in zip(*outcomes, strict=True))
    described = {label: repr(method) if method is not None else None for label, method in estimators.items()}
    return Comparison(
        methods=tuple(estimators),
        selected=selected,
        mse=mse,
        train_mse=train_mse,
        baseline_mse=np.array([np.mean((Y[held] - Y[~held].mean(axis=0)) ** 2, axis=0) for held in held_out]),
        held_out=held_out[:, np.argsort(order)],
        features=given.features,
        responses=response.names,
        classes=response.classes,
        n_samples=len(Y),
        n_refits=n_splits * len(estimators),
        seed=seed,
        settings={
            "methods": described,
            "n_splits": n_splits,
            "test_size": test_size,
            "alpha": alpha,
            "scale": scale,
            "missing": missing,
        },
        notes=given.notes
        + tuple(
            f"{label} selected nothing in {count} of {n_splits} splits, and predicted the mean there."
            for label, count in zip(estimators, np.sum(~selected.any(axis=2), axis=1), strict=True)
            if count
        ),
    )


def _codes(labels: pd.DataFrame | None, order: np.ndarray) -> np.ndarray | None:
    return None if labels is None else label_codes(labels, order)


@dataclass(frozen=True)
class _Contest:
    """`labels` stand for y where it has three or more classes."""

    data: TuningData
    labels: np.ndarray | None
    blocks: np.ndarray | None
    features: np.ndarray

    def run(self, estimators: dict[str, Any], held: np.ndarray, seed: int) -> tuple[np.ndarray, ...]:
        """Each method's selection, and its errors on the test and on the training samples."""
        rows = []
        for label, method in estimators.items():
            try:
                support, predictions = self._fit(method, ~held, seed)
            except ValueError as error:
                raise ValueError(
                    f"{label} failed on a training set of {np.sum(~held)} samples: {error}"
                ) from error
            errors = (self.data.Y - predictions) ** 2
            rows.append((support, errors[held].mean(axis=0), errors[~held].mean(axis=0)))
        return tuple(map(np.array, zip(*rows, strict=True)))

    def _fit(self, method: Any, train: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The features selected, and the predictions for all samples."""
        data, support = self.data.rows(train), np.ones(self.data.X.shape[1], dtype=bool)
        if method is not None:
            method = set_where_known(method, {"random_state": seed}, only_unset=True)
            y = data.Y[:, 0] if data.Y.shape[1] == 1 else data.Y
            if self.labels is not None and not is_regressor(method):
                y = self.labels[train]
            design = {
                name: codes[train]
                for name, codes in (("groups", self.data.groups), ("blocks", self.blocks))
                if codes is not None and has_fit_parameter(method, name)
            }
            X = pd.DataFrame(data.X, columns=self.features) if isinstance(method, SetSelector) else data.X
            support = method.fit(X, y, **design).get_support()
            if is_regressor(method):
                return support, method.predict(self.data.X).reshape(self.data.Y.shape)
        if not support.any():
            return support, data.Y.mean(axis=0)
        X, scale_y = data.X[:, support], self.labels is None
        tuning = TuningData(X, from_numbers(data.Y, scale_y).values, data.groups, data.scale, data.missing)
        count = tuning.best_components(MOST_PLS_COMPONENTS, 10, seed)
        model = PLS(count, scale=data.scale, scale_y=scale_y, missing=data.missing).fit(X, data.Y)
        return support, model.predict(self.data.X[:, support])

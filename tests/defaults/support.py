"""Small tables, and the two tests with few permutations."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import gpuperm

feature_test = partial(gpuperm.feature_test, random_state=0, n_jobs=1)
model_test = partial(gpuperm.model_test, n_permutations=99, n_repeats=2, random_state=0, n_jobs=1)


def case(name):
    """X and the classes of a table in `cases/`."""
    table = pd.read_csv(Path(__file__).parent / "cases" / f"{name}.csv", index_col=0)
    return table.drop(columns="group"), table["group"]


def named(X):
    samples = pd.Index([f"s{i}" for i in range(len(X))], name="sample")
    return pd.DataFrame(X, samples, [f"m{j}" for j in range(X.shape[1])])


def two_classes(n_samples, n_features, n_markers=0, shift=2.0):
    """Standard normal features, the first of which are higher in class B. The classes alternate."""
    X = named(np.random.default_rng(0).normal(size=(n_samples, n_features)))
    y = pd.Series(np.resize(["A", "B"], n_samples), X.index, name="group")
    X.iloc[1::2, :n_markers] += shift
    return X, y


def write(X, y, file="table.csv"):
    pd.concat([y, X], axis=1).to_csv(file)


def notes(result):
    return " ".join(result.notes)

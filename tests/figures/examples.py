"""Small real results on synthetic data, computed once for the tests of figures and output."""

from dataclasses import fields, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import gpuperm

AWKWARD = ("<script>alert(1)</script>", "=1+1", "$x_1^$", "-1.5", "</script><!--", "_β 乳酸", 'a,"b"\nc')
KINDS_OF_DATA = ("classes", "spectrum", "three_classes")
VERSION_1 = Path(__file__).parents[1] / "output" / "version_1"  # written once, and never again


def data(kind):
    """The first seven features (for a spectrum, the band 1140-1152) carry the signal."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(36, 60))
    names = [*AWKWARD, *(f"metabolite {j}" for j in range(7, 60))]
    if kind == "spectrum":
        y = pd.Series(rng.normal(size=36), name="moisture")
        X[:, 20:27] += 1.5 * y.to_numpy()[:, None]
        return pd.DataFrame(X, columns=[f"{1100 + 2 * j} nm" for j in range(60)]), y
    labels = ["<b>ill", "$x_1^$", "_well"][: 2 if kind == "classes" else 3]
    codes = np.arange(36) % len(labels)
    X[:, :7] += 3 * (codes[:, None] == np.arange(7) % len(labels))
    X[:, -1] = 1
    return pd.DataFrame(X, columns=names), pd.Series(np.take(labels, codes), name="<i>group")


@cache
def feature_result(kind="classes"):
    return gpuperm.feature_test(*data(kind), statistic="beta_b", random_state=1, backend="cpu")


@cache
def model_result(kind="classes"):
    return gpuperm.model_test(*data(kind), n_permutations=99, n_repeats=2, random_state=1, backend="cpu")


def resized(result, names):
    """`result` with its features repeated or cut to as many as there are `names`."""
    rows = np.arange(len(names)) % len(result.features)
    arrays = {field.name: getattr(result, field.name) for field in fields(result)}
    per_feature = {
        name: values[rows]
        for name, values in arrays.items()
        if isinstance(values, np.ndarray) and len(values) == len(result.features)
    }
    if len(names) < len(result.features):
        per_feature |= {name: None for name in arrays if name.startswith("top_")}
    return replace(result, **{**per_feature, "features": np.array(names)})


def with_settings(result, **settings):
    return replace(result, settings={**result.settings, **settings})

"""Loaders of the public data sets and the reference inputs."""

from functools import cache

import pandas as pd

_NOT_FEATURES = {
    "nir_temperature": ["temperature", "mixture", "ethanol", "water", "isopropanol"],
    "gasoline": ["octane"],
    "corn_m5": ["moisture", "oil", "protein", "starch"],
    "sacurine": ["gender", "age", "bmi"],
    "selwood": ["activity"],
    "colon": ["class", "class_code"],
    "leukemia": ["class", "class_code"],
    "srbct": ["class", "class_code"],
    "mtbls79": ["class", "batch", "replicate_group"],
    "wide": ["y1", "y2", "y3", "label"],
    "tall": ["y1", "y2", "y3", "label"],
    "tiny": ["label"],
}


@cache
def _read(shared, name):
    return pd.read_csv(next(shared.glob(f"*/{name}.csv*")), index_col=0)


def load(shared, name):
    """The features, and the other columns, as two DataFrames."""
    table = _read(shared, name)
    return table.drop(columns=_NOT_FEATURES[name]), table[_NOT_FEATURES[name]].copy()

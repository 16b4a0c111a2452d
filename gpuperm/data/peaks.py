"""LC-MS features, which chemists know by their m/z and retention time and not by a row number."""

import re

import numpy as np
import pandas as pd

MASS = r"(row |average )?(m[/.]?z|mass(_to_charge)?|pepmass)(min|max|med)?"
TIME = r"(row |average )?(rt|retention[ _.]time)(min|max|med| ?[(\[](min|s)[)\]])?"

_SAYS_NOTHING = re.compile(r"(x|ft?|id|row|peak|feature|compound)?[ _.]?\d+|unknown(__\d+)?", re.IGNORECASE)


def peak_labels(features: np.ndarray, annotations: pd.DataFrame) -> np.ndarray | None:
    """The names, with ``m/z 181.0707, RT 2.06`` in place of those that are mere numbers; None if none is."""
    masses, times = (peak_column(annotations, pattern) for pattern in (MASS, TIME))
    if np.isnan(masses).all():
        return None
    names = list(map(str, features))
    labels = [
        f"m/z {mass:.4f}" + ("" if np.isnan(time) else f", RT {time:.2f}")
        if np.isfinite(mass) and _SAYS_NOTHING.fullmatch(name)
        else name
        for name, mass, time in zip(names, masses.tolist(), times.tolist(), strict=True)
    ]
    return None if labels == names else np.array(labels, dtype=object)


def peak_column(annotations: pd.DataFrame, pattern: str) -> np.ndarray:
    """A peak's centre, and not either end of its range."""
    for name, values in annotations.items():
        if re.fullmatch(pattern, str(name), re.IGNORECASE) and not str(name).endswith(("min", "max")):
            return pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
    return np.full(len(annotations), np.nan)

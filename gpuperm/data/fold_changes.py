"""The scale of X, without which a fold change means nothing."""

import numpy as np

from gpuperm.data.matrix import Matrix

LOG_BASES = {"log2": 2.0, "log10": 10.0, "ln": float(np.e)}

LARGEST_LOG = 100.0
"""No measurement has a logarithm this large."""

UNKNOWN_SCALE = (
    "There are no fold changes, because the values could be logarithms or not. To get them, say which with "
    "measured_as (--measured-as): linear, log2, log10 or ln."
)


def check_not_logged_twice(measured_as: str, prepared_as: str | None) -> None:
    if prepared_as == "log2" and measured_as in ("log10", "ln"):
        raise ValueError(
            f'measured_as is "{measured_as}", but gpuperm took the logarithm of these values as well. '
            "Leave out one of the two."
        )


def known_scale(measured_as: str, prepared_as: str | None, matrix: Matrix) -> str | None:
    """From what `prepare` did, from what the user says, or else from the size of the values."""
    if prepared_as in ("log2", "other"):
        return prepared_as
    if measured_as != "auto":
        return measured_as
    return prepared_as or scale_by_size(matrix.magnitudes[matrix.usable])


def scale_by_size(magnitudes: np.ndarray) -> str | None:
    """From a quartile of the features' largest values, so that a stray column of ages does not decide."""
    return "linear" if np.quantile(magnitudes, 0.75) > LARGEST_LOG else None

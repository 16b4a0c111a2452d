"""Between the user's responses and the independent ones that are fitted."""

import numpy as np

from gpuperm_kernels.arrays import Array
from gpuperm_kernels.device import Device


def independent_responses(responses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Y = orthogonal @ mixing, with orthonormal rows in mixing. PLS of the two Ys is the same model."""
    if responses.shape[1] == 1:
        return responses, np.ones((1, 1))
    _, values, mixing = np.linalg.svd(responses, full_matrices=False)
    mixing = mixing[values > 1e-12 * values[0]]
    return responses @ mixing.T, mixing


def unmixed(device: Device, values: Array, mixing: np.ndarray, axis: int = 0) -> Array:
    """Back to the user's responses, along that axis. One response comes back as the same array."""
    if mixing.size == 1:
        return values
    before, after = values.shape[:axis], values.shape[axis + 1 :]
    return (device.upload(mixing.T) @ values.reshape(*before, len(mixing), -1)).reshape(*before, -1, *after)

"""DOSC's ridge: the model is fitted to K + λI, as if the columns √λ·I were appended to X.

Without it, DOSC inverts X exactly, and fits noise wherever X has small singular values.
"""

import numpy as np

from gpuperm_kernels.arrays import Array, namespace

RIDGE_GRID = tuple((10 ** (np.arange(-36, 9) / 4)).tolist())
"""The candidates of ridge="auto", as shares of the mean eigenvalue of K: from 1e-9 to 100."""


class RidgeChoice:
    """Chooses λ by the marginal likelihood of the responses, under ridge regression.

    `eigenvalues` has one entry for each coordinate of the responses, and is 0 for those outside the span of
    X. `n_directions` counts all the directions of a centred column: n - 1, less one for each further block.
    """

    def __init__(self, eigenvalues: np.ndarray, n_directions: int, shares: tuple[float, ...]) -> None:
        self.values = np.array(shares) * eigenvalues.sum() / n_directions
        ratios = 1 + eigenvalues[:, None] / self.values
        # The likelihood is highest where Σ u² / (w + λ), times the geometric mean of w + λ, is lowest.
        self.weights = np.exp(np.log(ratios).sum(axis=0) / n_directions) / ratios


def most_likely(weights: Array, coordinates: Array) -> Array:
    """For the responses' coordinates (q, r, draws), each draw's place among the candidates."""
    xp = namespace(coordinates)
    squares = coordinates * coordinates
    return xp.argmin((squares[0] if len(squares) == 1 else xp.sum(squares, axis=0)).T @ weights, axis=1)

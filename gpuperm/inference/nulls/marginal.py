"""The null of the marginal test."""

import numpy as np

from gpuperm.execution.batches import Cost
from gpuperm.inference.nulls.base import SHUFFLE_FLOPS, permuted_responses
from gpuperm.inference.permutations import Arrangements, Shuffles
from gpuperm.inputs.matrix import row_squares
from gpuperm_kernels.arrays import Array, namespace
from gpuperm_kernels.columns import Columns
from gpuperm_kernels.device import Device


class MarginalNull:
    """Correlations of the features with permuted responses."""

    def __init__(
        self, columns: Columns, responses: np.ndarray, permutations: Shuffles | Arrangements
    ) -> None:
        self.columns, self.permutations = columns, permutations
        self.responses = responses / np.linalg.norm(responses, axis=0)
        n_samples, n_responses = responses.shape
        self.cost = Cost(
            per_draw=SHUFFLE_FLOPS * n_samples * n_responses,
            per_feature=SHUFFLE_FLOPS * n_samples,
            per_value=(2 * n_samples + 50) * n_responses,
            draw_size=n_samples * n_responses,
            feature_size=n_samples,
            value_size=n_responses,
        )

    def unit_rows(self, features: np.ndarray) -> np.ndarray:
        rows = self.columns.take(features)
        rows /= np.sqrt(row_squares(rows))[:, None]
        return rows

    def draw(self, device: Device, features: np.ndarray, start: int, stop: int) -> Array:
        rows = device.upload(self.unit_rows(features))
        products = [
            rows @ y for y in permuted_responses(device, self.permutations, self.responses, start, stop)
        ]
        return products[0][:, None] if len(products) == 1 else namespace(rows).stack(products, axis=1)

"""What a null is, and what the nulls share."""

from typing import Protocol

import numpy as np

from gpuperm.execution.batches import Cost
from gpuperm.inference.permutations import Arrangements, Shuffles
from gpuperm_kernels.arrays import Array
from gpuperm_kernels.device import Device

# Work that is not a matrix product, in the flops that a product would do in the same time.
SHUFFLE_FLOPS = 60
LOOP_FLOPS = 60
STACKED_FLOPS = 6


class Null(Protocol):
    cost: Cost

    def draw(self, device: Device, features: np.ndarray, start: int, stop: int) -> Array:
        """The statistic, as features x responses x draws."""


class RefitNull(Null, Protocol):
    def count_refits(self, draws: np.ndarray) -> int:
        """The number of models behind that many draws of each feature."""


def permuted_responses(
    device: Device, permutations: Shuffles | Arrangements, responses: np.ndarray, start: int, stop: int
) -> list[Array]:
    """Each column of `responses`, as samples x draws."""
    return [permutations.rearrange(device, column, start, stop).T for column in responses.T]


def fused_flops(n_samples: int, rank: int, n_responses: int, n_steps: int) -> float:
    return 2 * n_samples * rank + LOOP_FLOPS * (rank + 30) * n_responses * n_steps

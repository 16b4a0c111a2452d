"""A repeat of the cross-validation as sets need it: there are thousands, and most give only PRESS."""

from collections.abc import Callable
from functools import cache
from typing import Any

from gpuperm.crossval.candidates import LAST_COUNTS
from gpuperm.crossval.repeat import CandidateFits, Repeat
from gpuperm.crossval.training import TrainingData
from gpuperm_kernels.arrays import Array
from gpuperm_kernels.device import Device
from gpuperm_kernels.refits.training_set import TrainingSet


class _OnDemand:
    def __init__(self, make: Callable[[int], CandidateFits]) -> None:
        self._make = cache(make)

    def __getitem__(self, stage: int) -> CandidateFits:
        return self._make(stage)


class SetRepeat(Repeat):
    """It is never nested, and sets up a stage of the search for components only when a draw reaches it."""

    def _fits(self, data: TrainingData, fold: TrainingSet) -> Any:
        stages = self.stages
        return _OnDemand(lambda stage: CandidateFits(data, fold, stages[stage]))

    def press(self, device: Device, responses: Array, n_expected: int) -> Array:
        """(candidates, draws). Skipping to the stage that `n_expected` components need changes no result."""
        stage = sum(sum(earlier.counts[-1]) - LAST_COUNTS < n_expected for earlier in self.stages[:-1])
        if self.rotation is not None:
            return self(device, responses).press
        return self._search(device, responses, stage).press

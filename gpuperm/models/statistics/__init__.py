"""The statistics that the feature test can compare with a null.

Each is one file in this folder, named as users name it, that sets `STATISTIC`.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import ClassVar

import numpy as np

from gpuperm.models.specification import ModelSpecification
from gpuperm_kernels.arrays import Array, inverse_root
from gpuperm_kernels.recipe import Readout
from gpuperm_kernels.refits.observed import Observed


@dataclass(frozen=True)
class PermutedFits:
    """The PLS components of many permuted responses, in the eigenbasis of K.

    vectors : (k, r, draws), as the statistic's readout has them.
    loadings : (k, the user's responses, draws).
    coordinates : (features, r), those of the features to be read.
    """

    vectors: Array
    loadings: Array
    eigenvalues: Array
    coordinates: Array
    n_features: int


class Statistic:
    """A coefficient, unless a subclass says otherwise. `label` is its name in a methods paragraph."""

    label: ClassVar[str]
    readout: ClassVar[Readout]
    is_coefficient: ClassVar[bool] = True
    """Otherwise it has one value for all the responses, and a scale of its own."""

    def obstacle(self, model: ModelSpecification, null: str, refit_osc: bool) -> str | None:
        """Why it cannot be tested with these settings, if it cannot."""
        return None

    def divisors(self, observed: Observed, features: np.ndarray) -> np.ndarray:
        """What those features' coefficients are divided by, where columns are permuted."""
        return np.ones(len(features))

    def of_permuted_responses(self, fits: PermutedFits) -> Array:
        """Features x responses x draws. A shuffled y shrinks all coefficients, so they get unit length."""
        duals = sum(
            vector * loading[:, None] for vector, loading in zip(fits.vectors, fits.loadings, strict=True)
        )
        if self.readout == Readout.BETA_B:
            duals = duals / fits.eigenvalues[:, None]
        unit_duals = duals * inverse_root(fits.eigenvalues @ duals**2)[:, None]
        return (fits.coordinates @ unit_duals).transpose(1, 0, 2)


def statistic_named(name: str) -> Statistic:
    return import_module(f"{__name__}.{name}").STATISTIC

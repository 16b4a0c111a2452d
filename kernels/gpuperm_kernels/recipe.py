"""What to fit, and what to read off the fit."""

from dataclasses import dataclass
from enum import IntEnum


@dataclass(frozen=True)
class Recipe:
    """An orthogonal filter, then PLS.

    The filter is DOSC, or O-PLS where `opls` is set. `tol` is DOSC's absolute cut on singular values.
    `ridges` are the candidates for DOSC's ridge, as shares of the mean eigenvalue of XX'.
    With one response SIMPLS and NIPALS are the same model.
    """

    n_components: int
    n_orthogonal: int = 0
    opls: bool = False
    simpls: bool = True
    tol: float | None = None
    ridges: tuple[float, ...] = ()

    @property
    def cuts(self) -> bool:
        return self.tol is not None and self.n_orthogonal > 0

    def rank_needed(self, n_responses: int) -> int:
        # The filter works in what the responses leave, however few predictive components follow it.
        return self.n_orthogonal + max(self.n_components, n_responses if self.n_orthogonal else 0)


class Readout(IntEnum):
    """What the fused loop reads off a refit. The numbers are shared with the CUDA source."""

    BETA_A = 0
    BETA_B = 1
    STUDENTIZED = 2
    VIP = 3

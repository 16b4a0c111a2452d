"""A simulated data set, and how well a selection recovers its truth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

type Seed = int | np.random.Generator | None


@dataclass(frozen=True, eq=False)
class Simulation:
    """`relevant` flags the features that y was built from: features x responses if y has several columns."""

    X: np.ndarray
    y: np.ndarray
    relevant: np.ndarray

    def precision(self, selected: ArrayLike) -> float:
        """The share of the selected features that are relevant; NaN if none is selected."""
        hits = self.relevant[self._like_relevant(selected).astype(bool)]
        return float(hits.mean()) if hits.size else float("nan")

    def recall(self, selected: ArrayLike) -> float:
        """The share of the relevant features that are selected."""
        return float(self._like_relevant(selected).astype(bool)[self.relevant].mean())

    def auc(self, importance: ArrayLike) -> float:
        """The ROC AUC of ranking the features by absolute `importance`, averaged over the responses."""
        from sklearn.metrics import roc_auc_score

        return float(roc_auc_score(self.relevant, np.abs(self._like_relevant(importance).astype(float))))

    def _like_relevant(self, values: ArrayLike) -> np.ndarray:
        values = np.asarray(values)
        if values.shape != self.relevant.shape:
            raise ValueError(
                f"Give one value per feature and response, in the shape {self.relevant.shape}, "
                f"not {values.shape}."
            )
        return values

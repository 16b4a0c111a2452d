"""What every result holds and can do."""

from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from gpuperm.data.peaks import peak_labels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CORRECTION_NAMES = {
    "fdr_bh": "Benjamini-Hochberg false discovery rate",
    "fdr_by": "Benjamini-Yekutieli false discovery rate",
    "holm": "Holm family-wise error rate",
    "bonferroni": "Bonferroni family-wise error rate",
    "max_t": "step-down max-T family-wise error rate",
}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Result:
    """What every result holds.

    Attributes
    ----------
    features, responses
        Names. Three or more classes are one response each; two classes are one response.
    classes
        The class labels, empty for a numeric response. Of two, the last is the positive class.
    settings
        The options used, with every ``"auto"`` resolved. Plain JSON values.
    notes
        Whole sentences on whatever the reader must know to interpret this run.
    n_refits
        How many models were refitted.
    labels
        What figures and summaries call the features, if not by their names. See `labelled`.
    """

    features: np.ndarray
    responses: tuple[str, ...]
    classes: tuple[str, ...]
    n_samples: int
    n_refits: int
    seed: int
    settings: dict[str, Any]
    notes: tuple[str, ...]
    labels: np.ndarray | None = None

    @property
    def positive_class(self) -> str | None:
        """Of two classes, the one that is coded 1: a positive `effect` means higher in it."""
        return self.classes[1] if len(self.classes) == 2 else None

    @property
    def shown_names(self) -> np.ndarray:
        return self.features if self.labels is None else self.labels

    def class_codes(self, indicators: np.ndarray) -> np.ndarray:
        """Each sample's place among the `classes`, from a y of samples x responses."""
        return indicators[:, 0].astype(int) if len(self.classes) == 2 else indicators.argmax(axis=1)

    def labelled(self, annotations: pd.DataFrame | None) -> Self:
        """A copy that shows numbered features by the m/z and retention time in `annotations`, a row each."""
        if annotations is None:
            return self
        if len(annotations) != len(self.features):
            raise ValueError(
                f"The annotations have {len(annotations)} rows for {len(self.features)} features. "
                "Give one row per feature, in order."
            )
        labels = peak_labels(self.features, annotations)
        return self if labels is None else replace(self, labels=labels)

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """Draw one of the result's figures; the main one by default."""
        from gpuperm.output.figures import plot

        return plot(self, kind, **options)

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the result to `folder`, from which `gpuperm.load` reads it back."""
        from gpuperm.output import save

        save(self, folder, overwrite=overwrite)

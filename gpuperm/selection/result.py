"""What `compare` returns."""

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gpuperm.analysis.results import Result
from gpuperm.options import check_choice
from gpuperm.spectra import axis_of, intervals, spell
from gpuperm.wording import printable, some

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Comparison(Result):
    """Every method's outcome in every split.

    Attributes
    ----------
    selected
        Methods x splits x features.
    mse, train_mse
        Methods x splits x responses, in the units of y (classes as 0 and 1): on the test samples, and on
        the training samples.
    baseline_mse
        Splits x responses: the error on the test samples of predicting the training mean.
    held_out
        Splits x samples: which were test samples.
    """

    methods: tuple[str, ...]
    selected: np.ndarray
    mse: np.ndarray
    train_mse: np.ndarray
    baseline_mse: np.ndarray
    held_out: np.ndarray

    @property
    def q2(self) -> np.ndarray:
        """1 - PRESS / SS for each method, pooled over the splits and averaged over the responses.

        SS is about the training mean, so a method that selects nothing has exactly 0.
        """
        sizes = self.held_out.sum(axis=1)
        return np.mean(1 - (sizes @ self.mse) / (sizes @ self.baseline_mse), axis=1)

    @property
    def frequencies(self) -> pd.DataFrame:
        """Features x methods: the share of the splits in which each was selected."""
        index = pd.Index(self.features, name="feature")
        return pd.DataFrame(self.selected.mean(axis=1).T, index, list(self.methods))

    @property
    def stability(self) -> np.ndarray:
        """Nogueira's index: 1 for the same set in every split, 0 for random sets; NaN for none or all."""
        share = self.selected.mean(axis=(1, 2))
        with np.errstate(invalid="ignore"):
            return 1 - self.selected.var(axis=1, ddof=1).mean(axis=1) / (share * (1 - share))

    def describe_usual(self, method: str, most: int = 6) -> str:
        """What `method` selected in more than half of the splits: intervals of a spectrum, or names."""
        check_choice("method", method, self.methods)
        shares, axis = self.frequencies[method].to_numpy(), axis_of(self.features)
        usual = shares > 0.5
        if usual.all() or not usual.any():
            return "every feature" if usual.any() else "none"
        if axis is not None:
            return some(map(spell, intervals(axis, usual)), most).replace("'", "")
        return some(self.features[np.argsort(-shares, kind="stable")[: usual.sum()]], most)

    def to_frame(self) -> pd.DataFrame:
        """A row per method. ``_sd`` is over the splits, which overlap: it is not a standard error."""
        sizes, counts = self.held_out.sum(axis=1), self.selected.sum(axis=2)
        with np.errstate(invalid="ignore", divide="ignore"):
            by_split = np.mean(1 - self.mse / self.baseline_mse, axis=2)
            columns = {"q2": self.q2, "q2_sd": by_split.std(axis=1, ddof=1)}
        for index, response in enumerate(self.responses):
            suffix = f"_{response}" if len(self.responses) > 1 else ""
            columns[f"mse{suffix}"] = self.mse[..., index] @ sizes / sizes.sum()
            columns[f"train_mse{suffix}"] = self.train_mse[..., index].mean(axis=1)
        columns |= {"n_selected": counts.mean(axis=1), "n_selected_sd": counts.std(axis=1, ddof=1)}
        return pd.DataFrame({**columns, "stability": self.stability}, pd.Index(self.methods, name="method"))

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """How often each method picks each point of a spectrum, or else each of the `top` (25) features."""
        from gpuperm.output.figures.comparison import frequencies

        check_choice("kind", kind or "frequencies", ["frequencies"])
        return frequencies(self, **options)

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write comparison.csv, frequencies.csv, the figure, result.npz and run.json to `folder`."""
        from gpuperm.selection.saving import save

        save(self, folder, overwrite=overwrite)

    @property
    def title(self) -> str:
        n_splits, n_samples = self.held_out.shape
        return (
            f"{n_splits} splits of {n_samples} samples x {len(self.features)} features, "
            f"{self.held_out.sum(axis=1).mean():.0f} held out in each, seed {self.seed}"
        )

    def __repr__(self) -> str:
        table = (
            self.to_frame().rename(index=printable, columns=printable).to_string(float_format="{:.3g}".format)
        )
        return "\n".join([f"Comparison on {self.title}", table, *map(printable, self.notes)])

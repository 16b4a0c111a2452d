"""What the set test returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpuperm.analysis.results import CORRECTION_NAMES, Result
from gpuperm.wording import counted, in_words, printable

MOST_SHOWN, NOTABLY_WORSE = 10, 0.02
SET_COLUMNS = (
    "q2",
    "rmsecv",
    "n_components",
    "p_value",
    "p_adjusted",
    "associated",
    "selected",
    "step",
    "p_step",
    "fold_share",
)


def spell_q2(q2: float) -> str:
    """Three decimals would round a Q² just under 1 up to a perfect one."""
    return f"{q2:.{5 if q2 > 0.999 else 3}f}"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SetResult(Result):
    """The set test: one entry per set. One with no usable feature has NaN for its numbers.

    Attributes
    ----------
    sets, n_features
        Names, and sizes. `members` cuts `member_columns` into each set's columns of X.
    q2, rmsecv, n_components
        Of the set alone, at its best count of components (orthogonal ones included). That choice flatters
        `q2` a little; every permutation makes it too.
    p_value, p_adjusted, associated
        The test of "this set is independent of y", that after correction, and whether it passes.
    selected, step
        Whether the forward search kept the set, and in which place: 1 for the first, 0 if not kept.
    p_step
        When the set was added, or else when the search ended: how often the best candidate, or all sets
        together, gained as much by chance. Drawing stops once a step is decided,
        so a small value is only a bound.
    fold_share
        The share of the outer folds whose own search kept the set.
    q2_selected, rmsecv_selected, q2_all, rmsecv_all
        Of the whole search, and of a model of all features, on samples that neither saw.
    unmatched
        The names in the given sets that no feature has.
    axis, mean_spectrum
        For bands, each feature's position and mean; otherwise None.
    """

    sets: np.ndarray
    n_features: np.ndarray
    member_columns: np.ndarray
    q2: np.ndarray
    rmsecv: np.ndarray
    n_components: np.ndarray
    p_value: np.ndarray
    p_adjusted: np.ndarray
    associated: np.ndarray
    step: np.ndarray
    p_step: np.ndarray
    fold_share: np.ndarray
    q2_selected: float
    rmsecv_selected: float
    q2_all: float
    rmsecv_all: float
    n_permutations: int
    unmatched: np.ndarray
    axis: np.ndarray | None = None
    mean_spectrum: np.ndarray | None = None

    @property
    def members(self) -> list[np.ndarray]:
        """Each set's column numbers."""
        return np.split(self.member_columns, np.cumsum(self.n_features)[:-1])

    @property
    def selected(self) -> np.ndarray:
        return self.step > 0

    @property
    def n_associated(self) -> int:
        return int(self.associated.sum())

    @property
    def n_selected(self) -> int:
        return int(self.selected.sum())

    @property
    def noun(self) -> str:
        """``band``, ``cluster`` or ``set``."""
        return {"bands": "band", "clusters": "cluster"}.get(self.settings["sets"], "set")

    @property
    def rule(self) -> str:
        """What makes a set associated, in words."""
        alpha, correction = self.settings["alpha"], self.settings["correction"]
        return (
            f"p ≤ {alpha:g}, uncorrected"
            if correction == "none"
            else f"{CORRECTION_NAMES[correction]} at {alpha:g}"
        )

    def in_any(self, flags: np.ndarray) -> np.ndarray:
        """From `selected` or `associated` to a flag for each feature."""
        columns = self.member_columns[np.repeat(flags, self.n_features)]
        return np.bincount(columns, minlength=len(self.features)) > 0

    def ranking(self) -> np.ndarray:
        """The selected sets in their order, then the associated ones and the rest, each by Q²."""
        return np.lexsort((-self.q2, ~self.associated, np.where(self.selected, self.step, np.inf)))

    @property
    def findings(self) -> list[str]:
        """The outcome, in sentences."""
        verb = "predicts" if self.n_associated == 1 else "predict"
        alone = (
            f"{self.n_associated:,} of {counted(len(self.sets), self.noun)} {verb} the response alone, "
            f"better than chance ({self.rule})."
        )
        names = self.sets[self.ranking()[: self.n_selected]].tolist()
        choice, overall = (
            f"No {self.noun} is selected.",
            f"a model of {'all ' * (len(self.features) > 1)}{counted(len(self.features), 'feature')} has",
        )
        held_out = f"On held-out samples, {overall} Q² = {spell_q2(self.q2_all)}."
        if names:
            choice = f"Selected{', in this order' * (len(names) > 1)}: {in_words(names)}."
            choice += f" No other {self.noun} adds more than chance would." * (len(names) < len(self.sets))
            held_out = (
                f"On samples that it never saw, the search has Q² = {spell_q2(self.q2_selected)}; "
                f"{overall} {spell_q2(self.q2_all)}."
            )
            if self.q2_selected < self.q2_all - NOTABLY_WORSE:
                held_out += (
                    " The selection loses signal or varies between folds, so predict from all features."
                )
        return [alone, choice, held_out] if self.settings["n_outer_folds"] else [alone, choice]

    def to_frame(self) -> pd.DataFrame:
        """A row per set, in input order, indexed by name. Bands have a `low` and a `high` end."""
        columns = {"n_features": self.n_features}
        if self.axis is not None:
            ends = np.sort([self.axis[members[[0, -1]]] for members in self.members])
            columns |= {"low": ends[:, 0], "high": ends[:, 1]}
        columns |= {name: getattr(self, name) for name in SET_COLUMNS}
        return pd.DataFrame(columns, index=pd.Index(self.sets, name="set"))

    def strongest(self, most: int = MOST_SHOWN) -> pd.DataFrame:
        """What a summary shows, as text: the selected sets, then the best of the others."""
        rows = self.to_frame().iloc[self.ranking()[: max(most, self.n_selected)]]
        smallest = 0 if self.settings["exact"] else 1.5 / (1 + self.n_permutations)
        is_bound = rows["p_adjusted" if self.settings["correction"] == "max_t" else "p_value"] < smallest
        n_folds = self.settings["n_outer_folds"]
        shown = {
            "step": [str(step or "") for step in rows["step"]],
            "features": rows["n_features"].map("{:,}".format),
            "Q² alone": rows["q2"].map(spell_q2),
            "p_adjusted": np.where(is_bound, "<= ", "") + rows["p_adjusted"].map("{:.3g}".format),
        }
        if n_folds:
            shown["kept in folds"] = [
                f"{round(share * n_folds)} of {n_folds}" for share in rows["fold_share"]
            ]
        return pd.DataFrame(shown).rename_axis(self.noun)

    def __repr__(self) -> str:
        lines = [
            f"Set test of {self.n_samples} samples x {len(self.features)} features: "
            f"{self.n_permutations:,} permutations, seed {self.seed}",
            *self.findings,
            *self.strongest().rename(index=printable).rename_axis(None).to_string().split("\n"),
        ]
        return "\n".join(map(printable, [*lines, *self.notes]))

"""What the two tests return."""

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gpuperm.wording import in_words, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEATURE_COLUMNS = (
    "coef",
    "z",
    "p_marginal",
    "p_permutation",
    "p_value",
    "p_adjusted",
    "associated",
    "selected",
    "null_low",
    "null_high",
    "p_is_bound",
    "p_approx",
    "effect",
    "log2_fold_change",
    "statistic",
    "n_missing",
    "n_permutations",
    "status",
    "higher_in",
    "p_marginal_is_bound",
    "p_permutation_is_bound",
    "p_adjusted_is_bound",
    "p_marginal_adjusted",
    "p_marginal_error",
    "p_permutation_error",
)

CORRECTION_NAMES = {
    "fdr_bh": "Benjamini-Hochberg false discovery rate",
    "fdr_by": "Benjamini-Yekutieli false discovery rate",
    "holm": "Holm family-wise error rate",
    "bonferroni": "Bonferroni family-wise error rate",
    "max_t": "step-down max-T family-wise error rate",
}


def shown_columns(rows: pd.DataFrame) -> pd.DataFrame:
    """The columns of a feature table that a summary shows. ``<=`` marks a p-value that is only a bound."""
    shown = rows.filter(["response", "higher_in", "log2_fold_change", "effect", "coef", "z"])
    shown = shown.loc[:, (shown.notna() & (shown != "")).any()]
    marks = np.where(rows["p_adjusted_is_bound"], "<= ", "")
    return shown.assign(
        p_adjusted=[f"{mark}{p:.3g}" for mark, p in zip(marks, rows["p_adjusted"], strict=True)]
    )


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
    """

    features: np.ndarray
    responses: tuple[str, ...]
    classes: tuple[str, ...]
    n_samples: int
    n_refits: int
    seed: int
    settings: dict[str, Any]
    notes: tuple[str, ...]

    @property
    def positive_class(self) -> str | None:
        """Of two classes, the one that is coded 1: a positive `effect` means higher in it."""
        return self.classes[1] if len(self.classes) == 2 else None

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """Draw one of the result's figures; the main one by default."""
        from gpuperm.output.figures import plot

        return plot(self, kind, **options)

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the result to `folder`, from which `gpuperm.load` reads it back."""
        from gpuperm.output import save

        save(self, folder, overwrite=overwrite)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class FeatureResult(Result):
    """The feature test: one entry per input column, or features x responses with several responses.

    Attributes
    ----------
    coef
        The model's coefficient for scaled X and centred y.
    statistic
        The observed value of the statistic that was tested.
    z
        (statistic - null mean) / null SD. Rank by this: strong hits tie on their p-values.
    p_marginal, p_permutation, p_value, p_adjusted
        The marginal test, the refit test, the larger of the two, and that after correction.
    p_marginal_adjusted
        `p_marginal` after correction, which decides `associated`.
    p_marginal_error, p_permutation_error
        The standard error of log10 p.
    associated, selected
        Whether the marginal test alone, and `p_value`, pass the correction.
    null_low, null_high
        The central 1 - alpha interval of the null, on the scale of `coef` (for VIP, of `statistic`).
    null_quantiles
        The null on the same scale, at equally spaced levels from 0 to 1 along a last axis.
    p_is_bound, p_marginal_is_bound, p_permutation_is_bound, p_adjusted_is_bound
        Whether any of the feature's p-values is only an upper bound, and which. Drawing stops once a
        feature is decided, so the true value can be far smaller.
    p_approx
        The two-sided normal tail of `z`. It never decides selection.
    effect, log2_fold_change
        The correlation with y; and for two classes, the log ratio of their means (geometric ones, if X
        holds logarithms). It is NaN unless the scale of X is known.
    status
        ``tested``, ``filtered``, ``constant`` or ``too_few_values``.
    """

    coef: np.ndarray
    statistic: np.ndarray
    z: np.ndarray
    p_marginal: np.ndarray
    p_permutation: np.ndarray
    p_value: np.ndarray
    p_adjusted: np.ndarray
    p_marginal_adjusted: np.ndarray
    p_marginal_error: np.ndarray
    p_permutation_error: np.ndarray
    associated: np.ndarray
    selected: np.ndarray
    null_low: np.ndarray
    null_high: np.ndarray
    null_quantiles: np.ndarray
    p_is_bound: np.ndarray
    p_marginal_is_bound: np.ndarray
    p_permutation_is_bound: np.ndarray
    p_adjusted_is_bound: np.ndarray
    p_approx: np.ndarray
    effect: np.ndarray
    log2_fold_change: np.ndarray
    n_missing: np.ndarray
    n_permutations: np.ndarray
    status: np.ndarray

    @property
    def higher_in(self) -> np.ndarray:
        """The class with the higher mean; of three or more, that class or ``others``. Empty for numbers.

        The sign of `coef` can differ, because a coefficient also makes up for the other features.
        """
        if not self.classes:
            return np.full(self.effect.shape, "")
        lower, higher = self.classes if len(self.classes) == 2 else ("others", np.array(self.classes))
        return np.where(self.effect > 1e-12, higher, np.where(self.effect < -1e-12, lower, ""))

    def for_any_response(self, flags: np.ndarray) -> np.ndarray:
        """`selected` or `associated`, with one flag per feature."""
        return np.asarray(flags.reshape(len(self.features), -1).any(axis=1))

    @property
    def n_associated(self) -> int:
        """The number of features, each counted once however many responses it is associated with."""
        return int(self.for_any_response(self.associated).sum())

    @property
    def n_selected(self) -> int:
        """The number of features, each counted once however many responses it is selected for."""
        return int(self.for_any_response(self.selected).sum())

    def ranking(self, response: int | None = None) -> np.ndarray:
        """From strongest to weakest: the rows of `to_frame()`, or the features for one response.

        Selected ones come first, then associated ones, each by |z|, or without a z by their correlation.
        """
        selected, associated, z, effect = (
            values.ravel() if response is None else values.reshape(len(self.features), -1)[:, response]
            for values in (self.selected, self.associated, self.z, self.effect)
        )
        strength, tie_break = (np.nan_to_num(np.abs(values), nan=-1) for values in (z, effect))
        return np.lexsort((-tie_break, -strength, ~associated, ~selected))

    def strongest(self) -> np.ndarray:
        """The rows of `to_frame()` that a summary shows: selected ones, or if there are none, associated."""
        return self.ranking()[: min(10, self.selected.sum() or self.associated.sum())]

    @property
    def rule(self) -> str:
        """The selection rule, in words."""
        alpha, correction = self.settings["alpha"], self.settings["correction"]
        if correction != "none":
            return f"{CORRECTION_NAMES[correction]} at {alpha:g}"
        if self.settings["null"] == "response":
            return f"p < {alpha:g}, uncorrected"
        return f"marginal p < {self.settings['filter_alpha']:g} and refit p < {alpha:g}, uncorrected"

    def to_frame(self) -> pd.DataFrame:
        """A row per feature (and response), in input order, indexed by the feature's name."""
        n_responses = len(self.responses)
        columns = {name: getattr(self, name).ravel() for name in FEATURE_COLUMNS}
        if n_responses > 1:
            columns = {"response": np.tile(self.responses, len(self.features)), **columns}
        return pd.DataFrame(columns, index=pd.Index(np.repeat(self.features, n_responses), name="feature"))

    def __repr__(self) -> str:
        lines = [
            f"Feature test of {self.n_samples} samples x {len(self.features)} features: "
            f"{self.n_associated} associated, {self.n_selected} selected ({self.rule})",
            f"{self.n_refits:,} refits, seed {self.seed}",
        ]
        if len(top := self.to_frame().iloc[self.strongest()]):
            lines.append(f"The strongest {'selected' if self.n_selected else 'associated'} features:")
            shown = shown_columns(top).rename(index=printable)
            shown = shown.map(lambda cell: printable(cell) if isinstance(cell, str) else cell)
            lines += shown.to_string(float_format="{:.3g}".format).split("\n")
        return "\n".join(map(printable, [*lines, *self.notes]))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ModelResult(Result):
    """The model test. Each ``null_*`` array has one entry per permutation.

    Attributes
    ----------
    n_components, n_orthogonal
        The counts of the model on all samples, as given or as chosen.
    q2, q2_repeats
        1 - PRESS / SS: the mean over repeats of the cross-validation, and each repeat's.
    q2_covariates
        The Q² of the blocks and covariates alone; None if there are none. `q2` is then the share of the rest.
    rmsecv
        In the units of y; with several responses, of the Y that the model saw.
    auroc, misclassified, class_errors, balanced_error
        From the held-out predictions, averaged over repeats; None for a numeric response. `class_errors` is
        the number misclassified in each class, and `balanced_error` the mean of the classes' error rates.
    null_correlation
        The absolute correlation of each permuted y with the real one.
    r2_intercept, q2_intercept
        Where the line from the real model through the permuted ones meets zero correlation.
    curve_components, curve_r2y, curve_q2
        R²Y and Q² against the total number of components.
    samples, y, cv_predictions
        Names, and samples x responses: the response (classes as 0 and 1) and its held-out predictions.
        For classes these leave out what blocks and covariates predict, as `auroc` and the errors do.
    scores, cv_scores, score_names
        Samples x (at most 2): the leading predictive score, then the leading orthogonal or second
        predictive one; fitted, and held out in the first repeat.
    score_covariance, score_correlation
        Of each scaled feature with the leading score: the axes of the S-plot.
    """

    n_components: int
    n_orthogonal: int
    n_permutations: int
    r2x: float
    r2y: float
    q2: float
    rmsecv: float
    auroc: float | None = None
    misclassified: float | None = None
    balanced_error: float | None = None
    class_errors: np.ndarray | None = None
    p_r2x: float
    p_r2y: float
    p_q2: float
    p_rmsecv: float
    p_auroc: float | None = None
    p_misclassified: float | None = None
    p_balanced_error: float | None = None
    null_r2x: np.ndarray
    null_r2y: np.ndarray
    null_q2: np.ndarray
    null_rmsecv: np.ndarray
    null_auroc: np.ndarray | None = None
    null_misclassified: np.ndarray | None = None
    null_balanced_error: np.ndarray | None = None
    null_correlation: np.ndarray
    q2_repeats: np.ndarray
    q2_covariates: float | None = None
    r2_intercept: float
    q2_intercept: float
    curve_components: np.ndarray
    curve_r2y: np.ndarray
    curve_q2: np.ndarray
    samples: np.ndarray
    y: np.ndarray
    cv_predictions: np.ndarray
    scores: np.ndarray
    cv_scores: np.ndarray
    score_names: tuple[str, ...]
    score_covariance: np.ndarray
    score_correlation: np.ndarray

    @property
    def q2_sd(self) -> float:
        """The standard deviation of Q² over repeats; NaN for a single repeat."""
        return float(np.std(self.q2_repeats, ddof=1)) if len(self.q2_repeats) > 1 else float("nan")

    @property
    def significant(self) -> bool:
        """Whether the model beats chance: `p_q2` alone decides."""
        return bool(self.p_q2 <= self.settings["alpha"])

    @property
    def verdict(self) -> str:
        """The outcome in plain words."""
        if not self.significant:
            return "no evidence that the model is better than chance"
        if self.q2 <= 0:
            return "an association, but the model does not predict"
        return "the model is better than chance"

    def relation(self, p_value: float) -> str:
        """``<=`` for a p-value that no random permutation reached, which is only a bound; otherwise ``=``."""
        return "<=" if not self.settings["exact"] and p_value * (self.n_permutations + 1) < 1.5 else "="

    @property
    def design_alone(self) -> str | None:
        """What the blocks and covariates predict without the features, in words."""
        if self.q2_covariates is None:
            return None
        terms = in_words(self.settings["covariates"] + self.settings["blocks"])
        return (
            f"Without any feature, {terms} gave Q² = {self.q2_covariates:.3f}. The model's Q² is its share "
            "of what that leaves unexplained."
        )

    @property
    def errors_by_class(self) -> str | None:
        """The errors of each class, in words."""
        if self.class_errors is None:
            return None
        members = self.y.sum(axis=0)
        sizes = [len(self.y) - members[0], members[0]] if len(self.classes) == 2 else members
        each = zip(self.class_errors, sizes, self.classes, strict=True)
        errors = ", ".join(f"{round(wrong, 1):g} of {size:g} in {name}" for wrong, size, name in each)
        return f"Misclassified when held out: {errors}. The balanced error rate is {self.balanced_error:.1%}."

    def to_frame(self) -> pd.DataFrame:
        """A row per measure: its value, p-value, and the mean and central 95% of its null."""
        rows = {}
        for name in ("r2x", "r2y", "q2", "rmsecv", "auroc", "misclassified", "balanced_error"):
            null = getattr(self, f"null_{name}")
            if null is not None:
                low, high = np.quantile(null, [0.025, 0.975])
                rows[name] = (getattr(self, name), getattr(self, f"p_{name}"), null.mean(), low, high)
        columns = ["value", "p_value", "null_mean", "null_low", "null_high"]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("measure")

    def __repr__(self) -> str:
        spread = f" ± {self.q2_sd:.3f}" if len(self.q2_repeats) > 1 else ""
        lines = [
            f"Model test: {self.verdict} (Q² = {self.q2:.3f}{spread}, "
            f"p {self.relation(self.p_q2)} {self.p_q2:.3g})",
            f"{self.settings['model']['name']} with {self.n_components} predictive and {self.n_orthogonal} "
            f"orthogonal components, {self.n_samples} samples x {len(self.features)} features",
            f"{self.n_permutations:,} permutations, seed {self.seed}",
        ]
        if self.positive_class is not None:
            lines.append(f"The positive class is {self.positive_class}.")
        table = self.to_frame()
        table["p_value"] = [f"{self.relation(p)} {p:.3g}".removeprefix("= ") for p in table["p_value"]]
        lines += table.to_string(float_format="{:.3g}".format).split("\n")
        return "\n".join(
            map(printable, [*lines, *filter(None, [self.errors_by_class, self.design_alone]), *self.notes])
        )

"""What the feature test returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpuperm.analysis.results.base import CORRECTION_NAMES, Result
from gpuperm.analysis.results.feature_summary import as_text
from gpuperm.resampling.corrections import adjust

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
    "difference",
    "difference_low",
    "difference_high",
    "log2_fold_change_low",
    "log2_fold_change_high",
    "vip",
)
STABILITY_COLUMNS = ("stability_associated", "stability_selected")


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
        (statistic - null mean) / null SD.
    p_marginal, p_permutation, p_value, p_adjusted
        The marginal test, the refit test, the larger of the two, and that after correction.
    p_marginal_adjusted
        `p_marginal` after correction, which decides `associated`.
    p_marginal_error, p_permutation_error
        The standard error of log10 p: 0 where it is exact, and NaN where it is only a bound.
    associated, selected
        Whether the marginal test alone, and `p_value`, pass the correction.
    null_low, null_high
        The central 1 - alpha interval of the null, on the scale of `coef` (for VIP, of `statistic`).
    null_quantiles
        The null on the same scale, at equally spaced levels from 0 to 1 along a last axis.
    p_is_bound, p_marginal_is_bound, p_permutation_is_bound, p_adjusted_is_bound
        Whether any of the feature's p-values is only an upper bound, and which. The true value can
        then be far smaller.
    p_approx
        The two-sided normal tail of `z`. It never decides selection.
    effect
        The correlation with y.
    difference, difference_low, difference_high
        The positive class's mean less the other's (of several classes, each one's less the rest's), or the
        slope on y; with its 1 - alpha interval. In the units of X, and adjusted for the design.
    log2_fold_change, log2_fold_change_low, log2_fold_change_high
        The log ratio of those means (geometric ones, if X holds logarithms), with its interval. It is NaN
        unless the scale of X is known.
    class_means, class_detected
        Features x classes: the adjusted means, and the share of values that are neither missing nor 0.
    vip
        Variable importance in projection. It describes a model, and is not a test.
    mostly_imputed
        Whether a finding rests mostly on values that were filled in. None in results of release 0.2.0.
    stability_associated, stability_selected
        The share of subsamples in which the feature was found; None unless `stability` was asked for.
    top_features, top_values, top_detected, samples, y
        What the box plots and the heat map show: the strongest features' columns, their adjusted values and
        whether each was detected (samples x those features), and the samples' names and responses.
    status
        ``tested``, ``filtered``, ``constant`` or ``too_few_values``; after `clean`, also ``in_blanks``
        or ``unstable_in_qcs``.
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
    difference: np.ndarray
    difference_low: np.ndarray
    difference_high: np.ndarray
    log2_fold_change_low: np.ndarray
    log2_fold_change_high: np.ndarray
    vip: np.ndarray
    class_means: np.ndarray
    class_detected: np.ndarray
    mostly_imputed: np.ndarray | None = None
    stability_associated: np.ndarray | None = None
    stability_selected: np.ndarray | None = None
    top_features: np.ndarray | None = None
    top_values: np.ndarray | None = None
    top_detected: np.ndarray | None = None
    samples: np.ndarray | None = None
    y: np.ndarray | None = None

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

        Selected ones come first, by |z|. Associated ones and then the rest follow by `p_marginal`, or where
        that is only a bound, by their correlation.
        """
        least_p = np.where(self.p_marginal_is_bound & self.associated, 0, self.p_marginal)
        selected, associated, z, p_marginal, effect = (
            values.ravel() if response is None else values.reshape(len(self.features), -1)[:, response]
            for values in (self.selected, self.associated, self.z, least_p, self.effect)
        )
        weakness = np.where(selected, -np.nan_to_num(np.abs(z)), p_marginal)
        return np.lexsort((-np.abs(effect), weakness, ~associated, ~selected))

    def leading_rows(self) -> np.ndarray:
        """The `ranking`, with each feature once: by the row of its strongest response."""
        rows = self.ranking()
        return rows[np.sort(np.unique(rows // len(self.responses), return_index=True)[1])]

    def strongest(self, count: int) -> np.ndarray:
        """The columns of that many usable features. Several responses take turns to name their best."""
        turns = np.column_stack([self.ranking(place) for place in range(len(self.responses))]).ravel()
        is_found = (self.selected | self.associated).reshape(len(self.features), -1)
        found_first = np.argsort(~is_found[turns, np.arange(len(turns)) % len(self.responses)], kind="stable")
        columns = pd.unique(turns[found_first])
        return columns[self.for_any_response(np.isfinite(self.p_marginal))[columns]][:count]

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
        else:
            columns |= self._class_columns()
        if self.mostly_imputed is not None:
            columns["mostly_imputed"] = self.mostly_imputed.ravel()
        if self.stability_associated is not None:
            columns |= {name: getattr(self, name).ravel() for name in STABILITY_COLUMNS}
        return pd.DataFrame(columns, index=pd.Index(np.repeat(self.features, n_responses), name="feature"))

    def overall(self) -> pd.DataFrame:
        """For three or more classes, a row per feature: whether any class differs, and the classes' means.

        `p_overall` joins the permutation p-values of each class against the rest, by Simes's rule.
        """
        if len(self.classes) < 3:
            raise ValueError("overall() is for three or more classes. to_frame() has a row per feature.")
        p_overall = (np.sort(self.p_marginal) * len(self.classes) / np.arange(1, len(self.classes) + 1)).min(
            axis=1
        )
        usable, adjusted = np.isfinite(p_overall), np.full(len(p_overall), np.nan)
        correction = self.settings["correction"]
        adjusted[usable] = adjust(p_overall[usable], "holm" if correction == "max_t" else correction)
        names, has_means = np.array(self.classes), np.isfinite(self.class_means).all(axis=1)
        columns = {
            "p_overall": p_overall,
            "p_overall_adjusted": adjusted,
            "p_overall_is_bound": self.p_marginal_is_bound.any(axis=1),
            "associated": self.for_any_response(self.associated),
            "selected": self.for_any_response(self.selected),
            "highest_in": np.where(has_means, names[self.class_means.argmax(axis=1)], ""),
            "lowest_in": np.where(has_means, names[self.class_means.argmin(axis=1)], ""),
            "vip": np.sqrt(np.mean(self.vip**2, axis=1)),  # classes may each have had a model
        }
        return pd.DataFrame(columns | self._class_columns(), pd.Index(self.features, name="feature"))

    def _class_columns(self) -> dict[str, np.ndarray]:
        return {
            f"{prefix}_{name}": column
            for prefix, values in (("mean", self.class_means), ("detected", self.class_detected))
            for name, column in zip(self.classes, values.T, strict=True)
        }

    def __repr__(self) -> str:
        return as_text(self)

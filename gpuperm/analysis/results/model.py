"""What the model test returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpuperm.analysis.results.base import Result
from gpuperm.crossval.auroc_interval import auroc_interval
from gpuperm.crossval.measures import assigned_classes
from gpuperm.wording import counted, in_words, printable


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
    vip
        Each feature's variable importance in projection, as the estimator's ``vip_`` gives it.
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
    vip: np.ndarray | None = None

    @property
    def q2_sd(self) -> float:
        """The standard deviation of Q² over repeats; NaN for a single repeat."""
        return float(np.std(self.q2_repeats, ddof=1)) if len(self.q2_repeats) > 1 else float("nan")

    @property
    def curve_rmsecv(self) -> np.ndarray:
        """The RMSECV at each of `curve_components`, pooled over the repeats."""
        unexplained = np.sqrt(np.maximum(1 - self.q2_repeats, 0)).mean()
        spread = self.rmsecv / unexplained if unexplained else self.y.std()
        return spread * np.sqrt(np.maximum(1 - self.curve_q2, 0))

    @property
    def class_sizes(self) -> np.ndarray:
        return np.bincount(self.class_codes(self.y)) if self.classes else np.zeros(0, int)

    @property
    def auroc_interval(self) -> tuple[float, float] | None:
        """The 1 - alpha confidence interval of `auroc`. The samples of one group count as one."""
        if self.auroc is None:
            return None
        independent = (self.settings["n_groups"] or self.n_samples) / self.n_samples
        return auroc_interval(self.auroc, self.class_sizes * independent, self.settings["alpha"])

    @property
    def confusion(self) -> pd.DataFrame | None:
        """True classes x the classes assigned when held out, in the first repeat."""
        if not self.classes:
            return None
        counts = np.zeros((len(self.classes), len(self.classes)), int)
        np.add.at(counts, (self.class_codes(self.y), self._assigned()), 1)
        return pd.DataFrame(
            counts, pd.Index(self.classes, name="true"), pd.Index(self.classes, name="predicted")
        )

    def _assigned(self) -> np.ndarray:
        predictions, boundary = self.cv_predictions.T[..., None], self.settings.get("boundary", "half")
        return assigned_classes(predictions, self.y.T[..., None] > 0.5, boundary)[:, 0]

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
    def model_in_words(self) -> str:
        model, components = self.settings["model"], counted(self.n_components, "component")
        if "n_orthogonal" in model:
            components = (
                f"{self.n_components} predictive and {counted(self.n_orthogonal, 'orthogonal component')}"
            )
        return f"{model['name']} with {components}"

    @property
    def design_alone(self) -> str | None:
        """What the blocks and covariates predict without the features, in words."""
        if self.q2_covariates is None:
            return None
        terms = in_words(self.settings["covariates"] + self.settings["blocks"])
        return (
            f"The design alone ({terms}) gave Q² = {self.q2_covariates:.3f}. The model's Q² is its share "
            "of what the design leaves unexplained."
        )

    @property
    def errors_by_class(self) -> str | None:
        """The errors of each class, in words."""
        if self.class_errors is None:
            return None
        each = zip(self.class_errors, self.class_sizes, self.classes, strict=True)
        errors = ", ".join(f"{round(wrong, 1):g} of {size:g} in {name}" for wrong, size, name in each)
        return f"Misclassified when held out: {errors}. The balanced error rate is {self.balanced_error:.1%}."

    @property
    def auroc_in_words(self) -> str | None:
        if (interval := self.auroc_interval) is None:
            return None
        level = 100 * (1 - self.settings["alpha"])
        return f"AUROC = {self.auroc:.3f} ({level:g}% CI {interval[0]:.3f} to {interval[1]:.3f})"

    def predictions_frame(self) -> pd.DataFrame:
        """A row per sample: what it is, and what the first repeat predicted when it was held out."""
        if self.classes:
            names, scored = np.array(self.classes), self.classes[-self.y.shape[1] :]
            columns = {"class": names[self.class_codes(self.y)], "predicted": names[self._assigned()]}
            columns |= dict(zip(map("score_{}".format, scored), self.cv_predictions.T, strict=True))
        else:
            columns = {}
            for name, measured, predicted in zip(
                self.responses, self.y.T, self.cv_predictions.T, strict=True
            ):
                suffix = f"_{name}" if len(self.responses) > 1 else ""
                columns |= {f"measured{suffix}": measured, f"predicted{suffix}": predicted}
        return pd.DataFrame(columns, pd.Index(self.samples, name="sample"))

    def scores_frame(self) -> pd.DataFrame:
        """A row per sample: its fitted scores, and those when it was held out (``cv_``)."""
        names = [prefix + name.replace(" ", "_") for prefix in ("", "cv_") for name in self.score_names]
        return pd.DataFrame(
            np.hstack([self.scores, self.cv_scores]), pd.Index(self.samples, name="sample"), names
        )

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
            f"{self.model_in_words}, {self.n_samples} samples x {len(self.features)} features",
            f"{self.n_permutations:,} permutations, seed {self.seed}",
        ]
        if self.positive_class is not None:
            lines.append(f"The positive class is {self.positive_class}.")
        table = self.to_frame()
        table["p_value"] = [f"{self.relation(p)} {p:.3g}".removeprefix("= ") for p in table["p_value"]]
        lines += table.rename_axis(None).to_string(float_format=_digits).split("\n")
        remarks = [self.classes and f"{self.auroc_in_words}.", self.errors_by_class, self.design_alone]
        return "\n".join(map(printable, [*lines, *map(str, filter(None, remarks)), *self.notes]))


def _digits(value: float) -> str:
    """Three digits would round a share just under 1 up to a perfect one."""
    return f"{value:.{5 if 0.999 < value < 1 else 3}g}"

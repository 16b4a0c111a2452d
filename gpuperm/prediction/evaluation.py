"""How well a predictor does on an external test set."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from gpuperm.prediction.predictor import Predictor, outliers_in_words
from gpuperm.wording import some


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`table` is what `Predictor.to_frame` gave.

    truth, fitted : samples x responses. Classes are 0 and 1, and their scores.
    measures : a row per response or scored class.
    confusion : true x predicted classes; None for numbers.
    """

    predictor: Predictor
    table: pd.DataFrame
    truth: np.ndarray
    fitted: np.ndarray
    measures: pd.DataFrame
    confusion: pd.DataFrame | None = None

    @property
    def sentences(self) -> list[str]:
        head = f"Test set of {len(self.table):,} samples"
        if self.confusion is None:
            lines = [
                f"{head}, {row.Index}: RMSEP = {row.rmsep:.3g} (RMSECV {row.rmsecv:.3g}), bias = "
                f"{row.bias:.2g}, slope = {row.slope:.3f}; {row.coverage:.0%} lie in their interval."
                for row in self.measures.itertuples()
            ]
        else:
            sizes = self.confusion.sum(axis=1)
            wrong = (sizes - np.diag(self.confusion))[sizes > 0]
            errors = ", ".join(f"{count} of {sizes[name]} in {name}" for name, count in wrong.items())
            auroc = self.measures["auroc"].mean()
            lines = [f"{head}: {f'AUROC = {auroc:.3f}; ' * bool(auroc >= 0)}misclassified: {errors}."]
        return lines + [outliers_in_words(self.table)] * bool(self.table["outlier"].any())


def evaluate(predictor: Predictor, table: pd.DataFrame, y: Any) -> Evaluation:
    """`table` has the predictions of the samples whose responses are y, in the same order."""
    return (_of_classes if predictor.classes else _of_numbers)(predictor, table.copy(), pd.DataFrame(y))


def _of_numbers(predictor: Predictor, table: pd.DataFrame, y: pd.DataFrame) -> Evaluation:
    suffixes = [f"_{name}" * (len(predictor.responses) > 1) for name in predictor.responses]
    fitted, low, high = (
        table[[column + suffix for suffix in suffixes]].to_numpy() for column in ("prediction", "low", "high")
    )
    truth = y.to_numpy(float)
    table[[f"measured{suffix}" for suffix in suffixes]] = truth
    errors, centred = fitted - truth, truth - truth.mean(axis=0)
    variances = np.where(np.ptp(truth, axis=0) > 0, np.square(centred).mean(axis=0), np.nan)
    measures = {
        "rmsep": np.sqrt(np.square(errors).mean(axis=0)),
        "bias": errors.mean(axis=0),
        "slope": (centred * fitted).mean(axis=0) / variances,
        "r2": 1 - np.square(errors).mean(axis=0) / variances,
        "coverage": ((low <= truth) & (truth <= high)).mean(axis=0),
        "rmsecv": predictor.errors,
    }
    index = pd.Index(predictor.responses, name="response")
    return Evaluation(predictor, table, truth, fitted, pd.DataFrame(measures, index))


def _of_classes(predictor: Predictor, table: pd.DataFrame, y: pd.DataFrame) -> Evaluation:
    classes = list(predictor.classes)
    labels = np.array([str(v).removesuffix(".0") if isinstance(v, float) else str(v) for v in y.iloc[:, 0]])
    if unknown := sorted(set(labels.tolist()) - set(classes)):
        raise ValueError(
            f"The test set has the class {some(unknown)}, and the model knows only {some(classes)}. Choose "
            "its samples with --test-keep."
        )
    table["class"] = labels
    scored = classes[1:] if len(classes) == 2 else classes
    fitted = table[["score"] if len(classes) == 2 else [f"score_{name}" for name in classes]].to_numpy()
    truth, assigned = (np.equal.outer(one, scored) for one in (labels, table["prediction"].to_numpy(str)))
    measures = {
        "auroc": [
            roc_auc_score(members, scores) if np.ptp(1 * members) else np.nan
            for members, scores in zip(truth.T, fitted.T, strict=True)
        ],
        "sensitivity": pd.DataFrame(1.0 * assigned).where(truth).mean().to_numpy(),
        "specificity": pd.DataFrame(1.0 - assigned).where(~truth).mean().to_numpy(),
    }
    confusion = pd.crosstab(
        labels, table["prediction"].to_numpy(str), rownames=["true"], colnames=["predicted"]
    )
    confusion = confusion.reindex(index=classes, columns=classes, fill_value=0)
    frame = pd.DataFrame(measures, pd.Index(scored, name="class"))
    return Evaluation(predictor, table, 1.0 * truth, fitted, frame, confusion)

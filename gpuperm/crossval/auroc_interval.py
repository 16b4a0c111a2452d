"""A confidence interval for the area under the ROC curve."""

import numpy as np
from scipy.special import ndtri

_STEPS = 20_001


def auroc_interval(auroc: float, class_sizes: np.ndarray, alpha: float) -> tuple[float, float]:
    """Newcombe's score interval (Statistics in Medicine 25, 559, method 5).

    It holds every true area from which `auroc` is within z standard errors. Unlike DeLong's interval it does
    not shrink to a point when the classes separate. Of several classes, each is set against the rest, and
    their errors are taken to move together, which errs on the wide side.
    """
    areas, total = np.union1d(np.linspace(0, 1, _STEPS), auroc), class_sizes.sum()
    shape = 1 + (total / 2 - 1) * ((1 - areas) / (2 - areas) + areas / (1 + areas))
    errors = np.sqrt(areas * (1 - areas) * shape) * np.mean((class_sizes * (total - class_sizes)) ** -0.5)
    inside = areas[np.abs(areas - auroc) <= ndtri(1 - alpha / 2) * errors]
    return float(inside[0]), float(inside[-1])

"""scikit-learn estimators over the stacked core."""

from gpuperm.estimators.classifiers import OPLSDA, PLSDA
from gpuperm.estimators.regressors import OPLS, OPLSR, PLS

__all__ = ["OPLS", "OPLSDA", "OPLSR", "PLS", "PLSDA"]

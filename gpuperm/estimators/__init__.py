"""scikit-learn estimators over the stacked core."""

from gpuperm.estimators.classifiers import OPLSDA, PLSDA
from gpuperm.estimators.osc import OSC
from gpuperm.estimators.permutation_selector import PermutationSelector
from gpuperm.estimators.regressors import OPLS, OPLSR, PLS

__all__ = ["OPLS", "OPLSDA", "OPLSR", "OSC", "PLS", "PLSDA", "PermutationSelector"]

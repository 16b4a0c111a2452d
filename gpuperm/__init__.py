"""Permutation tests of PLS and OPLS models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpuperm._version import __version__

if TYPE_CHECKING:
    from gpuperm import datasets
    from gpuperm.analysis.feature_test import PUBLISHED, feature_test
    from gpuperm.analysis.model_test import model_test
    from gpuperm.analysis.null_coefficients import null_coefficients
    from gpuperm.analysis.results import FeatureResult, ModelResult
    from gpuperm.analysis.set_result import SetResult
    from gpuperm.analysis.set_test import set_test
    from gpuperm.data.preparation import Preparation, prepare
    from gpuperm.estimators import OPLS, OPLSDA, OPLSR, OSC, PLS, PLSDA, PermutationSelector
    from gpuperm.loading import load
    from gpuperm.prediction.fitting import fit_predictor
    from gpuperm.quality.cleaning import clean
    from gpuperm.quality.outliers import check_samples
    from gpuperm.selection import GeneticSelector, SetSelector, SparsePLS, SparsePLSCV, compare
    from gpuperm.tables import read_table
    from gpuperm.tables.set_files import read_gmt

# Imported on first use, so that `gpuperm --help` loads no numerical library.
_HOMES = {
    "PermutationSelector": "gpuperm.estimators",
    "feature_test": "gpuperm.analysis.feature_test",
    "PUBLISHED": "gpuperm.analysis.feature_test",
    "model_test": "gpuperm.analysis.model_test",
    "null_coefficients": "gpuperm.analysis.null_coefficients",
    "set_test": "gpuperm.analysis.set_test",
    "SetResult": "gpuperm.analysis.set_result",
    "SetSelector": "gpuperm.selection",
    "OSC": "gpuperm.estimators",
    "OPLS": "gpuperm.estimators",
    "OPLSDA": "gpuperm.estimators",
    "OPLSR": "gpuperm.estimators",
    "PLS": "gpuperm.estimators",
    "PLSDA": "gpuperm.estimators",
    "FeatureResult": "gpuperm.analysis.results",
    "ModelResult": "gpuperm.analysis.results",
    "load": "gpuperm.loading",
    "prepare": "gpuperm.data.preparation",
    "read_gmt": "gpuperm.tables.set_files",
    "Preparation": "gpuperm.data.preparation",
    "clean": "gpuperm.quality.cleaning",
    "check_samples": "gpuperm.quality.outliers",
    "fit_predictor": "gpuperm.prediction.fitting",
    "read_table": "gpuperm.tables",
    "SparsePLS": "gpuperm.selection",
    "SparsePLSCV": "gpuperm.selection",
    "compare": "gpuperm.selection",
    "GeneticSelector": "gpuperm.selection",
}

__all__ = [
    "OPLS",
    "OPLSDA",
    "OPLSR",
    "OSC",
    "PLS",
    "PLSDA",
    "PUBLISHED",
    "FeatureResult",
    "GeneticSelector",
    "ModelResult",
    "PermutationSelector",
    "Preparation",
    "SetResult",
    "SetSelector",
    "SparsePLS",
    "SparsePLSCV",
    "__version__",
    "check_samples",
    "clean",
    "compare",
    "datasets",
    "feature_test",
    "fit_predictor",
    "load",
    "model_test",
    "null_coefficients",
    "prepare",
    "read_gmt",
    "read_table",
    "set_test",
]


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module("gpuperm.datasets")
    if name not in _HOMES:
        raise AttributeError(f"module 'gpuperm' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__

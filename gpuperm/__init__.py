"""Permutation tests of PLS and OPLS models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpuperm._version import __version__

if TYPE_CHECKING:
    from gpuperm import datasets
    from gpuperm.estimators import OPLS, OPLSDA, OPLSR, OSC, PLS, PLSDA
    from gpuperm.output import load
    from gpuperm.preparation import prepare
    from gpuperm.results import FeatureResult, ModelResult
    from gpuperm.selection import SparsePLS, SparsePLSCV
    from gpuperm.tables import read_table

# Imported on first use, so that `gpuperm --help` loads no numerical library.
_HOMES = {
    "OSC": "gpuperm.estimators",
    "OPLS": "gpuperm.estimators",
    "OPLSDA": "gpuperm.estimators",
    "OPLSR": "gpuperm.estimators",
    "PLS": "gpuperm.estimators",
    "PLSDA": "gpuperm.estimators",
    "FeatureResult": "gpuperm.results",
    "ModelResult": "gpuperm.results",
    "load": "gpuperm.output",
    "prepare": "gpuperm.preparation",
    "read_table": "gpuperm.tables",
    "SparsePLS": "gpuperm.selection",
    "SparsePLSCV": "gpuperm.selection",
}

__all__ = [
    "OPLS",
    "OPLSDA",
    "OPLSR",
    "OSC",
    "PLS",
    "PLSDA",
    "FeatureResult",
    "ModelResult",
    "SparsePLS",
    "SparsePLSCV",
    "__version__",
    "datasets",
    "load",
    "prepare",
    "read_table",
]


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module("gpuperm.datasets")
    if name not in _HOMES:
        raise AttributeError(f"module 'gpuperm' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__

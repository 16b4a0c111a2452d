"""What the tests return."""

from gpuperm.analysis.results.base import CORRECTION_NAMES, Result
from gpuperm.analysis.results.features import FEATURE_COLUMNS, FeatureResult
from gpuperm.analysis.results.model import ModelResult

__all__ = ["CORRECTION_NAMES", "FEATURE_COLUMNS", "FeatureResult", "ModelResult", "Result"]

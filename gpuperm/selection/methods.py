"""The methods that `compare` knows by name."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from sklearn.base import clone

from gpuperm.analysis.feature_test import PUBLISHED
from gpuperm.estimators import OPLSR, PLS, PermutationSelector
from gpuperm.options import check_choice
from gpuperm.selection.elastic_net import ElasticNetCV
from gpuperm.selection.genetic import GeneticSelector
from gpuperm.selection.ranking import RankingSelector
from gpuperm.selection.sets import SetSelector
from gpuperm.selection.sparse_pls import SparsePLSCV
from gpuperm.selection.two_step import SparsePLSElasticNet
from gpuperm.selection.univariate import FDRSelector

METHODS: dict[str, Callable[[], Any]] = {
    "permutation": lambda: PermutationSelector(OPLSR(None)),  # None leaves the count to the feature test
    "published": lambda: PermutationSelector(OPLSR(None), **PUBLISHED),
    "sets": lambda: SetSelector(model=PLS("auto")),
    "fdr": FDRSelector,
    "lasso": lambda: ElasticNetCV(lambda2=0),
    "elastic_net": ElasticNetCV,
    "sparse_pls": SparsePLSCV,
    "sparse_pls_elastic_net": SparsePLSElasticNet,
    "vip": lambda: RankingSelector("vip"),
    "pls": lambda: RankingSelector("pls"),
    "pcr": lambda: RankingSelector("pcr"),
    "genetic": lambda: GeneticSelector(outer_cv=None),
    "all_features": lambda: None,
}
DEFAULT_METHODS = ("permutation", "fdr", "lasso", "elastic_net", "sparse_pls", "vip", "all_features")


def resolve(methods: Iterable[str] | Mapping[str, Any], **options: Any) -> dict[str, Any]:
    """An unfitted estimator for each label, or None to keep all features. Named methods get `options`."""
    if not isinstance(methods, Mapping):
        names = [methods] if isinstance(methods, str) else list(methods)
        if not all(isinstance(name, str) for name in names):
            raise ValueError('Give estimators in a mapping from their labels: methods={"mine": SparsePLS()}.')
        methods = dict(zip(names, names, strict=True))
    if not methods:
        raise ValueError(f"methods is empty; name at least one of {', '.join(METHODS)}.")
    return {str(label): _estimator(method, options) for label, method in methods.items()}


def set_where_known(method: Any, options: Mapping[str, Any], only_unset: bool = False) -> Any:
    """A copy of `method`, with each option set wherever it, or an estimator inside it, has that parameter."""
    found = {
        path: options[name]
        for path, value in method.get_params().items()
        if (name := path.rpartition("__")[2]) in options and (value is None or not only_unset)
    }
    return clone(method).set_params(**found)


def _estimator(method: Any, options: Mapping[str, Any]) -> Any:
    if isinstance(method, str):
        check_choice("A method", method, METHODS)
        method = METHODS[method]()
        return None if method is None else set_where_known(method, options)
    if isinstance(method, type) or not (hasattr(method, "get_support") and hasattr(method, "get_params")):
        raise ValueError(
            f"{method!r} is not a feature selector; give a method's name, or an estimator with get_support "
            "(scikit-learn's SelectFromModel makes one of a sparse model)."
        )
    return method

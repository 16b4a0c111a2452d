"""The selection methods that a permutation test is usually compared with."""

from gpuperm.selection.elastic_net import ElasticNet, ElasticNetCV
from gpuperm.selection.ranking import RankingSelector
from gpuperm.selection.sparse_pls import SparsePLS, SparsePLSCV
from gpuperm.selection.two_step import SparsePLSElasticNet
from gpuperm.selection.univariate import FDRSelector

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "FDRSelector",
    "RankingSelector",
    "SparsePLS",
    "SparsePLSCV",
    "SparsePLSElasticNet",
]

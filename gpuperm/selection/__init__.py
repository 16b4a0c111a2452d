"""The selection methods that a permutation test is usually compared with, and the comparison."""

from gpuperm.selection.comparison import compare
from gpuperm.selection.elastic_net import ElasticNet, ElasticNetCV
from gpuperm.selection.genetic import GeneticSelector
from gpuperm.selection.methods import METHODS
from gpuperm.selection.ranking import RankingSelector
from gpuperm.selection.result import Comparison
from gpuperm.selection.sets import SetSelector
from gpuperm.selection.sparse_pls import SparsePLS, SparsePLSCV
from gpuperm.selection.two_step import SparsePLSElasticNet
from gpuperm.selection.univariate import FDRSelector

__all__ = [
    "METHODS",
    "Comparison",
    "ElasticNet",
    "ElasticNetCV",
    "FDRSelector",
    "GeneticSelector",
    "RankingSelector",
    "SetSelector",
    "SparsePLS",
    "SparsePLSCV",
    "SparsePLSElasticNet",
    "compare",
]

"""The null distributions of the feature test. Each gives any range of draws for any features."""

from gpuperm.inference.nulls.base import Null, RefitNull, fused_flops, permuted_responses
from gpuperm.inference.nulls.column import ColumnNull, column_cost
from gpuperm.inference.nulls.marginal import MarginalNull
from gpuperm.inference.nulls.response import ResponseNull
from gpuperm.inference.nulls.subset import SubsetNull

__all__ = [
    "ColumnNull",
    "MarginalNull",
    "Null",
    "RefitNull",
    "ResponseNull",
    "SubsetNull",
    "column_cost",
    "fused_flops",
    "permuted_responses",
]

"""A Numba number type that is a whole SIMD register: one float64 for each of WIDTH refits.

Code written with it reads as if for one refit, yet every operation, the scalar ones of the secular
solver included, is a full-width vector instruction. Branches become `where`. Python floats mix freely
with lanes, and a vector is a bare pointer to lanes, indexed without checks.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import models, overload, register_model

WIDTH = 8 if "+avx512f" in (vars(config)["CPU_FEATURES"] or get_host_cpu_features()) else 4

intrinsic: Any = extending.intrinsic  # its stubs keep the typing context, which callers do not pass

Lanes = Any
Mask = Any
Vector = Any

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(1), WIDTH)


class _RegisterType(types.Type):
    pass


_lanes, _mask = _RegisterType("gpuperm_lanes"), _RegisterType("gpuperm_mask")
_vector = types.CPointer(_lanes)


@register_model(_RegisterType)
class _RegisterModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: types.Type) -> None:
        super().__init__(manager, numba_type, _DOUBLES if numba_type == _lanes else _BITS)


def _widen(context: Any, builder: Any, value: Any, numba_type: types.Type) -> Any:
    if not isinstance(numba_type, types.Number):
        return value
    number = context.cast(builder, value, numba_type, types.float64)
    first = builder.insert_element(ir.Constant(_DOUBLES, None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), None))


def _lane_wise(result: types.Type, emit: Callable[..., Any]) -> Callable[..., Any]:
    """Code generation for `emit(builder, *operands)`, with plain numbers copied to every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [_widen(context, builder, *pair) for pair in zip(values, signature.args, strict=True)]
        return emit(builder, *operands)

    return lambda *operands: (result(*operands), generate)


def _unary(result: types.Type, emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, value: _lane_wise(result, emit)(value))


def _overload_unary(function: Any, result: types.Type, emit: Callable[..., Any]) -> None:
    apply = _unary(result, emit)
    overload(function)(
        lambda value: (lambda value: apply(value)) if isinstance(value, _RegisterType) else None
    )


def _overload_binary(functions: list[Any], result: types.Type, emit: Callable[..., Any]) -> None:
    apply = intrinsic(lambda typing, left, right: _lane_wise(result, emit)(left, right))

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares annotations with the lambda's
        if isinstance(left, _RegisterType) or isinstance(right, _RegisterType):
            return lambda left, right: apply(left, right)

    for function in functions:
        overload(function)(choose)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, left, right: getattr(builder, instruction)(left, right, flags=("contract",))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(symbol, left, right)


def _llvm_function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(_DOUBLES, [_DOUBLES])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64"), [value]
        )

    return emit


_overload_binary([operator.add, operator.iadd], _lanes, _arithmetic("fadd"))
_overload_binary([operator.sub, operator.isub], _lanes, _arithmetic("fsub"))
_overload_binary([operator.mul, operator.imul], _lanes, _arithmetic("fmul"))
_overload_binary([operator.truediv], _lanes, _arithmetic("fdiv"))
_overload_binary([operator.lt], _mask, _comparison("<"))
_overload_binary([operator.gt], _mask, _comparison(">"))
_overload_binary([operator.ge], _mask, _comparison(">="))
_overload_binary([operator.eq], _mask, _comparison("=="))
_overload_binary(
    [operator.and_, operator.iand], _mask, lambda builder, left, right: builder.and_(left, right)
)
_overload_binary([operator.or_], _mask, lambda builder, left, right: builder.or_(left, right))
_overload_unary(
    operator.invert, _mask, lambda builder, value: builder.xor(value, ir.Constant(_BITS, [1] * WIDTH))
)
_overload_unary(abs, _lanes, _llvm_function("fabs"))
_overload_unary(math.sqrt, _lanes, _llvm_function("sqrt"))

splat = _unary(_lanes, lambda builder, value: value)
every_lane = intrinsic(lambda typing: _lane_wise(_mask, lambda builder: ir.Constant(_BITS, [1] * WIDTH))())
any_lane = _unary(
    types.boolean,
    lambda builder, mask: cgutils.is_not_null(builder, builder.bitcast(mask, ir.IntType(WIDTH))),
)


@intrinsic
def where(typing: Any, mask: Any, yes: Any, no: Any) -> Any:
    return _lane_wise(_lanes, lambda builder, *operands: builder.select(*operands))(mask, yes, no)


def _element(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _DOUBLES.as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """WIDTH consecutive values of a contiguous array, from a flat index."""
    return _lanes(array, types.intp), lambda context, builder, *call: builder.load(
        _element(context, builder, *call), align=8
    )


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _element(context, builder, signature, values), align=8)

    return types.void(array, types.intp, _lanes), generate


@intrinsic
def as_vector(typing: Any, array: Any) -> Any:
    """The memory of a float64 array as lanes, from its first aligned address. The caller keeps it alive."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        address = builder.add(builder.ptrtoint(data, cgutils.intp_t), cgutils.intp_t(8 * WIDTH - 1))
        return builder.inttoptr(builder.and_(address, cgutils.intp_t(-8 * WIDTH)), _DOUBLES.as_pointer())

    return _vector(array), generate


@intrinsic
def offset(typing: Any, vector: Any, count: Any) -> Any:
    return _vector(_vector, types.intp), lambda context, builder, signature, values: builder.gep(
        values[0], [values[1]]
    )


@intrinsic
def registers(typing: Any, rows: Any, columns: Any) -> Any:
    """Zeroed room for len(rows) x len(columns) lanes. Tuples give the size, so it is known when compiling."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.ArrayType(_DOUBLES, len(rows) * len(columns))
        room = builder.bitcast(cgutils.alloca_once(builder, kind), _DOUBLES.as_pointer())
        for index in range(kind.count):
            builder.store(ir.Constant(_DOUBLES, None), builder.gep(room, [cgutils.intp_t(index)]))
        return room

    return _vector(rows, columns), generate

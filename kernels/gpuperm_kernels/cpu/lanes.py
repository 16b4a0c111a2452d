"""A Numba number type that is a whole SIMD register: one float32 or float64 for each of several refits.

Code written with it reads as if for one refit, yet every operation, the scalar ones of the secular
solver included, is a full-width vector instruction. Branches become `where`. Python floats mix freely
with lanes, and a vector is a bare pointer to lanes, indexed without checks. New lanes take their number type
from an argument `like`: an array, a vector or other lanes.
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

from gpuperm_kernels.limits import LIMITS

REGISTER_BYTES = 64 if "+avx512f" in (vars(config)["CPU_FEATURES"] or get_host_cpu_features()) else 32

intrinsic: Any = extending.intrinsic  # its stubs keep the typing context, which callers do not pass

Lanes = Any
Mask = Any
Vector = Any


class _RegisterType(types.Type):
    """Lanes of one `number` type, or a mask with a bit for each."""

    def __init__(self, number: types.Float, is_mask: bool = False) -> None:
        self.number, self.is_mask, self.width = number, is_mask, 8 * REGISTER_BYTES // number.bitwidth
        super().__init__(f"gpuperm_{'mask' if is_mask else 'lanes'}_{number}")

    @property
    def llvm(self) -> ir.VectorType:
        number = ir.FloatType() if self.number == types.float32 else ir.DoubleType()
        return ir.VectorType(ir.IntType(1) if self.is_mask else number, self.width)


@register_model(_RegisterType)
class _RegisterModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _RegisterType) -> None:
        super().__init__(manager, numba_type, numba_type.llvm)


def _lanes(like: Any, is_mask: bool = False) -> _RegisterType:
    element = getattr(like, "dtype", like)
    return _RegisterType(getattr(element, "number", element), is_mask)


def _lane_wise(operands: tuple[Any, ...], like: Any, is_mask: bool, emit: Callable[..., Any]) -> Any:
    """Code generation for `emit(builder, *operands)`, with plain numbers copied to every lane."""
    lanes = _lanes(like)

    def widen(context: Any, builder: Any, value: Any, numba_type: types.Type) -> Any:
        if not isinstance(numba_type, types.Number):
            return value
        number = context.cast(builder, value, numba_type, lanes.number)
        first = builder.insert_element(ir.Constant(lanes.llvm, None), number, ir.IntType(32)(0))
        everywhere = ir.Constant(ir.VectorType(ir.IntType(32), lanes.width), None)
        return builder.shuffle_vector(first, first, everywhere)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(widen(context, builder, *pair) for pair in zip(values, operands, strict=True)))

    return _lanes(like, is_mask)(*operands), generate


def _overload_unary(function: Any, emit: Callable[..., Any]) -> None:
    apply = intrinsic(lambda typing, value: _lane_wise((value,), value, value.is_mask, emit))
    overload(function)(
        lambda value: (lambda value: apply(value)) if isinstance(value, _RegisterType) else None
    )


def _overload_binary(functions: list[Any], emit: Callable[..., Any], is_mask: bool = False) -> None:
    apply = intrinsic(
        lambda typing, left, right: _lane_wise(
            (left, right), left if isinstance(left, _RegisterType) else right, is_mask, emit
        )
    )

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
        kind = ir.FunctionType(value.type, [value.type])
        full_name = f"llvm.{name}.v{value.type.count}{value.type.element.intrinsic_name}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), [value])

    return emit


def _ones(mask: ir.VectorType) -> ir.Constant:
    return ir.Constant(mask, [1] * mask.count)


_overload_binary([operator.add, operator.iadd], _arithmetic("fadd"))
_overload_binary([operator.sub, operator.isub], _arithmetic("fsub"))
_overload_binary([operator.mul, operator.imul], _arithmetic("fmul"))
_overload_binary([operator.truediv], _arithmetic("fdiv"))
_overload_binary([operator.lt], _comparison("<"), is_mask=True)
_overload_binary([operator.gt], _comparison(">"), is_mask=True)
_overload_binary([operator.ge], _comparison(">="), is_mask=True)
_overload_binary([operator.eq], _comparison("=="), is_mask=True)
_overload_binary([operator.and_, operator.iand], lambda builder, *masks: builder.and_(*masks), is_mask=True)
_overload_binary([operator.or_], lambda builder, *masks: builder.or_(*masks), is_mask=True)
_overload_unary(operator.invert, lambda builder, mask: builder.xor(mask, _ones(mask.type)))
_overload_unary(abs, _llvm_function("fabs"))
_overload_unary(math.sqrt, _llvm_function("sqrt"))


@intrinsic
def splat(typing: Any, value: Any, like: Any) -> Any:
    return _lane_wise((value, like), like, False, lambda builder, lanes, _: lanes)


@intrinsic
def every_lane(typing: Any, like: Any) -> Any:
    return _lane_wise((like,), like, True, lambda builder, _: _ones(_lanes(like, is_mask=True).llvm))


@intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    return types.boolean(mask), lambda context, builder, signature, values: cgutils.is_not_null(
        builder, builder.bitcast(values[0], ir.IntType(mask.width))
    )


@intrinsic
def where(typing: Any, mask: Any, yes: Any, no: Any) -> Any:
    return _lane_wise((mask, yes, no), mask, False, lambda builder, *operands: builder.select(*operands))


@intrinsic
def lane_count(typing: Any, like: Any) -> Any:
    return types.intp(like), lambda *call: cgutils.intp_t(_lanes(like).width)


@intrinsic
def limits_of(typing: Any, like: Any) -> Any:
    limits = LIMITS[str(_lanes(like).number)]
    kind = typing.resolve_value_type(limits)
    return kind(like), lambda context, builder, *call: context.get_constant_generic(builder, kind, limits)


def _element(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _lanes(signature.args[0]).llvm.as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Consecutive values of a contiguous array, from a flat index."""
    return _lanes(array)(array, types.intp), lambda context, builder, *call: builder.load(
        _element(context, builder, *call), align=4
    )


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _element(context, builder, signature, values), align=4)

    return types.void(array, types.intp, _lanes(array)), generate


@intrinsic
def as_vector(typing: Any, array: Any) -> Any:
    """The memory of an array as lanes, from its first aligned address. The caller keeps it alive."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.add(builder.ptrtoint(data, cgutils.intp_t), cgutils.intp_t(REGISTER_BYTES - 1))
        aligned = builder.and_(address, cgutils.intp_t(-REGISTER_BYTES))
        return builder.inttoptr(aligned, _lanes(array).llvm.as_pointer())

    return types.CPointer(_lanes(array))(array), generate


@intrinsic
def offset(typing: Any, vector: Any, count: Any) -> Any:
    return vector(vector, types.intp), lambda context, builder, signature, values: builder.gep(
        values[0], [values[1]]
    )


@intrinsic
def registers(typing: Any, rows: Any, columns: Any, like: Any) -> Any:
    """Zeroed room for len(rows) x len(columns) lanes. Tuples give the size, so it is known when compiling."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _lanes(like).llvm
        kind = ir.ArrayType(lanes, len(rows) * len(columns))
        room = builder.bitcast(cgutils.alloca_once(builder, kind), lanes.as_pointer())
        for index in range(kind.count):
            builder.store(ir.Constant(lanes, None), builder.gep(room, [cgutils.intp_t(index)]))
        return room

    return types.CPointer(_lanes(like))(rows, columns, like), generate

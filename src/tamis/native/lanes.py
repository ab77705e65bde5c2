"""A Numba type for `LANES` float32 values that are added and multiplied in one instruction.

Numba vectorises only long loops, and the loop over a few classes is short. Lanes keep its sums
in a register. Each lane gets plain IEEE arithmetic, so results do not depend on the processor's
vector width.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from tamis.native.arrays import Float32s

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_lanes = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def aligned_zeros(rows: int) -> Float32s:
    """A (rows, LANES) grid of zeros in which no row straddles two cache lines."""
    spare = np.zeros((rows + 1) * LANES, np.float32)
    start = -spare.ctypes.data // 4 % LANES
    return spare[start : start + rows * LANES].reshape(rows, LANES)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """Read the lanes that start at flat index `at`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _lanes(array, types.int64), build


@intrinsic
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """Write `lanes` from flat index `at` on."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.none(array, types.int64, lanes), build


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start to bring flat index `at` into the cache. An index out of range does no harm."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, number = cgutils.voidptr_t, cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        address = builder.bitcast(_address(context, builder, signature, arguments), pointer)
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # To read, to keep in every cache level, as data.
        builder.call(call, [address, number(0), number(3), number(1)])

    return types.none(array, types.int64), build


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """The same number in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)(None))

    return _lanes(types.float32), build


@intrinsic
def positive_part(_: Any, lanes: Any) -> Any:
    """max(0, x) in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        above = builder.fcmp_ordered(">", arguments[0], _VECTOR(None))
        return builder.select(above, arguments[0], _VECTOR(None))

    return _lanes(lanes), build


@intrinsic
def any_above(_: Any, left: Any, right: Any) -> Any:
    """Whether `left` exceeds `right` in any lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *arguments), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(left, right), build


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments)

        return _lanes(left, right), build

    @overload(operation)
    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares both signatures.
        return (lambda left, right: apply(left, right)) if left == right == _lanes else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

"""The LLVM instructions behind each operation of `lanes`. Importing this teaches them to Numba."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from tamis.native import simd
from tamis.native.simd import LANES

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_ARITHMETIC = {
    operator.add: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _implements(operation: Any, result: Any, *parameters: Any) -> Callable[[Any], Any]:
    """Numbers are cast to their parameter's type. `types.Array` stands for any array."""

    @infer_global(operation)
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, arguments: Any, _: Any) -> Any:
            pairs = list(zip(arguments, parameters, strict=True))
            if any((given == _LANES) != (wanted == _LANES) for given, wanted in pairs):
                return None
            return result(*(given if wanted is types.Array else wanted for given, wanted in pairs))

    return lower_builtin(operation, *parameters)  # type: ignore[no-any-return]


def _address(context: Any, builder: Any, signature: Any, arguments: Any, checked: bool) -> Any:
    array, first = (
        context.make_array(signature.args[0])(context, builder, arguments[0]),
        arguments[1],
    )
    if checked and context.enable_boundscheck:
        for index in (first, builder.add(first, first.type(LANES - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [first]), _VECTOR.as_pointer())


@_implements(simd.load, _LANES, types.Array, types.int64)
def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_address(context, builder, signature, arguments, True), align=4)


@_implements(simd.store, types.none, types.Array, types.int64, _LANES)
def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.store(arguments[2], _address(context, builder, signature, arguments, True), align=4)
    return context.get_dummy_value()


@_implements(simd.prefetch, types.none, types.Array, types.int64)
def _prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointer, number = cgutils.voidptr_t, cgutils.int32_t
    kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
    address = builder.bitcast(_address(context, builder, signature, arguments, False), pointer)
    call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    # To read, to keep in every cache level, as data.
    builder.call(call, [address, number(0), number(3), number(1)])
    return context.get_dummy_value()


@_implements(simd.broadcast, _LANES, types.float32)
def _spread(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), arguments[0], cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)(None))


@_implements(simd.positive_part, _LANES, _LANES)
def _positive_part(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    above = builder.fcmp_ordered(">", arguments[0], _VECTOR(None))
    return builder.select(above, arguments[0], _VECTOR(None))


@_implements(simd.any_above, types.boolean, _LANES, _LANES)
def _any_above(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">", *arguments), ir.IntType(LANES))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


def _define_arithmetic(operation: Any, instruction: str) -> None:
    @_implements(operation, _LANES, _LANES, _LANES)
    def apply(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments)


for _pair in _ARITHMETIC.items():
    _define_arithmetic(*_pair)

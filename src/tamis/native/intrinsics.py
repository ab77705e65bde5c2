"""The LLVM instructions behind the operations of `simd`. Importing this registers them in Numba."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from tamis.native import simd
from tamis.native.simd import LANES

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_ARITHMETIC = {
    operator.add: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}
# The arguments of llvm.prefetch: for reading, into every cache level, as data.
_PREFETCH_FLAGS = (0, 3, 1)


class _LanesType(types.Type):  # type: ignore[misc]
    """Numba's type for `simd.Lanes`."""


_LANES = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    """Represents that type as an LLVM vector."""

    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _implements(operation: Any, return_type: Any, *parameters: Any) -> Callable[[Any], Any]:
    """Declare an operation's signature, and return a decorator that registers its code.

    Numbers are cast to their parameter's type. `types.Array` stands for any array.
    """

    def infer_signature(*arguments: Any) -> Any:
        argument_types = []
        for argument, parameter in zip(arguments, parameters, strict=True):
            if (argument == _LANES) != (parameter == _LANES):
                return None
            argument_types.append(argument if parameter is types.Array else parameter)
        return return_type(*argument_types)

    # Numba takes the operation's parameters from this function, and would pack `*arguments`.
    typer = {
        1: lambda a: infer_signature(a),
        2: lambda a, b: infer_signature(a, b),
        3: lambda a, b, c: infer_signature(a, b, c),
    }[len(parameters)]
    type_callable(operation)(lambda _context: typer)
    return lower_builtin(operation, *parameters)  # type: ignore[no-any-return]


def _address(context: Any, builder: Any, signature: Any, arguments: Any, *, check: bool) -> Any:
    """Return a vector pointer into the array `arguments[0]`, at the index `arguments[1]`."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    first = arguments[1]
    if check and context.enable_boundscheck:
        for index in (first, builder.add(first, first.type(LANES - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [first]), _VECTOR.as_pointer())


@_implements(simd.load, _LANES, types.Array, types.int64)
def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = _address(context, builder, signature, arguments, check=True)
    return builder.load(address, align=4)


@_implements(simd.store, types.none, types.Array, types.int64, _LANES)
def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = _address(context, builder, signature, arguments, check=True)
    builder.store(arguments[2], address, align=4)
    return context.get_dummy_value()


@_implements(simd.prefetch, types.none, types.Array, types.int64)
def _prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    int32 = cgutils.int32_t
    function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
    function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
    address = _address(context, builder, signature, arguments, check=False)
    pointer = builder.bitcast(address, cgutils.voidptr_t)
    builder.call(function, [pointer, *map(int32, _PREFETCH_FLAGS)])
    return context.get_dummy_value()


@_implements(simd.broadcast, _LANES, types.float32)
def _broadcast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    first_lane = builder.insert_element(_VECTOR(None), arguments[0], cgutils.int32_t(0))
    zeros = ir.VectorType(cgutils.int32_t, LANES)(None)
    return builder.shuffle_vector(first_lane, first_lane, zeros)


@_implements(simd.positive_part, _LANES, _LANES)
def _positive_part(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    is_positive = builder.fcmp_ordered(">", arguments[0], _VECTOR(None))
    return builder.select(is_positive, arguments[0], _VECTOR(None))


@_implements(simd.any_above, types.boolean, _LANES, _LANES)
def _any_above(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">", *arguments), ir.IntType(LANES))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


def _define_arithmetic(operation: Any, instruction: str) -> None:
    @_implements(operation, _LANES, _LANES, _LANES)
    def apply(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments)


for _operation, _instruction in _ARITHMETIC.items():
    _define_arithmetic(_operation, _instruction)

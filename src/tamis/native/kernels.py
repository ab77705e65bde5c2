"""Decorators that mark functions for Numba, which is imported only when a kernel is first called.

Kernels allocate nothing and check no bounds, so callers pass in every output and scratch array.
Inner loops often cast an index to an unsigned type, which removes Numba's test for negative ones.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

Function: TypeAlias = Callable[..., Any]
_Function = TypeVar("_Function", bound=Function)

_kernels: list[Function] = []
_inline_functions: list[Function] = []


def kernel(function: _Function) -> _Function:
    """Run `function` as machine code, compiled for exactly the types in its annotations.

    One fixed signature means that no later input can trigger a second compilation.
    """
    _kernels.append(function)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return _machine_code(function)(*arguments)

    return cast(_Function, call)


def inline(function: _Function) -> _Function:
    """Mark a function that only kernels call. It is inlined into them."""
    _inline_functions.append(function)
    return function


@functools.cache
def _machine_code(function: Function) -> Function:
    from tamis.native.compiler import compiled, was_cached

    code: Function = compiled(function, _inline_functions)
    if not was_cached(code):
        # Compile all other imported kernels now, so that the user waits only once.
        for other in tuple(_kernels):
            compiled(other, _inline_functions)
    return code

"""Mark functions for Numba, which is imported only when one of them is first called."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

Function: TypeAlias = Callable[..., Any]
_Function = TypeVar("_Function", bound=Function)

_kernels: list[Function] = []
_steps: list[Function] = []


def kernel(function: _Function) -> _Function:
    """Run `function` as machine code, for exactly the types that its annotations name.

    One fixed signature means that no later input can trigger a second compilation.
    """
    _kernels.append(function)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return _machine_code(function)(*arguments)

    return cast(_Function, call)


def inline(function: _Function) -> _Function:
    """Mark a function that only kernels call. It is compiled into them."""
    _steps.append(function)
    return function


@functools.cache
def _machine_code(function: Function) -> Function:
    from tamis.native.compiler import compiled, was_cached

    code: Function = compiled(function, _steps)
    if not was_cached(code):
        # The rest follow now, so that the user waits once and not in each new command.
        for other in tuple(_kernels):
            compiled(other, _steps)
    return code

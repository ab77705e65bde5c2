"""Compile annotated functions with Numba, once, and keep the result on disk."""

import contextlib
import functools
import inspect
import logging
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin

import numba
import numpy as np
from numba.core import event

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SCALARS = {int: numba.int64, float: numba.float32, bool: numba.boolean}
# Kernels allocate nothing, so they need no reference counting. Leaving it out, with the wrapper
# that only C callers use, makes both the compilation and the inner loops faster.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: _Function) -> _Function:
    """Compile `function` for exactly the types that its annotations name.

    One fixed signature means that no later input can trigger a second compilation.
    """
    compiled = numba.njit(**_OPTIONS)(function)
    # Numba tries the package's folder, then the user's cache. With neither writable it raises,
    # and the kernel is compiled for this process alone.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    with event.install_listener("numba:compile", _Notice()):
        compiled.compile(tuple(_numba_type(p.annotation) for p in parameters))
    compiled.disable_compile()
    return cast(_Function, compiled)


def step(function: _Function) -> _Function:
    """Mark a function that only kernels call. It is compiled into them."""
    return cast(
        _Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
    )


def _numba_type(annotation: Any) -> Any:
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    array, *marks = get_args(annotation) if get_origin(annotation) is Annotated else (annotation,)
    (item,) = get_args(get_args(array)[1])
    dimensions = 2 if "grid" in marks else 1
    return numba.types.Array(
        numba.from_dtype(np.dtype(item)), dimensions, "C", readonly="out" not in marks
    )


class _Notice(event.Listener):  # type: ignore[misc]
    """Explains the wait when a kernel is not in the cache."""

    def on_start(self, _: object) -> None:
        _say_compiling()

    def on_end(self, _: object) -> None:
        pass


@functools.cache
def _say_compiling() -> None:
    logging.getLogger("tamis").warning(
        "Compiling tamis for this machine. This happens once and takes a few seconds."
    )

"""Compile kernels with Numba, once, and keep the machine code on disk.

The cache of `numba_internals` is tried first. If it does not fit the installed Numba, this falls
back to Numba's ordinary cache, which starts more slowly, and failing that to no cache.
"""

import functools
import inspect
import logging
import threading
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from types import FunctionType
from typing import Annotated, Any, get_args, get_origin

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable

from tamis.native import intrinsics, simd

_SCALAR_TYPES = {int: numba.int64, float: numba.float32, bool: numba.boolean}
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}

_COMPILING_ONCE = (
    "Compiling this part of tamis for this machine. That happens once, in a few seconds."
)
_COMPILING_EVERY_TIME = (
    "Compiling tamis, with nowhere to keep the result. "
    "Set NUMBA_CACHE_DIR to a writable folder so that it happens only once."
)

_logger = logging.getLogger("tamis")
_lock = threading.Lock()


def compiled(function: Callable[..., Any], inline_functions: Iterable[Callable[..., Any]]) -> Any:
    """Return the kernel as machine code. It may call any of `inline_functions`."""
    with _lock:
        for inline_function in tuple(inline_functions):
            _register_inline(inline_function)
        return _compile(function)


def was_cached(dispatcher: Any) -> bool:
    """Return whether a result of `compiled` was loaded from disk."""
    return not dispatcher.stats.cache_misses


@functools.cache
def _load_internals() -> Any:
    """Return the module `numba_internals`, or None if it does not fit the installed Numba."""
    try:
        from tamis.native import numba_internals
    except (ImportError, AttributeError) as error:
        _logger.debug("Using Numba's ordinary cache: %r", error)
        return None
    return numba_internals


@functools.cache
def _register_inline(function: Callable[..., Any]) -> None:
    internals = _load_internals()
    private_options = internals.INLINE_OPTIONS if internals else {}
    register_jitable(forceinline=True, **_OPTIONS, **private_options)(function)


@functools.cache
def _compile(function: Callable[..., Any]) -> Any:
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    signature = tuple(_to_numba_type(parameter.annotation) for parameter in parameters)
    with event.install_listener("numba:compile", _CompileNotice(_COMPILING_ONCE)):
        for compile_with_cache in (_compile_with_own_cache, _compile_with_ordinary_cache):
            try:
                return compile_with_cache(function, signature)
            except Exception as error:
                # A changed private interface can raise anything, as can a damaged file or a folder
                # that cannot be written to. An error in the kernel itself is raised again below.
                _logger.debug("%s failed: %r", compile_with_cache.__name__, error)
    with event.install_listener("numba:compile", _CompileNotice(_COMPILING_EVERY_TIME)):
        return numba.njit([signature], **_OPTIONS)(function)


def _compile_with_own_cache(function: Callable[..., Any], signature: tuple[Any, ...]) -> Any:
    internals = _load_internals()
    if internals is None:
        raise ImportError("numba_internals does not fit this Numba.")
    dispatcher = internals.make_dispatcher(function, _fingerprint(function), _OPTIONS)
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def _compile_with_ordinary_cache(function: Callable[..., Any], signature: tuple[Any, ...]) -> Any:
    # Numba names its files after the function. With the fingerprint in the name of a copy, it
    # reads neither outdated code nor the files of the other cache.
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    copy.__qualname__ = f"{function.__qualname__}_{_fingerprint(function):08x}"
    return numba.njit([signature], cache=True, **_OPTIONS)(copy)


def _fingerprint(function: Callable[..., Any]) -> int:
    """Return a checksum of what is compiled into a kernel from outside its own file.

    Numba watches only that file, so it would miss a change to an imported constant or to the SIMD
    operations.
    """
    constants = [
        (name, value) for name, value in function.__globals__.items() if type(value) is int
    ]
    return zlib.crc32(repr(constants).encode(), _shared_code_checksum())


@functools.cache
def _shared_code_checksum() -> int:
    files = __file__, Path(__file__).with_name("numba_internals.py"), intrinsics.__file__
    return zlib.crc32(b"".join(Path(file).read_bytes() for file in (*files, simd.__file__)))


def _to_numba_type(annotation: Any) -> Any:
    """Translate a scalar type, or an array type of `arrays`."""
    if annotation in _SCALAR_TYPES:
        return _SCALAR_TYPES[annotation]
    array_type = annotation
    markers: list[str] = []
    if get_origin(annotation) is Annotated:
        array_type, *markers = get_args(annotation)
    _, dtype = get_args(array_type)
    (item_type,) = get_args(dtype)
    dimensions = 2 if "grid" in markers else 1
    return numba.types.Array(
        numba.from_dtype(np.dtype(item_type)), dimensions, "C", readonly="out" not in markers
    )


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the wait when a kernel is not in the cache."""

    def __init__(self, message: str) -> None:
        self._message = message

    def on_start(self, _: object) -> None:
        _warn_once(self._message)

    def on_end(self, _: object) -> None:
        pass


@functools.cache
def _warn_once(message: str) -> None:
    _logger.warning(message)

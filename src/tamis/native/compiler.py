"""Compile kernels with Numba, once, and keep the result on disk."""

import functools
import inspect
import io
import logging
import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import numba
import numpy as np
from numba.core import caching, event
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from tamis.native import intrinsics, simd
from tamis.native.checksums import file_checksum, read_checked

_SCALARS = {int: numba.int64, float: numba.float32, bool: numba.boolean}

# Kernels allocate nothing, so they need no reference counting. Leaving it out, with the wrapper
# that only C callers use, makes both the compilation and the inner loops faster.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

_ONCE = "Compiling this part of tamis for this machine. That happens once, in a few seconds."
_EVERY_TIME = (
    "Compiling tamis, with nowhere to keep the result. "
    "Set NUMBA_CACHE_DIR to a writable folder so that it happens only once."
)


def compiled(function: Callable[..., Any], steps: Iterable[Callable[..., Any]]) -> Any:
    """`steps` are the functions that it may call."""
    with global_compiler_lock:
        for step in tuple(steps):
            _make_callable(step)
        return _dispatcher(function)


def was_cached(dispatcher: Any) -> bool:
    return not dispatcher.stats.cache_misses


@functools.cache
def _make_callable(step: Callable[..., Any]) -> None:
    register_jitable(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(step)


@functools.cache
def _dispatcher(function: Callable[..., Any]) -> Any:
    dispatcher = numba.njit(**_OPTIONS)(function)
    try:
        dispatcher._cache, notice = _Cache(function), _ONCE
    except RuntimeError:
        # Numba tried the package's folder and then the user's cache, and can write to neither.
        notice = _EVERY_TIME
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    with event.install_listener("numba:compile", _Notice(notice)):
        dispatcher.compile(tuple(_numba_type(p.annotation) for p in parameters))
    dispatcher.disable_compile()
    return dispatcher


def _numba_type(annotation: Any) -> Any:
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    array, *marks = get_args(annotation) if get_origin(annotation) is Annotated else (annotation,)
    (item,) = get_args(get_args(array)[1])
    dimensions = 2 if "grid" in marks else 1
    return numba.types.Array(
        numba.from_dtype(np.dtype(item)), dimensions, "C", readonly="out" not in marks
    )


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's own cache loads the whole compiler, and SciPy, before it reads a kernel.

    That takes half of a short command's time, and kernels that allocate nothing need none of it.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self._cache_path, self._impl.filename_base, stamp)

    def save_overload(self, signature: Any, code: Any) -> None:
        # A full disk costs only the time to compile again.
        with suppress(OSError):
            self._save_overload(signature, code)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """Numba watches only the kernel's own file, but imports are compiled in too."""
        constants = [item for item in self._py_func.__globals__.items() if type(item[1]) is int]
        return *super()._index_key(signature, codegen), _shared_code(), tuple(constants)


class _CheckedFiles(caching.IndexDataCacheFile):  # type: ignore[misc]
    """Numba's index and data files, each with a checksum. Damaged machine code would be run."""

    def _load_index(self) -> Any:
        return super()._load_index() if read_checked(Path(self._index_path)) else {}

    def _load_data(self, name: str) -> Any:
        content = read_checked(Path(self._data_path(name)))
        return pickle.loads(content) if content else None

    @contextmanager
    def _open_for_write(self, path: str) -> Iterator[io.BytesIO]:
        buffer = io.BytesIO()
        yield buffer
        content = buffer.getvalue()
        with super()._open_for_write(path) as file:
            file.write(content + file_checksum(content, Path(path)))


@functools.cache
def _shared_code() -> int:
    files = __file__, intrinsics.__file__, simd.__file__
    return zlib.crc32(b"".join(Path(file).read_bytes() for file in files))


class _Notice(event.Listener):  # type: ignore[misc]
    """Explains the wait when a kernel is not in the cache."""

    def __init__(self, message: str) -> None:
        self._message = message

    def on_start(self, _: object) -> None:
        _say_once(self._message)

    def on_end(self, _: object) -> None:
        pass


@functools.cache
def _say_once(message: str) -> None:
    logging.getLogger("tamis").warning(message)

"""Faster and safer loading of kernels, built on Numba's private interfaces.

Nothing else in tamis depends on those. If a release of Numba changes them, importing this module
or calling `make_dispatcher` raises an error, and `compiler` uses Numba's ordinary cache instead.
"""

import io
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.cpu import CPUTargetOptions

from tamis.native.checksums import file_checksum, read_checked

# Kernels allocate nothing, so they need no reference counting (Numba's "NRT"). Leaving it out, with
# the wrapper that only C callers use, makes both the compilation and the inner loops faster.
KERNEL_OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True}
INLINE_OPTIONS = KERNEL_OPTIONS | {"no_cpython_wrapper": True}

# An override of a method that Numba has renamed would silently never run, and a failure to save
# would show only after a wasted compilation. So these names are checked first.
_EXPECTED_ATTRIBUTES = {
    CPUTargetOptions: tuple(INLINE_OPTIONS),
    FunctionCache: ("_index_key", "load_overload", "save_overload", "_save_overload"),
    IndexDataCacheFile: ("_load_data", "_load_index", "_open_for_write"),
}
for _class, _names in _EXPECTED_ATTRIBUTES.items():
    for _name in _names:
        getattr(_class, _name)


def make_dispatcher(function: Callable[..., Any], fingerprint: int, options: dict[str, Any]) -> Any:
    """Return a Numba dispatcher that has the cache below, and has not yet compiled anything.

    Machine code that was cached under another `fingerprint` is not used.
    """
    dispatcher = numba.njit(**options, **KERNEL_OPTIONS)(function)
    dispatcher._cache = _KernelCache(function, fingerprint)
    if dispatcher.stats.cache_path is None:
        raise AttributeError("Numba's dispatcher no longer keeps its cache in _cache.")
    return dispatcher


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache of one function, with checksums, a wider key and a quicker start."""

    def __init__(self, function: Callable[..., Any], fingerprint: int) -> None:
        super().__init__(function)
        self._fingerprint = fingerprint
        if not isinstance(self._cache_file, IndexDataCacheFile):  # type: ignore[has-type]
            raise TypeError("Numba's cache no longer reads its files through _cache_file.")
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _ChecksummedFiles(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first load its whole compiler, and SciPy. That is half of a short command's
        # time, and kernels that allocate nothing need neither.
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, code: Any) -> None:
        # A full disk should cost only the time to compile again.
        with suppress(OSError):
            self._save_overload(signature, code)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return *super()._index_key(signature, codegen), self._fingerprint


class _ChecksummedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Numba's index and data files, each with a checksum, so that damaged code is never run."""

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

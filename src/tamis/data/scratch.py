"""A temporary file for arrays that do not fit in memory."""

import tempfile
import threading
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from tamis.native.arrays import Array


class ArrayLocation(NamedTuple):
    """Where an array is in a `ScratchFile`, and how to read it back."""

    offset: int
    shape: tuple[int, ...]
    dtype: Any


class ScratchFile:
    """Stores arrays in a file that has no name, so even a killed process leaves nothing behind.

    Use it as a context manager. It is thread-safe.
    """

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._lock = threading.Lock()
        self._size = 0
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def put(self, array: Array, location: ArrayLocation | None = None) -> ArrayLocation:
        """Append an array, or overwrite the array of the same size at `location`."""
        with self._lock:
            if location is None:
                location = ArrayLocation(self._size, array.shape, array.dtype)
                self._size += array.nbytes
            self._file.seek(location.offset)
            self._file.write(np.ascontiguousarray(array).ravel().view(np.uint8).data)
        return location

    def get(self, location: ArrayLocation) -> Array:
        """Read an array back."""
        # A memory map is avoided, because its pages would count towards this process's memory.
        array = np.empty(location.shape, location.dtype)
        with self._lock:
            self._file.seek(location.offset)
            self._file.readinto(array.reshape(-1).view(np.uint8).data)
        return array

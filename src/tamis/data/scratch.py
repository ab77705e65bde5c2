"""A file for what does not fit in memory. It has no name, so even a kill leaves nothing behind."""

import tempfile
import threading
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from tamis.native.arrays import Array


class ArrayLocation(NamedTuple):
    start: int
    shape: tuple[int, ...]
    kind: Any


class ScratchFile:
    """Use it in a `with` block, from any number of threads."""

    def __init__(self, folder: Path | None) -> None:
        self.folder, self._lock, self._end = folder, threading.Lock(), 0
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def put(self, array: Array, over: ArrayLocation | None = None) -> ArrayLocation:
        """`over` is the place of an earlier array of the same size."""
        with self._lock:
            place = over or ArrayLocation(self._end, array.shape, array.dtype)
            self._end += 0 if over else array.nbytes
            self._file.seek(place.start)
            self._file.write(np.ascontiguousarray(array).ravel().view(np.uint8).data)
        return place

    def get(self, place: ArrayLocation) -> Array:
        # Not a memory map, whose pages would count as this process's own.
        array = np.empty(place.shape, place.kind)
        with self._lock:
            self._file.seek(place.start)
            self._file.readinto(array.reshape(-1).view(np.uint8).data)
        return array

"""What no real file goes past, and the checks that refuse one before it fills the memory."""

import io
from typing import Any

from tamis.errors import TamisError

MOST_COLUMNS, MOST_KEYS, DEEPEST = 20_000, 2_000, 50
LONGEST_LINE, LARGEST_DOCUMENT = 100_000_000, 1_000_000_000
# Text packs to a tenth, or a hundredth if rows repeat. Small files may pack as they like.
_MOST_PACKING, _SMALL = 500, 100_000_000


def check_columns(count: int, name: str) -> None:
    if count > MOST_COLUMNS:
        raise TamisError(
            f"{name} has {count:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Keep those that you need."
        )


def check_compression_ratio(packed: int, unpacked: int, name: str) -> None:
    if unpacked > max(_SMALL, _MOST_PACKING * packed):
        raise TamisError(
            f"{name} unpacks to over {_MOST_PACKING} times its size, which real text does not. "
            "Check where it came from."
        )


class Guarded(io.RawIOBase):
    """`file`, refused at a line of over `longest` bytes or when it grows too much on `packed`."""

    def __init__(self, file: Any, packed: Any, longest: int, name: str) -> None:
        self._file, self._packed, self._longest, self._name = file, packed, longest, name
        self._size = self._line = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # A pipe's bytes are passed on as soon as they come.
        size = len(block := self._file.read1(len(buffer)))
        buffer[:size] = block
        end = block.rfind(b"\n")
        end = block.rfind(b"\r") if end < 0 else end
        self._size, self._line = self._size + size, size - end + (self._line if end < 0 else 0) - 1
        if self._packed is not None:
            check_compression_ratio(self._packed.tell(), self._size, self._name)
        if self._line > self._longest:
            raise TamisError(
                f"{self._name} has a line of over {self._longest // 10**6:,} MB. Put each row on a "
                "line of its own."
            )
        return size

"""Size limits that no real file exceeds, checked before a hostile one can fill the memory."""

import io
import zipfile
from typing import Any

from tamis.errors import TamisError

MAX_COLUMNS = 20_000
MAX_JSON_KEYS = 2_000
MAX_JSON_DEPTH = 50
MAX_LINE_BYTES = 100_000_000
MAX_DOCUMENT_BYTES = 1_000_000_000
# Text compresses about tenfold, or a hundredfold if rows repeat.
_MAX_COMPRESSION_RATIO = 500
# Up to this uncompressed size, any ratio is allowed.
_SMALL_FILE_BYTES = 100_000_000


def check_columns(count: int, name: str) -> None:
    """Refuse a table with too many columns."""
    if count > MAX_COLUMNS:
        raise TamisError(
            f"{name} has {count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Keep those that you need."
        )


def check_compression_ratio(compressed_bytes: int, uncompressed_bytes: int, name: str) -> None:
    """Refuse a decompression bomb."""
    if uncompressed_bytes > max(_SMALL_FILE_BYTES, _MAX_COMPRESSION_RATIO * compressed_bytes):
        raise TamisError(
            f"{name} unpacks to over {_MAX_COMPRESSION_RATIO} times its size, which real text does "
            "not. Check where it came from."
        )


def check_zip_size(content: bytes, name: str) -> None:
    """Refuse a ZIP bomb by the sizes that its entries declare, which readers then enforce.

    Anything that is not a valid ZIP file passes, so that its reader can say what is wrong.
    """
    try:
        entries = zipfile.ZipFile(io.BytesIO(content)).infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return
    check_compression_ratio(len(content), sum(entry.file_size for entry in entries), name)


class LimitedReader(io.RawIOBase):
    """Reads from `file`, and refuses a line of more than `max_line_bytes`.

    If `file` decompresses `compressed_file`, passing that too checks the compression ratio.
    """

    def __init__(self, file: Any, compressed_file: Any, max_line_bytes: int, name: str) -> None:
        self._file = file
        self._compressed_file = compressed_file
        self._max_line_bytes = max_line_bytes
        self._name = name
        self._total_bytes = 0
        self._line_bytes = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # `read1` does not wait for a full buffer, so a pipe's bytes are passed on as they arrive.
        block = self._file.read1(len(buffer))
        size = len(block)
        buffer[:size] = block
        self._total_bytes += size
        last_break = block.rfind(b"\n")
        if last_break < 0:
            last_break = block.rfind(b"\r")
        if last_break < 0:
            self._line_bytes += size
        else:
            self._line_bytes = size - last_break - 1
        if self._compressed_file is not None:
            check_compression_ratio(self._compressed_file.tell(), self._total_bytes, self._name)
        if self._line_bytes > self._max_line_bytes:
            raise TamisError(
                f"{self._name} has a line of over {self._max_line_bytes // 10**6:,} MB. Put each "
                "row on a line of its own."
            )
        return size

"""CRC-32 checksums, with which the caches detect damaged entries and files."""

import os
import zlib
from pathlib import Path

_CHECKSUM_BYTES = 4


def checksum(content: bytes, name: bytes) -> bytes:
    """Return the CRC-32 of a name and its content, so that one entry cannot pass for another."""
    return zlib.crc32(content, zlib.crc32(name)).to_bytes(_CHECKSUM_BYTES)


def file_checksum(content: bytes, path: Path) -> bytes:
    """Return the bytes to write after `content`, so that `read_checked` accepts the file."""
    return checksum(content, os.fsencode(path.name))


def read_checked(path: Path) -> bytes | None:
    """Read a file that ends in its `file_checksum`. Return None if it is missing or damaged."""
    try:
        with path.open("rb") as file:
            content = file.read(max(os.fstat(file.fileno()).st_size - _CHECKSUM_BYTES, 0))
            return content if file.read() == file_checksum(content, path) else None
    except OSError:
        return None

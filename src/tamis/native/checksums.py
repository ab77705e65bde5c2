"""Checksums, by which a cache knows that what it reads is what it wrote."""

import os
import zlib
from pathlib import Path

_SIZE = 4


def checksum(content: bytes, name: bytes) -> bytes:
    """CRC-32. With the name in it, one entry does not pass for another."""
    return zlib.crc32(content, zlib.crc32(name)).to_bytes(_SIZE)


def file_checksum(content: bytes, path: Path) -> bytes:
    """What follows the content in a file that `read_checked` will read."""
    return checksum(content, os.fsencode(path.name))


def read_checked(path: Path) -> bytes | None:
    """None if the file is missing or damaged."""
    try:
        with path.open("rb") as file:
            content = file.read(max(os.fstat(file.fileno()).st_size - _SIZE, 0))
            return content if file.read() == file_checksum(content, path) else None
    except OSError:
        return None

"""A file that is being read: how to read it, its bytes and text, and what was noticed."""

import codecs
import gzip
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, cast

import chardet

from tamis.errors import TamisError

BATCH_BYTES = 1_000_000
"""About how much of a file is in memory at a time when it is streamed."""

_LIKELY_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "gb18030", "cp932"),
)
_SAMPLE_BYTES = 65_536


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    """The row of column names, counted from 1; 0 if there is none."""
    expected: tuple[str, ...] = ()
    """Column names that help to find the header."""


@dataclass(frozen=True)
class ProjectRoles:
    """What a project knows of its table, beyond the text columns."""

    columns: dict[str, list[str]]
    """Those of the kinds category and url."""
    positive: str | None
    sample: list[int]
    """The rows that are a random sample of the pile."""
    provisional: dict[int, str]
    """The class of each row that has only a provisional label."""


@dataclass
class Source:
    path: Path | None
    """None for standard input."""
    name: str
    options: ReadOptions
    notes: list[str] = field(default_factory=list)
    share_read: float = 0.0
    spreadsheet: bool = False
    """Whether cells were typed by people, with nothing to keep their spelling even."""
    bare: bool = False
    """Whether the file holds texts alone, with no columns of its own."""
    texts: tuple[str, ...] = ()
    """The text columns, where the format says which they are."""
    project: ProjectRoles | None = None

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The content, unpacked if it is gzip."""
        if self.path is None:
            yield sys.stdin.buffer
            return
        with self.path.open("rb") as file:
            self._file = file
            packed = file.peek(2)[:2] == b"\x1f\x8b"
            yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if packed else file

    @contextmanager
    def text(self, newline: str | None = None) -> Iterator[io.TextIOWrapper]:
        encoding = self.encoding()
        with self.open() as file:
            try:
                yield io.TextIOWrapper(file, encoding, newline=newline)
            except UnicodeError as error:
                raise self.undecodable(error) from None

    def encoding(self) -> str:
        if not hasattr(self, "_encoding"):
            self._encoding = _codec(self.options.encoding or _detect_encoding(self._sample()))
            if not self.options.encoding and not self._encoding.startswith("utf"):
                self.notes.append(
                    f"Read {self.name} as {self._encoding}. If letters look wrong, give --encoding."
                )
        return self._encoding

    def undecodable(self, error: UnicodeError) -> TamisError:
        place = ""
        if isinstance(error, UnicodeDecodeError):
            place = f" near {error.object[max(error.start - 20, 0) : error.end + 5]!r}".replace(
                " b", " ", 1
            )
        return TamisError(
            f"{self.name} is not valid {self.encoding().removesuffix('-sig')} text{place}. "
            "Save it as UTF-8, or name its encoding with --encoding."
        )

    def empty(self) -> TamisError:
        return TamisError(f"{self.name} is empty. Give a file with rows of text.")

    def note_progress(self) -> None:
        if self.path is not None and not self._file.closed:
            self.share_read = self._file.tell() / max(self.path.stat().st_size, 1)

    def _sample(self) -> bytes:
        """The first stretch that can tell encodings apart: plain ASCII is the same in most."""
        with self.open() as file:
            if self.path is None:
                return cast(io.BufferedReader, file).peek()
            first = block = file.read(_SAMPLE_BYTES)
            while block and block.isascii():
                block = file.read(_SAMPLE_BYTES)
            return block + file.read(1_024) if block else first


def _detect_encoding(sample: bytes) -> str:
    found = chardet.detect(
        sample, include_encodings=_LIKELY_ENCODINGS, max_bytes=_SAMPLE_BYTES + 512
    )["encoding"]
    # chardet names none for text that is rich in control characters, such as a coloured log.
    return "utf-8" if found in (None, "ascii") else str(found)


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise TamisError(
            f'There is no encoding "{encoding}". Try utf-8, utf-16 or cp1252.'
        ) from None
    name = codecs.lookup(encoding).name
    return "utf-8-sig" if name == "utf-8" else name

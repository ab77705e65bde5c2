"""A file that is being read: how to read it, its bytes and text, and what was noticed."""

import codecs
import gzip
import io
import shutil
import sys
import tempfile
import weakref
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import IO, Any, AnyStr

from tamis.data.files import AnyPath, import_zstd, missing_file_error, uncompressed_name
from tamis.data.limits import LARGEST_DOCUMENT, LONGEST_LINE, Guarded, check_compression_ratio
from tamis.data.origin import Origin
from tamis.errors import TamisError, WrongEncoding

BATCH_BYTES = 1_000_000
"""About how much of a file is in memory at a time when it is streamed."""

_LIKELY_ENCODINGS = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
    "cp1251",
    "gb18030",
    "cp932",
    "cp949",
    "cp1250",
    "iso8859-2",
    "cp1254",
    "mac-roman",
)
# chardet's confidence was 0.009 or more for every sample that it read rightly. It was below this
# for about half of those that mix encodings or have one that is not listed.
_LEAST_CONFIDENCE = 0.005
# The second is a frame to skip, with which pzstd starts.
_ZSTANDARD = b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"
_SAMPLE_BYTES = 65_536


@dataclass(frozen=True)
class SourceOptions:
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    """The row of column names, counted from 1; 0 if there is none."""
    expected: tuple[str, ...] = ()
    """Column names that help to find the header."""
    streamed: bool = False
    """Whether each batch is let go before the next, so that the file may have any size."""

    @property
    def tabular(self) -> bool:
        """Whether the options say that a text file is a table."""
        return bool(self.separator or self.header_row)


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


@dataclass(frozen=True)
class Gap:
    """A column that one shard lacks."""

    shard: str
    column: str
    others: list[str]
    """The shard's columns that no shard with this column has. One may be it, by another name."""
    usual: bool
    """Whether most rows of the other shards have it. A rare key may be missing from a shard."""


@dataclass
class Source:
    path: Path | None
    """None for standard input, data in memory and `shards`."""
    name: str
    options: SourceOptions
    notes: list[str] = field(default_factory=list)
    fraction_read: float = 0.0
    spreadsheet: bool = False
    """Whether cells were typed by people, with nothing to keep their spelling even."""
    texts_only: bool = False
    """Whether the file holds texts alone, with no columns of its own."""
    text_columns: tuple[str, ...] = ()
    """The text columns, where the format says which they are."""
    subheaders: list[dict[str, str]] = field(default_factory=list)
    """The rows of the header that are below the column names, and so among the table's rows."""
    class_names: dict[str, list[str]] = field(default_factory=dict)
    """For each column that was a Hugging Face `ClassLabel`, the names of its numbers."""
    project: ProjectRoles | None = None
    origin: Origin = field(default_factory=Origin)
    duplicate_headers: dict[str, list[str]] = field(default_factory=dict)
    """For a header that comes several times, the names that its later columns got."""
    ambiguous_columns: list[list[str]] = field(default_factory=list)
    """Each set of columns that share a header, where it is not known which one is meant."""
    gaps: list[Gap] = field(default_factory=list)
    shards: bool = False
    packed: bool = False
    guessed_encoding: str | None = None
    """The one that was detected, unless it is a form of Unicode."""
    spool: "Spool | None" = None
    """For a named pipe, the copy that `path` leads to."""

    @property
    def suffix(self) -> str:
        """In lower case, and without that of gzip or Zstandard."""
        return Path(uncompressed_name(self.name)).suffix

    @contextmanager
    def open(self, longest: int = LONGEST_LINE) -> Iterator["io.BufferedReader[Any]"]:
        """The content, unpacked if it is gzip or Zstandard. No line may be over `longest` bytes."""
        if self.path is None:
            if not hasattr(self, "_input"):
                self._input = io.BufferedReader(Guarded(sys.stdin.buffer, None, longest, self.name))
            yield self._input
            return
        with self.path.open("rb") as file:
            self._file = file
            if file.seekable():
                # On macOS, a path in /dev/fd opens at the place where the last reader stopped.
                file.seek(0)
            mark = file.peek(4)[:4]
            self.packed = mark[:2] == b"\x1f\x8b" or mark in _ZSTANDARD
            if not self.packed:
                yield io.BufferedReader(Guarded(file, None, longest, self.name), _SAMPLE_BYTES)
                return
            content = (
                gzip.GzipFile(fileobj=file) if mark[0] == 0x1F else import_zstd().ZstdFile(file)
            )
            try:
                watched = None if self.options.streamed else file
                guarded = Guarded(content, watched, longest, self.name)
                yield io.BufferedReader(guarded, _SAMPLE_BYTES)
            except (EOFError, zlib.error, gzip.BadGzipFile, import_zstd().ZstdError):
                kind = "gzip" if mark[0] == 0x1F else "Zstandard"
                raise TamisError(
                    f"{self.name} is a damaged or cut-off {kind} file. Fetch it again."
                ) from None

    @contextmanager
    def text(
        self, newline: str | None = None, longest: int = LONGEST_LINE
    ) -> Iterator[io.TextIOWrapper]:
        encoding = self.encoding()
        with self.open(longest) as file:
            text = io.TextIOWrapper(file, encoding, newline=newline)
            text._CHUNK_SIZE = _SAMPLE_BYTES  # type: ignore[attr-defined]
            try:
                yield text
            except UnicodeError as error:
                # A second pass finds the line, which the wrapper does not count.
                deque(self.decoded_blocks(self.decoder(), longest) if self.path else (), 0)
                raise self._undecodable(error, None) from None

    def decoder(self) -> io.IncrementalNewlineDecoder:
        """It gives a line feed for each kind of line break."""
        return io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(self.encoding())(), True)

    def decoded_blocks(self, decoder: Any, longest: int = LONGEST_LINE) -> Iterator[str]:
        """The text as it arrives."""
        line, ended = 1, False
        with self.open(longest) as file:
            while not ended:
                block, state = file.read1(BATCH_BYTES), decoder.getstate()
                ended = not block
                try:
                    text = decoder.decode(block, final=ended)
                except UnicodeError as error:
                    decoder.setstate(state)
                    raise self._undecodable(error, line + _valid_lines(block, decoder)) from None
                self.note_progress()
                line += text.count("\n")
                yield text

    def whole(self, file: IO[AnyStr]) -> AnyStr:
        """All of a format that cannot be read in parts."""
        parts = [file.read(BATCH_BYTES)]
        while part := file.read(BATCH_BYTES):
            parts.append(part)
            check_compression_ratio(
                self._file.tell(), size := (len(parts) - 1) * BATCH_BYTES, self.name
            )
            if size >= LARGEST_DOCUMENT:
                raise TamisError(
                    f"{self.name} is over 1 GB, and must be read whole. Save it as plain Parquet, "
                    "CSV or JSON Lines."
                )
        return part.join(parts)

    def encoding(self) -> str:
        if not hasattr(self, "_encoding"):
            name = self.options.encoding or _detect_encoding(self._sample(), self.name)
            self._encoding = _codec(name)
            if not self.options.encoding and not self._encoding.startswith("utf"):
                self.guessed_encoding = self._encoding
                self.notes.append(
                    f"Read {self.name} as {self._encoding}. If letters look wrong, give --encoding."
                )
        return self._encoding

    def _undecodable(self, error: UnicodeError, line: int | None) -> TamisError:
        place = ""
        if isinstance(error, UnicodeDecodeError):
            place = f" near {error.object[max(error.start - 20, 0) : error.end + 5]!r}".replace(
                " b", " ", 1
            )
        what = self.name if line is None else f"Line {line:,} of {self.name}"
        return WrongEncoding(
            f"{what} is not valid {self.encoding().removesuffix('-sig')} text{place}.",
            "Save it as UTF-8, or name its encoding with --encoding.",
        )

    def empty(self) -> TamisError:
        return TamisError(f"{self.name} is empty. Give a file with rows of text.")

    @property
    def stride(self) -> int:
        """Times the usual batch. Larger ones keep the cores of a long job busier."""
        return 4 if self.options.streamed else 1

    def note_progress(self) -> None:
        if self.path is not None and not self._file.closed and self._file.seekable():
            self.fraction_read = self._file.tell() / max(self.path.stat().st_size, 1)

    def _sample(self) -> bytes:
        """The first stretch that can tell encodings apart: plain ASCII is the same in most."""
        with self.open(LARGEST_DOCUMENT if self.path else LONGEST_LINE) as file:
            if self.path is None:
                return file.peek()
            first = block = file.read(_SAMPLE_BYTES)
            while block and block.isascii():
                block = file.read(_SAMPLE_BYTES)
            return block + file.read(1_024) if block else first


class Spool:
    """A copy of a pipe, since most formats are read more than once. It has no name on the disk."""

    def __init__(self, pipe: Path) -> None:
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, copy.close)
        with pipe.open("rb") as file:
            shutil.copyfileobj(file, copy)
        copy.flush()
        self.path = Path(f"/dev/fd/{copy.fileno()}")


def is_pipe(name: object) -> bool:
    """Whether it is a named pipe, or `/dev/stdin` on a pipe or a terminal."""
    if not isinstance(name, str | PathLike):
        return False
    path = Path(name).expanduser()
    return path.is_fifo() or (path == Path("/dev/stdin") and path.is_char_device())


def source_of(name: AnyPath, options: SourceOptions) -> Source:
    """For a file, a folder, a named pipe, or `-` for standard input."""
    if name == "-":
        return Source(None, "Standard input", options)
    path = Path(name).expanduser()
    if is_pipe(path):
        spool = Spool(path)
        return Source(spool.path, str(name), options, spool=spool)
    if not path.exists():
        raise missing_file_error(name)
    if not (path.is_file() or path.is_dir()):
        raise TamisError(f"{name} is a device or a socket. Give a file, a folder or a pipe.")
    return Source(path, str(name), options)


def _valid_lines(block: bytes, decoder: Any) -> int:
    """How many lines end before the first byte that cannot be decoded."""
    lines = 0
    with suppress(UnicodeError):
        for place in range(len(block)):
            lines += decoder.decode(block[place : place + 1]).count("\n")
    return lines


def _detect_encoding(sample: bytes, name: str) -> str:
    # chardet takes the colour codes of a terminal for a sign of Windows-1252. UTF-16 has NULs.
    if sample.isascii() and b"\0" not in sample:
        return "utf-8"
    import chardet

    found = chardet.detect(
        sample, include_encodings=_LIKELY_ENCODINGS, max_bytes=_SAMPLE_BYTES + 512
    )
    # chardet names none for text that is rich in control characters, such as a coloured log.
    if found["encoding"] in (None, "ascii"):
        return "utf-8"
    if found["confidence"] < _LEAST_CONFIDENCE:
        raise WrongEncoding(
            f"{name} is in an unknown encoding, or mixes several.",
            "Name it with --encoding, such as cp1252. With --encoding utf-8, tamis names the "
            "first line that is not UTF-8.",
        )
    return str(found["encoding"])


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise TamisError(
            f'There is no encoding "{encoding}". Try utf-8, utf-16 or cp1252.'
        ) from None
    name = codecs.lookup(encoding).name
    return "utf-8-sig" if name == "utf-8" else name

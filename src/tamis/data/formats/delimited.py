"""Read and write CSV and TSV. Every cell is read as the string that was typed."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

import polars as pl

from tamis.data.cells import cast_to_text, with_safe_name
from tamis.data.formats.csv_records import ONE_COLUMN, RowParser
from tamis.data.formats.registry import BY_SUFFIX
from tamis.data.formats.sample import Sample, sample_lines
from tamis.data.formula_guard import escape_formulas, unescape_formulas
from tamis.data.header import SAMPLE_ROWS, Header, find_header, name_columns
from tamis.data.limits import check_columns
from tamis.data.source import BATCH_BYTES, Source
from tamis.errors import TamisError, plural, shorten

_SEPARATORS = ",;\t|"
_DEFAULT_SEPARATORS = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".psv": "|"}
# Excel's way to declare the separator on the first line.
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE)
# The regular expression that validates a block for Polars grows with the number of columns.
_MAX_FAST_PATH_COLUMNS = 100
_MAX_BATCH_SCALE = 16
# The consistency that a table needs: in general, if its first line is a header, and if neither
# the file's suffix nor a known column name says that it is a table.
_MIN_CONSISTENCY = 0.8
_MIN_CONSISTENCY_WITH_HEADER = 0.3
_MIN_CONSISTENCY_WITHOUT_HINTS = 0.95


class Layout(NamedTuple):
    """How the start of a file parses with one separator."""

    separator: str
    header: Header
    body: list[list[str]]
    """The first rows of data."""
    consistency: float
    """The share of those rows that are as wide as the header."""
    is_table: bool
    """Whether it has several columns, consistently enough."""


def is_delimited(sample: Sample) -> bool:
    """Return whether a file is CSV or TSV, by its suffix, the options or its content."""
    source = sample.source
    if source.suffix in (*_DEFAULT_SEPARATORS, ".xls", ".xlsx") or source.options.implies_table:
        return True
    if source.suffix in BY_SUFFIX:
        return False
    # With any other suffix, the content decides. Excel saves "Unicode text" as TSV named .txt.
    layout = _detect_layout(source)
    header, body = layout.header, layout.body
    if layout.separator == ONE_COLUMN or layout.consistency <= _MIN_CONSISTENCY:
        return False
    if header.known_names:
        return True
    if layout.consistency <= _MIN_CONSISTENCY_WITHOUT_HINTS or len(body) < 2:
        return False
    if layout.separator == "\t":
        return True
    # In prose a space follows each comma, and the first line looks like any other.
    first_rows = (header.cells or body[0], *body[:20])
    if any(cell.startswith(" ") for row in first_rows for cell in row):
        return False
    has_phrases = any(cell.count(" ") > 1 for row in body for cell in row)
    return (bool(header.cells) and has_phrases) or not source.suffix


def read_delimited(source: Source) -> Iterator[pl.DataFrame]:
    """Read CSV or TSV in batches, detecting the separator and the header."""
    layout = _detect_layout(source)
    if layout.separator != ONE_COLUMN:
        source.origin = replace(source.origin, separator=layout.separator)
    return unescape_formulas(_read_batches(source, layout))


def write_delimited(
    frames: Iterable[pl.DataFrame],
    file: BinaryIO,
    separator: str = ",",
    *,
    raw: bool = False,
    group_headers: Mapping[str, str] | None = None,
) -> None:
    """Write CSV, escaping formulas unless it is `raw`. `group_headers` go above the header."""

    def write(frame: pl.DataFrame) -> None:
        buffer = io.BytesIO()
        _prepare_cells(frame, raw).write_csv(buffer, include_header=False, separator=separator)
        file.write(buffer.getbuffer())

    for index, frame in enumerate(frames):
        if index == 0:
            if group_headers:
                write(pl.DataFrame({name: [group_headers.get(name)] for name in frame.columns}))
            # The header is written as a row, so that formulas in it are escaped too.
            write(pl.DataFrame({name: [name] for name in frame.columns}))
        write(frame)
        file.flush()


def write_tsv(frames: Iterable[pl.DataFrame], file: BinaryIO, **options: Any) -> None:
    """Write TSV, with the options of `write_delimited`."""
    write_delimited(frames, file, "\t", **options)


def _detect_layout(source: Source) -> Layout:
    with source.open_text(newline="") as text:
        head = sample_lines(text)
    must_be_table = source.suffix in BY_SUFFIX or source.options.implies_table
    if must_be_table and len(head) < SAMPLE_ROWS and not "".join(head).strip(",;|\t\r\n "):
        raise source.empty_error()
    return _choose_layout(source, head, _DEFAULT_SEPARATORS.get(source.suffix, "\t"))


def _choose_layout(source: Source, head: list[str], default_separator: str) -> Layout:
    """Try each separator on `head`, the first lines, and return the layout most like a table.

    A sniffer that knows nothing of headers would be misled by title rows and by commas in prose.
    """
    explicit_separator = _find_explicit_separator(source, head)
    if explicit_separator:
        return _parse_layout(source, head, explicit_separator, is_expected=True)
    text = "".join(head)
    separators = [separator for separator in _SEPARATORS if separator in text]
    separators.sort(key=lambda separator: separator != default_separator)
    layouts = []
    for separator in [*separators, ONE_COLUMN]:
        is_default = separator == default_separator
        layout = _parse_layout(source, head, separator, is_expected=is_default)
        starts_with_known_names = layout.header.known_names and layout.header.data_start == 1
        if is_default and layout.is_table and starts_with_known_names and layout.consistency == 1:
            return layout
        if layout.is_table or separator == ONE_COLUMN:
            layouts.append(layout)

    def rank(layout: Layout) -> tuple[float, ...]:
        return (
            layout.header.known_names,
            layout.is_table,
            round(layout.consistency, 1),
            bool(layout.header.cells),
            -layout.header.data_start,
            layout.separator == default_separator,
        )

    return max(layouts, key=rank)


def _find_explicit_separator(source: Source, head: list[str]) -> str | None:
    """Return the separator that the user gave, or that a `sep=` line declares."""
    declaration = _SEPARATOR_LINE.match(head[0]) if head else None
    separator = source.options.separator or (declaration[1] if declaration else None)
    if separator in ("tab", "\\t"):
        return "\t"
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise TamisError(f'The separator "{separator}" cannot be used. Give one character, or tab.')
    return separator


def _parse_layout(source: Source, head: list[str], separator: str, *, is_expected: bool) -> Layout:
    grid = list(RowParser(head, (), separator, source.name))
    grid_widths = {len(row) for row in grid if row}
    if is_expected and len(grid_widths) == 1:
        # Refuse a huge table before the search for its header, which would be slow.
        check_columns(max(grid_widths), source.name)
    header = find_header(grid, source.options)
    body = grid[header.data_start :]
    widths = [len(row) for row in body if any(row)]
    width = len(header.cells) or next(iter(widths), 0)
    consistency = widths.count(width) / len(widths) if widths else 1.0
    starts_with_header = bool(header.cells) and header.data_start == 1
    min_consistency = _MIN_CONSISTENCY_WITH_HEADER if starts_with_header else _MIN_CONSISTENCY
    is_table = width > 1 and (consistency > min_consistency or header.known_names > 0)
    return Layout(separator, header, body, consistency, is_table)


def _read_batches(source: Source, layout: Layout) -> Iterator[pl.DataFrame]:
    source.spreadsheet = True
    names = name_columns(layout.header, layout.body, source)
    width = max(len(layout.header.cells), max(names) + 1)
    with source.open_text(newline="") as text:
        parser = RowParser(sample_lines(text), text, layout.separator, source.name)
        # Skip the titles and the header. The rest of the sample starts the first block.
        list(islice(parser, layout.header.data_start))
        parser.width = width
        block = "".join(parser.pending)
        parser.pending.clear()
        yield _build_frame([], names)
        # Every batch has a fixed cost for each column, so wide tables get larger batches.
        block_size = BATCH_BYTES * min(source.batch_scale + width // 20, _MAX_BATCH_SCALE)
        while block := _extend_to_row_end(block + text.read(block_size), text):
            frame = _parse_with_polars(block, parser, names)
            if frame is None:
                parser.pending.extend(io.StringIO(block, newline=""))
                rows = [_fit_to_header(row, names, parser) for row in parser]
                # Read ahead, to learn whether this was the last block.
                block = text.read(1)
                # Blank lines count as rows, except at the end of a table with several columns.
                if not block and len(names) > 1:
                    _drop_trailing_blank_rows(rows)
                frame = _build_frame(rows, names)
            else:
                parser.line_number += block.count("\n")
                block = ""
            source.update_progress()
            yield frame.select(pl.all().replace("", None))
    if parser.first_stray_quote_line is not None:
        source.notes.append(
            f"Kept the quote on line {parser.first_stray_quote_line:,} of {source.name} as typed, "
            "since whole rows lie between it and the next."
        )


def _extend_to_row_end(block: str, text: io.TextIOWrapper) -> str:
    """Extend a block to the end of its last line, and on to a closing quote if one is near."""
    parts = [block + text.readline()]
    quote_count = parts[0].count('"')
    while quote_count % 2 and len(parts) < SAMPLE_ROWS and (line := text.readline()):
        parts.append(line)
        quote_count += line.count('"')
    return "".join(parts)


def _parse_with_polars(block: str, parser: RowParser, names: dict[int, str]) -> pl.DataFrame | None:
    """Parse a block on the fast path, or return None if it needs `RowParser`.

    Polars is several times faster, but is safe only for strict RFC 4180.
    """
    separator = parser.separator
    if not separator.isascii() or parser.has_space_after_separator:
        return None
    if len(names) != parser.width or not 1 < len(names) <= _MAX_FAST_PATH_COLUMNS:
        return None
    last_line = block[block.rfind("\n", 0, -1) + 1 :]
    if not last_line.replace(separator, "").strip():
        return None
    if not _is_strict_csv(block, separator, len(names)):
        return None
    # A dummy header keeps Polars from mistaking the first bytes for those of a compressed file.
    data = (separator.join("x" * len(names)) + "\n" + block).encode()
    schema = dict.fromkeys(names.values(), pl.String)
    frame = pl.read_csv(data, has_header=False, separator=separator, schema=schema)[1:]
    has_multiline_cells = frame.height < block.count("\n", 0, -1) + 1
    if has_multiline_cells and _has_merged_rows(frame, parser):
        return None
    return frame


def _is_strict_csv(block: str, separator: str, width: int) -> bool:
    sep = _escape_for_regex(separator)
    quoted_char = r'[^"\t]' if separator == "\t" else '[^"]'
    cell = rf'(?:"(?:{quoted_char}|"")*"|[^"\r\n{sep}]*)'
    row = rf"{cell}(?:{sep}{cell}){{{width - 1}}}"
    return bool(pl.Series([block]).str.contains(rf"\A(?:{row}\r?\n)*(?:{row})?\z").item())


def _has_merged_rows(frame: pl.DataFrame, parser: RowParser) -> bool:
    """Return whether any multi-line cell is really several rows between two stray quotes.

    A regular expression finds the few cells whose lines have as many separators as rows would.
    """
    sep = _escape_for_regex(parser.separator)

    def line_pattern(separator_count: int) -> str:
        return rf"[^\n{sep}]*(?:{sep}[^\n{sep}]*){{{separator_count}}}"

    for index, column in enumerate(frame):
        is_multiline = with_safe_name(column).str.contains("\n", literal=True)
        if not is_multiline.any():
            continue
        first = line_pattern(frame.width - 1 - index)
        middle = line_pattern(frame.width - 1)
        last = line_pattern(index)
        cell = pl.nth(index).str
        looks_like_rows = cell.contains(rf"\A{first}\n(?:{middle}\n|\s*\n)*{last}\z")
        # This leaves out letters that start with "Dear Ann,".
        has_unspaced_separator = cell.contains(rf"{sep}[^\s{sep}]")
        suspects = frame.filter(is_multiline).filter(looks_like_rows & has_unspaced_separator)
        for cells in suspects.rows():
            row = [value or "" for value in cells]
            if parser.has_merged_rows(row, parser.separator.join(row).split("\n")):
                return True
    return False


def _escape_for_regex(separator: str) -> str:
    return f"\\x{ord(separator):02x}"


def _fit_to_header(row: list[str], names: dict[int, str], parser: RowParser) -> list[str]:
    """Return a cell for each named column. A value in any other column is an error."""
    if len(row) == len(names) == parser.width:
        return row
    for index, cell in enumerate(row):
        if index not in names and cell.strip():
            raise TamisError(
                f'Line {parser.line_number:,} of {parser.file_name} has "{shorten(cell, 30)}" '
                f"outside the {plural(len(names), 'column')} of the header. Put quotes around "
                "text that holds the separator, or give the column a name."
            )
    return [row[index] if index < len(row) else "" for index in names]


def _drop_trailing_blank_rows(rows: list[list[str]]) -> None:
    while rows and not "".join(rows[-1]).strip():
        rows.pop()


def _build_frame(rows: list[list[str]], names: dict[int, str]) -> pl.DataFrame:
    columns = {name: [row[index] for row in rows] for index, name in enumerate(names.values())}
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))


def _prepare_cells(frame: pl.DataFrame, raw: bool) -> pl.DataFrame:
    frame = cast_to_text(frame, lambda dtype: dtype.is_numeric())
    # Polars would write an empty string as a pair of quotes.
    frame = frame.with_columns(pl.col(pl.String).replace("", None))
    return frame if raw else escape_formulas(frame)

"""CSV and TSV, as people save them. Every cell stays the string that was typed."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

import polars as pl

from tamis.data.cells import cast_to_text
from tamis.data.formats.csv_records import ONE_COLUMN, Records
from tamis.data.formats.registry import BY_SUFFIX
from tamis.data.formats.sample import Sample, sample_lines
from tamis.data.formula_guard import with_guards, without_guards
from tamis.data.header import SAMPLE_ROWS, Header, find_header, name_columns
from tamis.data.limits import check_columns
from tamis.data.source import BATCH_BYTES, Source
from tamis.errors import TamisError, counted, shortened

_SEPARATORS = ",;\t|"
_USUAL_SEPARATORS = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".psv": "|"}
# The pattern that checks a block grows with the number of columns.
_MOST_REGULAR_COLUMNS = 100
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE)


class Layout(NamedTuple):
    separator: str
    header: Header
    body: list[list[str]]
    """The first rows of data."""
    even: float
    """The share of those that are as wide as the header."""


def is_delimited(sample: Sample) -> bool:
    source = sample.source
    if source.suffix in (*_USUAL_SEPARATORS, ".xls", ".xlsx") or source.options.tabular:
        return True
    if source.suffix in BY_SUFFIX:
        return False
    # Under another name, a table must show itself: Excel saves "Unicode text" as tabs in a .txt.
    separator, header, body, even = _layout_of(source)
    if separator == ONE_COLUMN or even <= 0.8:
        return False
    if header.known or (separator == "\t" and even > 0.95 and len(body) > 1):
        return True
    # In prose a space follows a comma, and the first line has nothing to set it apart.
    first = header.cells or next(iter(body), [])
    unspaced = not any(cell.startswith(" ") for row in (first, *body[:20]) for cell in row)
    wordy = any(cell.count(" ") > 1 for row in body for cell in row)
    shown = (bool(header.cells) and wordy) or not source.suffix
    return shown and unspaced and even > 0.95 and len(body) > 1


def _layout_of(source: Source) -> Layout:
    with source.text(newline="") as text:
        head = sample_lines(text)
    tabular = source.suffix in BY_SUFFIX or source.options.tabular
    if tabular and len(head) < SAMPLE_ROWS and not "".join(head).strip(",;|\t\r\n "):
        raise source.empty()
    return find_layout(source, head, _USUAL_SEPARATORS.get(source.suffix, "\t"))


def find_layout(source: Source, head: list[str], usual: str) -> Layout:
    """The separator under which `head` is most like a table, and the header under it.

    A sniffer that knows nothing of headers is misled by title rows and by commas in prose.
    """
    declared = _SEPARATOR_LINE.match(head[0]) if head else None
    given = source.options.separator or (declared[1] if declared else None)
    given = "\t" if given in ("tab", "\\t") else given
    if given is not None and (len(given) != 1 or given in '"\r\n'):
        raise TamisError(f'The separator "{given}" cannot be used. Give one character, or tab.')
    everything = "".join(head)
    present = sorted(
        (one for one in _SEPARATORS if one in everything), key=lambda one: one != usual
    )
    ranked = []
    for separator in [given] if given else [*present, ONE_COLUMN]:
        grid = list(Records(head, (), separator, source.name))
        if len(sizes := set(map(len, filter(None, grid)))) == 1 and separator in (given, usual):
            check_columns(max(sizes), source.name)
        header = find_header(grid, source.options)
        body = grid[header.start :]
        widths = [len(row) for row in body if any(row)]
        width = len(header.cells) or next(iter(widths), 0)
        even = widths.count(width) / len(widths) if widths else 1.0
        table = width > 1 and (
            even > (0.3 if header.cells and header.start == 1 else 0.8) or header.known > 0
        )
        if table and header.known and header.start == 1 and even == 1 and separator == usual:
            return Layout(separator, header, body, even)
        if table or given or separator == ONE_COLUMN:
            rank = (
                header.known,
                table,
                round(even, 1),
                bool(header.cells),
                -header.start,
                separator == usual,
            )
            ranked.append((rank, Layout(separator, header, body, even)))
    return max(ranked, key=lambda pair: pair[0])[1]


def read_delimited(source: Source) -> Iterator[pl.DataFrame]:
    return without_guards(_read_blocks(source, _layout_of(source)))


def _read_blocks(source: Source, layout: Layout) -> Iterator[pl.DataFrame]:
    source.spreadsheet = True
    names = name_columns(layout.header, layout.body, source)
    width = max(len(layout.header.cells), max(names) + 1)
    with source.text(newline="") as text:
        records = Records(sample_lines(text), text, layout.separator, source.name)
        list(islice(records, layout.header.start))
        records.width = width
        block = "".join(records.pending)
        records.pending.clear()
        yield _frame([], names)
        # Every batch has a fixed cost for each column, so wide tables take larger ones.
        size = BATCH_BYTES * min(source.stride + width // 20, 16)
        while block := _whole_lines(block + text.read(size), text):
            frame = _read_regular(block, records, names)
            if frame is None:
                records.pending.extend(io.StringIO(block, newline=""))
                rows = [_fitted(row, names, records) for row in records]
                block = text.read(1)
                # Empty lines keep their place, except after the last row of several columns.
                while not block and rows and len(names) > 1 and not "".join(rows[-1]).strip():
                    rows.pop()
                frame = _frame(rows, names)
            else:
                records.line += block.count("\n")
                block = ""
            source.note_progress()
            yield frame.select(pl.all().replace("", None))
    if records.strays is not None:
        source.notes.append(
            f"Kept the quote on line {records.strays:,} of {source.name} as typed, since whole "
            "rows lie between it and the next."
        )


def _whole_lines(block: str, text: io.TextIOWrapper) -> str:
    """Extend `block` to the end of a line and, if that is near, of a quoted cell."""
    parts = [block + text.readline()]
    quotes = parts[0].count('"')
    while quotes % 2 and len(parts) < SAMPLE_ROWS and (line := text.readline()):
        parts.append(line)
        quotes += line.count('"')
    return "".join(parts)


def _read_regular(block: str, records: Records, names: dict[int, str]) -> pl.DataFrame | None:
    """Polars is several times faster than `Records`, but is safe only with strict RFC 4180."""
    plain = records.separator.isascii() and not records.spaced and len(names) == records.width
    if not (plain and 1 < len(names) <= _MOST_REGULAR_COLUMNS):
        return None
    mark = f"\\x{ord(records.separator):02x}"
    inside = r'[^"\t]' if records.separator == "\t" else '[^"]'
    cell = rf'(?:"(?:{inside}|"")*"|[^"\r\n{mark}]*)'
    row = rf"{cell}(?:{mark}{cell}){{{len(names) - 1}}}"
    last = block[block.rfind("\n", 0, -1) + 1 :]
    if not last.replace(records.separator, "").strip():
        return None
    if not pl.Series([block]).str.contains(rf"\A(?:{row}\r?\n)*(?:{row})?\z").item():
        return None
    # A header of its own keeps Polars from taking the first bytes for a compressed file's mark.
    data = (records.separator.join("x" * len(names)) + "\n" + block).encode()
    schema = dict.fromkeys(names.values(), pl.String)
    frame = pl.read_csv(data, has_header=False, separator=records.separator, schema=schema)[1:]
    several_lines = frame.height < block.count("\n", 0, -1) + 1
    return None if several_lines and _has_swallowed_rows(frame, records, mark) else frame


def _has_swallowed_rows(frame: pl.DataFrame, records: Records, mark: str) -> bool:
    """A pattern finds the few cells whose lines all have as many separators as rows do."""
    part, last = rf"[^\n{mark}]*", frame.width - 1
    for place, name in enumerate(frame.columns):
        counts = last - place, last, place
        first, middle, final = (f"{part}(?:{mark}{part}){{{count}}}" for count in counts)
        cell = pl.nth(place).str
        even = cell.contains(rf"\A{first}\n(?:{middle}\n|\s*\n)*{final}\z")
        # This leaves out letters that start with "Dear Ann,".
        unspaced = cell.contains(rf"{mark}[^\s{mark}]")
        spans = frame[name].rename("").str.contains("\n", literal=True)
        for cells in frame.filter(spans).filter(even & unspaced).rows() if spans.any() else ():
            row = [one or "" for one in cells]
            if records.has_swallowed_rows(row, records.separator.join(row).split("\n")):
                return True
    return False


def _fitted(row: list[str], names: dict[int, str], records: Records) -> list[str]:
    if len(row) == len(names) == records.width:
        return row
    for place, cell in enumerate(row):
        if place not in names and cell.strip():
            raise TamisError(
                f'Line {records.line:,} of {records.name} has "{shortened(cell, 30)}" outside the '
                f"{counted(len(names), 'column')} of the header. Put quotes around text that holds "
                "the separator, or give the column a name."
            )
    return [row[place] if place < len(row) else "" for place in names]


def _frame(rows: list[list[str]], names: dict[int, str]) -> pl.DataFrame:
    columns = {name: [row[place] for row in rows] for place, name in enumerate(names.values())}
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))


def write_delimited(
    frames: Iterable[pl.DataFrame],
    file: BinaryIO,
    separator: str = ",",
    *,
    raw: bool = False,
    above: Mapping[str, str] | None = None,
) -> None:
    def write(frame: pl.DataFrame) -> None:
        _cells(frame, raw).write_csv(
            part := io.BytesIO(), include_header=False, separator=separator
        )
        file.write(part.getbuffer())

    for number, frame in enumerate(frames):
        if not number:
            if above:
                write(pl.DataFrame({name: [above.get(name)] for name in frame.columns}))
            write(pl.DataFrame({name: [name] for name in frame.columns}))
        write(frame)
        file.flush()


def write_tsv(frames: Iterable[pl.DataFrame], file: BinaryIO, **options: Any) -> None:
    write_delimited(frames, file, "\t", **options)


def _cells(frame: pl.DataFrame, raw: bool) -> pl.DataFrame:
    text = pl.col(pl.String)
    frame = cast_to_text(frame, lambda kind: kind.is_numeric()).with_columns(text.replace("", None))
    return frame if raw else with_guards(frame)

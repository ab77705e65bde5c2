"""Every file format, declared once. Detection, reading, writing and help texts derive from this.

To add a format, write a module in this package and add one entry to `FORMATS`. Entries name their
functions as `module:function`, so that a module is imported only when it is needed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, cast


@dataclass(frozen=True)
class Format:
    """A file format, and the functions that handle it."""

    name: str
    """What help texts and messages call it."""
    suffixes: tuple[str, ...] = ()
    """An input with one of these is in this format, unless its content shows another."""
    read: str | None = None
    """Takes a `Source`, and yields at least one frame. All frames have the same schema."""
    recognise: str | None = None
    """Takes a `Sample`, and returns whether the content is in this format, whatever its name."""
    magic: tuple[bytes, ...] = ()
    """The first bytes of a binary format."""
    in_container: bool = False
    """Whether it is stored as XML or ZIP. Then `recognise` is asked before those are refused."""
    options: tuple[str, ...] = ("encoding",)
    """Which of `encoding`, `separator`, `sheet` and `header_row` the reader uses."""
    has_sheets: str | None = None
    """Takes a `Source`, and returns whether `sheet` also applies to this particular file."""
    write: str | None = None
    """Takes an iterable of frames, a binary file, and its `write_options` as keywords."""
    write_options: tuple[str, ...] = ()
    """Which of `raw`, `styles`, `group_headers` and `sheet` the writer takes."""
    output_suffixes: tuple[str, ...] = ()
    """An output with one of these is written in this format."""
    supports_lists: bool = True
    """Whether a cell can hold a list."""
    supports_objects: bool = False
    """Whether a cell can hold an object with named values."""
    holds_references: bool = False
    """Whether the rows are bibliographic references, with the column names of RIS."""
    extract_text: str | None = None
    """For a document in a folder: takes its `Source`, and returns its text."""


def load_function(name: str | None) -> Callable[..., Any]:
    """Import the function that a field of a `Format` names."""
    module, _, attribute = cast(str, name).partition(":")
    function = getattr(import_module(f"tamis.data.formats.{module}"), attribute)
    return cast(Callable[..., Any], function)


_DELIMITED: dict[str, Any] = {
    "read": "delimited:read_delimited",
    "options": ("encoding", "separator", "header_row"),
    "write_options": ("raw", "group_headers"),
    "supports_lists": False,
}
LINES = Format("plain lines", read="lines:read_lines")
FOLDER = Format("a folder of documents", read="folder:read_folder")

# Order matters: a file gets the first format that recognises its content.
FORMATS = (
    Format(
        "Excel",
        (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
        "excel:read_excel",
        magic=(b"PK\x03\x04", b"\xd0\xcf\x11\xe0"),
        options=("sheet", "header_row"),
        write="xlsx_writer:write_workbook",
        write_options=("styles", "group_headers", "sheet"),
        output_suffixes=(".xlsx",),
        supports_lists=False,
    ),
    Format(
        "Parquet",
        (".parquet", ".pq"),
        "parquet:read_parquet",
        magic=(b"PAR1\x15", b"PAR1\x00"),
        options=(),
        write="parquet:write_parquet",
        output_suffixes=(".parquet",),
        supports_objects=True,
    ),
    Format("Label Studio", (), "label_studio:read_json", "label_studio:is_json"),
    Format("Label Studio", (), "label_studio:read_csv", "label_studio:is_csv"),
    Format("Prodigy", (), "prodigy:read_prodigy", "prodigy:is_prodigy"),
    Format("doccano", (), "doccano:read_json", "doccano:is_json"),
    Format("doccano", (), "doccano:read_csv", "doccano:is_csv"),
    Format(
        "JSON",
        (".json",),
        "json_rows:read_json_table",
        "sample:is_json",
        has_sheets="json_rows:has_row_lists",
        write="json_rows:write_json",
        output_suffixes=(".json",),
        supports_objects=True,
    ),
    Format(
        "JSON Lines",
        (".jsonl", ".ndjson"),
        "json_rows:read_json_table",
        write="json_rows:write_json_lines",
        output_suffixes=(".jsonl", ".ndjson"),
        supports_objects=True,
    ),
    Format(
        "MEDLINE", (".nbib",), "medline:read_medline", "medline:is_medline", holds_references=True
    ),
    Format(
        "RIS",
        (".ris",),
        "ris:read_ris",
        "ris:is_ris",
        write="ris:write_ris",
        output_suffixes=(".ris",),
        holds_references=True,
    ),
    Format(
        "Web of Science",
        (".ciw", ".isi"),
        "web_of_science:read_web_of_science",
        "web_of_science:is_web_of_science",
        holds_references=True,
    ),
    Format(
        "BibTeX",
        (".bib", ".bibtex"),
        "bibtex:read_bibtex",
        "bibtex:is_bibtex",
        holds_references=True,
    ),
    Format(
        "e-mail",
        (".eml",),
        "mail:read_mail",
        "mail:is_mail",
        options=(),
        extract_text="mail:extract_text",
    ),
    Format("fastText", (), "lines:read_fasttext", "lines:is_fasttext"),
    Format(
        "CSV",
        (".csv", ".psv"),
        recognise="delimited:is_delimited",
        write="delimited:write_delimited",
        output_suffixes=(".csv",),
        **_DELIMITED,
    ),
    Format(
        "TSV",
        (".tsv", ".tab"),
        write="delimited:write_tsv",
        output_suffixes=(".tsv", ".txt"),
        **_DELIMITED,
    ),
    Format("HTML", (".html", ".htm", ".xhtml"), extract_text="html:extract_text"),
    Format("PDF", (".pdf",), extract_text="pdf:extract_text"),
    Format("Word", (".docx",), extract_text="word:extract_text"),
)

BY_SUFFIX = {suffix: entry for entry in FORMATS for suffix in entry.suffixes}
BY_OUTPUT_SUFFIX = {suffix: entry for entry in FORMATS for suffix in entry.output_suffixes}
DOCUMENT_FORMATS = {suffix: entry for suffix, entry in BY_SUFFIX.items() if entry.extract_text}
"""The formats of the documents in a folder, by suffix."""
TABLE_SUFFIXES = tuple(
    suffix for suffix, entry in BY_SUFFIX.items() if entry.read and not entry.extract_text
)
"""A folder that holds only such files is read as the shards of one table."""
READABLE_FORMATS = ", ".join(sorted({entry.name for entry in FORMATS if entry.read}, key=str.lower))
"""The formats' names, for help texts and messages."""

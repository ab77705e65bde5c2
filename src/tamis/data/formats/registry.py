"""Every file format, declared once. Reading, writing, shards and help texts derive from this.

Functions are named as `module:function`, so that a format is imported only when it is needed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, cast


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...] = ()
    read: str | None = None
    """Takes a `Source`, and yields at least one frame."""
    recognise: str | None = None
    """Takes a `Sample`, and says whether the content is in this format, whatever its name."""
    magic: tuple[bytes, ...] = ()
    """The first bytes of a binary format."""
    options: tuple[str, ...] = ("encoding",)
    """The `ReadOptions` that users give and that the reader has a use for."""
    sheets: str | None = None
    """Takes a `Source`, and says whether this file of the format has a use for `sheet` too."""
    write: str | None = None
    """Takes frames and a binary file, and as keywords its `write_options`."""
    write_options: tuple[str, ...] = ()
    written: tuple[str, ...] = ()
    """The suffixes of outputs that get this format."""
    lists: bool = True
    """Whether a cell can hold a list."""
    references: bool = False
    """Whether the rows are bibliographic references, under the column names of RIS."""
    document: str | None = None
    """Takes the `Source` of one file in a folder, and returns its text."""


def load_function(name: str | None) -> Callable[..., Any]:
    module, _, attribute = cast(str, name).partition(":")
    found = getattr(import_module(f"tamis.data.formats.{module}"), attribute)
    return cast(Callable[..., Any], found)


_DELIMITED: dict[str, Any] = {
    "read": "delimited:read_delimited",
    "options": ("encoding", "separator", "header_row"),
    "write_options": ("raw", "above"),
    "lists": False,
}
LINES = Format("plain lines", read="lines:read_lines")
FOLDER = Format("a folder of documents", read="folder:read_folder")

# A file has the first format that its content shows, or else the one that its suffix names.
FORMATS = (
    Format(
        "Excel",
        (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
        "excel:read_excel",
        magic=(b"PK\x03\x04", b"\xd0\xcf\x11\xe0"),
        options=("sheet", "header_row"),
        write="xlsx_writer:write_workbook",
        write_options=("styles", "above", "sheet"),
        written=(".xlsx",),
        lists=False,
    ),
    Format(
        "Parquet",
        (".parquet", ".pq"),
        "parquet:read_parquet",
        magic=(b"PAR1\x15", b"PAR1\x00"),
        options=(),
        write="parquet:write_parquet",
        written=(".parquet",),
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
        sheets="json_rows:has_named_lists",
        write="json_rows:write_json",
        written=(".json",),
    ),
    Format(
        "JSON Lines",
        (".jsonl", ".ndjson"),
        "json_rows:read_json_table",
        write="json_rows:write_json_lines",
        written=(".jsonl", ".ndjson"),
    ),
    Format("MEDLINE", (".nbib",), "medline:read_medline", "medline:is_medline", references=True),
    Format(
        "RIS",
        (".ris",),
        "ris:read_ris",
        "ris:is_ris",
        write="ris:write_ris",
        written=(".ris",),
        references=True,
    ),
    Format(
        "Web of Science",
        (".ciw", ".isi"),
        "web_of_science:read_web_of_science",
        "web_of_science:is_web_of_science",
        references=True,
    ),
    Format(
        "BibTeX", (".bib", ".bibtex"), "bibtex:read_bibtex", "bibtex:is_bibtex", references=True
    ),
    Format(
        "e-mail", (".eml",), "mail:read_mail", "mail:is_mail", options=(), document="mail:mail_text"
    ),
    Format("fastText", (), "lines:read_fasttext", "lines:is_fasttext"),
    Format(
        "CSV",
        (".csv", ".psv"),
        recognise="delimited:is_delimited",
        write="delimited:write_delimited",
        written=(".csv",),
        **_DELIMITED,
    ),
    Format(
        "TSV", (".tsv", ".tab"), write="delimited:write_tsv", written=(".tsv", ".txt"), **_DELIMITED
    ),
    Format("HTML", (".html", ".htm", ".xhtml"), document="folder:page_text"),
    Format("PDF", (".pdf",), document="pdf:pdf_text"),
    Format("Word", (".docx",), document="word:word_text"),
)

BY_SUFFIX = {suffix: one for one in FORMATS for suffix in one.suffixes}
BY_WRITTEN_SUFFIX = {suffix: one for one in FORMATS for suffix in one.written}
DOCUMENTS = {suffix: one for suffix, one in BY_SUFFIX.items() if one.document}
TABLE_SUFFIXES = tuple(name for name, one in BY_SUFFIX.items() if one.read and not one.document)
"""A folder that holds only such files is one table in shards."""
READABLE_FORMATS = ", ".join(sorted({one.name for one in FORMATS if one.read}, key=str.lower))
"""For help texts and messages."""

"""Refuse files in formats that tamis does not read. As plain lines, they would give nonsense."""

import re
import zipfile

from tamis.data.formats.registry import READABLE_FORMATS
from tamis.data.formats.sample import Sample
from tamis.errors import TamisError

_UNPACK = "Unpack it, and give the file or folder inside."
_EXPORT = "Export its rows as CSV or Excel."
_GIVE_FOLDER = "Give the folder that it is in, where each file is a row, or export its rows as CSV."
_EXPORT_RIS = "Export the references as RIS."
_SAVE_MAIL = "Save the messages as .eml files in a folder."
_LIST_FORMATS = f"tamis reads {READABLE_FORMATS} and plain lines."

# Each entry has a pattern for the start of the file, a description of the file, and the remedy.
_BINARY_FORMATS = (
    (rb"%PDF-\d\.\d *[\r\n%]", "one PDF document, not a table", _GIVE_FOLDER),
    (rb"BZh\d1AY&SY|\xfd7zXZ\0|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]", "an archive", _UNPACK),
    (rb"SQLite format 3\0", "a SQLite database", _EXPORT),
    (rb"ARROW1\0|FEA1\0|\xff\xff\xff\xff..\0\0", "an Arrow file", "Save it as Parquet."),
    (rb"\$FL[23]@|<stata_dta>", "a file of SPSS or Stata", _EXPORT),
    (rb"\x89PNG\r|\xff\xd8\xff|GIF8[79]a.{0,8}\0", "a picture", _LIST_FORMATS),
)
_MARKUP_FORMATS = (
    (r"(?i)(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|table)[\s>]", "HTML", _GIVE_FOLDER),
    (r"<\?xml\s|<!DOCTYPE\s", "XML", "Export its rows as CSV, or references as RIS."),
    (r"\{\\rtf", "RTF", "Save it as plain text, or as .docx in a folder."),
)
_STRUCTURED_FORMATS = (
    # A line of text may start with a tag too, but seldom with two unless they only format it.
    (
        r"(?:<!--.{0,999}?-->\s*)?<(?!(?:[abipsu]|br|div|em|span|strong)\b)[\w:]+(?:\s[^<>]*)?>\s*"
        r"<[\w:!].*(?:</|/>)",
        "XML or HTML",
        _EXPORT,
    ),
    (r"From \S+ [^\n]*\n[\w-]+: ", "a mailbox", _SAVE_MAIL),
    (r"BEGIN:V(?:CARD|CALENDAR)\n", "a list of contacts or a calendar", _EXPORT),
    (r"WEBVTT\b|1\n\d\d:\d\d:\d\d,\d+ --> ", "a file of subtitles", _EXPORT),
    (r"(?i)(?:%[^\n]*\n+)*@relation\s", "ARFF", _EXPORT),
    (r"%!PS|\\documentclass\b", "PostScript or LaTeX", _LIST_FORMATS),
)
_FORMAT_BY_SUFFIX = {
    ".xml": "XML",
    ".yaml": "YAML",
    ".yml": "YAML",
    ".toml": "TOML",
    ".sql": "SQL",
    ".conll": "CoNLL",
    ".conllu": "CoNLL-U",
}
# The tags of Ovid and its like, of EndNote, and of RefWorks.
_REFERENCE_TAG = re.compile(r"([A-Z][A-Z0-9]{1,3}) {1,2}- |(%[A-Z0-9]) |(RT|SR|A1|T1|YR|JF|K1|AB) ")
_TITLE_TAGS = {"TI", "T1", "%T"}
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_SAMPLE_CHARACTERS = 20_000


def refuse_binary(sample: Sample) -> None:
    """Refuse a file that has the magic bytes of an unsupported binary format."""
    for pattern, description, remedy in _BINARY_FORMATS:
        if re.match(pattern, sample.first_bytes, re.DOTALL):
            raise _unsupported_error(sample, description, remedy)


def refuse_other_zip(sample: Sample) -> None:
    """Refuse a ZIP file that is not a workbook."""
    path = sample.source.path
    if path is None or not sample.first_bytes.startswith(b"PK\x03\x04"):
        return
    try:
        with zipfile.ZipFile(path) as archive:
            top_level = {name.partition("/")[0].lower() for name in archive.namelist()}
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        # It may be a damaged workbook, whose reader will say what is wrong.
        return
    if "word" in top_level:
        raise _unsupported_error(sample, "one Word document, not a table", _GIVE_FOLDER)
    if "ppt" in top_level:
        raise _unsupported_error(sample, "a presentation", "Save it as PDF, in a folder.")
    if not any(name.startswith(("xl", "content.xml")) for name in top_level):
        raise _unsupported_error(sample, "a ZIP archive", _UNPACK)


def refuse_markup(sample: Sample) -> None:
    """Refuse binary data, HTML, XML and RTF, even in a file that is named like a table."""
    text = sample.text[:_SAMPLE_CHARACTERS]
    if len(_CONTROL_CHARACTER.findall(text)) > 2 + len(text) / 50:
        raise _unsupported_error(
            sample, "binary data, or text that needs --encoding", _LIST_FORMATS
        )
    _refuse_matching(sample, _MARKUP_FORMATS)


def refuse_structured(sample: Sample) -> None:
    """Refuse structured text that would otherwise be read as one text on each line."""
    _refuse_matching(sample, _STRUCTURED_FORMATS)
    if description := _FORMAT_BY_SUFFIX.get(sample.source.suffix):
        raise _unsupported_error(sample, description, _EXPORT)
    lines = [line for line in sample.lines if not line[0].isspace()]
    tags = ["".join(match.groups("")) for line in lines if (match := _REFERENCE_TAG.match(line))]
    if len(tags) > len(lines) / 3 and len(set(tags)) > 2 and _TITLE_TAGS.intersection(tags):
        description = "a list of references in a format that tamis does not read"
        raise _unsupported_error(sample, description, _EXPORT_RIS)


def _refuse_matching(sample: Sample, formats: tuple[tuple[str, str, str], ...]) -> None:
    text = sample.text[:_SAMPLE_CHARACTERS].lstrip()
    for pattern, description, remedy in formats:
        if re.match(pattern, text, re.DOTALL):
            raise _unsupported_error(sample, description, remedy)


def _unsupported_error(sample: Sample, description: str, remedy: str) -> TamisError:
    return TamisError(f"{sample.source.name} is {description}. {remedy}")

"""Files in formats that tamis does not read. Taken line by line, they would give nonsense."""

import re
import zipfile
from pathlib import Path

from tamis.data.formats.registry import READABLE_FORMATS
from tamis.data.formats.sample import Sample
from tamis.errors import TamisError

_UNPACK = "Unpack it, and give the file or folder inside."
_EXPORT = "Export its rows as CSV or Excel."
_IN_FOLDER = "Give the folder that it is in, where each file is a row, or export its rows as CSV."
_AS_RIS = "Export the references as RIS."
_SAVE_MAIL = "Save the messages as .eml files in a folder."
_OTHER = f"tamis reads {READABLE_FORMATS} and plain lines."

# Each has a pattern for the start of the file, what that shows, and the remedy.
_BINARY = (
    (rb"%PDF-\d\.\d *[\r\n%]", "one PDF document, not a table", _IN_FOLDER),
    (rb"BZh\d1AY&SY|\xfd7zXZ\0|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]", "an archive", _UNPACK),
    (rb"SQLite format 3\0", "a SQLite database", _EXPORT),
    (rb"ARROW1\0|FEA1\0|\xff\xff\xff\xff..\0\0", "an Arrow file", "Save it as Parquet."),
    (rb"\$FL[23]@|<stata_dta>", "a file of SPSS or Stata", _EXPORT),
    (rb"\x89PNG\r|\xff\xd8\xff|GIF8[79]a.{0,8}\0", "a picture", _OTHER),
)
_MARKUP = (
    (r"(?i)(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|table)[\s>]", "HTML", _IN_FOLDER),
    (r"<\?xml\s|<!DOCTYPE\s", "XML", "Export its rows as CSV, or references as RIS."),
    (r"\{\\rtf", "RTF", "Save it as plain text, or as .docx in a folder."),
)
_STRUCTURED = (
    # A line of text may start with a tag too, but hardly with two that are not for its style.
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
    (r"%!PS|\\documentclass\b", "PostScript or LaTeX", _OTHER),
)
_SUFFIXES = {
    ".xml": "XML",
    ".yaml": "YAML",
    ".yml": "YAML",
    ".toml": "TOML",
    ".sql": "SQL",
    ".conll": "CoNLL",
    ".conllu": "CoNLL-U",
}
# The tags of Ovid and its like, of EndNote, and of RefWorks.
_TAGGED = re.compile(r"([A-Z][A-Z0-9]{1,3}) {1,2}- |(%[A-Z0-9]) |(RT|SR|A1|T1|YR|JF|K1|AB) ")
_TITLE_TAGS = {"TI", "T1", "%T"}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_JUDGED_CHARACTERS = 20_000


def refuse_binary(sample: Sample) -> None:
    for pattern, kind, remedy in _BINARY:
        if re.match(pattern, sample.first_bytes, re.DOTALL):
            raise _refusal(sample, kind, remedy)
    if sample.first_bytes.startswith(b"PK\x03\x04") and sample.source.path is not None:
        _refuse_other_zip(sample, sample.source.path)


def _refuse_other_zip(sample: Sample, path: Path) -> None:
    """A workbook is a zip file too. Its reader says what is wrong with a damaged one."""
    try:
        with zipfile.ZipFile(path) as archive:
            folders = {name.partition("/")[0].lower() for name in archive.namelist()}
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return
    if "word" in folders:
        raise _refusal(sample, "one Word document, not a table", _IN_FOLDER)
    if "ppt" in folders:
        raise _refusal(sample, "a presentation", "Save it as PDF, in a folder.")
    if not any(name.startswith(("xl", "content.xml")) for name in folders):
        raise _refusal(sample, "a ZIP archive", _UNPACK)


def refuse_markup(sample: Sample) -> None:
    """For what is no text, or says what it is, even under the name of a table."""
    start = sample.start[:_JUDGED_CHARACTERS]
    if len(_CONTROL.findall(start)) > 2 + len(start) / 50:
        raise _refusal(sample, "binary data, or text that needs --encoding", _OTHER)
    _refuse_any(sample, _MARKUP)


def refuse_structured(sample: Sample) -> None:
    """For a file that would otherwise be read as one text a line."""
    _refuse_any(sample, _STRUCTURED)
    if kind := _SUFFIXES.get(sample.source.suffix):
        raise _refusal(sample, kind, _EXPORT)
    lines = [line for line in sample.filled_lines if not line[0].isspace()]
    tags = ["".join(found.groups("")) for line in lines if (found := _TAGGED.match(line))]
    if len(tags) > len(lines) / 3 and len(set(tags)) > 2 and _TITLE_TAGS.intersection(tags):
        raise _refusal(sample, "a list of references in a format that tamis does not read", _AS_RIS)


def _refuse_any(sample: Sample, kinds: tuple[tuple[str, str, str], ...]) -> None:
    start = sample.start[:_JUDGED_CHARACTERS].lstrip()
    for pattern, kind, remedy in kinds:
        if re.match(pattern, start, re.DOTALL):
            raise _refusal(sample, kind, remedy)


def _refusal(sample: Sample, kind: str, remedy: str) -> TamisError:
    return TamisError(f"{sample.source.name} is {kind}. {remedy}")

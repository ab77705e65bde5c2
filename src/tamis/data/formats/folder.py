"""Read a folder of documents, which may have a subfolder for each class."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import polars as pl

from tamis.data.cells import replace_surrogates
from tamis.data.formats import mail
from tamis.data.formats.detection import detect_format
from tamis.data.formats.registry import DOCUMENT_FORMATS, load_function
from tamis.data.source import BATCH_BYTES, Source
from tamis.errors import TamisError, plural

# No suffix, or one for plain text. Mail corpora have names like 0001.bfc8d64d, which count too.
_TEXT_SUFFIX = re.compile(r"|\.(?:te?xt|md|rst|\d+|[0-9a-f]{6,})", re.IGNORECASE)
# Hidden files, and the lock files that Word keeps for open documents.
_HIDDEN_PREFIXES = (".", "~$")
_FILES_CHECKED_FOR_REFERENCES = 3
_SCHEMA = dict.fromkeys(("file", "text", "label"), pl.String)


def read_folder(source: Source) -> Iterator[pl.DataFrame]:
    """Read each file as one row, labelled with the name of its top-level subfolder."""
    root = cast(Path, source.path)
    files = _list_documents(root, source)
    _refuse_reference_lists(files, root, source)
    rows = []
    batch_size = 0
    empty_pdfs = []
    for files_read, file in enumerate(files, 1):
        name = replace_surrogates(file.as_posix())
        text = _read_text(Source(root / file, f"{source.name}/{name}", source.options))
        label = name.partition("/")[0] if "/" in name else None
        rows.append((name, text, label))
        batch_size += len(text)
        if not text and file.suffix.lower() == ".pdf":
            empty_pdfs.append(name)
        is_last = files_read == len(files)
        if is_last and empty_pdfs:
            _report_scanned_pdfs(empty_pdfs, len(files), source)
        if is_last or batch_size > BATCH_BYTES:
            source.fraction_read = files_read / len(files)
            yield pl.DataFrame(rows, _SCHEMA, orient="row")
            rows = []
            batch_size = 0


def _list_documents(root: Path, source: Source) -> list[Path]:
    """Return the readable files under `root`, as sorted relative paths."""
    all_files = (path.relative_to(root) for path in root.rglob("*") if path.is_file())
    visible = sorted(file for file in all_files if not _is_hidden(file))
    files = [file for file in visible if _has_document_suffix(file)]
    # A browser saves a page's frames and pictures in a folder beside it.
    pages = (file for file in files if "htm" in file.suffix.lower())
    asset_folders = {page.with_name(f"{page.stem}_files") for page in pages}
    files = [file for file in files if asset_folders.isdisjoint(file.parents)]
    if not files:
        raise TamisError(
            f"The folder {source.name} has no text files. Give it a folder for each class, with "
            f"files that end in .txt, {', '.join(DOCUMENT_FORMATS)}, or name a file."
        )
    if skipped := sorted(set(visible) - set(files)):
        source.notes.append(
            f"Passed over {plural(len(skipped), 'file')} of other kinds, such as {skipped[0]}."
        )
    return files


def _is_hidden(file: Path) -> bool:
    return any(part.startswith(_HIDDEN_PREFIXES) for part in file.parts)


def _has_document_suffix(file: Path) -> bool:
    return bool(_TEXT_SUFFIX.fullmatch(file.suffix)) or file.suffix.lower() in DOCUMENT_FORMATS


def _refuse_reference_lists(files: list[Path], root: Path, source: Source) -> None:
    """Refuse a literature search that was exported as .txt files of hundreds of references each."""
    top_level = [file for file in files if len(file.parts) == 1]
    for file in top_level[:_FILES_CHECKED_FOR_REFERENCES]:
        try:
            file_format = detect_format(Source(root / file, file.name, source.options))
        except TamisError:
            continue
        if file_format.holds_references:
            pattern = Path(source.name, f"*{file.suffix}")
            raise TamisError(
                f"{file} in {source.name} is a list of references ({file_format.name}), not one "
                f"document. To read such files as one table, give '{pattern}'."
            )


def _report_scanned_pdfs(names: list[str], file_count: int, source: Source) -> None:
    """Add a note about PDF files without text, or raise if the folder has nothing else."""
    message = (
        f"Found no text in {plural(len(names), 'PDF file')} of {source.name}, such as "
        f"{names[0]}. Scanned pages need text recognition (OCR) first."
    )
    if len(names) == file_count:
        raise TamisError(message)
    source.notes.append(message)


def _read_text(source: Source) -> str:
    if file_format := DOCUMENT_FORMATS.get(source.suffix):
        return str(load_function(file_format.extract_text)(source))
    with source.open_text() as file:
        text = file.read()
    return mail.extract_text(source) if mail.is_mime(text) else text

"""A folder of documents, with a subfolder for each class."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import cast

import polars as pl

from tamis.data.formats.detection import format_of
from tamis.data.formats.mail import is_mime, mail_text
from tamis.data.formats.registry import DOCUMENTS, load_function
from tamis.data.source import BATCH_BYTES, Source
from tamis.errors import TamisError, counted

# Mail corpora name files like 0001.bfc8d64d, which is no extension.
_TEXT_SUFFIX = re.compile(r"|\.(?:te?xt|md|rst|\d+|[0-9a-f]{6,})", re.IGNORECASE)
# Hidden files, and those by which Word marks a document as open.
_HIDDEN = (".", "~$")


def read_folder(source: Source) -> Iterator[pl.DataFrame]:
    """Each file is a text, labelled with the name of the top folder that it lies in."""
    root = cast(Path, source.path)
    files = _documents(root, source)
    _refuse_references(files, root, source)
    rows, size, textless = [], 0, []
    for done, file in enumerate(files, 1):
        name = file.as_posix().encode(errors="replace").decode()
        content = _content(Source(root / file, f"{source.name}/{name}", source.options))
        rows.append((name, content, name.partition("/")[0] if "/" in name else None))
        size += len(content)
        if not content and file.suffix.lower() == ".pdf":
            textless.append(name)
        if done == len(files) and textless:
            _report_scans(textless, len(files), source)
        if size > BATCH_BYTES or done == len(files):
            source.fraction_read = done / len(files)
            yield pl.DataFrame(
                rows, dict.fromkeys(("file", "text", "label"), pl.String), orient="row"
            )
            rows, size = [], 0


def page_text(source: Source) -> str:
    """The title and the article of a web page."""
    from tamis.data.html_text import extract_article

    return extract_article(cast(Path, source.path).read_bytes()).full_text


def _documents(root: Path, source: Source) -> list[Path]:
    found = (path.relative_to(root) for path in root.rglob("*") if path.is_file())
    shown = sorted(file for file in found if not any(p.startswith(_HIDDEN) for p in file.parts))
    files = [f for f in shown if _TEXT_SUFFIX.fullmatch(f.suffix) or f.suffix.lower() in DOCUMENTS]
    # A browser saves a page's frames and pictures in a folder beside it.
    pages = (file for file in files if "htm" in file.suffix.lower())
    beside = {file.with_name(f"{file.stem}_files") for file in pages}
    files = [file for file in files if beside.isdisjoint(file.parents)]
    if not files:
        raise TamisError(
            f"The folder {source.name} has no text files. Give it a folder for each class, with "
            f"files that end in .txt, {', '.join(DOCUMENTS)}, or name a file."
        )
    if others := sorted(set(shown) - set(files)):
        passed = counted(len(others), "file")
        source.notes.append(f"Passed over {passed} of other kinds, such as {others[0]}.")
    return files


def _refuse_references(files: list[Path], root: Path, source: Source) -> None:
    """Databases export a search in parts named .txt, each with hundreds of references."""
    for file in [file for file in files if len(file.parts) == 1][:3]:
        found = None
        with suppress(TamisError):
            found = format_of(Source(root / file, file.name, source.options))
        if found is not None and found.references:
            pattern = Path(source.name, f"*{file.suffix}")
            raise TamisError(
                f"{file} in {source.name} is a list of references ({found.name}), not one "
                f"document. To read such files as one table, give '{pattern}'."
            )


def _report_scans(names: list[str], files: int, source: Source) -> None:
    message = (
        f"Found no text in {counted(len(names), 'PDF file')} of {source.name}, such as "
        f"{names[0]}. Scanned pages need text recognition (OCR) first."
    )
    if len(names) == files:
        raise TamisError(message)
    source.notes.append(message)


def _content(source: Source) -> str:
    if found := DOCUMENTS.get(source.suffix):
        return str(load_function(found.document)(source))
    with source.text() as file:
        text = file.read()
    return mail_text(source) if is_mime(text) else text

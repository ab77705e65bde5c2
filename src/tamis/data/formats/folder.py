"""A folder of documents, with a subfolder for each class."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import polars as pl

from tamis.data.source import BATCH_BYTES, Source
from tamis.errors import TamisError, counted

# Mail corpora name files like 0001.bfc8d64d, which is no extension.
_TEXT_SUFFIX = re.compile(r"|\.(?:te?xt|md|eml|rst|\d+|[0-9a-f]{6,})", re.IGNORECASE)


def read_folder(source: Source) -> Iterator[pl.DataFrame]:
    """Each file is a text, labelled with the name of the top folder that it lies in."""
    root = cast(Path, source.path)
    shown = sorted(
        path.relative_to(root)
        for path in root.rglob("*")
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(root).parts)
    )
    files = [file for file in shown if _TEXT_SUFFIX.fullmatch(file.suffix) or _is_page(file)]
    # A browser saves a page's frames and pictures in a folder beside it.
    beside = {file.with_name(f"{file.stem}_files") for file in files if _is_page(file)}
    files = [file for file in files if beside.isdisjoint(file.parents)]
    if not files:
        raise TamisError(
            f"The folder {source.name} has no text files. Give it a folder of .txt or .html "
            "files for each class, or name a file."
        )
    if others := sorted(set(shown) - set(files)):
        passed = counted(len(others), "file")
        source.notes.append(f"Passed over {passed} of other kinds, such as {others[0]}.")
    rows, size = [], 0
    for done, file in enumerate(files, 1):
        name = file.as_posix().encode(errors="replace").decode()
        content = _content(Source(root / file, f"{source.name}/{name}", source.options))
        rows.append((name, content, name.partition("/")[0] if "/" in name else None))
        size += len(content)
        if size > BATCH_BYTES or done == len(files):
            source.share_read = done / len(files)
            yield pl.DataFrame(
                rows, dict.fromkeys(("file", "text", "label"), pl.String), orient="row"
            )
            rows, size = [], 0


def _is_page(file: Path) -> bool:
    return file.suffix.lower() in (".html", ".htm", ".xhtml")


def _content(source: Source) -> str:
    """Of a web page, its title and its article."""
    if source.path is not None and _is_page(source.path):
        return page_text(source)
    with source.text() as text:
        return text.read()


def page_text(source: Source) -> str:
    from tamis.data.markup import article_in

    return article_in(cast(Path, source.path).read_bytes()).whole

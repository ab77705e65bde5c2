"""Formats with no columns: one text a line, fastText's `__label__` lines, a folder per class."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, cast

import polars as pl

from tamis.data.source import BATCH_BYTES, ReadOptions, Source
from tamis.errors import TamisError, counted

FASTTEXT_LABEL = r"(?:^|\s)__label__\S+"
# Mail corpora name files like 0001.bfc8d64d, which is no extension.
_TEXT_SUFFIX = re.compile(r"|\.(?:te?xt|md|eml|rst|\d+|[0-9a-f]{6,})", re.IGNORECASE)


def read_lines(source: Source) -> Iterator[pl.DataFrame]:
    """Every line is a row, blank ones too. Lines from a pipe come as soon as they arrive."""
    source.bare = True
    yield pl.DataFrame(schema={"text": pl.String})
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(source.encoding())(), True)
    yield from (lines.to_frame() for lines in whole_lines(decoded_blocks(source, decoder)))


def whole_lines(blocks: Iterable[str]) -> Iterator[pl.Series]:
    """The lines of each block, as soon as a line feed or the end has completed them."""
    unfinished: list[str] = []
    for block in blocks:
        whole, end, rest = block.rpartition("\n")
        if end:
            yield _split("".join([*unfinished, whole]))
            unfinished.clear()
        unfinished.append(rest)
    if any(unfinished):
        yield _split("".join(unfinished))


def decoded_blocks(source: Source, decoder: Any) -> Iterator[str]:
    with source.open() as file:
        try:
            while block := file.read1(BATCH_BYTES):
                source.note_progress()
                yield decoder.decode(block)
            yield decoder.decode(b"", final=True)
        except UnicodeError as error:
            raise source.undecodable(error) from None


def _split(text: str) -> pl.Series:
    return pl.Series("text", [text]).str.split("\n").explode()


def read_words(path: str) -> list[str]:
    """The words of a file, parted by spaces, commas or line breaks."""
    with Source(Path(path), path, ReadOptions()).text() as text:
        return text.read().replace(",", " ").split()


def is_fasttext(head: list[str]) -> bool:
    lines = [line for line in head if line.strip()]
    labelled = [line for line in lines if "__label__" in line and re.search(FASTTEXT_LABEL, line)]
    return len(labelled) > len(lines) / 2


def read_fasttext(source: Source) -> Iterator[pl.DataFrame]:
    """Labels may stand anywhere in a line. If any line has several, `label` is a list column."""
    line = pl.col("text")
    count = line.str.count_matches(FASTTEXT_LABEL)
    several = any(frame.select((count > 1).any()).item() for frame in read_lines(source))
    labels = line.str.extract_all(FASTTEXT_LABEL).list.eval(
        pl.element().str.replace(r"^\s?__label__", "")
    )
    for frame in read_lines(source):
        source.bare = False
        yield frame.select(
            text=line.str.replace_all(FASTTEXT_LABEL, "").str.strip_chars(),
            label=pl.when(line.str.contains(r"\S")).then(labels)
            if several
            else labels.list.first(),
        )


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
        from tamis.data.markup import article_in

        return article_in(source.path.read_bytes()).whole
    with source.text() as text:
        return text.read()

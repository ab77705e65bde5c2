"""Formats with no columns: one text a line, and fastText's `__label__` lines."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from tamis.data.formats.registry import BY_SUFFIX
from tamis.data.formats.sample import Sample
from tamis.data.source import Source, SourceOptions, source_of

FASTTEXT_LABEL = r"(?:^|\s)__label__\S+"
_LABELLED = re.compile(f'{FASTTEXT_LABEL}|^"__label__.*"$')


def read_lines(source: Source) -> Iterator[pl.DataFrame]:
    """Every line is a row, blank ones too. Lines from a pipe come as soon as they arrive."""
    source.texts_only = True
    yield pl.DataFrame(schema={"text": pl.String})
    yield from (
        lines.to_frame() for lines in split_into_lines(source.decoded_blocks(source.decoder()))
    )


def split_into_lines(blocks: Iterable[str]) -> Iterator[pl.Series]:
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


def _split(text: str) -> pl.Series:
    return pl.Series("text", [text]).str.split("\n").explode()


def read_words(path: str) -> list[str]:
    """The words of a file, parted by spaces, commas or line breaks."""
    with source_of(path, SourceOptions()).text() as text:
        return text.read().replace(",", " ").split()


def is_fasttext(sample: Sample) -> bool:
    source, lines = sample.source, sample.filled_lines
    tabular = source.suffix in BY_SUFFIX or source.options.tabular
    if tabular and "__label__" not in "".join(lines[:1]):
        return False
    labelled = [line for line in lines if "__label__" in line and _LABELLED.search(line)]
    return len(labelled) > len(lines) / 2


def read_fasttext(source: Source) -> Iterator[pl.DataFrame]:
    """Labels may stand anywhere in a line. If any line has several, `label` is a list column."""
    # doccano writes these lines as CSV of one column, so that some are in quotes.
    unquoted = pl.col("text").str.extract(r'^"(__label__.*)"$').str.replace_all('""', '"')
    line = unquoted.fill_null(pl.col("text"))
    count = line.str.count_matches(FASTTEXT_LABEL)
    several = any(frame.select((count > 1).any()).item() for frame in read_lines(source))
    labels = line.str.extract_all(FASTTEXT_LABEL).list.eval(
        pl.element().str.replace(r"^\s?__label__", "")
    )
    for frame in read_lines(source):
        source.texts_only = False
        yield frame.select(
            text=line.str.replace_all(FASTTEXT_LABEL, "").str.strip_chars(),
            label=pl.when(line.str.contains(r"\S")).then(labels)
            if several
            else labels.list.first(),
        )

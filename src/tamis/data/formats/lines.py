"""Read formats without columns: one text on each line, and fastText's `__label__` lines."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from tamis.data.formats.registry import BY_SUFFIX
from tamis.data.formats.sample import Sample
from tamis.data.source import Source, SourceOptions, make_source

_FASTTEXT_LABEL = r"(?:^|\s)__label__\S+"
_LABELLED_LINE = re.compile(f'{_FASTTEXT_LABEL}|^"__label__.*"$')


def read_lines(source: Source) -> Iterator[pl.DataFrame]:
    """Read every line as a row, blank ones too. A pipe's lines are yielded as they arrive."""
    source.texts_only = True
    yield pl.DataFrame(schema={"text": pl.String})
    for lines in split_into_lines(source.decoded_blocks(source.make_decoder())):
        yield lines.to_frame()


def split_into_lines(blocks: Iterable[str]) -> Iterator[pl.Series]:
    """Yield the lines that each block of text completes, and finally any unterminated line."""
    partial_line: list[str] = []
    for block in blocks:
        complete, line_feed, rest = block.rpartition("\n")
        if line_feed:
            yield _split_lines("".join([*partial_line, complete]))
            partial_line.clear()
        partial_line.append(rest)
    if any(partial_line):
        yield _split_lines("".join(partial_line))


def read_words(path: str) -> list[str]:
    """Read a list of words that are separated by spaces, commas or line breaks."""
    with make_source(path, SourceOptions()).open_text() as text:
        return text.read().replace(",", " ").split()


def is_fasttext(sample: Sample) -> bool:
    """Return whether most lines have a `__label__`. In a file named as a table, the first must."""
    source = sample.source
    is_named_as_table = source.suffix in BY_SUFFIX or source.options.implies_table
    if is_named_as_table and "__label__" not in sample.first_line:
        return False
    labelled = [
        line for line in sample.lines if "__label__" in line and _LABELLED_LINE.search(line)
    ]
    return len(labelled) > len(sample.lines) / 2


def read_fasttext(source: Source) -> Iterator[pl.DataFrame]:
    """Read fastText's format, in which labels may be anywhere in a line.

    If any line has several, the column `label` holds lists. A first pass finds that out.
    """
    # doccano writes these lines as CSV with one column, so some are in quotes.
    unquoted = pl.col("text").str.extract(r'^"(__label__.*)"$').str.replace_all('""', '"')
    line = unquoted.fill_null(pl.col("text"))
    has_several = (line.str.count_matches(_FASTTEXT_LABEL) > 1).any()
    is_multi_label = any(frame.select(has_several).item() for frame in read_lines(source))
    class_name = pl.element().str.replace(r"^\s?__label__", "")
    classes = line.str.extract_all(_FASTTEXT_LABEL).list.eval(class_name)
    label = (
        pl.when(line.str.contains(r"\S")).then(classes) if is_multi_label else classes.list.first()
    )
    text = line.str.replace_all(_FASTTEXT_LABEL, "").str.strip_chars()
    for frame in read_lines(source):
        source.texts_only = False
        yield frame.select(text=text, label=label)


def _split_lines(text: str) -> pl.Series:
    return pl.Series("text", [text]).str.split("\n").explode()

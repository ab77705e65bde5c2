"""Turn a codebook into the descriptions of classes that a model trains on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from tamis.data.cells import as_text
from tamis.data.codebook import match_classes
from tamis.data.codebook_entry import CodebookEntry
from tamis.errors import TamisError, plural, quoted
from tamis.native.arrays import Array

# A shorter example may occur inside a row by chance, and not because it was copied from there.
_MIN_EXCERPT_WORDS = 5


def describe_training_classes(
    entries: Sequence[CodebookEntry], classes: Array, texts: pl.DataFrame, notes: list[str]
) -> dict[Any, str]:
    """Return the description of each of `classes` that has one, and note those that differ.

    An example that was copied from one of the labelled `texts` is left out. It would teach nothing
    new, and would give that row's label away when the row is held out.
    """
    labels = {str(label): label for label in classes.tolist()}
    entries = match_classes(entries, labels)
    used = [entry for entry in entries if entry.label in labels]
    if not used:
        raise TamisError(
            f"The codebook has {quoted(entry.label for entry in entries)}, but the data has "
            f"{quoted(labels)}. Give the data's classes in the codebook's column \"label\"."
        )
    if missing := sorted(labels.keys() - {entry.label for entry in used}):
        notes.append(f"The codebook lacks {quoted(missing)}.")
    if unused := [entry.label for entry in entries if entry.label not in labels]:
        notes.append(
            f"No row has {plural(len(unused), 'class')} of the codebook, which the model "
            f"therefore cannot predict: {quoted(unused)}."
        )
    copied = _find_copied([example for entry in used for example in entry.examples], texts)
    descriptions = {}
    for entry in used:
        examples = tuple(example for example in entry.examples if example not in copied)
        if text := replace(entry, examples=examples).as_text():
            descriptions[labels[entry.label]] = text
    return descriptions


def _find_copied(examples: list[str], texts: pl.DataFrame) -> set[str]:
    """Return the examples that equal a row or a cell of `texts`, or are an excerpt of a row."""
    if not examples or not texts.width:
        return set()
    keys = normalise_texts(pl.Series(examples))
    cells = [normalise_texts(as_text(column)) for column in texts.iter_columns()]
    rows = pl.select(pl.concat_str(cells, separator=" ").str.strip_chars()).to_series()
    is_copied = keys.is_in(pl.concat([rows, *cells]).implode())
    excerpts = keys.filter(keys.str.count_matches(" ") + 1 >= _MIN_EXCERPT_WORDS).to_list()
    if excerpts:
        occurrences = rows.str.extract_many(excerpts, overlapping=True).explode()
        is_copied |= keys.is_in(occurrences.drop_nulls().implode())
    return set(pl.Series(examples).filter(is_copied))


def normalise_texts(texts: pl.Series) -> pl.Series:
    """Reduce texts to their words in lower case, with single spaces between them."""
    return texts.fill_null("").str.to_lowercase().str.replace_all(r"\W+", " ").str.strip_chars()

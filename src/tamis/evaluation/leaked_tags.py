"""Find tags that give the label away together, such as "[queue2]" or the 9 of "Rating 9/10".

A slot is a place in a text: so many words from its start or its end, or just after a certain word.
A tag is a word that fills a slot in the rows of one class alone. No single tag need be common.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from tamis.features.content_words import has_question_or_negation
from tamis.model.targets import Targets

# This many characters are read at each end of a text, and this many words there are slots.
_CHARACTERS, _PLACES = 150, 4
_WORD = r"[\[<{#]?\w+[\]>}:=]?"
# A code is a word with more than letters, or one that follows a key such as "status:".
_CODE, _KEY = r"[\d_\[<{#:=]", r"[:=]$"
_PURITY = 0.98
# The most probability that the rows of a tag share their class by chance.
_CHANCE = 1e-3
# The shares of the rows that a slot's tags must mark. Honest texts can open with telling words, so
# more is asked of words than of codes. Words count only where texts are long enough to hold more.
_SHARE_FOR_CODES, _SHARE_FOR_WORDS, _FEWEST_WORDS = 0.3, 0.6, 6
_SHARE_OF_ONE_CLASS, _FEWEST_ROWS = 0.5, 20


class Tag(NamedTuple):
    term: str
    number: int
    """That of the class."""


def find_tags(texts: pl.Series, targets: Targets) -> list[Tag]:
    """The tags of the slot that marks the most rows, if it marks enough. The commonest is first."""
    rows, numbers = targets.indicators(np.arange(targets.classes.size)).nonzero()
    labels = pl.DataFrame({"row": rows, "number": numbers})
    labels = labels.with_columns(size=pl.len().over("number"))
    tags = _pure_words(_filled_slots(texts), labels, texts.len())
    honest = [word for word in tags["word"].unique() if has_question_or_negation(word)]
    tags = tags.filter(pl.col("is_code") | ~pl.col("word").is_in(honest))
    slots = _leaking_slots(tags, labels["number"].n_unique(), texts.len())
    if slots.is_empty():
        return []
    best = tags.join(slots.head(1), on=("slot", "is_code"))
    best = best.sort("hits", "word", "number", descending=[True, False, False])
    return [Tag(*pair) for pair in best.select("term", "number").unique(maintain_order=True).rows()]


def _filled_slots(texts: pl.Series) -> pl.DataFrame:
    """Each `word` that fills a `slot` of a `row`, with the `term` that shows it to the user."""
    text, word, before = pl.col("text"), pl.col("word"), pl.col("before")
    is_long = text.str.len_bytes() > 4 * _CHARACTERS
    ends = pl.concat_str(text.str.head(_CHARACTERS), text.str.tail(_CHARACTERS), separator=" ")
    read = pl.when(is_long).then(ends).otherwise(text).str.to_lowercase()
    words = (
        pl.LazyFrame({"text": texts, "row": np.arange(texts.len())})
        .select("row", word=read.str.extract_all(_WORD))
        .with_columns(length=word.list.len().cast(pl.Int64))
        .filter(pl.col("length") > 0)
        .with_columns(start=pl.int_ranges("length"))
        .explode("word", "start")
        .with_columns(
            end=pl.col("length") - pl.col("start") - 1,
            before=pl.when(pl.col("start") > 0).then(word.shift()),
        )
        .with_columns(is_code=word.str.contains(_CODE) | before.str.contains(_KEY).fill_null(False))
        .collect()
    )
    usable = pl.col("is_code") | (pl.col("length").median() >= _FEWEST_WORDS)
    slots = [
        words.filter(usable, pl.col(side) < _PLACES).with_columns(
            slot=pl.format(f"{{}} from the {side}", side), term=word
        )
        for side in ("start", "end")
    ]
    following = words.filter("is_code", before.is_not_null())
    slots.append(following.with_columns(slot=before, term=before + " " + word))
    return pl.concat(slots).select("row", "slot", "is_code", "word", "term").unique()


def _pure_words(slots: pl.DataFrame, labels: pl.DataFrame, height: int) -> pl.DataFrame:
    """Those that go with one class, each with the `rows` that it marks."""
    keys, hits = ("slot", "is_code", "word", "term"), pl.col("hits")
    return (
        slots.with_columns(uses=pl.len().over(keys))
        .filter(pl.col("uses") > 2)
        .join(labels, on="row")
        .group_by(*keys, "uses", "number", "size")
        .agg(hits=pl.len(), rows="row")
        .filter(hits >= _PURITY * pl.col("uses"), (pl.col("size") / height) ** (hits - 1) < _CHANCE)
    )


def _leaking_slots(tags: pl.DataFrame, classes: int, height: int) -> pl.DataFrame:
    """The one that marks the most rows is first."""
    marked, share = pl.col("marked"), pl.col("in_class") / pl.col("size")
    by_slot = (
        tags.explode("rows")
        .with_columns(in_class=pl.col("rows").n_unique().over("slot", "is_code", "number"))
        .group_by("slot", "is_code")
        .agg(
            marked=pl.col("rows").n_unique(),
            classes=pl.col("number").filter(share >= _SHARE_OF_ONE_CLASS).n_unique(),
            has_class=((share >= _SHARE_OF_ONE_CLASS) & (pl.col("in_class") >= _FEWEST_ROWS)).any(),
        )
    )
    codes_leak = (marked >= _SHARE_FOR_CODES * height) | pl.col("has_class")
    words_leak = (marked >= _SHARE_FOR_WORDS * height) & (pl.col("classes") > 0.75 * classes)
    leaks = pl.when("is_code").then(codes_leak).otherwise(words_leak) & (marked >= _FEWEST_ROWS)
    return by_slot.filter(leaks).sort("marked", "slot", "is_code", descending=True)

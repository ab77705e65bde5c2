"""Which columns are a record's own prose, and which further ones could be."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from tamis.data.cells import as_text
from tamis.data.column_names import normalise_name
from tamis.data.columns.profiles import ColumnProfile, profile_columns, sample_evenly
from tamis.data.name_hints import is_comment, is_title, reference_columns

_PLAIN_BODIES = ("text", "abstract", "body")
# The mean number of words from which cells are phrases, sentences and paragraphs.
_PHRASE, _SENTENCE, _PARAGRAPH = 2.5, 6, 20
_ROWS_COMPARED, _LETTERS_COMPARED = 100, 500


class Prose(NamedTuple):
    own: list[str]
    """The likeliest choice of text columns."""
    further: list[str]
    """Other columns that could be meant as well, or instead."""
    heading: str | None = None
    """With no `own` column, a heading that has too few values to be the text."""


def find_prose(frame: pl.DataFrame, names: Sequence[str], *, optional: bool = False) -> Prose:
    """Among the columns `names`. If text is `optional`, only phrases and named columns count."""
    bodies = [name for name in names if normalise_name(name) in _PLAIN_BODIES]
    if len(names) == 1 and bodies:
        return Prose(bodies, [])
    references = reference_columns(frame.columns)
    own = [name for name in names if name in references.values() or name in bodies]
    if own and "abstract" in references:
        return Prose(own, [])
    every = profile_columns(frame, names)
    # A paragraph beside the titles may be the abstract, under a name that is not known.
    if own and references and not any(map(_is_paragraph, every)):
        return Prose(own, [])
    worded = [p for p in every if p.mean_words and not is_salutation(p)]
    headings = [p for p in worded if p.hint == "heading" and not p.lists]
    rest = [p for p in worded if p not in headings]
    ranked = sorted(filter(_is_prose, rest), key=_rank)
    named = [p for p in rest if p.name in bodies and not p.lists]
    if named:
        chosen = named
    elif ranked and not (ranked[0].hint == "note" and headings):
        chosen = ranked[:1]
    elif ranked or any(not p.few for p in headings):
        chosen = []
    else:
        return _without_prose(every, headings, rest, optional)
    own = [p.name for p in every if p in headings or p in chosen]
    sure = any(p.hint == "body" and not p.few for p in chosen)
    # Beside a body that is named as one, a stray remark in a few rows is no second text.
    further = [p for p in ranked if p not in chosen and not (sure and p.filled < 0.05 * p.rows)]
    if not any(p.hint == "body" for p in chosen) and not headings:
        # Short texts in title case, such as those of products, look like names.
        unnamed = [p for p in rest if p.is_names and not (p.hint or p.repeats)]
        further += [p for p in unnamed if p.mean_words >= _PHRASE and p not in chosen]
    further = [p for p in further if p.hint == "note" or not _is_copy(frame, p.name, own)]
    return Prose(own, [p.name for p in further])


def is_salutation(profile: ColumnProfile) -> bool:
    return profile.hint == "heading" and profile.salutations and _may_be_of_people(profile)


def is_list_of_texts(profile: ColumnProfile) -> bool:
    """Such as the messages of a conversation. Other lists may be of labels, however long."""
    named = profile.hint in ("body", "note")
    return profile.lists and named and profile.mean_words >= _SENTENCE and not profile.repeats


def _may_be_of_people(profile: ColumnProfile) -> bool:
    """A long list of job titles is a text to classify, and a subject is never a person's title."""
    return is_title(profile.name) and (profile.few or profile.mean_words < 1.5)


def _is_prose(profile: ColumnProfile) -> bool:
    if profile.lists:
        return is_list_of_texts(profile)
    if profile.hint == "body":
        return not profile.few or profile.mean_words >= _PHRASE
    if profile.is_names:
        return False
    if profile.hint == "note":
        return profile.mean_words >= _PHRASE and profile.distinct > 1
    if profile.repeats:
        # Messages may each come several times, but the names of classes come far more often.
        varied = not profile.few and profile.distinct > profile.filled / 20
        return varied and profile.mean_words >= _SENTENCE and profile.hint is None
    return profile.mean_words >= (_SENTENCE if profile.hint else _PHRASE)


def _is_paragraph(profile: ColumnProfile) -> bool:
    return profile.hint is None and profile.mean_words >= _PARAGRAPH and _is_prose(profile)


def _rank(profile: ColumnProfile) -> tuple[float, ...]:
    """The likeliest body comes first. Of a text and its copy in HTML, that is the text."""
    issues = profile.few, profile.hint == "note", profile.hint != "body", is_comment(profile.name)
    return *issues, profile.markup, -profile.mean_words * profile.filled


def _without_prose(
    every: list[ColumnProfile],
    headings: list[ColumnProfile],
    rest: list[ColumnProfile],
    optional: bool,
) -> Prose:
    """Texts may be single words, such as names, or a few sentences that recur."""
    rest = [p for p in rest if not p.lists]
    phrases = [p for p in rest if p.mean_words >= _PHRASE and not (p.hint or p.is_names)]
    varied = [] if optional else [p for p in rest if not p.repeats]
    unhinted = [p for p in varied if not p.hint]
    if headings:
        found = phrases or [p for p in unhinted if not p.is_names]
    elif optional:
        found = phrases
    else:
        named = [p for p in rest if p.hint == "body"]
        found = [p for p in varied if p.mean_words >= _PHRASE] + [p for p in phrases if p.repeats]
        found = found or named or varied or rest
    if found:
        best = min(found, key=_rank)
        own = [p.name for p in every if p in headings or p is best]
        return Prose(own, [p.name for p in found if p is not best])
    if headings and optional:
        # Beside named categories or URLs, a subject with few values is one more feature.
        return Prose([p.name for p in headings], [])
    if headings:
        return Prose([], [], headings[0].name)
    named = [p for p in every if normalise_name(p.name) in _PLAIN_BODIES]
    lone = [p for p in every if len(every) == 1 and not (optional or p.numbers or p.salutations)]
    return Prose([p.name for p in named or lone], [])


def _is_copy(frame: pl.DataFrame, name: str, others: Sequence[str]) -> bool:
    """Whether a column repeats one of `others`, perhaps in HTML."""
    sample = sample_evenly(frame, _ROWS_COMPARED)

    def openings(column: str) -> pl.Series:
        cells = (
            as_text(sample[column])
            .fill_null("")
            .str.head(10 * _LETTERS_COMPARED)
            .str.to_lowercase()
        )
        letters = cells.str.replace_all(r"<[^>]*>|&#?[a-z0-9]+;|[[:punct:]\s]", "")
        return letters.str.head(_LETTERS_COMPARED)

    own = openings(name)
    filled = own != ""
    same = ((openings(other) == own).filter(filled).sum() for other in others)
    return any(count > 0.9 * int(filled.sum()) for count in same)

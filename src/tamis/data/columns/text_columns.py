"""Detect which columns hold a record's own text, and which others might."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from tamis.data.cells import as_text
from tamis.data.column_names import normalise_name
from tamis.data.columns.profiles import ColumnProfile, profile_columns, sample_evenly
from tamis.data.name_hints import is_comment, is_title, reference_columns

_STANDARD_BODY_NAMES = ("text", "abstract", "body")
# The mean number of words from which a column's cells count as phrases, sentences or paragraphs.
_PHRASE_WORDS = 2.5
_SENTENCE_WORDS = 6
_PARAGRAPH_WORDS = 20
_MIN_SECOND_TEXT_FILL = 0.05
_ROWS_COMPARED = 100
_LETTERS_COMPARED = 500


class TextColumns(NamedTuple):
    """The result of detecting the text columns."""

    best: list[str]
    """The most likely choice of text columns."""
    alternatives: list[str]
    """Other columns that could be meant as well, or instead."""
    repetitive_heading: str | None = None
    """If `best` is empty, a heading column that has too few distinct values to be the text."""


def detect_text_columns(
    frame: pl.DataFrame, names: Sequence[str], *, optional: bool = False
) -> TextColumns:
    """Detect the text among the columns `names`.

    If text is `optional`, there is no last resort: a column must hold phrases or be named as text.
    """
    standard_bodies = [name for name in names if normalise_name(name) in _STANDARD_BODY_NAMES]
    if len(names) == 1 and standard_bodies:
        return TextColumns(standard_bodies, [])
    references = reference_columns(frame.columns)
    by_name = [name for name in names if name in references.values() or name in standard_bodies]
    if by_name and "abstract" in references:
        return TextColumns(by_name, [])
    profiles = profile_columns(frame, names)
    # A column of paragraphs beside the titles may be the abstract, under an unknown name.
    if by_name and references and not any(map(_is_unnamed_paragraph, profiles)):
        return TextColumns(by_name, [])
    return _detect_by_content(frame, profiles, standard_bodies, optional)


def is_salutation(profile: ColumnProfile) -> bool:
    """Return whether a column called "title" holds people's titles, such as Dr, not headings."""
    if not (profile.hint == "heading" and profile.is_personal_titles and is_title(profile.name)):
        return False
    # A long list of different job titles is a text to classify.
    return profile.has_few_values or profile.mean_words < 1.5


def is_list_of_texts(profile: ColumnProfile) -> bool:
    """Return whether a column holds lists of texts, such as the messages of a conversation."""
    # The name is needed as well, because lists of labels can be long too.
    if not (profile.is_lists and profile.hint in ("body", "note")):
        return False
    return profile.mean_words >= _SENTENCE_WORDS and not profile.is_categorical


def _detect_by_content(
    frame: pl.DataFrame, profiles: list[ColumnProfile], standard_bodies: list[str], optional: bool
) -> TextColumns:
    with_words = [p for p in profiles if p.mean_words and not is_salutation(p)]
    headings = [p for p in with_words if p.hint == "heading" and not p.is_lists]
    others = [p for p in with_words if p not in headings]
    prose = sorted(filter(_is_prose, others), key=_body_rank)
    bodies = [p for p in others if p.name in standard_bodies and not p.is_lists]
    if not bodies and not prose and all(p.has_few_values for p in headings):
        return _detect_short_texts(profiles, headings, others, optional)
    # Beside a heading, a note is not assumed to be the body: it may leak the label.
    if not bodies and prose and not (prose[0].hint == "note" and headings):
        bodies = prose[:1]
    best = [p.name for p in profiles if p in headings or p in bodies]

    alternatives = [p for p in prose if p not in bodies]
    if any(p.hint == "body" and not p.has_few_values for p in bodies):
        # Beside a body that is named as one, a stray remark in a few rows is not a second text.
        alternatives = [p for p in alternatives if p.filled >= _MIN_SECOND_TEXT_FILL * p.rows]
    if not headings and not any(p.hint == "body" for p in bodies):
        # Short texts in title case, such as those of products, look like names.
        like_names = [p for p in others if p.is_names and not (p.hint or p.is_categorical)]
        alternatives += [p for p in like_names if p.mean_words >= _PHRASE_WORDS and p not in bodies]
    alternatives = [
        p for p in alternatives if p.hint == "note" or not _is_copy(frame, p.name, best)
    ]
    return TextColumns(best, [p.name for p in alternatives])


def _detect_short_texts(
    profiles: list[ColumnProfile],
    headings: list[ColumnProfile],
    others: list[ColumnProfile],
    optional: bool,
) -> TextColumns:
    """Handle a table without prose. Its texts may be single words, or a few recurring sentences."""
    if candidates := _find_short_text_candidates(others, bool(headings), optional):
        body = min(candidates, key=_body_rank)
        best = [p.name for p in profiles if p in headings or p is body]
        return TextColumns(best, [p.name for p in candidates if p is not body])
    if headings and optional:
        # Beside named categories or URLs, a subject with few values is one more feature.
        return TextColumns([p.name for p in headings], [])
    if headings:
        return TextColumns([], [], headings[0].name)
    best = [p.name for p in profiles if normalise_name(p.name) in _STANDARD_BODY_NAMES]
    if not best and len(profiles) == 1 and not optional:
        best = [p.name for p in profiles if not (p.is_numbers or p.is_personal_titles)]
    return TextColumns(best, [])


def _find_short_text_candidates(
    profiles: list[ColumnProfile], has_heading: bool, optional: bool
) -> list[ColumnProfile]:
    profiles = [p for p in profiles if not p.is_lists]
    phrases = [p for p in profiles if p.mean_words >= _PHRASE_WORDS and not (p.hint or p.is_names)]
    if optional:
        return phrases
    varied = [p for p in profiles if not p.is_categorical]
    if has_heading:
        return phrases or [p for p in varied if not (p.hint or p.is_names)]
    varied_phrases = [p for p in varied if p.mean_words >= _PHRASE_WORDS]
    recurring_phrases = [p for p in phrases if p.is_categorical]
    named_as_body = [p for p in profiles if p.hint == "body"]
    return (varied_phrases + recurring_phrases) or named_as_body or varied or profiles


def _is_prose(profile: ColumnProfile) -> bool:
    if profile.is_lists:
        return is_list_of_texts(profile)
    if profile.hint == "body":
        return not profile.has_few_values or profile.mean_words >= _PHRASE_WORDS
    if profile.is_names:
        return False
    if profile.hint == "note":
        return profile.mean_words >= _PHRASE_WORDS and profile.distinct > 1
    if profile.is_categorical:
        # Messages may each occur several times, but the names of classes occur far more often.
        is_varied = not profile.has_few_values and profile.distinct > profile.filled / 20
        return is_varied and profile.mean_words >= _SENTENCE_WORDS and profile.hint is None
    # A column that is named as a label or as metadata needs stronger evidence.
    return profile.mean_words >= (_SENTENCE_WORDS if profile.hint else _PHRASE_WORDS)


def _is_unnamed_paragraph(profile: ColumnProfile) -> bool:
    return profile.hint is None and profile.mean_words >= _PARAGRAPH_WORDS and _is_prose(profile)


def _body_rank(profile: ColumnProfile) -> tuple[float, ...]:
    """Return a sort key that puts the most likely body first."""
    return (
        profile.has_few_values,
        profile.hint == "note",
        profile.hint != "body",
        is_comment(profile.name),
        # Of a text and its copy in HTML, prefer the text.
        profile.is_markup,
        -profile.mean_words * profile.filled,
    )


def _is_copy(frame: pl.DataFrame, name: str, others: Sequence[str]) -> bool:
    """Return whether a column repeats one of `others`, perhaps in HTML."""
    sample = sample_evenly(frame, _ROWS_COMPARED)

    def first_letters(column: str) -> pl.Series:
        # Markup can take up most of a cell, so much more is read than is compared.
        cells = as_text(sample[column]).fill_null("").str.head(10 * _LETTERS_COMPARED)
        letters = cells.str.to_lowercase().str.replace_all(
            r"<[^>]*>|&#?[a-z0-9]+;|[[:punct:]\s]", ""
        )
        return letters.str.head(_LETTERS_COMPARED)

    letters = first_letters(name)
    is_filled = letters != ""
    match_counts = ((first_letters(other) == letters).filter(is_filled).sum() for other in others)
    return any(count > 0.9 * int(is_filled.sum()) for count in match_counts)

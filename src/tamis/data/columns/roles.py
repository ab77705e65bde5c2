"""Settle which columns hold the text and the labels, or say why that cannot be done."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeAlias

import polars as pl

from tamis.data.added_columns import answer_columns
from tamis.data.cells import as_text, is_blank, join_columns
from tamis.data.column_names import (
    LABEL_NAME,
    find_column,
    format_option,
    is_unnamed,
    look_up,
    normalise_name,
)
from tamis.data.columns.nested import first_item
from tamis.data.columns.profiles import WORD, ColumnProfile, profile_columns, sample_evenly
from tamis.data.columns.text_columns import find_prose, is_list_of_texts, is_salutation
from tamis.data.name_hints import name_hint, reference_columns
from tamis.errors import TamisError, counted, quoted

Resembles: TypeAlias = Callable[[str, pl.Series, ColumnProfile], bool]
"""Whether a column's words look like those on which a model's field was trained."""

_ROWS_RANKED, _CHARACTERS_RANKED = 1_000, 500
_NAME_WORTH = {"label": 0.1, "metadata": -0.1}


def choose_text(
    frame: pl.DataFrame, source: str, taken: Collection[str], *, optional: bool = False
) -> list[str]:
    """The columns of a record's own prose: its body, with any subject or title."""
    own, further, heading = find_prose(frame, _free(frame, taken), optional=optional)
    if further and {name_hint(name) for name in own} & {"heading", "body"}:
        raise TamisError(
            f"{source} has text in {quoted([*own, *further])}, but {quoted(further)} may give "
            f"the labels away. Give {_options(own)}, and add {_options(further[:1])} only if new "
            "rows will have it before they get a label."
        )
    if further:
        found = [name for name in frame.columns if name in own or name in further]
        raise TamisError(
            f"{source} has {len(found)} columns that could hold the text: {quoted(found)}. "
            f"Choose with {_options(own)}, which can be repeated."
        )
    for name in own:
        if frame.schema[name] == pl.List and (first := first_item(frame, name)):
            raise TamisError(
                f"{source} has several texts a row in {quoted([name])}, and later ones may give "
                f"the labels away. Give {_options([first])} for the first, or {_options([name])}."
            )
    if heading:
        values = counted(frame[heading].n_unique(), "value")
        raise TamisError(
            f"{source} has no text but {quoted([heading])}, which has only {values}. "
            f"Add the texts, or give {_options([heading])}."
        )
    if not own and not optional:
        raise TamisError(
            f"{source} has no column of text among {quoted(frame.columns, 12)}. "
            "Name one with --text."
        )
    return own


def choose_label(frame: pl.DataFrame, source: str, taken: Collection[str]) -> str:
    """The column named `label`, else the one column whose values look like classes."""
    free = [name for name in frame.columns if name not in taken]
    named = look_up(free, LABEL_NAME)
    if named is not None and frame.schema[named] != pl.Struct:
        return named
    profiles = _possible_labels(frame, taken)
    several = [p for p in profiles if p.distinct > 1]
    found = (
        _clear_labels(profiles)
        or [p for p in several if p.distinct < 0.9 * p.filled]
        or [p for p in several if p.mean_words and p.filled <= 20]
        or [p for p in profiles if p.distinct == 1]
    )
    if not found:
        raise _no_labels(frame, source, taken)
    found = [p for p in found if LABEL_NAME in normalise_name(p.name).split(".")] or found
    if len(found) > 1:
        found = _likeliest_first(found, frame, taken)
        listed = ", ".join(
            f"{quoted([p.name])} ({counted(p.distinct, 'value')})" for p in found[:8]
        )
        raise TamisError(
            f"{source} has {len(found)} columns that could hold the labels: {listed}. "
            f"Choose one with {format_option('label', found[0].name)}."
        )
    return found[0].name


def label_candidates(frame: pl.DataFrame, taken: Collection[str]) -> list[str]:
    """The columns whose values repeat as classes do, the likeliest first."""
    found = _clear_labels(_possible_labels(frame, taken))
    return [p.name for p in _likeliest_first(found, frame, taken)]


def _possible_labels(frame: pl.DataFrame, taken: Collection[str]) -> list[ColumnProfile]:
    taken = {*taken, *answer_columns(frame.columns)}
    profiles = profile_columns(frame, [name for name in frame.columns if name not in taken])
    filled = [p for p in profiles if p.filled and not p.measures]
    return [p for p in filled if not (is_salutation(p) or is_list_of_texts(p))]


def _clear_labels(profiles: list[ColumnProfile]) -> list[ColumnProfile]:
    return [p for p in profiles if p.distinct > 1 and (p.lists or p.repeats)]


def _likeliest_first(
    found: list[ColumnProfile], frame: pl.DataFrame, taken: Collection[str]
) -> list[ColumnProfile]:
    """By how well the words of the `taken` columns foretell each, and by its name."""
    if len(found) < 2:
        return found
    sample = frame.sample(min(frame.height, _ROWS_RANKED), seed=0)
    texts = join_columns(sample, [name for name in taken if name in frame.columns])
    words = texts.str.head(_CHARACTERS_RANKED).str.to_lowercase().str.extract_all(WORD)

    def promise(profile: ColumnProfile) -> float:
        return _agreement(words, sample[profile.name]) + _NAME_WORTH.get(profile.hint or "", 0)

    return sorted(found, key=promise, reverse=True)


def match_fields(
    frame: pl.DataFrame,
    source: str,
    kinds: Mapping[str, str],
    taken: Collection[str] = (),
    resembles: Resembles | None = None,
    reader: str = "model",
) -> dict[str, str | None]:
    """For each column that a model was trained on (with its kind), the column to read now.

    That is None for the abstract, in an export of references that has no abstracts.
    """
    found = {name: look_up(frame.columns, name) for name in kinds}
    texts = [name for name, kind in kinds.items() if kind == "text"]
    theirs, absent = reference_columns(frame.columns), []
    for role, name in reference_columns(texts).items() if theirs else ():
        found[name] = found[name] or theirs.get(role)
        absent += [] if found[name] else [name]
    for name in texts:
        # A column that was known only by its place may have another place here.
        if name not in absent and (found[name] is None or (texts == [name] and is_unnamed(name))):
            others = [column for field, column in found.items() if column and field != name]
            free = _free(frame, [*taken, *others])
            if len(texts) == 1:
                found[name] = _for_only_text(frame, source, name, free, resembles, reader)
            else:
                found[name] = _of_same_kind(frame, source, name, texts, free, resembles, reader)
    return {
        name: None if name in absent else column or find_column(frame.columns, name, source)
        for name, column in found.items()
    }


def _options(names: Iterable[str]) -> str:
    return " ".join(format_option("text", name) for name in names)


def _free(frame: pl.DataFrame, taken: Collection[str]) -> list[str]:
    return [
        name for name in frame.columns if name not in taken and normalise_name(name) != LABEL_NAME
    ]


def _no_labels(frame: pl.DataFrame, source: str, taken: Collection[str]) -> TamisError:
    if answers := [name for name in answer_columns(frame.columns) if name not in taken]:
        return TamisError(
            f"{source} has no column of labels, and {quoted(answers, 3)} came from tamis. "
            "Add the true labels, or name their column with --label."
        )
    headings = [name for name in taken if name in frame.columns and name_hint(name) == "heading"]
    if few := [p.name for p in profile_columns(frame, headings) if p.repeats]:
        return TamisError(
            f"{source} has no column of labels, unless it is {quoted(few[:1])}. "
            f"Add one, or give {format_option('label', few[0])}."
        )
    empty = [name for name in frame.columns if name not in taken and is_blank(frame[name]).all()]
    return TamisError(
        f"{source} has no column of labels among {quoted(frame.columns, 12)}"
        f"{f' (nothing is in {quoted(empty)})' if empty else ''}. "
        "Add one, or name it with --label."
    )


def _agreement(words: pl.Series, column: pl.Series) -> float:
    """How much more often than by chance two rows that share a word share a value (a kappa)."""
    rows = pl.DataFrame({"word": words.list.unique(), "value": as_text(column)})
    rows = rows.filter(pl.col("value") != "")
    count = pl.col("len").cast(pl.Float64)
    same = ((count * (count - 1)).sum() / (count.sum() * (count.sum() - 1))).alias("same")
    chance = rows.group_by("value").len().select(same).item()
    pairs = rows.explode("word").drop_nulls().group_by("word", "value").len()
    shares = pairs.group_by("word").agg(same)["same"].drop_nans()
    if shares.is_empty() or not chance < 1:
        return 0.0
    return round(float((shares.sum() / shares.len() - chance) / (1 - chance)), 6)


def _fitting(
    frame: pl.DataFrame, field: str, names: Sequence[str], resembles: Resembles | None
) -> list[str]:
    """Without a model to ask, a column fits unless it is metadata or holds names."""
    return [
        p.name
        for p in profile_columns(frame, names)
        if p.name == field
        or not p.filled
        or (
            resembles(field, sample_evenly(as_text(frame[p.name]), _ROWS_RANKED), p)
            if resembles
            else p.hint in ("body", "heading") or frame.width == 1 or not (p.is_names or p.hint)
        )
    ]


def _for_only_text(
    frame: pl.DataFrame,
    source: str,
    field: str,
    free: Sequence[str],
    resembles: Resembles | None,
    reader: str,
) -> str:
    own, further, heading = find_prose(frame, free)
    if not own:
        own = [name for name in free if name_hint(name) == "body" and is_blank(frame[name]).all()]
    offered = [*own, *further, *filter(None, [heading])]
    lacks = f"{source} has no column {quoted([field])}"
    if not offered:
        raise TamisError(
            f"{lacks}, and no column of text among {quoted(frame.columns, 12)}. "
            "Name one with --text."
        )
    fitting = _fitting(frame, field, [*own, *further], resembles)
    if len(fitting) > 1:
        likeliest = [name for name in own if name in fitting] or fitting
        raise TamisError(
            f"The {reader} reads one text, and {source} has {quoted(fitting)}. Choose with "
            f"{_options(likeliest[-1:])}, or repeat that option to read several as one."
        )
    # A note is written about the text, and so shares its words.
    if not fitting or (name_hint(fitting[0]) == "note" and name_hint(field) != "note"):
        raise TamisError(
            f"{lacks}, and {quoted(offered)} {'do' if offered[1:] else 'does'} not look like the "
            f"{reader}'s text. Add the column, or give {_options((fitting or offered)[:1])}."
        )
    return fitting[0]


def _of_same_kind(
    frame: pl.DataFrame,
    source: str,
    field: str,
    texts: Sequence[str],
    free: Sequence[str],
    resembles: Resembles | None,
    reader: str,
) -> str:
    """A title may stand for a subject, and a description for a body, where each is the only one."""
    hint = name_hint(field)
    same = [name for name in free if name_hint(name) == hint]
    paired = len(same) == 1 and list(map(name_hint, texts)).count(hint) == 1
    if hint in ("heading", "body") and paired and _fitting(frame, field, same, resembles):
        return same[0]
    raise TamisError(
        f"{source} has no column {quoted([field])}. Its columns are {quoted(frame.columns, 12)}. "
        f"Give --text once for each of the {reader}'s {quoted(texts)}."
    )

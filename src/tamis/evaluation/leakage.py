"""Find target leakage: a column or a term from which the label can simply be read off."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from tamis.data.cells import as_text
from tamis.errors import quoted
from tamis.evaluation.leaked_tags import Tag, find_tags
from tamis.evaluation.splits import LabelledRows
from tamis.features.counts import Corpus, Counts
from tamis.features.settings import Field
from tamis.features.tokens import format_term
from tamis.model.targets import Targets
from tamis.native.arrays import Float64s, Int64s
from tamis.native.sparse import CSRMatrix

_FEWEST_ROWS, _FEWEST_MARKED = 10, 3
# A column leaks if it leaves no more than this share of the errors of always guessing one class.
_ERRORS_LEFT = 0.05
# Terms are judged on a sample of this many rows, or of this many for each class.
_SAMPLE, _SAMPLE_OF_A_CLASS = 800, 15
# A marker is in this share of its class, and outside it in no more than that share of as many rows.
_RECALL, _STRAYS = 0.97, 0.03
# Honest words seldom stand at one place in every text, so less is asked of a term that does.
_RECALL_AT_ONE_PLACE, _SHARE_AT_ONE_PLACE = 0.7, 0.95
_SHARE_OF_MARKED_ROWS = 0.8
# The rows that a class needs for its marker to be suspect by itself.
_ROWS_AT_ONE_PLACE, _ROWS_ANYWHERE = 30, 100
_ERRORS_OF_A_LONE_MARKER = 0.005
_TERMS_SHOWN = 3


@dataclass(frozen=True)
class _Marker:
    """A term that nearly all rows of a class have, and hardly any others."""

    term: str
    number: int
    """That of the class."""
    recall: float
    column: int
    at_one_place: bool


def find_leakage_warnings(rows: LabelledRows, corpus: Corpus, groups: Int64s) -> list[str]:
    """A warning for each field that gives the label away. Rows of one of `groups` count once."""
    distinct = np.sort(np.unique(groups, return_index=True)[1])
    targets, fields, notes = rows.targets.take(distinct), corpus.named_fields, {}
    sample, weights = _sample(targets)
    places = distinct * (1 + corpus.copies)
    for field in fields:
        name = quoted([field.column])
        if (len(fields) > 1 or field.kind != "text") and (
            accuracy := _column_accuracy(rows.frame[field.column][distinct], targets)
        ):
            notes[field.column] = (
                f"Warning: the column {name} gives the label away. Its value alone is right for "
                f"{accuracy:.0%} of the rows. Unless new rows will have it too, leave it out."
            )
        elif field.column not in notes:
            counts = corpus.fields[field]
            terms = counts.rows.take(places[sample])
            markers = list(_markers(counts, terms, targets.take(sample), weights))
            suspects = _suspects(markers, targets, counts.rows, places)
            tags = [Tag(one.term, one.number) for one in suspects]
            if not tags and field.kind == "text":
                texts = as_text(rows.frame[field.column][distinct[sample]])
                tags = find_tags(texts, targets.take(sample))
            if tags:
                notes[field.column] = _describe_markers(tags, field, targets)
    return list(notes.values())


def _column_accuracy(column: pl.Series, targets: Targets) -> float | None:
    """That of answering with the commonest label of each value, if it is high enough to leak.

    Values that occur once are taken as one, so that an id scores as chance. A row counts as right
    only if its answer would stand without it (leave-one-out).
    """
    labels = targets.codes
    if targets.multi_label:
        labels = np.unique(np.packbits(labels, axis=1), axis=0, return_inverse=True)[1].ravel()
    value, size = pl.col("value"), pl.col("len").cast(pl.Int64)
    cells = as_text(column).fill_null("").str.strip_chars().str.to_lowercase()
    pairs = pl.DataFrame({"value": cells, "label": labels})
    pairs = pairs.with_columns(pl.when(value.is_duplicated()).then(value).alias("value"))
    by_value = (
        pairs.group_by("value", "label")
        .len()
        .group_by("value")
        .agg(best=size.max(), second=size.sort(descending=True).slice(1, 1).sum())
    )
    right = int(by_value.filter(pl.col("best") - 1 > pl.col("second"))["best"].sum())
    guessed_wrong = labels.size - np.bincount(labels).max()
    leaks = guessed_wrong >= _FEWEST_ROWS and labels.size - right <= _ERRORS_LEFT * guessed_wrong
    return right / labels.size if leaks else None


def _sample(targets: Targets) -> tuple[Int64s, Float64s]:
    """Rows from each class, and how many rows each of them stands for."""
    strata = targets.strata()
    sizes = np.bincount(strata)
    weights = np.maximum(sizes / max(_SAMPLE / sizes.size, _SAMPLE_OF_A_CLASS), 1)[strata]
    sample = (np.random.default_rng(0).random(strata.size) * weights < 1).nonzero()[0]
    return sample, weights[sample]


def _markers(
    counts: Counts, terms: CSRMatrix, targets: Targets, weights: Float64s
) -> Iterator[_Marker]:
    """The best marker of each class that has one. `terms` are those of the sampled rows."""
    rows, classes = targets.indicators(np.arange(targets.classes.size)).nonzero()
    own, width = terms.take(rows), counts.lengths.size
    owners = own.row_indices()
    pairs, places = np.unique(classes[owners] * width + own.columns, return_inverse=True)
    numbers, columns = np.divmod(pairs, width)
    hits, sizes = np.bincount(places, weights[rows[owners]]), targets.totals(weights)[numbers]
    strays = np.bincount(terms.columns, weights[terms.row_indices()])[columns] - hits
    others = weights.sum() - sizes
    usable = (hits >= _RECALL_AT_ONE_PLACE * sizes) & (targets.totals()[numbers] >= _FEWEST_MARKED)
    usable &= (strays <= _STRAYS * np.minimum(hits, others)) & (others >= _FEWEST_ROWS)
    errors = (sizes - hits + strays).round(6)
    found = usable.nonzero()[0]
    found = found[np.lexsort((counts.lengths[columns[found]], errors[found]))]
    for best in found[np.unique(numbers[found], return_index=True)[1]].tolist():
        marked = terms.take(rows[classes == numbers[best]])
        at_one_place = _is_at_one_place(counts, marked, columns[best])
        recall = hits[best] / sizes[best]
        if recall >= _RECALL or at_one_place:
            (term,) = counts.terms.take(columns[[best]]).to_list()
            yield _Marker(format_term(term), numbers[best], recall, columns[best], at_one_place)


def _is_at_one_place(counts: Counts, terms: CSRMatrix, column: int) -> bool:
    """Whether a term is as far from the start of nearly every row that has it, or from the end.

    A row lists its distinct terms by their length, and then in the order of the text.
    """
    alike = counts.lengths[terms.columns] == counts.lengths[column]
    owners = terms.row_indices()[alike]
    places = (terms.columns[alike] == column).nonzero()[0]
    from_start = places - owners.searchsorted(owners[places])
    from_end = owners.searchsorted(owners[places], "right") - places
    commonest = max(np.bincount(distances).max() for distances in (from_start, from_end))
    return bool(commonest >= _SHARE_AT_ONE_PLACE * places.size)


def _suspects(
    markers: list[_Marker], targets: Targets, terms: CSRMatrix, places: Int64s
) -> list[_Marker]:
    """An honest word can mark a class, as "pin" marks questions about PINs. So markers are suspect
    only if they settle most rows, or never fail in a large class.

    `places` are those of the targets' rows in `terms`.
    """
    sizes, numbers = targets.totals(), np.array([one.number for one in markers], np.int64)
    marked = targets.indicators(numbers).any(axis=1)
    if marked.mean() >= _SHARE_OF_MARKED_ROWS and marked.sum() >= 2 * _FEWEST_ROWS:
        return markers

    def is_suspect(one: _Marker) -> bool:
        if targets.is_binary:
            return bool(one.recall >= _RECALL and sizes[one.number] >= _FEWEST_ROWS)
        if sizes[one.number] < (_ROWS_AT_ONE_PLACE if one.at_one_place else _ROWS_ANYWHERE):
            return False
        entries = (terms.columns == one.column).nonzero()[0]
        has_term = np.isin(places, terms.offsets.searchsorted(entries, "right") - 1)
        errors = np.count_nonzero(has_term != targets.indicators(np.array([one.number]))[:, 0])
        return bool(errors <= _ERRORS_OF_A_LONE_MARKER * sizes[one.number])

    return list(filter(is_suspect, markers))


def _describe_markers(markers: list[Tag], field: Field, targets: Targets) -> str:
    pairs = [
        f"{quoted([one.term])} marks {quoted([targets.classes[one.number]])}"
        for one in markers[:_TERMS_SHOWN]
    ]
    if len(markers) > _TERMS_SHOWN:
        pairs.append(f"and so on for {len(markers) - _TERMS_SHOWN:,} more")
    return (
        f"Warning: a term in {quoted([field.column])} gives the label away: {', '.join(pairs)}. "
        "Unless new rows will have such terms too, remove them, or the scores will mislead."
    )

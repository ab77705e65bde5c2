"""All of a project's documents as one matrix, made once, on which rankers train after each label.

Weights of terms and topics come from the whole pile, which needs no labels.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl

from tamis.data.cells import join_columns
from tamis.features.terms import extract_terms
from tamis.learners.projection import topic_vectors
from tamis.model.config import ModelConfig
from tamis.model.feature_layout import Layout
from tamis.model.featurize import featurize
from tamis.model.targets import Targets
from tamis.model.training.field_weights import side_weights
from tamis.model.training.views import View, Views, concat_views
from tamis.native.arrays import Bools, Float32s, Int64s, normalise_rows
from tamis.native.sparse import from_dense
from tamis.project.settings import Settings

# What each part adds to the likeness of two equal documents, beside 1 for their words.
_CHARACTERS, _TOPICS, _MEANING = 0.5, 0.05, 0.4
_TOPIC_COUNT, _GRAMS = 32, (4, 5)
# Character n-grams help where texts have fewer characters than this, and cost much where not.
_SHORT = 400
# In a pile of this many, a term of one document is dropped, since it can lead to no other.
_ROWS_WORTH_PRUNING = 500
_MOST_TERMS = 1_000_000
_TEXT = "all text"


@dataclass(frozen=True)
class FeatureMatrix:
    texts: pl.Series
    words: View
    """The terms of the text, in rows of unit length."""
    features: View
    """Those, then the `sides`, and then all other parts."""
    layout: Layout | None
    """None if no document has a term."""
    meaning: Callable[[str], Float32s] | None = None
    """The likeness of each document to a text, by an encoder."""
    notes: tuple[str, ...] = ()
    """What the user should be told about that encoder."""
    sides: tuple[View, ...] = ()
    """The terms of each category and URL, in rows of unit length."""

    @classmethod
    def of_nothing(cls, texts: pl.Series) -> FeatureMatrix:
        nothing = View(from_dense(np.zeros((len(texts), 1), np.float32)), 1)
        return cls(texts, nothing, nothing, None)

    def variances(self, labelled: Int64s, has_class: Bools) -> Float32s | None:
        """What the weight of each column of `features` is allowed, once the `sides` have earned
        theirs from `has_class`, which is (labelled, classes). None if there are no sides."""
        if not self.sides:
            return None
        targets = Targets(np.arange(has_class.shape[1]), "matrix", has_class)
        sides = [side.rows for side in self.sides]
        earned = side_weights(sides, [self.words.rows], labelled, targets)
        widths = [view.width for view in (self.words, *self.sides)]
        widths.append(self.features.width - sum(widths))
        weights = np.array([1, *earned, 1], np.float32) / np.float32(1 + sum(earned))
        return weights.repeat(widths)

    def likeness(self, text: str) -> Float32s:
        """How like each document is to a description."""
        query, layout = np.zeros((self.words.width, 1), np.float32), self.layout
        for part, start in zip(layout.fields, layout.starts, strict=False) if layout else ():
            if layout and part.field.kind == "text":
                terms = extract_terms([text], "text", layout.settings)
                _, columns, values = part.vocabulary.transform(terms, "tfidf")
                query[start + columns[columns >= 0], 0] = values[columns >= 0]
        found = self.words.rows.matmul(query)[:, 0]
        return found if self.meaning is None else found + self.meaning(text)


def build_feature_matrix(
    frame: pl.DataFrame, settings: Settings, threads: int | None = None
) -> FeatureMatrix:
    """`frame` has a row for each document, with the project's fields."""
    texts, others = join_columns(frame, settings.columns("text")), ("category", "url")
    roles = {kind: settings.columns(kind) for kind in others}
    table = {_TEXT: texts} | {name: frame[name] for kind in others for name in roles[kind]}
    short = texts.str.len_chars().sum() < _SHORT * frame.height
    config = ModelConfig.of(
        preset="fast",
        text=_TEXT,
        stem="english",
        char_ngrams=_GRAMS if short else 0,
        threads=threads,
    ).with_params(min_rows=1 + (frame.height >= _ROWS_WORTH_PRUNING), **roles)
    views = Views(featurize(config, pl.DataFrame(table)), _MOST_TERMS, joined=False)
    return feature_matrix_of(texts, views, _TOPICS, settings.seed)


def feature_matrix_of(texts: pl.Series, views: Views, topics: float, seed: int) -> FeatureMatrix:
    """`views` has one text, and then any other fields. `topics` is the weight of the SVD's axes."""
    if "terms" not in views.matrices:
        return FeatureMatrix.of_nothing(texts)
    words, *sides = _by_field(views)
    parts = [words, *sides, _dense(topic_vectors(*words, _TOPIC_COUNT, seed), topics)]
    if grams := views.matrices.get("characters"):
        parts.append(View(grams.rows.scale_rows_to(_CHARACTERS**0.5), grams.width))
    return FeatureMatrix(texts, words, concat_views(parts), views.layout, sides=tuple(sides))


def _by_field(views: Views) -> list[View]:
    """The terms of each named field that has any, in rows of unit length."""
    rows, width = views.matrices["terms"]
    fields = zip(views.layout.fields, views.layout.starts, strict=False)
    bounds = sorted({start for part, start in fields if part.field.is_named} | {width})
    if len(bounds) == 2:
        return [View(rows.scale_rows_to(1), width)]
    columns = np.arange(width)
    return [
        View(
            rows.select_columns((start <= columns) & (columns < stop)).scale_rows_to(1),
            stop - start,
        )
        for start, stop in pairwise(bounds)
    ]


def add_embeddings(
    feature_matrix: FeatureMatrix,
    encoder: str | None,
    threads: int | None,
    done: Callable[[float], None],
) -> FeatureMatrix:
    from tamis.encoders.encoder import open_encoder
    from tamis.encoders.selection import select_encoder

    files, notes = select_encoder(encoder, feature_matrix.texts)
    embed = open_encoder(files).embed
    vectors = embed(feature_matrix.texts.to_list(), threads, done)
    # What all documents share tells none from another.
    vectors -= (centre := vectors.mean(axis=0))
    vectors = normalise_rows(vectors)

    def meaning(text: str) -> Float32s:
        return np.asarray(vectors @ normalise_rows(embed([text], 1) - centre)[0])

    features = concat_views([feature_matrix.features, _dense(vectors, _MEANING)])
    return replace(feature_matrix, features=features, meaning=meaning, notes=tuple(notes))


def _dense(table: Float32s, weight: float) -> View:
    return View(from_dense(table * np.float32(weight**0.5)), table.shape[1])

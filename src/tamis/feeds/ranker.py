"""What a reader likes: one SVM on a shelf that is featurised once, so that a label costs little."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from tamis.data.cells import as_text, join_columns
from tamis.features import strings
from tamis.features.content_words import LANGUAGE_SAMPLE_WORDS, has_content, infer_stop_words
from tamis.features.hash_index import HashIndex
from tamis.features.ngrams import hash_strings
from tamis.features.settings import FeatureSettings
from tamis.features.stemmer import filter_and_stem
from tamis.features.tokens import Tokens, format_term, tokenise
from tamis.feeds.candidates import Candidates
from tamis.learners.incremental_svm import IncrementalSVM
from tamis.model.config import ModelConfig
from tamis.model.featurize import featurize
from tamis.model.training.views import View, Views, concat_views
from tamis.native.arrays import Array, Bools, Float32s, Int64s, rank_within_groups
from tamis.native.sparse import CSRMatrix
from tamis.project.active_learning.feature_matrix import (
    FeatureMatrix,
    add_embeddings,
    feature_matrix_of,
)
from tamis.project.settings import Settings

MIN_LABELS_PER_CLASS = 5
"""Of each kind, before the model takes over."""
_COST, _STEM, _NGRAMS, _TOPICS = 0.1, "english", 1, 0.1
# A term is not named if it counts for less than this share of the one that counts most.
_WORTH_NAMING = 0.05
# So many terms are tried for each reason, since many are stop words.
_TRIED = 8
_CHARACTERS_READ, _MOST_TERMS, _ROWS_SPELT = 3_000, 1_000_000, 3_000
_ROWS_FOR_LANGUAGE, _TEXT = 300, "all text"


@dataclass(frozen=True)
class TermWeight:
    kind: str
    """Either word or host, or the name of a category such as author."""
    name: str
    weight: float


class FeedRanker:
    def __init__(
        self, candidates: Candidates, settings: Settings, threads: int | None = None
    ) -> None:
        self._shelf, self._seed = candidates, settings.seed
        self.feature_matrix = _featurised(candidates, settings, threads)
        if settings.preset == "semantic" and candidates.documents.size:
            self.feature_matrix = add_embeddings(
                self.feature_matrix, settings.encoder, threads, lambda share: None
            )

    def learn(self, rows: Int64s, liked: Bools) -> Float32s:
        """Weights from these rows of the shelf. Likes and dislikes count the same in all."""
        share = liked.mean()
        costs = _COST / 2 / np.where(liked, share, 1 - share)
        variances = self.feature_matrix.variances(rows, liked[:, None])
        return IncrementalSVM(*self.feature_matrix.features, self._seed, variances).learn(
            rows, liked, costs
        )

    def scores(self, weights: Float32s, rows: Int64s) -> Float32s:
        return self.feature_matrix.features.rows.matvec(weights, rows)

    def reasons(self, weights: Float32s, rows: Int64s, most: int) -> list[list[TermWeight]]:
        """For each row, the terms that raise its score most."""
        terms = self._terms(rows)
        shares, owners = terms.values * weights[terms.columns], terms.row_indices()
        highest = np.zeros(rows.size, np.float32)
        np.maximum.at(highest, owners, shares)
        ranks = rank_within_groups(shares.astype(np.float64), owners)
        best = ((ranks < _TRIED * most) & (shares > _WORTH_NAMING * highest[owners])).nonzero()[0]
        best = best[np.argsort(ranks[best], kind="stable")]
        found: list[list[TermWeight]] = [[] for _ in rows]
        named = self._named(terms.columns[best], shares[best], rows)
        for owner, one in zip(owners[best].tolist(), named, strict=True):
            if one is not None:
                found[owner].append(one)
        return [some[:most] for some in found]

    def weights_of(self, weights: Float32s, rows: Int64s) -> list[TermWeight]:
        """Those of the terms that are in at least two of these rows, the highest first."""
        counts = np.bincount(self._terms(rows).columns)
        columns = (counts > 1).nonzero()[0]
        sizes = np.abs(weights[columns])
        columns = columns[sizes > _WORTH_NAMING * sizes.max(initial=0)]
        columns = columns[np.argsort(-weights[columns], kind="stable")]
        return list(filter(None, self._named(columns, weights[columns], rows)))

    def _terms(self, rows: Int64s) -> CSRMatrix:
        views = self.feature_matrix.words, *self.feature_matrix.sides
        return concat_views([View(view.rows.take(rows), view.width) for view in views]).rows

    def _named(self, columns: Array, weights: Float32s, rows: Int64s) -> list[TermWeight | None]:
        """None for what would tell a reader nothing."""
        names = self._names(np.unique(columns), rows)
        return [
            TermWeight(*names[column], weight) if column in names else None
            for column, weight in zip(columns.tolist(), weights.tolist(), strict=True)
        ]

    def _names(self, columns: Array, rows: Int64s) -> dict[int, tuple[str, str]]:
        """The kind and name of each. Stems are shown as these rows spell them."""
        found: dict[int, tuple[str, str]] = {}
        if (layout := self.feature_matrix.layout) is None or not columns.size:
            return found
        spellings = self._spellings(rows, layout.settings)
        for part, (start, stop) in zip(layout.fields, pairwise(layout.starts), strict=False):
            own = columns[(start <= columns) & (columns < stop)]
            terms = part.vocabulary.lexicon.terms.take(own - start).to_list()
            for column, term in zip(own.tolist(), terms, strict=True):
                if part.field.kind == "text":
                    word = format_term(spellings.get(term, term))
                    if has_content(word, self._stop_words):
                        found[column] = "word", word
                elif part.field.kind == "category":
                    found[column] = part.field.column, term.strip()
                elif term.startswith(" host:"):
                    found[column] = "host", term.removeprefix(" host:")
        return found

    def _spellings(self, rows: Int64s, settings: FeatureSettings) -> dict[str, str]:
        """The commonest word of each stem."""
        words, commonest_first = _words(self.feature_matrix.texts.gather(rows[:_ROWS_SPELT]))
        rarest_first = commonest_first[::-1]
        stems, format_value = (
            one.units.take(rarest_first) for one in (filter_and_stem(words, settings), words)
        )
        return dict(zip(stems.to_list(), format_value.to_list(), strict=True))

    @cached_property
    def _stop_words(self) -> frozenset[str]:
        words, commonest_first = _words(self.feature_matrix.texts.tail(_ROWS_FOR_LANGUAGE))
        common = words.units.take(commonest_first[:LANGUAGE_SAMPLE_WORDS])
        return infer_stop_words([format_term(word) for word in common.to_list()])


def _words(texts: pl.Series) -> tuple[Tokens, Int64s]:
    """The tokens, and the first place of each distinct one, the commonest first."""
    words = tokenise(strings.pack_documents(texts))
    numbers, one_per_document = HashIndex().add(hash_strings(words.units))
    return words, one_per_document[np.argsort(-np.bincount(numbers), kind="stable")]


def _featurised(candidates: Candidates, settings: Settings, threads: int | None) -> FeatureMatrix:
    cells = {
        name: as_text(column).fill_null("") for name, column in candidates.fields.to_dict().items()
    }
    # An empty field would only shorten every row.
    frame = pl.DataFrame(
        {n: c.str.head(_CHARACTERS_READ) for n, c in cells.items() if (c != "").any()}
    )
    roles = {k: [n for n in settings.columns(k) if n in frame] for k in ("text", "category", "url")}
    if not frame.width:
        return FeatureMatrix.of_nothing(pl.repeat("", candidates.documents.size, eager=True))
    # One vocabulary, so that a word that is liked in a title also counts in a summary.
    texts = join_columns(frame, roles.pop("text"))
    # To have no link says something too.
    links = (frame[name].replace("", "(no link)") for name in roles["url"])
    frame = frame.with_columns(*links, texts.alias(_TEXT))
    config = ModelConfig.of(
        preset="fast", text=_TEXT, ngrams=_NGRAMS, stem=_STEM, edges=False, threads=threads
    )
    corpus = featurize(
        config.with_params(**roles), frame[:, [_TEXT, *roles["category"], *roles["url"]]]
    )
    return feature_matrix_of(
        texts, Views(corpus, _MOST_TERMS, joined=False), _TOPICS, settings.seed
    )

"""The second pass over rows that do not fit in memory: their features go to disk, in blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from tamis.data.scratch import ArrayLocation, ScratchFile
from tamis.features.counts import count_corpus
from tamis.features.documents import Documents, split_into_chunks
from tamis.features.settings import FeatureSettings, Field
from tamis.features.terms import extract_char_ngrams, extract_terms
from tamis.features.vocabulary import Vocabulary
from tamis.model.config import ModelConfig
from tamis.model.linear import FieldWeights, LinearModel
from tamis.model.out_of_core.scan import LABEL, Budget, ScanResult
from tamis.model.out_of_core.shuffle import LOT
from tamis.model.presets import Member
from tamis.model.targets import Targets, encode_labels
from tamis.model.training.ensemble import train_members
from tamis.model.training.task import Plan, make_task
from tamis.model.training.views import Views
from tamis.native.arrays import Array, Bytes
from tamis.native.simd import LANES
from tamis.native.sparse import CSRMatrix, hstack, vstack
from tamis.native.threads import map_in_order

Known: TypeAlias = dict[Field, tuple[Vocabulary, Bytes]]
"""Each field's terms, and how many tokens each has."""

_SET_ASIDE, _MOST_SET_ASIDE, _RARE_SET_ASIDE, _MOST_SCORES = 40_000, 0.2, 600, 2_000_000
# Character n-grams take about this many times the memory of the text that they come from.
_SPELT_OUT, _WORDS_AT_ONCE = 130, 10_000


@dataclass(frozen=True)
class Labels:
    classes: Array
    totals: Array
    numbers: dict[Any, int]
    """For each label as it is spelt."""
    multi_label: bool

    @property
    def one_each(self) -> Targets:
        every = np.arange(self.classes.size)
        if self.multi_label:
            return Targets(self.classes, "lists", every[:, None] == every)
        return Targets(self.classes, "single", every)

    def of(self, labels: pl.Series) -> Targets:
        flat = labels.explode().drop_nulls() if self.multi_label else labels
        codes = flat.replace_strict(self.numbers, return_dtype=pl.Int64).to_numpy()
        if not self.multi_label:
            return Targets(self.classes, "single", codes)
        table = np.zeros((len(labels), self.classes.size), bool)
        table[np.arange(len(labels)).repeat(labels.list.len().to_numpy()), codes] = True
        return Targets(self.classes, "lists", table)


@dataclass(frozen=True)
class Spilt:
    blocks: list[list[ArrayLocation]]
    """For each: the arrays of its rows, their labels, and which of them are set aside."""
    width: int
    aside: pl.DataFrame
    unseen: CSRMatrix
    """The features of `aside`."""
    share: float
    chances: Array
    sample: pl.DataFrame | None
    """Rows from which to learn spelling."""


def spill(
    scanned: ScanResult,
    known: Known,
    labels: Labels,
    budget: Budget,
    scratch: ScratchFile,
    model: ModelConfig,
    progress: Callable[[str, float | None], None],
) -> Spilt:
    share, chances = _chances(scanned, labels, budget, labels.one_each.output_classes.size)
    blocks, aside, unseen, sample, seen = [], [], [], [], 0
    wanted = budget.room / _SPELT_OUT / 2 if scanned.settings.char_ngrams else 0
    for frame in scanned.shuffler.blocks(int(model.seed)):
        targets, lots = labels.of(frame[LABEL]), frame[LOT].to_numpy() / 2.0**64
        held = lots < (share if labels.multi_label else chances[targets.codes])
        rows = _featurised(frame, known, scanned.settings, model.threads)
        blocks.append([scratch.put(one) for one in (*rows, targets.codes, held)])
        aside.append(_own_copy(frame.filter(held)))
        unseen.append(rows.take(held.nonzero()[0]))
        if wanted > 0:
            sample.append(frame.filter(~held))
            wanted -= sample[-1].estimated_size()
        progress("Counting terms", (seen := seen + frame.height) / scanned.rows)
    width = sum(lengths.size for _, lengths in known.values())
    taken = pl.concat(sample) if sample else None
    return Spilt(blocks, width, pl.concat(aside), vstack(unseen), share, chances, taken)


def _own_copy(frame: pl.DataFrame) -> pl.DataFrame:
    """A few strings of a frame would keep all of its text in memory."""
    return pl.DataFrame(frame.to_dict(as_series=False), frame.schema)


def labels_of(scanned: ScanResult, spellings: dict[Any, Any]) -> Labels:
    found = encode_labels([spellings.get(label, label) for label in scanned.labels], tables=False)
    totals = found.totals(np.array(list(scanned.labels.values())))
    numbers = dict(zip(scanned.labels, found.codes.tolist(), strict=True))
    return Labels(found.classes, totals, numbers, scanned.multi_label)


def _chances(
    scanned: ScanResult, labels: Labels, budget: Budget, outputs: int
) -> tuple[float, Array]:
    """That of a row's being set aside; and that for each class, which is higher for rare ones."""
    fitting = budget.room / 150 / scanned.text_bytes
    share = min(
        min(_SET_ASIDE, 2 * _MOST_SCORES // outputs) / scanned.rows, fitting, _MOST_SET_ASIDE
    )
    rare = np.minimum(
        min(_RARE_SET_ASIDE, share * scanned.rows / labels.totals.size) / labels.totals,
        _MOST_SET_ASIDE,
    )
    return share, np.maximum(rare, share)


def _featurised(
    frame: pl.DataFrame,
    known: Known,
    settings: FeatureSettings,
    threads: int | None,
) -> CSRMatrix:
    widths = [vocabulary.scales.size for vocabulary, _ in known.values()]

    def rows_of(piece: Documents) -> CSRMatrix:
        parts = [
            vocabulary.transform(
                extract_terms(piece[field.column], field.kind, settings), settings.values
            ).drop_gaps()
            for field, (vocabulary, _) in known.items()
        ]
        rows = hstack(parts, widths)
        np.multiply(rows.values, len(known) ** -0.5, out=rows.values)
        return rows

    pieces = split_into_chunks({field.column: frame[field.column] for field in known})
    return vstack(list(map_in_order(rows_of, pieces, 1 if settings.functions else threads)))


def spelling_model(
    sample: pl.DataFrame,
    labels: Labels,
    known: Known,
    member: Member,
    budget: Budget,
    model: ModelConfig,
) -> LinearModel | None:
    """Character n-grams are few and common, so a sample that fits in memory teaches them."""
    settings = model.feature_settings
    sample = sample.head(
        int(sample.height * min(budget.room / _SPELT_OUT / 2 / sample.estimated_size(), 1)) + 1
    )
    texts, targets = [field for field in known if field.kind == "text"], labels.of(sample[LABEL])
    if not texts:
        return None
    plain = replace(settings, edges=False, patterns={}, functions={})
    corpus = count_corpus({f.column: sample[f.column] for f in texts}, texts, plain, model.threads)
    views = Views(
        corpus, budget.room // 40 // max(targets.output_classes.size, 8 * LANES // 4), joined=False
    )
    if "characters" not in views.matrices:
        return None
    nothing = np.zeros(sample.height, np.int64)
    plan = Plan(nothing, 0, nothing[:0], False, corpus.fingerprints)
    task = make_task(views.matrices, targets, np.ones(sample.height, np.float32), plan, None)
    (trained,) = train_members([member], task, int(model.seed), 1)
    zeros = np.zeros((views.matrices["terms"].width, targets.output_classes.size), np.float32)
    spellings = {
        one.field: one.spelling
        for one in views.fold({"terms": zeros, "characters": trained.weights})
    }
    fields = []
    for field, (vocabulary, lengths) in known.items():
        table = np.zeros((lengths.size, targets.output_classes.size), np.float32)
        if (spelling := spellings.get(field)) is not None:
            words: Sequence[Array] = np.array_split(
                (lengths == 1).nonzero()[0], lengths.size // _WORDS_AT_ONCE + 1
            )
            for some in words:
                grams = extract_char_ngrams(vocabulary.lexicon.terms.take(some), settings)
                table[some] = spelling.lexicon.transform(grams).matmul(spelling.weights)
        fields.append(FieldWeights(field, vocabulary, table, spelling))
    return LinearModel(settings, tuple(fields), trained.biases, trained.biases)

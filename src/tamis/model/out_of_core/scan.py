"""The first pass over rows that do not fit in memory: count terms and labels, and shuffle."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tamis.data.scratch import ScratchFile
from tamis.errors import TamisError
from tamis.features.counts import combine_fingerprints, count_corpus, fingerprint_rows
from tamis.features.document_frequency import to_source_ids
from tamis.features.documents import Documents, split_into_chunks
from tamis.features.ngrams import Ngrams
from tamis.features.settings import FeatureSettings, Field
from tamis.features.term_counter import BYTES_PER_TERM, TermCounter
from tamis.features.terms import extract_terms
from tamis.model.out_of_core.shuffle import LOT, Shuffler
from tamis.model.targets import MAX_CLASSES, MIXED_LISTS, encode_labels
from tamis.native.arrays import UInt64s
from tamis.native.threads import map_in_order

LABEL = "\0label"
COPY = "\0copy"
"""A column that is true for the altered copies that `prepare --augment` has added."""
# What the libraries and a batch that is being read take.
_BASE, _LEAST_ROOM = 330_000_000, 50_000_000
_LARGEST_BLOCK, _MOST_FINGERPRINTS, _ROWS_LOOKED_AT = 24_000_000, 1_000_000, 5_000
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Budget:
    """How the bytes that training may take are shared out. Threads change none of it."""

    memory: int

    @property
    def room(self) -> int:
        return max(self.memory - _BASE, _LEAST_ROOM)

    @property
    def block_bytes(self) -> int:
        return min(self.room // 70, _LARGEST_BLOCK)


@dataclass(frozen=True)
class ScanResult:
    settings: FeatureSettings
    tallies: dict[Field, TermCounter]
    labels: Counter[Any]
    multi_label: bool
    rows: int
    text_bytes: int
    fingerprints: UInt64s
    """Those of the first million rows."""
    shuffler: Shuffler


def scan(
    frames: Iterable[pl.DataFrame],
    named: list[Field],
    settings: FeatureSettings,
    budget: Budget,
    scratch: ScratchFile,
    seed: int,
    threads: int | None,
) -> ScanResult:
    """Each of `frames` has the fields, `LABEL` and `COPY`. Duplicates get one lot, and so stay
    together."""
    tallies: dict[Field, TermCounter] = {}
    labels, prints, kinds = Counter[Any](), list[UInt64s](), set[bool]()
    shuffler, rows, size = Shuffler(scratch, budget.block_bytes), 0, 0

    def pieces() -> Iterable[Documents]:
        for frame in filter(len, frames):
            documents: Documents = {field.column: frame[field.column] for field in named}
            if not tallies:
                # Whether texts are short enough for their edges is judged by the first.
                first = {name: texts[:_ROWS_LOOKED_AT] for name, texts in documents.items()}
                every = count_corpus(first, named, settings, 1).fields
                tallies.update(
                    {
                        f: TermCounter(int(0.7 * budget.room / len(every) / BYTES_PER_TERM))
                        for f in every
                    }
                )
            start = 0
            for piece in split_into_chunks(documents):
                count = len(piece[named[0].column])
                yield piece | {name: frame[name][start : start + count] for name in (LABEL, COPY)}
                start += count

    def counted(piece: Documents) -> tuple[Documents, dict[Field, Ngrams], UInt64s]:
        terms = {
            field: extract_terms(piece[field.column], field.kind, settings) for field in tallies
        }
        if settings.keep_case:
            hashes = fingerprint_rows(
                {f.column: piece[f.column] for f in named}, named, settings, 1
            )
        else:
            hashes = combine_fingerprints({field: terms[field].fingerprints() for field in named})
        return piece, terms, hashes

    for piece, terms, hashes in map_in_order(
        counted, pieces(), 1 if settings.functions else threads
    ):
        frame = pl.DataFrame(piece)
        sources = to_source_ids(hashes)
        sources[frame.drop_in_place(COPY).to_numpy()] = 0
        for field, ngrams in terms.items():
            tallies[field].add(ngrams, sources)
        kinds.add(several := frame[LABEL].dtype == pl.List)
        flat = frame[LABEL].explode() if several else frame[LABEL]
        labels.update(dict(flat.drop_nulls().value_counts().rows()))
        if len(labels) > 2 * MAX_CLASSES:
            encode_labels(list(labels))
        if len(kinds) > 1:
            raise TamisError(MIXED_LISTS)
        if rows < _MOST_FINGERPRINTS:
            prints.append(hashes)
        # Empty texts are like no other.
        lots = np.where(hashes == 0, np.arange(rows, rows + frame.height, dtype=np.uint64), hashes)
        shuffler.add(frame.with_columns(pl.Series(LOT, _scrambled(lots, seed))))
        rows, size = rows + frame.height, size + int(frame.estimated_size())
    distinct = np.unique(np.concatenate([np.empty(0, np.uint64), *prints]))
    return ScanResult(settings, tallies, labels, True in kinds, rows, size, distinct, shuffler)


def _scrambled(numbers: UInt64s, seed: int) -> UInt64s:
    numbers = numbers + np.uint64(seed)
    for _ in range(3):
        numbers = (numbers ^ numbers >> np.uint64(31)) * _ODD
    return np.asarray(numbers ^ numbers >> np.uint64(29))

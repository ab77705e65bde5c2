import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tamis.features import strings
from tamis.features.document_frequency import (
    count_sources,
    count_sources_from_frequencies,
    to_source_ids,
)
from tamis.features.hash_index import HashIndex
from tamis.features.vocabulary import Lexicon
from tamis.native.arrays import offsets_from_lengths
from tamis.native.sparse import CSRMatrix

SOURCES = st.sampled_from([0, 1, 2, 3, 2**31, 2**32 - 2])


def matrix_of(rows):
    columns = np.array([column for _, own in rows for column in own], np.int32)
    matrix = CSRMatrix(
        offsets_from_lengths([len(own) for _, own in rows]), columns, columns.astype(np.float32)
    )
    return matrix, np.array([source for source, _ in rows], np.uint64)


@given(st.lists(st.tuples(SOURCES, st.sets(st.integers(0, 5)))))
def test_sources_are_counted_as_sets_count_them(rows):
    sets = [{source for source, own in rows if source and column in own} for column in range(6)]
    expected = [min(len(one), 3) for one in sets]
    matrix, sources = matrix_of(rows)
    assert count_sources(matrix, 6, sources).tolist() == expected
    matrix, sources = matrix_of([row for row in rows if row[0]])
    frequencies = np.bincount(matrix.columns, minlength=6).astype(np.int32)
    assert count_sources_from_frequencies(frequencies, matrix, sources).tolist() == expected


@given(st.integers(0, 2**64 - 1))
def test_a_source_id_is_neither_zero_nor_all_ones(fingerprint):
    assert 0 < to_source_ids(np.array([fingerprint], np.uint64))[0] < 2**32 - 1


@given(st.lists(st.integers(0, 2**32 - 1), unique=True), st.integers(0, 2**32 - 1))
def test_a_short_index_reads_only_the_low_half_of_a_key(hashes, high):
    keys = np.array(hashes, np.uint64)
    index = HashIndex(1, short=True)
    index.add(keys[1:])
    assert index.find(keys | np.uint64(high << 32)).tolist() == list(range(-1, keys.size - 1))


def test_of_two_terms_with_one_hash_the_commoner_is_found(monkeypatch):
    keys = {" a": 7, " b": 7 + 2**32, " c": 8}

    def hash_strings(terms):
        return np.array([keys[term] for term in terms.to_list()], np.uint64)

    monkeypatch.setattr("tamis.features.vocabulary.hash_strings", hash_strings)
    lexicon = Lexicon(strings.from_list(list(keys)), np.array([1, 3, 0], np.uint8))
    assert lexicon.index.size == 3
    assert lexicon.index.find(np.array(list(keys.values()), np.uint64)).tolist() == [1, 1, 2]

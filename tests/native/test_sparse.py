import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tamis.native.simd import LANES
from tamis.native.sparse import CSRMatrix, hstack
from tamis.native.threads import map_in_order

seeds, heights, widths = st.integers(0, 10**6), st.integers(0, 12), st.integers(1, 9)


def sample(seed, height, width):
    rng = np.random.default_rng(seed)
    dense = rng.integers(0, 4, (height, width)).astype(np.float32) * (
        rng.random((height, width)) < 0.6
    )
    offsets = np.append(0, np.count_nonzero(dense, axis=1).cumsum())
    return CSRMatrix(offsets, dense.nonzero()[1].astype(np.int32), dense[dense != 0]), dense, rng


def dense_of(rows, width):
    return rows.to_scipy(width).toarray()


@given(seeds, heights, widths, st.integers(1, 3 * LANES))
def test_product_matches_numpy_and_skips_gaps(seed, height, width, outputs):
    rows, dense, rng = sample(seed, height, width)
    weights = rng.integers(-9, 9, (width, outputs)).astype(np.float32)
    rows.columns[rows.columns == 0] = -1
    dense[:, 0] = 0
    assert np.array_equal(rows.matmul(weights), dense @ weights)
    assert np.array_equal(rows.has_entries(), dense.any(axis=1))


@given(seeds, heights, widths, st.booleans())
def test_column_sums_match_the_transposed_product(seed, height, width, binary):
    rows, dense, rng = sample(seed, height, width)
    lanes = rng.integers(-9, 9, (height, LANES)).astype(np.float32)
    expected = (dense > 0 if binary else dense).T @ lanes
    assert np.array_equal(rows.column_sums(lanes, width, binary=binary), expected)


@given(seeds, st.integers(1, 12), widths)
def test_taking_dropping_and_joining_match_numpy(seed, height, width):
    rows, dense, rng = sample(seed, height, width)
    picks = rng.integers(0, height, 7)
    assert np.array_equal(dense_of(rows.take(picks), width), dense[picks])
    assert np.array_equal(
        dense_of(rows.select_columns(np.arange(width) > 0), width)[:, :-1], dense[:, 1:]
    )
    other, other_dense, _ = sample(seed + 1, height, 3)
    joined = hstack([rows, other], [width, 3])
    assert np.array_equal(dense_of(joined, width + 3), np.hstack([dense, other_dense]))


def test_threads_yield_results_in_job_order():
    assert list(map_in_order(lambda n: sum(range(n)), range(3000, 0, -100), 4)) == [
        n * (n - 1) // 2 for n in range(3000, 0, -100)
    ]


@given(seeds, heights, widths)
def test_transposing_matches_numpy(seed, height, width):
    rows, dense, _ = sample(seed, height, width)
    assert np.array_equal(dense_of(rows.transpose(width), height), dense.T)


@given(seeds, st.integers(1, 12), widths)
def test_matvec_matches_numpy_for_any_job_size(monkeypatch, seed, height, width):
    monkeypatch.setattr("tamis.native.sparse._ENTRIES_PER_JOB", 1 + seed % 20)
    rows, dense, rng = sample(seed, height, width)
    weights, picks = rng.integers(-9, 9, width).astype(np.float32), rng.integers(0, height, 9)
    assert np.array_equal(rows.matvec(weights, picks, 2), dense[picks] @ weights)

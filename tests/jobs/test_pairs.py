import tracemalloc

import numpy as np
import pytest

import bitnear
import naive
import naive_jobs
from bitnear import Index, InvalidInput, LimitExceeded
from samples import awkward

ROWS = awkward(150, 70)
INDEX = Index(ROWS)


def triples(pairs):
    return list(zip(pairs.left.tolist(), pairs.right.tolist(), pairs.distances.tolist(), strict=True))


def assert_same(pairs, expected):
    assert [each[:2] for each in triples(pairs)] == [each[:2] for each in expected]
    np.testing.assert_allclose(pairs.distances, [each[2] for each in expected], atol=1e-14)


@pytest.mark.parametrize("measure", naive.MEASURES)
def test_every_kind_of_pairs_equals_brute_force(measure):
    options = {"measure": measure, "beta": 0.5, "weights": (0.3, 0.3) if measure == "tversky" else None}
    distances = naive_jobs.matrix(ROWS, **options)
    radius = np.quantile(distances, 0.1, method="lower").item()
    for strategy in ("pivot", "scan"):
        assert_same(INDEX.pairs(radius, strategy=strategy, **options), naive_jobs.unordered(distances, radius))
    assert_same(INDEX.pairs(k=3, **options), naive_jobs.directed(distances, k=3, own=True))
    assert_same(INDEX.pairs(radius, k=9, **options), naive_jobs.directed(distances, radius, 9, own=True))
    other = Index(ROWS[100:])
    assert_same(INDEX.pairs(radius, other=other, **options), naive_jobs.directed(distances[:, 100:], radius))
    assert_same(INDEX.pairs(k=2, other=other, **options), naive_jobs.directed(distances[:, 100:], k=2))


@pytest.mark.parametrize("threads", [1, 2])
def test_pairs_across_tiles_come_once(threads, monkeypatch, small_tiles):
    monkeypatch.setattr("bitnear.search.join._RUN_ROWS", 1500)
    rows = awkward(5000, 40)
    index, distances = Index(rows), naive_jobs.hamming_matrix(rows)
    assert len(index) > 2 * index.corpus.parts[0].tiles.shape.tile_lanes * 512
    pairs = index.pairs(1, measure="hamming", threads=threads)
    left, right = np.nonzero(np.triu(distances <= 1, 1))
    np.testing.assert_array_equal(pairs[:3], (left, right, distances[left, right]))
    assert pairs.plan.strategy == "pivot"
    assert 0 < pairs.plan.scanned < 1
    np.fill_diagonal(distances, np.inf)
    np.testing.assert_array_equal(index.pairs(k=1, measure="hamming", threads=threads).right, distances.argmin(axis=1))


def test_pairs_go_by_the_callers_row_numbers():
    assert triples(Index(np.array([[0xFF], [0x01], [0xFF]], np.uint8)).pairs(min_similarity=0.9)) == [(0, 2, 0)]


def test_the_threshold_is_inclusive():
    index = Index(np.arange(16) < np.array([[10], [7]]))
    for threshold in ({"min_similarity": 0.7}, {"max_distance": 0.3}, {"max_distance": 1 - 0.7}):
        assert triples(index.pairs(**threshold)) == [(0, 1, 0.3)]


def test_a_row_is_not_its_own_neighbour_but_its_copies_are():
    pairs = Index(np.ones((5, 8), bool)).pairs(k=2)
    assert pairs.right.reshape(5, 2).tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]]


@pytest.mark.parametrize("rows", [0, 1])
def test_too_few_rows_give_no_pairs(rows):
    index, empty = Index(ROWS[:rows], 70), Index(ROWS[:0], 70)
    for pairs in (index.pairs(1), index.pairs(k=3), empty.pairs(k=1, other=index), index.pairs(1, other=empty)):
        assert triples(pairs) == []
    assert index.distance_matrix(1).shape == (rows, rows)


def test_unequal_weights_need_a_query():
    options = {"measure": "tversky", "weights": (0.9, 0.1)}
    distances = naive_jobs.matrix(ROWS, **options)
    assert_same(INDEX.pairs(k=2, **options), naive_jobs.directed(distances, k=2, own=True))
    assert_same(INDEX.pairs(0.2, other=INDEX, **options), naive_jobs.directed(distances, 0.2))
    with pytest.raises(InvalidInput, match="weights must be equal for unordered pairs"):
        INDEX.pairs(0.2, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give max_distance, min_similarity or k"),
        ({"k": 0}, "k must be"),
        ({"k": 1, "threads": 0}, "threads must be"),
        ({"k": 1, "strategy": "guess"}, "strategy must be"),
        ({"k": 1, "other": ROWS}, "other must be an Index"),
        ({"k": 1, "other": Index(ROWS[:, :69])}, "other has vectors of 69 bits"),
        ({"max_distance": 7}, "choose the measure hamming"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InvalidInput, match=message):
        INDEX.pairs(**options)


def test_the_limit_is_exact():
    count = len(INDEX.pairs(0.2).left)
    assert len(INDEX.pairs(0.2, max_pairs=count).left) == count
    with pytest.raises(LimitExceeded, match=f"max_pairs is {count - 1:,}"):
        INDEX.pairs(0.2, max_pairs=count - 1)
    with pytest.raises(LimitExceeded, match="there are 450 pairs"):
        INDEX.pairs(k=3, max_pairs=449)


def test_too_many_pairs_are_refused_before_the_work_with_an_estimate():
    reports = []
    with pytest.raises(LimitExceeded, match="about 5,000,000,000 pairs, but max_pairs is 100,000,000"):
        Index(np.ones((100_000, 64), bool)).pairs(0, progress=lambda done, total: reports.append(done))
    assert not any(reports)


def test_a_stream_of_identical_rows_holds_little(tmp_path):
    with bitnear.Database(tmp_path) as db:
        same = db.create("same", 64)
        same.upsert(np.ones((100_000, 64), bool))
        pairs = same.pairs(0, max_pairs=10**10, threads=2)
        tracemalloc.start()
        try:
            assert len({next(pairs) for _ in range(20_000)}) == 20_000
            assert tracemalloc.get_traced_memory()[1] < 250e6
        finally:
            tracemalloc.stop()


@pytest.mark.parametrize("options", [{"max_distance": 0.1}, {"k": 1}])
def test_progress_rises_to_its_total_and_can_cancel(options):
    reports = []
    INDEX.pairs(**options, threads=2, progress=lambda *report: reports.append(report))
    assert reports == sorted(reports)
    assert reports[0] < reports[-1] == (150, 150)
    with pytest.raises(ZeroDivisionError):
        INDEX.pairs(**options, progress=lambda *_: 1 / 0)


def entries(matrix):
    matrix = matrix.tocoo()
    return list(zip(matrix.row.tolist(), matrix.col.tolist(), matrix.data.tolist(), strict=True))


def test_a_matrix_keeps_zero_distances_and_sorts_its_rows():
    distances = naive_jobs.matrix(ROWS)
    matrix = INDEX.distance_matrix(min_similarity=0.8)
    assert (matrix.data == 0).any()
    assert entries(matrix) == naive_jobs.directed(distances, 0.2, own=True)
    assert entries(INDEX.distance_matrix(k=2)) == naive_jobs.directed(distances, k=2, own=True)
    across = INDEX.distance_matrix(0.2, other=Index(ROWS[:9]))
    assert across.shape == (150, 9)
    assert entries(across) == naive_jobs.directed(distances[:, :9], 0.2)

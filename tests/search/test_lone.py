"""A search that repeats the options of the one before takes a shortcut, which must change nothing."""

import pickle

import numpy as np
import pytest

import naive
from bitnear import Index, InvalidInput

ROWS = np.random.default_rng(0).random((300, 64)) < 0.4
PACKED = np.packbits(ROWS, axis=1)


@pytest.fixture
def index():
    """It has just searched with the default options."""
    index = Index(ROWS)
    index.search(PACKED[0])
    return index


def first(found):
    return found.rows[0].tolist(), found.distances[0].tolist()


@pytest.mark.parametrize(
    "query",
    [
        PACKED[7],
        PACKED[7:8],
        np.asfortranarray(PACKED)[7],
        np.asfortranarray(PACKED)[7:8],
        PACKED[7, ::-1].copy()[::-1],
        np.frombuffer(PACKED[7].tobytes(), np.uint8),
        ROWS[7],
        ROWS[7].astype(np.uint8),
        PACKED[7].tobytes().hex(),
    ],
    ids=["vector", "row", "strided", "strided row", "backwards", "read-only", "bools", "a byte a bit", "hex"],
)
def test_a_query_is_read_as_it_would_be_the_first_time(index, query):
    found = index.search(query)
    assert first(found) == naive.nearest(ROWS, ROWS[7], 10)
    assert (found.rows.shape, found.plan) == ((1, 10), Index(ROWS).search(query).plan)


def test_every_change_of_an_option_counts(index):
    weights = [1, 1]
    for k, options in [
        (3, {}),
        (3, {"measure": "sokal_michener"}),
        (3, {"measure": "sokal_michener", "beta": 0.1}),
        (3, {"measure": "tversky", "weights": (0.1, 0.9)}),
        (3, {"measure": "tversky", "weights": (0.9, 0.1)}),
        (10**30, {}),
        (3, {"measure": "tversky", "weights": weights}),
    ]:
        for row in range(3):
            weights[0] = row
            assert first(index.search(PACKED[row], k, **options)) == naive.nearest(ROWS, ROWS[row], k, **options)
    for strategy in ("scan", "pivot", "scan"):
        assert index.search(PACKED[0], strategy=strategy).plan.strategy == strategy


def test_a_mask_and_a_batch_are_not_taken_for_the_search_before(index):
    mask = np.arange(64) < 20
    index.search(PACKED[0], measure="hamming")
    masked = index.search(PACKED[1], measure="hamming", mask=mask)
    assert first(masked) == naive.nearest(ROWS[:, mask], ROWS[1, mask], 10, measure="hamming")
    assert index.search(PACKED[:5], measure="hamming").rows[:, 0].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("options", [{"k": 1.0}, {"k": True}, {"threads": 1.0}, {"threads": True}])
def test_what_merely_equals_a_good_option_is_still_refused(index, options):
    index.search(PACKED[0], k=1, threads=1)
    with pytest.raises(InvalidInput, match="whole number"):
        index.search(PACKED[0], **{"k": 1, "threads": 1} | options)


def test_bit_order_and_padding_are_still_heeded():
    little, odd = Index(ROWS, bit_order="little"), Index(ROWS[:, :61])
    for row in range(3):
        assert little.search(np.packbits(ROWS[row], bitorder="little"), 1).rows.item() == row
        assert odd.search(np.packbits(ROWS[row, :61]), 1).rows.item() == row
    for bad in (np.full(8, 255, np.uint8), PACKED[0, :7]):
        with pytest.raises(InvalidInput):
            odd.search(bad, 1)


def test_a_copy_searches_its_own_rows(index):
    copy = pickle.loads(pickle.dumps(index))
    del index
    assert [copy.search(row).rows[0, 0] for row in PACKED[:3]] == [0, 1, 2]

"""Faults that users have reported of other search engines, tried on ours over HTTP."""

import numpy as np
import pytest

import naive
from serving import npy, ok, refusal, running


def fill(http, bits, vectors, ids=None, **fields):
    ok(http.put("/collections/c", json={"bits": bits}))
    return ok(http.post("/collections/c/vectors", json={"vectors": vectors, "ids": ids or vectors, **fields}))


def hits(http, vector, **options):
    found = ok(http.post("/collections/c/search", json={"vector": vector, **options}))
    return [(hit["id"], hit["distance"]) for hit in found["hits"]]


def test_two_empty_vectors_are_equal(http):
    fill(http, 8, ["00", "01"])
    assert hits(http, "00") == [("00", 0), ("01", 1)]


def test_constant_and_disjoint_vectors_have_finite_distances(http):
    vectors = ["00", "ff", "f0", "0f"]
    fill(http, 8, vectors)
    for measure in naive.MEASURES:
        for vector in vectors:
            assert all(
                0 <= distance <= 8
                for _, distance in hits(http, vector, measure=measure, beta=int(measure == "tversky"))
            )


def test_ties_keep_write_order_and_deleted_rows_stay_gone_after_a_restart(tmp_path):
    with running(tmp_path) as http:
        fill(http, 8, ["0f"] * 6, [0, 5, 3, 1, 4, 2])
        ok(http.delete("/collections/c/vectors/0"))
        assert hits(http, "0f", k=2) == [("5", 0), ("3", 0)]
    with running(tmp_path) as http:
        for strategy in "auto", "pivot", "scan":
            assert hits(http, "0f", k=2, strategy=strategy) == [("5", 0), ("3", 0)]


def test_few_rows_give_few_hits(http):
    ok(http.put("/collections/c", json={"bits": 8}))
    for queries in 1, 100:
        found = ok(http.post("/collections/c/search/batch", json={"vectors": ["ff"] * queries}))
        assert found["results"] == [{"hits": []}] * queries
    fill(http, 8, ["ff"])
    assert hits(http, "ff") == [("ff", 0)]
    fill(http, 8, ["fe", "fc"])
    assert len(hits(http, "ff", k=6)) == 3


@pytest.mark.parametrize("threshold", [{"min_similarity": 0.7}, {"max_distance": 0.3}, {"max_distance": 1 - 0.7}])
def test_a_row_at_the_threshold_is_a_hit(http, threshold):
    fill(http, 16, [{"ones": list(range(7))}], ["row"])
    assert hits(http, {"ones": list(range(10))}, **threshold) == [("row", 0.3)]


def test_padding_is_not_counted(http):
    fill(http, 10, [{"ones": [9]}], ["row"])
    assert hits(http, {"ones": [0, 9]}) == [("row", 0.5)]
    assert hits(http, {"ones": [0, 9]}, measure="sokal_michener") == [("row", 0.1)]


def test_large_integers_are_not_rounded(http):
    ids = [2**53, 2**53 + 1, 2**70 + 1]
    assert fill(http, 64, [{"uint64": 2**64 - 1}] * 3, ids)["ids"] == [str(id) for id in ids]
    assert hits(http, {"uint64": 2**64 - 2}, measure="hamming") == [(str(id), 1) for id in ids]


def test_a_filter_applies_before_the_top_k(http):
    rows = np.arange(1000) < np.arange(1000, 0, -1)[:, None]
    ok(http.put("/collections/c", json={"bits": 1000}))
    tags = [{"far": row >= 995} for row in range(1000)]
    ok(http.post("/collections/c/vectors", **npy(rows, ids=list(range(1000)), metadata=tags)))
    assert [id for id, _ in hits(http, "1" * 1000, k=5, filter={"far": True})] == ["995", "996", "997", "998", "999"]


def test_one_short_hash_is_named_and_breaks_nothing(http):
    fill(http, 256, ["ab" * 32], ["good"])
    items = [{"vector": "cd" * 32}, {"vector": "cd" * 16}]
    assert "[1]" in refusal(http.post("/collections/c/vectors", json={"items": items}), 422)
    assert hits(http, "ab" * 32) == [("good", 0)]


@pytest.mark.parametrize("query", ["1000101000110010", {"ones": [0, 4, 6, 10, 11, 14]}, {"int8": [10, -78]}])
def test_bit_orders_agree(http, query):
    ok(http.post("/collections/c/import", params={"format": "fps"}, content="#FPS1\n#num_bits=16\n514c\trow\n"))
    assert hits(http, query) == [("row", 0)]


def test_a_measure_that_is_no_metric_misses_nothing(http):
    fill(http, 2, ["10", "11", "01"])
    assert hits(http, "10", measure="dice") == [("10", 0), ("11", 1 / 3), ("01", 1)]

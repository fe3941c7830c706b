"""Ids, metadata, settings and limits, as a user of one collection meets them."""

import weakref

import numpy as np
import pytest

import bitnear
import naive
import samples
from bitnear import Conflict, InvalidInput, LimitExceeded, Limits, NotFound
from bitnear.store import view
from bitnear.store.layer import Edits
from bitnear.store.records import Records


def ids(found):
    return [hit.id for hit in found.hits]


def test_ties_keep_write_order_across_a_restart_and_a_change_of_metadata(tmp_path):
    with bitnear.Database(tmp_path) as db:
        db.create("c", 8).upsert(["f0"] * 5, [5, 3, 1, 4, 2])
        db["c"].set_metadata(5, {"changed": True})
    with bitnear.Database(tmp_path) as db:
        for strategy in ("auto", "pivot", "scan"):
            assert ids(db["c"].search("f0", k=2, strategy=strategy)) == ["5", "3"]
        db["c"].upsert(["f0"], [5])
        assert ids(db["c"].search("f0")) == ["3", "1", "4", "2", "5"]


def test_few_rows_give_few_hits(db):
    collection = db.create("c", 8)
    assert collection.search("00").hits == []
    assert [result.hits for result in collection.search_batch(["00"] * 100).results] == [[]] * 100
    assert collection.search_batch([]).results == []
    collection.upsert(["00"], [0])
    assert collection.search("00").hits == [("0", 0, {})]
    collection.upsert(["01", "03"])
    assert [hit.distance for hit in collection.search("00", k=6).hits] == [0, 1, 1]


@pytest.mark.parametrize("threshold", [{"min_similarity": 0.7}, {"max_distance": 0.3}, {"max_distance": 1 - 0.7}])
def test_thresholds_are_inclusive_and_give_every_hit(db, threshold):
    collection = db.create("c", 10)
    collection.upsert([{"ones": range(7)}] * 30 + [{"ones": range(6)}], range(31))
    assert ids(collection.search("1" * 10, **threshold)) == [str(i) for i in range(30)]
    assert len(collection.search("1" * 10).hits) == 10


def test_a_search_by_id_leaves_out_that_id_alone(db):
    collection = db.create("c", 8)
    collection.upsert(["ff", "ff", "ff", "0f"], list("abcd"))
    assert ids(collection.search(id="c", k=2)) == ["a", "b"]
    assert ids(collection.search(id="a", max_distance=0)) == ["b", "c"]
    with pytest.raises(NotFound, match="'e'"):
        collection.search(id="e")
    with pytest.raises(InvalidInput, match="either vector or id"):
        collection.search("ff", id="a")


def test_any_text_is_an_id(db):
    given = ["", "a/b", "007", "7", "\0", "a\0b", "a\0c", '"\\\n', "😀", "É", "é", 2**53, 2**53 + 1, np.int64(-1)]
    given += ["plumless", "buckeroo"]  # of one CRC-32
    collection = db.create("c", 8)
    assert collection.upsert([[i] for i in range(len(given))], given) == [str(id) for id in given]
    assert [collection.get(id)[:2] for id in given] == [(str(id), f"{i:02x}") for i, id in enumerate(given)]
    assert collection.delete([*given, *given, "unknown"]) == len(given)


def test_new_ids_neither_replace_nor_are_replaced_by_numbers(db):
    collection = db.create("c", 8)
    ids = collection.upsert(["00", "01"]) + collection.upsert(["02", "03", "04"], [None, 2, None])
    ids += collection.upsert(["05", "06", "07"], [0, 1, 4]) + collection.upsert(["08"])
    assert [collection.get(id).vector for id in ids] == [f"{i:02x}" for i in range(9)]
    assert collection.upsert(["ff"], ids[:1]) == ids[:1]
    assert len(collection) == 9


def nested(depth):
    return {"a": nested(depth - 1) if depth else 0}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ids": ["a", "b", "a"]}, r"'a' is given twice: at items\[0\] and at items\[2\]"),
        ({"ids": ["kept", 1, "kept"]}, "twice"),
        ({"ids": [1, "b", "1"]}, "twice"),
        ({"ids": ["a", "b"]}, "2 entries for 3 vectors"),
        ({"ids": "abc"}, "ids must be a list"),
        ({"ids": ["a", 1.5, "c"]}, r"items\[1\]: id must be a string or an integer"),
        ({"ids": ["a", True, "c"]}, "id must be a string or an integer"),
        ({"ids": ["a", "b", "\ud800"]}, r"items\[2\]: id .* lone surrogate"),
        ({"metadata": [{}, {"x": [float("nan")]}, {}]}, r"items\[1\]: metadata\['x'\]\[0\] is nan"),
        ({"metadata": [{"x": np.float32("inf")}] * 3}, "is inf"),
        ({"metadata": [{"x": "\udfff"}] * 3}, "lone surrogate"),
        ({"metadata": [{"\udfff": 1}] * 3}, "lone surrogate"),
        ({"metadata": [{1: 2}] * 3}, "key must be str"),
        ({"metadata": [{"x": 2**64}] * 3}, "64-bit"),
        ({"metadata": [nested(70)] * 3}, "nested more than 64"),
        ({"metadata": [[1]] * 3}, "must be an object"),
        ({"vectors": ["00" * 32, "00" * 16, "00" * 32]}, r"vectors\[1\] must be 64 hex digits"),
    ],
)
def test_a_bad_write_is_named_and_changes_nothing(db, arguments, message):
    collection = db.create("c", 256)
    collection.upsert(["ff" * 32], ["kept"])
    with pytest.raises(InvalidInput, match=message):
        collection.upsert(**{"vectors": ["00" * 32] * 3, **arguments})
    assert collection.search("ff" * 32).hits == [("kept", 0, {})]
    collection.upsert(["00" * 32])
    assert len(collection) == 2


def test_metadata_takes_numpy_values_and_is_not_shared(db):
    collection = db.create("c", 8)
    collection.upsert(["00"], np.array([7]), [{"n": np.int32(3), "x": np.arange(2), "s": np.str_("a"), "z": None}])
    collection.search("00").hits[0].metadata.clear()
    assert collection.get(7).metadata == {"n": 3, "x": [0, 1], "s": "a", "z": None}


def test_deleting_needs_exactly_one_choice_of_rows(db):
    collection = db.create("c", 8)
    collection.upsert(["00"])
    for arguments in ({}, {"ids": ["0"], "filter": {"a": 1}}, {"filter": {}}, {"ids": "0"}):
        with pytest.raises(InvalidInput):
            collection.delete(**arguments)
    assert collection.delete([]) == 0
    assert collection.delete(filter={"$and": []}) == 1


def test_changed_metadata_lasts_while_it_is_copied(db, monkeypatch):
    """From Python 3.12 on, two threads may each work out a cached property, and only the later value is kept."""
    collection = db.create("c", 8)
    collection.upsert(["00"] * 1000, range(1000))
    collection.set_metadata(1, {"seen": True})
    made, weave = [], view.weave

    def records(edits):
        made.append(weakref.ref(fresh := Records.of([edits.lines[row] for row in edits.rows.tolist()])))
        return fresh

    def weave_if_held(count, strands):
        assert made[-1]()
        return weave(count, strands)

    monkeypatch.setattr(Edits, "records", property(records))
    monkeypatch.setattr(view, "weave", weave_if_held)
    assert [hit.metadata for hit in collection.search("00", k=40).hits] == [{}, {"seen": True}] + [{}] * 38


def test_paging_survives_writes(db):
    collection = db.create("c", 8)
    collection.upsert(["00"] * 5, range(5))
    first = collection.page(limit=2)
    collection.delete([0, 2])
    collection.set_metadata(1, {"seen": True})
    rest = collection.page(first.cursor, 2)
    assert ([item.id for item in first.items + rest.items], rest.cursor) == (["0", "1", "3", "4"], None)
    for cursor in ("x", "-1", "9" * 30, 3):
        with pytest.raises(InvalidInput, match="cursor"):
            collection.page(cursor)


def test_bit_order_applies_at_the_edges(db):
    for order, text in (("little", "514c"), ("big", "8a32")):
        collection = db.create(order, 16, bit_order=order)
        collection.upsert([{"fps": "514c"}], [0])
        assert collection.get(0).vector == text
        for query in (text, "1000101000110010", {"ones": [0, 4, 6, 10, 11, 14]}, {"int8": [10, -78]}):
            assert collection.search(query).hits[0].distance == 0


def test_defaults_can_change(tmp_path):
    with bitnear.Database(tmp_path) as db:
        collection = db.create("c", 10, "Tanimoto")
        collection.upsert([{"ones": [9]}])
        assert collection.search({"ones": [0, 9]}).hits[0].distance == 0.5
        assert collection.configure("Sokal-Michener", 0.5) == (
            "c",
            10,
            "sokal_michener",
            0.5,
            "big",
            None,
            1,
            "ok",
            None,
            None,
        )
        with pytest.raises(InvalidInput, match="beta"):
            collection.configure("dice", 2)
    with bitnear.Database(tmp_path) as db:
        assert db["c"].search({"ones": [0, 9]}).hits[0].distance == 0.5
        assert db["c"].search({"ones": [0, 9]}, beta=0).hits[0].distance == 0.9
        with pytest.raises(Conflict, match="measure sokal_michener, not jaccard"):
            db.create("c", 10)


@pytest.mark.parametrize("bits", [1, 65, 65_536])
def test_batches_over_many_segments_equal_brute_force(db, small_segments, bits):
    rows, queries = samples.with_queries(150, bits)
    collection = db.create("c", bits)
    for start in range(0, 150, 25):
        some = range(start, start + 25)
        collection.upsert(rows[some], some, [{"row": i} for i in some])
    for query, result in zip(queries, collection.search_batch(queries, k=40).results, strict=True):
        assert result.hits == [(str(i), d, {"row": i}) for i, d in zip(*naive.nearest(rows, query, 40), strict=True)]


def test_limits(tmp_path):
    limits = Limits(max_k=5, max_hits=7, max_batch=4, max_filter_depth=2, max_filter_size=6, max_metadata_bytes=10)
    with bitnear.Database(tmp_path, limits=limits) as db:
        collection = db.create("c", 8)
        for _ in range(2):
            collection.upsert(["ff"] * 4, metadata=[{"a": "12"}] * 4)
        assert len(collection.search("ff", k=5, filter={"$not": {"$not": {"a": {"$in": ["12", 1, 2]}}}}).hits) == 5
        for limit, call in [
            ("max_k", lambda: collection.search("ff", k=6)),
            ("max_k", lambda: collection.page(limit=6)),
            ("max_hits", lambda: collection.search_batch(["ff"] * 2, k=4)),
            ("more than 7 hits", lambda: collection.search("ff", max_distance=0)),
            ("max_batch", lambda: collection.upsert(["ff"] * 5)),
            ("max_batch", lambda: collection.search_batch(["ff"] * 5, k=1)),
            ("max_batch", lambda: collection.delete(range(5))),
            ("max_filter_depth", lambda: collection.delete(filter={"$not": {"$not": {"$not": {"a": 1}}}})),
            ("max_filter_size", lambda: collection.page(limit=1, filter={"a": {"$in": range(6)}})),
            ("max_metadata_bytes", lambda: collection.set_metadata(0, {"a": "123"})),
        ]:
            with pytest.raises(LimitExceeded, match=limit):
                call()
        assert len(collection) == 8
    with pytest.raises(InvalidInput, match="max_k"):
        Limits(max_k=0)


def test_try_search_answers_only_what_is_quick(db, monkeypatch):
    collection = db.create("c", 64)
    collection.upsert(np.arange(3000, dtype=np.uint64), range(3000), [{"odd": i % 2} for i in range(3000)])
    assert collection.try_search(5, k=3) == collection.search(5, k=3)
    assert collection.try_search(id=5, max_distance=0.4) == collection.search(id=5, max_distance=0.4)
    assert collection.try_search(5, k=1000) is None
    assert collection.try_search(5, max_distance=1) is None
    assert collection.try_search(5, filter={"odd": 0}) is None
    assert collection.search(5, filter={"odd": 1}) == collection.try_search(5, filter={"odd": 1})
    monkeypatch.setattr("bitnear.database.searches._QUICK_BITS", 3000 * 20)
    assert collection.try_search(5)
    assert collection.try_search(2**32 - 1) is None

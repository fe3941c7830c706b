import random
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

from bitnear import InvalidInput
from bitnear.store import field_index
from bitnear.store.field_values import sorted_gently
from bitnear.store.records import Records
from naive_filters import matches

ORDERED = [0, 1, 1.0, -0.0, 2.5, 5, 2**53, 2**53 + 1, float(2**53), 2**64 - 1, 1e300, "", "1", "x", "X", "true", "😀"]
VALUES = [*ORDERED, True, False, None, [], [1], [1.0], [True], ["x"], {}, {"a": 1, "b": [2]}, {"b": [2.0], "a": 1}]


def matching(collection, filter):
    return [int(hit.id) for hit in collection.search("00", max_distance=1, filter=filter).hits]


def test_every_operator_with_every_kind_of_value(db):
    rows = [{"f": value} for value in VALUES] + [{}, {"g": 1}]
    collection = db.create("c", 8)
    collection.upsert(["00"] * len(rows), range(len(rows)), rows)
    conditions = [*VALUES, *({"$ne": value} for value in VALUES), {"$in": []}, {"$in": VALUES}, {"$in": [1, 1.0, "x"]}]
    conditions += [{name: [a, b]} for name in ("$nin", "$all") for a in (1, None, [1]) for b in (1, "x")]
    conditions += [{"$exists": True}, {"$exists": False}, {"$all": []}, {"$eq": {"$gt": 1}}]
    conditions += [{name: value} for name in ("$gt", "$gte", "$lt", "$lte") for value in ORDERED]
    for condition in conditions:
        for filter in ({"f": condition}, {"$not": {"f": condition}}, {"absent": condition}):
            assert matching(collection, filter) == [i for i, row in enumerate(rows) if matches(row, filter)], filter


def test_types_never_mix_and_missing_fields_differ(db):
    collection = db.create("c", 8)
    collection.upsert(["00"] * 5, range(5), [{"f": True}, {"f": 1}, {"f": "x"}, {"f": None}, None])
    assert matching(collection, {"f": 1.0}) == [1]
    assert matching(collection, {"f": {"$gt": 0}}) == [1]
    assert matching(collection, {"f": None}) == [3, 4]
    assert matching(collection, {"f": {"$eq": None, "$exists": True}}) == [3]
    assert matching(collection, {"f": {"$ne": True}}) == [1, 2, 3, 4]
    assert matching(collection, {}) == [0, 1, 2, 3, 4]


def test_long_and_short_spans_of_a_large_segment_under_changes(db):
    rng = np.random.default_rng(0)
    rows = [{"n": int(n), "tag": "abc"[n % 3]} if n % 10 else {} for n in rng.integers(900, size=6000)]
    collection = db.create("c", 8, "russell_rao")
    collection.upsert(rng.integers(256, size=(6000, 1), dtype=np.uint8), range(6000), rows)
    rows = dict(enumerate(rows))
    for low, high, row in rng.integers(900, size=(25, 3)).tolist():
        for filter in (
            {"n": {"$gte": low, "$lt": high}},
            {"$or": [{"n": {"$in": [low, high]}}, {"tag": "a", "n": {"$gt": low}}, {"new": high}]},
        ):
            assert matching(collection, filter) == [i for i in rows if matches(rows[i], filter)]
        rows[row] = collection.set_metadata(row, {"n": high + 0.5, "new": low}).metadata
        collection.delete([row + 1000])
        rows.pop(row + 1000, None)


def test_a_filter_applies_before_the_top_k(db):
    collection = db.create("c", 1000)
    collection.upsert(np.tri(1000, dtype=bool), range(1000), [{"far": i >= 995} for i in range(1000)])
    found = collection.search({"ones": [0]}, k=5, filter={"far": True})
    assert [hit.id for hit in found.hits] == ["995", "996", "997", "998", "999"]


def test_lists_and_paths_mean_what_they_do_in_mongodb(db):
    rows = [{"tags": ["hold", "x"], "src": {"org": "a"}}, {"tags": "x", "src.org": "b"}, {"src": [{"org": "a"}, {}]}]
    collection = db.create("c", 8)
    collection.upsert(["00"] * 3, range(3), rows)
    for filter, found in [
        ({"tags": "x"}, [0, 1]),
        ({"tags": ["hold", "x"]}, [0]),
        ({"tags": {"$all": ["x", "hold"]}}, [0]),
        ({"tags.1": "x"}, [0]),
        ({"src.org": "a"}, [0, 2]),
        ({"src.org": "b"}, [1]),
        ({"src.org": None}, [2]),
        ({"$id": {"$in": [1, "2"]}}, [1, 2]),
        ({"$id": {"$lt": "1"}}, [0]),
    ]:
        assert matching(collection, filter) == found, filter
    assert collection.delete(filter={"tags": {"$ne": "hold"}}) == 2
    assert matching(collection, {}) == [0]


def test_random_nested_metadata(db):
    rng = random.Random(0)

    def value(depth):
        kind = rng.randrange(4 if depth else 2)
        if kind < 2:
            return rng.choice([0, 1, 2.5, "x", "y", None, True])
        if kind == 2:
            return [value(depth - 1) for _ in range(rng.randrange(4))]
        return {key: value(depth - 1) for key in rng.sample(["a", "b", "a.b", "0"], rng.randrange(4))}

    rows = [{key: value(3) for key in rng.sample(["a", "b", "a.b"], rng.randrange(4))} for _ in range(2500)]
    collection = db.create("c", 8)
    collection.upsert(["00"] * len(rows), range(len(rows)), rows)
    for _ in range(150):
        conditions = [{"$eq": value(1)}, {"$ne": value(1)}, {"$gt": 0}, {"$lte": "x"}, {"$exists": rng.random() < 0.5}]
        conditions += [{name: [value(0), value(0)]} for name in ("$in", "$nin", "$all")]
        filter = {".".join(rng.choices("aab0", k=rng.randint(1, 3))): rng.choice(conditions)}
        assert matching(collection, filter) == [i for i, row in enumerate(rows) if matches(row, filter)], filter


def test_times_are_utc_text_that_sorts(db):
    noon = datetime(2024, 5, 1, 12, tzinfo=UTC)
    times = [
        noon.astimezone(timezone(timedelta(hours=9))),
        datetime(2024, 5, 1, 12, 0, 0, 5),
        np.datetime64("2024-05-01T13:00"),
    ]
    collection = db.create("c", 8)
    collection.upsert(["00"] * 3, range(3), [{"at": time} for time in times])
    assert collection.get(0).metadata == {"at": "2024-05-01T12:00:00+00:00"}
    assert matching(collection, {"at": {"$gt": noon}}) == [1, 2]


def test_many_fields_are_read_at_once_and_stay(db, monkeypatch):
    fields = {f"f{i}": 1 for i in range(100)}
    collection, readings, pieces = db.create("c", 8), [], Records.pieces
    collection.upsert(["00"] * 50, range(50), [fields] * 50)
    monkeypatch.setattr(Records, "pieces", lambda self: readings.append(1) or pieces(self))
    for filter in (fields, *({name: 1} for name in fields)):
        assert len(matching(collection, filter)) == 50
    assert len(readings) == 1


def test_the_indexes_used_longest_ago_make_room(db, monkeypatch):
    monkeypatch.setattr(field_index, "MOST_INDEX_BYTES", 4000)
    collection = db.create("c", 8)
    collection.upsert(["00"] * 9, range(9), [{f"f{i}": 1} for i in range(9)])
    for i in range(9):
        assert matching(collection, {f"f{i}": 1}) + matching(collection, {"f0": 1}) == [i, 0]
    assert sorted(collection.view().layers[0].segment.indexes.fields) == ["f0", "f7", "f8"]


def test_a_gentle_sort_sorts():
    values = random.Random(0).sample(range(10**6), 70_000)
    assert sorted_gently(values) == sorted(values)


@pytest.mark.parametrize(
    ("filter", "message"),
    [
        ([], "filter must be an object"),
        ({"$nor": []}, r"filter.\$nor is unknown"),
        ({"$and": {"a": 1}}, r"filter.\$and must be a list"),
        ({"$or": [{"a": 1}, 2]}, r"filter.\$or\[1\] must be an object"),
        ({"a": {"$regex": "x"}}, r"filter.a has the unknown operator '\$regex'"),
        ({"a": {"$gt": 1, "b": 2}}, "unknown operator 'b'"),
        ({"a": {"$in": "xy"}}, "must be a list"),
        ({"a": {"$lt": None}}, "must be a number or a string"),
        ({"a": {"$lt": float("nan")}}, r"filter.a.\$lt is nan"),
        ({"a": "\ud800"}, "lone surrogate"),
        ({"\ud800": 1}, "lone surrogate"),
        ({1: 1}, "must be strings"),
    ],
)
def test_a_bad_filter_is_named_even_with_no_rows(db, filter, message):
    collection = db.create("c", 8)
    for call in (collection.page, collection.delete, lambda filter: collection.search("00", filter=filter)):
        with pytest.raises(InvalidInput, match=message):
            call(filter=filter)

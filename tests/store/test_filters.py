import numpy as np
import pytest

from bitnear import InvalidInput
from bitnear.store import field_index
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
    conditions += [{name: value} for name in ("$gt", "$gte", "$lt", "$lte") for value in ORDERED]
    for condition in conditions:
        for filter in ({"f": condition}, {"$not": {"f": condition}}, {"absent": condition}):
            assert matching(collection, filter) == [i for i, row in enumerate(rows) if matches(row, filter)], filter


def test_types_never_mix_and_missing_fields_differ(db):
    collection = db.create("c", 8)
    collection.upsert(["00"] * 5, range(5), [{"f": True}, {"f": 1}, {"f": "x"}, {"f": None}, None])
    assert matching(collection, {"f": 1.0}) == [1]
    assert matching(collection, {"f": {"$gt": 0}}) == [1]
    assert matching(collection, {"f": None}) == [3]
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


def test_the_columns_kept_are_bounded(db):
    count = field_index.MAX_INDEXED_FIELDS + 5
    collection = db.create("c", 8)
    collection.upsert(["00"] * count, range(count), [{f"f{i}": 1} for i in range(count)])
    for i in [*range(count), 0]:
        assert matching(collection, {f"f{i}": 1}) == [i]
    assert len(collection.view().layers[0].segment.indexes.fields) == field_index.MAX_INDEXED_FIELDS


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

"""The calls of daily work, in the library and through the client, against their naive twins."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import naive_daily as twin
from bitnear import Database, InvalidInput, LimitExceeded, Limits, NotFound
from bitnear.database import answers, sifting
from bitnear.search import one_list

RANDOM = np.random.default_rng(5)
CENTRES = RANDOM.random((6, 70)) < 0.4
KINDS = RANDOM.choice(6, 600, p=[0.5, 0.3, 0.1, 0.06, 0.03, 0.01])
VECTORS = CENTRES[KINDS] ^ (RANDOM.random((600, 70)) < 0.05)
LABELS = ["a", 1, True, [1, "a"], {"x": 1}, None]
ROWS = [
    (f"r{i}", VECTORS[i], {"kind": LABELS[kind], "own": i // 2, "odd": i % 2 == 1} if i % 50 else {"odd": False})
    for i, kind in enumerate(KINDS)
]
QUERIES = CENTRES[[0, 1, 0, 5]] ^ (RANDOM.random((4, 70)) < 0.1)
MASKS = RANDOM.random((4, 70)) < 0.5


def filled(db, name, rows=ROWS, **settings):
    collection = db.create(name, len(ROWS[0][1]), **settings)
    for start in range(0, len(rows), 250):
        ids, vectors, metadata = zip(*rows[start : start + 250], strict=True)
        collection.upsert(np.array(vectors), ids, metadata)
    return collection


@pytest.fixture(scope="module")
def rows(db):
    collection = filled(db, "rows")
    collection.delete(collection.upsert(QUERIES))
    collection.update_metadata("r7", {"odd": True})
    return collection


def pairs(hits):
    return [(hit.id, hit.distance) for hit in hits]


def test_a_similarity_is_rounded_once_and_null_for_hamming(db, name):
    fifths = db.create(name, 5)
    fifths.upsert(["11111", "10000", "11100"], list("abc"))
    assert [hit.similarity for hit in fifths.search(id="a").hits] == [0.6, 0.2]
    assert [hit.similarity for hit in fifths.search(id="b", k=1000).hits] == [1 / 3, 0.2]
    assert {pair[:2]: pair.similarity for pair in fifths.pairs(1)} == {
        ("a", "b"): 0.2,
        ("a", "c"): 0.6,
        ("b", "c"): 1 / 3,
    }
    assert {pair.similarity for pair in fifths.pairs(9, measure="hamming")} == {None}
    for k in 2, 1000:
        found = fifths.search("11111", k=k, measure="hamming")
        assert {hit.similarity for hit in pickle.loads(pickle.dumps(found)).hits} == {None}


@pytest.mark.parametrize("k", [3, 300])
def test_chosen_fields_and_vectors(rows, k):
    whole = rows.search(QUERIES[0], k=k).hits
    assert whole[0].vector is None
    assert rows.search(QUERIES[0], k=k, fields=[]).hits == [(*hit[:2], {}) for hit in whole]
    [some] = rows.search_batch(QUERIES[:1], k=k, fields=["own", "none"], with_vectors=True).results
    assert some.hits == [
        (*hit[:2], {name: hit.metadata[name] for name in hit.metadata.keys() & {"own"}}) for hit in whole
    ]
    assert [hit.vector for hit in some.hits] == [np.packbits(VECTORS[int(hit.id[1:])]).tobytes().hex() for hit in whole]


def test_rows_by_id_and_by_number(rows):
    ids = ["none", "r3", 7, "r599", "r3", "none"]
    assert rows.get_many(ids) == [None, rows.get("r3"), None, rows.get("r599"), rows.get("r3"), None]
    assert (rows.get_many([]), rows.get_many(["none"])) == ([], [None])
    assert ("r3" in rows, "none" in rows, 3 in rows) == (True, False, False)
    assert (rows.count(), rows.count({"odd": True}), rows.count({"none": 1})) == (600, 300, 0)


def test_updates_of_different_fields_keep_each_other(db, name):
    one = db.create(name, 8)
    one.upsert(["f0"], ["a"], [{"kept": 1, "changed": 1}])
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: one.update_metadata("a", {f"f{n}": n}), range(40)))
    assert one.update_metadata("a", {"changed": None}).metadata == {"kept": 1, "changed": None} | {
        f"f{n}": n for n in range(40)
    }
    with pytest.raises(NotFound):
        one.update_metadata("b", {})


@pytest.mark.parametrize("format", ["npy", "jsonl"])
def test_an_export_of_some_rows(db, rows, name, tmp_path, format):
    rows.export_file(path := tmp_path / f"odd.{format}", filter={"odd": True})
    db.import_file(name, path, bits=70)
    assert [row.vector for row in db[name].page(limit=999).items] == [
        row.tobytes().hex() for row in np.packbits(VECTORS[1::2], axis=1)
    ]


CASES = [
    {},
    {"filter": {"odd": True}},
    {"measure": "hamming", "mask": MASKS[0]},
    {"measure": "tversky", "weights": (0.9, 0.1)},
]


@pytest.mark.parametrize("options", CASES, ids=str)
def test_counts(rows, options):
    radius = 6 if "mask" in options else 0.35
    assert rows.count_within(QUERIES, radius, **options) == [
        len(twin.ranked(ROWS, query, radius, **options)) for query in QUERIES
    ]


def test_a_mask_for_each_query(rows):
    results = rows.search_batch(QUERIES, k=7, measure="hamming", mask=MASKS).results
    expected = [
        twin.ranked(ROWS, query, mask=mask, measure="hamming")[:7] for query, mask in zip(QUERIES, MASKS, strict=True)
    ]
    assert [pairs(result.hits) for result in results] == expected
    ones = {"ones": np.flatnonzero(MASKS[1]).tolist()}
    assert pairs(rows.search(QUERIES[1], k=7, measure="hamming", mask=ones).hits) == expected[1]


@pytest.mark.parametrize("options", CASES, ids=str)
@pytest.mark.parametrize("step", [1, 1024])
def test_search_any(rows, options, step, monkeypatch):
    monkeypatch.setattr(one_list, "_MOST_QUERIES", step)
    queries, radius = np.concatenate([QUERIES, QUERIES[:1]]), 6 if "mask" in options else 0.35
    for asked, expected in (
        ({"k": 40}, twin.ranked_for_any(ROWS, queries, **options)[:40]),
        ({"max_distance": radius}, twin.ranked_for_any(ROWS, queries, radius=radius, **options)),
        (
            {"k": 5, "group_by": "kind"},
            twin.best_of_groups(ROWS, twin.ranked_for_any(ROWS, queries, **options), "kind")[:5],
        ),
    ):
        assert [(*hit[:2], hit.query) for hit in rows.search_any(queries, **asked, **options).hits] == expected
    assert rows.search_any(queries[:0], **options).hits == []


@pytest.mark.parametrize("options", CASES[:3], ids=str)
@pytest.mark.parametrize("field", ["kind", "own", "none"])
@pytest.mark.parametrize(("k", "radius"), [(1, None), (5, None), (100, None), (None, 0.7)])
def test_groups(rows, options, field, k, radius):
    radius = radius and radius * (20 if "mask" in options else 1)
    hits = [twin.ranked(ROWS, query, radius or np.inf, **options) for query in QUERIES]
    expected = [twin.best_of_groups(ROWS, each, field)[:k] for each in hits]
    results = rows.search_batch(QUERIES, k=k, max_distance=radius, group_by=field, **options).results
    assert [pairs(result.hits) for result in results] == expected
    assert pairs(rows.search(QUERIES[3], k=k, max_distance=radius, group_by=field, **options).hits) == expected[3]


def test_counts_and_groups_need_no_room_for_their_hits(tmp_path):
    with Database(tmp_path, limits=Limits(max_hits=20)) as db:
        rows = filled(db, "rows")
        assert rows.count_within(QUERIES, 1) == [600] * 4
        assert len(rows.search(QUERIES[0], max_distance=1, group_by="kind").hits) == 6
        assert len(rows.search_any(QUERIES, k=20).hits) == 20
        for call in (
            lambda: rows.search_any(QUERIES, max_distance=1),
            lambda: rows.search(QUERIES[0], max_distance=1, group_by="own"),
        ):
            with pytest.raises(LimitExceeded):
                call()


@pytest.mark.parametrize("options", CASES, ids=str)
@pytest.mark.parametrize("block", [7, 256])
def test_add_unless_near(db, name, options, block, monkeypatch):
    monkeypatch.setattr(sifting, "_BLOCK", block)
    kept, radius = ROWS[:40], 1 if "mask" in options else 0.13
    collection = filled(db, name, kept)
    # Half the new rows take the id of a stored one, which the rows after them must then no longer meet.
    ids = [f"r{i // 2}" if i % 2 else f"new{i}" for i in range(80)]
    vectors = np.concatenate([VECTORS[100:120], VECTORS[:40], VECTORS[100:120]])
    new = [(id, vector, {"odd": i % 3 > 0}) for i, (id, vector) in enumerate(zip(ids, vectors, strict=True))]
    for some in new, [("last", VECTORS[100], {})], [("r39", ~VECTORS[0], {})], []:
        expected = twin.add_unless_near(kept, some, radius=radius, **options)
        done = collection.add_unless_near(
            [row[1] for row in some], [row[0] for row in some], [row[2] for row in some], radius, **options
        )
        assert [(id, added, match and match[:2]) for id, added, match in done] == [
            (row[0], hit is None, hit) for row, hit in zip(some, expected, strict=True)
        ]
        assert [row.id for row in collection.page(limit=999).items] == [row[0] for row in kept]


def test_workers_that_race_store_each_picture_once(db, name):
    blocklist, pictures = db.create(name, 64, "hamming"), RANDOM.integers(2**64, size=50, dtype=np.uint64)

    def work(number):
        return sum(
            blocklist.add_unless_near(picture[None] ^ np.uint64(1 << number), max_distance=4)[0].added
            for picture in pictures
        )

    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(work, range(4))) == len(blocklist) == 50


@pytest.mark.parametrize("eager", [0, 16_384])
def test_data_frames(db, name, eager, monkeypatch):
    monkeypatch.setattr(answers, "_EAGER_HITS", eager)
    few = db.create(name, 5)
    few.upsert(["11111", "10000", "11100"], list("abc"), [{"id": 7, "at": {"x": 1}}, {"big": 2**63 + 1}, {"id": 8}])
    frame = few.search_batch(["11111", "10000"], k=2, with_vectors=True).to_pandas()
    assert list(frame)[:5] == ["query", "id", "distance", "similarity", "vector"]
    columns = {name: [None if pd.isna(value) else value for value in frame[name]] for name in frame}
    assert columns == {
        "query": [0, 0, 1, 1],
        "id": list("acbc"),
        "distance": [0, 0.4, 0, 2 / 3],
        "similarity": [1, 0.6, 1, 1 / 3],
        "vector": ["f8", "e0", "80", "e0"],
        "metadata.id": [7, 8, None, 8],
        "at.x": [1, None, None, None],
        "big": [None, None, 2**63 + 1, None],
    }
    assert few.search_any(["10000", "11111"], fields=[]).to_pandas()["query"].tolist() == [1, 0, 1]
    assert few.search("11111", measure="hamming").to_pandas()["similarity"].isna().all()
    assert list(few.search("00001", min_similarity=1).to_pandas()) == ["id", "distance", "similarity"]
    assert few.page().to_pandas()["vector"].tolist() == ["f8", "80", "e0"]
    assert few.get_many(["c", "d"]).to_pandas()["id"].isna().tolist() == [False, True]
    assert few.pairs(0.5).to_pandas().values.tolist() == [["a", "c", 0.4, 0.6]]
    assert few.clusters("components", 0.5).to_pandas().values.tolist() == [["a", 0, "a"], ["b", 1, "b"], ["c", 0, "a"]]
    assert few.diverse(first=["a"], max_distance=0.5).to_pandas()["id"].tolist() == ["a", "b"]
    assert few.add_unless_near(["11110", "00001"], min_similarity=0.7).to_pandas()["match.similarity"][0] == 0.8


@pytest.mark.parametrize("eager", [0, 16_384])
def test_a_frame_has_only_those_of_the_chosen_fields_that_some_row_has(db, name, eager, monkeypatch):
    monkeypatch.setattr(answers, "_EAGER_HITS", eager)
    few = db.create(name, 5)
    few.upsert(["11111", "10000"], list("ab"), [{"n": 1, "null": None, "other": 2}, {"at": {"x": 1}}])

    def columns(*fields):
        return list(few.search("11111", fields=fields).to_pandas())[3:]

    assert columns("absent", "n", "null") == ["n", "null"]
    assert columns("at.x", "at.y") == ["at.x"]
    assert columns("absent") == []


def test_a_long_answer_is_that_of_its_moment(db, name, monkeypatch):
    monkeypatch.setattr(answers, "_EAGER_HITS", 0)
    rows = filled(db, name)
    found = rows.search(QUERIES[0], k=50)
    db.drop(name)
    assert pairs(found.hits) == twin.ranked(ROWS, QUERIES[0])[:50]
    assert pickle.loads(pickle.dumps(found)) == found


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rows: rows.count_within(QUERIES), "give max_distance or min_similarity"),
        (lambda rows: rows.add_unless_near(QUERIES), "give max_distance or min_similarity"),
        (lambda rows: rows.add_unless_near(QUERIES[:2], ["a", "a"], None, 0), "given twice"),
        (lambda rows: rows.add_unless_near(QUERIES, max_distance=0, mask=MASKS[0]), "only to the measure hamming"),
        (lambda rows: rows.search(QUERIES[0], mask=MASKS[0]), "only to the measure hamming"),
        (lambda rows: rows.search_batch(QUERIES, measure="hamming", mask=MASKS[:2]), "one for each of the 4"),
        (lambda rows: rows.search(QUERIES[0], fields="own"), "fields"),
        (lambda rows: rows.search(QUERIES[0], group_by="$id"), "group_by must be the name"),
        (lambda rows: rows.update_metadata("r0", [1]), "fields"),
        (lambda rows: rows.substructure("CC"), "needs the fingerprint pattern"),
        (lambda rows: rows.diverse(), "give n, max_distance"),
        (lambda rows: rows.clusters("components", 0.1, reordering=True), "only to the method butina"),
        (lambda rows: list(rows.export("smi")), "'r0' has no field smiles"),
    ],
)
def test_a_refusal_names_its_cause(rows, call, message):
    with pytest.raises(InvalidInput, match=message):
        call(rows)
    assert len(rows) == 600

"""Collections of embeddings, in the library and through the client."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import naive_embeddings as twin
from bitnear import Conflict, InvalidInput, inspect_file

ROWS, QUERIES = twin.embeddings(5000, 200, offset=1), twin.embeddings(20, 200, 1, offset=1)
FEW = ROWS[:30, :12]


@pytest.fixture(scope="module", params=["float32", "float16"])
def docs(db, request):
    """With its rows as they are stored."""
    docs = db.create(request.param, dimensions=200, precision=request.param)
    for span in np.split(np.arange(len(ROWS)), [4000, 4900, 4999]):
        docs.upsert(ROWS[span], span, [{"third": row % 3, "source": row // 500} for row in span.tolist()])
        docs.delete(docs.upsert(QUERIES))
    return docs, ROWS.astype(request.param)


def numbers(hits):
    return [int(hit.id) for hit in hits]


def stored(collection):
    return np.array([row.vector for row in collection.page(limit=9999).items], np.float32)


def test_every_distance_is_true_and_an_exact_search_misses_nothing(docs):
    docs, rows = docs
    shortlisted, exact = docs.search_batch(QUERIES, oversample=2), docs.search_batch(QUERIES, exact=True)
    assert (shortlisted.plan.exact, exact.plan.exact) == (False, True)
    for query, some, whole in zip(QUERIES, shortlisted.results, exact.results, strict=True):
        truth = twin.distances(rows, query)
        assert numbers(whole.hits) == twin.nearest(rows, query, 10)
        assert [hit.distance for hit in some.hits] == pytest.approx(np.sort(truth[numbers(some.hits)]), abs=1e-8)
        assert some.hits == docs.search(query.tolist(), oversample=2).hits
    [own] = docs.search(rows[7], k=1, with_vectors=True).hits
    assert (own.id, own.distance, own.similarity, own.vector) == ("7", 0, 1, rows[7].tolist())
    assert numbers(docs.search(id=7, exact=True).hits) == twin.nearest(rows, rows[7], 11)[1:]
    every = docs.search(-rows[7], k=6000).hits
    assert [hit.distance for hit in every] == pytest.approx(np.sort(twin.distances(rows, -rows[7])), abs=1e-8)


def test_a_filter_comes_before_the_shortlist(docs):
    docs, rows = docs
    assert {hit.metadata["third"] for hit in docs.search(QUERIES[0], k=20, filter={"third": 1}).hits} == {1}
    narrow = docs.search(QUERIES[0], filter={"third": 1, "source": 2})
    assert (
        numbers(narrow.hits) == [row for row in twin.nearest(rows, QUERIES[0]) if (row % 3, row // 500) == (1, 2)][:10]
    )
    assert narrow.plan.exact
    assert docs.search(QUERIES[0], filter={"third": 5}).hits == []


def test_thresholds_counts_groups_and_one_list(docs):
    docs, rows = docs
    truths = np.array([twin.distances(rows, query) for query in QUERIES])
    assert docs.count_within(QUERIES, min_similarity=0.7) == (truths <= 0.3).sum(axis=1).tolist()
    expected = [twin.nearest(rows, query, (truth <= 0.3).sum()) for query, truth in zip(QUERIES, truths, strict=True)]
    assert [numbers(each.hits) for each in docs.search_batch(QUERIES, max_distance=0.3).results] == expected
    assert [numbers(each.hits) for each in docs.search_batch(QUERIES, k=5, max_distance=0.3, exact=True).results] == [
        each[:5] for each in expected
    ]
    firsts = {row // 500: row for row in reversed(twin.nearest(rows, QUERIES[0]))}
    assert numbers(docs.search(QUERIES[0], group_by="source", exact=True).hits) == sorted(
        firsts.values(), key=truths[0].__getitem__
    )
    hits = docs.search_any(QUERIES, k=30, exact=True).hits
    assert numbers(hits) == np.argsort(truths.min(axis=0))[:30].tolist()
    assert [hit.query for hit in hits] == truths.argmin(axis=0)[numbers(hits)].tolist()


def test_recall_is_what_the_searches_find(docs):
    docs, rows = docs
    found = dict(docs.recall(QUERIES))
    for oversample in 1, 4, None:
        results = docs.search_batch(QUERIES, oversample=oversample).results
        shared = [
            {*numbers(each.hits)} & {*twin.nearest(rows, query, 10)}
            for query, each in zip(QUERIES, results, strict=True)
        ]
        assert found[oversample] == sum(map(len, shared)) / 200
    assert found[1] < found[4] <= found[None]
    assert dict(docs.recall(k=1))[1] < 1  # or each row would be finding itself


@pytest.mark.parametrize("precision", ["float32", "float16"])
@pytest.mark.parametrize("format", ["npy", "jsonl", "csv.gz", "parquet", "snapshot"])
def test_they_leave_and_come_back(db, name, tmp_path, format, precision):
    source, path = db.create(name, dimensions=12, precision=precision), tmp_path / f"rows.{format}"
    source.upsert(whole := (100 * FEW).round())  # whole numbers could pass for counts
    source.snapshot(path) if format == "snapshot" else source.export_file(path)
    (db.restore if format == "snapshot" else db.import_file)(f"{name}b", path)
    assert db[f"{name}b"].info()[1:] == source.info()[1:]
    assert np.array_equal(stored(db[f"{name}b"]), whole)


WRITERS = {
    "f32.npy": lambda path: np.save(path, FEW),
    "f64.npy": lambda path: np.save(path, np.asfortranarray(FEW, ">f8")),
    "a.jsonl": lambda path: path.write_text(
        "".join(json.dumps({"Embedding": row, "text": "x"}) + "\n" for row in FEW.tolist())
    ),
    "b.json": lambda path: path.write_text(json.dumps(FEW.tolist())),
    "a.csv": lambda path: pd.DataFrame({"text": "x y", "embeddings": FEW.tolist()}).to_csv(path, sep=";"),
    "a.parquet": lambda path: pd.DataFrame({"text": "x y", "emb": list(FEW)}).to_parquet(path),
    "b.parquet": lambda path: pl.DataFrame({"vector": FEW}).write_parquet(path),
}


@pytest.mark.parametrize("file", WRITERS)
def test_a_file_of_real_numbers_makes_such_a_collection(db, name, tmp_path, file):
    WRITERS[file](path := tmp_path / file)
    assert (inspect_file(path).dimensions, inspect_file(path).rows[0].vector) == (12, FEW[0].tolist())
    db.import_file(name, path)
    assert (db[name].info().dimensions, db[name].info().measure) == (12, "cosine")
    assert np.array_equal(stored(db[name]), FEW)
    db.create(f"{name}b", 12)
    with pytest.raises(InvalidInput):
        db.import_file(f"{name}b", path)


def test_frames_with_one_column_or_many(db, name):
    db.import_table(name, pd.DataFrame({"id": range(30), "embedding": list(FEW)}), precision="float16")
    db.import_table(name, pd.DataFrame(FEW).add_prefix("d"), vector_column="d0:d11")
    assert np.array_equal(stored(db[name]), np.tile(FEW.astype(np.float16), (2, 1)))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([np.nan, 1, 1], "NaN or infinity"),
        ([1, -np.inf, 1], "NaN or infinity"),
        ([0, 0, 0], "all zeros"),
        ([1e5, 1, 1], "too large for float16"),
        ([1e-9, 0, 0], "too small"),
    ],
)
def test_a_bad_row_is_named(db, name, tmp_path, row, message):
    few, rows = db.create(name, dimensions=3, precision="float16"), np.array([[0.5, 1, 1], row, [1, 0.5, 1]])
    with pytest.raises(InvalidInput, match=rf"vectors\[1\] .*{message}"):
        few.upsert(rows)
    np.save(tmp_path / "rows.npy", rows)
    with pytest.raises(InvalidInput, match=f"row 1: .*{message}"):
        db.import_file(name, tmp_path / "rows.npy")
    assert db.import_file(name, tmp_path / "rows.npy", skip_invalid=True).imported == len(few) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda docs: docs.upsert([QUERIES[0].tolist(), [0.5]]),
            r"vectors\[1\] has 1 numbers, but the embeddings have 200",
        ),
        (lambda docs: docs.search("f0"), "must be a list of 200 real numbers"),
        (lambda docs: docs.search(QUERIES[0] > 0), "must be a list of 200 real numbers"),
        (lambda docs: docs.search(QUERIES[0], measure="hamming"), "measure does not apply"),
        (lambda docs: docs.search(QUERIES[0], mask="ff"), "mask does not apply"),
        (lambda docs: docs.search(QUERIES[0], oversample=0.5), "oversample must be"),
        (lambda docs: docs.search(QUERIES[0], oversample=2, exact=True), "not both"),
        (lambda docs: docs.configure(measure="dice"), "compared by cosine"),
        (lambda docs: docs.pairs(0.1), "pairs works on bits"),
        (lambda docs: docs.clusters("butina", 0.1), "clusters works on bits"),
        (lambda docs: docs.diverse(3), "diverse works on bits"),
        (lambda docs: docs.add_unless_near(QUERIES, max_distance=0.1), "add_unless_near works on bits"),
        (lambda docs: docs.properties(), "works on bits"),
        (lambda docs: docs.entropy(), "works on bits"),
        (lambda docs: docs.entropy_curves(), "works on bits"),
        (lambda docs: docs.classify(QUERIES, "third"), "works on bits"),
        (lambda docs: docs.evaluate("third"), "works on bits"),
        (lambda docs: docs.features("third"), "works on bits"),
        (lambda docs: list(docs.export("fps")), "fps holds only bits"),
    ],
)
def test_what_has_no_meaning_here_says_so(docs, call, message):
    with pytest.raises(InvalidInput, match=message):
        call(docs[0])


def test_bits_and_embeddings_are_never_taken_for_each_other(db, name, tmp_path):
    reals, bits = db.create(name, dimensions=8), db.create(f"{name}b", 8, "cosine")
    bits.upsert(["f0"])
    bits.export_file(tmp_path / "bits.csv")
    for call in (
        lambda: db.create(name, 8, "cosine"),
        lambda: db.create(name, dimensions=9),
        lambda: db.create(bits.name, dimensions=8),
        lambda: db.import_file(bits.name, tmp_path / "bits.csv", dimensions=8),
    ):
        with pytest.raises(Conflict):
            call()
    for call in (
        lambda: db.import_file(name, tmp_path / "bits.csv"),
        lambda: bits.search("f0", oversample=2),
        bits.recall,
        lambda: db.create("x", 8, dimensions=8),
    ):
        with pytest.raises(InvalidInput):
            call()
    assert len(reals) == 0

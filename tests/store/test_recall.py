"""The defaults find the true neighbours, whatever the shape and the history of the embeddings."""

import numpy as np
import pytest

import naive_embeddings as twin
from bitnear import Database
from bitnear.kernel.cosines import ROW_BITS, STEPS, score
from bitnear.store import segment


def recall(collection, rows, queries, k=10):
    found = collection.search_batch(queries, k=k)
    truths = twin.nearest(rows, queries, k)
    shared = [{int(hit.id) for hit in each.hits} & {*truth} for truth, each in zip(truths, found.results, strict=True)]
    return sum(map(len, shared)) / (k * len(queries)), found.plan


@pytest.fixture
def db(tmp_path):
    with Database(tmp_path) as db:
        yield db


@pytest.mark.parametrize(("dimensions", "offset"), [(768, 0), (384, 2), (100, 0), (16, 0)])
def test_any_length_and_offset(db, dimensions, offset):
    rows, queries = np.split(twin.embeddings(10_200, dimensions, offset=offset), [10_000])
    docs = db.create("docs", dimensions=dimensions)
    docs.upsert(rows, range(len(rows)))
    for k in 1, 10, 100:
        share, plan = recall(docs, rows, queries, k)
        assert share >= 0.98
        assert plan.scanned < 0.1 or dimensions < 768 or k > 10


@pytest.mark.parametrize("noise", [0.8, 0.9])
def test_noisier_embeddings_get_a_longer_list_and_not_a_scan(db, noise):
    vectors = twin.embeddings(20_100, 384) + noise * np.random.default_rng(0).normal(size=(20_100, 384)) / 384**0.5
    docs = db.create("docs", dimensions=384)
    docs.upsert(vectors[100:], range(20_000))
    share, plan = recall(docs, vectors[100:], vectors[:100])
    assert share >= 0.98
    assert plan.scanned < 0.03


def test_rows_that_come_one_by_one_and_drift(db):
    early, late = twin.embeddings(1500, 256, offset=2), twin.embeddings(3060, 256, 1, offset=-2)
    rows, docs = np.concatenate([early, late[:3000]]), db.create("docs", dimensions=256)
    for row in range(1500):
        docs.upsert(rows[row : row + 1], [row])
    docs.upsert(rows[1500:], range(1500, len(rows)))
    queries = np.concatenate([twin.embeddings(60, 256, 2, offset=2), late[3000:]])
    assert recall(docs, rows, queries)[0] >= 0.98
    docs.compact()
    assert recall(docs, rows, queries)[0] >= 0.98


@pytest.mark.parametrize("k", [1, 10, 100])
def test_a_small_segment_gets_a_short_list_unless_it_holds_the_neighbours(db, k):
    rows, queries = np.split(twin.embeddings(24_100, 768), [24_000])
    others = twin.embeddings(4100, 768, seed=1)
    newest, like_them = np.split(others + 1.5 * queries[0], [4000])
    rows, docs = np.concatenate([rows, newest]), db.create("docs", dimensions=768)
    docs.upsert(rows[:24_000], range(24_000))
    alone = docs.search_batch(-like_them, k=k).plan.scanned * 24_000
    docs.upsert(newest, range(24_000, 28_000))
    assert docs.health().segments == 2
    assert docs.search_batch(-like_them, k=k).plan.scanned * 28_000 - alone < 9 * max(k, 10)
    assert recall(docs, rows, like_them, k)[0] >= 0.98
    assert recall(docs, rows, queries, k)[0] >= 0.98


def test_large_segments_reopen_are_rebuilt_and_mend_their_table(tmp_path, monkeypatch):
    monkeypatch.setattr(segment, "MAX_BYTES", 1_500_000)
    rows, queries = np.split(twin.embeddings(12_010, 512), [12_000])
    with Database(tmp_path) as db:
        db.create("docs", dimensions=512).upsert(rows, range(len(rows)))
        expected = db["docs"].search_batch(queries)
        assert db["docs"].health().segments > 1
    for read_only in False, True, False:
        with Database(tmp_path, read_only=read_only) as db:
            assert db["docs"].search_batch(queries) == expected
        for file in tmp_path.rglob("*.segment"):
            file.unlink()
    with Database(tmp_path) as db:
        db["docs"].info()
    table = next(tmp_path.rglob("rows.sqlite"))
    table.write_bytes(table.read_bytes().replace(rows[5].tobytes()[:16], bytes(16)))
    with Database(tmp_path) as db:
        assert db.check("docs").mendable == ["5"]
        assert db.mend("docs").sound
        assert db["docs"].get(5).vector == rows[5].tolist()


def test_every_float16_is_read_right():
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    values = values[np.isfinite(values)]
    rows = np.stack([values, np.roll(values, 777) + (values == 0)], axis=1)
    scores = score(rows, np.arange(len(rows))[None], np.array([[3, 4]], np.float32), 0)[0]
    assert (scores >> ROW_BITS) / STEPS == pytest.approx(twin.distances(rows, [3, 4]), abs=1e-8)

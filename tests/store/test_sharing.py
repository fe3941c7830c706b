"""Many writers in one process, forked children, and readers in other processes."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bitnear
from bitnear import Conflict, InvalidInput, NotFound, StorageFull
from bitnear.store.table import Table
from serving import eventually

ROWS = np.random.default_rng(0).integers(256, size=(3000, 2), dtype=np.uint8)


def together(collection, calls):
    """Make the calls wait, in this order, behind a write that is under way. Gives their futures."""
    storage, begun, release = collection._handle.storage, threading.Event(), threading.Event()
    with ThreadPoolExecutor(len(calls) + 1) as threads:
        threads.submit(storage.write_alone, lambda write: (begun.set(), release.wait(60)))
        begun.wait(60)
        futures = []
        for call in calls:
            futures.append(threads.submit(call))
            eventually(lambda: len(storage._turns) == len(futures))
        release.set()
    return futures


def test_waiting_writes_share_a_commit_and_each_sees_those_before(db):
    collection = db.create("c", 8)
    collection.upsert(["00"], ["old"])
    revision = collection.view().clock.revision
    *results, missing, last = together(
        collection,
        [
            lambda: collection.upsert(["01", "02"], ["a", "old"]),
            lambda: collection.upsert(["03"], ["a"]),
            lambda: collection.set_metadata("a", {"n": 1}),
            lambda: collection.upsert(["04"], ["b"], [{"n": 2}]),
            lambda: collection.delete(filter={"n": 2}),
            lambda: collection.set_metadata("b", {}),
            lambda: collection.upsert(["05"], ["c"]),
        ],
    )
    assert [future.result() for future in (*results, last)] == [
        ["a", "old"],
        ["a"],
        ("a", "03", {"n": 1}),
        ["b"],
        1,
        ["c"],
    ]
    assert isinstance(missing.exception(), NotFound)
    assert collection.view().clock.revision == revision + 2
    db.close()
    with bitnear.Database(db.path) as db:
        assert db["c"].page().items == [("old", "02", {}), ("a", "03", {"n": 1}), ("c", "05", {})]


def test_no_write_of_a_failed_commit_is_acknowledged(db, monkeypatch):
    collection, set_state = db.create("c", 8), Table.set_state

    def full(table, state):
        if state.tally.rows:
            raise OSError(28, "No space left on device")
        set_state(table, state)

    monkeypatch.setattr(Table, "set_state", full)
    futures = together(collection, [lambda: collection.upsert(["01"])] * 3)
    assert [type(future.exception()) for future in futures] == [StorageFull] * 3
    assert len(collection) == 0


def test_ids_with_the_same_hash_stay_apart(db, small_segments):
    collection = db.create("c", 8)
    collection.upsert(["01", "02"], ["plumless", "buckeroo"])
    collection.upsert(["03"], ["plumless"])
    assert collection.page().items == [("buckeroo", "02", {}), ("plumless", "03", {})]
    assert collection.delete(["buckeroo"]) == 1
    assert collection.get("plumless").vector == "03"
    with pytest.raises(InvalidInput, match="given twice"):
        collection.upsert(["01", "02"], ["x", "x"])


def in_a_child(work):
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()

    def answer():
        try:
            theirs.send(work())
        except Exception as error:
            theirs.send(error)

    child = context.Process(target=answer)
    child.start()
    assert ours.poll(60)
    child.join()
    return ours.recv()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_searches_but_never_writes(tmp_path):
    with bitnear.Database(tmp_path) as db:
        for name in ("open", "unopened"):
            db.create(name, 16).upsert(ROWS, range(len(ROWS)))
    with bitnear.Database(tmp_path) as db:
        collection = db["open"]
        expected = collection.search(ROWS[5]).hits
        for name in db:
            assert in_a_child(lambda name=name: db[name].search(ROWS[5]).hits) == expected
        writes = [
            lambda: collection.upsert(ROWS[:1]),
            lambda: collection.delete([0]),
            collection.compact,
            lambda: db["unopened"].upsert(ROWS[:1]),
            lambda: db.create("new", 8),
            lambda: db.drop("open"),
            lambda: bitnear.Database(tmp_path),
        ]
        assert [type(in_a_child(write)) for write in writes] == [Conflict] * len(writes)
        assert in_a_child(db.close) is None
        assert "in use" in str(in_a_child(lambda: bitnear.Database(tmp_path)))
        assert in_a_child(lambda: len(bitnear.Database(tmp_path, read_only=True)["open"])) == len(ROWS)
        collection.upsert(ROWS[:1], ["parent"])
        assert (len(collection), db.check("open").sound) == (len(ROWS) + 1, True)


@pytest.mark.parametrize("every", [1, 7])
def test_a_reader_sees_each_commit_by_its_next_call(db, small_segments, every):
    writer, rng = db.create("c", 16), np.random.default_rng(every)
    with bitnear.Database(db.path, read_only=True) as reading:
        reader = reading["c"]
        for step in range(120):
            ids = rng.choice(300, rng.choice([1, 3, 60]), replace=False)
            if step % 4 == 3:
                writer.delete(ids)
            else:
                writer.upsert(ROWS[rng.integers(len(ROWS), size=len(ids))], ids)
                writer.set_metadata(writer.page(limit=1).items[0].id, {"step": step})
            if step % every == 0:
                assert reader.page(limit=300) == writer.page(limit=300)
                assert reader.search("0f0f", k=20).hits == writer.search("0f0f", k=20).hits


def test_a_reader_follows_restores_and_drops_and_changes_nothing(db, small_segments, tmp_path):
    db.create("c", 16).upsert(ROWS[:50], range(50))
    db["c"].snapshot(tmp_path / "snapshot")
    with bitnear.Database(db.path, read_only=True) as reading:
        reader = reading["c"]
        assert [layer.segment.file for layer in reader.view().layers] == [db["c"].view().layers[0].segment.file]
        db["c"].delete(range(10))
        assert len(reader) == 40
        db.restore("c", tmp_path / "snapshot")
        db.create("later", 8)
        assert (len(reader), reading.names(), reading.check("c").sound) == (50, ["c", "later"], True)
        for write in (lambda: reader.upsert(["0000"]), lambda: reading.create("d", 8), lambda: reading.drop("c")):
            with pytest.raises(Conflict, match="reading only"):
                write()
        db.drop("c")
        with pytest.raises(NotFound):
            len(reader)
        db.create("c", 8).upsert(["01"], ["new"])
        assert reading["c"].get("new").vector == "01"
    with pytest.raises(NotFound, match="no data folder"):
        bitnear.Database(tmp_path / "nowhere", read_only=True)

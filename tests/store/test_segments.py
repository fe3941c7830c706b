"""Segments are derived: never believed when wrong, merged in the background, and never mixed."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bitnear
from bitnear.store import segment, storage


def random_rows(count, width, seed=0):
    return np.random.default_rng(seed).integers(256, size=(count, width), dtype=np.uint8)


def settle(collection):
    deadline = time.monotonic() + 120
    while collection.health().merge_backlog:
        assert time.monotonic() < deadline
        time.sleep(0.005)


def everything(collection):
    return collection.page(limit=10_000).items, collection.search("ff00", k=10_000).hits


def files(folder):
    return sorted(folder.rglob("*.segment"))


def flip(path, where):
    data = bytearray(path.read_bytes())
    data[where] ^= 1
    path.write_bytes(data)


@pytest.fixture
def stored(tmp_path, small_segments):
    """Two closed databases of the same shape and history but other vectors, and what the first holds."""
    for seed in (1, 0):
        with bitnear.Database(tmp_path / str(seed)) as db:
            collection = db.create("c", 16)
            collection.upsert(random_rows(250, 2, seed), range(250))
            collection.delete([3, 100])
            collection.set_metadata(101, {"edited": True})
            settle(collection)
            expected = everything(collection)
    return tmp_path / "0", tmp_path / "1", expected


@pytest.mark.parametrize(
    "damage",
    [
        lambda path, _: path.unlink(),
        lambda path, _: path.write_bytes(b""),
        lambda path, _: path.write_bytes(path.read_bytes()[:-64]),
        lambda path, _: flip(path, 16),
        lambda path, _: flip(path, path.stat().st_size // 2),
        lambda path, foreign: shutil.copy(foreign, path),
        lambda path, foreign: shutil.copy(foreign, path.parent),
    ],
)
@pytest.mark.parametrize("which", [slice(1), slice(None)])
def test_wrong_files_are_rebuilt(stored, damage, which):
    folder, other, expected = stored
    for path in files(folder)[which]:
        damage(path, files(other)[0])
    with bitnear.Database(folder) as db:
        assert everything(db["c"]) == expected
        settle(db["c"])
        assert len(files(folder)) == sum(bool(layer.segment.file) for layer in db["c"].view().layers)


def test_sound_files_are_kept_until_the_layout_changes(stored, monkeypatch):
    folder, _, expected = stored
    for layout, kept in ((segment.LAYOUT, True), (segment.LAYOUT + 1, False), (segment.LAYOUT + 1, True)):
        before = set(files(folder))
        monkeypatch.setattr(segment, "LAYOUT", layout)
        with bitnear.Database(folder) as db:
            assert everything(db["c"]) == expected
            settle(db["c"])
        assert before & set(files(folder)) == (before if kept else set())


def test_the_table_decides_even_if_it_is_swapped(stored):
    folder, other, expected = stored
    shutil.copy(folder / "collections/c/rows.sqlite", other / "collections/c")
    with bitnear.Database(other) as db:
        assert everything(db["c"]) == expected


def test_deleted_rows_stay_deleted(tmp_path, small_segments):
    for step in ("delete", "compact", "reopen"):
        with bitnear.Database(tmp_path) as db:
            collection = db.create("c", 8)
            if step == "delete":
                collection.upsert(["ff", "fe", "fc"] + ["00"] * 20, ["ff", "fe", "fc", *range(20)])
                collection.delete(["ff"])
            if step == "compact":
                collection.compact()
                assert collection.health() == (1, 0, 0)
            assert [hit.id for hit in collection.search("ff", k=2).hits] == ["fe", "fc"]


def test_single_writes_end_in_few_segments(db, small_segments, monkeypatch):
    monkeypatch.setattr(segment, "MAX_BYTES", 1 << 30)
    collection = db.create("c", 16)
    for id, row in enumerate(random_rows(300, 2)):
        collection.upsert([row], [id])
    settle(collection)
    assert collection.health().segments <= 6
    assert [item.id for item in collection.page(limit=300).items] == [str(i) for i in range(300)]


def test_merges_give_back_the_space_of_scattered_deletes(db):
    def sizes():
        return np.array([sum(path.stat().st_size for path in db.path.rglob(kind)) for kind in ("*.segment", "rows.*")])

    collection = db.create("c", 2048)
    collection.upsert(random_rows(20_000, 256), range(20_000))
    collection._handle.storage._table.trim_log()
    before = sizes()
    collection.delete(range(0, 20_000, 2))
    settle(collection)
    with collection._handle.storage._merging:
        assert collection.health() == (1, 0, 0)
        assert (sizes() < 0.65 * before).all()
    collection.delete(filter={"$and": []})
    settle(collection)
    with collection._handle.storage._merging:
        assert (sizes() < 0.05 * before).all()


def test_changes_during_a_merge_are_kept(db, small_segments, monkeypatch):
    collection, build = db.create("c", 16), storage.build_segments
    collection.upsert(["0100"] * 30, range(30))
    collection.delete([0])

    def build_and_meddle(*arguments):
        monkeypatch.setattr(storage, "build_segments", build)
        yield from build(*arguments)
        collection.delete([1])
        collection.set_metadata(2, {"late": True})
        collection.upsert(["0200"], [3])

    monkeypatch.setattr(storage, "build_segments", build_and_meddle)
    collection.compact()
    expected = [("2", "0100", {"late": True}), *((str(i), "0100", {}) for i in range(4, 30)), ("3", "0200", {})]
    assert collection.page().items == expected
    db.close()
    with bitnear.Database(db.path) as db:
        assert db["c"].page().items == expected


def test_an_interrupt_just_after_the_commit_leaves_the_view_current(db, monkeypatch):
    collection = db.create("c", 8)
    table = collection._handle.storage._table

    def commit_and_interrupt(*state):
        monkeypatch.undo()
        table.set_state(*state)
        table._connection.commit()
        raise KeyboardInterrupt

    monkeypatch.setattr(table, "set_state", commit_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        collection.upsert(["01"], [0])
    collection.upsert(["02"], [1])
    assert collection.page().items == [("0", "01", {}), ("1", "02", {})]


def test_reads_do_not_wait_for_a_writer(db):
    collection = db.create("c", 8)
    collection.upsert(["01"], [0], [{"a": 1}])

    def read():
        return len(db["c"]), db["c"].search(id=0).hits, db["c"].get(0), db["c"].page(filter={"a": 1}).items

    expected = read()

    def delete_and_read(write):
        write.delete(np.array([0]))
        return thread.submit(read).result(60)

    with ThreadPoolExecutor(1) as thread, collection._handle.lock:
        assert collection._handle.storage.write(delete_and_read) == expected


def test_a_search_never_mixes_generations(db, small_segments, caplog):
    """Each write replaces all rows with ones at distance `n` from the query, and says `n` in their metadata."""
    collection, done = db.create("c", 128, "hamming"), threading.Event()

    def write(n):
        collection.upsert([{"ones": range(n)}] * 60, range(60), [{"n": n}] * 60)

    def search(filter):
        seen = []
        while not done.is_set():
            hits = collection.search({"ones": []}, k=100, filter=filter).hits
            seen.append(n := hits[0].distance)
            assert hits == [(str(i), n, {"n": n}) for i in range(60)]
        assert seen == sorted(seen)
        return len(set(seen))

    write(0)
    with ThreadPoolExecutor(2) as threads:
        searches = [threads.submit(search, filter) for filter in (None, {"n": {"$gte": 0}})]
        try:
            for n in range(1, 50):
                write(n)
                assert collection.search({"ones": []}).hits[0].distance == n
        finally:
            done.set()
        assert all(future.result() > 1 for future in searches)
    assert not caplog.records

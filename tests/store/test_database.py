"""The folder: names, its lock, and the stored format."""

import gc
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import bitnear
from bitnear import Conflict, InvalidInput, NotFound, Unavailable
from bitnear.store import connections


def test_create_gives_the_existing_collection_if_the_settings_agree(db):
    collection = db.create("c", 8, "tanimoto", bit_order="little")
    assert db.create("c", 8) is collection is db["c"]
    for other in ({"bits": 9}, {"measure": "dice"}, {"beta": 0.5}, {"bit_order": "big"}):
        with pytest.raises(Conflict, match=next(iter(other))):
            db.create("c", **{"bits": 8, **other})
    for bad in ({"bits": 0}, {"bits": None}, {"measure": "euclid"}, {"beta": float("nan")}, {"bit_order": "middle"}):
        with pytest.raises(InvalidInput, match=next(iter(bad))):
            db.create("d", **{"bits": 8, **bad})
    assert db.collections() == [("c", 8, "jaccard", 1, "little", None, 0, "ok", None, None)]


@pytest.mark.parametrize("name", ["", ".", "..", "../x", "a/b", "a\\b", "/x", "a.", "a\n", "a\0", "é", "x" * 129, 5])
def test_names_stay_inside_the_folder(db, name):
    before = set(db.path.parent.rglob("*"))
    for call in (lambda: db.create(name, 8), lambda: db.import_file(name, "x.npy"), lambda: db.restore(name, "x")):
        with pytest.raises(InvalidInput, match="name"):
            call()
    for call in (db.drop, db.__getitem__):
        with pytest.raises(NotFound):
            call(name)
    assert set(db.path.parent.rglob("*")) == before


def test_names_cannot_differ_by_case_alone(db):
    db.create("Mols-v1.2", 8)
    with pytest.raises(Conflict, match=r"'Mols-v1\.2' exists"):
        db.create("mols-V1.2", 8)
    assert list(db) == ["Mols-v1.2"]
    assert "mols-v1.2" not in db


def test_a_dropped_collection_is_gone_and_its_name_is_free(db, small_segments):
    old = db.create("c", 8)
    old.upsert(["ff"] * 50)
    view = old.view()
    db.drop("c")
    assert not list((db.path / "collections").iterdir())
    assert len(db.create("c", 16)) == 0
    for call in (lambda: old.search("ff"), lambda: old.upsert(["ff"])):
        with pytest.raises(NotFound, match="dropped"):
            call()
    assert len(view.corpus().search(view.decode(["ff"]), view.whole.plan(view.measure({}), 99), {}).rows) == 50


def test_a_closed_database_says_so(db):
    collection = db.create("c", 8)
    db.close()
    for call in (lambda: db["c"], lambda: db.create("d", 8), db.collections, lambda: collection.upsert(["00"])):
        with pytest.raises(Unavailable, match="closed"):
            call()


def other_process(path):
    code = "import sys, bitnear.store.folder as f, pathlib; f.Folder(pathlib.Path(sys.argv[1]))"
    return subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True).stderr


def test_a_second_process_is_refused_and_told_the_first(db):
    assert f"Conflict: the data folder {db.path} is in use by process {os.getpid()} on" in other_process(db.path)
    db.close()
    assert not other_process(db.path)


def test_one_process_may_open_a_folder_again_and_lets_go_with_the_last(db):
    db.create("c", 8)
    with bitnear.Database(db.path / ".." / db.path.name) as again:
        again["c"].upsert(["01"], ["a"])
    assert db["c"].upsert(["02"], ["b"]) == ["b"]
    assert len(db["c"]) == 2
    assert "in use" in other_process(db.path)
    with pytest.raises(Conflict, match="other limits"):
        bitnear.Database(db.path, limits=bitnear.Limits(max_k=5))


def test_a_folder_that_was_deleted_meanwhile_is_opened_afresh(db):
    db.create("c", 8)
    shutil.rmtree(db.path)
    with bitnear.Database(db.path) as again:
        assert again.names() == []
        assert again.create("c", 16).upsert(["0101"], ["a"]) == ["a"]


def test_a_collection_holds_the_lock_of_a_forgotten_database(tmp_path):
    collection = bitnear.Database(tmp_path).create("c", 8)
    gc.collect()
    assert "in use" in other_process(tmp_path)
    collection.upsert(["01"])
    with bitnear.Database(tmp_path) as db:
        assert len(db["c"]) == 1


@pytest.mark.parametrize("name", ["CON", "nul", "com1", "Aux.v2"])
def test_a_new_name_is_no_device_but_an_old_one_opens(db, name):
    with pytest.raises(InvalidInput, match="device"):
        db.create(name, 8)
    db.create("old", 8).upsert(["01"])
    db.close()
    (db.path / "collections/old").rename(db.path / "collections" / name)
    with bitnear.Database(db.path) as db:
        assert len(db.create(name, 8)) == 1


def test_no_folder_that_is_renamed_holds_a_mapped_file(db, small_segments):
    db.create("c", 16).upsert(["0101"] * 200)
    assert list(db.path.rglob("*.segment"))
    assert not list((db.path / "collections").rglob("*.segment"))
    db.drop("c")
    assert not list(db.path.rglob("*.segment"))


def test_many_collections_need_few_open_files(db, small_segments):
    before = len(list(Path("/dev/fd").iterdir()))
    for number in range(120):
        db.create(f"c{number}", 64).upsert(["0123456789abcdef"] * 20, range(20))
    assert len(list(db.path.rglob("*.segment"))) == 120
    assert len(list(Path("/dev/fd").iterdir())) <= before + 3 * connections.MAX_OPEN
    assert db["c0"].delete([0]) == 1


def test_an_unreadable_collection_is_refused_by_name_and_spares_the_others(db, tmp_path):
    for name in ("damaged", "fine", "newer"):
        db.create(name, 8).upsert(["01"], [0])
    db["damaged"].snapshot(tmp_path / "snapshot")
    db.close()
    (db.path / "collections/damaged/rows.sqlite").write_bytes(b"junk" * 9000)
    with closing(sqlite3.connect(db.path / "collections/newer/rows.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 3")
    with bitnear.Database(db.path) as db:
        with pytest.raises(Conflict, match="'newer' has format version 3"):
            db["newer"]
        with pytest.raises(Unavailable, match="'damaged' is damaged"):
            db["damaged"]
        assert [(info.name, info.state) for info in db.collections()] == [
            ("damaged", "damaged"),
            ("fine", "ok"),
            ("newer", "unreadable"),
        ]
        assert db.restore("damaged", tmp_path / "snapshot").get(0).vector == "01"
        db.drop("newer")
        assert db.names() == ["damaged", "fine"]

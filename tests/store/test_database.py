"""The folder: names, its lock, and the stored format."""

import gc
import gzip
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import bitnear
from bitnear import Conflict, InvalidInput, NotFound, Unavailable

FIXTURES = Path(__file__).parent / "fixtures"


def test_create_gives_the_existing_collection_if_the_settings_agree(db):
    collection = db.create("c", 8, "tanimoto", bit_order="little")
    assert db.create("c", 8) is collection is db["c"]
    for other in ({"bits": 9}, {"measure": "dice"}, {"beta": 0.5}, {"bit_order": "big"}):
        with pytest.raises(Conflict, match=next(iter(other))):
            db.create("c", **{"bits": 8, **other})
    for bad in ({"bits": 0}, {"bits": None}, {"measure": "euclid"}, {"beta": float("nan")}, {"bit_order": "middle"}):
        with pytest.raises(InvalidInput, match=next(iter(bad))):
            db.create("d", **{"bits": 8, **bad})
    assert db.collections() == [("c", 8, "jaccard", 1, "little", None, 0)]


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


def test_a_second_owner_is_refused_and_told_the_first(db):
    code = "import sys, bitnear.store.folder as f, pathlib; f.Folder(pathlib.Path(sys.argv[1]))"
    second = subprocess.run([sys.executable, "-c", code, db.path], capture_output=True, text=True)
    assert f"Conflict: the data folder {db.path} is in use by process {os.getpid()} on" in second.stderr
    with pytest.raises(Conflict, match=f"process {os.getpid()}"):
        bitnear.Database(db.path)
    db.close()
    bitnear.Database(db.path).close()


def test_a_collection_holds_the_lock_of_a_forgotten_database(tmp_path):
    collection = bitnear.Database(tmp_path).create("c", 8)
    gc.collect()
    with pytest.raises(Conflict, match="in use"):
        bitnear.Database(tmp_path)
    collection._handle.close()


def test_format_1_opens(tmp_path):
    """The fixture's files are never made again: they stand for what users have on their disks."""
    (tmp_path / "collections/old").mkdir(parents=True)
    for name, target in (("rows.sqlite", "collections/old/rows.sqlite"), ("snapshot", "snapshot")):
        (tmp_path / target).write_bytes(gzip.decompress((FIXTURES / f"format-1.{name}.gz").read_bytes()))
    with bitnear.Database(tmp_path) as db:
        for collection in (db["old"], db.restore("restored", tmp_path / "snapshot")):
            assert collection.info()[1:] == (12, "sokal_michener", 0.5, "little", "Example/1", 3)
            assert collection.page().items == [
                ("é/\0", "ff0f", {"edited": [1, None]}),
                ("3", "0000", {}),
                ("replaced", "0108", {"n": 2.5}),
            ]
            assert collection.search({"ones": [0, 11]}, filter={"n": 2.5}).hits == [("replaced", 5 / 12, {"n": 2.5})]
            assert collection.get(*collection.upsert(["0100"])).vector == "0100"


def test_an_unreadable_collection_is_refused_by_name_and_spares_the_others(db, tmp_path):
    for name in ("damaged", "fine", "newer"):
        db.create(name, 8).upsert(["01"], [0])
    db["damaged"].snapshot(tmp_path / "snapshot")
    db.close()
    (db.path / "collections/damaged/rows.sqlite").write_bytes(b"junk" * 9000)
    with closing(sqlite3.connect(db.path / "collections/newer/rows.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 2")
    with bitnear.Database(db.path) as db:
        with pytest.raises(Conflict, match="'newer' has format version 2"):
            db["newer"]
        with pytest.raises(Unavailable, match="'damaged' is damaged"):
            db["damaged"]
        assert [info.name for info in db.collections()] == ["fine"]
        assert db.restore("damaged", tmp_path / "snapshot").get(0).vector == "01"
        db.drop("newer")
        assert db.names() == ["damaged", "fine"]

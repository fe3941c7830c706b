import hashlib
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import bitnear
from bitnear import InvalidInput


@pytest.fixture
def snapshot(db, tmp_path):
    collection = db.create("c", 12, "dice", 0.25, "little")
    collection.upsert([f"{i:02x}01" for i in range(200)], range(200), [{"i": i} for i in range(200)])
    collection.delete(range(0, 200, 3))
    collection.snapshot(tmp_path / "snapshot")
    return tmp_path / "snapshot"


def contents(collection):
    return collection.info()[1:], collection.page(limit=1000).items, collection.search("0101", k=1000).hits


def test_a_snapshot_restores_elsewhere(db, snapshot, tmp_path):
    steps = []
    with bitnear.Database(tmp_path / "elsewhere") as other:
        assert contents(other.restore("d", snapshot, lambda *step: steps.append(step))) == contents(db["c"])
    assert steps[-1] == (133, 133)


def test_a_restore_replaces_a_collection_under_its_users(db, snapshot):
    other = db.create("other", 64)
    other.upsert([1, 2, 3])
    assert db.restore("other", snapshot) is other
    assert contents(other) == contents(db["c"])


def test_a_snapshot_holds_no_half_write(db, snapshot):
    expected = contents(db["c"])
    db["c"]._handle.storage.write(lambda write: (write.delete(np.array([1, 2])), db["c"].snapshot(snapshot)))
    assert contents(db.restore("d", snapshot)) == expected


def test_only_plain_files_are_overwritten(db, snapshot, tmp_path):
    with pytest.raises(InvalidInput, match="plain file"):
        db["c"].snapshot(tmp_path)
    with pytest.raises(FileNotFoundError, match="absent/snapshot"):
        db["c"].snapshot(tmp_path / "absent/snapshot")


def resealed(script):
    def change(path):
        path.write_bytes(path.read_bytes()[:-48])
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(script)
        body = path.read_bytes()
        path.write_bytes(body + b"bitnear snapshot" + hashlib.sha256(body).digest())

    return change


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(b""), "not written by bitnear"),
        (lambda path: path.write_bytes(b"id,vector\n" * 999), "not a database"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "checksum"),
        (lambda path: path.write_bytes(path.read_bytes()[:20_000]), "not a snapshot"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b'{"i":7}', b'{"i":8}')), "checksum"),
        (resealed("PRAGMA application_id = 7"), "not written by bitnear"),
        (resealed("PRAGMA user_version = 3"), "format version 3"),
        (resealed("DROP TABLE rows"), "schema"),
        (resealed("ALTER TABLE rows RENAME TO t; CREATE VIEW rows AS SELECT * FROM t"), "schema"),
        (resealed("DELETE FROM state"), "not a snapshot"),
        (resealed("UPDATE state SET json = replace(json, 'dice', 'euclid')"), "settings"),
        (resealed("DELETE FROM rows WHERE key = 199"), "tally"),
        (resealed("ALTER TABLE rows ADD huge AS (zeroblob(100000000))"), "schema"),
        (resealed("UPDATE rows SET vector = x'00' WHERE key = 199"), "not a snapshot"),
        (resealed("UPDATE rows SET vector = x'ffff' WHERE key = 199"), "checksum"),
        (resealed("UPDATE rows SET metadata = '{' WHERE key = 199"), "not a snapshot"),
        (resealed("UPDATE rows SET metadata = '[]' WHERE key = 199"), "checksum"),
    ],
)
def test_an_unsound_file_replaces_nothing(db, snapshot, damage, message):
    expected = contents(db["c"])
    damage(snapshot)
    for name in ("c", "new"):
        with pytest.raises(InvalidInput, match=message):
            db.restore(name, snapshot)
    assert contents(db["c"]) == expected
    assert db["c"].upsert(["0000"])
    assert db.names() == ["c"]
    assert not list((db.path / ".bitnear-staging").iterdir())


@pytest.mark.parametrize("arrived", [False, True])
def test_a_crash_amid_the_swap_leaves_the_old_collection_or_the_new(db, snapshot, arrived):
    db.create("new", 8).upsert(["01"])
    db.close()
    folder = db.path / "collections"
    (folder / "c").rename(folder / "c~replaced")
    shutil.move(folder / "new", folder / "c" if arrived else db.path / ".bitnear-staging/x")
    with bitnear.Database(db.path) as db:
        assert [(info.name, info.count) for info in db.collections()] == [("c", 1 if arrived else 133)]
    assert [path.name for path in folder.iterdir()] == ["c"]

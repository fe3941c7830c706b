"""What released versions stored opens whole. The fixtures are never made again: they stand for what users have."""

import gzip
import hashlib
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import bitnear
from bitnear import Conflict, Damaged, InvalidInput
from bitnear.store import folder, table

FIXTURES = Path(__file__).parent / "fixtures"
ROWS = [("é/\0", "ff0f", {"edited": [1, None]}), ("3", "0000", {}), ("replaced", "0108", {"n": 2.5})]


def lay_out(path, version=1, script=""):
    (path / "collections/old").mkdir(parents=True)
    for name, target in (("rows.sqlite", "collections/old/rows.sqlite"), ("snapshot", "snapshot")):
        (path / target).write_bytes(gzip.decompress((FIXTURES / f"format-{version}.{name}.gz").read_bytes()))
    with closing(sqlite3.connect(path / "collections/old/rows.sqlite")) as connection:
        connection.executescript(script)


@pytest.mark.parametrize("version", [1, 2])
def test_a_folder_and_a_snapshot_open(tmp_path, version):
    lay_out(tmp_path, version)
    with bitnear.Database(tmp_path) as db:
        for collection in (db["old"], db.restore("restored", tmp_path / "snapshot")):
            assert collection.info()[1:6] == (12, "sokal_michener", 0.5, "little", "Example/1")
            assert collection.page().items == ROWS
            assert collection.search({"ones": [0, 11]}, filter={"n": 2.5}).hits == [("replaced", 5 / 12, {"n": 2.5})]
            assert collection.get(*collection.upsert(["0100"])).vector == "0100"
            assert db.check(collection.name).sound


def test_an_upgrade_keeps_cursors_and_rows_past_todays_limits(tmp_path):
    lay_out(tmp_path, script="UPDATE rows SET key = 10 * key + 100")
    with closing(sqlite3.connect(tmp_path / "collections/old/rows.sqlite")) as connection:
        [[last]] = connection.execute("SELECT max(key) FROM rows")
    with bitnear.Database(tmp_path, limits=bitnear.Limits(max_metadata_bytes=3)) as db:
        assert db["old"].page(str(last)).items == ROWS[2:]


def test_a_clock_that_a_forked_writer_set_back_is_mended(tmp_path):
    lay_out(tmp_path, script="UPDATE settings SET next_key = 1")
    with bitnear.Database(tmp_path) as db:
        db["old"].upsert(["0100", "0200"], ["new", "3"])
        assert [row.id for row in db["old"].page().items] == ["é/\0", "replaced", "new", "3"]


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("renames", [0, 1, 2])
def test_a_crash_at_any_rename_of_an_upgrade_loses_nothing(tmp_path, renames):
    lay_out(tmp_path)
    bitnear.warm_up()
    if not (child := os.fork()):
        move, done = folder.move, []

        def crashing(*paths):
            if len(done) < renames:
                done.append(move(*paths))
            if len(done) == renames:
                os._exit(7)

        folder.move = crashing
        try:
            bitnear.Database(tmp_path)["old"]
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
    with bitnear.Database(tmp_path) as db:
        assert (db.names(), db["old"].page().items) == (["old"], ROWS)


def test_a_misshapen_row_of_version_1_is_named_and_can_be_dropped(tmp_path):
    lay_out(tmp_path, script="UPDATE rows SET metadata = '{' WHERE id = '3'")
    with bitnear.Database(tmp_path) as db:
        with pytest.raises(Damaged):
            db["old"]
        assert db.check("old").lost == ["3"]
        assert db.mend("old", drop=True).sound
        assert db["old"].page().items == ROWS[::2]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("UPDATE settings SET measure = 'euclid'", "euclid"),
        ("UPDATE rows SET vector = x'ffff'", "padding"),
        ("UPDATE rows SET metadata = '[]'", "must be an object"),
        ("ALTER TABLE rows ADD huge TEXT AS (hex(zeroblob(50000000)))", "schema"),
    ],
)
def test_a_snapshot_of_version_1_is_checked_like_any_input(tmp_path, db, script, message):
    lay_out(tmp_path, script=script)
    body = (tmp_path / "collections/old/rows.sqlite").read_bytes()
    (tmp_path / "snapshot").write_bytes(body + b"bitnear snapshot" + hashlib.sha256(body).digest())
    with pytest.raises(InvalidInput, match=message):
        db.restore("c", tmp_path / "snapshot")


def test_an_old_sqlite_is_named_as_the_cause(tmp_path, monkeypatch):
    lay_out(tmp_path)
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with bitnear.Database(tmp_path) as db, pytest.raises(Conflict, match=r"needs SQLite 3\.37"):
        db["old"]


def test_zero_bytes_survive_the_aggregate_that_stands_in_on_older_sqlite(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "_joiner", lambda: "joined")
    lay_out(tmp_path)
    with bitnear.Database(tmp_path) as db:
        assert [tuple(db["old"].get(id)) for id, _, _ in ROWS] == ROWS

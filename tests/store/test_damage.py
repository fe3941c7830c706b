"""Damage is never served, merged or sealed, and `check` names it."""

import errno
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import bitnear
from benchmarks import drills
from bitnear import Damaged, StorageFull, Unavailable
from bitnear.disk import disk_errors

ROWS = np.random.default_rng(0).integers(256, size=(1200, 1024), dtype=np.uint8)


@pytest.fixture
def damaged(tmp_path):
    """Rows 0 to 1199 have a segment file, and the row "tail" has none. Gives the database after some SQL."""
    with bitnear.Database(tmp_path) as db:
        collection = db.create("c", 8192)
        collection.upsert(ROWS, range(1200), [{"n": n} for n in range(1200)])
        collection.upsert(ROWS[:1], ["tail"])
        collection.delete([9])
        collection.set_metadata(8, {"edited": True})
        expected = drills.contents(collection)
    opened = []

    def damaged(script):
        with closing(sqlite3.connect(tmp_path / "collections/c/rows.sqlite")) as connection:
            connection.executescript(script)
        opened.append(bitnear.Database(tmp_path))
        return opened[0], expected

    yield damaged
    opened[0].close()


@pytest.mark.parametrize(
    "script",
    [
        "UPDATE rows SET vector = zeroblob(1024) WHERE id = '5'",
        "UPDATE rows SET vector = x'00' WHERE id = '5'",
        """UPDATE rows SET metadata = '{"n":7}' WHERE id = '5'""",
        "UPDATE rows SET id = '6' WHERE id = '5'",
        "UPDATE rows SET checksum = checksum + 1 WHERE id = '5'",
        "UPDATE rows SET key = -5 WHERE id = '5'",
        "DELETE FROM rows WHERE id = '5'",
    ],
)
def test_a_row_is_served_from_its_segment_and_mended_from_it(damaged, tmp_path, script):
    db, expected = damaged(script)
    assert drills.contents(db["c"]) == expected
    for call in (lambda: db["c"].snapshot(tmp_path / "snapshot"), db["c"].compact, lambda: db["c"].upsert(ROWS[:1])):
        with pytest.raises(Damaged, match="'c' is damaged"):
            call()
    assert not (tmp_path / "snapshot").exists()
    assert [info.state for info in db.collections()] == ["damaged"]
    report = db.check("c")
    assert (report.sound, report.mendable, report.lost) == (False, ["5"], [])
    assert db.mend("c").sound
    assert (drills.contents(db["c"]), db["c"].info().state, db.check("c")) == (expected, "ok", (True, [], [], []))
    assert list(drills.contents(db["c"])) == list(expected)


def test_a_merge_never_takes_a_damaged_row_over_a_sound_one(damaged):
    db, expected = damaged("UPDATE rows SET vector = zeroblob(1024) WHERE id = '5'")
    with pytest.raises(Damaged):
        db["c"].compact()
    assert drills.contents(db["c"]) == expected


def test_an_edit_never_vouches_for_a_damaged_vector(damaged):
    db, _ = damaged("UPDATE rows SET vector = zeroblob(1024) WHERE id = '5'")
    with pytest.raises(Damaged):
        db["c"].set_metadata(5, {})


@pytest.mark.parametrize("id", ["tail", "8"], ids=["without a segment file", "edited since its segment"])
def test_a_row_without_a_copy_is_dropped_only_when_that_is_allowed(damaged, id):
    db, expected = damaged(f"UPDATE rows SET vector = zeroblob(1024) WHERE id IN ('{id}', '5')")
    with pytest.raises(Damaged):
        db["c"]
    for report in (db.check("c"), db.mend("c")):
        assert (report.sound, report.mendable, report.lost) == (False, ["5"], [id])
    assert db.mend("c", drop=True).sound
    del expected[id]
    assert drills.contents(db["c"]) == expected


@pytest.mark.parametrize("script", ["DELETE FROM changes", "UPDATE changes SET key = key + 100"])
def test_a_forgotten_delete_or_edit_is_noticed(damaged, script):
    db, expected = damaged(script)
    with pytest.raises(Damaged, match="tally"):
        db["c"]
    assert db.mend("c").sound
    assert drills.contents(db["c"]) == expected


def test_one_copy_of_the_settings_is_enough(damaged):
    db, expected = damaged("UPDATE state SET json = replace(json, '8192', '8193') WHERE rowid = 1")
    assert drills.contents(db["c"]) == expected
    assert "settings" in db.mend("c").problems[0]
    assert db.check("c").sound


def test_a_collection_without_settings_stays_listed_and_stops_no_start(damaged):
    db, _ = damaged("UPDATE state SET json = replace(json, '8192', '8193')")
    db.warm_up()
    assert [(info.name, info.state) for info in db.collections()] == [("c", "damaged")]
    assert "settings" in db.check("c").problems[0]


def test_flipped_bits(tmp_path):
    assert drills.flips(tmp_path, 15).keys() & {drills.FAULT, "reported, and mended in full"} == {
        "reported, and mended in full"
    }


@pytest.mark.parametrize(("drill", "rounds"), [("kills", 15), ("interrupts", 100)])
def test_kills_and_interrupts(tmp_path, drill, rounds):
    call = f"drills.{drill}(pathlib.Path(sys.argv[1]), {rounds})"
    script = f"import json, pathlib, sys; from benchmarks import drills; print(json.dumps({call}))"
    run = subprocess.run(
        [sys.executable, "-c", script, tmp_path], cwd=Path(drills.__file__).parents[1], capture_output=True
    )
    assert run.returncode == 0, run.stderr
    outcomes = json.loads(run.stdout)
    assert (outcomes.get(drills.FAULT), sum(outcomes.values())) == (None, rounds)


def failed_write():
    error = sqlite3.OperationalError("disk I/O error")
    error.sqlite_errorcode = sqlite3.SQLITE_IOERR_WRITE
    return error


def test_a_failing_disk_is_not_called_full(tmp_path, monkeypatch):
    for error in (failed_write(), OSError(errno.EIO, "Input/output error")):
        with pytest.raises(Unavailable, match="the disk failed"), disk_errors("it", tmp_path):
            raise error

    def over_quota(descriptor):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr("os.fsync", over_quota)
    with pytest.raises(StorageFull), disk_errors("it", tmp_path):
        raise failed_write()


def test_a_folder_that_may_not_be_written_is_named(tmp_path, monkeypatch):
    def refuse(path, *_, **__):
        raise PermissionError(errno.EACCES, "Permission denied", str(path))

    monkeypatch.setattr(Path, "mkdir", refuse)
    with pytest.raises(Unavailable, match="the data folder cannot be written: Permission denied"):
        bitnear.Database(tmp_path / "data")

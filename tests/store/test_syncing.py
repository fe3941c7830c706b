"""A kill cannot show whether bytes reached the disk, so these watch the calls that put them there."""

import os
from pathlib import Path

from bitnear import save_file


def test_a_commit_waits_for_the_disk(db):
    connection = db.create("c", 8)._handle.storage._table._connection
    assert connection.execute("SELECT * FROM pragma_synchronous, pragma_journal_mode").fetchall() == [(2, "wal")]


def test_a_file_is_synced_before_it_takes_its_name_and_its_folder_after(tmp_path, monkeypatch):
    target, synced = tmp_path / "saved", []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append((os.fstat(descriptor).st_ino, target.exists())))
    save_file(target, [b"x"])
    assert synced == [(Path(target).stat().st_ino, False), (tmp_path.stat().st_ino, True)]

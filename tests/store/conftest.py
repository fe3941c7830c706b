import pytest

import bitnear
from bitnear.store import layer, segment


@pytest.fixture
def db(tmp_path):
    with bitnear.Database(tmp_path / "data") as database:
        yield database


@pytest.fixture
def small_segments(monkeypatch):
    """A few rows then make many segments, files and merges."""
    monkeypatch.setattr(layer, "TAIL_BYTES", 300)
    monkeypatch.setattr(layer, "_FREE_EDITS", 3)
    monkeypatch.setattr(segment, "SAVED_BYTES", 500)
    monkeypatch.setattr(segment, "MAX_BYTES", 4000)
    monkeypatch.setattr("bitnear.store.table.READ_ROWS", 16)
    monkeypatch.setattr("bitnear.store.view._FEW_KEYS", 5)

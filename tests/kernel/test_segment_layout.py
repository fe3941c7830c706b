"""A stored segment is believed if its `LAYOUT` is ours, so the bytes of one must never change under the same number."""

import hashlib

import numpy as np

from bitnear import Database
from bitnear.kernel import building
from bitnear.kernel.grouping import Cell, Grouping
from bitnear.kernel.tiles import LAYOUT

DIGESTS = {9: "f01fd3959574d2fa"}
"""When this test fails, raise `LAYOUT` and put the new digest here under that number."""


def test_the_bytes_of_a_segment_change_only_with_the_layout(tmp_path, monkeypatch):
    # Any grouping is valid, and the real one rounds floats, which machines do differently.
    def group(words, tile_lanes, sparse):
        cells = [Cell(words[0], 104, 0, len(words))] if name != "shifted" else []
        return Grouping(np.arange(len(words)), tile_lanes, words[:3] * [[0], [1], [1]], cells)

    monkeypatch.setattr(building, "group", group)
    monkeypatch.setattr(building, "by_likeness", lambda words, part: part[::-1].copy())
    monkeypatch.setattr(building, "middle_of", lambda words, part: np.array([0x0F0F0F0F0F0F0F0F, 0x0F0F0F0F0F]))
    rows = np.frombuffer(hashlib.shake_128(b"rows").digest(20_000 * 13), np.uint8).reshape(-1, 13)
    content = b""
    sets = {"dense": rows, "sparse": np.where(rows < 16, rows, 0), "shifted": np.where(rows < 128, rows, 15)}
    for name, vectors in sets.items():
        with Database(tmp_path / name) as db:
            collection = db.create("c", 104, measure="hamming")
            collection.upsert(vectors, range(len(rows)), [{"n": n % 7} for n in range(len(rows))])
            assert collection.view().layers[0].segment.tiles.shape.shifted == (name == "shifted")
        [file] = (tmp_path / name).rglob("*.segment")
        content += file.read_bytes()
    assert {LAYOUT: hashlib.sha256(content).hexdigest()[:16]} == DIGESTS

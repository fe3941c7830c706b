import json
import re
import subprocess
import sys
import threading

import numpy as np
import pytest

from bitnear import Conflict, Database, InvalidInput, Unavailable
from bitnear.database import imports
from serving import eventually


@pytest.fixture(params=["here", "in a child"])
def parsed(request, monkeypatch):
    if request.param == "in a child":
        monkeypatch.setattr(imports, "LARGE_FILE", 0)


@pytest.fixture
def file(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def fps(kind="A"):
    return f"#FPS1\n#num_bits=16\n#type={kind}\n514c\tmol\n"


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_rows_of_an_array_get_their_numbers(db, tmp_path, parsed, small_segments):
    rows, steps = np.random.default_rng(0).integers(256, size=(700, 4), dtype=np.uint8), []
    np.save(tmp_path / "rows.npy", rows)
    result = db.import_file("c", tmp_path / "rows.npy", measure="hamming", progress=lambda *step: steps.append(step))
    assert result == (700, [], [])
    assert steps[-1][0] == steps[-1][1] > 0
    assert db["c"].info() == ("c", 32, "hamming", 1, "big", None, 700, "ok", None, None)
    assert db["c"].page(limit=700).items == [(str(i), row.tobytes().hex(), {}) for i, row in enumerate(rows)]
    assert db["c"].health().segments > 5


def test_rows_without_ids_go_by_their_numbers_in_the_file(db, file, parsed):
    path = file("a.csv", "vector\nzz\na1\nzz\nzz\na4\n")
    db.import_file("c", path, skip_invalid=True)
    [note] = db.import_file("c", path, skip_invalid=True).notes
    prefix = re.search("named (.*)N,", note)[1]
    rows = [("1", "a1"), ("4", "a4"), (f"{prefix}1", "a1"), (f"{prefix}4", "a4")]
    assert [row[:2] for row in db["c"].page().items] == rows
    notes = db.import_file("c", file("b.csv", "id,vector\n4,b4\n5,b5\n")).notes
    assert notes == ["1 of the rows replaced older ones with the same ids"]


def test_a_row_without_an_id_among_numbered_ones_takes_no_number(db, file):
    db.import_file("c", file("a.csv", "id,vector\n1,a1\n,a2\n0,a3\n"))
    assert [row.id.isdecimal() for row in db["c"].page().items] == [True, False, True]


def test_an_fps_file_chooses_the_order_only_where_it_is_open(db, file):
    path = file("a.fps", fps())
    db.create("open", 16)
    db.create("big", 16, bit_order="big")
    db.create("pinned", 16)
    db.create("pinned", 16, bit_order="big")
    db.create("used", 16).upsert(["0000"])
    for name, order in {"new": "little", "open": "little", "big": "big", "pinned": "big", "used": "big"}.items():
        notes = db.import_file(name, path).notes
        assert ("converted" in "".join(notes)) == (order == "big")
        assert db[name].info()[4:6] == (order, "A")
        assert db[name].get("mol").vector == {"little": "514c", "big": "8a32"}[order]


def test_a_file_must_fit_the_collection(db, file):
    db.import_file("c", file("a.fps", fps()))
    with pytest.raises(InvalidInput, match="type 'B'"):
        db.import_file("c", file("b.fps", fps("B")))
    for given in ({"bits": 8}, {"measure": "dice"}, {"bit_order": "big"}):
        with pytest.raises(Conflict, match=next(iter(given))):
            db.import_file("c", file("a.fps", fps()), **given)
    db.create("plain", 2048).upsert([{"ones": []}])
    with pytest.raises(Conflict, match="unknown kind"):
        db.import_file("plain", file("a.smi", "CCO ethanol\n"))


def test_a_failed_import_leaves_no_trace(db, file, parsed, tmp_path):
    rows = [{"id": f"r{i}", "vector": "0a"} for i in range(17_000)]
    db.create("old", 8).upsert(["ff"], ["r0"])
    for name, last, message in [
        ("old", {"id": "x", "vector": "0"}, "line 17001"),
        ("new", {"id": "r1", "vector": "0a"}, "'r1' is given twice: at line 2 and at line 17001"),
    ]:
        with pytest.raises(InvalidInput, match=message):
            db.import_file(name, file("rows.jsonl", jsonl([*rows, last])))
    with pytest.raises(ZeroDivisionError):
        db.import_file("old", file("rows.jsonl", jsonl(rows)), progress=lambda done, total: 1 / 0)
    with pytest.raises(FileNotFoundError):
        db.import_file("new", tmp_path / "absent.npy")
    assert db.names() == ["old"]
    assert db["old"].page().items == [("r0", "ff", {})]
    assert not list(db.path.rglob("*.segment")) + list((db.path / ".bitnear-staging").iterdir())


def test_a_late_id_does_not_overwrite_a_row_that_had_none(db, file):
    with pytest.raises(InvalidInput, match="at line 1 and at line 17001"):
        db.import_file("c", file("rows.jsonl", jsonl([{"vector": "0a"}] * 17_000 + [{"id": "0", "vector": "02"}])))


def test_a_file_without_rows_says_so(db, file):
    assert db.import_file("c", file("a.csv", "id,vector\n"), bits=8) == (0, [], ["the file holds no rows"])


def test_skipped_rows_are_reported(db, file, parsed):
    result = db.import_file("c", file("a.fps", fps() + "zz\tbad\n"), skip_invalid=True)
    assert (result.imported, [fault[:6] for fault in result.skipped]) == (1, ["line 5"])


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.csv.gz", "rows.tsv", "rows.fps"])
def test_export_then_import_gives_the_same_rows(db, tmp_path, small_segments, name):
    collection = db.create("c", 12, bit_order="little")
    fields = None if "fps" in name else [{"n": i, "text": f"t,{i}"} for i in range(150)]
    collection.upsert([f"{i:02x}0a" for i in range(150)], [f"{i:03}" for i in range(150)], fields)
    collection.delete(["007"])
    collection.upsert(["ff0f"], ["000"], fields and fields[:1])
    collection.export_file(tmp_path / name)
    db.import_file("copy", tmp_path / name)
    assert db["copy"].info()[1:] == collection.info()[1:]
    assert db["copy"].page(limit=200).items == collection.page(limit=200).items


def test_an_export_is_of_one_moment(db):
    collection = db.create("c", 8)
    collection.upsert(["01", "02"], ["a", "b"])
    pieces = collection.export("jsonl")
    assert collection.delete(["a"]) == 1
    collection.upsert(["03", "04"], ["b", "c"])
    assert [json.loads(line)["vector"] for line in b"".join(pieces).splitlines()] == ["01", "02"]


def test_a_large_import_works_from_a_script_without_a_main_guard(tmp_path, file):
    np.save(tmp_path / "rows.npy", np.full((imports.LARGE_FILE // 1024, 1024), 7, np.uint8))
    script = "import bitnear\nwith bitnear.Database('data') as db:\n    print(db.import_file('c', 'rows.npy').imported)"
    assert subprocess.check_output([sys.executable, file("script.py", script)], cwd=tmp_path).split() == [b"4096"]


def test_an_export_reports_its_rows(db):
    collection, steps = db.create("c", 64), []
    collection.upsert(np.arange(20_000, dtype=np.uint64))
    list(collection.export("npy", lambda *step: steps.append(step)))
    assert steps == [(16_384, 20_000), (20_000, 20_000)]


@pytest.mark.parametrize("exists", [False, True])
def test_closing_gives_up_an_import(tmp_path, exists):
    np.save(tmp_path / "rows.npy", np.arange(50_000, dtype=np.uint64))
    db = Database(tmp_path / "data")
    storage = db.create("c" if exists else "other", 64)._handle.storage
    closing = threading.Thread(target=db.close)

    def close_meanwhile(done, total):
        if closing.ident is None:
            closing.start()
            eventually(lambda: storage._closing.is_set() if exists else db._shared.closed)

    with pytest.raises(Unavailable, match="clos"):
        db.import_file("c", tmp_path / "rows.npy", progress=close_meanwhile)
    closing.join()
    with Database(tmp_path / "data") as db:
        assert [info.count for info in db.collections()] == [0]


def test_the_child_that_parses_loads_no_numba():
    script = "import sys, bitnear.database.imports; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"False"]

"""A limit on the size of files stands in for a full disk."""

import json
import subprocess
import sys

import bitnear

SCRIPT = """
import json, os, resource
import numpy as np
import bitnear

def refusal(function, *arguments):
    try:
        function(*arguments)
    except bitnear.BitnearError as error:
        return f"{error.code}: {error}"

def limit(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))

rows = np.random.default_rng(0).integers(256, size=(8000, 256), dtype=np.uint8)
np.save("rows.npy", rows)
with bitnear.Database("data") as db:
    db.warm_up()
    db.create("c", 2048).upsert(rows[:4000], range(4000))
    db["c"].snapshot("snapshot")
for path in db.path.rglob("*.segment"):
    path.unlink()

limit(500_000)
with bitnear.Database("data") as db:
    collection = db["c"]
    refusals = [
        refusal(collection.upsert, rows, range(8000)),
        refusal(collection.delete, range(0, 4000, 2)),
        refusal(db.import_file, "c", "rows.npy"),
        refusal(db.import_file, "new", "rows.npy"),
        refusal(db.restore, "c", "snapshot"),
        refusal(collection.snapshot, "snapshot"),
        refusal(collection.export_file, "rows.npy"),
    ]
    meanwhile = [len(collection), collection.search(rows[8], k=1).hits[0].id, db.names(), sorted(os.listdir())]
    limit(resource.getrlimit(resource.RLIMIT_FSIZE)[1])
    collection.upsert(rows[4000:], range(4000, 8000))
    db.import_file("new", "rows.npy")
    db.restore("restored", "snapshot")
print(json.dumps([refusals, meanwhile]))
"""


def test_a_full_disk_is_named_and_loses_nothing(tmp_path):
    child = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True)
    assert child.returncode == 0, child.stderr
    refusals, meanwhile = json.loads(child.stdout)
    assert [str(refusal)[:34] for refusal in refusals] == ["storage_full: the disk has no room"] * 7
    assert meanwhile == [4000, "8", ["c"], ["data", "rows.npy", "snapshot"]]
    with bitnear.Database(tmp_path / "data") as db:
        rows = db["c"].page(limit=9000).items
        assert len(rows) == 8000
        assert rows == db["new"].page(limit=9000).items
        assert rows[:4000] == db["restored"].page(limit=9000).items

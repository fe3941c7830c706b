"""`bitnear check`, and commands beside a server."""

import sqlite3
from contextlib import closing

from bitnear import Database
from serving import ServerProcess


def test_check_names_damaged_rows_and_drops_them_only_when_told(bitnear):
    with Database("data") as db:
        for name in ("c", "fine"):
            db.create(name, 8).upsert(["01", "02"], ["a", "b"])
    assert bitnear("check").err == "c: sound\nfine: sound\n"
    with closing(sqlite3.connect("data/collections/c/rows.sqlite")) as connection:
        connection.executescript("UPDATE rows SET vector = x'03' WHERE id = 'b'")
    assert "c,0,,0,big,,0,damaged" in bitnear("info").out
    for flags, advice in (("", "give --mend"), ("--mend", "give --drop")):
        found = bitnear(f"check {flags}", 1)
        assert (found.out, advice in found.err) == ("collection,id,state\nc,b,lost\n", True)
    assert bitnear("check c --drop").out == "collection,id,state\nc,b,dropped\n"
    assert bitnear("search c --vector 01").out == "query_id,id,distance\n0,a,0\n"


def test_commands_that_only_read_work_beside_a_server(bitnear, tmp_path):
    with ServerProcess(tmp_path / "data") as server:
        server.http.post("/collections/c/import?format=fps", content="01\ta\n")
        assert bitnear("search c --vector 01").out == "query_id,id,distance\n0,a,0\n"
        bitnear("snapshot c saved")
        assert bitnear("check").err == "c: sound\n"
        assert "in use" in bitnear("restore copy saved", 1).err

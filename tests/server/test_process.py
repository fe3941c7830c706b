"""`bitnear serve` as a real process: its start, what it says, and its stop."""

import json
import shlex
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import httpx
import pytest

from bitnear import Database, InvalidInput, MissingExtra
from bitnear_server.configuration import Configuration
from bitnear_server.service import Service
from serving import PATIENCE, ServerProcess, client, environment, eventually, ok, refusal, running


def test_the_demo_greets_with_a_line_that_works_and_logs_no_key(tmp_path):
    variables = {"BITNEAR_DEMO": "1", "BITNEAR_ACCESS_LOG": "true", "BITNEAR_API_KEY": "s3cret", "BITNEAR_MAX_K": "7"}
    with ServerProcess(tmp_path, env=variables) as server:
        docs, advice = server.process.stdout.readline(), server.process.stdout.readline()
        assert server.http.get(docs.split()[-1]).is_success

        _, program, url, _, header, _, body = shlex.split(advice)
        assert (program, header) == ("curl", "Authorization: Bearer $BITNEAR_API_KEY")
        assert [hit["metadata"] for hit in ok(server.http.post(url, content=body))["hits"]] == [{"label": 0}] * 3
        assert "max_k is 7" in refusal(server.http.post(url, json={"id": "0", "k": 8}), 422)
        server.http.get("/collections/s3cret?key=s3cret")

        assert server.stop() == 0
        assert "s3cret" not in server.log()
        entries = [json.loads(line) for line in server.log().splitlines()]
    assert [entry["message"] for entry in entries] == ["starting", "ready", *["request"] * 4, "stopped"]
    assert entries[-2].items() >= {"level": "info", "path": "/collections/[key]", "status": 422}.items()


def test_sigterm_finishes_the_request_in_flight_and_closes_the_store(tmp_path):
    with ServerProcess(tmp_path) as server:
        address = server.http.base_url.host, server.http.base_url.port

        def upload():
            yield b"01\ta\n" + b"\n" * 100_000
            eventually(lambda: list((tmp_path / ".scratch").iterdir()))
            server.process.terminate()
            eventually(lambda: not listens(address))
            yield b"02\tb\n"

        assert ok(server.http.post("/collections/c/import?format=fps", content=upload()))["imported"] == 2
        assert server.process.wait(PATIENCE) == 0
    assert not list(tmp_path.rglob("*-wal"))
    with Database(tmp_path) as db:
        assert len(db["c"]) == 2


def test_a_killed_server_has_every_acknowledged_write_and_no_half_batch(tmp_path):
    acknowledged = []

    def write(http):
        with suppress(httpx.TransportError):
            for batch in count():
                ids = [f"{batch}.{row}" for row in range(50)]
                if batch % 2:
                    ok(http.post("/collections/c/vectors", json={"vectors": ["0f"] * 50, "ids": ids}))
                else:
                    ok(http.post("/collections/c/import?format=fps", content="".join(f"f0\t{id}\n" for id in ids)))
                acknowledged.extend(ids)

    with ServerProcess(tmp_path) as server, ThreadPoolExecutor(1) as thread:
        writing = thread.submit(write, server.http)
        eventually(lambda: len(acknowledged) > 1000 or writing.done())
        server.kill()
        writing.result()
    with running(tmp_path) as http:
        stored = [row["id"] for row in ok(http.get("/collections/c/vectors?limit=100000"))["items"]]
        assert not list(http.service.scratch.iterdir())
    assert stored[: len(acknowledged)] == acknowledged
    assert len(stored) - len(acknowledged) in (0, 50)


@pytest.mark.skipif(sys.platform != "linux", reason="limits the files of another process")
def test_an_upload_that_fills_the_disk_is_refused_and_later_ones_work(tmp_path):
    import resource

    with ServerProcess(tmp_path) as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (2**20, 2**20))
        assert "no room" in refusal(
            server.http.post("/collections/c/import", content=bytes(2**21)), 507, "storage_full"
        )
        assert ok(server.http.post("/collections/c/import?format=fps", content="ff\ta\n"))["imported"] == 1


def listens(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0


def test_a_taken_folder_or_port_is_refused_in_one_line(http, tmp_path):
    for options, cause in [
        (["--data", str(http.service.configuration.data), "--port", "0"], "process"),
        (["--data", str(tmp_path), "--port", str(http.base_url.port)], f"port {http.base_url.port}"),
    ]:
        command = [sys.executable, "-m", "bitnear_server", "serve", *options]
        second = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=PATIENCE)
        assert second.returncode == 1
        assert cause in second.stderr.splitlines()[-1]
        assert "Traceback" not in second.stderr


def test_readiness_waits_for_the_kernels_and_early_requests_wait_for_it(tmp_path, monkeypatch, caplog):
    compiled = threading.Event()
    monkeypatch.setattr(Database, "warm_up", lambda _: compiled.wait(PATIENCE))
    caplog.set_level("INFO", "bitnear")

    def probe():
        try:
            url = eventually(lambda: [record.fields["url"] for record in caplog.records if record.msg == "starting"])[0]
            with client(url) as early, ThreadPoolExecutor(1) as thread:
                ok(early.get("/healthz"))
                assert "starting" in refusal(early.get("/readyz"), 503, "unavailable")
                waiting = thread.submit(early.get, "/collections")
                refusal(early.get("/readyz"), 503)
                compiled.set()
                assert ok(waiting.result()) == {"collections": []}
        finally:
            compiled.set()

    with ThreadPoolExecutor(1) as thread:
        probing = thread.submit(probe)
        with running(tmp_path) as http:
            probing.result()
            ok(http.get("/readyz"))


FIRST_QUERIES = """
import sys
import numpy as np
from numba.core import event
sys.path.insert(0, sys.argv[2])
from bitnear import MEASURES
from serving import npy, ok, running

def ask(http):
    for measure in MEASURES:
        scan = {"strategy": "scan", "beta": 1 if measure == "tversky" else 0.3}
        for options in {}, {"k": 2000}, {"max_distance": 0.2}, {"filter": {"n": 1}}, scan:
            ok(http.post("/collections/c/search", json={"id": "1", "measure": measure, **options}))
            ok(http.post("/collections/c/search/batch", **npy(rows[:2], measure=measure, **options)))
    for route, body in [
        ("pairs", {"max_distance": 0.3}),
        ("pairs", {"k": 1, "filter": {"n": 1}}),
        ("clusters", {"method": "butina", "max_distance": 0.3}),
        ("clusters", {"method": "components", "max_distance": 0.3}),
        ("diverse", {"n": 40, "first": list(range(35))}),
        ("evaluate", {"label": "n", "betas": [0.5], "sample": 5}),
        ("features", {"label": "n", "classes": [1], "n": 2}),
    ]:
        assert http.post(f"/collections/c/{route}", json=body).is_success
    ok(http.get("/collections/c/entropy/curves?pairs=10"))
    ok(http.get("/entropy?bits=10"))

rows = np.random.default_rng(0).random((20_000, 70)) < 0.4
with running(sys.argv[1]) as http, event.install_recorder("numba:compiler_lock") as compiler:
    if "c" not in http.service.db:
        ok(http.put("/collections/c", json={"bits": 70}))
        ids = list(range(len(rows)))
        ok(http.post("/collections/c/vectors", **npy(rows, ids=ids, metadata=[{"n": id % 50} for id in ids])))
    ask(http)
assert not compiler.buffer
"""


def test_once_ready_no_first_query_compiles_or_loads_a_kernel(tmp_path, request):
    for _ in "new segments", "mapped segments":
        command = [sys.executable, "-c", FIRST_QUERIES, tmp_path, request.path.parent.parent]
        subprocess.run(command, env=environment(), check=True, timeout=PATIENCE)


def test_options_come_before_variables_and_a_bad_one_is_named(monkeypatch):
    monkeypatch.setenv("BITNEAR_PORT", "81")
    monkeypatch.setenv("BITNEAR_API_KEY", "")
    assert (Configuration.load(port=None).port, Configuration.load(port=82).port, Configuration.load().api_key) == (
        81,
        82,
        None,
    )

    monkeypatch.setenv("BITNEAR_READ_KEY", "from-a-file\n")
    assert Configuration.load().read_key == "from-a-file"
    assert "from-a-file" not in repr(Configuration.load())

    for variable, value in ("BITNEAR_MAX_K", "0"), ("BITNEAR_API_KEY", "two words"), ("BITNEAR_PORT", "tcp://x"):
        with monkeypatch.context() as patch:
            patch.setenv(variable, value)
            with pytest.raises(InvalidInput, match=variable) as error:
                Configuration.load()
        assert "words" not in str(error.value)


def test_the_demo_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(MissingExtra, match=r"bitnear\[sklearn\]"):
        Service(Configuration(data=tmp_path, demo=True))

"""Queues, cancellation and streams, with stand-ins for slow work."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partialmethod

import httpx
import numpy as np
import pytest

from bitnear import Collection, Unavailable
from bitnear_server.calls import Call
from serving import PATIENCE, eventually, hanging_up, ok, refusal, running


def test_work_that_outlasts_the_shutdown_is_cancelled_and_says_so(tmp_path):
    with ThreadPoolExecutor(1) as thread, running(tmp_path, shutdown_seconds=0) as http:
        http.service.db.create("c", 64).upsert(np.arange(100_000, dtype=np.uint64))
        job = {"n": 100_000}
        asked = thread.submit(httpx.post, f"{http.url}/collections/c/diverse", json=job, trust_env=False, timeout=None)
        eventually(lambda: http.service.queues.taken["job"])
    assert "stopping" in refusal(asked.result(), 503)


def test_half_an_upload_writes_nothing(http, eight):
    scratch = http.service.scratch
    with hanging_up(http, f"POST {eight}/import?format=fps", b"01\tx\n" * 20_000, length=10**6):
        eventually(lambda: list(scratch.iterdir()))
    eventually(lambda: not list(scratch.iterdir()))
    assert ok(http.get(eight))["count"] == 3


def test_a_full_queue_refuses_and_holds_up_no_other(tmp_path, monkeypatch):
    release = threading.Event()

    def slow(*_, **__):
        release.wait(PATIENCE)
        yield b"done"

    monkeypatch.setattr(Collection, "export", slow)
    with running(tmp_path, max_queue=6) as http, ThreadPoolExecutor(6) as clients:
        ok(http.put("/collections/c", json={"bits": 8}))
        jobs = [clients.submit(http.get, "/collections/c/export") for _ in range(6)]
        try:
            eventually(lambda: http.service.queues.taken["job"] == 6)
            refused = http.get("/collections/c/export")
            assert "max_queue" in refusal(refused, 503, "unavailable")
            assert refused.headers["retry-after"] == "1"

            ok(http.post("/collections/c/vectors", json={"vectors": ["ff"]}))
            assert len(ok(http.post("/collections/c/search", json={"vector": "ff", "max_distance": 1}))["hits"]) == 1
            assert len(ok(http.post("/collections/c/search/batch", json={"vectors": ["ff"]}))["results"]) == 1
        finally:
            release.set()
        assert [job.result().content for job in jobs] == [b"done"] * 6


def test_concurrent_searches_each_get_their_own_answer(http, eight):
    bodies = [{"vector": f"{n:02x}", "k": n % 4, "measure": ["dice", "hamming"][n % 2]} for n in range(100)]

    def ask(body):
        return http.post(f"{eight}/search", json=body).json()

    with ThreadPoolExecutor(16) as clients:
        assert list(clients.map(ask, bodies)) == list(map(ask, bodies))


def failing_after(size, error):
    def export(*_, **__):
        yield b"x" * size
        raise error

    return export


def test_a_stream_that_fails_early_is_a_problem_document(http, eight, monkeypatch):
    monkeypatch.setattr(Collection, "export", failing_after(10, Unavailable("not now")))
    assert refusal(http.get(f"{eight}/export"), 503) == "not now"


@pytest.mark.parametrize("error", [Unavailable("not now"), RuntimeError("our fault")])
def test_a_stream_that_fails_midway_is_not_taken_for_complete(http, eight, monkeypatch, error):
    monkeypatch.setattr(Collection, "export", failing_after(10**6, error))
    with pytest.raises(httpx.RemoteProtocolError, match="incomplete"):
        http.get(f"{eight}/export")


@pytest.mark.parametrize(("error", "code"), [(Unavailable(), "unavailable"), (RuntimeError(), "internal_error")])
def test_a_broken_stream_can_end_with_its_cause(http, eight, monkeypatch, error, code):
    monkeypatch.setattr(Collection, "export", failing_after(10**6, error))
    monkeypatch.setattr(Call, "stream", partialmethod(Call.stream, last_line=lambda error: error.code))
    received = []
    with http.stream("GET", f"{eight}/export") as response, pytest.raises(httpx.RemoteProtocolError):
        received.extend(response.iter_text())
    assert "".join(received) == "x" * 10**6 + code


@pytest.mark.parametrize("pieces", [[], ["ü,", "b\n"] * 50_000], ids=["empty", "long"])
def test_a_stream_arrives_whole(http, eight, monkeypatch, pieces):
    monkeypatch.setattr(Collection, "export", lambda *_, **__: iter(pieces))
    assert http.get(f"{eight}/export").raise_for_status().content.decode() == "".join(pieces)


@pytest.mark.parametrize("leaves", [True, False], ids=["leaves", "stalls"])
def test_a_stream_is_closed_when_its_client_stops_reading(http, eight, monkeypatch, leaves):
    steps = []

    def endless(*_, **__):
        try:
            steps.append(None)
            while True:
                yield bytes(2**20)
        finally:
            steps.append(None)

    monkeypatch.setattr(Collection, "export", endless)
    monkeypatch.setattr("bitnear_server.wire.STALL_SECONDS", PATIENCE if leaves else 0.1)
    with hanging_up(http, f"GET {eight}/export"):
        eventually(lambda: len(steps) == (1 if leaves else 2))
    eventually(lambda: len(steps) == 2)

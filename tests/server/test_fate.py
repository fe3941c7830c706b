"""Work is admitted by its size, long replies are streamed, and no collection waits for another."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from copy import copy

import numpy as np
import pytest

from bitnear import Collection
from bitnear.store import view
from bitnear.store.handle import Handle
from bitnear_server.queues import TURNS, Budget
from bitnear_server.replies import reply
from serving import PATIENCE, eventually, hanging_up, npy, ok, refusal, running

ROWS = np.random.default_rng(0).integers(256, size=(3000, 2), dtype=np.uint8)


def small_requests_work(http):
    ok(http.get("/healthz"))
    ok(http.post("/collections/other/vectors", json={"vectors": ["ff"], "ids": ["a"]}))
    ok(http.get("/collections/other/vectors/a"))
    ok(http.get("/collections/other/vectors"))
    ok(http.post("/collections/other/search/batch", json={"vectors": ["ff"]}))
    assert http.get("/collections/other/snapshot").is_success


@pytest.mark.parametrize(
    ("method", "kind", "route", "body"),
    [
        ("upsert", "write", "vectors", {"vectors": ["ff"]}),
        ("diverse", "job", "diverse", {"n": 1}),
        ("classify", "batch", "classify", {"vectors": ["ff"], "label": "n"}),
    ],
)
def test_a_collection_whose_every_turn_is_taken_holds_up_no_other(http, eight, monkeypatch, method, kind, route, body):
    http.service.db.create("other", 8)
    release, real, many = threading.Event(), getattr(Collection, method), TURNS[kind] + 3

    def held(collection, *arguments, **options):
        assert collection.name == "other" or release.wait(PATIENCE)
        return real(collection, *arguments, **options)

    monkeypatch.setattr(Collection, method, held)
    with ThreadPoolExecutor(many) as clients:
        waiting = [clients.submit(http.post, f"{eight}/{route}", json=body) for _ in range(many)]
        try:
            eventually(lambda: http.service.queues.taken[kind] == many)
            small_requests_work(http)
            ok(http.get(f"{eight}/vectors/a"))
        finally:
            release.set()
        assert all(future.result().is_success for future in waiting)


def test_clients_that_read_slowly_hold_no_turn(http):
    http.service.db.create("other", 8)
    http.service.db.create("big", 16).upsert(ROWS[:40], None, [{"text": "x" * 900_000}] * 40)
    with ExitStack() as clients:
        for _ in range(TURNS["job"] + 1):
            clients.enter_context(hanging_up(http, "GET /collections/big/export"))
        eventually(lambda: http.service.queues.work._large[1].users == TURNS["job"] + 1)
        assert http.get("/collections/big/snapshot").is_success
        small_requests_work(http)


def test_a_collection_that_is_being_opened_blocks_no_other(http, eight, monkeypatch):
    db, begun, release, load = http.service.db, threading.Event(), threading.Event(), Handle._load
    db.create("other", 8)
    db["eight"]._handle.release()

    def held(*arguments):
        begun.set()
        assert release.wait(PATIENCE)
        return load(*arguments)

    monkeypatch.setattr(Handle, "_load", held)
    with ThreadPoolExecutor(1) as client:
        waiting = client.submit(http.get, eight)
        assert begun.wait(PATIENCE)
        try:
            small_requests_work(http)
        finally:
            release.set()
        assert ok(waiting.result())["count"] == 3


def test_what_would_not_fit_is_refused_before_it_is_made(tmp_path, monkeypatch):
    with running(tmp_path, max_body_memory=3_000_000, max_work_memory=5_000_000) as http:
        ok(http.put("/collections/c", json={"bits": 65_536}))
        for route in ("vectors", "search/batch"):
            many = {"vectors": [{"ones": []}] * 1000}
            assert "max_work_memory" in refusal(http.post(f"/collections/c/{route}", json=many), 422, "limit_exceeded")
        monkeypatch.setattr("bitnear_server.bodies.parse_json", None)
        for request in ({"json": {"filter": {"n": {"$in": [[]] * 30_000}}}}, npy(np.zeros(50_000, np.uint64))):
            assert "max_body_memory" in refusal(http.post("/collections/c/search/batch", **request), 413)


def test_a_budget_admits_what_fits_and_forgets_who_leaves():
    async def scenario(strict):
        budget, admitted, ends = Budget(10, strict=strict), [], {name: asyncio.Event() for name in "abcd"}

        async def take(name, amount):
            async with budget.take(amount):
                admitted.append(name)
                await ends[name].wait()

        tasks = [asyncio.create_task(take(*taker)) for taker in zip("abcd", (6, 6, 3, 10), strict=True)]
        await asyncio.sleep(0.01)
        first = "".join(admitted)
        tasks[1].cancel()
        for end in ends.values():
            end.set()
        await asyncio.wait(tasks)
        return first, "".join(admitted), budget.users

    assert asyncio.run(scenario(False)) == ("ac", "acd", 0)
    assert asyncio.run(scenario(True)) == ("a", "acd", 0)


@pytest.mark.parametrize("piece_bytes", [50, 3000, 1 << 20])
def test_streamed_answers_are_those_of_the_library(http, monkeypatch, piece_bytes):
    monkeypatch.setattr(view, "PIECE_BYTES", piece_bytes)
    collection = http.service.db.create("c", 16, "hamming")
    ids = [f'{n}"\\\n,é' for n in range(len(ROWS))]
    for part in (slice(2500), slice(2500, None)):
        collection.upsert(
            ROWS[part], ids[part], [{"n": n, "t": ["}", n / 3]} if n % 3 else None for n in range(3000)][part]
        )
    collection.set_metadata(ids[7], {"edited": True})
    queries = [row.tobytes().hex() for row in [ROWS[7], *(ROWS[:40] ^ 1)]]

    def same(response, result):
        assert ok(response) == json.loads(reply(copy(result)).body)

    for options in ({"k": 700}, {"max_distance": 0}, {"k": 300, "measure": "dice"}, {"k": 300, "filter": {"n": -1}}):
        same(
            http.post("/collections/c/search", json={"vector": queries[0], **options}),
            collection.search(queries[0], **options),
        )
        for some in (queries, queries[::-1][:5], []):
            batch = http.post("/collections/c/search/batch", json={"vectors": some, **options})
            same(batch, collection.search_batch(some, **options))
    for limit, cursor in ((1000, None), (5, "2998"), (5, "9999")):
        same(http.get(f"/collections/c/vectors?limit={limit}&cursor={cursor or 0}"), collection.page(cursor, limit))


def test_nothing_parses_metadata_that_it_does_not_return(http, monkeypatch):
    http.service.db.create("c", 16).upsert(ROWS, None, [{"n": 1}] * len(ROWS))
    monkeypatch.setattr(view, "parse_records", None)
    assert http.post("/collections/c/pairs", json={"max_distance": 0}).text.count("\n") > 10
    assert http.post("/collections/c/clusters", json={"max_distance": 0, "method": "butina"}).text.count("\n") == 3000
    assert len(http.get("/collections/c/export?format=npy").content) > ROWS.nbytes


def test_searches_that_wait_together_go_through_the_kernel_together(http, monkeypatch):
    collection, sizes = http.service.db.create("c", 16), []
    collection.upsert(ROWS)
    calls = [{"vector": row.tobytes().hex(), "k": 3} for row in ROWS[:5]]
    calls += [
        {"vector": "0000", "k": 2},
        {"vector": "bad", "k": 3},
        {"vector": "0000", "k": 999},
        {"vector": "0000", "k": 0},
    ]
    expected = [collection.search(**call).hits for call in calls[:6]]
    corpus = type(collection.view().whole)
    search = corpus.search
    monkeypatch.setattr(
        corpus, "search", lambda self, queries, *rest: sizes.append(len(queries)) or search(self, queries, *rest)
    )
    *found, bad, long, refused = collection.search_together(calls)
    assert ([result.hits for result in found], sizes) == (expected, [5, 1])
    assert ("hex" in str(bad), long, "k must" in str(refused)) == (True, None, True)


def test_a_read_only_service_follows_the_writer(http, eight):
    with running(http.service.db.path, read_only=True) as reader:
        assert ok(reader.get(eight))["count"] == 3
        ok(http.post(f"{eight}/vectors", json={"vectors": ["01"], "ids": ["new"]}))
        assert ok(reader.post(f"{eight}/search", json={"vector": "01", "k": 1}))["hits"][0]["id"] == "new"
        assert "only read" in refusal(reader.delete(eight), 403)
        assert reader.get(f"{eight}/snapshot").is_success

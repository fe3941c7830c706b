"""Real work stops when its client goes away. Each test holds it at its first step until the service has noticed."""

import json
import threading

import numpy as np
import pytest

from bitnear.search.corpus import Corpus
from bitnear.store import records, view
from bitnear.store.write import Write
from bitnear_server.calls import Call
from serving import PATIENCE, eventually, hanging_up

ROWS = np.random.default_rng(0).integers(256, size=(60_000, 8), dtype=np.uint8)
QUERY = "ff00ff00ff00ff00"


@pytest.fixture
def many(http):
    collection = http.service.db.create("many", 64)
    collection.upsert(ROWS, range(len(ROWS)), [{"n": n} for n in range(len(ROWS))])
    return collection


@pytest.fixture
def steps_taken(http, many, monkeypatch):
    """Send a request, leave during the first call of a step, and count the calls of that step."""
    begun, noticed, calls, watch = threading.Event(), threading.Event(), [], Call._watch

    async def watching(call):
        await watch(call)
        noticed.set()

    def steps_taken(owner, name, request_line, body):
        step = getattr(owner, name)

        def held(*arguments, **options):
            calls.append(name)
            begun.set()
            assert noticed.wait(PATIENCE)
            return step(*arguments, **options)

        monkeypatch.setattr(owner, name, held)
        monkeypatch.setattr(Call, "_watch", watching)
        with hanging_up(http, request_line, body if isinstance(body, bytes) else json.dumps(body).encode()):
            assert begun.wait(PATIENCE)
        eventually(lambda: not any(http.service.queues.taken.values()))
        return len(calls)

    return steps_taken


def test_a_search_stops_reading_metadata_for_its_filter(steps_taken):
    body = {"vector": QUERY, "filter": {"n": 5}}
    assert steps_taken(records, "parse_records", "POST /collections/many/search", body) == 2  # of 59


def test_a_search_stops_writing_its_hits(steps_taken):
    body = {"vector": QUERY, "k": len(ROWS)}
    assert steps_taken(view, "weave", "POST /collections/many/search", body) == 1  # of 4


@pytest.mark.parametrize(
    ("route", "body"),
    [("search/batch", {"vectors": [QUERY] * 20_000}), ("clusters", {"method": "components", "max_distance": 0})],
)
def test_a_batch_or_a_job_stops_after_the_blocks_under_way(steps_taken, monkeypatch, route, body):
    monkeypatch.setattr("bitnear.search.pool.cpu_count", lambda: 2)
    assert steps_taken(Corpus, "traverse", f"POST /collections/many/{route}", body) <= 3


def test_a_restore_stops_and_makes_nothing(http, many, steps_taken, tmp_path):
    many.snapshot(path := tmp_path / "snapshot")
    assert steps_taken(Write, "insert", "PUT /collections/copy/snapshot", path.read_bytes()) == 1
    assert "copy" not in http.service.db


def test_an_import_stops_and_makes_nothing(http, many, steps_taken):
    assert steps_taken(Write, "insert", "POST /collections/copy/import", b"".join(many.export("npy"))) == 1
    assert "copy" not in http.service.db


def test_an_evaluation_stops_after_its_first_setting(steps_taken):
    assert steps_taken(Corpus, "search", "POST /collections/many/evaluate", {"label": "n", "sample": 5}) == 1

"""What the job routes put on the wire, and how their streams end."""

import json
import threading

import httpx
import numpy as np
import pytest

from bitnear import LimitExceeded, Limits, Unavailable
from bitnear.search.join import Join
from bitnear_client import Client
from serving import eventually, ok, refusal, running


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    with running(tmp_path_factory.mktemp("data"), limits=Limits(max_pairs=10**9)) as http:
        http.service.db.create("three", 8).upsert(["ff", "01", "fe"], ["=a", "b", "c,d"])
        http.service.db.create("same", 64).upsert(np.ones((40_000, 64), bool))
        yield http


@pytest.mark.parametrize(
    ("route", "body", "lines", "text"),
    [
        ("pairs", {"max_distance": 0.2}, [("=a", "c,d", 0.125, 0.875)], 'left,right,distance\n\'=a,"c,d",0.125\n'),
        ("pairs", {"max_distance": 0}, [], "left,right,distance\n"),
        (
            "clusters",
            {"method": "components", "max_distance": 0.2},
            [("=a", 0, "=a"), ("b", 1, "b"), ("c,d", 0, "=a")],
            "id,cluster,centre\n'=a,0,'=a\nb,1,b\n\"c,d\",0,'=a\n",
        ),
        (
            "diverse",
            {"n": 2, "first": ["=a"], "strategy": "scan"},
            [("=a", None), ("b", 0.875)],
            "id,distance\n'=a,\nb,0.875\n",
        ),
    ],
)
def test_json_lines_and_csv(http, route, body, lines, text):
    reply = http.post(f"/collections/three/{route}?format=csv", json=body)
    assert (reply.headers["content-type"].partition(";")[0], reply.text) == ("text/csv", text)
    fields = text.partition("\n")[0].split(",") + ["similarity"] * (route == "pairs")
    reply = http.post(f"/collections/three/{route}", json=body)
    assert list(map(json.loads, reply.text.splitlines())) == [dict(zip(fields, line, strict=True)) for line in lines]


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_a_refusal_is_a_problem_document(http, format):
    def post(route, **body):
        return http.post(f"/collections/same/{route}?format={format}", json=body)

    assert "about 800,000,000 pairs" in refusal(post("pairs", max_distance=0, max_pairs=5), 422, "limit_exceeded")
    assert "max_pairs is 1,000,000,000" in refusal(post("pairs", k=30_000, max_pairs=10**12), 422, "limit_exceeded")
    assert "nowhere" in refusal(post("pairs", k=1, other="nowhere"), 404)
    assert "method is missing" in refusal(post("clusters", max_distance=0), 422)


@pytest.fixture
def failing(monkeypatch):
    """Make jobs raise an error after their first pairs."""

    def fail_with(error):
        def walk(*arguments, whole=Join._walk):
            yield next(whole(*arguments)).where(slice(20_000))
            raise error

        monkeypatch.setattr(Join, "_walk", walk)

    return fail_with


@pytest.mark.parametrize(("format", "last"), [("jsonl", b'{"error":{'), ("csv", b"error,422,limit_exceeded,too many")])
def test_a_late_failure_names_its_cause_and_breaks_the_connection(http, failing, format, last):
    failing(LimitExceeded("too many"))
    received = []
    with http.stream("POST", f"/collections/same/pairs?format={format}", json={"max_distance": 0}) as reply:
        assert reply.status_code == 200
        with pytest.raises(httpx.TransportError):
            received.extend(reply.iter_bytes())
    assert b"".join(received).splitlines()[-1].startswith(last)


@pytest.mark.parametrize(("error", "raised"), [(LimitExceeded("many"), LimitExceeded), (MemoryError(), Unavailable)])
def test_the_client_raises_a_late_failure(http, failing, error, raised):
    failing(error)
    with Client(http.url) as client:
        pairs = client["same"].pairs(0)
        with pytest.raises(raised):
            list(pairs)


def test_searches_go_on_beside_a_job_which_ends_when_its_reader_leaves(http, monkeypatch):
    ended = threading.Event()

    def walk(*arguments, whole=Join._walk):
        try:
            yield from whole(*arguments)
        finally:
            ended.set()

    monkeypatch.setattr(Join, "_walk", walk)
    with Client(http.url) as client:
        pairs = client["same"].pairs(0)
        assert next(pairs).distance == 0
        found = ok(http.post("/collections/same/search/batch", json={"vectors": ["ff" * 8] * 300}))
        assert len(found["results"]) == 300
        assert not ended.is_set()
        del pairs
        eventually(lambda: ended.is_set() and http.service.queues.taken["job"] == 0)

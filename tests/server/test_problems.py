"""Bad requests get a problem document that names the field and the cause, and change nothing."""

import gzip
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import pytest

from bitnear import Collection, Limits
from serving import npy, ok, refusal, running

BAD_OPTIONS = [
    ({"kk": 1}, "kk is not a known field"),
    ({"k": "3"}, "k: Input should be a valid integer"),
    ({"k": True}, "k: Input should be a valid integer"),
    ({"k": 2.5}, "k: Input should be a valid integer"),
    ({"k": 0}, "k must be"),
    ({"k": 10**30}, "k "),
    ({"beta": 1.5}, "beta must be a number from 0 to 1"),
    ({"beta": True}, "beta: "),
    ({"measure": "euclid"}, "measure 'euclid' is unknown"),
    ({"measure": "hamming", "min_similarity": 0.5}, "min_similarity does not apply"),
    ({"max_distance": 7}, "hamming"),
    ({"measure": "tversky", "weights": [1, "2"]}, "weights[1]: "),
    ({"strategy": "fast"}, "strategy: "),
    ({"filter": []}, "filter must be a JSON object"),
    ({"filter": {"n": {"$near": 1}}}, "$near"),
]


@pytest.mark.parametrize(("options", "cause"), BAD_OPTIONS)
def test_bad_options_read_the_same_on_both_search_routes(http, eight, options, cause):
    detail = refusal(http.post(f"{eight}/search", json={"vector": "ff", **options}), 422)
    assert cause in detail
    assert refusal(http.post(f"{eight}/search/batch", json={"vectors": ["ff"], **options}), 422) == detail


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("search", {}, "vector"),
        ("search", [], "body must be a JSON object"),
        ("search", {"vector": "ff", "id": "a"}, "id"),
        ("search", {"vector": "fg"}, "vector must be 2 hex digits"),
        ("search", {"id": True}, "id"),
        ("search/batch", {}, "vectors is missing"),
        ("search/batch", [], "body must be a JSON object"),
        ("search/batch", {"vectors": None}, "vectors must be a list"),
        ("search/batch", {"vectors": ["ff", "ffff"]}, "vectors[1]"),
        ("vectors", {}, "items"),
        ("vectors", {"items": [], "ids": []}, "items"),
        ("vectors", {"items": [{"vector": "01"}, {"id": "x"}]}, "items[1].vector is missing"),
        ("vectors", {"items": [{"vector": "01", "payload": {}}]}, "items[0].payload is not a known field"),
        ("vectors", {"items": [{"vector": "01", "id": 1.5}]}, "id"),
        ("vectors", {"items": [{"vector": "01", "id": "x"}, {"vector": "02", "id": "x"}]}, "'x'"),
        ("vectors", dict.fromkeys("abcdefgh"), "and 3 more"),
        ("vectors/delete", {"ids": "abc"}, "ids: "),
        ("vectors/delete", {"ids": ["a"], "filtre": {}}, "filtre"),
    ],
)
def test_bad_bodies(http, eight, route, body, cause):
    assert cause in refusal(http.post(f"{eight}/{route}", json=body), 422, "invalid_input")
    assert ok(http.get(eight))["count"] == 3


@pytest.mark.parametrize("route", ["search", "vectors"])
@pytest.mark.parametrize("text", [b'{"k": 1', b'{"beta": NaN}', b"\xff", b'{"id": "\\ud800"}', b"[" * 100_000])
def test_malformed_json(http, eight, route, text):
    assert "not valid JSON" in refusal(http.post(f"{eight}/{route}", content=text), 400, "malformed_body")


@pytest.mark.parametrize("number", ["1e999", str(2**70), "-" + str(2**63 + 1)])
def test_a_number_in_metadata_is_kept_exactly_or_refused(http, eight, number):
    written = http.patch(f"{eight}/vectors/a", content=f'{{"metadata": {{"n": {number}}}}}')
    expected = int(number) if written.is_success else 1
    assert written.status_code in (200, 422)
    assert repr(ok(http.get(f"{eight}/vectors/a"))["metadata"]["n"]) == repr(expected)


def test_bad_binary_bodies(http, eight):
    good = npy(np.zeros((2, 1), np.uint8))

    def send(content, **params):
        return http.post(f"{eight}/search/batch", content=content, headers=good["headers"], params=params)

    pickled = npy(np.array([{}], object))["content"]
    boastful = good["content"].replace(b"(2, 1), }" + b" " * 12, b"(2000000000000, 1), }")
    negative = good["content"].replace(b"(2, 1), } ", b"(-1, 1), }")
    for content in b"", b"text", good["content"][:-1], good["content"].replace(b"}", b" "), pickled, boastful, negative:
        assert ".npy" in refusal(send(content), 400)
    assert "options" in refusal(send(good["content"], options="{"), 400)
    assert "options must be a JSON object" in refusal(send(good["content"], options="[]"), 422)
    assert "k is given twice" in refusal(send(good["content"] + b'{"k": 1}', options='{"k": 2}'), 422)
    assert "float64" in refusal(send(npy(np.full((2, 8), 0.5))["content"]), 422)


def test_bad_query_parameters(http, eight):
    assert "k is not a known query parameter" in refusal(http.post(f"{eight}/search?k=1", json={"id": "a"}), 422)
    assert "options" in refusal(http.post(f"{eight}/search/batch?options=1", json={"vectors": []}), 422)
    assert "takes cursor, limit, filter" in refusal(http.get(f"{eight}/vectors?offset=1"), 422)
    assert "limit is given 2 times" in refusal(http.get(f"{eight}/vectors?limit=1&limit=2"), 422)
    assert "limit: " in refusal(http.get(f"{eight}/vectors?limit=some"), 422)
    assert "filter" in refusal(http.get(f"{eight}/vectors?filter=n"), 400)
    assert "format" in refusal(http.get(f"{eight}/export?format=xls"), 422)
    assert "max_bytes" in refusal(http.post(f"{eight}/import?max_bytes=1"), 422)


def test_unknown_paths_and_methods(http, eight):
    assert "/nothing" in refusal(http.get("/nothing"), 404, "not_found")
    assert "nothing" in refusal(http.post("/collections/nothing/search", json={"vector": "ff"}), 404, "not_found")
    assert "nothing" in refusal(http.post(f"{eight}/search", json={"id": "nothing"}), 404, "not_found")
    response = http.post(eight)
    assert "not POST" in refusal(response, 405, "method_not_allowed")
    assert response.headers["allow"] == "DELETE, GET, PATCH, PUT"


@pytest.mark.parametrize("name", ["%2E%2E", "..%2Fout", "..%5Cout", "a%00", "a%0A", ".scratch", "x" * 300])
def test_a_name_cannot_leave_the_data_folder(http, name):
    folder = http.service.configuration.data
    before = set(folder.parent.iterdir()), set(folder.iterdir())
    assert http.put(f"/collections/{name}", json={"bits": 8}).status_code in (404, 422)
    assert http.post(f"/collections/{name}/import?format=fps", content="ff\ta\n").status_code in (404, 422)
    assert http.delete(f"/collections/{name}").status_code in (404, 422)
    assert (set(folder.parent.iterdir()), set(folder.iterdir())) == before


def test_a_name_cannot_reach_another_route(http, eight):
    refusal(http.delete(f"{eight}%2Fvectors%2Fa"), 404)
    assert ok(http.get(eight))["count"] == 3


def test_a_message_does_not_echo_a_huge_input(http, eight):
    assert len(refusal(http.post(f"{eight}/search", json={"vector": "ff", "measure": "x" * 10**6}), 422)) < 2100


@pytest.mark.parametrize(("method", "route"), [("try_search", "search"), ("json", "search/batch")])
def test_our_own_fault_is_logged_and_not_shown(http, eight, monkeypatch, caplog, method, route):
    def broken(*_, **__):
        raise RuntimeError("a secret path")

    monkeypatch.setattr(Collection, method, broken)
    body = {"vector": "ff"} if route == "search" else {"vectors": ["ff"]}
    assert "secret" not in refusal(http.post(f"{eight}/{route}", json=body), 500, "internal_error")
    assert "a secret path" in caplog.text


def test_limits(tmp_path):
    limits = Limits(max_k=5, max_hits=8, max_batch=4, max_filter_depth=2, max_metadata_bytes=20)
    with running(tmp_path, max_body_bytes=300, max_upload_bytes=1000, limits=limits) as http:
        ok(http.post("/collections/c/import?format=fps", content="".join(f"ff\t{row}\n" for row in range(9))))

        for route, body, limit in [
            ("search", {"vector": "ff", "k": 6}, "max_k"),
            ("search", {"vector": "ff", "max_distance": 1}, "8 hits"),
            ("search", {"vector": "ff", "k": 1, "filter": {"$not": {"$not": {"$not": {"n": 1}}}}}, "max_filter_depth"),
            ("search/batch", {"vectors": ["ff"] * 5, "k": 1}, "max_batch"),
            ("vectors", {"items": [{"vector": "ff", "metadata": {"n": "x" * 20}}]}, "max_metadata_bytes"),
        ]:
            assert limit in refusal(http.post(f"/collections/c/{route}", json=body), 422, "limit_exceeded")

        for route, limit in ("search", "max_body_bytes"), ("vectors", "max_body_bytes"), ("import", "max_upload_bytes"):
            for content in b" " * 1001, iter([b" " * 200] * 6):
                assert limit in refusal(http.post(f"/collections/c/{route}", content=content), 413, "body_too_large")

        swollen = gzip.compress("".join(f"ff\t{row}\n" for row in range(200)).encode())
        assert "1,000" in refusal(http.post("/collections/c/import?format=fps", content=swollen), 422, "limit_exceeded")
        assert ok(http.get("/collections/c"))["count"] == 9
        assert not list(http.service.scratch.iterdir())


@pytest.mark.parametrize("padding", [0, 2**20])
@pytest.mark.parametrize(
    ("item", "status", "cause"),
    [
        ('{"vector": "ff", "colour": 1}', 422, "items[0].colour is not a known field"),
        ('{"id": 1}', 422, "items[0].vector is missing"),
        ('"ff"', 422, "items[0] must be a JSON object"),
        ('{"vector": "ff", "metadata": {"n": NaN}}', 400, "the body is not valid JSON"),
        ('{"vector": "ff"', 400, "the body is not valid JSON"),
        pytest.param("[" * 100_000, 400, "the body is not valid JSON", id="deep"),
    ],
)
def test_a_large_body_is_refused_as_a_small_one_is(http, eight, padding, item, status, cause):
    assert cause in refusal(http.post(f"{eight}/vectors", content=" " * padding + f'{{"items": [{item}]}}'), status)


def test_a_large_body_keeps_its_integers_and_no_half_characters(http, eight):
    def write(fields):
        return http.post(f"{eight}/vectors", content=" " * 2**20 + f'{{"items": [{{"vector": "ff", {fields}}}]}}')

    assert write(f'"id": {2**70}').json() == {"ids": [str(2**70)]}
    for fields in r'"id": "\ud800"', r'"metadata": {"\ud800": 1}', r'"\ud800": 1':
        assert "lone surrogate" in refusal(write(fields), 400)


@pytest.mark.parametrize(
    ("target", "status", "cause"),
    [
        ("new/import?format=xlsx", 422, "`format` must be"),
        ("new/import?vector_form=octal", 422, "`vector_form` must be"),
        ("new/import?fingerprint=ecfp", 422, "`fingerprint` must be"),
        ("new/import?measure=euclid", 422, "'euclid' is unknown"),
        ("new/import?bits=0", 422, "bits must be"),
        ("no%20space/import", 422, "name"),
        ("eight/import?bits=16", 409, "exists with bits 8"),
    ],
)
def test_an_imports_options_are_refused_before_its_file_is_sent(http, eight, target, status, cause):
    with closing(HTTPConnection(http.base_url.host, http.base_url.port, timeout=30)) as connection:
        connection.request("POST", f"/collections/{target}", headers={"Content-Length": "1000"})
        response = connection.getresponse()
        assert (response.status, cause in response.read().decode()) == (status, True)

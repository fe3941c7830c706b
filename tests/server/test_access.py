"""Keys, and the rules that stand in for them on loopback."""

import re

import pytest

from bitnear import InvalidInput
from bitnear_server.access import Gate
from bitnear_server.configuration import Configuration
from bitnear_server.problems import Unauthorized
from serving import client, ok, refusal, running

OPEN = {"/", "/healthz", "/readyz"}
WRITES = {
    "compact_collection",
    "mend_collection",
    "create_collection",
    "configure_collection",
    "drop_collection",
    "upsert_vectors",
    "add_unless_near",
    "delete_vectors",
    "set_metadata",
    "delete_vector",
    "import_file",
    "restore_snapshot",
}


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    with running(tmp_path_factory.mktemp("locked"), api_key="may-write", read_key="may-read") as http:
        yield http


def operations(http):
    for path, methods in ok(http.get("/openapi.json"))["paths"].items():
        for method, operation in methods.items():
            yield method, re.sub(r"\{\w+\}", "x", path), operation["operationId"]


@pytest.mark.parametrize("authorization", [None, "", "Bearer", "Bearer may-writ", "Basic may-write", b"Bearer \xff"])
def test_every_route_needs_the_key(locked, authorization):
    headers = {} if authorization is None else {"Authorization": authorization}
    with client(locked.url) as stranger:
        for method, path, _ in operations(stranger):
            response = stranger.request(method, path, headers=headers)
            if path in OPEN:
                assert response.is_success
            else:
                refusal(response, 401, "unauthorized")
                assert response.headers["www-authenticate"] == "Bearer"


def test_the_read_key_only_reads(locked):
    with client(locked.url, "may-read") as reader:
        statuses = {name: reader.request(method, path).status_code for method, path, name in operations(reader)}
        assert {name for name, status in statuses.items() if status in (401, 403)} == WRITES
        ok(locked.put("/collections/c", json={"bits": 8}))
        assert ok(reader.post("/collections/c/search", json={"vector": "ff"}))["hits"] == []


def test_with_a_key_any_host_name_will_do(locked):
    ok(locked.get("/collections", headers={"Host": "search.example", "Origin": "https://search.example"}))


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "evil.example"},
        {"Host": "localhost.evil.example:8000"},
        {"Host": "127.0.0.1.evil.example"},
        {"Host": "evil.example", "Origin": "http://evil.example"},
        {"Host": ""},
        {"Origin": "http://evil.example"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_without_a_key_web_pages_are_refused(http, eight, headers):
    assert next(iter(headers)) in refusal(http.post(f"{eight}/search", json={"id": "a"}, headers=headers), 403)
    refusal(http.delete(eight, headers=headers), 403, "forbidden")


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:9", "127.0.0.1:8000", "[::1]:8000"])
def test_our_own_pages_are_let_in(http, host):
    ok(http.get("/collections", headers={"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}))


def test_another_site_may_link_to_the_docs(http):
    assert http.get("/docs", headers={"Sec-Fetch-Site": "cross-site"}).is_success


@pytest.mark.parametrize("settings", [{"host": "0.0.0.0"}, {"host": "::"}, {"host": "a.example"}, {"read_key": "r"}])
def test_a_key_is_made_and_kept_where_one_is_needed(tmp_path, settings):
    gate = Gate(Configuration(data=tmp_path / "new", **settings))  # listens nowhere
    key = gate.key_file.read_text()
    assert len(key) >= 32
    assert gate.key_file.stat().st_mode & 0o777 == 0o600

    again = Gate(Configuration(data=tmp_path / "new", **settings))
    assert again.admit({"path": "/collections", "headers": [(b"authorization", f"bearer {key}".encode())]})
    with pytest.raises(Unauthorized):
        again.admit({"path": "/collections", "headers": [(b"host", b"localhost")]})


def test_the_two_keys_must_differ(tmp_path):
    with pytest.raises(InvalidInput, match="BITNEAR_READ_KEY"):
        Gate(Configuration(data=tmp_path, api_key="same", read_key="same"))

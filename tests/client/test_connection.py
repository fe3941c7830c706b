"""What only a client meets: keys, limits on bodies, and servers that fail."""

import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from bitnear import BitnearError, InvalidInput, LimitExceeded, Unavailable
from bitnear_client import Client, RemoteCollection
from serving import running


@contextmanager
def answering(reply):
    """A client of a server that gives these bytes to every request, and hangs up."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(reply)

    with HTTPServer(("127.0.0.1", 0), Handler) as server, Client(f"127.0.0.1:{server.server_port}") as client:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield client
        finally:
            server.shutdown()
            thread.join()


def test_keys_limits_and_a_server_that_has_stopped(tmp_path):
    with running(tmp_path / "data", api_key="secret", max_body_bytes=10_000, max_upload_bytes=10_000) as http:
        with Client(http.url, api_key="wrong") as client, pytest.raises(BitnearError, match="key") as refusal:
            client.names()
        assert refusal.value.code == "unauthorized"
        (tmp_path / "large.fps").write_text("ff\ta\n" * 1_000_000)
        with Client(f"{http.url}/", api_key="secret\n") as client:
            with pytest.raises(LimitExceeded, match="max_body_bytes"):
                client.create("a", bits=8).upsert(np.zeros((5_000_000, 1), np.uint8))
            with pytest.raises(LimitExceeded, match="max_upload_bytes"):
                client.import_file("a", tmp_path / "large.fps")
            assert len(client["a"]) == 0
        with pytest.raises(Unavailable, match="closed"):
            client.names()
    with Client(http.url) as client, pytest.raises(Unavailable, match="cannot reach"):
        client.names()


def test_a_download_that_breaks_off_replaces_nothing(tmp_path):
    (path := tmp_path / "a.csv").write_text("old")
    with (
        answering(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nid,\r\n") as client,
        pytest.raises(Unavailable, match="no whole answer"),
    ):
        RemoteCollection(client._connection, "a").export_file(path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize(
    ("status", "kind", "message"), [("502 Bad Gateway", Unavailable, "502"), ("200 OK", BitnearError, "JSON")]
)
def test_replies_of_other_servers(status, kind, message):
    with answering(f"HTTP/1.0 {status}\r\n\r\n<html>".encode()) as client, pytest.raises(kind, match=message):
        client.names()


@pytest.mark.parametrize(("url", "key"), [("", None), ("ftp://localhost", None), ("localhost", "two words")])
def test_a_bad_address_or_key_is_refused_without_showing_the_key(url, key):
    with pytest.raises(InvalidInput) as refusal:
        Client(url, key)
    assert "two words" not in str(refusal.value)


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [("bitnear_client", "numba fastapi rdkit"), ("bitnear_server.cli", "numpy numba fastapi httpx pydantic rich")],
)
def test_imports_stay_light(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not set(unwanted.split()) & set(loaded)


def test_a_local_server_is_never_reached_through_a_proxy(tmp_path, monkeypatch):
    with running(tmp_path / "server") as http, running(tmp_path / "proxy", api_key="another") as proxy:
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url)
        with Client(http.url) as client:
            assert client.names() == []


@pytest.mark.parametrize(
    ("proxy", "error"), [("socks5://127.0.0.1:1", "SOCKS"), ("gopher://me:secret@127.0.0.1", "not valid")]
)
def test_a_proxy_that_cannot_be_used_is_named(monkeypatch, proxy, error):
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setenv("all_proxy", proxy)
    with pytest.raises(BitnearError, match=error) as raised:
        Client("http://127.0.0.2:1")  # nothing is sent
    assert "secret" not in str(raised.value)

"""Clients that offer another protocol, fall silent, or come through a proxy's prefix."""

import re
import socket

import httpx
import pytest

from serving import eventually, hanging_up, ok, running

OFFER = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABkAAQCAAAAAAIAAAAA"}


def test_an_offer_of_http_2_loses_no_body(http, eight):
    assert ok(http.patch(eight, json={"measure": "dice"}, headers=OFFER))["measure"] == "dice"
    lines = [b"%02x\t%d\n" % (n % 256, n) for n in range(30_000)]
    for name, content in (("whole", b"".join(lines)), ("chunked", iter([b"".join(lines[:9]), b"".join(lines[9:])]))):
        assert (
            ok(http.post(f"/collections/{name}/import?format=fps", content=content, headers=OFFER))["imported"]
            == 30_000
        )
    assert ok(http.get(eight, headers=OFFER))["count"] == 3


def test_a_body_in_the_same_packet_as_the_offer(http, eight):
    body = b'{"ids": ["a"]}'
    head = f"POST {eight}/vectors/delete HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n"
    with socket.create_connection((http.base_url.host, http.base_url.port)) as connection:
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        assert connection.recv(100).startswith(b"HTTP/1.1 200")
    assert ok(http.get(eight))["count"] == 2


@pytest.mark.parametrize(
    "sent",
    [b"", b"GET /heal", b"POST /collections/c/import HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nab"],
)
def test_a_silent_client_loses_its_connection(http, monkeypatch, sent):
    monkeypatch.setattr("bitnear_server.wire.STALL_SECONDS", 0.05)
    with socket.create_connection((http.base_url.host, http.base_url.port), timeout=60) as connection:
        connection.sendall(sent)
        assert connection.recv(100) == b""
    eventually(lambda: not list(http.service.scratch.iterdir()))


def test_stalled_uploads_hold_no_turn(tmp_path):
    with running(tmp_path, max_queue=1) as http:
        ok(http.put("/collections/c", json={"bits": 8}))
        with hanging_up(http, "POST /collections/c/import", bytes(100_000), length=10**6):
            eventually(lambda: list(http.service.scratch.iterdir()))
            ok(http.post("/collections/c/vectors", json={"vectors": ["ff"]}))


def test_the_docs_lead_nowhere_outside_a_prefix(http):
    page, base = http.get("/docs").text, httpx.URL("http://proxy/prefix/docs")
    links = re.findall(r"""(?:src=|href=|url: )["'](.*?)["']""", page)
    assert len(links) == 4
    assert all(http.get(base.join(link).path.removeprefix("/prefix")).is_success for link in links)
    [server] = ok(http.get("/openapi.json"))["servers"]
    assert all(base.join(link).path.startswith("/prefix/") for link in [*links, server["url"]])

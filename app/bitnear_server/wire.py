"""HTTP/1.1 as uvicorn speaks it, with two things mended: offers of another protocol, and clients that fall silent."""

import asyncio

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

STALL_SECONDS = 60.0
"""A client that sends nothing of its request, or reads nothing of its reply, for so long loses its connection."""


class Http(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.parser = _DecliningParser(self)  # type: ignore[assignment]
        self._incomplete = True
        self._stall = self.loop.call_later(STALL_SECONDS, self._on_stall)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stall.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._stall.cancel()
        super().data_received(data)
        if self._incomplete:
            self._stall = self.loop.call_later(STALL_SECONDS, self._on_stall)

    def on_message_begin(self) -> None:
        self._incomplete = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if not self.offers_upgrade():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self.offers_upgrade():
            self._incomplete = False
            super().on_message_complete()

    def offers_upgrade(self) -> bool:
        return self.parser.should_upgrade() and any(name == b"upgrade" for name, _ in self.headers)

    def _on_stall(self) -> None:
        if self.flow.read_paused or (self.cycle and self.cycle.waiting_for_100_continue):  # it is we who are slow
            self._stall = self.loop.call_later(STALL_SECONDS, self._on_stall)
        else:
            self.transport.abort()


class _DecliningParser:
    """httptools drops the body of a request that offers an upgrade, as those of Java and `curl --http2` do.

    A server may ignore the offer, so such a request is parsed again without it.
    """

    def __init__(self, http: Http) -> None:
        self._http = http
        self._begin_anew()

    def feed_data(self, data: bytes | memoryview) -> None:
        while True:
            try:
                return self._parser.feed_data(data)
            except httptools.HttpParserUpgrade as offer:
                if not self._http.offers_upgrade():
                    raise
                line = b"%b %b HTTP/%b" % (self.get_method(), self._http.url, self.get_http_version().encode())
                headers = [b"%b: %b" % header for header in self._http.headers if header[0] != b"upgrade"]
                data = b"\r\n".join([line, *headers, b"", data[offer.args[0] :]])
                self._begin_anew()

    def _begin_anew(self) -> None:
        self._parser = parser = httptools.HttpRequestParser(self._http)
        parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn's own
        self.get_method, self.get_http_version = parser.get_method, parser.get_http_version
        self.should_upgrade, self.should_keep_alive = parser.should_upgrade, parser.should_keep_alive

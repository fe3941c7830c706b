"""Requests to one server. Every failure is raised as the bitnear error that the library would raise."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import httpx
import orjson

from bitnear import (
    BitnearError,
    Conflict,
    Damaged,
    InvalidInput,
    LimitExceeded,
    MissingExtra,
    NotFound,
    Progress,
    StorageFull,
    Unavailable,
)
from bitnear.formats import open_file
from bitnear.work import FilePath
from bitnear_client.encoding import to_json, to_query

_ERRORS: dict[str, type[BitnearError]] = {
    kind.code: kind
    for kind in (Conflict, Damaged, InvalidInput, LimitExceeded, MissingExtra, NotFound, StorageFull, Unavailable)
} | {"body_too_large": LimitExceeded, "malformed_body": InvalidInput}
_CHUNK = 1 << 20
_CONNECT_SECONDS = 10
_IDLE_SECONDS = 2  # less than servers wait, so that no request goes to a connection that is being closed


class Connection:
    def __init__(self, url: str, api_key: str | None, timeout: float | None) -> None:
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise InvalidInput(f"url is not valid: {error}") from None
        if address.scheme not in ("http", "https") or not address.host:
            raise InvalidInput("url must look like http://127.0.0.1:8000")
        if api_key and not re.fullmatch("[!-~]+", api_key.strip()):
            raise InvalidInput("api_key must be printable ASCII without spaces")
        self.url = str(address.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")
        self._headers = {"Authorization": f"Bearer {api_key.strip()}"} if api_key else {}
        timeouts = httpx.Timeout(timeout, connect=min(timeout or _CONNECT_SECONDS, _CONNECT_SECONDS))
        self._extensions = {"timeout": timeouts.as_dict()}
        try:
            self._http = httpx.Client(
                limits=httpx.Limits(max_connections=None, keepalive_expiry=_IDLE_SECONDS),
                trust_env=address.host not in ("localhost", "127.0.0.1", "::1"),  # no proxy gets a local server's key
            )
        except ImportError as error:
            raise MissingExtra(
                "the environment names a SOCKS proxy: pip install 'httpx[socks]', or unset it"
            ) from error
        except ValueError, httpx.InvalidURL:  # its message would show the proxy's password
            raise InvalidInput("ALL_PROXY, HTTP_PROXY, HTTPS_PROXY or NO_PROXY is not valid") from None

    def close(self) -> None:
        self._http.close()

    def call(self, method: str, path: str, body: object = None, query: Mapping[str, Any] | None = None) -> Any:
        """Send JSON, and give the JSON of the reply."""
        return self.send(method, path, None if body is None else to_json(body), "application/json", query)

    def get(self, path: str, **arguments: Any) -> Any:
        return self.call("GET", path, query=to_query(arguments))

    def send(
        self,
        method: str,
        path: str,
        content: str | bytes | Iterable[bytes] | None,
        media_type: str,
        query: Mapping[str, Any] | None = None,
    ) -> Any:
        with self._exchange(method, path, content, media_type, query) as response:
            content = response.read()
        try:
            return orjson.loads(content or b"null")
        except orjson.JSONDecodeError:
            raise BitnearError(f"{self.url} did not answer in JSON: is it a bitnear server?") from None

    def upload(
        self, method: str, path: str, file: FilePath, query: Mapping[str, Any], progress: Progress | None
    ) -> Any:
        """Send a file as the body, in pieces; `progress` counts its bytes."""
        with open_file(file) as source:
            size = os.fstat(source.fileno()).st_size

            def pieces() -> Iterator[bytes]:
                for piece in iter(partial(source.read, _CHUNK), b""):
                    yield piece
                    if progress and source.seekable():
                        progress(source.tell(), size)

            return self.send(method, path, pieces(), "application/octet-stream", query)

    def stream(
        self, method: str, path: str, body: object = None, query: Mapping[str, Any] | None = None
    ) -> Iterator[bytes]:
        """The reply as it arrives. One that breaks off raises `Unavailable`."""
        content = None if body is None else to_json(body)
        with self._exchange(method, path, content, "application/json", query) as response:
            yield from response.iter_bytes()

    def lines(self, path: str, body: object) -> Iterator[dict[str, Any]]:
        """The JSON Lines of a job. One that breaks off raises an error, however many lines it has given."""
        rest = b""
        for piece in self.stream("POST", path, body):
            *whole, rest = (rest + piece).split(b"\n")
            for line in map(orjson.loads, whole):
                if "error" in line:
                    kind = LimitExceeded if line["error"]["code"] == LimitExceeded.code else Unavailable
                    raise kind(line["error"]["detail"])
                yield line
        if rest:
            raise Unavailable(f"no whole answer came from {self.url}: it ends within a line")

    @contextmanager
    def _exchange(
        self,
        method: str,
        path: str,
        content: str | bytes | Iterable[bytes] | None,
        media_type: str,
        query: Mapping[str, Any] | None,
    ) -> Iterator[httpx.Response]:
        if self._http.is_closed:
            raise Unavailable("the client is closed")
        headers = self._headers if content is None else self._headers | {"Content-Type": media_type}
        try:
            request = httpx.Request(
                method,
                self.url + path,
                params=query or None,
                content=content,
                headers=headers,
                extensions=self._extensions,
            )
            response = self._http.send(request, stream=True)
            try:
                if not response.is_success:
                    raise self._error(response)
                yield response
            finally:
                response.close()
        except httpx.InvalidURL as error:
            raise LimitExceeded(f"the request does not fit in a URL: {error}") from None
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Unavailable(f"cannot reach {self.url}: {error}") from error
        except httpx.RequestError as error:
            raise Unavailable(f"no whole answer came from {self.url}: {str(error) or type(error).__name__}") from error

    def _error(self, response: httpx.Response) -> BitnearError:
        try:
            problem = orjson.loads(response.read())
            code, detail = str(problem["code"]), problem["detail"]
        except orjson.JSONDecodeError, KeyError, TypeError:  # from a proxy, or some other server
            kind = Unavailable if response.status_code in (502, 503, 504) else BitnearError
            return kind(f"{self.url} answered {response.status_code} {response.reason_phrase}")
        error = _ERRORS.get(code, BitnearError)(detail)
        error.code = code
        return error

"""Who may ask: the keys and, where there is none, the rules that keep web pages out."""

import ipaddress
import re
import secrets
from functools import lru_cache
from hmac import compare_digest

from starlette.types import Scope

from bitnear import InvalidInput
from bitnear_server.configuration import Configuration
from bitnear_server.problems import Forbidden, Unauthorized

KEY_FILE = ".api-key"
PUBLIC = re.compile(r"/(|healthz|readyz|docs|openapi\.json|(docs|console)/.*)")
"""The paths that need no key, since they tell nothing of the data."""

_HOST_HEADER = re.compile(r"(?:\[(.+)\]|([^:]+))(?::\d+)?")


class Gate:
    """Admits requests. There is always a key, unless the service is on loopback and no key of any kind was given."""

    def __init__(self, configuration: Configuration) -> None:
        key = configuration.api_key
        self.key_file = None
        if key is None and (configuration.read_key or not _is_loopback(configuration.host)):
            self.key_file = configuration.data / KEY_FILE
            configuration.data.mkdir(parents=True, exist_ok=True)
            self.key_file.touch(mode=0o600)
            if not (key := self.key_file.read_text().strip()):
                self.key_file.write_text(key := secrets.token_urlsafe(32))
        if key and key == configuration.read_key:
            raise InvalidInput("BITNEAR_READ_KEY must differ from the key that may write")
        self.keys = [given for given in (key, configuration.read_key) if given]
        self._origins = {origin.encode() for origin in configuration.allowed_origins}
        self._key = (key or "").encode()
        self._read_key = (configuration.read_key or "").encode()

    def admit(self, scope: Scope) -> bool:
        """Refuse the request, or say whether it may write."""
        headers = dict(scope["headers"])
        if not self._key:
            _refuse_web_pages(headers, scope["path"], self._origins)
            return True
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"bearer" and (token := token.strip()):
            if compare_digest(token, self._key):
                return True
            if compare_digest(token, self._read_key):
                return False
        if PUBLIC.fullmatch(scope["path"]):
            return False
        raise Unauthorized(f"the key is {'wrong' if token else 'missing'}: send `Authorization: Bearer KEY`")


def _refuse_web_pages(headers: dict[bytes, bytes], path: str, allowed: set[bytes]) -> None:
    """A page can point its own name at loopback, which Host shows, or call across sites, which the others show."""
    host = headers.get(b"host", b"")
    if not _names_loopback(host):
        raise Forbidden("Host is not a loopback address: set BITNEAR_API_KEY to serve under another name")
    if (origin := headers.get(b"origin")) in allowed:
        return
    if origin is not None and origin != b"http://" + host:
        raise Forbidden("Origin is another site: without a key, only those in BITNEAR_ALLOWED_ORIGINS may call")
    if headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site") and not PUBLIC.fullmatch(path):
        raise Forbidden("Sec-Fetch-Site shows another site: without a key, no web page may call this service")


@lru_cache(maxsize=16)
def _names_loopback(header: bytes) -> bool:
    parts = _HOST_HEADER.fullmatch(header.decode("latin-1"))
    return parts is not None and _is_loopback(parts[1] or parts[2])


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"

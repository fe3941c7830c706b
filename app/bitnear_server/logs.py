"""Logs: one JSON object a line, on standard error, never with a key in it."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime

import orjson

log = logging.getLogger("bitnear")


class _JsonLines(logging.Formatter):
    def __init__(self, keys: Sequence[str]) -> None:
        super().__init__()
        self._keys = sorted(keys, key=len, reverse=True)  # one may hold the other

    def format(self, record: logging.LogRecord) -> str:
        said = {"message": record.getMessage().strip(), **getattr(record, "fields", {})}
        if record.exc_info:
            said["traceback"] = self.formatException(record.exc_info)
        entry = {"time": datetime.fromtimestamp(record.created, UTC), "level": record.levelname.lower()}
        return orjson.dumps(entry | {name: self._masked(value) for name, value in said.items()}).decode()

    def _masked(self, value: object) -> object:
        """No header is ever logged, but a client may put its key where it does not belong, such as the path."""
        if not isinstance(value, str):
            return value
        for key in self._keys:
            value = value.replace(key, "[key]")
        return value.encode(errors="backslashreplace").decode()


def start_logging(keys: Sequence[str]) -> None:
    """Ours from the level info, and warnings and worse from every library."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines(keys))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)

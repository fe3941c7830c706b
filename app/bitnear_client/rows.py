"""Writing, reading and deleting rows."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from bitnear import InvalidInput, Page, Record
from bitnear_client.base import Remote
from bitnear_client.encoding import build, given, segment, to_json


class Rows(Remote):
    def upsert(
        self,
        vectors: Any,
        ids: Iterable[str | int | None] | None = None,
        metadata: Iterable[Mapping[str, Any] | None] | None = None,
    ) -> list[str]:
        """Write rows, all or none, and give their ids."""
        written: list[str] = self._post("vectors", vectors=vectors, ids=ids, metadata=metadata)["ids"]
        return written

    def get(self, id: str | int) -> Record:
        return build(Record, self._connection.call("GET", self._row(id)))

    def page(self, cursor: str | None = None, limit: int = 100, filter: Mapping[str, Any] | None = None) -> Page:
        """Rows in write order, from where the page with this cursor ended."""
        query = given(cursor=cursor, limit=limit, filter=None if filter is None else to_json(filter))
        return build(Page, self._connection.call("GET", f"{self._path}/vectors", query=query))

    def set_metadata(self, id: str | int, metadata: Mapping[str, Any] | None) -> Record:
        """Replace a row's metadata, and keep its vector."""
        body = {"metadata": {} if metadata is None else metadata}
        return build(Record, self._connection.call("PATCH", self._row(id), body))

    def delete(self, ids: Iterable[str | int] | None = None, filter: Mapping[str, Any] | None = None) -> int:
        """Delete the rows with these ids, or those that pass the filter, and say how many there were."""
        deleted: int = self._post("vectors/delete", ids=ids, filter=filter)["deleted"]
        return deleted

    def _row(self, id: str | int) -> str:
        if not isinstance(id, str | Integral) or isinstance(id, bool):
            raise InvalidInput(f"id must be a string or an integer, not {id!r}")
        return f"{self._path}/vectors/{segment(str(id))}"

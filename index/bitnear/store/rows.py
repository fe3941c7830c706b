"""Writing, reading and deleting a collection's rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import orjson

from bitnear.arguments import whole_number
from bitnear.errors import InvalidInput
from bitnear.formats import Batch
from bitnear.store.base import CollectionBase
from bitnear.store.entries import as_list, encode_metadata, parse_id, prepare
from bitnear.store.results import Info, Metadata, Page, Record


class RowMethods(CollectionBase):
    """Each write is all or nothing, on the disk when it returns, and seen by the next search."""

    def upsert(
        self,
        vectors: object,
        ids: Iterable[str | int | None] | None = None,
        metadata: Iterable[Metadata | None] | None = None,
    ) -> list[str]:
        """Write rows and return their ids. An existing id is replaced; a row without one gets a random one."""
        with self._storage.write() as write:
            rows = write.view.decode(vectors)
            given = None if ids is None else as_list("ids", ids)
            fields = None if metadata is None else as_list("metadata", metadata)
            entries = prepare(Batch(rows, given, fields, range(len(rows))), "items[{}]", write.view.limits)
            write.insert(entries)
        return entries.ids

    def get(self, id: str | int) -> Record:
        view = self.view()
        return view.records(np.array([view.key_of(id)]))[0]

    def page(self, cursor: str | None = None, limit: int = 100, filter: dict[str, Any] | None = None) -> Page:
        """Rows in write order. Pass a page's cursor, and the same filter, to get the next."""
        view = self.view()
        limit = whole_number("limit", limit, 1)
        view.limits.check("max_k", limit, "limit")
        if cursor is not None and not (isinstance(cursor, str) and cursor.isdecimal() and len(cursor) < 19):
            raise InvalidInput(f"cursor must be that of an earlier page, not {cursor!r}")
        keys: list[int] = []
        for piece in view.keys(filter, int(cursor or 0)):
            keys += piece[: limit + 1 - len(keys)].tolist()
            if len(keys) > limit:
                break
        return Page(view.records(np.array(keys[:limit], np.int64)), str(keys[limit]) if len(keys) > limit else None)

    def set_metadata(self, id: str | int, metadata: Metadata | None) -> Record:
        """Replace all of a row's metadata. The row keeps its place in the write order."""
        with self._storage.write() as write:
            text, key = encode_metadata(metadata, write.view.limits), write.view.key_of(id)
            [record] = write.view.records(np.array([key]))
            write.edit(key, record.id, text)
        return record._replace(metadata=orjson.loads(text))

    def delete(self, ids: Iterable[str | int] | None = None, filter: dict[str, Any] | None = None) -> int:
        """Delete the rows with these ids, or those that match a filter, and count them. Unknown ids are no error."""
        if (ids is None) == (filter is None):
            raise InvalidInput("give either ids or filter, to say which rows to delete")
        if isinstance(filter, dict) and not filter:
            raise InvalidInput('filter is empty: to delete every row, drop the collection or give {"$and": []}')
        with self._storage.write() as write:
            if ids is not None:
                names = as_list("ids", ids)
                write.view.limits.check("max_batch", len(names), "the number of ids")
                write.delete_ids([parse_id(id, f"ids[{i}]") for i, id in enumerate(names)])
            else:
                for keys in write.view.keys(filter):
                    write.delete(keys)
        return write.removed

    def configure(self, measure: str | None = None, beta: float | None = None) -> Info:
        """Change the defaults of searches."""
        with self._storage.write() as write:
            write.settings = write.settings.changed(measure=measure, beta=beta)
        return self.info()

    def compact(self) -> None:
        """Merge now, and give back the space of deleted rows. Left alone, the background does enough of this."""
        self._storage.compact()

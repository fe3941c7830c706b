"""One write: the changes of a transaction, and the rules for ids."""

import uuid
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bitnear.errors import InvalidInput
from bitnear.packing import Packed
from bitnear.search.results import Rows
from bitnear.store.entries import NO_METADATA, Entries
from bitnear.store.records import format_record
from bitnear.store.table import STATEMENT_ROWS, Table
from bitnear.store.view import View


class _Origin(NamedTuple):
    """Where the rows from a key on came from, and which of them had no id."""

    first: int
    places: Sequence[int]
    place: str
    nameless: bytes | None  # a flag a row; None if all


class Write:
    """Changes the table at once, and notes what the next view must reflect. `view` is the one before, and
    `result` the one after, once the write has ended.
    """

    def __init__(self, table: Table, view: View) -> None:
        self._table, self.view, self.result = table, view, view
        self.settings = view.settings
        self.next_key, self.revision = view.clock.next_key, view.clock.revision + 1
        self.layers = list(view.layers)
        self.deleted: list[Rows] = []
        self._origins: list[_Origin] = []

    def insert(self, entries: Entries) -> None:
        """Add rows, which replace older ones of the same ids. A row without an id is named after its key, so a file's
        rows get their row numbers in a new collection; if any other row wants that name, it gets a random one.
        """
        first, count, given = self.next_key, len(entries.vectors), entries.ids
        nameless = None if given is None else bytes(id is None for id in given) if None in given else b""
        self._origins.append(_Origin(first, entries.places, entries.place, nameless))
        self.next_key += count
        for start in range(0, count, STATEMENT_ROWS):
            span = slice(start, min(start + STATEMENT_ROWS, count))
            keys = range(first + span.start, first + span.stop)
            if given is None:
                ids = list(map(str, keys))
            else:
                ids = [id or str(key) for id, key in zip(given[span], keys, strict=True)]
            metadata = [NO_METADATA] * len(keys) if entries.metadata is None else entries.metadata[span]
            if self._table.insert(keys, ids, entries.vectors[span], metadata) < len(keys):
                self._insert_clashing(keys, ids, entries.vectors[span], metadata)

    def delete(self, keys: Rows) -> None:
        """Remove rows that were there before this write."""
        self._table.delete(keys)
        self.deleted.append(keys)

    def delete_ids(self, ids: Sequence[str]) -> int:
        keys = np.fromiter(self._table.keys_of(ids).values(), np.int64)
        self.delete(np.sort(keys))
        return len(keys)

    def edit(self, key: int, id: str, metadata: bytes) -> None:
        """Give a row other metadata. It keeps its place in the write order."""
        self._table.edit(key, metadata, self.revision)
        i = bisect_right(self.layers, key, key=lambda layer: layer.segment.first) - 1
        self.layers[i] = self.layers[i].edited({key: format_record(id, metadata)})

    def _insert_clashing(self, keys: range, ids: list[str], vectors: Packed, metadata: list[bytes]) -> None:
        """Make room for the rows that the table left out because their ids were taken, and add them."""
        holders = self._table.keys_of(ids)
        clashing = [i for i, id in enumerate(ids) if holders[id] != keys[i]]
        replaced = []
        for i in clashing:
            key, id, holder = keys[i], ids[i], holders[ids[i]]
            if self._is_nameless(key):
                ids[i] = uuid.uuid4().hex
                continue
            if holder < self.view.clock.next_key:
                replaced.append(holder)
            elif self._is_nameless(holder):
                self._table.rename(holder, uuid.uuid4().hex)
            else:
                raise InvalidInput(f"the id {id!r} is given twice: at {self._place(holder)} and at {self._place(key)}")
            holders[id] = key
        self.delete(np.array(replaced, np.int64))
        self._table.insert(
            [keys[i] for i in clashing], [ids[i] for i in clashing], vectors[clashing], [metadata[i] for i in clashing]
        )

    def _origin(self, key: int) -> tuple[_Origin, int]:
        origin = self._origins[bisect_right(self._origins, key, key=lambda origin: origin.first) - 1]
        return origin, key - origin.first

    def _is_nameless(self, key: int) -> bool:
        origin, row = self._origin(key)
        return origin.nameless is None or origin.nameless[row : row + 1] == b"\1"

    def _place(self, key: int) -> str:
        origin, row = self._origin(key)
        return origin.place.format(origin.places[row])

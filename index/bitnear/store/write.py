"""One write: the changes of a transaction."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bitnear.errors import InvalidInput
from bitnear.packing import Packed
from bitnear.results import Integers
from bitnear.store.entries import Entries
from bitnear.store.records import format_record
from bitnear.store.table import STATEMENT_ROWS, Table
from bitnear.store.view import View


class _Origin(NamedTuple):
    """Where the rows from a key on came from."""

    first: int
    lines: Sequence[int]
    naming: str


class Write:
    """Changes the table at once, and notes what the next view must reflect. `view` is the one before."""

    def __init__(self, table: Table, view: View) -> None:
        self._table, self.view = table, view
        self.settings = view.settings
        self.next_key, self.revision = view.clock.next_key, view.clock.revision + 1
        self.layers = list(view.layers)
        self.deleted: list[Integers] = []
        self._origins: list[_Origin] = []

    @property
    def removed(self) -> int:
        """The number of older rows deleted or replaced so far."""
        return sum(map(len, self.deleted))

    def insert(self, entries: Entries) -> None:
        """Add rows, which replace older ones of the same ids."""
        keys = range(self.next_key, self.next_key + len(entries.vectors))
        self.next_key = keys.stop
        self._origins.append(_Origin(keys.start, entries.lines, entries.naming))
        for start in range(0, len(keys), STATEMENT_ROWS):
            span = slice(start, start + STATEMENT_ROWS)
            rows = keys[span], entries.ids[span], entries.vectors[span], entries.metadata[span]
            if self._table.insert(*rows) < len(keys[span]):
                self._insert_clashing(*rows)

    def delete(self, keys: Integers) -> None:
        """Remove rows that were there before this write."""
        self._table.delete(keys)
        self.deleted.append(keys)

    def delete_ids(self, ids: Sequence[str]) -> None:
        self.delete(np.sort(np.fromiter(self._table.keys_of(ids).values(), np.int64)))

    def edit(self, key: int, id: str, metadata: str) -> None:
        """Give a row other metadata. It keeps its place in the write order."""
        self._table.edit(key, metadata, self.revision)
        i = bisect_right(self.layers, key, key=lambda layer: layer.segment.first) - 1
        self.layers[i] = self.layers[i].edited({key: format_record(id, metadata)})

    def _insert_clashing(self, keys: range, ids: list[str], vectors: Packed, metadata: list[str]) -> None:
        """Make room for the rows left out because their ids were taken, and add them."""
        holders = self._table.keys_of(ids)
        replaced = []
        for key, id in zip(keys, ids, strict=True):
            if (holder := holders[id]) < self.view.clock.next_key:
                replaced.append(holder)
                holders[id] = key
            elif holder != key:
                raise InvalidInput(
                    f"the id {id!r} is given twice: at {self._origin_of(holder)} and at {self._origin_of(key)}"
                )
        self.delete(np.array(replaced, np.int64))
        self._table.insert(keys, ids, vectors, metadata)

    def _origin_of(self, key: int) -> str:
        origin = self._origins[bisect_right(self._origins, key, key=lambda origin: origin.first) - 1]
        return origin.naming.format(origin.lines[key - origin.first])

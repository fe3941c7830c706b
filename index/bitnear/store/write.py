"""One write: the changes of a transaction."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bitnear.errors import InvalidInput
from bitnear.formats import Repeats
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

    def insert(self, entries: Entries, repeats: Repeats | None = None) -> None:
        """Add rows, which replace older ones of the same ids. Without `repeats`, an id may come once in a write."""
        keys = range(self.next_key, self.next_key + len(entries.vectors))
        self.next_key = keys.stop
        self._origins.append(_Origin(keys.start, entries.lines, entries.naming))
        for start in range(0, len(keys), STATEMENT_ROWS):
            span = slice(start, start + STATEMENT_ROWS)
            rows = keys[span], entries.ids[span], entries.vectors[span], entries.metadata[span]
            if self._table.insert(*rows) < len(keys[span]):
                self._insert_clashing(*rows, repeats)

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

    def _insert_clashing(
        self, keys: range, ids: list[str], vectors: Packed, metadata: list[str], repeats: Repeats | None
    ) -> None:
        """Make room for the rows left out because their ids were taken, and add them."""
        holders = self._table.keys_of(ids)
        replaced, repeated = [], []
        for key, id in zip(keys, ids, strict=True):
            if (holder := holders[id]) < self.view.clock.next_key:
                replaced.append(holder)
                holders[id] = key
            elif holder != key and repeats:
                repeated.append((key, holder))
            elif holder != key:
                raise InvalidInput(f"the id {id!r} is given twice: {self._places(holder, key)}")
        self.delete(np.array(replaced, np.int64))
        self._table.insert(keys, ids, vectors, metadata)
        for key, holder in repeated:
            assert repeats
            row = key - keys.start
            if (kept := repeats.meet(ids[row], partial(self._places, holder, key), self._has_written)) is not None:
                for old in self._table.keys_of([kept]).values():
                    (self.delete if old < self.view.clock.next_key else self._table.delete)(np.array([old]))
                self._table.insert([key], [kept], vectors[row : row + 1], [metadata[row]])

    def _has_written(self, id: str) -> bool:
        return self._table.keys_of([id]).get(id, -1) >= self.view.clock.next_key

    def _places(self, one: int, other: int) -> str:
        return f"at {self._origin_of(one)} and at {self._origin_of(other)}"

    def _origin_of(self, key: int) -> str:
        origin = self._origins[bisect_right(self._origins, key, key=lambda origin: origin.first) - 1]
        return origin.naming.format(origin.lines[key - origin.first])

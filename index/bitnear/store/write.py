"""One write: the changes of a transaction, and the rules for ids."""

import uuid
from bisect import bisect_right
from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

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
    nameless: NDArray[np.bool_] | None  # None if all


class Write:
    """Changes the table at once, and notes what the next view must reflect. `view` is the one before."""

    def __init__(self, table: Table, view: View) -> None:
        self._table, self.view = table, view
        self.settings = view.settings
        self.next_key, self.revision = view.clock.next_key, view.clock.revision + 1
        self.layers = list(view.layers)
        self.deleted: list[Rows] = []
        self._origins: list[_Origin] = []

    def insert(self, entries: Entries) -> list[str]:
        """Add rows, which replace older ones of the same ids, and return their ids.

        A row without an id is named after its key, so a file's rows get their row numbers in a new collection. If
        any other row has or wants that name, it gets a random one.
        """
        keys = range(self.next_key, self.next_key + len(entries.vectors))
        self.next_key = keys.stop
        nameless = None if entries.ids is None else np.equal(np.array(entries.ids, object), np.array(None))
        self._origins.append(_Origin(keys.start, entries.places, entries.place, nameless))
        names: list[str] = []
        for start in range(0, len(keys), STATEMENT_ROWS):
            span = slice(start, start + STATEMENT_ROWS)
            given = repeat(None) if entries.ids is None else entries.ids[span]
            ids = [str(key) if id is None else id for key, id in zip(keys[span], given, strict=False)]
            metadata = [NO_METADATA] * len(ids) if entries.metadata is None else entries.metadata[span]
            names += ids
            if self._table.insert(keys[span], ids, entries.vectors[span], metadata) < len(ids):
                for key, name in self._insert_clashing(keys[span], ids, entries.vectors[span], metadata).items():
                    if key in keys:
                        names[key - keys.start] = name
        return names

    def delete(self, keys: Rows) -> None:
        """Remove rows that were there before this write."""
        self._table.delete(keys)
        self.deleted.append(keys)

    def delete_ids(self, ids: Sequence[str]) -> int:
        keys = np.fromiter(self._table.keys_of(ids).values(), np.int64)
        self.delete(np.sort(keys))
        return len(keys)

    def edit(self, key: int, id: str, metadata: str) -> None:
        """Give a row other metadata. It keeps its place in the write order."""
        self._table.edit(key, metadata, self.revision)
        i = bisect_right(self.layers, key, key=lambda layer: layer.segment.first) - 1
        self.layers[i] = self.layers[i].edited({key: format_record(id, metadata)})

    def _insert_clashing(self, keys: range, ids: list[str], vectors: Packed, metadata: list[str]) -> dict[int, str]:
        """Make room for the rows left out because their ids were taken, add them, and return the random ids given."""
        holders = self._table.keys_of(ids)
        clashing = [i for i, id in enumerate(ids) if holders[id] != keys[i]]
        replaced, renamed = [], {}
        for i in clashing:
            key, id, holder = keys[i], ids[i], holders[ids[i]]
            if self._is_nameless(key):
                ids[i] = renamed[key] = uuid.uuid4().hex
                continue
            if holder < self.view.clock.next_key:
                replaced.append(holder)
            elif self._is_nameless(holder):
                renamed[holder] = uuid.uuid4().hex
                self._table.rename(holder, renamed[holder])
            else:
                raise InvalidInput(f"the id {id!r} is given twice: at {self._place(holder)} and at {self._place(key)}")
            holders[id] = key
        self.delete(np.array(replaced, np.int64))
        self._table.insert(
            [keys[i] for i in clashing], [ids[i] for i in clashing], vectors[clashing], [metadata[i] for i in clashing]
        )
        return renamed

    def _origin(self, key: int) -> tuple[_Origin, int]:
        origin = self._origins[bisect_right(self._origins, key, key=lambda origin: origin.first) - 1]
        return origin, key - origin.first

    def _is_nameless(self, key: int) -> bool:
        origin, row = self._origin(key)
        return origin.nameless is None or bool(origin.nameless[row])

    def _place(self, key: int) -> str:
        origin, row = self._origin(key)
        return origin.place.format(origin.places[row])

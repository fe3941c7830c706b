"""One transaction: its changes to the table, and the view that they lead to."""

from array import array
from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitnear.errors import InvalidInput
from bitnear.results import Integers
from bitnear.store.disk import Unsound
from bitnear.store.entries import Entries
from bitnear.store.layer import Layer, index_like, tally_of, without_tail
from bitnear.store.segment import Segment, build_segments, distinct
from bitnear.store.state import Clock, Tally
from bitnear.store.table import MISCOUNTED, STATEMENT_ROWS, Table
from bitnear.store.view import View

_SUSPECTS = 16_384  # whose ids are compared at a time


class _Origin(NamedTuple):
    """Where the rows from a key on came from."""

    first: int
    lines: Sequence[int]
    naming: str
    call: int


class Write:
    """Several calls may share one, each in its turn. A call must refuse its arguments before it changes anything.

    New rows get their segments, and replace the older rows of their ids, when they are settled, as `view` does.
    """

    def __init__(self, table: Table, view: View, folder: Path) -> None:
        self._table, self._view, self._folder = table, view, folder
        self.settings, self.limits = view.settings, view.limits
        self.revision = view.clock.revision + 1
        self.replaced = self.changes = self.call = 0
        self.built: list[Segment] = []
        self._next_key = self._unbuilt = view.clock.next_key
        self._layers, self._tally = list(view.layers), tally_of(view.layers)
        self._waiting: list[tuple[Sequence[int], Entries]] = []
        self._origins: list[_Origin] = []

    @property
    def view(self) -> View:
        """The collection with all the changes so far."""
        self.settle()
        view, clock = self._view, Clock(self._next_key, self.revision)
        if (view.settings, view.clock, view.layers) != (self.settings, clock, tuple(self._layers)):
            self._view = View(view.name, self.settings, clock, self._layers, view.limits, view.searchers)
        return self._view

    @property
    def count(self) -> int:
        """The number of rows, if none awaits its segment."""
        return self._tally.rows

    def configure(self, **changes: Any) -> None:
        self.settings = self.settings.changed(**changes)

    def insert(self, entries: Entries, keys: Sequence[int] | None = None) -> None:
        """Add rows, which replace older ones of the same ids. Their own `keys`, if given, must rise past all others."""
        if not entries.ids:
            return
        keys = keys or range(self._next_key, self._next_key + len(entries.ids))
        self._next_key, self.changes = keys[-1] + 1, self.changes + 1
        self._origins.append(_Origin(keys[0], _compact(entries.lines), entries.naming, self.call))
        self._waiting.append((keys, entries))
        if sum(len(keys) for keys, _ in self._waiting) >= STATEMENT_ROWS or len(entries.ids) > 1:
            self._flush()

    def delete(self, keys: Integers) -> None:
        """Remove live rows of `view`, given in ascending order."""
        self.changes += 1
        self._table.delete(keys, self.revision)
        self._set_layers([layer.without(keys) for layer in self._layers])

    def edit(self, key: int, metadata: str) -> None:
        """Give a live row of `view` other metadata. It keeps its place in the write order."""
        self.changes += 1
        edits = {key: self._table.edit(key, metadata, self.settings.width, self.revision)}
        self._set_layers([layer.edited(edits) for layer in self._layers])

    def _set_layers(self, layers: list[Layer]) -> None:
        self._tally = self._tally.less(tally_of(self._layers)).plus(tally_of(layers))
        self._layers = layers

    def _flush(self) -> None:
        """Single rows wait, so that those of many calls go in one statement."""
        if not self._waiting:
            return
        keys, entries = self._waiting[0]
        vectors, ids, metadata = entries.vectors, entries.ids, entries.metadata
        if len(self._waiting) > 1:
            keys, batches = [key for keys, _ in self._waiting for key in keys], [each for _, each in self._waiting]
            vectors = np.concatenate([each.vectors for each in batches])
            ids = [id for each in batches for id in each.ids]
            metadata = [text for each in batches for text in each.metadata]
        self._waiting = []
        for start in range(0, len(keys), STATEMENT_ROWS):
            span = slice(start, start + STATEMENT_ROWS)
            checksums = self._table.insert(keys[span], ids[span], vectors[span], metadata[span])
            self._tally = self._tally.plus(Tally(len(keys[span]), checksums))

    def settle(self) -> None:
        """Make segments of the new rows, together with the tail."""
        self._flush()
        new = first = self._unbuilt
        if new == self._next_key:
            return
        self._unbuilt, layers = self._next_key, list(without_tail(self._layers))
        if len(layers) < len(self._layers):
            tail = self._layers[-1].segment
            first = tail.first
            self._table.forget_changes(first, new, range(tail.revision + 1, self.revision))
        older = len(layers)
        keys, revision = range(first, self._next_key), self.revision - 1  # this one may change them yet
        for segment in build_segments(self._table, keys, self.settings, revision, self._folder):
            self.built.append(segment)
            layers.append(Layer(segment))
            index_like(self._layers, [segment])
        if tally_of(layers) != self._tally:
            raise Unsound(MISCOUNTED)
        self._layers = layers
        for number in range(older, len(layers)):
            self._replace_older(number, new)

    def _replace_older(self, number: int, new: int) -> None:
        """Delete each row whose id comes again in the layer of this number, from the key `new` on."""
        hashes, keys = _suspects(self._layers[: number + 1], new)
        if not len(keys):
            return
        view, replaced = self.view, []
        cuts = np.unique(hashes.searchsorted(hashes[_SUSPECTS::_SUSPECTS]))
        for piece in np.split(keys, cuts):
            holders: dict[str, int] = {}
            for key, id in zip(piece.tolist(), view.ids(piece), strict=True):
                if (holder := holders.setdefault(id, key)) != key:
                    if holder >= new and self._origin(holder).call == self._origin(key).call:
                        raise InvalidInput(
                            f"the id {id!r} is given twice: at {self._line(holder)} and at {self._line(key)}"
                        )
                    replaced.append(holder)
                    holders[id] = key
        if replaced:
            self.replaced += len(replaced)
            self.delete(np.sort(replaced))

    def _origin(self, key: int) -> _Origin:
        return self._origins[bisect_right(self._origins, key, key=lambda origin: origin.first) - 1]

    def _line(self, key: int) -> str:
        origin = self._origin(key)
        return origin.naming.format(origin.lines[min(key - origin.first, len(origin.lines) - 1)])


def _suspects(layers: Sequence[Layer], new: int) -> tuple[NDArray[np.uint32], Integers]:
    """The live rows whose ids have the hash of a new row of the last layer, other than that row alone.

    Gives their hashes and their keys, sorted by both.
    """
    *older, last = layers
    asked = last.segment.hashes_from(new)
    found = [layer.with_hashes(asked) for layer in older]
    shared = np.concatenate([last.segment.repeated_hashes(), *(hashes for hashes, _ in found)])
    if not len(shared):
        return shared, np.empty(0, np.int64)
    hashes, keys = map(np.concatenate, zip(*found, last.with_hashes(distinct(shared)), strict=True))
    order = np.lexsort((keys, hashes))
    return hashes[order], keys[order]


def _compact(lines: Sequence[int]) -> Sequence[int]:
    """An import keeps the lines of all its rows until it ends."""
    return lines if isinstance(lines, range) else array("q", lines)

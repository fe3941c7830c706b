"""One transaction: its changes to the table, and the view that they lead to."""

from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitnear.disk import Unsound
from bitnear.errors import Conflict, InvalidInput
from bitnear.formats.repeats import Repeats
from bitnear.results import Integers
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
            self._view = view.successor(self.settings, clock, self._layers)
        return self._view

    @property
    def count(self) -> int:
        """The number of rows, if none awaits its segment."""
        return self._tally.rows

    def configure(self, **changes: Any) -> None:
        settings = self.settings.changed(**changes)
        if (stated := self.settings.given_order) not in (None, settings.given_order):
            raise Conflict(
                f"collection {self._view.name!r} has the bit_order {stated}, which cannot change once stated"
            )
        self.settings = settings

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

    def settle(self, repeats: Repeats | None = None) -> None:
        """Make segments of the new rows, together with the tail. Without `repeats`, a call may give an id once."""
        self._flush()
        new = first = self._unbuilt
        if new == self._next_key:
            return
        self._unbuilt, older = self._next_key, list(without_tail(self._layers))
        if len(older) < len(self._layers):
            tail = self._layers[-1].segment
            first = tail.first
            self._table.forget_changes(first, new, range(tail.revision + 1, self.revision))
        self._build(older, first)
        if repeats and self._meet(repeats, len(older), new):
            self._build(older, first)
        for number in range(len(older), len(self._layers)):
            replaced = []
            for holder, key, id in self._clashes(self._layers[: number + 1], new):
                if holder >= new and self._origin(holder).call == self._origin(key).call:
                    raise InvalidInput(f"the id {id!r} is given twice: {self._places(holder, key)}")
                replaced.append(holder)
            if replaced:
                self.replaced += len(replaced)
                self.delete(np.sort(replaced))

    def _build(self, older: list[Layer], first: int) -> None:
        layers, keys, revision = (
            [*older],
            range(first, self._next_key),
            self.revision - 1,
        )  # this one may change them yet
        for segment in build_segments(self._table, keys, self.settings, revision, self._folder):
            self.built.append(segment)
            layers.append(Layer(segment))
            index_like(self._layers, [segment])
        if tally_of(layers) != self._tally:
            raise Unsound(MISCOUNTED)
        self._layers = layers

    def _meet(self, repeats: Repeats, older: int, new: int) -> bool:
        """Drop or rename the new rows that repeat an id. True if some are renamed, which outdates their segments."""
        layers, pairs, dropped = self._layers[older:], array("q"), []
        for number in range(len(layers)):
            for holder, key, _ in self._clashes(layers[: number + 1], new):
                if holder >= new and key >= layers[number].segment.first:
                    pairs.extend((holder, key))
        found = np.array(pairs, np.int64).reshape(-1, 2)
        found, view = found[found[:, 1].argsort()], self.view

        def taken(id: str) -> bool:
            return any(layer.find(id, new) is not None for layer in layers)

        for start in range(0, len(found), _SUSPECTS):
            piece = found[start : start + _SUSPECTS]
            for (holder, key), id in zip(piece.tolist(), view.ids(piece[:, 1]), strict=True):
                kept = repeats.meet(id, partial(self._places, holder, key), taken)
                if kept is None or kept == id:
                    dropped.append(key if kept is None else holder)
                else:
                    self._tally = self._tally.plus(Tally(0, self._table.rename(key, kept)))
        if dropped:
            self.delete(np.sort(dropped))
        return len(dropped) < len(found)

    def _clashes(self, layers: Sequence[Layer], new: int) -> Iterator[tuple[int, int, str]]:
        """Of the ids that the last layer has from the key `new` on: each two rows that hold one in turn, and the id."""
        hashes, keys = _suspects(layers, new)
        if not len(keys):
            return
        view = self.view
        for piece in np.split(keys, np.unique(hashes.searchsorted(hashes[_SUSPECTS::_SUSPECTS]))):
            holders: dict[str, int] = {}
            for key, id in zip(piece.tolist(), view.ids(piece), strict=True):
                if (holder := holders.setdefault(id, key)) != key:
                    yield holder, key, id
                    holders[id] = key

    def _places(self, one: int, other: int) -> str:
        return f"at {self._line(one)} and at {self._line(other)}"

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

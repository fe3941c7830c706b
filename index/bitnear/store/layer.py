"""A layer: a segment, less the rows deleted since it was built, and with the metadata changed since.

Layers are merged, since few and large segments search fastest. A row is rebuilt O(log n) times.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bitnear.kernel.tiles import Mask
from bitnear.results import Integers
from bitnear.store import segment as segments
from bitnear.store.field_index import FieldIndexes, mask_of
from bitnear.store.filters import Predicate
from bitnear.store.records import Records, RecordText, line_starts, parse_records
from bitnear.store.segment import Segment

_WINDOW_ROWS = 8192
_QUICK_ROWS = 1024  # an index of so few is made in under a millisecond


class Edits:
    """The records, by row, that replace some of a segment's."""

    def __init__(self, segment: Segment, lines: dict[int, bytes]) -> None:
        self._segment, self.lines = segment, lines

    @cached_property
    def indexes(self) -> tuple[FieldIndexes, Mask]:
        """Their indexes, and the slots for which these hold."""
        text = np.frombuffer(b"".join(self.lines.values()), np.uint8)
        slots, words = self._segment.slots[list(self.lines)], self._segment.indexes.words
        return FieldIndexes(Records(text, line_starts(text)), slots, words), mask_of(slots, words)


class Layer:
    """Immutable: a change gives a new layer over the same segment. `live` is None while every row is."""

    def __init__(self, segment: Segment, live: Mask | None = None, edits: Edits | None = None) -> None:
        self.segment, self.live, self.edits = segment, live, edits or Edits(segment, {})
        self.count = len(segment) if live is None else int(np.bitwise_count(live).sum())
        self._keys, self._last = segment.keys.data, len(segment) - 1

    @property
    def deleted(self) -> int:
        return len(self.segment) - self.count

    @property
    def size(self) -> int:
        """About what the live rows would take in a new segment."""
        return self.segment.size * self.count // len(self.segment)

    def without(self, keys: Integers) -> "Layer":
        """Less those of the keys, distinct and ascending, that lie in this layer's range."""
        segment = self.segment
        start, end = keys.searchsorted((segment.first, segment.end))
        if start == end:
            return self
        gone = mask_of(segment.slots[segment.rows_of(keys[start:end])], segment.indexes.words)
        return Layer(segment, self._live_slots & ~gone, self.edits)

    def edited(self, records: dict[int, bytes]) -> "Layer":
        """With new records for some keys."""
        lines = self.edits.lines | {self.row_of(key): record for key, record in records.items()}
        return Layer(self.segment, self.live, Edits(self.segment, lines))

    def mask(self, filter: Predicate | None) -> Mask | None:
        """The live slots that match."""
        if filter is None:
            return self.live
        matching = filter.test(self.segment.indexes)
        if self.edits.lines:
            indexes, edited = self.edits.indexes
            matching = matching & ~edited | filter.test(indexes) & edited
        matching &= self._live_slots
        return matching

    def filters_quickly(self, filter: Predicate) -> bool:
        if len(self.edits.lines) > _QUICK_ROWS and not self.edits.indexes[0].ready(filter.fields):
            return False
        return len(self.segment) <= _QUICK_ROWS or self.segment.indexes.ready(filter.fields)

    def rows(self, filter: Predicate | None = None, least_key: int = 0) -> Iterator[Integers]:
        """The live rows that match, from a key on, ascending and in pieces."""
        if least_key >= self.segment.end:
            return
        mask = self.mask(filter)
        for start in range(bisect_left(self._keys, least_key), len(self.segment), _WINDOW_ROWS):
            rows = np.arange(start, min(start + _WINDOW_ROWS, len(self.segment)))
            if len(rows := rows if mask is None else rows[self._allowed(mask, rows)]):
                yield rows

    def find(self, id: str) -> int | None:
        """The key of the live row with this id."""
        for row in self.segment.candidates(id):
            key = self._keys[row]
            if self._allowed(self._live_slots, row) and parse_records([self.line(key)])[0] == [id]:
                return key
        return None

    def row_of(self, key: int) -> int:
        """The row of a key that the segment holds. Counting from both ends brackets it, exactly if keys are dense."""
        most, least = key - self.segment.first, self._last + key + 1 - self.segment.end
        return most if most == least else bisect_left(self._keys, key, max(least, 0), min(most, self._last))

    def line(self, key: int) -> RecordText:
        row, records = self.row_of(key), self.segment.records
        return self.edits.lines.get(row) or records.text[records.starts[row] : records.starts[row + 1]]

    def lines(self, rows: Integers) -> list[RecordText]:
        lines = self.segment.records.lines(rows)
        return list(map(self.edits.lines.get, rows.tolist(), lines)) if self.edits.lines else lines

    @property
    def _live_slots(self) -> Mask:
        return self.segment.tiles.everything if self.live is None else self.live

    def _allowed(self, mask: Mask, rows: Integers | int) -> NDArray[np.bool_]:
        slots = self.segment.slots[rows]
        return np.asarray(mask.view(np.uint8)[slots >> 3] >> (slots & 7) & 1, bool)


TAIL_BYTES = 64 << 10

_GROWTH = 2
_DELETED_SHARE = 0.2
_EDITED_SHARE = 1 / 128
_FREE_EDITS = 256


def without_tail(layers: Sequence[Layer]) -> Sequence[Layer]:
    """All but a small last layer, the tail. Each write rebuilds that with its own rows, so merges leave it alone."""
    return layers[:-1] if layers and layers[-1].segment.size < TAIL_BYTES else layers


def due_merges(layers: Sequence[Layer]) -> list[Sequence[Layer]]:
    """Runs of layers, newest first: a layer joins those after it once it is at most twice their size together."""
    layers = without_tail(layers)
    runs = []
    end = len(layers)
    while end:
        start, after = end - 1, layers[end - 1].size
        for i in reversed(range(start)):
            if after + layers[i].size > segments.MAX_BYTES:
                break
            if layers[i].size <= _GROWTH * after:
                start = i
            after += layers[i].size
        if end - start > 1 or _is_stale(layers[start]):
            runs.append(layers[start:end])
        end = start
    return runs


def is_sparse(layers: Sequence[Layer]) -> bool:
    """Whether so many of their rows are deleted that the space is worth a rewrite."""
    return sum(layer.deleted for layer in layers) >= _DELETED_SHARE * sum(len(layer.segment) for layer in layers)


def _is_stale(layer: Layer) -> bool:
    return is_sparse([layer]) or len(layer.edits.lines) > max(_FREE_EDITS, _EDITED_SHARE * layer.count)

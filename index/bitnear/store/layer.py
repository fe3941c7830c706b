"""A layer: a segment, less the rows deleted since it was built, and with the metadata changed since."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bitnear.search.results import Rows
from bitnear.search.tiles import Mask
from bitnear.store.columns import Columns, mask_of
from bitnear.store.filters import Filter
from bitnear.store.records import Line, Records, line_starts, parse_records
from bitnear.store.segment import Segment

_WINDOW_ROWS = 8192
_QUICK_ROWS = 1024  # a column of so few is made in under a millisecond


class Edits:
    """The records, by row, that replace some of a segment's."""

    def __init__(self, segment: Segment, lines: dict[int, bytes]) -> None:
        self._segment, self.lines = segment, lines

    @cached_property
    def columns(self) -> tuple[Columns, Mask]:
        """Their columns, and the slots for which these hold."""
        text = np.frombuffer(b"".join(self.lines.values()), np.uint8)
        slots, words = self._segment.slots[list(self.lines)], self._segment.columns.words
        return Columns(Records(text, line_starts(text)), slots, words), mask_of(slots, words)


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

    def without(self, keys: Rows) -> "Layer":
        """Less those of the keys, distinct and ascending, that lie in this layer's range."""
        segment = self.segment
        start, end = keys.searchsorted((segment.first, segment.end))
        if start == end:
            return self
        gone = mask_of(segment.slots[segment.rows_of(keys[start:end])], segment.columns.words)
        return Layer(segment, self._live_slots & ~gone, self.edits)

    def edited(self, records: dict[int, bytes]) -> "Layer":
        """With new records for some keys."""
        lines = self.edits.lines | {self.row_of(key): record for key, record in records.items()}
        return Layer(self.segment, self.live, Edits(self.segment, lines))

    def mask(self, filter: Filter | None) -> Mask | None:
        """The live slots that match."""
        if filter is None:
            return self.live
        matching = filter.test(self.segment.columns)
        if self.edits.lines:
            columns, edited = self.edits.columns
            matching = matching & ~edited | filter.test(columns) & edited
        matching &= self._live_slots
        return matching

    def filters_quickly(self, filter: Filter) -> bool:
        if len(self.edits.lines) > _QUICK_ROWS and not self.edits.columns[0].ready(filter.fields):
            return False
        return len(self.segment) <= _QUICK_ROWS or self.segment.columns.ready(filter.fields)

    def rows(self, filter: Filter | None = None, least_key: int = 0) -> Iterator[Rows]:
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

    def line(self, key: int) -> Line:
        row, records = self.row_of(key), self.segment.records
        return self.edits.lines.get(row) or records.text[records.starts[row] : records.starts[row + 1]]

    def lines(self, rows: Rows) -> list[Line]:
        lines = self.segment.records.lines(rows)
        return list(map(self.edits.lines.get, rows.tolist(), lines)) if self.edits.lines else lines

    @property
    def _live_slots(self) -> Mask:
        return self.segment.tiles.everything if self.live is None else self.live

    def _allowed(self, mask: Mask, rows: Rows | int) -> NDArray[np.bool_]:
        slots = self.segment.slots[rows]
        return np.asarray(mask.view(np.uint8)[slots >> 3] >> (slots & 7) & 1, bool)

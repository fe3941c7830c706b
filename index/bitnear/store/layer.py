"""A layer: a segment, less the rows deleted since it was built, and with the metadata changed since.

Layers are merged, since few and large segments search fastest. A row is rebuilt O(log n) times.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32

from bitnear.kernel.tiles import Mask
from bitnear.results import Integers
from bitnear.store import segment as segments
from bitnear.store.field_index import FieldIndexes, mask_of, rows_under
from bitnear.store.filters import Predicate
from bitnear.store.records import Records, RecordText, id_of
from bitnear.store.segment import Segment
from bitnear.store.state import Tally
from bitnear.store.stored_rows import Checksums, Edit

_WINDOW_ROWS = 8192
_QUICK_ROWS = 1024  # an index of so few is made in under a millisecond


class Edits:
    """The records and checksums, by row, that replace some of a segment's."""

    def __init__(self, segment: Segment, lines: dict[int, Edit]) -> None:
        self._segment, self.lines = segment, lines

    @cached_property
    def rows(self) -> Integers:
        return np.array(sorted(self.lines), np.int64)

    @cached_property
    def records(self) -> Records:
        """In the order of `rows`."""
        return Records.of([self.lines[row] for row in self.rows.tolist()])

    @cached_property
    def indexes(self) -> tuple[FieldIndexes, Mask]:
        """Their indexes, and the slots for which these hold."""
        slots, words = self._segment.slots[self.rows], self._segment.indexes.words
        return FieldIndexes(self.records, slots, words), mask_of(slots, words)


class Layer:
    """Immutable: a change gives a new layer over the same segment. `live` is None while every row is."""

    def __init__(
        self, segment: Segment, live: Mask | None = None, edits: Edits | None = None, tally: Tally | None = None
    ) -> None:
        self.segment, self.live, self.edits = segment, live, edits or Edits(segment, {})
        self.tally = tally or Tally.of(segment.checksums)
        self.count = self.tally.rows
        self._keys, self._last = segment.keys.data, len(segment) - 1

    @property
    def deleted(self) -> int:
        return len(self.segment) - self.count

    @property
    def load(self) -> int:
        """About that of a new segment of the live rows."""
        return self.segment.load * self.count // len(self.segment)

    @cached_property
    def longest_record(self) -> int:
        return max(self.segment.records.longest, self.edits.records.longest if self.edits.lines else 0)

    def without(self, keys: Integers) -> Layer:
        """Less those of some distinct, ascending keys that are live here."""
        segment = self.segment
        if not len(keys) or keys[-1] < segment.first or keys[0] >= segment.end:
            return self
        rows = segment.rows_of(segment.held(keys))
        if not len(rows := rows[self._allowed(self._live_slots, rows)]):
            return self
        live = self._live_slots & ~mask_of(segment.slots[rows], segment.indexes.words)
        return Layer(segment, live, self.edits, self.tally.less(Tally.of(self.checksums(segment.keys[rows]))))

    def edited(self, edits: dict[int, Edit]) -> Layer:
        """With the edits of those of these live keys that lie here."""
        if not len(keys := self.segment.held(np.array(sorted(edits), np.int64))):
            return self
        own = {self.row_of(key): edits[key] for key in keys.tolist()}
        tally = self.tally.less(Tally.of(self.checksums(keys))).plus(
            Tally(len(own), sum(e.checksum for e in own.values()))
        )
        return Layer(self.segment, self.live, Edits(self.segment, self.edits.lines | own), tally)

    def checksums(self, keys: Integers) -> Checksums:
        rows = self.segment.rows_of(keys)
        checksums = self.segment.checksums[rows]
        if lines := self.edits.lines:
            for i, row in enumerate(rows.tolist()):
                if row in lines:
                    checksums[i] = lines[row].checksum
        return checksums

    def live_keys(self) -> Integers:
        return np.concatenate([np.empty(0, np.int64), *(self.segment.keys[rows] for rows in self.rows())])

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
            end = min(start + _WINDOW_ROWS, len(self.segment))
            if len(rows := np.arange(start, end) if mask is None else rows_under(mask, self.segment.slots, start, end)):
                yield rows

    def find(self, id: str, least_key: int = 0) -> int | None:
        """The key of the live row with this id."""
        for row in self.segment.with_hash(crc32(id.encode())):
            key = self._keys[row]
            if (
                key >= least_key
                and id_of(self.line(key)) == id
                and (self.live is None or self._allowed(self.live, row))
            ):
                return key
        return None

    def with_hashes(self, hashes: Checksums) -> tuple[Checksums, Integers]:
        """The live rows whose ids have one of these distinct hashes: their hashes, and their keys."""
        found, rows = self.segment.with_hashes(hashes)
        if not len(rows):
            return found, rows
        live = self._allowed(self._live_slots, rows)
        return found[live], self.segment.keys[rows[live]]

    def row_of(self, key: int) -> int:
        """The row of a key that the segment holds. Counting from both ends brackets it, exactly if keys are dense."""
        most, least = key - self.segment.first, self._last + key + 1 - self.segment.end
        return most if most == least else bisect_left(self._keys, key, max(least, 0), min(most, self._last))

    def line(self, key: int) -> RecordText:
        row, records = self.row_of(key), self.segment.records
        edit = self.edits.lines.get(row)
        return edit.record if edit else records.text[records.starts[row] : records.starts[row + 1]]

    def locate(self, rows: Integers, places: Integers, marks: Integers) -> list[Records]:
        """As `Records.locate`, wherever the rows' records now lie. The addresses hold as long as the returned records.

        Holding the layer is not enough: if two threads make its edits' records at once, it keeps only the later.
        """
        owners = [self.segment.records]
        owners[0].locate(rows, places, marks)
        if self.edits.lines:
            edited = np.isin(rows, self.edits.rows)
            owners.append(records := self.edits.records)
            records.locate(self.edits.rows.searchsorted(rows[edited]), places[edited], marks)
        return owners

    @property
    def _live_slots(self) -> Mask:
        return self.segment.tiles.everything if self.live is None else self.live

    def _allowed(self, mask: Mask, rows: Integers | int) -> NDArray[np.bool_]:
        slots = self.segment.slots[rows]
        return np.asarray(mask.view(np.uint8)[slots >> 3] >> (slots & 7) & 1, bool)


TAIL_BYTES = 32 << 10

_GROWTH = 2
_DELETED_SHARE = 0.2
_EDITED_SHARE = 1 / 128
_FREE_EDITS = 256


def tally_of(layers: Iterable[Layer]) -> Tally:
    return Tally.total(layer.tally for layer in layers)


def index_like(layers: Iterable[Layer], built: Iterable[Segment]) -> None:
    """Give large new segments the indexes that filters have been using."""
    for segment in built:
        if segment.file:
            segment.indexes.fetch({field for layer in layers for field in layer.segment.indexes.fields})


def without_tail(layers: Sequence[Layer]) -> Sequence[Layer]:
    """All but a small last layer, the tail. Each write rebuilds that with its own rows, so merges leave it alone."""
    return layers[:-1] if layers and layers[-1].segment.size < TAIL_BYTES else layers


def due_merges(layers: Sequence[Layer]) -> list[Sequence[Layer]]:
    """Runs of layers, newest first: a layer joins those after it once it is at most twice their size together."""
    layers = without_tail(layers)
    runs = []
    end = len(layers)
    while end:
        start, after = end - 1, layers[end - 1].load
        for i in reversed(range(start)):
            if after + layers[i].load > segments.MAX_BYTES:
                break
            if layers[i].load <= _GROWTH * after:
                start = i
            after += layers[i].load
        if end - start > 1 or _is_stale(layers[start]):
            runs.append(layers[start:end])
        end = start
    return runs


def is_sparse(layers: Sequence[Layer]) -> bool:
    """Whether so many of their rows are deleted that the space is worth a rewrite."""
    return sum(layer.deleted for layer in layers) >= _DELETED_SHARE * sum(len(layer.segment) for layer in layers)


def _is_stale(layer: Layer) -> bool:
    return is_sparse([layer]) or len(layer.edits.lines) > max(_FREE_EDITS, _EDITED_SHARE * layer.count)

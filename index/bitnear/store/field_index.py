"""Metadata fields in sorted order, from which any comparison becomes a mask in microseconds.

An index lists the slots in the order of their values, so the rows that equal a value, or lie on one side of it, are
one span of the list. Flipping a span's bits one by one is quick if it is short. For long spans the index also keeps
the masks of evenly spaced prefixes of the list: two of them, and a few flips at either end, give any span. Where
lists put a row into the index more than once, flips would cancel, so there each bit of a span is set.
"""

import sys
import threading
import time
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitnear.kernel.jit import entry, kernel
from bitnear.kernel.pointers import pointer_to
from bitnear.kernel.tiles import Mask
from bitnear.results import Integers, Metadata
from bitnear.store.field_values import (
    GAP,
    ID_FIELD,
    KINDS,
    VOID,
    WHOLE,
    Comparable,
    comparable,
    roots_of,
    sorted_gently,
    value_at,
    values_at,
)
from bitnear.store.records import Records
from bitnear.work import Progress

Slots = NDArray[np.int32]
_Span = tuple[int, int]

# The indexes of one segment may take so many times the bytes of its records, within these bounds.
INDEX_SHARE = 8
LEAST_INDEX_BYTES = 1 << 20
MOST_INDEX_BYTES = 512 << 20

_PREFIXES = 32
_EMPTY_INDEX_BYTES = 1024
_WAIT_SECONDS = 0.05
_NULL = comparable(None)


class FieldIndex:
    """One field, given as a slot and a code for each value that a row has, and the value of each code."""

    def __init__(self, slots: Slots, codes: Slots, values: dict[Comparable, int], words: int, once: bool) -> None:
        """`once` says that no slot comes twice."""
        kinds: list[list[Any]] = [[], [], []]
        for value in values:
            kinds[KINDS[type(value)]].append(value)
        self._values = list(map(sorted_gently, kinds))
        self._first_ranks = [0, len(kinds[0]), len(kinds[0]) + len(kinds[1])]

        rank_of = np.empty(len(values), np.min_scalar_type(len(values)))
        rank_of[np.fromiter((values[value] for kind in self._values for value in kind), int)] = np.arange(len(values))
        ranks = rank_of[codes]
        self._order = slots[np.argsort(ranks, kind="stable")]
        self._starts = np.concatenate(([0], np.bincount(ranks, minlength=len(values)).cumsum())).data

        self._words, self._stride = words, 64 * words // _PREFIXES
        self._prefixes: Mask | None = None
        self.nbytes = _EMPTY_INDEX_BYTES + self._order.nbytes + sum(sys.getsizeof(value) + 16 for value in values)
        if once and len(ranks) > self._stride:
            self._prefixes = np.zeros((len(ranks) // self._stride + 2, words), np.uint64)
            for i in range(1, len(self._prefixes)):
                piece = self._order[(i - 1) * self._stride : i * self._stride]
                self._prefixes[i] = self._prefixes[i - 1] | mask_of(piece, words)
            self.nbytes += self._prefixes.nbytes

    def compare(self, operator: str, values: Collection[Comparable]) -> Mask:
        """The slots with a value that compares so with one of these. A missing field equals null."""
        mask = self._select([self._span(operator, value) for value in values])
        if _NULL in values:
            mask |= ~self._select([(0, len(self._order))]) | self._select([self._span("$in", GAP)])
        return mask

    def existing(self) -> Mask:
        """The slots that have the field."""
        gaps, voids = self._span("$in", GAP), self._span("$in", VOID)
        return self._select([(0, gaps[0]), (gaps[1], voids[0]), (voids[1], len(self._order))])

    def _span(self, operator: str, value: Comparable) -> _Span:
        """Where the rows lie whose value is of the same kind as this one, and compares so with it."""
        kind = KINDS[type(value)]
        values, first = self._values[kind], self._first_ranks[kind]
        low, high = 0, len(values)
        if operator in ("$in", "$gte"):
            low = bisect_left(values, value)
        if operator in ("$in", "$lte"):
            high = bisect_right(values, value)
        if operator == "$gt":
            low = bisect_right(values, value)
        if operator == "$lt":
            high = bisect_left(values, value)
        return self._starts[first + low], self._starts[first + high]

    def _select(self, spans: list[_Span]) -> Mask:
        """The slots of spans that do not overlap."""
        bounds, mask = np.array(spans or [(0, 0)], np.int64), np.zeros(self._words, np.uint64)
        if self._prefixes is None:
            _gather(self._order, bounds, mask)
        else:
            _select(self._order, self._prefixes, self._stride, bounds, mask)
        return mask


class _Collector:
    """The values of one field, as the records are read."""

    def __init__(self, field: str) -> None:
        self._field, self.roots = field, roots_of(field)
        self._values: dict[Comparable, int] = {}
        self._slots: list[Slots] = [np.empty(0, np.int32)]
        self._codes: list[Slots] = [np.empty(0, np.int32)]
        self._once = True

    def add(self, ids: list[str], metadata: list[Metadata], slots: Slots) -> None:
        field, known = self._field, self._values
        found: list[Any] = ids
        if whole := field.startswith(WHOLE):
            found = [value_at(row, self.roots[0]) for row in metadata]
        elif field != ID_FIELD:
            found = [row.get(field, GAP) for row in metadata]
        kinds = set(map(type, found))
        if not whole and (list in kinds or (len(self.roots) > 1 and GAP in found)):
            each = [values_at(row, field) for row in metadata]
            found, slots = [value for values in each for value in values], slots.repeat(list(map(len, each)))
            alone = np.repeat([values == {GAP} for values in each], list(map(len, each)))
        else:
            found = found if kinds <= KINDS.keys() else list(map(comparable, found))
            alone = np.array([value is GAP for value in found]) if bytes in kinds else np.zeros(len(found), bool)
        self._once &= len(found) == len(metadata)
        codes = np.array([known.setdefault(value, len(known)) for value in found], np.int32)
        self._slots.append(slots[~alone])  # a row that lacks the field takes no room
        self._codes.append(codes[~alone])

    def index(self, words: int) -> FieldIndex:
        return FieldIndex(np.concatenate(self._slots), np.concatenate(self._codes), self._values, words, self._once)


class FieldIndexes:
    """The indexes of some records, each made when a filter first names its field, and dropped when least used."""

    def __init__(self, records: Records, slots: Slots, words: int) -> None:
        self._records, self._slots, self.words = records, slots, words
        self._made: dict[str, FieldIndex] = {}
        self._uses: dict[str, int] = {}
        self._clock = count()
        self._known: set[str] | None = None  # every key that any row has, once the records have been read
        self._lock = threading.Lock()

    @property
    def fields(self) -> list[str]:
        """Those whose indexes are made."""
        return list(self._made)

    def ready(self, fields: Iterable[str]) -> bool:
        """Whether these indexes can be had without reading the records."""
        return all(field in self._made or self._absent(field) for field in fields)

    def fetch(self, fields: Collection[str], progress: Progress | None = None) -> dict[str, FieldIndex]:
        """The index of each of the fields that any row may have. The records are read once for all that are missing."""
        made = self._made
        if not all(field in made or self._absent(field) for field in fields):
            while not self._lock.acquire(timeout=_WAIT_SECONDS):
                if progress:
                    progress(0, len(self._slots))
            try:
                missing = [field for field in fields if not self.ready([field])]
                self._made = made = self._trimmed(self._made | self._make(missing, progress), fields)
            finally:
                self._lock.release()
        found = {field: made[field] for field in fields if field in made}
        self._uses.update(dict.fromkeys(found, next(self._clock)))
        return found

    def _absent(self, field: str) -> bool:
        return self._known is not None and field != ID_FIELD and self._known.isdisjoint(roots_of(field))

    def _make(self, fields: list[str], progress: Progress | None) -> dict[str, FieldIndex]:
        if not fields:
            return {}
        collectors = {field: _Collector(field) for field in fields}
        by_root: dict[str, list[_Collector]] = {}
        for collector in collectors.values():
            for root in collector.roots:
                by_root.setdefault(root, []).append(collector)
        known: set[str] = set()
        done = 0
        for ids, metadata in self._records.pieces():
            if progress and done:
                progress(done, len(self._slots))
            keys = {ID_FIELD}.union(*metadata)
            known |= keys
            for collector in {collector for key in keys for collector in by_root.get(key, ())}:
                collector.add(ids, metadata, self._slots[done : done + len(ids)])
            done += len(ids)
            time.sleep(0)  # a thread that waits for the GIL gets it now, not after its 5 ms
        self._known = known
        return {field: each.index(self.words) for field, each in collectors.items() if not self._absent(field)}

    def _trimmed(self, made: dict[str, FieldIndex], needed: Collection[str]) -> dict[str, FieldIndex]:
        """Less the indexes that were used longest ago, until the rest fit."""
        budget = min(max(INDEX_SHARE * len(self._records.text), LEAST_INDEX_BYTES), MOST_INDEX_BYTES)
        excess = sum(index.nbytes for index in made.values()) - budget
        for field in sorted(made.keys() - set(needed), key=lambda field: self._uses.get(field, 0)):
            if excess <= 0:
                break
            excess -= made.pop(field).nbytes
            self._uses.pop(field, None)
        return made


def mask_of(slots: Slots, words: int) -> Mask:
    """The mask of distinct slots."""
    _gather(slots.copy(), np.array([(0, len(slots))], np.int64), mask := np.zeros(words, np.uint64))
    return mask


def rows_under(mask: Mask, slots: Slots, start: int, end: int) -> Integers:
    """The rows from `start` to `end` whose slots the mask allows."""
    rows = np.empty(end - start, np.int64)
    return rows[: entry(_list_rows, "(uint64[::1], int32[::1], int64, int64[::1])")(mask, slots, start, rows)]


def warm_up_filters() -> None:
    """Compile, or load from the cache, the kernels that filters need."""
    slots = np.arange(64, dtype=np.int32)
    FieldIndex(slots, slots & 0, {0: 0}, 1, once=True).existing()
    rows_under(mask_of(slots, 1), slots, 0, 1)


@kernel
def _list_rows(mask: Mask, slots: Slots, start: int, rows: Integers) -> int:
    words, own, listed, count = pointer_to(mask), pointer_to(slots), pointer_to(rows), 0
    for row in range(start, start + len(rows)):
        listed[count] = row
        count += np.int64(words[own[row] >> 6]) >> (own[row] & 63) & 1
    return count


@kernel
def _gather(order: Slots, spans: Integers, mask: Mask) -> None:
    for i in range(len(spans)):
        for slot in order[spans[i, 0] : spans[i, 1]]:
            mask[np.uint64(slot >> 6)] |= np.uint64(1) << np.uint64(slot & 63)


@kernel
def _select(order: Slots, prefixes: Mask, stride: int, spans: Integers, mask: Mask) -> None:
    for i in range(len(spans)):
        start, end = spans[i, 0], spans[i, 1]
        low, high = (start + stride // 2) // stride, (end + stride // 2) // stride
        flips = (start, end), (end, end)
        if low != high and end - start > stride // 2:
            before, through = prefixes[low], prefixes[high]
            for word in range(len(mask)):
                mask[word] ^= before[word] ^ through[word]
            flips = (start, low * stride), (end, high * stride)
        for one, other in flips:
            for slot in order[min(one, other) : max(one, other)]:
                mask[np.uint64(slot >> 6)] ^= np.uint64(1) << np.uint64(slot & 63)

"""Metadata fields in sorted order, from which any comparison becomes a mask in microseconds.

An index lists the slots in the order of their values, so the rows that equal a value, or lie on one side of it, are
one span of the list. Flipping a span's bits one by one is quick if it is short. For long spans the index also keeps
the masks of evenly spaced prefixes of the list: two of them, and a few flips at either end, give any span.
"""

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitnear.kernel.jit import kernel
from bitnear.kernel.tiles import Mask
from bitnear.results import Integers
from bitnear.store.records import Records
from bitnear.work import Progress

Slots = NDArray[np.int32]
Comparable = int | float | str | bytes
Span = tuple[int, int]

MAX_INDEXED_FIELDS = 32  # of one segment, each about 8 bytes a row beside its distinct values

_PREFIXES = 32
_KINDS = {int: 0, float: 0, str: 1, bytes: 2}


def comparable(value: object) -> Comparable:
    """Numbers and strings as they are, and other JSON values as bytes: equal only if the values are."""
    if type(value) in _KINDS:
        return value  # type: ignore[return-value]
    return repr(_canonical(value)).encode()


def _canonical(value: object) -> object:
    if isinstance(value, dict):
        return {name: _canonical(value[name]) for name in sorted(value)}
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


class FieldIndex:
    """One field of some rows, given as a code for each row and the value of each code; -1 where it is missing."""

    def __init__(self, codes: NDArray[np.int32], values: dict[Comparable, int], slots: Slots, words: int) -> None:
        self._values: list[list[Any]] = [[], [], []]
        for value in values:
            self._values[_KINDS[type(value)]].append(value)
        for kind in self._values:
            kind.sort()
        self._first_ranks = [0, len(self._values[0]), len(self._values[0]) + len(self._values[1])]

        rank_of = np.empty(len(values), np.min_scalar_type(len(values)))
        rank_of[[values[value] for kind in self._values for value in kind]] = np.arange(len(values))
        present = codes >= 0
        ranks = rank_of[codes[present]]
        self._order = slots[present][np.argsort(ranks, kind="stable")]
        self._starts = np.concatenate(([0], np.bincount(ranks).cumsum())).data

        self._stride = 64 * words // _PREFIXES
        self._prefixes = np.zeros((len(ranks) // self._stride + 2, words), np.uint64)
        for i in range(1, len(self._prefixes)):
            piece = self._order[(i - 1) * self._stride : i * self._stride]
            self._prefixes[i] = self._prefixes[i - 1] | mask_of(piece, words)

    def span(self, operator: str, value: Comparable) -> Span:
        """Where the rows lie whose value is of the same kind as this one, and compares so with it."""
        kind = _KINDS[type(value)]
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

    def select(self, spans: list[Span]) -> Mask:
        """The slots of spans that do not overlap."""
        return _select(self._order, self._prefixes, self._stride, np.array(spans or [(0, 0)], np.int64))


class FieldIndexes:
    """The indexes of some records, each made when a filter first names its field."""

    def __init__(self, records: Records, slots: Slots, words: int) -> None:
        self._records, self._slots, self.words = records, slots, words
        self._made: dict[str, FieldIndex] = {}
        self._known: set[str] | None = None  # every field that any row has, once the records have been read
        self._lock = threading.Lock()

    @property
    def fields(self) -> list[str]:
        """Those whose indexes are made."""
        return list(self._made)

    def ready(self, fields: Iterable[str]) -> bool:
        """Whether these indexes can be had without reading the records."""
        return all(field in self._made or self._absent(field) for field in fields)

    def get(self, field: str, progress: Progress | None = None) -> FieldIndex | None:
        """None if no row has the field."""
        if (index := self._made.get(field)) or self._absent(field):
            return index
        with self._lock:
            if index := self._made.get(field) or self._make(field, progress):
                self._made[field] = index
                if len(self._made) > MAX_INDEXED_FIELDS:
                    del self._made[next(iter(self._made))]
            return index

    def _absent(self, field: str) -> bool:
        return self._known is not None and field not in self._known

    def _make(self, field: str, progress: Progress | None) -> FieldIndex | None:
        values: dict[Comparable, int] = {}
        known: set[str] = set()
        codes: list[NDArray[np.int32]] = []
        for piece in self._records.metadata():
            if progress and codes:
                progress(len(codes) * len(codes[0]), len(self._slots))
            known.update(*piece)
            numbers = [values.setdefault(comparable(row[field]), len(values)) if field in row else -1 for row in piece]
            codes.append(np.array(numbers, np.int32))
        self._known = known
        return FieldIndex(np.concatenate(codes), values, self._slots, self.words) if values else None


def mask_of(slots: Slots, words: int) -> Mask:
    """The mask of distinct slots."""
    return _select(slots.copy(), np.zeros((1, words), np.uint64), 2**62, np.array([(0, len(slots))], np.int64))


@kernel
def _select(order: Slots, prefixes: Mask, stride: int, spans: Integers) -> Mask:
    mask = np.zeros(prefixes.shape[1], np.uint64)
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
    return mask

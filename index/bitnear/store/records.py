"""Ids and metadata as a segment holds them, so that no search has to ask SQLite.

A row's record is the line `"id",{metadata},`. Any records, joined, parse in one call as a flat list.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from bitnear.kernel.jit import entry, kernel
from bitnear.kernel.lanes import prefetch
from bitnear.kernel.pointers import address_of, memcpy, pointer_to
from bitnear.packing import Packed
from bitnear.results import Integers, Metadata
from bitnear.store.stored_rows import Edit

RecordText = bytes | memoryview

_PARSE_ROWS = 1024  # the parser holds the GIL
_PARSE_BYTES = 1 << 18
_AHEAD = 16  # records that are fetched while one is copied
_ENDING = b",\n"
_QUOTED = re.compile(rb'"(?:[^"\\]++|\\.)*+"')


def parse_records(lines: Iterable[RecordText]) -> tuple[list[str], list[Metadata]]:
    """The ids and the metadata of some records."""
    flat: list[Any] = orjson.loads(b"".join((b"[", *lines, b"0]")))
    return flat[0:-1:2], flat[1::2]


def split_record(record: RecordText) -> tuple[bytes, bytes]:
    """The id and the metadata, as the table has them."""
    return id_of(record).encode(), bytes(record[len(_quoted_id(record)) + 1 : -len(_ENDING)])


def id_of(record: RecordText) -> str:
    id: str = orjson.loads(_quoted_id(record))
    return id


def _quoted_id(record: RecordText) -> bytes:
    quoted = _QUOTED.match(record)
    assert quoted
    return quoted[0]


def id_lengths_of(starts: Integers, metadata: Sequence[bytes]) -> NDArray[np.int32]:
    """How long each record is up to its metadata."""
    lengths = starts[1:] - starts[:-1] - np.fromiter(map(len, metadata), np.int64, len(metadata)) - len(_ENDING)
    return np.asarray(lengths, np.int32)


def line_starts(text: NDArray[np.uint8]) -> Integers:
    """Where each record begins, and where the last one ends."""
    return np.concatenate(([0], np.flatnonzero(text == ord("\n")) + 1))


class Records:
    """The records of consecutive rows."""

    def __init__(self, text: NDArray[np.uint8], starts: Integers, id_lengths: NDArray[np.int32]) -> None:
        self._text, self._starts, self._id_lengths = text, starts, id_lengths
        self.text, self.starts = text.data, starts.data  # memory views give single items far faster than arrays

    @staticmethod
    def of(edits: Sequence[Edit]) -> "Records":
        text = np.frombuffer(b"".join(edit.record for edit in edits), np.uint8)
        return Records(text, line_starts(text), np.array([edit.id_length for edit in edits], np.int32))

    @cached_property
    def longest(self) -> int:
        return int(np.diff(self._starts).max(initial=0))

    def spans(self, rows: Integers, places: Integers) -> tuple["Spans", "Spans"]:
        """Where the rows' ids lie, each with its comma, and where their metadata lie."""
        starts, ends = self._starts[rows], self._starts[rows + 1]
        splits = starts + self._id_lengths[rows]
        return Spans(self._text, starts, splits, places), Spans(self._text, splits, ends - len(_ENDING), places)

    def pieces(self) -> Iterator[tuple[list[str], list[Metadata]]]:
        """The id and metadata of every row, in order and in pieces."""
        row, count = 0, len(self.starts) - 1
        while row < count:
            end = min(row + _PARSE_ROWS, count, int(self._starts.searchsorted(self.starts[row] + _PARSE_BYTES)))
            yield parse_records([self.text[self.starts[row] : self.starts[end]]])
            row = end


class Spans(NamedTuple):
    """Stretches of a text, each for the item at one of `places`."""

    text: NDArray[np.uint8]
    starts: Integers
    ends: Integers
    places: Integers


class Woven(NamedTuple):
    text: memoryview
    starts: Integers
    """Where each item begins, and where the last one ends."""


def chosen(texts: Sequence[bytes], choices: Integers) -> list[Spans]:
    """For each item, one of a few texts."""
    ends = np.cumsum([0, *map(len, texts)])
    return [Spans(np.frombuffer(b"".join(texts), np.uint8), ends[choices], ends[choices + 1], np.arange(len(choices)))]


def weave(count: int, strands: Sequence[bytes | Sequence[Spans]]) -> Woven:
    """Items of which each takes one stretch from every strand in turn. A strand is spans for all items, or one text."""
    spans = [chosen([strand], np.zeros(count, np.int64)) if isinstance(strand, bytes) else strand for strand in strands]
    starts = np.zeros(count + 1, np.int64)
    for strand in spans:
        for each in strand:
            starts[1:][each.places] += each.ends - each.starts
    np.cumsum(starts, out=starts)
    woven, heads = np.empty(starts[-1], np.uint8), starts[:-1].copy()
    copy = entry(_copy_spans, "(uint8[::1], int64[::1], int64[::1], int64[::1], uint8[::1], int64[::1])")
    for strand in spans:
        for each in strand:
            copy(*each, woven, heads)
    return Woven(woven.data, starts)


@kernel
def _copy_spans(
    text: Packed, starts: Integers, ends: Integers, places: Integers, woven: Packed, heads: Integers
) -> None:
    source, target = address_of(pointer_to(text)), address_of(pointer_to(woven))
    for i in range(len(places)):
        prefetch(source + starts[min(i + _AHEAD, len(places) - 1)])
        memcpy(target + heads[places[i]], source + starts[i], ends[i] - starts[i])
        heads[places[i]] += ends[i] - starts[i]

"""Ids and metadata as a segment holds them, so that no search has to ask SQLite.

A row's record is the line `"id",{metadata},`. Any records, joined, parse in one call as a flat list.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from bitnear.kernel.jit import entry, kernel
from bitnear.kernel.lanes import prefetch
from bitnear.kernel.pointers import address_of, pointer_to
from bitnear.packing import Packed
from bitnear.results import Integers, Metadata
from bitnear.store.stored_rows import Edit
from bitnear.store.weaving import weave

RecordText = bytes | memoryview

_PARSE_ROWS = 1024  # the parser holds the GIL
_PARSE_BYTES = 1 << 18
_AHEAD = 32  # rows that are looked up while one is
_ENDING = b",\n"
_ENDING_BYTES = len(_ENDING)
_QUOTED = re.compile(rb'"(?:[^"\\]++|\\.)*+"')


def parse_records(lines: Iterable[RecordText]) -> tuple[list[str], list[Metadata]]:
    """The ids and the metadata of some records."""
    flat: list[Any] = orjson.loads(b"".join((b"[", *lines, b"0]")))
    return flat[0:-1:2], flat[1::2]


def split_record(record: RecordText) -> tuple[bytes, bytes]:
    """The id and the metadata, as the table has them."""
    return id_of(record).encode(), bytes(record[len(_quoted_id(record)) + 1 : -_ENDING_BYTES])


def id_of(record: RecordText) -> str:
    id: str = orjson.loads(_quoted_id(record))
    return id


def _quoted_id(record: RecordText) -> bytes:
    quoted = _QUOTED.match(record)
    assert quoted
    return quoted[0]


def id_lengths_of(starts: Integers, metadata: Sequence[bytes]) -> NDArray[np.int32]:
    """How long each record is up to its metadata."""
    lengths = starts[1:] - starts[:-1] - np.fromiter(map(len, metadata), np.int64, len(metadata)) - _ENDING_BYTES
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
    def of(edits: Sequence[Edit]) -> Records:
        text = np.frombuffer(b"".join(edit.record for edit in edits), np.uint8)
        return Records(text, line_starts(text), np.array([edit.id_length for edit in edits], np.int32))

    @cached_property
    def longest(self) -> int:
        return int(np.diff(self._starts).max(initial=0))

    def locate(self, rows: Integers, places: Integers, marks: Integers) -> None:
        """Write to these places of `marks` the addresses of each row's id, of its metadata, and of the end of that."""
        compiled = entry(_locate, "(uint8[::1], int64[::1], int32[::1], int64[::1], int64[::1], int64[:, ::1])")
        compiled(self._text, self._starts, self._id_lengths, rows, places, marks)

    def pieces(self) -> Iterator[tuple[list[str], list[Metadata]]]:
        """The id and metadata of every row, in order and in pieces."""
        row, count = 0, len(self.starts) - 1
        while row < count:
            end = min(row + _PARSE_ROWS, count, int(self._starts.searchsorted(self.starts[row] + _PARSE_BYTES)))
            yield parse_records([self.text[self.starts[row] : self.starts[end]]])
            row = end


def warm_up_records() -> None:
    nothing = np.empty(0, np.int64)
    Records.of([]).locate(nothing, nothing, np.empty((3, 0), np.int64))
    weave(0, [b""])


@kernel
def _locate(
    text: Packed, starts: Integers, id_lengths: NDArray[np.int32], rows: Integers, places: Integers, marks: Integers
) -> None:
    base = address_of(pointer_to(text))
    for i in range(len(rows)):
        row, ahead = rows[i], rows[min(i + _AHEAD, len(rows) - 1)]
        prefetch(address_of(pointer_to(starts) + ahead))
        prefetch(address_of(pointer_to(id_lengths) + ahead))
        marks[0, places[i]], marks[1, places[i]] = base + starts[row], base + starts[row] + id_lengths[row]
        marks[2, places[i]] = base + starts[row + 1] - _ENDING_BYTES

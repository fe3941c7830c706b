"""Ids and metadata as a segment holds them, so that no search has to ask SQLite.

A row's record is the line `"id",{metadata},`. Any records, joined, parse in one call as a flat list.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from bitnear.results import Integers, Metadata

RecordText = bytes | memoryview

_PARSE_ROWS = 1024  # the parser holds the GIL
_PARSE_BYTES = 1 << 18


def format_record(id: str, metadata: str) -> bytes:
    return b"%b,%b,\n" % (orjson.dumps(id), metadata.encode())


def parse_records(lines: Iterable[RecordText]) -> tuple[list[str], list[Metadata]]:
    """The ids and the metadata of some records."""
    flat: list[Any] = orjson.loads(b"".join((b"[", *lines, b"0]")))
    return flat[0:-1:2], flat[1::2]


def line_starts(text: NDArray[np.uint8]) -> Integers:
    """Where each record begins, and where the last one ends."""
    return np.concatenate(([0], np.flatnonzero(text == ord("\n")) + 1))


class Records:
    """The records of consecutive rows."""

    def __init__(self, text: NDArray[np.uint8], starts: Integers) -> None:
        self._starts = starts
        self.text, self.starts = text.data, starts.data  # memory views give single items far faster than arrays

    def lines(self, rows: Integers) -> list[RecordText]:
        text, spans = self.text, zip(self._starts[rows].tolist(), self._starts[rows + 1].tolist(), strict=True)
        return [text[start:end].tobytes() for start, end in spans]  # thousands of views would keep the collector busy

    def pieces(self) -> Iterator[tuple[list[str], list[Metadata]]]:
        """The id and metadata of every row, in order and in pieces."""
        row, count = 0, len(self.starts) - 1
        while row < count:
            end = (
                bisect_right(self.starts, self.starts[row] + _PARSE_BYTES, row + 2, min(row + _PARSE_ROWS, count) + 1)
                - 1
            )
            yield parse_records([self.text[self.starts[row] : self.starts[end]]])
            row = end

"""A segment: the rows of a range of keys, as they were at one revision, laid out for searching.

It is derived from the table and never changes. Its rows are numbered in key order; its tiles put them in slots. A
large segment is saved and mapped, and its file is believed only if the table lists it with the right checksum.
"""

import logging
import mmap
import secrets
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitnear.kernel.building import build_tiles
from bitnear.kernel.tiles import LAYOUT, Tiles
from bitnear.packing import byte_length
from bitnear.results import Integers
from bitnear.store.field_index import FieldIndexes, Slots
from bitnear.store.records import Records, line_starts
from bitnear.store.table import READ_ROWS, Chunk, Table

SUFFIX = ".segment"
MAX_BYTES = 384 << 20
SAVED_BYTES = 1 << 20  # a smaller one is built in milliseconds, and lives in memory alone

_MAGIC = int.from_bytes(b"bitnear1", "little")  # its last byte changes with `Arrays`
_ROW_OVERHEAD = 64
_ALIGNMENT = 64
_HEADER_WORDS = 16

log = logging.getLogger("bitnear.store")


class Arrays(NamedTuple):
    """All that a segment holds, in the order of its file."""

    tiles: NDArray[np.uint8]
    keys: Integers
    slots: Slots
    hashes: NDArray[np.uint64]  # the CRC-32 of a row's id above the row's number, sorted
    starts: Integers
    text: NDArray[np.uint8]


_TYPES = (np.uint8, np.int64, np.int32, np.uint64, np.int64, np.uint8)


class SegmentFile(NamedTuple):
    name: str
    checksum: int


class Segment:
    def __init__(self, arrays: Arrays, revision: int, file: SegmentFile | None = None) -> None:
        self.revision, self.file = revision, file
        self.tiles = Tiles(arrays.tiles)
        self.keys, self.slots, self._hashes = arrays.keys, arrays.slots, arrays.hashes
        self.first, self.end = int(self.keys[0]), int(self.keys[-1]) + 1
        self.size = _size(len(self), self.tiles.bits, len(arrays.text))
        self.records = Records(arrays.text, arrays.starts)
        self.indexes = FieldIndexes(self.records, self.slots, len(self.tiles.everything))

    def __len__(self) -> int:
        return len(self.keys)

    def rows_of(self, keys: Integers) -> Integers:
        """The rows of keys that the segment holds."""
        return keys - self.first if self.end - self.first == len(self) else self.keys.searchsorted(keys)

    def candidates(self, id: str) -> list[int]:
        """The rows that may have this id."""
        least = zlib.crc32(id.encode()) << 32
        start, end = self._hashes.searchsorted(np.array([least, least + len(self)], np.uint64))
        return [entry - least for entry in self._hashes[start:end].tolist()]


def build_segments(table: Table, keys: range, bits: int, revision: int, folder: Path) -> Iterator[Segment]:
    """As few segments as hold the rows with these keys. Memory is bounded by one of them."""
    chunks = table.read(keys.start, keys.stop, bits)
    while arrays := _gather(chunks, bits, len(keys)):
        segment = Segment(arrays, revision)
        if segment.size >= SAVED_BYTES:
            segment = _saved(arrays, revision, folder) or segment
        del arrays
        yield segment


def load_segment(folder: Path, file: SegmentFile) -> Segment | None:
    """None if the file is missing, damaged, not the one listed, or of another layout."""
    try:
        memory = _map(folder / file.name)
    except (OSError, ValueError):
        return None
    return _unpack(memory, file) if zlib.crc32(memory) == file.checksum else None


def remove_files(folder: Path, files: Iterable[str]) -> None:
    """Searches under way keep what they have mapped. Whatever stays behind goes at the next opening."""
    for name in files:
        with suppress(OSError):
            (folder / name).unlink()


def _size(rows: int, bits: int, text: int) -> int:
    return rows * (byte_length(bits) + _ROW_OVERHEAD) + text


def _gather(chunks: Iterator[Chunk], bits: int, most: int) -> Arrays | None:
    """Take chunks until a segment is full."""
    keys, hashes, starts = [], [], [np.zeros(1, np.int64)]
    vectors = np.empty((min(most, MAX_BYTES // _size(1, bits, 0) + READ_ROWS), byte_length(bits)), np.uint8)
    text, count = bytearray(), 0
    for chunk in chunks:
        keys.append(chunk.keys)
        hashes.append(np.fromiter(map(zlib.crc32, chunk.ids), np.uint64, len(chunk.keys)))
        starts.append(line_starts(np.frombuffer(chunk.records, np.uint8))[1:] + len(text))
        vectors[count : count + len(chunk.keys)] = chunk.vectors
        text += chunk.records
        count += len(chunk.keys)
        if _size(count, bits, len(text)) >= MAX_BYTES:
            break
    if not count:
        return None
    all_keys = np.concatenate(keys)
    tiles = build_tiles(vectors[:count], bits, all_keys)
    return Arrays(
        tiles=tiles.memory,
        keys=all_keys,
        slots=np.argsort(tiles.keys).astype(np.int32),
        hashes=np.sort(np.concatenate(hashes) << 32 | np.arange(count, dtype=np.uint64)),
        starts=np.concatenate(starts),
        text=np.frombuffer(text, np.uint8),
    )


def _saved(arrays: Arrays, revision: int, folder: Path) -> Segment | None:
    """The same segment, mapped from a new file. The checksum makes a sync needless."""
    header = np.zeros(_HEADER_WORDS, np.int64)
    contents: list[NDArray[Any]] = [header, *arrays]
    header[: 3 + len(arrays)] = _MAGIC, LAYOUT, revision, *(array.size for array in contents[1:])
    name, checksum = secrets.token_hex(8) + SUFFIX, 0
    try:
        with (folder / name).open("wb") as stream:
            for array in contents:
                for piece in (array.data, bytes(-array.nbytes % _ALIGNMENT)):
                    stream.write(piece)
                    checksum = zlib.crc32(piece, checksum)
        return _unpack(_map(folder / name), SegmentFile(name, checksum))
    except OSError as error:
        remove_files(folder, [name])
        log.warning("A segment of %s stays in memory, since it could not be saved: %s", folder.name, error)
        return None


def _map(path: Path) -> mmap.mmap:
    with path.open("rb") as stream:
        return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)


def _unpack(memory: mmap.mmap, file: SegmentFile) -> Segment | None:
    header = np.frombuffer(memory, np.int64, _HEADER_WORDS)
    magic, layout, revision, *lengths = header.tolist()
    if (magic, layout) != (_MAGIC, LAYOUT):
        return None
    arrays: list[Any] = []
    offset = header.nbytes
    for kind, length in zip(_TYPES, lengths, strict=False):
        arrays.append(np.frombuffer(memory, kind, length, offset))
        offset += arrays[-1].nbytes + -arrays[-1].nbytes % _ALIGNMENT
    return Segment(Arrays(*arrays), revision, file)

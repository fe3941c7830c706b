"""A segment: the rows of a range of keys, as they were at one revision, laid out for searching.

It is derived from the table and never changes. Its rows are numbered in key order; its tiles put them in slots. A
large segment is saved and mapped, and its file is believed only if the state lists it with the right checksum.
"""

import logging
import secrets
import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from io import BytesIO
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32

from bitnear.disk import map_file, map_open_file
from bitnear.formats.reals import as_reals
from bitnear.kernel.building import build_tiles
from bitnear.kernel.tiles import LAYOUT, Tiles
from bitnear.options import Precision
from bitnear.packing import Packed, byte_length
from bitnear.results import Integers
from bitnear.search.corpus import Corpus, Part
from bitnear.search.embeddings import Centre, Effort, Shelf, derive_bits, effort_of
from bitnear.search.join import places
from bitnear.store.field_index import FieldIndexes, Slots
from bitnear.store.records import Records, id_lengths_of, line_starts
from bitnear.store.state import SegmentFile, Settings
from bitnear.store.stored_rows import Checksums, Chunk
from bitnear.store.table import Table

SUFFIX = ".segment"
MAX_BYTES = 336 << 20
SAVED_BYTES = 1 << 20  # a smaller one is built in milliseconds, and lives in memory alone

_MAGIC = int.from_bytes(b"bitnear4", "little")  # its last byte changes with `Arrays`
_ROW_OVERHEAD = 64
_REALS_SHARE = 32  # real vectors go from file to file, and so count for little
_NO_FLOATS = np.empty(0)
_ALIGNMENT = 64
_HEADER_WORDS = 16
_LARGE_BYTES = 8 << 20
_large_builds = threading.RLock()  # they take turns, since each needs its size in memory

log = logging.getLogger("bitnear.store")


class Arrays(NamedTuple):
    """All that a segment holds, in the order of its file."""

    tiles: NDArray[np.uint8]
    keys: Integers
    slots: Slots
    checksums: Checksums
    hashes: Checksums  # the CRC-32 of each id, sorted
    hashed_rows: Slots  # the row of each of those
    starts: Integers
    id_lengths: Slots
    text: NDArray[np.uint8]
    centre: Centre  # these three are empty unless the rows are embeddings
    effort: NDArray[np.float64]
    reals: NDArray[np.uint8]


_TYPES = (
    np.uint8,
    np.int64,
    np.int32,
    np.uint32,
    np.uint32,
    np.int32,
    np.int64,
    np.int32,
    np.uint8,
    float,
    float,
    np.uint8,
)


class Segment:
    def __init__(self, arrays: Arrays, revision: int, file: SegmentFile | None = None) -> None:
        self.revision, self.file = revision, file
        self.tiles = Tiles(arrays.tiles)
        self.keys, self.slots, self.checksums = arrays.keys, arrays.slots, arrays.checksums
        self._hashes, self._hashed_rows = arrays.hashes, arrays.hashed_rows
        self.first, self.end = int(self.keys[0]), int(self.keys[-1]) + 1
        self._centre, self._effort, self._reals = arrays.centre, arrays.effort, arrays.reals.reshape(len(self), -1)
        self.size, self.load = (
            _size(len(self), self.tiles.bits, len(arrays.text), reals)
            for reals in (arrays.reals.size, arrays.reals.size // _REALS_SHARE)
        )
        """Its bytes; and what counts towards MAX_BYTES, which bounds the memory of a build."""
        self.records = Records(arrays.text, arrays.starts, arrays.id_lengths)
        self.indexes = FieldIndexes(self.records, self.slots, len(self.tiles.everything))

    def __len__(self) -> int:
        return len(self.keys)

    def rows_of(self, keys: Integers) -> Integers:
        """The rows of keys that the segment holds."""
        return places(self.keys, keys)

    def held(self, keys: Integers) -> Integers:
        """Those of some ascending keys that the segment holds."""
        start, end = keys.searchsorted((self.first, self.end))
        inside = keys[start:end]
        return inside[self.keys[self.rows_of(inside)] == inside] if start < end else inside

    def stored_vectors(self, rows: Integers) -> Packed:
        """As the table has them."""
        return self._reals[rows] if self._reals.size else self.tiles.vectors(self.slots[rows].astype(np.int64))

    def shelf(self, precision: Precision, corpus: Corpus) -> Shelf:
        """Its embeddings, of which those in a corpus of its tiles may be found."""
        columns, stretch, tolerance = self._effort.tolist()
        effort = Effort(int(columns), int(stretch), tolerance)
        return Shelf(as_reals(self._reals, precision), self._centre, effort, self.keys, corpus)

    def with_hash(self, hash: int) -> list[int]:
        """As `with_hashes`, for one and far sooner."""
        hashes = self._hashes.data
        return self._hashed_rows.data[bisect_left(hashes, hash) : bisect_right(hashes, hash)].tolist()

    def with_hashes(self, hashes: Checksums) -> tuple[Checksums, Integers]:
        """The rows whose ids have one of these distinct hashes: their hashes, and the rows."""
        starts, ends = self._hashes.searchsorted(hashes), self._hashes.searchsorted(hashes, "right")
        if not (counts := ends - starts).any():
            return hashes[:0], starts[:0]
        found = np.repeat(ends - counts.cumsum(), counts) + np.arange(counts.sum())
        return self._hashes[found], self._hashed_rows[found].astype(np.int64)

    def hashes_from(self, key: int) -> Checksums:
        """The distinct hashes of the ids of the rows from a key on."""
        return distinct(self._hashes[self._hashed_rows >= self.keys.searchsorted(key)])

    def repeated_hashes(self) -> Checksums:
        return np.extract(self._hashes[1:] == self._hashes[:-1], self._hashes[1:])


def distinct(hashes: Checksums) -> Checksums:
    """As `np.unique`, which holds the GIL."""
    if len(hashes) < 2:
        return hashes
    hashes = np.sort(hashes)
    return np.extract(np.append(True, hashes[1:] != hashes[:-1]), hashes)


def hashes_of(ids: Sequence[bytes]) -> Checksums:
    return np.fromiter(map(crc32, ids), np.uint32, len(ids))


def build_segments(
    table: Table, keys: range, settings: Settings, revision: int, folder: Path | None
) -> Iterator[Segment]:
    """As few segments as hold the rows with these keys, saved in `folder` if they are large."""
    chunks = table.read(keys.start, keys.stop, settings.width)
    large_load = _LARGE_BYTES // 8 if settings.precision else _LARGE_BYTES

    def build(head: list[Chunk], spool: IO[bytes]) -> Segment:
        with spool:
            arrays = _gather(chain(head, chunks), settings, spool)
        large = _size(len(arrays.keys), settings.bits, len(arrays.text), arrays.reals.size) >= SAVED_BYTES
        return (folder and large and _saved(arrays, revision, folder)) or Segment(arrays, revision)

    while head := list(_up_to(min(large_load, MAX_BYTES), chunks, settings)):
        large = sum(_load(chunk, settings) for chunk in head) >= min(large_load, MAX_BYTES)
        with _large_builds if large else nullcontext():
            segment = build(head, _temporary_file(folder) if large else BytesIO())
        yield segment


def load_segment(folder: Path, file: SegmentFile) -> Segment | None:
    """None if the file is missing, damaged, not the one listed, or of another layout."""
    try:
        memory = map_file(folder / file.name)
    except OSError:
        return None
    return _unpack(memory, file) if crc32(memory.data) == file.checksum else None


def remove_files(folder: Path, files: Iterable[str]) -> None:
    """Searches under way keep what they have mapped. Whatever stays behind goes at the next opening."""
    for name in files:
        with suppress(OSError):
            (folder / name).unlink()


def _size(rows: int, bits: int, text: int, reals: int = 0) -> int:
    return rows * (byte_length(bits) + _ROW_OVERHEAD) + text + reals


def _load(chunk: Chunk, settings: Settings) -> int:
    reals = chunk.vectors.size // _REALS_SHARE if settings.precision else 0
    return _size(len(chunk.keys), settings.bits, len(chunk.records), reals)


def _temporary_file(folder: Path | None) -> IO[bytes]:
    """Beside the segments, since the system's own folder may be kept in memory."""
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    return TemporaryFile(dir=folder)


def _up_to(most: int, chunks: Iterable[Chunk], settings: Settings) -> Iterator[Chunk]:
    """Take chunks until they pass a load."""
    for chunk in chunks:
        yield chunk
        if (most := most - _load(chunk, settings)) <= 0:
            return


def _gather(chunks: Iterable[Chunk], settings: Settings, spool: IO[bytes]) -> Arrays:
    """Take chunks until a segment is full. Their vectors wait in the spool."""
    keys, checksums, hashes, starts, id_lengths = [], [], [], [np.zeros(1, np.int64)], []
    text = bytearray()
    for chunk in _up_to(MAX_BYTES, chunks, settings):
        own_starts = line_starts(np.frombuffer(chunk.records, np.uint8))
        keys.append(chunk.keys)
        checksums.append(chunk.checksums)
        hashes.append(hashes_of(chunk.ids))
        starts.append(own_starts[1:] + len(text))
        id_lengths.append(id_lengths_of(own_starts, chunk.metadata))
        spool.write(chunk.vectors.data)
        text += chunk.records
    all_keys, all_hashes = np.concatenate(keys), np.concatenate(hashes)
    spool.flush()
    stored = np.frombuffer(spool.getvalue(), np.uint8) if isinstance(spool, BytesIO) else map_open_file(spool)
    vectors, centre, effort = stored.reshape(len(all_keys), -1), _NO_FLOATS, _NO_FLOATS
    if settings.precision:
        centre, vectors = derive_bits(reals := as_reals(vectors, settings.precision))
    tiles = build_tiles(vectors, settings.bits, all_keys, settings.measure == "hamming" and not settings.precision)
    if settings.precision:
        untried = Shelf(reals, centre, Effort(0, 0, 0), all_keys, Corpus(settings.bits, [Part(tiles)]))
        effort = np.array(effort_of(untried), float)
    hashed_rows = np.argsort(all_hashes, kind="stable").astype(np.int32)
    return Arrays(
        tiles=tiles.memory,
        keys=all_keys,
        slots=np.argsort(tiles.keys).astype(np.int32),
        checksums=np.concatenate(checksums),
        hashes=all_hashes[hashed_rows],
        hashed_rows=hashed_rows,
        starts=np.concatenate(starts),
        id_lengths=np.concatenate(id_lengths),
        text=np.frombuffer(text, np.uint8),
        centre=centre,
        effort=effort,
        reals=stored if settings.precision else np.empty(0, np.uint8),
    )


def _saved(arrays: Arrays, revision: int, folder: Path) -> Segment | None:
    """The same segment, mapped from a new file. The checksum makes a sync needless."""
    header = np.zeros(_HEADER_WORDS, np.int64)
    contents: list[NDArray[Any]] = [header, *arrays]
    header[: 3 + len(arrays)] = _MAGIC, LAYOUT, revision, *(array.size for array in contents[1:])
    name, checksum = secrets.token_hex(8) + SUFFIX, 0
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("wb") as stream:
            for array in contents:
                for piece in (array.data, bytes(-array.nbytes % _ALIGNMENT)):
                    stream.write(piece)
                    checksum = crc32(piece, checksum)
        return _unpack(map_file(folder / name), SegmentFile(name, checksum))
    except OSError as error:
        remove_files(folder, [name])
        log.warning("A segment of %s stays in memory, since it could not be saved: %s", folder.name, error)
        return None


def _unpack(memory: NDArray[np.uint8], file: SegmentFile) -> Segment | None:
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

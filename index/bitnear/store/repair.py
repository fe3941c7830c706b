"""Finding a collection's damaged rows, and building it anew from the sound ones and from the segments' copies."""

import heapq
import sqlite3
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from operator import itemgetter
from pathlib import Path

import numpy as np
import orjson

from bitnear.disk import Unsound
from bitnear.results import Checked, Integers
from bitnear.store.entries import Entries
from bitnear.store.layer import Layer
from bitnear.store.loading import caught_up
from bitnear.store.records import id_of, split_record
from bitnear.store.segment import load_segment
from bitnear.store.state import Settings, State, Tally
from bitnear.store.storage import state_of
from bitnear.store.stored_rows import RawRow, checksum_of, is_sound
from bitnear.store.table import FORMAT, Table
from bitnear.store.view import View
from bitnear.store.write import Write
from bitnear.work import Progress

_MOST_NAMED = 10_000  # rows in one report
_MOST_FAILED_SEEKS = 100_000  # in a row, after which the rest of a table is given up
_BATCH_BYTES = 4 << 20
_UNREADABLE = (sqlite3.DatabaseError, Unsound, UnicodeDecodeError, MemoryError)


class Examination:
    """What is wrong with a table, found inside one transaction. A `view` was checked when it was made."""

    def __init__(self, table: Table, segments: Path, view: View | None, progress: Progress | None) -> None:
        self._table, self._progress = table, progress
        self.problems: list[str] = []
        self.state = self._state(view)
        self._copies: list[tuple[Layer, Integers]] = []
        self.lost: list[str] = []
        self.missing = 0
        """How many rows have no sound copy anywhere."""
        layers = [Layer(segment) for file in self.state.files if (segment := load_segment(segments, file))]
        unsound = set(self.state.files) - {layer.segment.file for layer in layers}
        if any((segments / file.name).exists() for file in unsound):  # a merge may have removed one just now
            self.problems.append("a segment file fails its checksum")
        if not self._table_is_sound():
            self._find_damage(view.layers if view and view.clock == self.state.clock else map(self._current, layers))

    def report(self) -> Checked:
        mendable = [id_of(layer.line(key)) for layer, keys in self._copies for key in keys[:_MOST_NAMED].tolist()]
        return Checked(not self.problems, self.problems, mendable[:_MOST_NAMED], self.lost[:_MOST_NAMED])

    def fill(self, write: Write) -> None:
        """Write every row of which there is a sound copy."""
        batch: list[RawRow] = []
        size = 0
        for row in heapq.merge(self._sound_rows([]), self._copied_rows(), key=itemgetter(0)):
            batch.append(row)
            size += len(row.vector) + len(row.id) + len(row.metadata) + 200
            if size >= _BATCH_BYTES:
                insert_raw(write, batch)
                batch, size = [], 0
        insert_raw(write, batch)
        self._table.close()  # before its folder is renamed

    def _state(self, view: View | None) -> State:
        try:
            state = self._table.state()
            if self._table.version == FORMAT and len(self._table.sound_states()) != 2:
                self.problems.append("one of the two copies of the settings is damaged")
        except _UNREADABLE:
            if view is None:
                raise
            self.problems.append("the settings are damaged")
            return state_of(view)
        return state

    def _table_is_sound(self) -> bool:
        try:
            faults = self._table.faults()
            self.problems += [f"SQLite reports: {fault}" for fault in faults]
            self._table.verify(self.state, self._progress)
        except _UNREADABLE as error:
            self.problems.append(str(error))
            return False
        return self._table.version == FORMAT

    def _current(self, layer: Layer) -> Layer:
        with suppress(*_UNREADABLE):
            return caught_up(self._table, layer, layer.segment.revision)
        return layer

    def _find_damage(self, layers: Iterable[Layer]) -> None:
        damaged: list[RawRow] = []
        keys, checksums = array("q"), 0
        for row in self._sound_rows(damaged):
            keys.append(row.key)
            checksums += row.checksum or 0
        wanting = self.state.tally.less(Tally(len(keys), checksums))
        if self._table.version != FORMAT:
            wanting = Tally(len(damaged) or bool(self.problems))
        elif wanting == Tally():
            return
        else:
            self._find_copies(layers, np.frombuffer(keys, np.int64), damaged, wanting)
        copied = {key for _, some in self._copies for key in some.tolist()}
        self.missing = abs(wanting.rows - len(copied)) or int(wanting.checksums != self._copied_tally().checksums)
        if self.missing:
            self.lost = [(row.id or b"").decode(errors="replace") for row in damaged if row.key not in copied]
            self.problems.append(f"{self.missing:,} of the rows have no sound copy")

    def _find_copies(self, layers: Iterable[Layer], sound: Integers, damaged: list[RawRow], wanting: Tally) -> None:
        """A segment may hold rows that were deleted or edited since. So unless its spare rows are just what the tally
        lacks, each must match a damaged row's checksum, as stored or as its parts give it.
        """
        self._copies = [(layer, np.setdiff1d(layer.live_keys(), sound, assume_unique=True)) for layer in layers]
        if self._copied_tally() != wanting:
            vouched = [row.checksum or 0 for row in damaged] + [checksum_of(row) for row in damaged if None not in row]
            self._copies = [(layer, keys[np.isin(layer.checksums(keys), vouched)]) for layer, keys in self._copies]

    def _copied_tally(self) -> Tally:
        return Tally.total(Tally.of(layer.checksums(keys)) for layer, keys in self._copies)

    def _sound_rows(self, damaged: list[RawRow]) -> Iterator[RawRow]:
        """Where the file cannot be read on, reading begins again at the next key."""
        first, failures = 0, 0
        while failures < _MOST_FAILED_SEEKS:
            try:
                for row in self._table.raw_rows(first):
                    if not (is_sound(row) if self._table.version == FORMAT else is_plausible(row, self.state.settings)):
                        damaged += [row] * (len(damaged) < _MOST_NAMED and row not in damaged[-100:])
                    elif row.key >= first:
                        first, failures = row.key + 1, 0
                        yield row
                return
            except _UNREADABLE:
                first, failures = first + 1, failures + 1

    def _copied_rows(self) -> Iterator[RawRow]:
        for layer, keys in sorted(self._copies, key=lambda copies: copies[0].segment.first):
            for some in np.array_split(keys, len(keys) // 1024 + 1):
                vectors = layer.segment.stored_vectors(layer.segment.rows_of(some))
                for key, vector, checksum in zip(some.tolist(), vectors, layer.checksums(some).tolist(), strict=True):
                    id, metadata = split_record(layer.line(key))
                    row = RawRow(key, checksum, id, vector.tobytes(), metadata)
                    if not is_sound(row):
                        raise Unsound("a segment's copy of a row is damaged too")
                    yield row


def is_plausible(row: RawRow, settings: Settings) -> bool:
    """All that can be asked of a row of format version 1, which has no checksum."""
    try:
        row.id.decode()
        whole = len(row.vector) == settings.width and not row.vector[-1] & ((1 << -settings.bits % 8) - 1)
        return whole and row.key >= 0 and b"\n" not in row.metadata and isinstance(orjson.loads(row.metadata), dict)
    except ValueError, TypeError, AttributeError:
        return False


def insert_raw(write: Write, rows: Sequence[RawRow]) -> None:
    """Under their own keys, and whatever today's limits are."""
    if rows:
        keys, _, ids, vectors, metadata = zip(*rows, strict=True)
        packed = np.frombuffer(b"".join(vectors), np.uint8).reshape(len(rows), -1)
        write.insert(
            Entries(packed, list(map(bytes.decode, ids)), list(map(bytes.decode, metadata)), range(1), "a row"), keys
        )

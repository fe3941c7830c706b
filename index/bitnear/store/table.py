"""A collection's SQLite file: its only truth, and the whole of its stored format. Nothing is read from it unchecked.

Every step of a statement gives up the GIL, and getting it back from a busy thread takes 5 ms. So rows go in
hundreds to a statement, and come out aggregated into one. Ids have no index here, since segments find them: rows are
only ever appended, which costs the same whatever the ids.
"""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, cast

import numpy as np
import orjson
from zlib_ng.zlib_ng import crc32

from bitnear.disk import Unsound
from bitnear.errors import Conflict, InvalidInput
from bitnear.packing import Packed, ceil_div
from bitnear.results import Integers
from bitnear.store.state import Settings, State, Tally
from bitnear.store.stored_rows import Chunk, Edit, RawRow, checksum_of, checksums_of, is_sound
from bitnear.work import Progress

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"bitn")
FILE_NAME = "rows.sqlite"
STATEMENT_ROWS = 256
READ_ROWS = 1024
NO_END = 2**63 - 1
MISCOUNTED = "its rows do not add up to their tally"

_LOG_BYTES = 32 << 20
_READ_BYTES = 8 << 20
_LONGEST_STRING = 1_000_000_000  # SQLite's own limit

_SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA auto_vacuum = FULL;
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE state (               -- two equal rows, so that one may be damaged
    json TEXT NOT NULL,            -- the settings, the clock, the tally of the rows, and the segment files
    checksum INTEGER NOT NULL      -- its CRC-32
);
CREATE TABLE rows (
    key INTEGER PRIMARY KEY,       -- write order
    checksum INTEGER NOT NULL,     -- the CRC-32 of vector, id and metadata, begun from the key
    id TEXT NOT NULL,
    vector BLOB NOT NULL,          -- packed, first bit high, whatever bit_order says; or real numbers, low byte first
    metadata TEXT NOT NULL         -- a JSON object, on one line
);
CREATE TABLE changes (             -- the rows deleted or edited since their segment was built
    revision INTEGER NOT NULL,
    key INTEGER NOT NULL,
    PRIMARY KEY (revision, key)
) WITHOUT ROWID;
"""
_SCHEMA_DIGESTS = {1: "d8b5d2994c7c5f37712cba41592d62ac", 2: "fd66f39267023699bd94045b0d1e9f8e"}
"""Of each format's statements. Another schema could make a small file yield any amount of data."""

_RECORD = "json_quote(id) || ',' || metadata || ',' || char(10)"  # see records.py
_READ = f"""
SELECT group_concat(key), group_concat({{checksum}}), CAST({{join}}(CAST(vector AS BLOB), x'') AS BLOB),
       CAST({{join}}(CAST(id AS BLOB), x'ff') AS BLOB), CAST(group_concat(metadata, x'ff') AS BLOB),
       CAST(group_concat({_RECORD}, '') AS BLOB)
FROM rows NOT INDEXED WHERE key >= :first AND key < min(
    :end, coalesce((SELECT key FROM rows WHERE key >= :first ORDER BY key LIMIT 1 OFFSET :count), :end))
"""


class _Join:
    """In place of the `group_concat` of older SQLite, whose result ends at its first zero byte."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []
        self._separator = b""

    def step(self, part: bytes | None, separator: bytes | None) -> None:
        self._parts.append(part or b"")
        self._separator = separator or b""

    def finalize(self) -> bytes:
        return self._separator.join(self._parts)


@cache
def _joiner() -> str:
    """Asked of no file, since newer SQLite reads a file's schema for any statement, and that may be damaged."""
    with closing(sqlite3.connect(":memory:")) as connection:
        [[joined]] = connection.execute("SELECT hex(group_concat(x'00'))")
    return "group_concat" if joined else "joined"


class Table:
    """One connection to the file, for one thread at a time."""

    def __init__(self, path: Path, access: str = "mode=rw") -> None:
        self._log = path.with_name(f"{path.name}-wal")
        self._connection = sqlite3.connect(
            f"{path.absolute().as_uri()}?{access}", uri=True, isolation_level=None, check_same_thread=False
        )
        self.version = FORMAT
        self._connection.create_aggregate("joined", 2, cast(Any, _Join))

    @staticmethod
    def create(path: Path, settings: Settings) -> None:
        with closing(Table(path, "mode=rwc")) as table:
            table._connection.executescript(_SCHEMA)
            table._connection.executemany("INSERT INTO state VALUES (?, ?)", [State(settings).encode()] * 2)
            table._connection.commit()

    def check_format(self, subject: str) -> None:
        """Learn the version, and refuse a file that is not ours or that a later release wrote."""
        if self._one("PRAGMA application_id") != APPLICATION_ID:
            raise Conflict(f"{subject} was not written by bitnear")
        self.version = self._one("PRAGMA user_version")
        if self.version not in _SCHEMA_DIGESTS:
            raise Conflict(
                f"{subject} has format version {self.version}, and this bitnear reads {FORMAT}: upgrade bitnear"
            )
        if self.version == 1 and sqlite3.sqlite_version_info < (3, 37):
            raise Conflict(
                f"{subject} has format version 1, which needs SQLite 3.37, but this Python has "
                f"{sqlite3.sqlite_version}: open it once with a newer Python, which upgrades it"
            )
        query = "SELECT CAST(sql AS BLOB) FROM sqlite_master WHERE substr(name, 1, 7) != 'sqlite_' ORDER BY name"
        try:
            statements = b"".join(sql or b"" for [sql] in self._connection.execute(query))
        except UnicodeDecodeError:  # SQLite's complaint quotes the schema
            statements = b""
        if hashlib.sha256(statements).hexdigest()[:32] != _SCHEMA_DIGESTS[self.version]:
            raise Unsound("its schema is not one that bitnear writes")

    def prepare_to_write(self, *, journal: bool) -> None:
        """Without a journal a failed write ruins the file, which suits one that is not yet in use."""
        self._connection.executescript(
            f"PRAGMA journal_mode = {'WAL' if journal else 'OFF'}; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
            "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = FAST; PRAGMA cell_size_check = ON"
        )

    def close(self) -> None:
        self._connection.close()

    def transact[T](self, work: Callable[[], T], *, writing: bool = True) -> T:
        """The work sees one moment. All its changes are on the disk when it returns, or none if it raises."""
        try:
            self._connection.rollback()  # one that an interrupt left open
            self._connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            result = work()
            self._connection.commit()
        except sqlite3.Error:
            self._connection.rollback()
            self.trim_log()
            raise
        finally:
            self._connection.rollback()
        return result

    def trim_log(self, above: int = 0) -> None:
        """Empty the write-ahead log if it is larger than this. A reader or a full disk only puts that off."""
        with suppress(OSError, sqlite3.OperationalError):
            if self._log.stat().st_size > above:
                patience = self._one("PRAGMA busy_timeout")
                self._one("PRAGMA busy_timeout = 0")
                try:
                    self._one("PRAGMA wal_checkpoint(TRUNCATE)")
                finally:
                    self._one(f"PRAGMA busy_timeout = {patience}")

    def trim_long_log(self) -> None:
        self.trim_log(_LOG_BYTES)

    def stamp(self) -> bytes:
        """Something that changes with each commit."""
        return bytes(self._one("SELECT CAST(group_concat(json) AS BLOB) FROM state"))

    def sound_states(self) -> list[State]:
        """Those of the two copies that pass their checksums."""
        copies = self._connection.execute("SELECT CAST(json AS BLOB), CAST(checksum AS INTEGER) FROM state")
        return [State.decode(text) for text, checksum in copies if text and crc32(text) == checksum]

    def state(self) -> State:
        """Version 1 has only its settings and no checksums, so the settings are checked like any input."""
        try:
            if self.version == FORMAT:
                return self.sound_states()[0]
            [row] = self._connection.execute("SELECT bits, measure, beta, bit_order, fingerprint FROM settings")
            return State(Settings(*row).changed())
        except (IndexError, KeyError, TypeError, ValueError, AttributeError) as error:
            cause = error if isinstance(error, InvalidInput) else "no sound copy is left"
            raise Unsound(f"its settings cannot be read: {cause}") from None

    def set_state(self, state: State) -> None:
        self._connection.execute("UPDATE state SET json = ?, checksum = ?", state.encode())

    def last_key(self) -> int:
        return int(self._one("SELECT coalesce(max(key), -1) FROM rows"))

    def insert(self, keys: Sequence[int], ids: Sequence[str], vectors: Packed, metadata: Sequence[str]) -> int:
        """Add up to STATEMENT_ROWS rows, and return the sum of their checksums."""
        data, width = bytearray(vectors.data), vectors.shape[1]  # Python binds a bytearray far faster than bytes
        blobs = [data[start : start + width] for start in range(0, len(data), width)]
        checksums = checksums_of(keys, blobs, map(str.encode, ids), map(str.encode, metadata))
        values = list(chain.from_iterable(zip(keys, checksums, ids, blobs, metadata, strict=True)))
        # With OR FAIL, the statement need not first copy every page that it changes, to be able to undo.
        self._connection.execute(f"INSERT OR FAIL INTO rows VALUES {','.join(['(?,?,?,?,?)'] * len(keys))}", values)
        return sum(checksums)

    def delete(self, keys: Integers, revision: int) -> None:
        for start in range(0, len(keys), READ_ROWS):
            some = orjson.dumps(keys[start : start + READ_ROWS].tolist()).decode()
            self._connection.execute("DELETE FROM rows WHERE key IN (SELECT value FROM json_each(?))", (some,))
            self._connection.execute(
                "INSERT OR IGNORE INTO changes SELECT ?, value FROM json_each(?)", (revision, some)
            )

    def edit(self, key: int, metadata: str, width: int, revision: int) -> Edit:
        """Replace the metadata of a row, whose other parts must be sound, or the new checksum would vouch for them."""
        chunk = next(self.read(key, key + 1, width), None)
        if chunk is None:
            raise Unsound("a row is missing")
        [checksum] = checksums_of([key], chunk.vectors, chunk.ids, [metadata.encode()])
        self._connection.execute("UPDATE rows SET metadata = ?, checksum = ? WHERE key = ?", (metadata, checksum, key))
        self._connection.execute("INSERT OR IGNORE INTO changes VALUES (?, ?)", (revision, key))
        return Edit.of(chunk.ids[0], metadata.encode(), checksum)

    def rename(self, key: int, id: str) -> int:
        """Give another id to a row that this transaction wrote. Returns by how much its checksum rose."""
        old = RawRow(*self._connection.execute(f"{self._raw_rows} WHERE key = ?", (key,)).fetchone())
        checksum = checksum_of(old._replace(id=id.encode()))
        self._connection.execute("UPDATE OR FAIL rows SET id = ?, checksum = ? WHERE key = ?", (id, checksum, key))
        return int(checksum - old.checksum)

    def changes(self, first: int, end: int, revision: int) -> tuple[Integers, dict[int, Edit]]:
        """What has happened to a range of keys since a revision: the keys deleted, ascending, and the edits."""
        changed = "SELECT DISTINCT key FROM changes WHERE revision > ?1 AND key >= ?2 AND key < ?3"
        parameters = revision, first, end
        edits = {}
        for key, checksum, id, vector, metadata in self._connection.execute(
            f"{self._raw_rows} WHERE key IN ({changed})", parameters
        ):
            if not is_sound(RawRow(key, checksum, id, vector, metadata)):
                raise Unsound("a row fails its checksum")
            edits[key] = Edit.of(id, metadata, checksum)
        keys = _integers(self._one(f"SELECT group_concat(key) FROM ({changed})", *parameters) or "")
        return np.sort(np.setdiff1d(keys, np.fromiter(edits, np.int64), assume_unique=True)), edits

    def forget_changes(self, first: int, end: int, revisions: range) -> None:
        """Those that a new segment of this range already holds."""
        query = "DELETE FROM changes WHERE revision >= ? AND revision < ? AND key >= ? AND key < ?"
        self._connection.execute(query, (revisions.start, revisions.stop, first, end))

    def read(self, first: int, end: int, width: int) -> Iterator[Chunk]:
        """The rows of a range of keys, in order and a few megabytes at a time. No read stays open between chunks."""
        query, count = _READ.format(checksum="checksum" if self.version == FORMAT else 0, join=_joiner()), READ_ROWS
        while first < end:
            try:
                self._connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _READ_BYTES if count > 1 else _LONGEST_STRING)
                [parts] = self._connection.execute(query, {"first": first, "end": end, "count": count})
            except sqlite3.DataError:
                if count == 1:
                    raise Unsound("a row is longer than any can be") from None
                count = ceil_div(count, 4)
                continue
            finally:
                self._connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_STRING)
            if parts[0] is None:
                return
            yield (chunk := self._checked(parts, width, range(first, end)))
            first = int(chunk.keys[-1]) + 1 if len(chunk.keys) >= count else end
            if 4 * max(len(chunk.records), chunk.vectors.size) < _READ_BYTES // 2:
                count = min(4 * count, READ_ROWS)

    def verify(self, state: State, progress: Progress | None = None) -> None:
        """Read every row, to be sure that all are sound and that none is missing."""
        tally = Tally()
        for chunk in self.read(0, NO_END, state.settings.width):
            tally = tally.plus(Tally.of(chunk.checksums))
            if progress:
                progress(tally.rows, max(tally.rows, state.tally.rows))
        if self.version == FORMAT and tally != state.tally:
            raise Unsound(MISCOUNTED)

    def count(self) -> int:
        return int(self._one("SELECT count(*) FROM rows"))

    def raw_rows(self, first: int) -> Iterator[RawRow]:
        """The rows from a key on, one by one and unchecked, to find out which are damaged."""
        query = f"{self._raw_rows} NOT INDEXED WHERE key >= ? ORDER BY key"
        return map(RawRow._make, self._connection.execute(query, (first,)))

    def faults(self) -> list[str]:
        """What SQLite finds wrong with the file's own structure."""
        found = self._connection.execute("SELECT CAST(quick_check AS BLOB) FROM pragma_quick_check LIMIT 3")
        return [" ".join(text.decode(errors="replace").split()) for [text] in found if text != b"ok"]

    def repack(self, first: int, end: int, width: int) -> int:
        """Write the first rows of a range anew, and return the key after them. SQLite keeps any page that is a
        third full, so scattered deletes alone free none.
        """
        size, last = 0, None
        for chunk in self.read(first, end, width):
            size, last = size + chunk.vectors.nbytes + len(chunk.records), int(chunk.keys[-1])
            if size >= _READ_BYTES // 4:
                break
        if last is None:
            return end
        execute = self._connection.execute
        execute("CREATE TEMP TABLE IF NOT EXISTS moved AS SELECT * FROM rows LIMIT 0")
        execute("INSERT INTO moved SELECT * FROM rows WHERE key BETWEEN ? AND ?", (first, last))
        execute("DELETE FROM rows WHERE key BETWEEN ? AND ?", (first, last))
        execute("INSERT OR FAIL INTO rows SELECT * FROM moved")
        execute("DELETE FROM moved")
        return last + 1

    def copy_to(self, path: Path) -> None:
        """One consistent, compact copy of the file, taken while others write."""
        self._connection.execute("VACUUM INTO ?", (str(path),))

    @property
    def _raw_rows(self) -> str:
        checksum = "CAST(checksum AS INTEGER)" if self.version == FORMAT else "NULL"
        return f"SELECT key, {checksum}, CAST(id AS BLOB), CAST(vector AS BLOB), CAST(metadata AS BLOB) FROM rows"

    def _checked(self, parts: Sequence[Any], width: int, asked: range) -> Chunk:
        try:
            keys, stored, data = _integers(parts[0]), _integers(parts[1]), parts[2]
            ids, metadata = (parts[3] or b"").split(b"\xff"), parts[4].split(b"\xff")  # no UTF-8 text has that byte
            vectors = np.frombuffer(data, np.uint8).reshape(len(keys), width)
        except ValueError, TypeError, AttributeError:
            raise Unsound("a row is misshapen") from None
        if int(keys[0]) not in asked or int(keys[-1]) not in asked or (keys[1:] <= keys[:-1]).any():
            raise Unsound("its rows are out of order")
        blobs = vectors.view(f"V{width}").ravel().tolist()
        if not len(keys) == len(ids) == len(metadata) or (
            self.version == FORMAT and checksums_of(keys.tolist(), blobs, ids, metadata) != stored.tolist()
        ):
            raise Unsound("a row fails its checksum")
        return Chunk(keys, stored.astype(np.uint32), vectors, ids, metadata, parts[5])

    def _one(self, query: str, *parameters: object) -> Any:
        return self._connection.execute(query, parameters).fetchall()[0][0]


def has_log(path: Path) -> bool:
    return path.with_name(f"{path.name}-wal").exists()


def open_to_read(path: Path) -> Table:
    """SQLite's readers write a lock file. Where they may not, a table that no writer has open is read without one."""
    return Table(path, "mode=ro" if os.access(path.parent, os.W_OK) or has_log(path) else "mode=ro&immutable=1")


def _integers(text: str) -> Integers:
    return np.array(orjson.loads(f"[{text}]"), np.int64)

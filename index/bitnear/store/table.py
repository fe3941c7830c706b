"""A collection's SQLite file: its only truth, and the whole of its stored format.

Every step of a statement gives up the GIL, and getting it back from a busy thread takes 5 ms. So rows go in
hundreds to a statement, and come out aggregated into one.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from bitnear.arguments import one_of, whole_number
from bitnear.errors import Conflict
from bitnear.formats import Header, same_type
from bitnear.measures.measure import Measure
from bitnear.options import BitOrder, given
from bitnear.packing import BIT_ORDERS, MAX_BITS, Packed, byte_length
from bitnear.results import Integers


class Settings(NamedTuple):
    bits: int
    measure: str = "jaccard"
    beta: float = 1.0
    given_order: BitOrder | None = None
    """None until a user or a file has chosen one."""
    fingerprint: str | None = None

    @property
    def bit_order(self) -> BitOrder:
        return self.given_order or "big"

    @property
    def input_order(self) -> BitOrder | None:
        """The order of the packed bytes that users give. A fingerprint's comes in both, so it has no default."""
        return self.given_order or (None if self.fingerprint else "big")

    @property
    def header(self) -> Header:
        return Header(self.bits, self.bit_order, self.fingerprint)

    def changed(self, **changes: Any) -> "Settings":
        """These settings with every change that is not None, checked and in their usual spelling."""
        new = self._replace(**given(changes))
        if new.given_order is not None:
            one_of("bit_order", new.given_order, BIT_ORDERS)
        measure = Measure.of({"measure": new.measure, "beta": changes.get("beta")}, beta=new.beta)
        bits = whole_number("bits", new.bits, 1, MAX_BITS)
        return new._replace(bits=bits, measure=measure.name, beta=float(measure.beta))

    def check_agrees(self, wanted: "Settings", collection: str) -> None:
        """Refuse a request that takes the collection for something else than it is."""
        for name in ("bits", "measure", "beta", "bit_order"):
            if (stored := getattr(self, name)) != (asked := getattr(wanted, name)):
                raise Conflict(f"collection {collection!r} exists with {name} {stored}, not {asked}")
        if wanted.fingerprint and not (self.fingerprint and same_type(self.fingerprint, wanted.fingerprint)):
            raise Conflict(
                f"collection {collection!r} exists with fingerprint {self.fingerprint!r}, not {wanted.fingerprint!r}"
            )


FORMAT = 1
APPLICATION_ID = int.from_bytes(b"bitn")
FILE_NAME = "rows.sqlite"
STATEMENT_ROWS = 256
READ_ROWS = 1024
NO_END = 2**63 - 1

_LOG_BYTES = 32 << 20

_SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA auto_vacuum = FULL;
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE settings (          -- one row
    bits INTEGER NOT NULL,
    measure TEXT NOT NULL,
    beta REAL NOT NULL,
    bit_order TEXT,              -- NULL until one is chosen, and big until then
    fingerprint TEXT,
    next_key INTEGER NOT NULL,   -- no committed key is ever used again
    revision INTEGER NOT NULL    -- counts the writes
) STRICT;
CREATE TABLE rows (
    key INTEGER PRIMARY KEY,     -- write order
    id TEXT NOT NULL UNIQUE,
    edited INTEGER,              -- the revision that last changed the metadata alone
    vector BLOB NOT NULL,        -- packed, first bit high, whatever bit_order says
    metadata TEXT NOT NULL       -- a JSON object, on one line
) STRICT;
CREATE INDEX edits ON rows (edited) WHERE edited IS NOT NULL;
CREATE TABLE segments (          -- the derived files that may be believed; always safe to empty
    file TEXT NOT NULL,
    checksum INTEGER NOT NULL
) STRICT;
"""

_RECORD = "json_quote(id) || ',' || metadata || ',' || char(10)"  # see records.py
_READ = f"""
SELECT json_group_array(key), CAST(group_concat(vector, '') AS BLOB), CAST(group_concat(id, x'ff') AS BLOB),
       CAST(group_concat({_RECORD}, '') AS BLOB)
FROM rows NOT INDEXED WHERE key >= :first AND key < min(
    :end, coalesce((SELECT key FROM rows WHERE key >= :first ORDER BY key LIMIT 1 OFFSET :count), :end))
"""


class Clock(NamedTuple):
    """How far a collection's history has come."""

    next_key: int = 0
    revision: int = 0


class Chunk(NamedTuple):
    """Consecutive rows."""

    keys: Integers
    vectors: Packed
    ids: list[bytes]
    records: bytes


class Table:
    """One connection to the file, for one thread at a time."""

    def __init__(self, path: Path, access: str = "mode=rw") -> None:
        self._log = path.with_name(f"{path.name}-wal")
        self._connection = sqlite3.connect(
            f"{path.absolute().as_uri()}?{access}", uri=True, isolation_level=None, check_same_thread=False
        )

    @staticmethod
    def create(path: Path, settings: Settings) -> None:
        table = Table(path, "mode=rwc")
        try:
            table._connection.executescript(_SCHEMA)
            table._connection.execute("INSERT INTO settings VALUES (?, ?, ?, ?, ?, ?, ?)", (*settings, *Clock()))
            table._connection.commit()
        finally:
            table.close()

    def check_format(self, subject: str) -> None:
        """Refuse a file that is not ours, or that a later version wrote."""
        if self._one("PRAGMA application_id") != APPLICATION_ID:
            raise Conflict(f"{subject} was not written by bitnear")
        if (version := self._one("PRAGMA user_version")) != FORMAT:
            raise Conflict(f"{subject} has format version {version}, and this bitnear reads {FORMAT}: upgrade bitnear")
        if self._one("SELECT count(*) FROM sqlite_schema WHERE type IN ('view', 'trigger')"):
            raise Conflict(f"{subject} has views or triggers, which bitnear never writes")

    def prepare_to_write(self, *, journal: bool) -> None:
        """Without a journal a failed write ruins the file, which suits one that is not yet in use."""
        self._connection.executescript(
            f"PRAGMA journal_mode = {'WAL' if journal else 'OFF'}; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
            "PRAGMA cache_size = -65536; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = FAST"
        )

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the block's changes are on the disk when it ends, or none if it raises."""
        try:
            self._connection.execute("BEGIN IMMEDIATE")
            yield
            self._connection.commit()
        except sqlite3.Error:
            self._connection.rollback()
            self.trim_log()
            raise
        finally:
            self._connection.rollback()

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

    def state(self) -> tuple[Settings, Clock]:
        [row] = self._connection.execute(
            "SELECT bits, measure, beta, bit_order, fingerprint, next_key, revision FROM settings"
        )
        return Settings(*row[:5]), Clock(*row[5:])

    def set_state(self, settings: Settings, clock: Clock) -> None:
        self._connection.execute(
            "UPDATE settings SET (bits, measure, beta, bit_order, fingerprint, next_key, revision)"
            " = (?, ?, ?, ?, ?, ?, ?)",
            (*settings, *clock),
        )

    def files(self) -> list[tuple[str, int]]:
        """The name and checksum of each segment file."""
        return self._connection.execute("SELECT file, checksum FROM segments").fetchall()

    def set_files(self, files: Sequence[tuple[str, int]]) -> None:
        self._connection.execute("DELETE FROM segments")
        self._connection.executemany("INSERT INTO segments VALUES (?, ?)", files)

    def insert(self, keys: Sequence[int], ids: Sequence[str], vectors: Packed, metadata: Sequence[str]) -> int:
        """Add up to STATEMENT_ROWS rows, leaving out those whose key or id is taken, and count the added."""
        data, width = bytearray(vectors.data), vectors.shape[1]  # Python binds a bytearray far faster than bytes
        blobs = [data[start : start + width] for start in range(0, len(data), width)]
        values = list(chain.from_iterable(zip(keys, ids, blobs, metadata, strict=True)))
        # With a function call in it, the statement would first copy every page that it changes, to be able to undo.
        query = f"INSERT OR IGNORE INTO rows (key, id, vector, metadata) VALUES {','.join(['(?,?,?,?)'] * len(keys))}"
        return self._connection.execute(query, values).rowcount

    def keys_of(self, ids: Sequence[str]) -> dict[str, int]:
        """The key of each of the ids that exists."""
        found: dict[str, int] = {}
        for start in range(0, len(ids), STATEMENT_ROWS):
            some = ids[start : start + STATEMENT_ROWS]
            query = f"SELECT json_group_array(json_array(id, key)) FROM rows WHERE id IN ({','.join('?' * len(some))})"
            found.update(orjson.loads(self._one(query, *some)))
        return found

    def delete(self, keys: Integers) -> None:
        for start in range(0, len(keys), READ_ROWS):
            some = orjson.dumps(keys[start : start + READ_ROWS].tolist()).decode()
            self._connection.execute("DELETE FROM rows WHERE key IN (SELECT value FROM json_each(?))", (some,))

    def edit(self, key: int, metadata: str, revision: int) -> None:
        self._connection.execute("UPDATE rows SET metadata = ?, edited = ? WHERE key = ?", (metadata, revision, key))

    def edits(self, first: int, end: int, revision: int) -> dict[int, bytes]:
        """The records, by key, of the rows in a range whose metadata has changed since a revision."""
        query = (
            f"SELECT key, CAST({_RECORD} AS BLOB) FROM rows INDEXED BY edits WHERE edited > ? AND key BETWEEN ? AND ?"
        )
        return dict(self._connection.execute(query, (revision, first, end - 1)))

    def count(self) -> int:
        return int(self._one("SELECT count(*) FROM rows"))

    def keys(self, first: int, end: int) -> Integers:
        text = self._one("SELECT group_concat(key) FROM rows WHERE key >= ? AND key < ?", first, end)
        return np.fromstring(text or "", np.int64, sep=",")

    def read(self, first: int, end: int, bits: int) -> Iterator[Chunk]:
        """The rows of a range of keys, in order. No read stays open between chunks."""
        count = READ_ROWS
        while first < end:
            try:
                [(keys, vectors, ids, records)] = self._connection.execute(
                    _READ, {"first": first, "end": end, "count": count}
                )
            except sqlite3.DataError:  # their metadata together passes SQLite's longest string
                if not (count := count // 16):
                    raise
                continue
            if vectors is None:
                return
            keys = np.array(orjson.loads(keys), np.int64)
            rows = np.frombuffer(vectors, np.uint8).reshape(len(keys), byte_length(bits))
            yield Chunk(keys, rows, ids.split(b"\xff"), records)  # no UTF-8 text has that byte
            first = int(keys[-1]) + 1 if len(keys) == count else end

    def repack(self, first: int, end: int) -> int:
        """Write the first rows of a range anew, and return the key after them. SQLite keeps any page that is a
        third full, so scattered deletes alone free none.
        """
        execute = self._connection.execute
        execute("CREATE TEMP TABLE IF NOT EXISTS moved AS SELECT * FROM rows LIMIT 0")
        execute("INSERT INTO moved SELECT * FROM rows WHERE key >= ? AND key < ? ORDER BY key LIMIT 4096", (first, end))
        last: int | None = self._one("SELECT max(key) FROM moved")
        execute("DELETE FROM rows WHERE key BETWEEN ? AND ?", (first, last))
        execute("INSERT OR FAIL INTO rows SELECT * FROM moved")
        execute("DELETE FROM moved")
        return end if last is None else last + 1

    def copy_to(self, path: Path) -> None:
        """One consistent, compact copy of the file, taken while others write."""
        self._connection.execute("VACUUM INTO ?", (str(path),))

    def _one(self, query: str, *parameters: object) -> Any:
        return self._connection.execute(query, parameters).fetchall()[0][0]

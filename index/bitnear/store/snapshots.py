"""A snapshot: a compact copy of a collection's table, followed by a seal that SQLite ignores.

The seal is a mark and the SHA-256 of all before it.
"""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from bitnear.disk import Unsound, disk_errors, replacing
from bitnear.errors import Conflict, InvalidInput, LimitExceeded
from bitnear.formats import Batch
from bitnear.formats.reals import as_reals, decode_reals
from bitnear.limits import Limits
from bitnear.packing import check_padding
from bitnear.store.entries import Entries, make_entries
from bitnear.store.records import parse_records
from bitnear.store.state import Tally
from bitnear.store.table import FORMAT, MISCOUNTED, NO_END, Table, open_to_read
from bitnear.work import Progress

_MARK = b"bitnear snapshot"
_SEAL_BYTES = len(_MARK) + hashlib.sha256().digest_size
_BLOCK = 4 << 20


def write_snapshot(table_path: Path, path: Path, subject: str) -> None:
    """Only a copy whose every row is sound gets a seal."""
    with replacing(path) as draft:
        with disk_errors(subject, draft.parent):
            with closing(open_to_read(table_path)) as table:
                table.copy_to(draft)
            with closing(Table(draft, "mode=ro&immutable=1")) as copy:
                copy.check_format(subject)
                copy.verify(copy.state())
        seal = _seal(draft, draft.stat().st_size)
        with draft.open("ab") as stream:
            stream.write(seal)


class Snapshot:
    """A snapshot to restore. Only its settings and rows are taken, and they are checked like any input."""

    def __init__(self, table: Table, path: Path) -> None:
        self._table = table
        with _refusing():
            table.check_format("it")
            self._size = size = max(path.stat().st_size - _SEAL_BYTES, 0)
            with path.open("rb") as stream:
                stream.seek(size)
                if stream.read() != _seal(path, size):
                    raise ValueError("its checksum is missing or wrong, so it was cut short or changed")
            self.settings, self._count = table.state().settings.changed(), table.count()
            if not isinstance(self.settings.fingerprint, str | None):
                raise ValueError("its settings are damaged")

    def entries(self, limits: Limits, progress: Progress | None) -> Iterator[Entries]:
        done = 0
        for entries in self._read(limits):
            yield entries
            done += len(entries.vectors)
            if progress:
                progress(done, self._count)

    def _read(self, limits: Limits) -> Iterator[Entries]:
        with _refusing():
            size, tally = 0, Tally()
            for chunk in self._table.read(0, NO_END, self.settings.width):
                size += chunk.vectors.nbytes + sum(map(len, chunk.ids + chunk.metadata))
                if size > self._size:
                    raise ValueError("its rows are larger than the file")
                tally = tally.plus(Tally.of(chunk.checksums))
                if precision := self.settings.precision:
                    decode_reals(as_reals(chunk.vectors, precision), self.settings.bits, precision, "vectors")
                else:
                    check_padding(chunk.vectors, self.settings.bits, "a vector")
                batch = Batch(chunk.vectors, *parse_records([chunk.records]), range(len(chunk.keys)))
                yield make_entries(batch, "a row", limits)
            if self._table.version == FORMAT and tally != self._table.state().tally:
                raise ValueError(MISCOUNTED)


@contextmanager
def open_snapshot(path: Path) -> Iterator[Snapshot]:
    path.open("rb").close()  # for the usual error, if there is no such file
    with closing(Table(path, "mode=ro&immutable=1")) as table:
        yield Snapshot(table, path)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except LimitExceeded:
        raise
    except (sqlite3.Error, Unsound, Conflict, ValueError, TypeError) as error:
        raise InvalidInput(f"the file is not a snapshot that can be restored: {error}") from None


def _seal(path: Path, size: int) -> bytes:
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        for start in range(0, size, _BLOCK):
            digest.update(stream.read(min(_BLOCK, size - start)))
    return _MARK + digest.digest()

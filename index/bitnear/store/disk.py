"""Failures of the disk as bitnear's errors, and renames that survive a power cut."""

import errno
import os
import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bitnear.errors import InvalidInput, StorageFull, Unavailable
from bitnear.work import FilePath

_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
# SQLite says FULL only for ENOSPC in a plain write; a quota or a size limit comes as one of the others.
_NO_ROOM_IN_SQLITE = {sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE}
_DAMAGE = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}


@contextmanager
def disk_errors(subject: str) -> Iterator[None]:
    """Translate what goes wrong with the files of `subject`."""
    full = f"the disk has no room to write {subject}, so nothing was changed: free some space and try again"
    try:
        yield
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise StorageFull(full) from error
        raise
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0)
        if code in _NO_ROOM_IN_SQLITE:
            raise StorageFull(full) from error
        if code & 0xFF in _DAMAGE:
            raise Unavailable(f"{subject} is damaged ({error}): restore it from a snapshot") from error
        if isinstance(error, sqlite3.OperationalError):
            raise Unavailable(f"the file of {subject} cannot be used: {error}") from error
        raise


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    if os.name == "posix" or path.is_file():
        descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def move(source: Path, target: Path) -> None:
    """Rename, atomically and durably."""
    sync(source)
    source.replace(target)
    sync(target.parent)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """An empty file that takes the place of `path` only if the block succeeds."""
    if path.exists() and not path.is_file():
        raise InvalidInput(f"{path} must be a plain file, not a folder, device or pipe")
    path = path.resolve()
    draft = path.with_name(f".bitnear-{secrets.token_hex(8)}")
    with disk_errors(path.name):
        try:
            draft.touch()
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        try:
            yield draft
            move(draft, path)
        finally:
            draft.unlink(missing_ok=True)


def save_file(path: FilePath, pieces: Iterable[bytes]) -> None:
    """Write a file that takes its name only once it is whole and on the disk."""
    with replacing(Path(path)) as draft, draft.open("wb") as stream:
        stream.writelines(pieces)

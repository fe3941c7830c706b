"""The disk: its failures as bitnear's errors, renames that survive a power cut, and mapped files."""

import ctypes
import errno
import mmap
import os
import secrets
import sqlite3
import sys
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from bitnear.errors import Damaged, InvalidInput, StorageFull, Unavailable
from bitnear.work import FilePath

if sys.platform != "win32":
    import fcntl
    import resource

NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}

_NO_ACCESS = {errno.EACCES, errno.EPERM, errno.EROFS, errno.EMFILE, errno.ENFILE}
# Besides its two own codes for damage, SQLite gives the third when a damaged file contradicts its schema.
_DAMAGE = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CONSTRAINT}
_PROBE_BYTES = 1 << 20


class Unsound(Exception):
    """What is wrong with a stored file. `disk_errors` says whose it is."""


@contextmanager
def disk_errors(subject: str, folder: Path) -> Iterator[None]:
    """Translate what goes wrong with the files of `subject`, which lie in `folder`."""
    try:
        yield
    except (OSError, sqlite3.DatabaseError, Unsound) as error:
        if (translated := _translated(error, subject, folder)) is error:
            raise
        raise translated from error


def _translated(error: Exception, subject: str, folder: Path) -> Exception:
    full = StorageFull(
        f"the disk has no room to write {subject}, so nothing was changed: free some space and try again"
    )
    failed = Unavailable(f"the disk failed under {subject} ({error}): see the system's log")
    if isinstance(error, OSError):
        if error.errno in _NO_ACCESS and Path(os.fsdecode(error.filename or "")).is_relative_to(folder):
            return Unavailable(f"{subject} cannot be written: {error.strerror}: {error.filename}")
        return full if error.errno in NO_ROOM else failed if error.errno == errno.EIO else error
    if isinstance(error, sqlite3.ProgrammingError):
        return error
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_FULL or (code == sqlite3.SQLITE_IOERR and _lacks_room(folder)):
        return full
    if code == sqlite3.SQLITE_IOERR:
        return failed
    if code in _DAMAGE or isinstance(error, Unsound):
        return Damaged(f"{subject} is damaged ({error}): run `bitnear check`, or restore it from a snapshot")
    return Unavailable(f"the file of {subject} cannot be used: {error}")


def _lacks_room(folder: Path) -> bool:
    """SQLite reports a quota, a limit on the size of files and a failing disk alike, so this asks the disk itself."""
    if sys.platform != "win32" and resource.getrlimit(resource.RLIMIT_FSIZE)[0] != resource.RLIM_INFINITY:
        return True
    try:
        with TemporaryFile(dir=folder) as probe:
            probe.write(os.urandom(_PROBE_BYTES))
            probe.flush()
            os.fsync(probe.fileno())
    except OSError as error:
        return error.errno in NO_ROOM
    return False


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    if os.name == "posix" or path.is_file():
        descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
        try:
            os.fsync(descriptor)
            if sys.platform == "darwin":  # there, fsync leaves the data in the drive's cache
                with suppress(OSError):  # network disks have no such call
                    fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        finally:
            os.close(descriptor)


def map_file(path: Path) -> NDArray[np.uint8]:
    """A file's bytes, for as long as any array views them. Python's own maps would each keep a file open."""
    with path.open("rb") as file:
        return map_open_file(file)


def map_open_file(file: IO[bytes]) -> NDArray[np.uint8]:
    if sys.platform == "win32":
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
    size, library = os.fstat(file.fileno()).st_size, _c_library()
    address = library.mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, file.fileno(), 0)
    if address == ctypes.c_void_p(-1).value:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(file.name))
    memory = (ctypes.c_uint8 * size).from_address(address)
    weakref.finalize(memory, library.munmap, address, size).atexit = False  # threads may search until the very end
    return np.frombuffer(memoryview(memory).toreadonly(), np.uint8)


@cache
def _c_library() -> Any:
    library, pointer, size, number = ctypes.CDLL(None, use_errno=True), ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    library.mmap.argtypes, library.mmap.restype = [pointer, size, number, number, number, ctypes.c_long], pointer
    library.munmap.argtypes = [pointer, size]
    return library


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
    with disk_errors(path.name, path.parent):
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

"""The data folder: who owns it, and how a collection's folder comes, goes and is replaced in one step."""

import os
import re
import secrets
import shutil
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from bitnear.disk import move, sync
from bitnear.errors import Conflict, InvalidInput, NotFound
from bitnear.store.table import FILE_NAME

_NAME = re.compile(r"[A-Za-z0-9_](?:[A-Za-z0-9_.-]{0,126}[A-Za-z0-9_-])?")
_REPLACED = "~replaced"  # no name ends so
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com[0-9]|lpt[0-9])(?:\..*)?", re.IGNORECASE)


def check_new_name(name: str) -> None:
    if _DEVICE.fullmatch(name):
        raise InvalidInput(f"a collection's name cannot be {name!r}, which Windows takes for a device")


def check_name(name: object) -> str:
    """A name that is one harmless folder name on every system."""
    if isinstance(name, str) and _NAME.fullmatch(name):
        return name
    raise InvalidInput(
        "a collection's name must be 1 to 128 ASCII letters, digits, '_', '-' and '.', "
        f"with no '.' or '-' first and no '.' last, not {name!r}"
    )


class Folder:
    """Owned by one process at a time. The system frees the lock however that process ends.

    Segments lie apart from the collections' folders, since Windows renames no folder in which a file is mapped.
    """

    def __init__(self, path: Path, read_only: bool = False) -> None:
        self.path, self._read_only, self._process = path, read_only, os.getpid()
        self._collections, self._segments = path / "collections", path / "segments"
        self._staging = path / ".bitnear-staging"
        self.frozen = read_only and not os.access(self._collections, os.W_OK)
        """Whether this process may write no file here, not even SQLite's locks."""
        if read_only:
            if not self._collections.is_dir():
                raise NotFound(f"there is no data folder {str(path)!r} to read")
            return
        self._collections.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(path / ".bitnear-lock", timeout=0, thread_local=False)
        owner = path / ".bitnear-owner"
        try:
            self._lock.acquire()
        except Timeout:
            holder = (owner.read_text() if owner.exists() else "") or "another process"
            raise Conflict(f"the data folder {path} is in use by {holder}") from None
        try:
            with suppress(OSError):  # a full disk must not keep anyone from reading
                owner.write_text(f"process {os.getpid()} on {socket.gethostname()}")
            self._recover()
            self._identity = (path / ".bitnear-lock").stat()
            sync(path)
        except BaseException:
            self.release()
            raise

    def release(self) -> None:
        if self.owned:
            self._lock.release()

    @property
    def inherited(self) -> bool:
        """Whether this process was forked from the one that opened the folder."""
        return os.getpid() != self._process

    @property
    def owned(self) -> bool:
        return not self._read_only and not self.inherited

    def check_owner(self) -> None:
        if self._read_only:
            raise Conflict(f"the data folder {self.path} is open for reading only")
        if self.inherited:
            raise Conflict(
                f"only process {self._process}, which opened {self.path}, may write to it, and this is a forked "
                "child of it: return the rows to the parent, or write through a server"
            )

    def is_in_place(self) -> bool:
        """False once somebody has deleted the folder, or put another in its place."""
        lock = self.path / ".bitnear-lock"
        return lock.exists() and os.path.samestat(lock.stat(), self._identity)

    def names(self) -> set[str]:
        names = {path.parent.name.removesuffix(_REPLACED) for path in self._collections.glob(f"*/{FILE_NAME}")}
        return set(filter(_NAME.fullmatch, names))

    def has(self, name: str) -> bool:
        """Also for the moment in which a restore has set the old folder aside."""
        if not _NAME.fullmatch(name):
            return False
        found = any((self.of(folder) / FILE_NAME).exists() for folder in (name, name + _REPLACED, name))
        # Some disks find a folder by its name in any letter case.
        return found and (sys.platform == "linux" or name in self.names())

    def segments_of(self, name: str) -> Path:
        return self._segments / name

    def of(self, name: str) -> Path:
        return self._collections / name

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder, removed when the block ends or, after a crash, at the next opening."""
        path = self._staging / secrets.token_hex(8)
        path.mkdir(parents=True)
        try:
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)

    def install(self, staged: Path, name: str) -> None:
        """Make a staged folder the collection's. A crash leaves the old one or the new."""
        target, aside = self.of(name), self.of(name + _REPLACED)
        try:
            self.settle(name)
            if target.exists():
                move(target, aside)
            move(staged, target)
        finally:
            self.settle(name)

    def remove(self, name: str) -> None:
        self.settle(name)
        self._discard(self.of(name))
        shutil.rmtree(self.segments_of(name), ignore_errors=True)

    def _recover(self) -> None:
        shutil.rmtree(self._staging, ignore_errors=True)
        self._staging.mkdir(exist_ok=True)
        for aside in list(self._collections.glob(f"*{_REPLACED}")):
            self.settle(aside.name.removesuffix(_REPLACED))
        for segments in list(self._segments.glob("*")):
            if not self.of(segments.name).exists():
                shutil.rmtree(segments, ignore_errors=True)

    def settle(self, name: str) -> None:
        """Put a folder that was set aside back, unless its successor has arrived."""
        target, aside = self.of(name), self.of(name + _REPLACED)
        if aside.exists():
            if target.exists():
                self._discard(aside)
            else:
                move(aside, target)

    def _discard(self, path: Path) -> None:
        trash = self._staging / secrets.token_hex(8)
        path.rename(trash)
        sync(self._collections)
        shutil.rmtree(trash, ignore_errors=True)

"""The data folder: who owns it, and how a collection's folder comes, goes and is replaced in one step."""

import os
import re
import secrets
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from bitnear.errors import Conflict, InvalidInput
from bitnear.store.disk import move, sync
from bitnear.store.table import FILE_NAME

_NAME = re.compile(r"[A-Za-z0-9_](?:[A-Za-z0-9_.-]{0,126}[A-Za-z0-9_-])?")
_REPLACED = "~replaced"  # no name ends so


def check_name(name: object) -> str:
    """A name that is one harmless folder name on every system."""
    if isinstance(name, str) and _NAME.fullmatch(name):
        return name
    raise InvalidInput(
        "a collection's name must be 1 to 128 ASCII letters, digits, '_', '-' and '.', "
        f"with no '.' or '-' first and no '.' last, not {name!r}"
    )


class Folder:
    """Held by one process at a time. The system frees the lock however that process ends."""

    def __init__(self, path: Path) -> None:
        self._collections, self._staging = path / "collections", path / ".bitnear-staging"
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
            sync(path)
        except BaseException:
            self.release()
            raise

    def release(self) -> None:
        self._lock.release()

    def names(self) -> set[str]:
        folders = (path.parent for path in self._collections.glob(f"*/{FILE_NAME}"))
        return {folder.name for folder in folders if _NAME.fullmatch(folder.name)}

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
        target = self.of(name)
        aside = target.with_name(name + _REPLACED)
        try:
            if target.exists():
                move(target, aside)
            move(staged, target)
        finally:
            self._settle(aside)

    def remove(self, name: str) -> None:
        self._discard(self.of(name))

    def _recover(self) -> None:
        shutil.rmtree(self._staging, ignore_errors=True)
        self._staging.mkdir(exist_ok=True)
        for aside in list(self._collections.glob(f"*{_REPLACED}")):
            self._settle(aside)

    def _settle(self, aside: Path) -> None:
        """Put a folder that was set aside back, unless its successor has arrived."""
        if aside.exists():
            target = aside.with_name(aside.name.removesuffix(_REPLACED))
            if target.exists():
                self._discard(aside)
            else:
                move(aside, target)

    def _discard(self, path: Path) -> None:
        trash = self._staging / secrets.token_hex(8)
        path.rename(trash)
        sync(self._collections)
        shutil.rmtree(trash, ignore_errors=True)

"""A collection that another process writes. Each look at it first catches up with the commits since the last."""

import os
import sqlite3
import threading
from contextlib import suppress
from functools import partial

from bitnear.disk import disk_errors
from bitnear.errors import Conflict, NotFound
from bitnear.limits import Limits
from bitnear.search.searchers import Searchers
from bitnear.store.connections import note_use
from bitnear.store.folder import Folder
from bitnear.store.loading import load_layers
from bitnear.store.state import Clock, Settings
from bitnear.store.table import FILE_NAME, FORMAT, Table, has_log, open_to_read
from bitnear.store.view import View


class Follower:
    """Changes no file. Its segments are the writer's own files, so all readers share their pages."""

    closed = False
    damage: str | None = None

    def __init__(self, home: Folder, name: str, limits: Limits, searchers: Searchers) -> None:
        self._home, self.subject = home, f"collection {name!r}"
        self.path = home.of(name) / FILE_NAME
        self._view = View(name, Settings(1), Clock(), [], limits, searchers)
        self._lock = threading.Lock()
        self._table: Table | None = None
        self._file: object = None
        self._stamp: bytes | None = None
        self._catch_up()

    @property
    def view(self) -> View:
        with self._lock:
            if not self._is_current():
                self._catch_up()
            return self._view

    def is_current(self) -> bool:
        """Whether `view` would come at once."""
        if self._lock.locked():
            return False
        with self._lock:
            return self._is_current()

    def rest(self) -> bool:
        if self._lock.locked():
            return False
        self.close()
        return True

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _is_current(self) -> bool:
        try:
            return self._table is not None and self._file == self._identity() and self._stamp == self._table.stamp()
        except OSError, sqlite3.Error:
            return False

    def _identity(self) -> object:
        """A restore puts another file in the table's place. Only its times show a change to a table at rest."""
        status = os.stat(self.path)  # noqa: PTH116 (twice as fast, and part of every call)
        return (status.st_ino, status.st_mtime_ns, has_log(self.path)) if self._home.frozen else status.st_ino

    def _catch_up(self) -> None:
        name = self._view.name
        if not self._home.has(name):
            raise NotFound(f"collection {name!r} was dropped")
        with disk_errors(self.subject, self._home.path), suppress(FileNotFoundError):  # for a moment, in a restore
            if self._table is None or self._file != self._identity():
                self._disconnect()
                self._file, self._table = self._identity(), open_to_read(self.path)
                self._table.check_format(self.subject)
            if self._table.version != FORMAT:
                raise Conflict(f"{self.subject} has an older format: open the folder once for writing, to upgrade it")
            self._stamp, self._view = self._table.transact(partial(self._loaded, self._table), writing=False)
        note_use(self)

    def _loaded(self, table: Table) -> tuple[bytes, View]:
        view, state = self._view, table.state()
        earlier = (
            view if (view.settings.bits, view.settings.width) == (state.settings.bits, state.settings.width) else None
        )
        layers = load_layers(table, state, self._home.segments_of(view.name), earlier, save=False)
        return table.stamp(), view.successor(state.settings, state.clock, layers)

    def _disconnect(self) -> None:
        if self._table:
            self._table.close()
        self._table = self._stamp = None

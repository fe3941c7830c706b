"""One name in a data folder: how its collection is opened, upgraded, replaced and dropped."""

import threading
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import cast

from bitnear.disk import Unsound, disk_errors
from bitnear.errors import BitnearError, Conflict, Damaged, NotFound
from bitnear.limits import Limits
from bitnear.search.searchers import Searchers, Threads
from bitnear.store.folder import Folder
from bitnear.store.follower import Follower
from bitnear.store.repair import insert_raw, is_plausible
from bitnear.store.segment import log
from bitnear.store.snapshots import write_snapshot
from bitnear.store.state import Settings
from bitnear.store.storage import Storage
from bitnear.store.stored_rows import RawRow
from bitnear.store.table import FILE_NAME, FORMAT, NO_END, Table
from bitnear.store.view import View
from bitnear.store.write import Write


class Handle:
    """What a `Collection` holds. It outlasts any one storage, and opens another whenever the last was closed.

    So an interrupt in the midst of a restore or a drop leaves nothing to put right: the next call does that.
    """

    def __init__(self, home: Folder, name: str, lock: threading.RLock, limits: Limits, searchers: Searchers) -> None:
        self.home, self.name, self.subject = home, name, f"collection {name!r}"
        self.lock = lock
        """The sole right to open, make, replace or drop a collection of this name, in any letter case."""
        self._limits, self._searchers = limits, searchers
        self._opened: Storage | Follower | None = None
        self._refusal: BitnearError | None = None
        self.ended = False

    @property
    def view(self) -> View:
        """While a restore puts a new collection in its place, that of the old one."""
        opened = self._opened
        if opened is None or self._refusal or opened.closed:
            opened = self._open(patient=opened is None)
        return opened.view

    @property
    def last_view(self) -> View | None:
        return self._opened.view if self._opened else None

    @property
    def storage(self) -> Storage:
        self.home.check_owner()
        opened = self._opened
        return cast(Storage, self._open(patient=True) if opened is None or self._refusal or opened.closed else opened)

    @property
    def at_hand(self) -> bool:
        """Whether `view` would answer at once, if only with an error."""
        opened = self._opened
        if self._refusal or opened is None:
            return bool(self._refusal)
        return opened.is_current() if isinstance(opened, Follower) else not (opened.closed and self._is_free())

    @property
    def damage(self) -> str | None:
        if isinstance(self._refusal, Damaged):
            return str(self._refusal)
        return self._opened.damage if self._opened else None

    def open(self) -> None:
        if not self.at_hand or self._refusal:
            self.view  # noqa: B018

    def note_damage(self, cause: str) -> None:
        """Stop the writes, which could make it worse."""
        if isinstance(self._opened, Storage):
            self._opened.damage = self._opened.damage or f"{self.subject} is damaged ({cause}): run `bitnear check`"

    def rebuild[T](self, settings: Settings, fill: Callable[[Write], T]) -> T:
        """Fill a new collection, which takes the name only if that succeeds."""
        self.home.check_owner()
        with self.lock, disk_errors(self.subject, self.home.path), self.home.staging() as staged:
            Table.create(staged / FILE_NAME, settings)
            with closing(Storage(self.home, self.name, self._limits, Threads(), staged)) as storage:
                result = storage.write_alone(fill)
            self.release()
            self._refusal = self._refusal if self.ended else None
            self.home.install(staged, self.name)
            if self._opened:
                self._opened.damage = None
            self._open(patient=True)
        return result

    def snapshot(self, path: Path) -> None:
        self.open()
        work: Callable[[], None] = partial(write_snapshot, self.home.of(self.name) / FILE_NAME, path, self.subject)
        if isinstance(self._opened, Storage):
            work = partial(self._opened.guarded, work)
        work()

    def drop(self) -> None:
        self.home.check_owner()
        with self.lock, disk_errors(self.subject, self.home.path):
            if self.ended:
                self._refuse()
            self.release()
            self.home.remove(self.name)
            self.end(NotFound(f"{self.subject} was dropped"))

    def release(self) -> None:
        """Let go of the files, after the write under way. Whoever holds `lock` keeps them so."""
        if self._opened:
            self._opened.close()

    def end(self, refusal: BitnearError) -> None:
        """From now on, every call fails so."""
        self._refusal, self.ended, self._opened = refusal, True, None

    def _open(self, *, patient: bool) -> Storage | Follower:
        stale = self._opened
        if stale and not self._refusal and not patient and not self._is_free():
            return stale
        self._refuse()
        with self.lock:
            self._refuse()
            if self._opened is None or self._opened.closed:
                try:
                    with disk_errors(self.subject, self.home.path):
                        self._opened = self._load(self.damage)
                except (Damaged, Conflict) as error:  # trying again would only keep others waiting
                    self._refusal = error if self.home.owned else None
                    raise
            return self._opened

    def _is_free(self) -> bool:
        if free := self.lock.acquire(blocking=False):
            self.lock.release()
        return free

    def _refuse(self) -> None:
        if refusal := self._refusal:
            raise type(refusal)(*refusal.args)

    def _load(self, damage: str | None) -> Storage | Follower:
        if not self.home.has(self.name):
            raise NotFound(f"{self.subject} was dropped")
        if not self.home.owned:
            return Follower(self.home, self.name, self._limits, self._searchers)
        self.home.settle(self.name)
        with closing(Table(self.home.of(self.name) / FILE_NAME)) as table:
            table.check_format(self.subject)
            if table.version != FORMAT:
                log.warning("Upgrading %s from format version %d to %d", self.subject, table.version, FORMAT)
                self.rebuild(table.state().settings, partial(_upgrade, table))
                return cast(Storage, self._opened)
        storage = Storage(self.home, self.name, self._limits, self._searchers)
        storage.damage = damage
        return storage


def _upgrade(old: Table, write: Write) -> None:
    """Rows keep their keys, and so cursors their meaning. The old clock is ignored: a fork may have set it back."""
    with closing(old):
        for chunk in old.read(0, NO_END, write.settings.width):
            rows = list(map(RawRow, chunk.keys.tolist(), repeat(None), chunk.ids, chunk.vectors, chunk.metadata))
            if not all(is_plausible(row, write.settings) for row in rows):
                raise Unsound("a row is misshapen")
            insert_raw(write, rows)

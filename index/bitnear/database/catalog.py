"""The collections of a data folder. All the `Database`s of one process that write to the folder share one catalog."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from weakref import WeakSet, WeakValueDictionary

from bitnear.disk import disk_errors
from bitnear.errors import Conflict, Damaged, NotFound, Unavailable
from bitnear.limits import Limits
from bitnear.results import Checked
from bitnear.search.searchers import Searchers, Threads
from bitnear.store.folder import Folder, check_name, check_new_name
from bitnear.store.handle import Handle
from bitnear.store.repair import Examination
from bitnear.store.state import Settings
from bitnear.store.table import FILE_NAME, open_to_read
from bitnear.store.view import View
from bitnear.store.write import Write
from bitnear.work import Progress

CLOSED = "the database is closed"


class Catalog:
    def __init__(self, path: Path, limits: Limits, ray_address: str | None, read_only: bool) -> None:
        self.limits, self.ray_address = limits, ray_address
        with disk_errors("the data folder", path):
            self.folder = Folder(path, read_only)
        try:
            self.searchers = _searchers_at(ray_address)
        except BaseException:
            self.folder.release()
            raise
        self.users: WeakSet[object] = WeakSet()
        self.closed = False
        self._handles: dict[str, Handle] = {}
        self._name_locks: WeakValueDictionary[str, threading.RLock] = WeakValueDictionary()
        self._lock = threading.Lock()
        self._names = {name.lower(): name for name in self.folder.names()}  # to find one in another letter case

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.folder.has(name)

    def handle(self, name: str) -> Handle:
        """That of a collection that exists."""
        handle = self._handles.get(name)
        if handle and handle.at_hand and not handle.ended:
            return handle
        if name not in self:
            raise NotFound(f"there is no collection {name!r}")
        return self.claim(name)

    def claim(self, name: str) -> Handle:
        """The handle of a name, whether or not a collection has it yet."""
        with self._lock:
            self.check_open()
            if check_name(name) not in self._handles or self._handles[name].ended:
                lock = self._name_locks.setdefault(name.lower(), threading.RLock())
                self._handles[name] = Handle(self.folder, name, lock, self.limits, self.searchers)
            return self._handles[name]

    def rebuild[T](self, name: str, settings: Settings, fill: Callable[[Write], T]) -> T:
        """Make or replace a collection."""
        with self.claim(name).lock:
            if name not in self:
                check_new_name(name)
                if (other := self._names.get(name.lower(), name)) != name and other in self:
                    raise Conflict(f"collection {other!r} exists, and some disks cannot tell {name!r} from it")
                self._names[name.lower()] = name
            return self.claim(name).rebuild(settings, fill)

    def check(self, name: str, progress: Progress | None) -> Checked:
        handle = self.handle(name)
        try:
            with self._examination(handle, _view_or_none(handle), progress) as found:
                report = found.report()
        except Damaged as error:
            report = Checked(False, [str(error)], [], [])
        if not report.sound:
            handle.note_damage(report.problems[0])
        return report

    def mend(self, name: str, drop: bool, progress: Progress | None) -> Checked:
        self.folder.check_owner()
        handle = self.handle(name)
        with handle.lock:
            _view_or_none(handle)
            handle.release()  # no write may come between the reading and the new table
            with self._examination(handle, handle.last_view, progress) as found:
                report = found.report()
                if report.sound or (found.missing and not drop):
                    return report
                handle.rebuild(found.state.settings, found.fill)
        return report._replace(sound=True)

    @contextmanager
    def _examination(self, handle: Handle, view: View | None, progress: Progress | None) -> Iterator[Examination]:
        path, segments = self.folder.of(handle.name) / FILE_NAME, self.folder.segments_of(handle.name)
        with disk_errors(handle.subject, self.folder.path), closing(open_to_read(path)) as table:
            table.check_format(handle.subject)
            found = table.transact(lambda: Examination(table, segments, view, progress), writing=False)
            if handle.damage and not found.problems:
                found.problems.append(handle.damage)
            yield found

    def check_open(self) -> None:
        if self.closed:
            raise Unavailable(CLOSED)

    def close(self) -> None:
        """Let go of the folder, after the writes under way. A forked child leaves all that to its parent."""
        with self._lock:
            self.closed, handles = True, list(self._handles.values())
        if self.folder.inherited:
            return
        for handle in handles:
            with handle.lock:
                handle.release()
                handle.end(Unavailable(CLOSED))
        self.searchers.close()
        self.folder.release()


_shared: WeakValueDictionary[tuple[int, Path], Catalog] = WeakValueDictionary()
_sharing = threading.RLock()


def join_catalog(user: object, path: Path, limits: Limits, ray_address: str | None, read_only: bool) -> Catalog:
    """A folder that this process writes to already is shared, as when a notebook runs a cell again."""
    key = os.getpid(), path.resolve()
    with _sharing:
        catalog = None if read_only else _shared.get(key)
        if catalog is None or catalog.closed or not catalog.folder.is_in_place():
            catalog = Catalog(path, limits, ray_address, read_only)
            if not read_only:
                _shared[key] = catalog
        elif (catalog.limits, catalog.ray_address) != (limits, ray_address):
            raise Conflict(f"this process has {path} open with other limits or another Ray address: close that first")
        catalog.users.add(user)
    return catalog


def leave_catalog(user: object, catalog: Catalog) -> None:
    with _sharing:
        catalog.users.discard(user)
        if not catalog.users and not catalog.closed:
            catalog.close()


def _view_or_none(handle: Handle) -> View | None:
    with suppress(Damaged):
        return handle.view
    return None


def _searchers_at(ray_address: str | None) -> Searchers:
    if ray_address is None:
        return Threads()
    from bitnear.sharding.cluster import Cluster

    return Cluster(ray_address)

"""A folder of named collections."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Unpack
from weakref import WeakValueDictionary

from bitnear.database.collection import Collection
from bitnear.database.imports import ImportTask, import_into, open_import, stated_settings
from bitnear.errors import BitnearError, Conflict, InvalidInput, NotFound, Unavailable
from bitnear.formats import check_options, length_and_type
from bitnear.limits import Limits
from bitnear.options import Beta, Bits, FingerprintName, ImportOptions, MeasureName, PackedOrder
from bitnear.protocols import AnyDatabase
from bitnear.results import Imported, Info
from bitnear.search.index import warm_up
from bitnear.search.searchers import Searchers, Threads
from bitnear.store.disk import disk_errors
from bitnear.store.field_index import warm_up_filters
from bitnear.store.folder import Folder, check_name
from bitnear.store.segment import log
from bitnear.store.snapshots import open_snapshot
from bitnear.store.storage import Handle, Storage
from bitnear.store.table import FILE_NAME, Settings, Table
from bitnear.store.write import Write
from bitnear.work import FilePath, Progress

_CLOSED = "the database is closed"


class _Opened(NamedTuple):
    collection: Collection
    handle: Handle


class Database(AnyDatabase):
    """One process owns the folder, and any of its threads may use it. A collection is opened on first use.

    With `ray_address`, the `host:port` of a Ray cluster's head, that cluster's nodes hold and search the segments.
    """

    def __init__(self, path: FilePath, *, limits: Limits | None = None, ray_address: str | None = None) -> None:
        self.path, self.limits = Path(path).absolute(), limits or Limits()
        with disk_errors("the data folder"):
            self._folder = Folder(self.path)
        try:
            self._searchers = _searchers_at(ray_address)
        except BaseException:
            self._folder.release()
            raise
        self._collections: dict[str, _Opened | None] = dict.fromkeys(self._folder.names())  # None until opened
        self._name_locks: WeakValueDictionary[str, threading.RLock] = WeakValueDictionary()
        self._lock = threading.Lock()
        self._closed = False

    def __contains__(self, name: object) -> bool:
        return name in self._collections

    def __getitem__(self, name: str) -> Collection:
        """Never waits, once the collection has been opened."""
        return self._opened(name).collection

    def names(self) -> list[str]:
        return sorted(self._collections)

    def collections(self) -> list[Info]:
        self._check_open()
        found = []
        for name in self.names():
            try:
                found.append(self[name].info())
            except BitnearError as error:
                log.warning("%s", error)
        return found

    def warm_up(self) -> None:
        """Compile or load every kernel, and open every collection, so that no later call has to."""
        warm_up()
        warm_up_filters()
        self.collections()

    def check_ready(self, wait: float = 0) -> None:
        """Raise `Unavailable` if, after `wait` seconds, a search of an open collection would still wait for Ray."""
        self._check_open()
        self._searchers.check_ready(wait)

    def create(
        self,
        name: str,
        bits: Bits = None,
        measure: MeasureName = None,
        beta: Beta = None,
        bit_order: PackedOrder = None,
        *,
        fingerprint: FingerprintName = None,
    ) -> Collection:
        length, kind = length_and_type(bits, fingerprint)
        settings = Settings(length, fingerprint=kind).changed(measure=measure, beta=beta, given_order=bit_order)
        with self._holding(name):
            if name not in self:
                with self._staged(name, settings):
                    pass
            collection, handle = self._opened(name)
            stored = collection.view().settings
            stored.check_agrees(settings.changed(given_order=bit_order or stored.given_order), name)
            if bit_order and not stored.given_order:
                with handle.storage.write() as write:
                    write.settings = write.settings.changed(given_order=write.settings.given_order or bit_order)
            return collection

    def drop(self, name: str) -> None:
        self._known(name)
        with self._holding(name):
            if opened := self._known(name):
                opened.handle.close()
            try:
                self._folder.remove(name)
            finally:
                self._end(name, NotFound, f"collection {name!r} was dropped")
            del self._collections[name]

    def import_file(
        self, name: str, path: FilePath, *, progress: Progress | None = None, **options: Unpack[ImportOptions]
    ) -> Imported:
        return self._import(name, Path(path), options, progress)

    def import_table(
        self, name: str, frame: object, *, progress: Progress | None = None, **options: Unpack[ImportOptions]
    ) -> Imported:
        if isinstance(frame, str | PathLike):
            raise InvalidInput("frame must be a table of pandas, Polars or Arrow: a file goes to import_file")
        return self._import(name, frame, options, progress)

    def check_import(self, name: str, **options: Unpack[ImportOptions]) -> None:
        """Refuse a name or options that `import_file` would refuse with any file, before one is fetched for it."""
        stated = stated_settings(options)
        Settings(1).changed(**stated)
        check_options(options)
        if check_name(name) in self:
            stored = self[name].view().settings
            stored.check_agrees(stored.changed(**stated | {"given_order": None}), name)

    def restore(self, name: str, path: FilePath, progress: Progress | None = None) -> Collection:
        with self._holding(name), open_snapshot(Path(path)) as snapshot:
            with self._staged(name, snapshot.settings) as write:
                for entries in snapshot.entries(self.limits, progress):
                    self._check_open()
                    write.insert(entries)
            return self[name]

    def close(self) -> None:
        """Let go of the folder, after the writes under way. An import under way is given up."""
        with self._lock:
            if self._closed:
                return
            self._closed = True
            held = list(self._name_locks.values())
        for lock in held:
            with lock:
                pass
        for name, opened in self._collections.items():
            if opened:
                opened.handle.close()
                self._end(name, Unavailable, _CLOSED)
        self._searchers.close()
        self._folder.release()

    def _import(self, name: str, rows: object, options: ImportOptions, progress: Progress | None) -> Imported:
        stated, task = stated_settings(options), ImportTask(rows, options, self.limits)
        fresh = Settings(1).changed(**stated)
        with self._holding(name):
            if name not in self:
                with open_import(task, progress) as incoming, self._staged(name, incoming.settled(fresh)) as write:
                    return incoming.write_to(write, self._check_open)
            storage = self._opened(name).handle.storage
        with storage.write() as write:
            return import_into(write, task, stated, storage.check_open, progress)

    def _check_open(self) -> None:
        if self._closed:
            raise Unavailable(_CLOSED)

    def _opened(self, name: str) -> _Opened:
        if opened := self._known(name):
            return opened
        with self._holding(name):
            return self._known(name) or self._open(name)

    def _known(self, name: str) -> _Opened | None:
        try:
            return self._collections[name]
        except KeyError:
            raise NotFound(f"there is no collection {name!r}") from None

    @contextmanager
    def _holding(self, name: str) -> Iterator[None]:
        """The sole right to open, make, replace or drop the collection of this name, in any letter case."""
        with self._lock:
            self._check_open()
            lock = self._name_locks.setdefault(check_name(name).lower(), threading.RLock())
        with lock, disk_errors(f"collection {name!r}"):
            self._check_open()
            yield

    def _open(self, name: str) -> _Opened:
        """A collection that users hold already goes on with the new storage."""
        storage = Storage(self._folder, name, self.limits, self._searchers)
        if opened := self._collections.get(name):
            opened.handle.replace(storage)
        else:
            handle = Handle(storage)
            opened = self._collections[name] = _Opened(Collection(name, handle), handle)
        return opened

    def _end(self, name: str, kind: type[BitnearError], message: str) -> None:
        if opened := self._collections[name]:
            opened.handle.end(kind, message)
            self._collections[name] = None

    @contextmanager
    def _staged(self, name: str, settings: Settings) -> Iterator[Write]:
        """The first write of a new collection, which takes the name only if the block succeeds."""
        for other in self.names():
            if other != name and other.lower() == name.lower():
                raise Conflict(f"collection {other!r} exists, and some disks cannot tell {name!r} from it")
        with self._folder.staging() as staged:
            Table.create(staged / FILE_NAME, settings)
            storage = Storage(self._folder, name, self.limits, Threads(), staged)
            with closing(storage), storage.write() as write:
                yield write
            if old := self._collections.get(name):
                old.handle.close()
            try:
                self._folder.install(staged, name)
            finally:
                if self._folder.of(name).exists():
                    self._reopen(name)

    def _reopen(self, name: str) -> None:
        try:
            self._open(name)
        except BaseException:
            self._collections.setdefault(name)
            self._end(name, Unavailable, f"collection {name!r} must be opened again")
            raise


def _searchers_at(ray_address: str | None) -> Searchers:
    if ray_address is None:
        return Threads()
    from bitnear.sharding.cluster import Cluster

    return Cluster(ray_address)

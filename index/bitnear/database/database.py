"""A folder of named collections."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Unpack
from weakref import WeakValueDictionary

import numpy as np

from bitnear.database.collection import Collection
from bitnear.database.imports import ImportTask, open_import
from bitnear.errors import BitnearError, Conflict, NotFound, Unavailable
from bitnear.formats import Header, check_options
from bitnear.limits import Limits
from bitnear.options import Beta, ImportOptions, MeasureName, PackedOrder, checked
from bitnear.protocols import AnyDatabase
from bitnear.results import Imported, Info
from bitnear.search.index import warm_up
from bitnear.search.searchers import Searchers, Threads
from bitnear.store.disk import disk_errors
from bitnear.store.field_index import mask_of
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
        mask_of(np.zeros(1, np.int32), 1)
        self.collections()

    def check_ready(self, wait: float = 0) -> None:
        """Raise `Unavailable` if, after `wait` seconds, a search of an open collection would still wait for Ray."""
        self._check_open()
        self._searchers.check_ready(wait)

    def create(
        self, name: str, bits: int, measure: MeasureName = None, beta: Beta = None, bit_order: PackedOrder = None
    ) -> Collection:
        settings = Settings(bits).changed(measure=measure, beta=beta, given_order=bit_order)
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
        stated = _stated_settings(options)
        fresh = Settings(1).changed(**stated)
        task = ImportTask(Path(path), options, Header(), self.limits)
        with self._holding(name):
            if name not in self:
                with (
                    open_import(task, progress) as source,
                    self._staged(name, _settled(fresh, source.header)) as write,
                ):
                    for entries in source:
                        self._check_open()
                        write.insert(entries)
                return source.result
            storage = self._opened(name).handle.storage
        with storage.write() as write:
            settings, empty = write.settings, not len(write.view)
            if empty and not settings.given_order:
                settings = settings.changed(given_order=options.get("bit_order"))
            settings.check_agrees(settings.changed(**stated), name)
            expected = settings.header._replace(bit_order=settings.given_order) if empty else settings.header
            with open_import(task._replace(expected=expected, appending=not empty), progress) as source:
                if source.computed and not empty and not settings.fingerprint:
                    raise Conflict(
                        f"collection {name!r} holds vectors of an unknown kind, so molecules cannot join them"
                    )
                write.settings = _settled(settings, source.header)
                for entries in source:
                    storage.check_open()
                    write.insert(entries)
        if write.removed:
            source.result.notes.append(f"{write.removed:,} of the rows replaced older ones with the same ids")
        return source.result

    def check_import(self, name: str, **options: Unpack[ImportOptions]) -> None:
        """Refuse a name or options that `import_file` would refuse with any file, before one is fetched for it."""
        stated = _stated_settings(options)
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


def _stated_settings(options: ImportOptions) -> dict[str, Any]:
    """What an import's options say of the collection."""
    get = checked(options, ImportOptions).get
    return {"bits": get("bits"), "measure": get("measure"), "beta": get("beta"), "given_order": get("bit_order")}


def _settled(settings: Settings, header: Header) -> Settings:
    """The settings, with what a file says of its vectors. High bit first is only a default, and settles nothing."""
    order = "little" if header.bit_order == "little" else None
    return settings.changed(bits=header.bits, given_order=order, fingerprint=settings.fingerprint or header.fingerprint)

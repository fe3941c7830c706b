"""A folder of named collections."""

from os import PathLike
from pathlib import Path
from typing import Unpack
from weakref import WeakValueDictionary

from bitnear.database.catalog import CLOSED, Catalog, join_catalog, leave_catalog
from bitnear.database.collection import Collection
from bitnear.database.imports import ImportTask, check_stated, fresh_settings, import_into, open_import, stated_settings
from bitnear.errors import BitnearError, Damaged, InvalidInput, NotFound, Unavailable
from bitnear.formats import check_options, length_and_type
from bitnear.kernel.cosines import warm_up_cosines
from bitnear.limits import Limits
from bitnear.options import (
    Beta,
    Bits,
    Dimensions,
    FingerprintName,
    ImportOptions,
    MeasureName,
    PackedOrder,
    StoredPrecision,
)
from bitnear.protocols import AnyDatabase
from bitnear.results import Checked, Imported, Info
from bitnear.search.index import warm_up
from bitnear.store.field_index import warm_up_filters
from bitnear.store.folder import check_name, check_new_name
from bitnear.store.handle import Handle
from bitnear.store.records import warm_up_records
from bitnear.store.segment import log
from bitnear.store.snapshots import open_snapshot
from bitnear.store.state import Settings
from bitnear.store.write import Write
from bitnear.work import FilePath, Progress


class Database(AnyDatabase):
    """A folder of collections, each opened on first use. Any number of threads may share one.

    One process writes to a folder. With `read_only`, any number of others read it meanwhile, and see each commit by
    their next call. With `ray_address`, the `host:port` of a Ray cluster's head, the nodes of that cluster
    hold and search the segments.
    """

    def __init__(
        self, path: FilePath, *, limits: Limits | None = None, ray_address: str | None = None, read_only: bool = False
    ) -> None:
        self.path, self.limits = Path(path).absolute(), limits or Limits()
        self._shared = join_catalog(self, self.path, self.limits, ray_address, read_only)
        self._collections: WeakValueDictionary[Handle, Collection] = WeakValueDictionary()
        self._closed = False

    def __contains__(self, name: object) -> bool:
        return name in self._shared

    def __getitem__(self, name: str) -> Collection:
        handle = self._catalog.handle(name)
        handle.open()
        return self._collections.get(handle) or self._collections.setdefault(handle, Collection(handle, self._shared))

    def at_hand(self, name: str) -> bool:
        """Whether `db[name]` would answer at once, as it does once the collection has been opened: for event loops."""
        return self._catalog.handle(name).at_hand

    def names(self) -> list[str]:
        return sorted(self._shared.folder.names())

    def collections(self) -> list[Info]:
        self._catalog.check_open()
        found = []
        for name in self.names():
            try:
                found.append(self[name].info())
            except NotFound:  # dropped just now
                continue
            except BitnearError as error:
                log.warning("%s", error)
                found.append(
                    Info(name, 0, "", 0, "big", None, 0, "damaged" if isinstance(error, Damaged) else "unreadable")
                )
        return found

    def warm_up(self) -> None:
        """Compile or load every kernel, and open every collection, so that no later call has to."""
        warm_up()
        warm_up_filters()
        warm_up_records()
        warm_up_cosines()
        self.collections()

    def check_ready(self, wait: float = 0) -> None:
        """Raise `Unavailable` if, after `wait` seconds, a search of an open collection would still wait for Ray."""
        self._catalog.searchers.check_ready(wait)

    def create(
        self,
        name: str,
        bits: Bits = None,
        measure: MeasureName = None,
        beta: Beta = None,
        bit_order: PackedOrder = None,
        *,
        fingerprint: FingerprintName = None,
        dimensions: Dimensions = None,
        precision: StoredPrecision = None,
    ) -> Collection:
        if dimensions is None and precision is None:
            length, kind = length_and_type(bits, fingerprint)
            settings = Settings(length, fingerprint=kind)
        elif dimensions is None or bits is not None:
            raise InvalidInput("give `bits` for binary vectors, or `dimensions` and perhaps `precision` for embeddings")
        else:
            settings = Settings.of_embeddings(dimensions, precision)._replace(fingerprint=fingerprint)
        settings = settings.changed(measure=measure, beta=beta, given_order=bit_order)
        with self._catalog.claim(name).lock:
            if name not in self:
                self._catalog.rebuild(name, settings, lambda write: None)
            stored = self[name].view().settings
            stored.check_agrees(settings._replace(given_order=bit_order or stored.given_order), name)
            if bit_order and not stored.given_order:
                self[name].configure(bit_order=bit_order)
            return self[name]

    def drop(self, name: str) -> None:
        self._catalog.handle(name).drop()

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
        fresh_settings(stated)
        check_options(options)
        self.check_name(name)
        if name in self:
            stored = self[name].view().settings
            check_stated(stored, stated | {"given_order": None}, name)

    def check_name(self, name: str) -> None:
        """Refuse a name under which nothing can be written, before a file is fetched for it."""
        self._catalog.folder.check_owner()
        if check_name(name) not in self:
            check_new_name(name)

    def restore(self, name: str, path: FilePath, progress: Progress | None = None) -> Collection:
        self.check_name(name)
        with open_snapshot(Path(path)) as snapshot:

            def fill(write: Write) -> None:
                for entries in snapshot.entries(self.limits, progress):
                    self._catalog.check_open()
                    write.insert(entries)

            self._catalog.rebuild(name, snapshot.settings, fill)
        return self[name]

    def check(self, name: str, progress: Progress | None = None) -> Checked:
        return self._catalog.check(name, progress)

    def mend(self, name: str, drop: bool = False, progress: Progress | None = None) -> Checked:
        return self._catalog.mend(name, drop, progress)

    def close(self) -> None:
        """Let go of the folder, after the writes under way. An import under way is given up."""
        self._closed = True
        leave_catalog(self, self._shared)

    @property
    def _catalog(self) -> Catalog:
        if self._closed:
            raise Unavailable(CLOSED)
        return self._shared

    def _import(self, name: str, rows: object, options: ImportOptions, progress: Progress | None) -> Imported:
        stated, task, catalog = stated_settings(options), ImportTask(rows, options, self.limits), self._catalog
        fresh_settings(stated)
        with catalog.claim(name).lock:
            if name not in self:
                catalog.folder.check_owner()
                with open_import(task, progress) as incoming:
                    settings = incoming.new_settings(stated)
                    return catalog.rebuild(name, settings, lambda write: incoming.write_to(write, catalog.check_open))
            storage = catalog.handle(name).storage
        return storage.write_alone(lambda write: import_into(write, task, stated, storage.check_open, progress))

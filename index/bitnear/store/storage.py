"""A collection's folder in use: its table, its segments, and the one writer that moves it from view to view.

Readers take `view` and nothing else. A writer holds the lock, changes the table and builds the next view inside one
transaction, and publishes that view once the commit is on the disk. Merges build their segments without the lock.
"""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from operator import attrgetter
from pathlib import Path

import numpy as np

from bitnear.errors import BitnearError, StorageFull, Unavailable
from bitnear.limits import Limits
from bitnear.results import Integers
from bitnear.search.pool import spread
from bitnear.search.searchers import Searchers
from bitnear.store.disk import disk_errors
from bitnear.store.folder import Folder
from bitnear.store.layer import Layer, due_merges, is_sparse, without_tail
from bitnear.store.segment import SUFFIX, Segment, SegmentFile, build_segments, load_segment, log, remove_files
from bitnear.store.table import FILE_NAME, Clock, Table
from bitnear.store.view import View
from bitnear.store.write import Write

_WRITERS_TURN = 0.001  # seconds between two steps of a repack; Python's locks are not fair


class Storage:
    """A `staged` folder is thrown away if a write fails, so it needs neither a journal nor merges."""

    def __init__(
        self, home: Folder, name: str, limits: Limits, searchers: Searchers, staged: Path | None = None
    ) -> None:
        self._home = home  # its lock must last as long as anyone can write, even if the database is forgotten
        self._folder, self._staged, self._subject = staged or home.of(name), bool(staged), f"collection {name!r}"
        self.path = self._folder / FILE_NAME
        self._writing, self._merging = threading.Lock(), threading.Lock()
        self._closing = threading.Event()
        self._merger: threading.Thread | None = None
        with disk_errors(self._subject):
            self._table = Table(self.path)
            try:
                self._table.check_format(self._subject)
                self._table.prepare_to_write(journal=not staged)
                self.view = View(name, *self._table.state(), [], limits, searchers)
                self._load()
            except BaseException:
                self._table.close()
                raise
        with self._writing:
            self._start_merges()

    @contextmanager
    def write(self) -> Iterator[Write]:
        """All or nothing: when the block ends, its changes are on the disk and in `view`."""
        with self._exclusive():
            write = Write(self._table, self.view)
            with self._commit() as commit:
                yield write
                commit.view = self._view_after(write, commit.built)
            self._start_merges()

    def check_open(self) -> None:
        """Long writes call this between their steps, so that closing need not wait for them."""
        if self._closing.is_set():
            raise Unavailable(f"{self._subject} is being closed, dropped or restored")

    def compact(self) -> None:
        """Merge all layers into as few as can be."""
        with self._merging, disk_errors(self._subject):
            self.check_open()
            layers = without_tail(self.view.layers)
            if len(layers) > 1 or any(layer.deleted or layer.edits.lines for layer in layers):
                self._merge(layers, repack=any(layer.deleted for layer in layers))

    def close(self) -> None:
        """Wait for the write and the merge under way. `view` stays usable."""
        self._closing.set()
        with self._writing:
            merger = self._merger
        if merger:
            merger.join()
        with self._merging, self._writing:
            self._table.close()

    def _load(self) -> None:
        """Map the segment files that are sound, and build whatever rows they lack."""
        listed = [SegmentFile(*row) for row in self._table.files()]
        sound = [segment for segment in spread(partial(load_segment, self._folder), listed, None) if segment]
        if len(sound) < len(listed):
            log.warning("Rebuilding %d of the segments of %s", len(listed) - len(sound), self._subject)
        believed = {segment.file.name for segment in sound if segment.file}
        remove_files(self._folder, {path.name for path in self._folder.glob(f"*{SUFFIX}")} - believed)

        clock, segments = self.view.clock, sorted(sound, key=attrgetter("first"))
        gaps = zip([0, *(s.end for s in segments)], [*(s.first for s in segments), clock.next_key], strict=True)
        segments += [new for first, end in gaps for new in self._build(self._table, first, end, clock.revision)]
        # Segments hold every row, so if the counts agree none was deleted, and the table need not be read.
        whole = sum(map(len, segments)) == self._table.count()
        layers = [
            self._catch_up(segment, None if whole else self._table.keys(segment.first, segment.end))
            for segment in sorted(segments, key=attrgetter("first"))
        ]
        self.view = self._view_of(layers)
        if _files(layers) != listed:
            with suppress(StorageFull), disk_errors(self._subject), self._table.transaction():
                self._table.set_files(_files(layers))

    def _view_after(self, write: Write, built: list[Segment]) -> View:
        layers, first = write.layers, write.view.clock.next_key
        if write.deleted:
            keys = np.sort(np.concatenate(write.deleted))
            layers = [layer.without(keys) for layer in layers]
        if write.next_key > first:
            if len(without_tail(layers)) < len(layers):
                first = layers.pop().segment.first
            built += self._build(self._table, first, write.next_key, write.revision)
        view, clock = self.view, Clock(write.next_key, write.revision)
        return View(view.name, write.settings, clock, [*layers, *map(Layer, built)], view.limits, view.searchers)

    def _view_of(self, layers: Sequence[Layer]) -> View:
        view = self.view
        return View(view.name, view.settings, view.clock, layers, view.limits, view.searchers)

    def _build(self, table: Table, first: int, end: int, revision: int) -> Iterator[Segment]:
        """Segments of a range of keys. Large ones come with the indexes that filters have been using."""
        bits = self.view.settings.bits
        for segment in build_segments(table, range(first, end), bits, revision, self._folder):
            if segment.file:
                segment.indexes.fetch({field for layer in self.view.layers for field in layer.segment.indexes.fields})
            yield segment

    def _catch_up(self, segment: Segment, live: Integers | None) -> Layer:
        """A segment with what has happened since it was built, given the keys that are live now; None if all are."""
        layer = Layer(segment).edited(self._table.edits(segment.first, segment.end, segment.revision))
        return layer if live is None else layer.without(np.setdiff1d(segment.keys, live, assume_unique=True))

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        with self._writing, disk_errors(self._subject):
            self.check_open()
            yield

    @contextmanager
    def _commit(self) -> Iterator["_Commit"]:
        """A transaction that ends in the view that the block sets. Files that no view needs afterwards are removed."""
        before, commit = self.view, _Commit(self.view)
        try:
            with self._table.transaction():
                yield commit
                self._table.set_state(commit.view.settings, commit.view.clock)
                if (files := _files(commit.view.layers)) != _files(before.layers):
                    self._table.set_files(files)
            self.view = commit.view
        except BaseException:
            # An interrupt can arrive just after the commit, and the view must never fall behind the table.
            if not self._staged and self._table.state()[1] == commit.view.clock != before.clock:
                self.view = commit.view
            raise
        finally:
            known = _files(before.layers) + [segment.file for segment in commit.built if segment.file]
            remove_files(self._folder, {file.name for file in set(known) - set(_files(self.view.layers))})
            self._table.trim_long_log()

    def _start_merges(self) -> None:
        """With the lock held. The thread lives only while there is work."""
        if not self._staged and self._merger is None and due_merges(self.view.layers):
            self._merger = threading.Thread(target=self._merge_while_due, name="bitnear-merge", daemon=True)
            self._merger.start()

    def _merge_while_due(self) -> None:
        """A merge that fails loses nothing, and is tried again after the next write."""
        while True:
            with self._merging:
                with self._writing:
                    runs = due_merges(self.view.layers)
                    if not runs or self._closing.is_set():
                        self._merger = None
                        return
                try:
                    with disk_errors(self._subject):
                        self._merge(runs[0], repack=is_sparse(runs[0]))
                except Exception as error:
                    log.error(
                        "A merge of %s failed: %s", self._subject, error, exc_info=not isinstance(error, BitnearError)
                    )
                    self._merger = None
                    return

    def _merge(self, run: Sequence[Layer], *, repack: bool) -> None:
        """Rebuild consecutive layers. Meanwhile their rows can only be deleted or edited, and both are caught up."""
        first, end = run[0].segment.first, run[-1].segment.end
        if repack and not self._repack(first, end):
            return
        revision = self.view.clock.revision
        with closing(Table(self.path, "mode=ro")) as reader:
            built = list(self._build(reader, first, end, revision))
        with self._writing, self._commit() as commit:
            commit.built = built
            layers = self.view.layers
            start = [layer.segment for layer in layers].index(run[0].segment)
            live = _live_keys(layers[start : start + len(run)])
            merged = [self._catch_up(segment, live) for segment in built]
            commit.view = self._view_of([*layers[:start], *merged, *layers[start + len(run) :]])

    def _repack(self, first: int, end: int) -> bool:
        """Give back the space that deleted rows left in the table, in short steps. False if closing cut it short."""
        while first < end:
            if self._closing.wait(_WRITERS_TURN):
                return False
            with self._writing:
                with self._table.transaction():
                    first = self._table.repack(first, end)
                if first >= end:
                    self._table.trim_log()
        return True


class Handle:
    """How a collection reaches its storage, which a restore replaces, and which a drop or a close ends."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._ending: tuple[type[BitnearError], str] | None = None

    @property
    def storage(self) -> Storage:
        if self._ending:
            kind, message = self._ending
            raise kind(message)
        return self._storage

    def close(self) -> None:
        """Let go of the files. Reads go on from the last view."""
        self._storage.close()

    def replace(self, storage: Storage) -> None:
        self._storage = storage

    def end(self, kind: type[BitnearError], message: str) -> None:
        """From now on, every call fails so."""
        self._ending = kind, message


class _Commit:
    def __init__(self, view: View) -> None:
        self.view = view
        self.built: list[Segment] = []


def _files(layers: Iterable[Layer]) -> list[SegmentFile]:
    return [layer.segment.file for layer in layers if layer.segment.file]


def _live_keys(layers: Iterable[Layer]) -> Integers:
    return np.concatenate(
        [np.empty(0, np.int64), *(layer.segment.keys[rows] for layer in layers for rows in layer.rows())]
    )

"""A collection's files in use: its table, its segments, and the one writer that moves it from view to view.

Readers take `view` and nothing else. A writer holds the lock, changes the table and builds the next view inside one
transaction, and publishes that view once the commit is on the disk. Merges build their segments without the lock.

An interrupt may come between any two steps. So locks are taken by plain `with` statements, never inside generators,
and whoever next takes the lock first makes sure that the view has not fallen behind the table.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from bitnear.disk import Unsound, disk_errors
from bitnear.errors import BitnearError, Conflict, Damaged, InvalidInput, NotFound, StorageFull, Unavailable
from bitnear.limits import Limits
from bitnear.search.searchers import Searchers
from bitnear.store.connections import note_use
from bitnear.store.folder import Folder
from bitnear.store.layer import Layer, due_merges, index_like, is_sparse, tally_of, without_tail
from bitnear.store.loading import caught_up, load_layers
from bitnear.store.segment import SUFFIX, Segment, build_segments, log, remove_files
from bitnear.store.state import Clock, Settings, State
from bitnear.store.table import FILE_NAME, MISCOUNTED, Table
from bitnear.store.view import View
from bitnear.store.write import Write

_WRITERS_TURN = 0.001  # seconds between two steps of a repack; Python's locks are not fair
_LOOK_SECONDS = 0.1  # after which a waiting write looks again, should it have missed its call
_merges = threading.Semaphore(2)  # of the whole process


@dataclass(eq=False)
class _Turn:
    """A call that waits for a commit."""

    work: Callable[[Write], Any]
    outcome: Any = None
    done: bool = False


class Storage:
    """A `staged` folder is thrown away if a write fails, so it needs neither a journal nor merges."""

    def __init__(
        self, home: Folder, name: str, limits: Limits, searchers: Searchers, staged: Path | None = None
    ) -> None:
        self._home = home  # its lock must last as long as anyone can write, even if the database is forgotten
        self.name, self._staged, self.subject = name, bool(staged), f"collection {name!r}"
        self.path, self._segments = (staged or home.of(name)) / FILE_NAME, home.segments_of(name)
        self.damage: str | None = None
        """Why the table may not be written. The view, which was checked, is still served."""
        self._writing, self._merging = threading.Lock(), threading.Lock()
        self._turns: list[_Turn] = []
        self._leader: _Turn | None = None
        self._turns_lock, self._busy = threading.Lock(), False
        self._called = threading.Condition(self._turns_lock)
        self._closing = threading.Event()
        self._merger: threading.Thread | None = None
        self._connection: Table | None = None
        self._view_is_sure = False
        self.view = View(name, Settings(1), Clock(), [], limits, searchers)
        try:
            self._alone(self._tidy)
        except BaseException:
            self.close()
            raise

    @property
    def closed(self) -> bool:
        return self._closing.is_set()

    def write[T](self, work: Callable[[Write], T]) -> T:
        """All or nothing: when this returns, the work's changes are on the disk and in `view`.

        Calls that wait at the same time share one commit, which the first of them makes on its own thread.
        """
        self._home.check_owner()
        turn = _Turn(work)
        try:
            with self._turns_lock:
                self._turns.append(turn)
            while not turn.done:
                with self._turns_lock:
                    if self._leader not in (None, turn):
                        self._called.wait(_LOOK_SECONDS)
                        continue
                    self._leader = turn
                if not turn.done:
                    self._alone(self._commit_turns)
        except BitnearError:
            if not turn.done:
                raise
        finally:
            if led := self._leader is turn:
                self._leader = None
            with self._turns_lock:
                self._turns = [other for other in self._turns if other is not turn]
                if led:
                    self._called.notify_all()
        if isinstance(turn.outcome, Exception):
            raise turn.outcome
        return cast(T, turn.outcome)

    def write_alone[T](self, work: Callable[[Write], T]) -> T:
        """As `write`, for long work that may fail halfway. It runs on the caller's thread."""
        return self._alone(lambda: self._commit(work))

    def check_open(self) -> None:
        """Long writes call this between their steps, so that closing need not wait for them."""
        if self.closed:
            raise Unavailable(f"{self.subject} is being closed, dropped or restored")

    def compact(self) -> None:
        """Merge all layers into as few as can be."""
        self._home.check_owner()
        with self._merging:
            layers = self._alone(lambda: without_tail(self.view.layers))
            if len(layers) > 1 or any(layer.deleted or layer.edits.lines for layer in layers):
                self._merge(layers, repack=any(layer.deleted for layer in layers))

    def guarded[T](self, work: Callable[[], T]) -> T:
        """Do something with the table, and remember if that shows damage."""
        try:
            with disk_errors(self.subject, self._home.path):
                return work()
        except Damaged as error:
            self.damage = self.damage or str(error)
            raise

    def rest(self) -> bool:
        if self._busy or not self._writing.acquire(blocking=False):
            return False
        try:
            self._disconnect()
        finally:
            self._writing.release()
        return True

    def close(self) -> None:
        """Wait for the write and the merge under way. `view` stays usable."""
        self._closing.set()
        with self._merging, self._writing:
            self._disconnect()

    @property
    def _table(self) -> Table:
        if self._connection is None:
            table = Table(self.path)
            try:
                table.check_format(self.subject)
                table.prepare_to_write(journal=not self._staged)
            except BaseException:
                table.close()
                raise
            self._connection = table
        return self._connection

    def _disconnect(self) -> None:
        if table := self._connection:
            table.close()
            self._connection = None

    def _alone[T](self, work: Callable[[], T]) -> T:
        """Do something as the only writer."""
        self._home.check_owner()
        try:
            with self._writing:
                try:
                    self._busy = True
                    self.check_open()
                    if self.damage:
                        raise Damaged(self.damage)
                    self.guarded(self._make_sure)
                    return self.guarded(work)
                finally:
                    self._busy = False
        finally:
            note_use(self)

    def _make_sure(self) -> None:
        """Bring the view up to the table: at the opening, and after a commit that was cut short."""
        if not self._view_is_sure:
            self.view = self._table.transact(self._loaded, writing=False)
            self._view_is_sure = True

    def _loaded(self) -> View:
        view, state = self.view, self._table.state()
        if self._table.last_key() >= state.clock.next_key:
            raise Unsound("a row has a key that was never given out")
        layers = load_layers(self._table, state, self._segments, view if view.layers else None, save=True)
        return view.successor(state.settings, state.clock, layers)

    def _tidy(self) -> None:
        """List the files that the opening made, and remove those that nothing lists."""
        if self._staged:
            return
        state = state_of(self.view)
        if state != self._table.state():
            with suppress(StorageFull), disk_errors(self.subject, self._home.path):
                self._table.transact(lambda: self._table.set_state(state))
        found = {path.name for path in self._segments.glob(f"*{SUFFIX}")}
        remove_files(self._segments, found - {file.name for file in state.files})
        self._start_merges()

    def _commit_turns(self) -> None:
        with self._turns_lock:
            turns = [turn for turn in self._turns if not turn.done]
        outcomes: list[Any] = []

        def all_of_them(write: Write) -> None:
            for write.call, turn in enumerate(turns):
                changes = write.changes
                try:
                    outcomes.append(turn.work(write))
                except (InvalidInput, NotFound, Conflict) as refusal:
                    if write.changes != changes:
                        raise
                    outcomes.append(refusal)

        before = self.view.clock
        try:
            self.guarded(lambda: self._commit(all_of_them) if turns else None)
        except BitnearError as error:
            if self.view.clock == before:
                outcomes = [error] * len(turns)
            raise
        finally:
            # After an interrupt that came before the commit, the other calls are left for the next to make it.
            if self.view.clock != before or all(isinstance(outcome, Exception) for outcome in outcomes):
                for turn, outcome in zip(turns, outcomes, strict=False):
                    turn.outcome, turn.done = outcome, True

    def _commit[T](self, work: Callable[[Write], T]) -> T:
        write = Write(self._table, self.view, self._segments)
        return self._publish(lambda: (work(write), write.view), write.built)

    def _publish[T](self, work: Callable[[], tuple[T, View]], built: list[Segment]) -> T:
        """A transaction that ends in the view that the work gives. Files that no view needs afterwards are removed."""
        before = self.view

        def transaction() -> tuple[T, View]:
            result, view = work()
            self._view_is_sure = False
            self._table.set_state(state_of(view))
            return result, view

        try:
            result, self.view = self._table.transact(transaction)
            self._view_is_sure = True
        finally:
            if not self._staged:
                self._make_sure()
            if self._view_is_sure or self._staged:
                files = [segment.file for segment in built] + [layer.segment.file for layer in before.layers]
                kept = {layer.segment.file for layer in self.view.layers}
                remove_files(self._segments, [file.name for file in files if file and file not in kept])
            self._table.trim_long_log()
        self._start_merges()
        return result

    def _start_merges(self) -> None:
        """With the lock held. The thread lives only while there is work."""
        if not self._staged and not (self._merger and self._merger.is_alive()) and due_merges(self.view.layers):
            self._merger = threading.Thread(target=self._merge_while_due, name="bitnear-merge", daemon=True)
            self._merger.start()

    def _merge_while_due(self) -> None:
        """A merge that fails loses nothing, and is tried again after the next write."""
        try:
            while True:
                with self._merging:
                    with self._writing:
                        runs = due_merges(self.view.layers)
                        if not runs or self.closed:
                            self._merger = None
                            return
                    self._merge(runs[0], repack=is_sparse(runs[0]))
        except Exception as error:
            if not self.closed:
                log.error("A merge of %s failed: %s", self.subject, error, exc_info=not isinstance(error, BitnearError))

    def _merge(self, run: Sequence[Layer], *, repack: bool) -> None:
        """Rebuild consecutive layers. Meanwhile their rows can only be deleted or edited, and both are caught up."""
        first, end = run[0].segment.first, run[-1].segment.end
        if repack:
            self._repack(first, end)
        view = self.view
        built: list[Segment] = []

        def build() -> None:
            with _merges, closing(Table(self.path, "mode=ro")) as reader:
                self.check_open()
                built.extend(
                    build_segments(reader, range(first, end), view.settings, view.clock.revision, self._segments)
                )
                index_like(view.layers, built)

        def swap() -> tuple[None, View]:
            now = self.view
            start = [layer.segment for layer in now.layers].index(run[0].segment)
            merged = [caught_up(self._table, Layer(segment), segment.revision) for segment in built]
            if tally_of(merged) != tally_of(now.layers[start : start + len(run)]):
                raise Unsound(MISCOUNTED)
            self._table.forget_changes(first, end, range(view.clock.revision + 1))
            layers = [*now.layers[:start], *merged, *now.layers[start + len(run) :]]
            return None, now.successor(now.settings, now.clock, layers)

        self.guarded(build)
        self._alone(lambda: self._publish(swap, built))

    def _repack(self, first: int, end: int) -> None:
        """Give back the space that deleted rows left in the table, in short steps."""

        def step() -> int:
            return self._table.transact(lambda: self._table.repack(first, end, self.view.settings.width))

        while first < end:
            self._closing.wait(_WRITERS_TURN)
            first = self._alone(step)
        self._alone(lambda: self._table.trim_log())


def state_of(view: View) -> State:
    files = tuple(layer.segment.file for layer in view.layers if layer.segment.file)
    return State(view.settings, view.clock, tally_of(view.layers), files)

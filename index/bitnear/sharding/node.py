"""A node as the serving process sees it: its actor, and the thread that keeps that stocked with its segments."""

import logging
import pickle
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from weakref import ReferenceType

from bitnear.errors import Unavailable
from bitnear.kernel.tiles import Mask, Tiles
from bitnear.sharding.joining import check_connected, last_line, ray
from bitnear.sharding.placement import Capacity
from bitnear.sharding.shard import Shard, release

ROUND_SECONDS = 0.5  # between two looks at the cluster, or at an actor
SILENT_SECONDS = 5.0  # an actor that has not replied for so long is not asked to search
LOST_SECONDS = 20.0  # and after so long, which allows for a restart, its segments go to others

_CHUNK_BYTES = 16 << 20  # a segment travels through Ray's object store, which may be small
_CALLS = 32  # searches under way on one actor, beyond two for each core

log = logging.getLogger("bitnear.sharding")


@dataclass(eq=False)
class Holding:
    """Where a segment is. This lasts as long as any view has its tiles."""

    name: int
    collection: str
    size: int
    tiles: ReferenceType[Tiles]
    live: tuple[int, Mask | None] = 0, None
    """The latest mask of its live rows, after the number of that generation."""
    target: Node | None = None
    holder: Node | None = None
    """The last target to have received it, which serves it until the next one has. None while it is new."""
    missed_since: float | None = None

    def missed_for(self) -> float:
        """The seconds since a search first found it missing, which may be now."""
        now = time.monotonic()
        since = self.missed_since = self.missed_since or now
        return now - since

    def server(self) -> Node | None:
        """The node that can search it now."""
        node = self.holder
        return node if node and self.name in node.held and node.heard_within(SILENT_SECONDS) else None


class Node:
    """Ray restarts the actor if it dies."""

    def __init__(self, id: str, capacity: Capacity, holdings: Callable[[], list[Holding]]) -> None:
        self.id, self.capacity, self._holdings = id, capacity, holdings
        self.held: set[int] = set()
        self.trouble: str | None = None
        self.wake = threading.Event()
        self._heard: float | None = None
        self._stopped = False
        self._actor = self._start_actor()
        self._thread = threading.Thread(target=self._tend, name="bitnear-node", daemon=True)
        self._thread.start()

    @property
    def starting(self) -> bool:
        return self._heard is None and self.trouble is None

    def heard_within(self, seconds: float) -> bool:
        return self._heard is not None and time.monotonic() - self._heard < seconds and not self._stopped

    def traverse(self, *arguments: object) -> Any:
        """Begin `Shard.traverse`; `result` ends it."""
        check_connected()
        return self._actor.traverse.remote(pickle.dumps(arguments))

    def result(self, call: Any) -> Any:
        """A search may take any time, as long as the actor answers its keeper meanwhile."""
        return pickle.loads(self._await(call, lambda: self.heard_within(SILENT_SECONDS)))

    def doubt(self, segments: set[int]) -> None:
        """Send no search for these until the actor has said again that it has them."""
        self.held = self.held - segments
        self.wake.set()

    def stop(self) -> None:
        self._stopped = True
        self.wake.set()
        self._thread.join()
        if ray.is_initialized():
            ray.kill(self._actor)

    def _start_actor(self) -> Any:
        # It reserves no CPU, so that several databases can share a node.
        options = {
            "num_cpus": 0,
            "scheduling_strategy": ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(self.id, soft=False),
            "max_restarts": -1,
            "max_concurrency": _CALLS + 2 * self.capacity.cores,
            "concurrency_groups": {"upkeep": 1},
            "enable_task_events": False,
        }
        check_connected()
        return ray.remote(**options)(Shard).remote(self.capacity.cores, release())

    def _tend(self) -> None:
        while not self._stopped and ray.is_initialized():
            self.wake.clear()
            try:
                if self._restock():
                    continue
            except Exception as error:
                self._recover(error)
            self.wake.wait(ROUND_SECONDS)

    def _restock(self) -> bool:
        """Learn what the actor has, and send it one segment that it lacks. False if there is none."""
        mine = [holding for holding in self._holdings() if self in (holding.target, holding.holder)]
        self.held = self._upkeep(self._actor.keep, {holding.name for holding in mine})
        self.trouble = None
        for holding in mine:
            if holding.name in self.held:
                holding.missed_since = None
                if holding.target is self:
                    holding.holder = self
        for holding in mine:
            if holding.target is self and holding.name not in self.held and (tiles := holding.tiles()):
                for start in range(0, holding.size, _CHUNK_BYTES):
                    chunk = tiles.memory[start : start + _CHUNK_BYTES]
                    if not self._upkeep(self._actor.receive, holding.name, holding.size, start, chunk):
                        break
                return True
        return False

    def _recover(self, error: Exception) -> None:
        self.held = set()
        if self._stopped or not ray.is_initialized():
            return
        trouble = last_line(error)
        if trouble != self.trouble:
            log.warning("The actor on Ray node %s failed: %s", self.id[:8], trouble)
        self.trouble = trouble
        if isinstance(error, ray.exceptions.ActorDiedError | ray.exceptions.ActorUnschedulableError):  # Ray gave up
            self._actor = self._start_actor()

    def _upkeep(self, method: Any, *arguments: object) -> Any:
        """A call that goes past all searches. Each reply is a sign of life."""
        check_connected()
        reply = self._await(method.options(concurrency_group="upkeep").remote(*arguments), lambda: not self._stopped)
        self._heard = time.monotonic()
        return reply

    def _await(self, call: Any, worthwhile: Callable[[], bool]) -> Any:
        while True:
            check_connected()
            try:
                return ray.get(call, timeout=ROUND_SECONDS)
            except ray.exceptions.GetTimeoutError:
                if not worthwhile():
                    raise Unavailable(f"Ray node {self.id[:8]} does not answer") from None

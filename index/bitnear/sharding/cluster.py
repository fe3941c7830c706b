"""The nodes of a Ray cluster as a database's searchers: which there are, and what each is to hold."""

import atexit
import itertools
import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from weakref import WeakKeyDictionary, ref

from bitnear.errors import Unavailable
from bitnear.kernel.tiles import Tiles
from bitnear.search.corpus import Corpus, Part
from bitnear.sharding.joining import check_connected, connect, ray
from bitnear.sharding.node import LOST_SECONDS, ROUND_SECONDS, Holding, Node, log
from bitnear.sharding.placement import Capacity, Load, place
from bitnear.sharding.sharded_corpus import ShardedCorpus

PATIENCE = 5.0  # seconds from when a segment is first missed, for which searches wait for it
LEAST_BYTES = 1 << 20  # a smaller segment is searched here in less time than a call takes
NEW_BYTES = 1 << 30  # of new segments, which are searched here while they travel, so that no write stalls a search

_POLL_SECONDS = 0.02
_START_SECONDS = 120  # a node compiles its kernels at its first start
_WAITERS = 256  # threads that wait for blocks of queries; each is made only when needed


class Cluster:
    """One actor runs on each node that has a CPU. Ray knows which nodes are alive, and restarts the actors."""

    def __init__(self, address: str) -> None:
        connect(address)
        self.waiters = ThreadPoolExecutor(_WAITERS, "bitnear-call")
        self.nodes: dict[str, Node] = {}
        self._holdings: WeakKeyDictionary[Tiles, Holding] = WeakKeyDictionary()
        self._numbers = itertools.count(1)
        self._lock, self._wake = threading.Lock(), threading.Event()
        self._closed = self._crowded = False
        self._planned: object = None
        self._look()
        self._thread = threading.Thread(target=self._watch, name="bitnear-cluster", daemon=True)
        self._thread.start()
        atexit.register(self.close)  # before Ray disconnects
        deadline = time.monotonic() + _START_SECONDS
        while any(node.starting for node in self.nodes.values()) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)

    def adopt(self, collection: str, bits: int, parts: Sequence[Part]) -> Corpus:
        with self._lock:
            for tiles, mask in parts:
                if tiles.memory.nbytes >= LEAST_BYTES:
                    if tiles not in self._holdings:
                        self._holdings[tiles] = Holding(next(self._numbers), collection, len(tiles.memory), ref(tiles))
                        self._wake.set()
                    holding = self._holdings[tiles]
                    if mask is not holding.live[1]:
                        holding.live = next(self._numbers), mask
        return self.corpus(bits, parts)

    def corpus(self, bits: int, parts: Sequence[Part]) -> Corpus:
        holdings = {tiles: holding for tiles, _ in parts if (holding := self._holdings.get(tiles))}
        return ShardedCorpus(bits, parts, holdings, self) if holdings else Corpus(bits, parts)

    def check_ready(self, wait: float) -> None:
        deadline = time.monotonic() + wait
        while True:
            self._check_open()
            holdings = self.holdings()
            absent = self._absent(holdings, [holding.server() for holding in holdings])
            if self.cores() and not absent:
                return
            if time.monotonic() >= deadline:
                raise Unavailable(self._explain(absent))
            time.sleep(_POLL_SECONDS)

    def close(self) -> None:
        """End the actors."""
        atexit.unregister(self.close)
        self._closed = True
        self._wake.set()
        self._thread.join(PATIENCE)  # it may be waiting for a head that is gone
        for node in self.nodes.values():
            node.stop()

    def holdings(self) -> list[Holding]:
        with self._lock:
            return list(self._holdings.values())

    def cores(self) -> int:
        """Those of the largest node in service; 0 without any."""
        return max((node.capacity.cores for node in self._in_service().values()), default=0)

    def servers(self, holdings: Sequence[Holding]) -> list[Node | None]:
        """Who searches each of these now; None stands for this process. Waits a little for those that are missing."""
        while True:
            self._check_open()
            servers = [holding.server() for holding in holdings]
            if not (absent := self._absent(holdings, servers)):
                return servers
            if max(holding.missed_for() for holding in absent) >= PATIENCE:
                raise Unavailable(self._explain(absent))
            time.sleep(_POLL_SECONDS)

    def _absent(self, holdings: Sequence[Holding], servers: Sequence[Node | None]) -> list[Holding]:
        """Those that can be searched neither on a node nor, being new and few, here."""
        absent = [holding for holding, server in zip(holdings, servers, strict=True) if server is None]
        if absent and sum(holding.size for holding in absent if holding.holder is None) <= NEW_BYTES and self.cores():
            return [holding for holding in absent if holding.holder]
        return absent

    def _explain(self, absent: Sequence[Holding]) -> str:
        """Without the names of collections, since a probe needs no key."""
        causes = [node.trouble for node in self.nodes.values() if node.trouble]
        if not self.cores():
            return ": ".join(["no Ray node is ready to hold segments", *causes[:1]])
        if self._crowded:
            causes = ["the nodes have too little memory"]
        return ": ".join([f"{len(absent):,} of the segments are not on a Ray node yet", *causes[:1]])

    def _check_open(self) -> None:
        if self._closed:
            raise Unavailable("the database is closed")
        check_connected()

    def _in_service(self) -> dict[str, Node]:
        return {id: node for id, node in self.nodes.items() if node.heard_within(LOST_SECONDS)}

    def _watch(self) -> None:
        while not self._closed and ray.is_initialized():
            try:
                self._plan()
                self._wake.wait(ROUND_SECONDS)
                self._wake.clear()
                self._look()
            except Exception as error:
                log.warning("Cannot see the Ray cluster: %s", error)
                time.sleep(ROUND_SECONDS)

    def _look(self) -> None:
        """Start an actor on each new node, and forget the dead ones."""
        check_connected()
        alive = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
        if self._closed:
            return
        for id, resources in alive.items():
            if id not in self.nodes and resources.get("CPU"):
                capacity = Capacity(math.ceil(resources["CPU"]), int(resources.get("memory", 0)))
                self.nodes = self.nodes | {id: Node(id, capacity, self.holdings)}
                log.info("Ray node %s has joined", id[:8])
        for id in self.nodes.keys() - alive.keys():
            self.nodes[id].stop()
            self.nodes = {other: node for other, node in self.nodes.items() if other != id}
            log.warning("Ray node %s is lost", id[:8])

    def _plan(self) -> None:
        """Give each segment a target, if the segments or the nodes in service have changed."""
        holdings, nodes = self.holdings(), self._in_service()
        if (state := ({holding.name for holding in holdings}, set(nodes))) == self._planned:
            return
        loads = {each: Load(each.collection, each.size, each.target.id if each.target else None) for each in holdings}
        for holding, id in place(loads, {id: node.capacity for id, node in nodes.items()}).items():
            holding.target = nodes[id] if id else None
        self._planned, self._crowded = state, any(holding.target is None for holding in holdings)
        for node in nodes.values():
            node.wake.set()

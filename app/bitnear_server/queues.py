"""Who waits for whom. Only the event loop touches what is here.

Each collection has its own queue for each kind of work, and threads are plenty, so nothing waits for a turn behind
another collection. Only memory is shared: large work waits for it, and small work draws on a reserve of its own.
A request takes what it needs in one order, which rules out a deadlock: a turn for its body, memory for its body,
memory for its work, a turn for its work.
"""

import asyncio
import ctypes
import sys
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Literal

from bitnear import Unavailable, cpu_count
from bitnear_server.configuration import Configuration

Kind = Literal["weigh", "body", "read", "search", "batch", "job", "write"]

TURNS: dict[Kind, int] = {
    "weigh": 1,
    "body": 2,
    "read": 4,
    "search": max(4, cpu_count()),
    "batch": 2,
    "job": 4,
    "write": 32,
}
"""How many of each kind run at once in one collection. Writes that wait together share a commit."""

_THREADS = 512  # each is made only when needed
_TRIM_BYTES = 16 << 20
_C_LIBRARY = ctypes.CDLL(None) if sys.platform == "linux" else None


class Budget:
    """A semaphore of amounts. Whoever fits goes ahead, unless it is `strict` about their order."""

    def __init__(self, size: int, *, strict: bool = False) -> None:
        self.size = self._free = size
        self.users = 0
        self._strict = strict
        self._waiting: dict[asyncio.Future[None], int] = {}

    @asynccontextmanager
    async def take(self, amount: int) -> AsyncIterator[None]:
        granted = asyncio.get_running_loop().create_future()
        self._waiting[granted] = amount
        self.users += 1
        try:
            self._grant()
            await granted
            yield
        finally:
            self.users -= 1
            if self._waiting.pop(granted, None) is None:
                self._free += amount
            self._grant()

    def _grant(self) -> None:
        granted = []
        for future, amount in self._waiting.items():
            if amount <= self._free and not future.done():
                self._free -= amount
                granted.append(future)
            elif self._strict:
                break
        for future in granted:
            del self._waiting[future]
            future.set_result(None)


class Shares:
    """A budget of the same size for each collection, with room for so many requests."""

    def __init__(self, name: str, size: int, room: int, *, strict: bool = False) -> None:
        self.size, self._name, self._room, self._strict = size, name, room, strict
        self._budgets: dict[str, Budget] = {}

    @property
    def users(self) -> int:
        return sum(budget.users for budget in list(self._budgets.values()))

    @asynccontextmanager
    async def take(self, collection: str, amount: int) -> AsyncIterator[None]:
        budget = self._budgets.setdefault(collection, Budget(self.size, strict=self._strict))
        self.check_room(budget.users)
        try:
            async with budget.take(amount):
                yield
        finally:
            if not budget.users:
                del self._budgets[collection]

    def check_room(self, users: int) -> None:
        if users >= self._room:
            raise Unavailable(
                f"the {self._name} queue is full ({self._room:,} requests, by max_queue): try again shortly"
            )


class Memory:
    """Bytes to reserve. Amounts up to `small` come from a reserve, of which no collection gets more than a part."""

    def __init__(self, size: int, small: int, room: int) -> None:
        self.size, self.small = size, small
        self._large = Shares("memory", size, room), Budget(size)
        self._reserve = Shares("memory", 4 * small, room), Budget(16 * small)

    @asynccontextmanager
    async def take(self, collection: str, amount: int) -> AsyncIterator[None]:
        amount = min(amount, self.size)
        own, common = self._reserve if amount <= self.small else self._large
        try:
            async with own.take(collection, amount), common.take(amount):
                yield
        finally:
            if amount > _TRIM_BYTES:
                _give_back_freed_memory()


class Queues:
    def __init__(self, configuration: Configuration) -> None:
        room = configuration.max_queue
        self.threads = ThreadPoolExecutor(_THREADS, "bitnear-request")
        self.bodies = Memory(configuration.max_body_memory, 2 << 20, len(TURNS) * room)
        self.work = Memory(configuration.max_work_memory, 4 << 20, len(TURNS) * room)
        self.turns = {kind: Shares(kind, count, room, strict=True) for kind, count in TURNS.items()}

    @property
    def taken(self) -> dict[Kind, int]:
        """The requests that run or wait for their turn."""
        return {kind: shares.users for kind, shares in self.turns.items()}

    def turn(self, kind: Kind, collection: str, *, alone: bool = False) -> AbstractAsyncContextManager[None]:
        return self.turns[kind].take(collection, TURNS[kind] if alone else 1)

    def run[T](self, work: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self.threads, work)

    def close(self) -> None:
        """Wait for the work that has begun."""
        self.threads.shutdown(cancel_futures=True)


def _give_back_freed_memory() -> None:
    """glibc keeps what each thread has freed for that thread alone, so large work on many would add up."""
    if trim := getattr(_C_LIBRARY, "malloc_trim", None):
        threading.Thread(target=trim, args=[0], daemon=True).start()

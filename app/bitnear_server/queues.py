"""Threads for the engine's work, in queues, so that long work never holds up short work."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from bitnear import Unavailable, cpu_count

T = TypeVar("T")
Task = Callable[[], Any]


class Queue:
    """Some threads, and room for a bounded number of the requests that use or await them."""

    def __init__(self, name: str, threads: int, room: int) -> None:
        self.name = name
        self.threads = ThreadPoolExecutor(threads, f"bitnear-{name}")
        self.taken = 0  # only the event loop changes this
        self._room = room

    @contextmanager
    def admit(self) -> Iterator[None]:
        if self.taken >= self._room:
            raise Unavailable(f"the {self.name} queue is full (max_queue is {self._room:,}): try again shortly")
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1


class QuickQueue(Queue):
    """For work so short that handing it to a thread costs a good part of it.

    A task that comes alone runs on the event loop. Tasks that come in one turn of the loop are dealt out among the
    threads, and handed back a share at a time, so that they use every core and pay for few switches.
    """

    def __init__(self, name: str, threads: int, room: int) -> None:
        super().__init__(name, threads, room)
        self._width = threads
        self._turn: tuple[list[Task], list[asyncio.Future[list[Any]]]] = [], []

    async def run(self, task: Callable[[], T]) -> T:
        tasks, shares = self._turn
        depth, share = divmod(len(tasks), self._width)
        with self.admit():
            tasks.append(task)
            await asyncio.sleep(0)
            if tasks is self._turn[0]:  # the first to wake closes the turn
                self._turn = [], []
            if len(tasks) == 1:
                return task()
            if not shares:
                loop, dealt = asyncio.get_running_loop(), range(min(self._width, len(tasks)))
                shares += (loop.run_in_executor(self.threads, _outcomes, tasks[i :: self._width]) for i in dealt)
            outcome: T | Exception = (await shares[share])[depth]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


def _outcomes(tasks: list[Task]) -> list[Any]:
    """What each task returns or raises."""
    outcomes = []
    for task in tasks:
        try:
            outcomes.append(task())
        except Exception as error:
            outcomes.append(error)
    return outcomes


class Queues:
    """The threads of the last three mostly wait: for a disk, a client or the engine's own pool."""

    def __init__(self, room: int) -> None:
        self.quick = QuickQueue("quick", cpu_count(), room)
        self.read = Queue("read", max(4, cpu_count()), room)
        self.batch = Queue("batch", 4, room)
        self.write = Queue("write", 8, room)
        self.job = Queue("job", 4, room)

    def __iter__(self) -> Iterator[Queue]:
        return iter((self.quick, self.read, self.batch, self.write, self.job))

    def close(self) -> None:
        """Wait for the work that has begun."""
        for queue in self:
            queue.threads.shutdown(cancel_futures=True)

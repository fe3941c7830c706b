"""Threads for the engine's work, in lanes, so that long work never holds up short work."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from bitnear import Unavailable, cpu_count


class Lane:
    """Some threads, and a bounded number of places for the requests that use or await them."""

    def __init__(self, name: str, threads: int, places: int) -> None:
        self.name = name
        self.threads = ThreadPoolExecutor(threads, f"bitnear-{name}")
        self.taken = 0  # only the event loop changes this
        self._places = places

    @contextmanager
    def place(self) -> Iterator[None]:
        if self.taken >= self._places:
            raise Unavailable(f"the {self.name} queue is full (max_queue is {self._places:,}): try again shortly")
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1


class Lanes:
    """The threads mostly wait for a disk, a client or the engine's own pool, which is what follows the CPU limit."""

    def __init__(self, places: int) -> None:
        self.read = Lane("read", max(4, cpu_count()), places)
        self.batch = Lane("batch", 4, places)
        self.write = Lane("write", 8, places)
        self.job = Lane("job", 4, places)

    def __iter__(self) -> Iterator[Lane]:
        return iter((self.read, self.batch, self.write, self.job))

    def close(self) -> None:
        """Wait for the work that has begun."""
        for lane in self:
            lane.threads.shutdown(cancel_futures=True)

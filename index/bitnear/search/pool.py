"""The one thread pool that all searches share.

It is not a `ThreadPoolExecutor`, whose locks are taken in Python code: a Ctrl-C that falls there leaves one held, and
every later search waits for it. Here a caller only ever makes single calls into C, on a queue and on its own locks.
"""

import atexit
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from functools import cache
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any

from bitnear.work import cpu_count


class _Errand[S, T]:
    """A call for the pool. It holds its function and its item, and so all their memory, until it has ended."""

    def __init__(self, function: Callable[[S], T], item: S) -> None:
        self._function, self._item = function, item
        self._claimed, self._unfinished = Lock(), Lock()
        self._unfinished.acquire()
        self._error: BaseException | None = None

    def run(self) -> None:
        if self._claimed.acquire(blocking=False):
            try:
                self._value = self._function(self._item)
            except BaseException as error:
                self._error = error
            self._unfinished.release()

    def cancel(self) -> bool:
        """Whether it had not begun, and now never will."""
        return self._claimed.acquire(blocking=False)

    def result(self) -> T:
        self._unfinished.acquire()
        if self._error:
            raise self._error
        return self._value


class _Workers:
    def __init__(self, count: int) -> None:
        self._errands: SimpleQueue[_Errand[Any, Any]] = SimpleQueue()
        self._busy = [Lock() for _ in range(count)]
        for number, busy in enumerate(self._busy):
            Thread(target=self._work, args=[busy], name=f"bitnear-search_{number}", daemon=True).start()

    def submit[S, T](self, function: Callable[[S], T], item: S) -> _Errand[S, T]:
        errand = _Errand(function, item)
        self._errands.put(errand)
        return errand

    def wait(self) -> None:
        """Until the errands that are running now have ended."""
        for busy in self._busy:
            with busy:
                pass

    def _work(self, busy: Lock) -> None:
        while True:
            errand = self._errands.get()
            with busy:
                errand.run()
            del errand  # or an idle thread would keep a corpus alive


@cache
def _pool() -> _Workers:
    return _Workers(cpu_count())


@atexit.register
def _outlive_errands() -> None:
    """An interrupted caller may have left kernels running, whose memory the interpreter is about to free."""
    if _pool.cache_info().currsize:
        _pool().wait()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits the pool, but not its threads


def spread[S, T](function: Callable[[S], T], items: Iterable[S], threads: int | None) -> Iterator[T]:
    """Like `map`, with up to `threads` calls under way. Calls join the pool's queue only as others finish, so
    callers take turns and a long job starves no one. `function` must not use the pool itself.
    """
    threads = threads or cpu_count()
    if threads == 1:
        return map(function, items)
    # With one more call waiting, no thread of the pool stands idle.
    return map_ahead(_pool(), function, items, threads + (threads >= cpu_count()))


def map_ahead[S, T](
    executor: Executor | _Workers, function: Callable[[S], T], items: Iterable[S], ahead: int
) -> Iterator[T]:
    """Like `executor.map`, with no more than `ahead` calls handed over at a time."""
    pending: deque[Future[T] | _Errand[S, T]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) == ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def together[T](function: Callable[[int], T], count: int) -> list[T]:
    """`function(0)` to `function(count - 1)` at once. The caller works too, and takes over what a busy pool has
    not started, so this never waits in a queue.
    """
    others = [_pool().submit(function, i) for i in range(1, count)]
    return [function(0), *(function(i) if other.cancel() else other.result() for i, other in enumerate(others, 1))]

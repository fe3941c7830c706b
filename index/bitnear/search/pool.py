"""The one thread pool that all searches share."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from bitnear.work import cpu_count

S = TypeVar("S")
T = TypeVar("T")


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cpu_count(), "bitnear-search")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits the pool, but not its threads


def spread(function: Callable[[S], T], items: Iterable[S], threads: int | None) -> Iterator[T]:
    """Like `map`, with up to `threads` calls under way. Calls join the pool's queue only as others finish, so
    callers take turns and a long job starves no one. `function` must not use the pool itself.
    """
    threads = threads or cpu_count()
    if threads == 1:
        return map(function, items)
    # With one more call waiting, no thread of the pool stands idle.
    return map_ahead(_pool(), function, items, threads + (threads >= cpu_count()))


def map_ahead(executor: Executor, function: Callable[[S], T], items: Iterable[S], ahead: int) -> Iterator[T]:
    """Like `executor.map`, with no more than `ahead` calls handed over at a time."""
    pending: deque[Future[T]] = deque()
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


def together(function: Callable[[int], T], count: int) -> list[T]:
    """`function(0)` to `function(count - 1)` at once. The caller works too, and takes over what a busy pool has
    not started, so this never waits in a queue.
    """
    others = [_pool().submit(function, i) for i in range(1, count)]
    return [function(0), *(function(i) if other.cancel() else other.result() for i, other in enumerate(others, 1))]

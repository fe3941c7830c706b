"""Single searches that wait for the same collection go through the kernel together. A lone one never waits."""

import asyncio
import math
from collections import Counter
from functools import partial
from typing import Any

from bitnear import Collection, SearchResult, Unavailable, cpu_count
from bitnear.work import QUICK_HITS
from bitnear_server.queues import Queues

_MOST = 128  # searches in one share

Asked = tuple[dict[str, Any], "asyncio.Future[SearchResult | None]"]


class Gatherer:
    """Each collection has up to one runner a core, which takes a share of what has come while it was busy."""

    def __init__(self, queues: Queues) -> None:
        self._queues = queues
        self._waiting: dict[Collection, list[Asked]] = {}
        self._runners: Counter[Collection] = Counter()
        self._present = 0

    async def search(self, collection: Collection, options: dict[str, Any]) -> SearchResult | None:
        """None for a search that may be long or have a long answer, and so must go by itself."""
        if (options.get("k") or 0) > QUICK_HITS:
            return None
        self._present += 1
        try:
            await asyncio.sleep(0)  # for the others that came in this turn of the loop to be counted
            if self._present == 1 and (found := collection.try_search(**options)):
                return found  # handing it to a thread would take as long again
            waiting = self._waiting.setdefault(collection, [])
            self._queues.turns["search"].check_room(len(waiting))
            answer: asyncio.Future[SearchResult | None] = asyncio.get_running_loop().create_future()
            waiting.append((options, answer))
            if len(waiting) == 1:
                asyncio.get_running_loop().call_soon(self._deal, collection)
            return await answer
        finally:
            self._present -= 1

    def _deal(self, collection: Collection) -> None:
        waiting = self._waiting.get(collection, [])
        while waiting and (idle := cpu_count() - self._runners[collection]):
            size = min(math.ceil(len(waiting) / idle), _MOST)
            share, waiting[:size] = waiting[:size], []
            self._runners[collection] += 1
            threads = None if self._present == 1 else 1
            work = partial(collection.search_together, [options for options, _ in share], threads)
            self._queues.run(work).add_done_callback(partial(self._answer, collection, share))
        if not waiting:
            self._waiting.pop(collection, None)

    def _answer(self, collection: Collection, share: list[Asked], done: asyncio.Future[list[Any]]) -> None:
        self._runners -= Counter([collection])
        self._deal(collection)
        failure = Unavailable("the service is stopping") if done.cancelled() else done.exception()
        outcomes: list[Any] = [failure] * len(share) if failure else done.result()
        for (_, answer), outcome in zip(share, outcomes, strict=True):
            if not answer.done():
                (answer.set_exception if isinstance(outcome, Exception) else answer.set_result)(outcome)

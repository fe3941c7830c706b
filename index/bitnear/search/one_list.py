"""One ranked list for many queries, with each row once, at its least distance to any of them."""

from collections.abc import Callable

import numpy as np

from bitnear.errors import LimitExceeded
from bitnear.kernel.found import owners
from bitnear.packing import ceil_div
from bitnear.results import Matches, Ranking
from bitnear.work import Progress

_MOST_QUERIES = 1024  # of one search


def rank(
    search: Callable[[slice, float | None], Matches],
    queries: int,
    k: int | None,
    radius: float | None,
    max_hits: int,
    progress: Progress | None,
) -> Ranking:
    """`search` gives the k first hits of some of the queries within a radius. A tie goes to the earlier query.

    Each of the list's k first rows is among the k first of its own query, and they bound the radius of later queries.
    """
    ranking, start, step = None, 0, _MOST_QUERIES
    while ranking is None or start < queries:
        end = min(start + step, queries)
        try:
            found = search(slice(start, end), radius)
        except LimitExceeded:
            if end - start < 2:
                raise
            step = ceil_div(end - start, 4)
            continue
        ranking = _best(ranking, Ranking(found.rows, found.distances, start + owners(found.offsets), found.plan), k)
        if len(ranking.rows) > max_hits:
            raise LimitExceeded(f"the answer has more than {max_hits:,} hits: tighten the threshold or lower k")
        if len(ranking.rows) == k:
            radius = float(ranking.distances[-1])
        start = end
        if progress:
            progress(end, queries)
    return ranking


def _best(earlier: Ranking | None, later: Ranking, k: int | None) -> Ranking:
    rows, distances, queries, plan = later
    if earlier:
        plan = plan if earlier.plan.exact else earlier.plan
        rows, queries = np.append(earlier.rows, rows), np.append(earlier.queries, queries)
        distances = np.append(earlier.distances, distances)
    order = np.lexsort((rows, distances))  # stable, and the queries ascend
    firsts = order[np.sort(np.unique(rows[order], return_index=True)[1])[:k]]
    return Ranking(rows[firsts], distances[firsts], queries[firsts], plan)

"""The best rows that a query has met.

A few are kept in order. More go into a buffer of up to 2k, which selection cuts back to k whenever that pays.
"""

import numpy as np

from bitnear.kernel.jit import routine, step
from bitnear.kernel.lanes import prefetch
from bitnear.kernel.pointers import Pointer, pointer_at, realloc
from bitnear.kernel.query import Query
from bitnear.kernel.ranking import ENTRY_BYTES, FEW, distance_of, key_of, put, select, sink, sort

OUT_OF_MEMORY = -1.0  # as a radius
_FIRST_ROOM = 32


@step
def hits_of(query: Query) -> Pointer:
    return pointer_at(query.hits, np.int64)


@step
def expect_offers(query: Query) -> None:
    """In a large batch, a query's hits have left the cache since its last offer."""
    for line in range(3):
        prefetch(query.hits + 64 * line)


@step
def offer(query: Query, distance: float, key: int) -> bool:
    """Keep a row that is within the radius, unless it loses the tie, and tell whether it was kept."""
    if query.counting:
        query.found += 1
        return True
    if distance == query.radius and key > query.last_key:
        return False
    if query.found == query.room and not _grow(query):
        return False
    hits, k = hits_of(query), query.k
    put(hits, query.found, distance, key)
    if k <= FEW:
        sink(hits, 0, query.found)
        query.found = min(query.found + 1, k)
        if query.found == k:
            _draw_in(query)
    else:
        query.found += 1
        if query.found == 2 * k:
            _trim(query)
    return True


@step
def settle(query: Query, surplus: int) -> None:
    """Draw the radius in, if the buffer holds so many hits beyond k."""
    if query.k > FEW and query.found >= query.k + surplus:
        _trim(query)


@step
def finish(query: Query) -> None:
    """Leave the k first hits, in order."""
    if query.k > FEW and not query.counting:
        if query.found > query.k:
            _trim(query)
        if not sort(hits_of(query), query.found):
            query.radius = OUT_OF_MEMORY


@routine
def _grow(query: Query) -> bool:
    room = min(max(2 * query.room, _FIRST_ROOM), 2 * query.k)
    address: int = realloc(query.hits, ENTRY_BYTES * room)
    if address:
        query.hits, query.room = address, room
    else:
        query.radius = OUT_OF_MEMORY
    return address != 0


@routine
def _trim(query: Query) -> None:
    select(hits_of(query), query.found, query.k)
    query.found = query.k
    _draw_in(query)


@step
def _draw_in(query: Query) -> None:
    """Set the radius to the kth hit, unless another thread has drawn it in further."""
    hits, last = hits_of(query), query.k - 1
    if distance_of(hits, last) <= query.radius:
        query.radius, query.last_key = distance_of(hits, last), key_of(hits, last)

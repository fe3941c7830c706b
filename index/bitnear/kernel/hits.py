"""The best rows that a query has met.

A few are kept in order. More go into a buffer of 2k, which selection cuts back to k whenever that pays.
"""

import numpy as np

from bitnear.kernel.jit import step
from bitnear.kernel.pointers import Pointer, pointer_at, realloc
from bitnear.kernel.query import Query
from bitnear.kernel.ranking import ENTRY_WORDS, FEW, arrange, distance_of, key_of, put, sink

OUT_OF_MEMORY = -1.0  # as a radius
_MANY = 1 << 14  # hits, up to which a query takes all its room at once


@step
def hits_of(query: Query) -> Pointer:
    return pointer_at(query.state.hits, np.int64)


@step
def offer(query: Query, distance: float, key: int) -> bool:
    """Keep a row that is within the radius, unless it loses the tie, and tell whether it was kept."""
    state, k = query.state, query.k
    if distance == state.radius and key > state.last_key:
        return False
    if state.found == state.room and not _grow(query):
        return False
    hits = hits_of(query)
    put(hits, state.found, distance, key)
    if k <= FEW:
        sink(hits, 0, state.found)
        state.found = min(state.found + 1, k)
        if state.found == k:
            _draw_in(query)
    else:
        state.found += 1
        if state.found == 2 * k:
            _trim(query)
    return True


@step
def settle(query: Query) -> None:
    """Draw the radius in, if enough has changed since the last time."""
    if query.state.found > query.k + (query.k >> 1):
        _trim(query)


@step
def finish(query: Query) -> None:
    """Leave the k first hits, in order."""
    found = query.state.found
    query.state.found = min(found, query.k)
    arrange(hits_of(query), found, 0, query.state.found)


@step
def _grow(query: Query) -> bool:
    state = query.state
    room = 2 * query.k if query.k <= _MANY else min(max(4 * state.room, 64), 2 * query.k)
    address: int = realloc(state.hits, 8 * ENTRY_WORDS * room)
    if address:
        state.hits, state.room = address, room
    else:
        state.radius = OUT_OF_MEMORY
    return address != 0


@step
def _trim(query: Query) -> None:
    arrange(hits_of(query), query.state.found, query.k - 1, query.k)
    query.state.found = query.k
    _draw_in(query)


@step
def _draw_in(query: Query) -> None:
    """Set the radius to the kth hit, unless another thread has drawn it in further."""
    state, hits, last = query.state, hits_of(query), query.k - 1
    if distance_of(hits, last) <= state.radius:
        state.radius, state.last_key = distance_of(hits, last), key_of(hits, last)

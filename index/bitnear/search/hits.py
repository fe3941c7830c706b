"""The best rows that a query has met: a buffer of up to 2k, cut back to k by selection whenever that pays."""

import numpy as np

from bitnear.search.jit import step
from bitnear.search.pointers import Pointer, pointer_at, realloc
from bitnear.search.query import NO_KEY, Query
from bitnear.search.ranking import ENTRY_WORDS, arrange, distance_of, key_of, put

OUT_OF_MEMORY = -1.0  # as a radius
_FEW = 64  # hits, which cost less to cut back than a wider radius does
_MANY = 1 << 14  # hits, up to which a query takes all its room at once


@step
def hits_of(query: Query) -> Pointer:
    return pointer_at(query.state.hits, np.int64)


@step
def offer(query: Query, distance: float, key: int) -> bool:
    """Keep a row that is within the radius, unless it loses the tie, and tell whether it was kept."""
    state = query.state
    if distance == state.radius and key > state.last_key:
        return False
    if state.found == state.room:
        _make_room(query)
    if state.found < state.room:
        put(hits_of(query), state.found, distance, key)
        state.found += 1
    return True


@step
def settle(query: Query) -> None:
    """Draw the radius in, if enough has changed since the last time."""
    found, k = query.state.found, query.k
    if found > k + (k >> 1 if k > _FEW else 0) or (found >= k and query.state.last_key == NO_KEY):
        _trim(query)


@step
def finish(query: Query) -> None:
    """Leave the k first hits, in order."""
    found = query.state.found
    query.state.found = min(found, query.k)
    arrange(hits_of(query), found, 0, query.state.found)


@step
def _make_room(query: Query) -> None:
    state = query.state
    if state.room == 2 * query.k:
        _trim(query)
        return
    room = 2 * query.k if query.k <= _MANY else min(max(4 * state.room, 64), 2 * query.k)
    address = realloc(state.hits, 8 * ENTRY_WORDS * room)
    if address:
        state.hits, state.room = address, room
    else:
        state.radius = OUT_OF_MEMORY


@step
def _trim(query: Query) -> None:
    state, hits, k = query.state, hits_of(query), query.k
    arrange(hits, state.found, k - 1, k)
    state.found = k
    if distance_of(hits, k - 1) <= state.radius:  # another thread may have drawn it in further
        state.radius, state.last_key = distance_of(hits, k - 1), key_of(hits, k - 1)

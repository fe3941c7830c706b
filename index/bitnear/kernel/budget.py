"""From a radius to a budget: the most misses that a row may have and still be a hit.

All of it rests on one fact, true of every measure and β: *mending* a bit in which a row differs from the query
never moves the row away.
"""

import numpy as np

from bitnear.kernel.jit import step
from bitnear.kernel.query import CLEAR, MEMO_SIZE, Query
from bitnear.measures import formulas

distance = step(formulas.distance)

ROUNDING = 1e-13  # Correlation's long products are rounded, which may bend that fact by a few last digits


@step
def distance_at(query: Query, ones: int, shared: int) -> float:
    """The distance to a row with this popcount and this S11."""
    own = query.state.ones
    return distance(query.terms, shared, own - shared, ones - shared, query.bits - own - ones + shared)


@step
def shared_at(query: Query, side: int, ones: int, misses: int) -> int:
    """The S11 of a row with this popcount and these misses. It also turns an S11 back into misses."""
    shared: int = (ones if side == CLEAR else query.state.ones) - misses
    return shared


@step
def _within(query: Query, ones: int, shared: int) -> bool:
    near: bool = distance_at(query, ones, shared) <= query.state.radius + ROUNDING
    return near


@step
def narrow_window(query: Query) -> None:
    """Find the popcounts at which any row could be a hit.

    The best row of a popcount is nested with the query. Mending takes it a step towards the query's own popcount,
    so those that pass form one range around that.
    """
    state = query.state
    if state.window_radius == state.radius:
        return
    state.window_radius = state.radius
    state.fewest, state.most = _last_nested(query, state.fewest), _last_nested(query, state.most)


@step
def _last_nested(query: Query, end: int) -> int:
    """From the query's popcount towards `end`, the last whose nested row passes; the query's own if none does."""
    own: int = query.state.ones
    sign = 1 if end > own else -1
    low, high = 0, abs(end - own)
    middle = high  # most often the end still passes
    while low < high:
        ones = own + sign * middle
        low, high = (middle, high) if _within(query, ones, min(own, ones)) else (low, middle - 1)
        middle = (low + high + 1) >> 1
    return own + sign * low


@step
def reach(query: Query) -> int:
    """A Hamming distance beyond which no row is a hit. Found once, it stays true as the radius shrinks."""
    state = query.state
    if state.radius == np.inf:
        return query.bits
    if state.reach < 0:
        shared = state.reach = 0
        for ones in range(state.fewest, state.most + 1):
            shared = _least_shared(query, ones, shared)
            state.reach = max(state.reach, state.ones + ones - 2 * shared)
    farthest: int = state.reach
    return farthest


@step
def lane_budget(query: Query, side: int, fewest: int, most: int) -> int:
    """A budget that is safe for all rows with popcounts from `fewest` to `most`; negative if none can be a hit.

    On the set side, clearing a bit that only the row has mends it and keeps its misses, so the lowest popcount
    has the largest budget. On the clear side, setting a bit that only the query has does, so the highest has.
    """
    state = query.state
    fewest, most = max(fewest, state.fewest), min(most, state.most)
    if fewest > most:
        return -1
    ones = most if side == CLEAR else fewest
    at = ones & (MEMO_SIZE - 1)
    if state.memo_ones[at] != ones or state.memo_radius[at] != state.radius:
        state.memo_shared[at] = _least_shared(query, ones, state.memo_shared[at] if state.memo_ones[at] == ones else 0)
        state.memo_ones[at], state.memo_radius[at] = ones, state.radius
    return shared_at(query, side, ones, state.memo_shared[at])


@step
def _least_shared(query: Query, ones: int, known: int) -> int:
    """The least S11, from `known` up, with which a row of this popcount passes; one past the greatest if none."""
    own: int = query.state.ones
    low, high = max(known, own + ones - query.bits), min(own, ones) + 1
    middle = low  # most often the last answer still holds
    while low < high:
        low, high = (low, middle) if _within(query, ones, middle) else (middle + 1, high)
        middle = (low + high) >> 1
    return low

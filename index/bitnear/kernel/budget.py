"""From a radius to a budget: the most misses that a row may have and still be a hit.

All of it rests on one fact, true of every measure and β: *mending* a bit in which a row differs from the query
never moves the row away.
"""

import numpy as np

from bitnear.kernel.jit import routine, step
from bitnear.kernel.pointers import record_at
from bitnear.kernel.query import BOTH, CLEAR, Query, terms_of
from bitnear.measures import formulas

distance = step(formulas.distance)

ROUNDING = 1e-13  # Correlation's long products are rounded, which may bend that fact by a few last digits

MEMO = np.dtype([("radius", np.float64), ("ones", np.int32), ("shared", np.int32)])
"""The least S11 with which a row of some popcount is within some radius."""
MEMO_BYTES = MEMO.itemsize
MEMOS = 64  # for each query


@step
def distance_at(query: Query, ones: int, shared: int) -> float:
    """The distance to a row with this popcount and this S11."""
    own = query.ones
    return distance(terms_of(query), shared, own - shared, ones - shared, query.bits - own - ones + shared)


@step
def distance_by_misses(query: Query, ones: int, misses: int) -> float:
    """The distance to a row with this popcount, and these misses on the query's present side."""
    if query.side == BOTH:
        return float(misses)
    return distance_at(query, ones, (ones if query.side == CLEAR else query.ones) - misses)


@step
def budget_for(query: Query, side: int, fewest: int, most: int) -> int:
    """A budget that is safe for all rows with popcounts from `fewest` to `most`; negative if none can be a hit.

    On the set side, clearing a bit that only the row has mends it and keeps its misses, so the lowest popcount
    has the largest budget. On the clear side, setting a bit that only the query has does, so the highest has.
    """
    if side == BOTH:
        return int(min(query.radius, query.length))
    fewest, most = max(fewest, query.fewest), min(most, query.most)
    if fewest > most:
        return -1
    ones = most if side == CLEAR else fewest
    memo = record_at(query.memos + (ones & MEMOS - 1) * query.memo_stride, MEMO)
    if memo.ones != ones or memo.radius != query.radius:
        memo.shared = _least_shared(query, ones)
        memo.ones, memo.radius = ones, query.radius
    budget: int = (ones if side == CLEAR else query.ones) - memo.shared
    return budget


@step
def least_misses(query: Query, fewest: int, most: int) -> int:
    """The fewest misses of a row of the present tile with a popcount from `fewest` to `most`.

    S10 + S01 is the Hamming distance, and S10 − S01 the difference of the popcounts.
    """
    if query.side == BOTH:
        return 0
    surplus = fewest - query.ones if query.side == CLEAR else query.ones - most
    least: int = max(0, (query.apart + surplus + 1) >> 1)
    return least


@step
def narrow_window(query: Query) -> None:
    """Find the popcounts at which any row could be a hit.

    The best row of a popcount is nested with the query. Mending takes it a step towards the query's own popcount,
    so those that pass form one range around that.
    """
    if query.window_radius != query.radius and query.usual_side != BOTH:
        query.window_radius = query.radius
        query.fewest, query.most = _last_nested(query, query.fewest), _last_nested(query, query.most)


@routine
def _last_nested(query: Query, end: int) -> int:
    """From the query's popcount towards `end`, the last whose nested row passes; the query's own if none does."""
    own: int = query.ones
    sign = 1 if end > own else -1
    low, high = 0, abs(end - own)
    probe, leap = high, 1  # most often the end has hardly moved
    while low < high:
        ones = own + sign * probe
        low, high = (probe, high) if _within(query, ones, min(own, ones)) else (low, probe - 1)
        probe, leap = max(high - leap, (low + high + 1) >> 1), 4 * leap
    return own + sign * low


@step
def out_of_reach(query: Query, apart: int) -> bool:
    """Whether no row at this Hamming distance or more is a hit. The reach is found anew only where that may tell."""
    if apart and apart <= query.reach and query.reach_radius != query.radius:
        if apart <= 2 * budget_for(query, CLEAR, query.ones, query.ones):
            return False
        query.reach, query.reach_radius = 0, query.radius
        for ones in range(query.fewest, query.most + 1):
            query.reach = max(query.reach, query.ones + ones - 2 * _least_shared(query, ones))
    beyond: bool = apart > query.reach
    return beyond


@routine
def _least_shared(query: Query, ones: int) -> int:
    """The least S11 with which a row of this popcount passes; one past the greatest if none does.

    The last answer gives a guess, which is seldom far off. The search leaps away from it, and then bisects.
    """
    own: int = query.ones
    low, high = max(0, own + ones - query.bits), min(own, ones) + 1
    probe, leap = min(max(int(query.shared_ratio * (own + ones)) + 1, low), high - 1), 1
    while low < high:
        if _within(query, ones, probe):
            high, probe = probe, max(probe - leap, (low + probe) >> 1)
        else:
            low, probe = probe + 1, min(probe + leap, (probe + 1 + high) >> 1)
        leap *= 2
    query.shared_ratio = (low - 0.5) / max(own + ones, 1)
    return low


@step
def _within(query: Query, ones: int, shared: int) -> bool:
    near: bool = distance_at(query, ones, shared) <= query.radius + ROUNDING
    return near

"""From a radius to a budget: the most misses that a row may have and still be a hit.

All of it rests on one fact, true of every measure and β: *mending* a bit in which a row differs from the query
never moves the row away.
"""

import numpy as np

from bitnear.kernel.jit import routine, share, step
from bitnear.kernel.pointers import record_at
from bitnear.kernel.query import BOTH, CLEAR, Query, terms_of
from bitnear.measures import formulas

share(formulas.fraction)
distance = step(formulas.distance)

ROUNDING = 1e-13  # Correlation's long products are rounded, which may bend that fact by a few last digits

MEMO = np.dtype([("radius", np.float64), ("ones", np.int32), ("shared", np.int32)])
"""The least S11 with which a row of some popcount is within some radius, under a curved measure."""
MEMO_BYTES = MEMO.itemsize
MEMOS = 64  # for each query

_LINE_BITS = 30  # after the binary point
_LINE_SLACK = 1e-4  # of a bit: far more than rounding moves a line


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
    fewest, most = max(fewest, query.fewest), min(most, query.most)
    ones = most if side == CLEAR else fewest
    if query.curved and fewest > most:
        return -1
    budget: int = (ones if side == CLEAR else query.ones) - _least_shared(query, ones)
    return budget if fewest <= most else -1


@step
def draw_line(query: Query) -> None:
    """Bring the budgets of a straight measure up to date with the radius. Until then they are safe, but too large.

    A row passes if numerator − radius · denominator ≤ 0. That is linear in its popcount and its S11, so the least S11
    is a line over the popcounts. Under a mask the budget is the radius, whatever the popcount.
    """
    if query.curved or query.line_radius == query.radius:
        return
    query.line_radius = query.radius
    radius = min(max(query.radius + ROUNDING, 0), query.bits if query.terms[0] == formulas.HAMMING else 1)
    slope, intercept = 0.0, query.ones - radius
    if query.usual_side != BOTH:
        own, rest = query.ones, query.bits - query.ones
        base, by_ones, by_shared = (
            formulas.fraction(terms_of(query), 0, own, 0, rest),
            formulas.fraction(terms_of(query), 0, own, 1, rest - 1),
            formulas.fraction(terms_of(query), 1, own - 1, -1, rest + 1),
        )
        gain = base[0] - by_shared[0] - radius * (base[1] - by_shared[1])
        scale = 1 / gain if gain > 0 else 0
        slope = scale * (by_ones[0] - base[0] - radius * (by_ones[1] - base[1]))
        intercept = scale * (base[0] - radius * base[1])
    query.slope = int(slope * (1 << _LINE_BITS))
    query.intercept = int((intercept + 1 - _LINE_SLACK) * (1 << _LINE_BITS))  # so that a shift rounds up


@step
def _least_shared(query: Query, ones: int) -> int:
    """No row of this popcount passes with a smaller S11."""
    if query.curved:
        memo = record_at(query.memos + (ones & MEMOS - 1) * query.memo_stride, MEMO)
        if memo.ones != ones or memo.radius != query.radius:
            memo.shared = _search_shared(query, ones)
            memo.ones, memo.radius = ones, query.radius
        return int(memo.shared)
    shared: int = query.slope * ones + query.intercept >> _LINE_BITS
    return shared if query.side == BOTH else max(shared, query.ones + ones - query.bits, 0)


@step
def budget_in_tile(query: Query, fewest: int, most: int) -> int:
    """As `budget_for`, on the query's present side; but -1 if the pivots show that all such rows of the tile miss more.

    S10 + S01 is the Hamming distance, and S10 − S01 the difference of the popcounts.
    """
    budget: int = budget_for(query, query.side, fewest, most)
    surplus = fewest - query.ones if query.side == CLEAR else query.ones - most
    return budget if budget >= 0 and (query.side == BOTH or 2 * budget >= query.apart + surplus) else -1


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
def _search_shared(query: Query, ones: int) -> int:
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

"""From a radius to a budget: the most misses that a row may have and still be a hit.

All of it rests on one fact, true of every measure and β: *mending* a bit in which a row differs from the query
never moves the row away.
"""

import numpy as np

from bitnear.kernel.jit import routine, share, step
from bitnear.kernel.pointers import record_at
from bitnear.kernel.query import BOTH, CLEAR, SET, Query, terms_of, width_of
from bitnear.kernel.tiles import Span
from bitnear.measures import formulas

share(formulas.fraction)
distance = step(formulas.distance)

ROUNDING = 1e-13  # Correlation's long products are rounded, which may bend that fact by a few last digits

MEMO = np.dtype([("radius", np.float64), ("ones", np.int32), ("shared", np.int32)])
"""The least S11 with which a row of some popcount is within some radius, under a curved measure."""
MEMO_BYTES = MEMO.itemsize
MEMOS = 64  # for each query

_RUNS = 16  # or fewer, in which `_curved_reach` takes the popcounts; an odd length spreads their ends over the memos
_LINE_BITS = 30  # after the binary point
_LINE_SLACK = 1e-4  # of a bit: far more than rounding moves a line


@step
def distance_at(query: Query, ones: int, shared: int) -> float:
    """The distance to a row with this popcount and this S11."""
    own = query.ones
    return distance(terms_of(query), shared, own - shared, ones - shared, query.bits - own - ones + shared)


@step
def distance_by_misses(query: Query, height: int, ones: int, misses: int) -> float:
    """The distance to a row with this height and popcount, and these misses on the query's present side."""
    apart = misses if query.side == BOTH else 2 * misses - _surplus(query, height, height)
    return float(apart) if is_hamming(query) else distance_at(query, ones, query.ones + ones - apart >> 1)


@step
def is_hamming(query: Query) -> bool:
    hamming: bool = query.terms[0] == formulas.HAMMING
    return hamming


@step
def _surplus(query: Query, lowest: int, highest: int) -> int:
    """The least by which rows of these heights have more misses on the query's present side than on its other."""
    surplus: int = lowest - query.height if query.side == CLEAR else query.height - highest
    return surplus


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
    radius = min(max(query.radius + ROUNDING, 0), query.bits if is_hamming(query) else 1)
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
def budget_in_span(query: Query, span: Span) -> int:
    """As `budget_for`, on the query's present side, in any tile.

    The misses on both sides add up to the Hamming distance, and differ by as much as the heights do.
    """
    if not span.shifted or query.side == BOTH:
        return budget_for(query, query.side, span.fewest, span.most)
    reach, width = reach_of(query, span.fewest, span.most), width_of(query, query.side)
    budget = min(reach + _surplus(query, span.highest, span.lowest) >> 1, width)
    return budget if reach >= _surplus(query, span.lowest, span.highest) else -1


@step
def budget_in_tile(query: Query, span: Span) -> int:
    """As `budget_in_span`; but -1 if the pivots show that all such rows of the tile miss more."""
    budget, surplus = budget_in_span(query, span), _surplus(query, span.lowest, span.highest)
    return budget if budget >= 0 and (query.side == BOTH or 2 * budget >= query.apart + surplus) else -1


@step
def reach_of(query: Query, fewest: int, most: int) -> int:
    """A Hamming distance beyond which no row with such a popcount is a hit. Under a straight measure it is a line."""
    if query.curved:
        return _curved_reach(query, fewest, most)
    ones = fewest if 2 * query.slope > 1 << _LINE_BITS else most
    reach: int = query.ones + ones + 1 - (query.slope * ones + query.intercept >> _LINE_BITS - 1)
    return reach


@routine
def _curved_reach(query: Query, fewest: int, most: int) -> int:
    """The greatest sum of both sides' budgets, over short runs of popcounts whose ends recur in the memos."""
    fewest, most = max(fewest, query.fewest), min(most, query.most)
    run, reach = (most - fewest) // _RUNS | 7, -1
    for first in range(fewest - fewest % run, most + 1, run) if fewest <= most else range(0):
        reach = max(reach, budget_for(query, SET, first, first + run) + budget_for(query, CLEAR, first, first + run))
    return reach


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

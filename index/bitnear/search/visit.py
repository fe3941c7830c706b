"""One query's visit to one tile: choose a side, give each lane a budget, count, and offer the rows within it."""

from typing import NamedTuple

import numpy as np

from bitnear.search.budget import lane_budget, narrow_window, reach
from bitnear.search.counting import LEAST_DEPTH, Counters, count_misses, start_lane
from bitnear.search.harvest import expect_harvest, harvest
from bitnear.search.hits import settle
from bitnear.search.jit import step
from bitnear.search.lanes import LANE_ROWS, LANE_WORDS, Lane, any_row, bit_length, first_rows, load, lowest_bit
from bitnear.search.pointers import pointer_at
from bitnear.search.query import CLEAR, SET, Query
from bitnear.search.survey import least_misses
from bitnear.search.tiles import Segment, Tile, span

_STRAGGLING = 4  # a lane's last row goes out about this many misses later than its average row


class Scope(NamedTuple):
    """Where a query searches."""

    segment: Segment
    mask: int  # its address, or 0 for none
    apart: int  # a Hamming distance below which the tile has no row
    prune: bool
    cached: bool  # whether the columns are likely to be in the cache


@step
def visit(query: Query, scope: Scope, tile: Tile, first: int, end: int, counters: Counters) -> int:
    """Offer the query every hit in these lanes of the tile, and return how many rows the pivots spared it."""
    segment = scope.segment
    narrow_window(query)
    if scope.apart and scope.apart > reach(query):
        return min((tile.first_lane + end) * LANE_ROWS, segment.rows) - (tile.first_lane + first) * LANE_ROWS
    side = _cheaper_side(query, segment.at.typical[tile.number])
    live = promising = spared = widest = 0  # the first two have a bit for each lane
    for lane in range(first, end):
        number = tile.first_lane + lane
        fewest, most = span(segment, number)
        budget = lane_budget(query, side, fewest, most)
        if scope.prune and budget < least_misses(query, side, fewest, most, scope.apart):
            spared += min(LANE_ROWS, segment.rows - number * LANE_ROWS)
        else:
            counters.budgets[lane] = max(budget, 0)
            live |= (not scope.mask or any_row(_allowed(scope, number))) << lane
            promising |= (most >= query.state.ones) << lane  # harvested first, from the query's own popcount up
            widest = max(widest, budget)
    if not live:
        return spared

    depth, waiting = max(bit_length(widest), LEAST_DEPTH), live
    while waiting:
        lane = lowest_bit(waiting)
        waiting &= waiting - 1
        start_lane(counters, side, lane, _allowed(scope, tile.first_lane + lane), depth)
    waiting = count_misses(query, side, segment, tile, counters, live, depth, scope.cached)
    if query.state.radius < np.inf:
        expect_harvest(segment, tile.first_lane, counters, waiting)
    while waiting:
        lane = lowest_bit(waiting & promising if waiting & promising else waiting)
        waiting ^= 1 << lane
        harvest(query, side, segment, tile.first_lane + lane, counters, lane, depth)
    settle(query)
    return spared


@step
def _cheaper_side(query: Query, ones: int) -> int:
    """The side on which rows of about this popcount will overspend after fewer columns.

    A row misses a set bit about as often as its own bits are clear, and a clear bit as often as they are set.
    """
    state = query.state
    if not state.two_sided or state.radius == np.inf:
        narrow: int = state.narrow
        return narrow
    ones = min(max(ones, state.fewest), state.most)
    on_set, on_clear = lane_budget(query, SET, ones, ones), lane_budget(query, CLEAR, ones, ones)
    return CLEAR if (on_clear + _STRAGGLING) * (query.bits - ones) < (on_set + _STRAGGLING) * ones else SET


@step
def _allowed(scope: Scope, lane: int) -> Lane:
    present = first_rows(scope.segment.rows - lane * LANE_ROWS)
    return present & load(pointer_at(scope.mask, np.int64) + lane * LANE_WORDS) if scope.mask else present

"""One query's visit to one tile: give each lane a budget, count, and offer the rows that stay within it."""

from typing import NamedTuple

import numpy as np

from bitnear.search.budget import lane_budget, narrow_window
from bitnear.search.counting import LEAST_DEPTH, Counters, count_misses, start_lane
from bitnear.search.harvest import harvest
from bitnear.search.hits import settle
from bitnear.search.jit import step
from bitnear.search.lanes import (
    LANE_ROWS,
    LANE_WORDS,
    Lane,
    any_row,
    bit_length,
    first_rows,
    load,
    lowest_bit,
)
from bitnear.search.pointers import Pointer, pointer_at
from bitnear.search.query import Query
from bitnear.search.survey import least_misses
from bitnear.search.tiles import Segment, Tile


class Scope(NamedTuple):
    """Where a query searches."""

    segment: Segment
    mask: int  # its address, or 0 for none
    apart: Pointer  # for each band, a Hamming distance below which it has no row
    prune: bool
    cached: bool  # whether the columns are likely to be in the cache


@step
def visit(query: Query, scope: Scope, tile: Tile, first: int, end: int, counters: Counters) -> int:
    """Offer the query every hit in these lanes of the tile, and return how many rows the pivots spared it."""
    segment = scope.segment
    narrow_window(query)
    live = spared = widest = 0
    for lane in range(first, end):
        number = tile.first_lane + lane
        fewest, most = segment.at.spans[2 * number], segment.at.spans[2 * number + 1]
        budget = lane_budget(query, fewest, most)
        apart = scope.apart[number >> lowest_bit(segment.band_lanes)]
        if scope.prune and budget < least_misses(query, fewest, most, apart):
            spared += min(LANE_ROWS, segment.rows - number * LANE_ROWS)
        else:
            counters.budgets[lane] = max(budget, 0)
            live |= (not scope.mask or any_row(_allowed(scope, number))) << lane
            widest = max(widest, budget)
    if not live:
        return spared

    depth, waiting = max(bit_length(widest), LEAST_DEPTH), live
    while waiting:
        lane = lowest_bit(waiting)
        waiting &= waiting - 1
        start_lane(counters, lane, _allowed(scope, tile.first_lane + lane), depth, query.state.clear)
    live = count_misses(query, segment, tile, counters, live, depth, scope.cached)
    while live:
        lane = lowest_bit(live)
        harvest(query, segment, tile.first_lane + lane, counters, lane, depth)
        live &= live - 1
    settle(query)
    return spared


@step
def _allowed(scope: Scope, lane: int) -> Lane:
    if scope.mask:
        return load(pointer_at(scope.mask, np.int64) + lane * LANE_WORDS)
    return first_rows(scope.segment.rows - lane * LANE_ROWS)

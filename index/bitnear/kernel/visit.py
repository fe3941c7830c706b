"""One query's visit to one tile: choose a side, give each lane a budget, count, and offer the rows within it."""

from typing import NamedTuple

import numpy as np

from bitnear.kernel.budget import ROUNDING, distance_at, lane_budget, narrow_window, reach, shared_at
from bitnear.kernel.counting import (
    LANE_STATE,
    LEAST_DEPTH,
    Counters,
    budget_left,
    count_misses,
    keep_those_with,
    start_lane,
)
from bitnear.kernel.hits import offer, settle
from bitnear.kernel.jit import step
from bitnear.kernel.lanes import (
    LANE_ROWS,
    LANE_WORDS,
    Lane,
    any_row,
    bit_length,
    first_rows,
    load,
    lowest_bit,
    occupied_words,
)
from bitnear.kernel.pointers import pointer_at
from bitnear.kernel.query import CLEAR, SET, Query
from bitnear.kernel.survey import least_misses
from bitnear.kernel.tiles import Tile, Tiling, span

_STRAGGLING = 4  # a lane's last row goes out about this many misses later than its average row


class Scope(NamedTuple):
    """Where a query searches."""

    tiling: Tiling
    mask: int  # its address, or 0 for none
    apart: int  # a Hamming distance below which the tile has no row
    prune: bool
    cached: bool  # whether the columns are likely to be in the cache


@step
def visit(query: Query, scope: Scope, tile: Tile, first: int, end: int, counters: Counters) -> int:
    """Offer the query every hit in these lanes of the tile, and return how many rows the pivots spared it."""
    tiling = scope.tiling
    narrow_window(query)
    if scope.apart and scope.apart > reach(query):
        return min((tile.first_lane + end) * LANE_ROWS, tiling.rows) - (tile.first_lane + first) * LANE_ROWS
    side = _cheaper_side(query, tiling.at.typical[tile.number])
    live = promising = spared = widest = 0  # the first two have a bit for each lane
    for lane in range(first, end):
        number = tile.first_lane + lane
        fewest, most = span(tiling, number)
        budget = lane_budget(query, side, fewest, most)
        if scope.prune and budget < least_misses(query, side, fewest, most, scope.apart):
            spared += min(LANE_ROWS, tiling.rows - number * LANE_ROWS)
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
    waiting = count_misses(query, side, tiling, tile, counters, live, depth, scope.cached)
    if query.state.radius < np.inf:
        expect_harvest(tiling, tile.first_lane, counters, waiting)
    while waiting:
        lane = lowest_bit(waiting & promising if waiting & promising else waiting)
        waiting ^= 1 << lane
        harvest(query, side, tiling, tile.first_lane + lane, counters, lane, depth)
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
    present = first_rows(scope.tiling.rows - lane * LANE_ROWS)
    return present & load(pointer_at(scope.mask, np.int64) + lane * LANE_WORDS) if scope.mask else present


@step
def expect_harvest(tiling: Tiling, first_lane: int, counters: Counters, lanes: int) -> None:
    """Read the popcounts and keys of the rows that are left, which lie all over memory, so that the waits overlap.

    These are true reads, whose sum is stored only to keep them: a CPU drops prefetches that come this fast.
    """
    total = 0
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        rows = counters.lanes + lane * LANE_STATE
        occupied = occupied_words(load(rows))
        while occupied:
            word = lowest_bit(occupied)
            occupied &= occupied - 1
            for bit in (lowest_bit(rows[word]), bit_length(rows[word]) - 1):  # most often these are all
                slot = (first_lane + lane) * LANE_ROWS + 64 * word + bit
                total += tiling.at.ones[slot] + tiling.at.keys[slot]
    counters.grades[0] = total


@step
def harvest(query: Query, side: int, tiling: Tiling, number: int, counters: Counters, lane: int, depth: int) -> None:
    """Offer a lane's rows, from the end at which popcounts have the most budget.

    Once a row is too far, so is every row beyond it with as many misses or more, and those go out at a stroke.
    """
    state, rows = query.state, counters.lanes + lane * LANE_STATE
    first, (fewest, most), budget = number * LANE_ROWS, span(tiling, number), counters.budgets[lane]
    backwards = side == CLEAR and fewest < most
    shrunk = budget - lane_budget(query, side, fewest, most)  # the radius may have, since the count began
    occupied = keep_those_with(rows, side, depth, shrunk) if shrunk > 0 else occupied_words(load(rows))
    while occupied:
        word = bit_length(occupied) - 1 if backwards else lowest_bit(occupied)
        bit = bit_length(rows[word]) - 1 if backwards else lowest_bit(rows[word])
        rows[word] ^= 1 << bit
        occupied ^= (rows[word] == 0) << word
        slot, left = first + 64 * word + bit, budget_left(rows, side, depth, word, bit)
        ones = fewest if fewest == most else tiling.at.ones[slot]
        distance = distance_at(query, ones, shared_at(query, side, ones, budget - left))
        kept = distance <= state.radius and offer(query, distance, tiling.at.keys[slot])
        # In a lane of one popcount the keys ascend, so after a lost tie the same holds.
        if not kept and (distance > state.radius + ROUNDING or fewest == most) and occupied:
            occupied = keep_those_with(rows, side, depth, left + 1)

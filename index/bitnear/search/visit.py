"""One query's visit to one tile: give each lane a budget, count, and offer the rows that stay within it."""

from typing import NamedTuple

from bitnear.search.budget import distance_at, lane_budget, narrow_window, shared_at
from bitnear.search.counting import LANE_STATE, LEAST_DEPTH, Counters, count_misses, start_lane, take_best
from bitnear.search.hits import offer, settle
from bitnear.search.jit import step
from bitnear.search.lanes import (
    LANE_ROWS,
    LANE_WORDS,
    Lane,
    any_row,
    bit_length,
    load,
    lowest_bit,
    occupied_words,
    store,
)
from bitnear.search.pointers import Pointer
from bitnear.search.query import Query
from bitnear.search.survey import least_misses
from bitnear.search.tiles import Segment, Tile


class Scope(NamedTuple):
    """Where a query searches."""

    segment: Segment
    mask: Pointer
    apart: Pointer  # for each band, a Hamming distance below which it has no row
    prune: bool


@step
def visit(query: Query, scope: Scope, tile: Tile, first: int, end: int, counters: Counters) -> int:
    """Offer the query every hit in these lanes of the tile, and return how many rows the pivots spared it."""
    segment, mask = scope.segment, scope.mask + tile.first_lane * LANE_WORDS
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
            live |= any_row(load(mask + lane * LANE_WORDS)) << lane
            widest = max(widest, budget)
    if not live:
        return spared

    depth, waiting = max(bit_length(widest), LEAST_DEPTH), live
    while waiting:
        lane = lowest_bit(waiting)
        waiting &= waiting - 1
        start_lane(counters, lane, load(mask + lane * LANE_WORDS), depth, query.state.clear)
    live = count_misses(query, segment, tile, counters, live, depth)
    while live:
        _harvest(query, segment, tile, counters, lowest_bit(live), depth)
        live &= live - 1
    settle(query)
    return spared


@step
def _harvest(query: Query, segment: Segment, tile: Tile, counters: Counters, lane: int, depth: int) -> None:
    """Offer a lane's rows, fewest misses first, until the rest pass the budget of the radius as it then stands."""
    state, number = counters.lanes + lane * LANE_STATE, tile.first_lane + lane
    fewest, most = segment.at.spans[2 * number], segment.at.spans[2 * number + 1]
    while any_row(load(state)):
        rows, left = take_best(state, depth, query.state.clear)
        misses = counters.budgets[lane] - left
        if misses > lane_budget(query, fewest, most):
            return
        _offer_rows(query, segment, number * LANE_ROWS, rows, misses, most, counters.grades)


@step
def _offer_rows(query: Query, segment: Segment, first: int, rows: Lane, misses: int, most: int, words: Pointer) -> None:
    """Offer rows of one lane that have equally many misses."""
    store(words, rows)
    occupied = occupied_words(rows)
    while occupied:
        word = lowest_bit(occupied)
        slot = first + 64 * word + lowest_bit(words[word])
        words[word] &= words[word] - 1
        occupied &= occupied - (words[word] == 0)
        ones = segment.at.ones[slot]
        distance = distance_at(query, ones, shared_at(query, ones, misses))
        kept = distance <= query.state.radius and offer(query, distance, segment.at.keys[slot])
        if not kept and ones == most:
            return  # the rest are just as far, with later keys

"""From a counted lane to hits: only the rows that kept within their budget get a distance."""

from bitnear.search.budget import ROUNDING, distance_at, lane_budget, shared_at
from bitnear.search.counting import LANE_STATE, LEAST_DEPTH, Counters
from bitnear.search.hits import offer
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
    occupied_words,
    prefetch,
    splat,
    store,
)
from bitnear.search.pointers import Pointer, address_of
from bitnear.search.query import CLEAR, Query
from bitnear.search.tiles import Segment, span


@step
def expect_harvest(segment: Segment, first_lane: int, counters: Counters, lanes: int) -> None:
    """Start fetching the popcount and key of each lane's first row, which is most often its only one."""
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        rows = counters.lanes + lane * LANE_STATE
        word = lowest_bit(occupied_words(load(rows)))
        slot = (first_lane + lane) * LANE_ROWS + 64 * word + lowest_bit(rows[word])
        prefetch(address_of(segment.at.ones + slot))
        prefetch(address_of(segment.at.keys + slot))


@step
def harvest(query: Query, side: int, segment: Segment, number: int, counters: Counters, lane: int, depth: int) -> None:
    """Offer a lane's rows, fewest misses first, until the rest pass the budget of the radius as it then stands."""
    state = counters.lanes + lane * LANE_STATE
    fewest, most = span(segment, number)
    rows = load(state)
    while any_row(rows):
        best, left = _most_left(rows, state + LANE_WORDS, depth, -side)
        misses = counters.budgets[lane] - left
        if misses > lane_budget(query, side, fewest, most):
            return
        rows = (rows ^ best) & _offer_rows(query, side, segment, number, best, misses, state)


@step
def _most_left(rows: Lane, planes: Pointer, depth: int, clear: int) -> tuple[Lane, int]:
    """Those of the rows that have the most budget left, and that amount."""
    left = 0
    for plane in range(depth - 1, -1, -1):
        higher = rows & (load(planes + plane * LANE_WORDS) ^ splat(clear if plane < LEAST_DEPTH else 0))
        some = any_row(higher)
        rows = higher | (rows & splat(some - 1))
        left = 2 * left + some
    return rows, left


@step
def _offer_rows(query: Query, side: int, segment: Segment, lane: int, rows: Lane, misses: int, words: Pointer) -> Lane:
    """Offer rows that have equally many misses, and return the part of the lane in which more misses may still pass.

    They are taken from the end at which popcounts have the most budget. Once one is too far, so is every row beyond
    it with as many misses or more. `words` is scratch.
    """
    state, first, (fewest, most) = query.state, lane * LANE_ROWS, span(segment, lane)
    backwards = side == CLEAR and fewest < most
    store(words, rows)
    occupied = occupied_words(rows)
    while occupied:
        word = bit_length(occupied) - 1 if backwards else lowest_bit(occupied)
        bit = bit_length(words[word]) - 1 if backwards else lowest_bit(words[word])
        words[word] ^= 1 << bit
        occupied ^= (words[word] == 0) << word
        place = 64 * word + bit
        prefetch(address_of(segment.at.keys + first + place))
        ones = fewest if fewest == most else segment.at.ones[first + place]
        distance = distance_at(query, ones, shared_at(query, side, ones, misses))
        if distance > state.radius + ROUNDING:
            return ~first_rows(place + 1) if backwards else first_rows(place)
        if distance <= state.radius and not offer(query, distance, segment.at.keys[first + place]) and fewest == most:
            return first_rows(place)  # it lost a tie, and the rest have later keys
    return splat(-1)

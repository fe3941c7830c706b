"""From a counted lane to hits: only the rows that kept within their budget get a distance."""

from bitnear.search.budget import ROUNDING, distance_at, lane_budget, shared_at
from bitnear.search.counting import LANE_STATE, Counters, budget_left, keep_those_with
from bitnear.search.hits import offer
from bitnear.search.jit import step
from bitnear.search.lanes import LANE_ROWS, bit_length, load, lowest_bit, occupied_words
from bitnear.search.query import CLEAR, Query
from bitnear.search.tiles import Segment, span


@step
def expect_harvest(segment: Segment, first_lane: int, counters: Counters, lanes: int) -> None:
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
                total += segment.at.ones[slot] + segment.at.keys[slot]
    counters.grades[0] = total


@step
def harvest(query: Query, side: int, segment: Segment, number: int, counters: Counters, lane: int, depth: int) -> None:
    """Offer a lane's rows, from the end at which popcounts have the most budget.

    Once a row is too far, so is every row beyond it with as many misses or more, and those go out at a stroke.
    """
    state, rows = query.state, counters.lanes + lane * LANE_STATE
    first, (fewest, most), budget = number * LANE_ROWS, span(segment, number), counters.budgets[lane]
    backwards = side == CLEAR and fewest < most
    shrunk = budget - lane_budget(query, side, fewest, most)  # the radius may have, since the count began
    occupied = keep_those_with(rows, side, depth, shrunk) if shrunk > 0 else occupied_words(load(rows))
    while occupied:
        word = bit_length(occupied) - 1 if backwards else lowest_bit(occupied)
        bit = bit_length(rows[word]) - 1 if backwards else lowest_bit(rows[word])
        rows[word] ^= 1 << bit
        occupied ^= (rows[word] == 0) << word
        slot, left = first + 64 * word + bit, budget_left(rows, side, depth, word, bit)
        ones = fewest if fewest == most else segment.at.ones[slot]
        distance = distance_at(query, ones, shared_at(query, side, ones, budget - left))
        kept = distance <= state.radius and offer(query, distance, segment.at.keys[slot])
        # In a lane of one popcount the keys ascend, so after a lost tie the same holds.
        if not kept and (distance > state.radius + ROUNDING or fewest == most) and occupied:
            occupied = keep_those_with(rows, side, depth, left + 1)

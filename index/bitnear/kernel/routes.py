"""A query's route through a tile: the side that it reads there, and the order of that side's columns."""

import numpy as np

from bitnear.kernel.budget import reach_of
from bitnear.kernel.counting import BLOCK
from bitnear.kernel.jit import routine, step
from bitnear.kernel.lanes import LANE_BYTES, prefetch
from bitnear.kernel.patience import STRAGGLING
from bitnear.kernel.pointers import Pointer, address_of, bit_of
from bitnear.kernel.query import BOTH, CLEAR, SET, Query, columns_of, shorter_side, side_word, width_of
from bitnear.kernel.tiles import GRADES, Tile, Tiling
from bitnear.packing import ceil_div

LEAST_CONTRAST = 32  # of a tile whose rows have enough in common for any order of columns to be better than another

_ORDERED_LANES = 8  # fewer are counted sooner than their columns are ordered


@step
def choose_side(query: Query, tiling: Tiling, tile: Tile) -> int:
    """Take the side on which the tile's typical row overspends soonest, and guess how many columns it will read.

    A row misses a set bit about as often as its own bits are clear, and a clear bit as often as they are set.
    """
    query.side, most = shorter_side(query), query.bits
    if query.side == BOTH:
        return int(query.widths[SET] + query.widths[CLEAR])
    if (query.two_sided or tiling.shifted) and query.radius < np.inf:
        ones = min(max(tiling.at.typical[tile.number], query.fewest), query.most)
        reach, middle = reach_of(query, ones, ones), tiling.at.spans[2 * tile.first_lane + tile.lanes]
        height = min(max(middle, query.height - reach), query.height + reach) if tiling.shifted else ones
        misses = (reach + query.height - height >> 1) + STRAGGLING
        on_set = misses * query.bits / max(query.bits - height, 1)
        on_clear = (misses + height - query.height) * query.bits / max(height, 1)
        query.side, most = CLEAR if on_clear < on_set else SET, int(min(on_set, on_clear))
    return min(width_of(query, query.side), most)


@step
def expect_visit(tiling: Tiling, tile: Tile) -> None:
    """Start fetching what a query must know of a tile before it can ask for a column."""
    if tiling.shifted:
        prefetch(address_of(tile.origin))
        for place in range(0, 2 * tiling.columns, LANE_BYTES // 2):
            prefetch(address_of(tiling.at.orders + (2 * tile.number * tiling.columns + place)))
    elif _has_own_order(tiling, tile):
        for column in range(0, tiling.columns, LANE_BYTES):
            prefetch(address_of(tiling.at.grades + (tile.number * tiling.columns + column)))
    for lane in range(tile.first_lane, tile.first_lane + tile.lanes, LANE_BYTES // 8):
        prefetch(address_of(tiling.at.spans + 2 * lane))
        prefetch(address_of(tiling.at.ones + 2 * lane))


@routine
def order_columns(query: Query, tiling: Tiling, room: Pointer, starts: Pointer) -> None:
    """Order the query's own lists for all the tiles of sparse rows, whose rare columns are much the same."""
    for side in range(2):
        columns, width = columns_of(query, side)
        if width:
            _order_by_misses(columns, width, tiling.at.grades, side, 1, room, starts)
            for i in range(width):
                columns[i] = room[i]


@step
def plan_route(query: Query, tiling: Tiling, tile: Tile, pitch: int, offsets: Pointer, starts: Pointer) -> None:
    """Write the route at `offsets`, for columns `pitch` bytes apart. Blanks that no row misses fill it up."""
    ordered = _has_own_order(tiling, tile) and tiling.at.contrast[tile.number] >= LEAST_CONTRAST
    grades = tiling.at.grades + tile.number * tiling.columns
    query.route, length = address_of(offsets), 0
    for side in range(2):
        query.turn = length
        if query.side == side or query.side == BOTH:
            columns, width = columns_of(query, side)
            if tiling.shifted:
                order = tiling.at.orders + (2 * tile.number + side) * tiling.columns
                width = _pick_in_order(query, tile.origin, order, side, pitch, offsets + length, starts)
            elif ordered:
                _order_by_misses(columns, width, grades, side, pitch, offsets + length, starts)
            else:
                for i in range(width):
                    offsets[length + i] = columns[i] * pitch
            length += width
            while length % BLOCK or not length:
                offsets[length] = (tiling.columns + (side == SET)) * pitch
                length += 1
    query.length = length


@step
def _has_own_order(tiling: Tiling, tile: Tile) -> bool:
    return tile.lanes >= _ORDERED_LANES and not tiling.summaries


@routine
def _pick_in_order(
    query: Query, origin: Pointer, order: Pointer, side: int, pitch: int, offsets: Pointer, own: Pointer
) -> int:
    """Write a side's offsets in a shifted tile, where the query's lists do not hold, and return how many they are."""
    for word in range(ceil_div(query.bits, 64)):
        own[word] = side_word(query, origin, side, word)
    width = 0
    for place in range(0, 8 * ceil_div(query.bits, 8), 4):  # loads first, or they would wait for the stores
        columns = order[place], order[place + 1], order[place + 2], order[place + 3]
        taken = bit_of(own, columns[0]), bit_of(own, columns[1]), bit_of(own, columns[2]), bit_of(own, columns[3])
        for i in range(4):
            offsets[width] = columns[i] * pitch
            width += taken[i]
    return width


@routine
def _order_by_misses(
    columns: Pointer, width: int, grades: Pointer, side: int, pitch: int, offsets: Pointer, starts: Pointer
) -> None:
    """Put the columns in which most rows miss first: a counting sort on their grades.

    Each column's grade and its place among its like are noted behind the route. If the last loop counted those places
    instead, each of its stores would wait for the one before.
    """
    flip, notes = GRADES - 1 if side == CLEAR else 0, offsets + width
    for grade in range(GRADES):
        starts[grade] = 0
    for i in range(width):
        grade = grades[columns[i]] ^ flip
        notes[i] = starts[grade] << 8 | grade
        starts[grade] += 1
    total = 0
    for grade in range(GRADES):
        starts[grade], total = total, total + starts[grade]
    for i in range(width):
        offsets[starts[notes[i] & 0xFF] + (notes[i] >> 8)] = columns[i] * pitch

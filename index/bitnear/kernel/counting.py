"""The inner loop: count misses down the columns of one tile, and leave each lane once all its rows are out.

Each row has a counter that starts at its lane's budget and falls by one with each miss; a row whose counter falls
below zero is out. Counters are bit-sliced: plane p of a lane holds bit p of all 512 of them. On the clear side the
planes hold the complement, since a full adder gives complemented outputs for complemented inputs: one circuit
then serves both sides, and the columns go in as they are.
"""

from typing import NamedTuple

from bitnear.kernel.jit import step
from bitnear.kernel.lanes import LANE_WORDS, Lane, any_row, load, lowest_bit, occupied_words, prefetch, splat, store
from bitnear.kernel.pointers import Pointer, address_of
from bitnear.kernel.query import CLEAR, Query, extent
from bitnear.kernel.tiles import Tile, Tiling

BLOCK = 8  # columns added at a time
LEAST_DEPTH = 3  # the planes that a block's adders fill
LANE_STATE = 18 * LANE_WORDS  # the rows still in, then planes enough for any budget
GRADES = 32
AHEAD = 8  # lanes whose columns are fetched before they are needed

ColumnBlock = tuple[Pointer, ...]


class Counters(NamedTuple):
    """Working memory for one tile."""

    lanes: Pointer  # LANE_STATE words a lane
    budgets: Pointer  # where each lane's counters started
    grades: Pointer  # GRADES words


@step
def start_lane(counters: Counters, side: int, lane: int, rows: Lane, depth: int) -> None:
    """Put these rows in, each with the lane's budget."""
    state = counters.lanes + lane * LANE_STATE
    store(state, rows)
    budget = counters.budgets[lane] ^ _complemented(side)
    for plane in range(depth):
        store(state + (1 + plane) * LANE_WORDS, splat(-(budget >> plane & 1)))


@step
def budget_left(state: Pointer, side: int, depth: int, word: int, bit: int) -> int:
    """One row's counter."""
    left = 0
    for plane in range(depth, 0, -1):
        left = 2 * left + (state[plane * LANE_WORDS + word] >> bit & 1)
    return left ^ _complemented(side)


@step
def keep_those_with(state: Pointer, side: int, depth: int, least: int) -> int:
    """Put out the rows that have less than `least` left, and return the lane's `occupied_words`."""
    if least >> depth:
        return 0
    enough = splat(-1)
    for plane in range(depth):  # a higher bit overrules the lower ones, wherever it differs from that of `least`
        own = load(state + (1 + plane) * LANE_WORDS) ^ splat(-(_complemented(side) >> plane & 1))
        enough = (enough & own) | ((enough | own) & splat((least >> plane & 1) - 1))
    rows = load(state) & enough
    store(state, rows)
    words: int = occupied_words(rows)
    return words


@step
def _complemented(side: int) -> int:
    """The bits of a counter whose planes hold the complement."""
    return -side & (1 << LEAST_DEPTH) - 1


@step
def _order_columns(query: Query, side: int, tiling: Tiling, tile: Tile, starts: Pointer) -> Pointer:
    """A side's columns, those where most of the tile's rows miss first: a counting sort on their densities."""
    start, width = extent(query, side)
    columns, ordered = query.columns + start, query.ordered
    if tile.lanes < 3:
        return columns
    if query.state.ordered_for == 2 * tile.number + side:
        return ordered
    query.state.ordered_for = 2 * tile.number + side
    density, flip = tiling.at.density + tile.number, -side & 0xFF
    for grade in range(GRADES):
        starts[grade] = 0
    for i in range(width):
        starts[(density[columns[i] * tiling.tiles] ^ flip) * GRADES >> 8] += 1
    total = 0
    for grade in range(GRADES):
        starts[grade], total = total, total + starts[grade]
    for i in range(width):
        grade = (density[columns[i] * tiling.tiles] ^ flip) * GRADES >> 8
        ordered[starts[grade]] = columns[i]
        starts[grade] += 1
    return ordered


@step
def count_misses(
    query: Query, side: int, tiling: Tiling, tile: Tile, counters: Counters, live: int, depth: int, cached: bool
) -> int:
    """Charge the live lanes, one bit of `live` each, for a side's columns, and return those still live at the end."""
    columns, width = _order_columns(query, side, tiling, tile, counters.grades), extent(query, side)[1]
    no_miss = tiling.at.blanks + (0 if side == CLEAR else tiling.tile_lanes * LANE_WORDS)
    clear = splat(-side)
    following = _block(tile, columns, width, no_miss)
    for first in range(0, width, BLOCK):
        block, following = following, _block(tile, columns + first + BLOCK, width - first - BLOCK, no_miss)
        if not cached:
            live = _charge_from_memory(counters.lanes, block, following, live, depth, clear)
        elif depth == 5:  # spelled out, so that the compiler unrolls the borrowing for the commonest depths
            live = _charge_from_cache(counters.lanes, block, live, 5, clear)
        elif depth == 6:
            live = _charge_from_cache(counters.lanes, block, live, 6, clear)
        else:
            live = _charge_from_cache(counters.lanes, block, live, depth, clear)
        if not live:
            break
    return live


@step
def _charge_from_cache(states: Pointer, block: ColumnBlock, waiting: int, depth: int, clear: Lane) -> int:
    live = 0
    while waiting:
        lane = lowest_bit(waiting)
        waiting &= waiting - 1
        live |= _charge(states + lane * LANE_STATE, block, lane * LANE_WORDS, depth, clear) << lane
    return live


@step
def _charge_from_memory(
    states: Pointer, block: ColumnBlock, following: ColumnBlock, waiting: int, depth: int, clear: Lane
) -> int:
    """The same, while the columns of the next few lanes are on their way: in this block, and then in the following."""
    live = fetched = 0
    unfetched = waiting
    for _ in range(AHEAD):
        unfetched = _fetch(block, unfetched)
    while waiting:
        if unfetched:
            unfetched = _fetch(block, unfetched)
        else:
            fetched = live ^ _fetch(following, live & ~fetched)
        lane = lowest_bit(waiting)
        waiting &= waiting - 1
        live |= _charge(states + lane * LANE_STATE, block, lane * LANE_WORDS, depth, clear) << lane
    return live


@step
def _fetch(block: ColumnBlock, lanes: int) -> int:
    """Start fetching the block for the first of these lanes, and return the others."""
    if lanes:
        for column in block:
            prefetch(address_of(column + lowest_bit(lanes) * LANE_WORDS))
    return lanes & lanes - 1


@step
def _block(tile: Tile, columns: Pointer, left: int, filler: Pointer) -> ColumnBlock:
    """The next BLOCK columns, filled up if fewer are left."""

    def column(i: int) -> Pointer:
        return tile.columns + columns[i] * tile.stride if i < left else filler

    return column(0), column(1), column(2), column(3), column(4), column(5), column(6), column(7)


@step
def _charge(state: Pointer, block: ColumnBlock, at: int, depth: int, clear: Lane) -> bool:
    """Take one block's misses from a lane's counters, and tell whether any row is still in.

    Adding the eight matches and taking eight away is the same as taking the misses away. Carry-save adders do the
    first; where they carry no eight out, one is borrowed from the planes above, and a row with none to lend is out.
    """
    planes = state + LANE_WORDS
    ones, twos, fours = load(planes), load(planes + LANE_WORDS), load(planes + 2 * LANE_WORDS)
    x, ones = _add(ones, load(block[0] + at), load(block[1] + at))
    y, ones = _add(ones, load(block[2] + at), load(block[3] + at))
    first, twos = _add(twos, x, y)
    x, ones = _add(ones, load(block[4] + at), load(block[5] + at))
    y, ones = _add(ones, load(block[6] + at), load(block[7] + at))
    second, twos = _add(twos, x, y)
    eight, fours = _add(fours, first, second)
    store(planes, ones)
    store(planes + LANE_WORDS, twos)
    store(planes + 2 * LANE_WORDS, fours)

    borrow = eight ^ ~clear
    for plane in range(LEAST_DEPTH, depth):  # these planes are never complemented
        lender = load(planes + plane * LANE_WORDS)
        store(planes + plane * LANE_WORDS, lender ^ borrow)
        borrow = borrow & ~lender
    rows = load(state) & ~borrow
    store(state, rows)
    still_in: bool = any_row(rows)
    return still_in


@step
def _add(x: Lane, y: Lane, z: Lane) -> tuple[Lane, Lane]:
    """A full adder for 512 rows: the carries and the sums."""
    odd = y ^ z
    return (y & z) | (odd & x), odd ^ x

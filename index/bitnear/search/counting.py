"""The inner loop: count misses down the columns of one tile, and leave each lane once all its rows are out.

Each row has a counter that starts at its lane's budget and falls by one with each miss; a row whose counter falls
below zero is out. Counters are bit-sliced: plane p of a lane holds bit p of all 512 of them. On the clear side the
planes hold the complement, since a full adder gives complemented outputs for complemented inputs: one circuit
then serves both sides, and the columns go in as they are.
"""

from typing import NamedTuple

from bitnear.search.jit import step
from bitnear.search.lanes import LANE_WORDS, Lane, any_row, load, lowest_bit, prefetch, splat, store
from bitnear.search.pointers import Pointer
from bitnear.search.query import Query
from bitnear.search.tiles import Segment, Tile

BLOCK = 8  # columns added at a time
LEAST_DEPTH = 3  # the planes that a block's adders fill
LANE_STATE = 18 * LANE_WORDS  # the rows still in, then planes enough for any budget
GRADES = 32
AHEAD = 4  # lanes whose columns are fetched before they are needed

Block = tuple[Pointer, ...]


class Counters(NamedTuple):
    """Working memory for one tile."""

    lanes: Pointer  # LANE_STATE words a lane
    budgets: Pointer  # where each lane's counters started
    grades: Pointer  # GRADES words


@step
def start_lane(counters: Counters, lane: int, rows: Lane, depth: int, clear: int) -> None:
    """Put these rows in, each with the lane's budget."""
    state = counters.lanes + lane * LANE_STATE
    store(state, rows)
    budget = counters.budgets[lane] ^ (clear & (1 << LEAST_DEPTH) - 1)
    for plane in range(depth):
        store(state + (1 + plane) * LANE_WORDS, splat(-(budget >> plane & 1)))


@step
def order_columns(query: Query, segment: Segment, tile: Tile, counters: Counters) -> Pointer:
    """The query's columns, those where most of the tile's rows miss first: a counting sort on their densities."""
    if tile.lanes < 3:
        return query.columns
    if query.state.ordered_for == tile.number:
        return query.ordered
    query.state.ordered_for = tile.number
    density, flip, starts = segment.at.density + tile.number, query.state.clear & 0xFF, counters.grades
    for grade in range(GRADES):
        starts[grade] = 0
    for i in range(query.state.width):
        starts[(density[query.columns[i] * segment.tiles] ^ flip) * GRADES >> 8] += 1
    total = 0
    for grade in range(GRADES):
        starts[grade], total = total, total + starts[grade]
    for i in range(query.state.width):
        grade = (density[query.columns[i] * segment.tiles] ^ flip) * GRADES >> 8
        query.ordered[starts[grade]] = query.columns[i]
        starts[grade] += 1
    return query.ordered


@step
def count_misses(
    query: Query, segment: Segment, tile: Tile, counters: Counters, live: int, depth: int, cached: bool
) -> int:
    """Charge the live lanes, one bit of `live` each, for every column, and return those still live at the end."""
    columns, width = order_columns(query, segment, tile, counters), query.state.width
    no_miss = segment.at.blanks + (0 if query.state.clear else segment.tile_lanes * LANE_WORDS)
    clear = splat(query.state.clear)
    for first in range(0, width, BLOCK):
        block = _block(tile, columns + first, width - first, no_miss)
        # The common depths are spelled out, so that the compiler unrolls the borrowing for each.
        if not cached:
            live = _charge_lanes(counters.lanes, block, live, depth, clear, AHEAD)
        elif depth == 4:
            live = _charge_lanes(counters.lanes, block, live, 4, clear, 0)
        elif depth == 5:
            live = _charge_lanes(counters.lanes, block, live, 5, clear, 0)
        elif depth == 6:
            live = _charge_lanes(counters.lanes, block, live, 6, clear, 0)
        else:
            live = _charge_lanes(counters.lanes, block, live, depth, clear, 0)
        if not live:
            break
    return live


@step
def _charge_lanes(states: Pointer, block: Block, waiting: int, depth: int, clear: Lane, ahead: int) -> int:
    """Charge each waiting lane for a block, with the columns of the next `ahead` lanes on their way from memory."""
    live, unfetched = 0, waiting
    for _ in range(ahead):
        unfetched = _fetch(block, unfetched)
    while waiting:
        if ahead:
            unfetched = _fetch(block, unfetched)
        lane = lowest_bit(waiting)
        waiting &= waiting - 1
        live |= _charge(states + lane * LANE_STATE, block, lane * LANE_WORDS, depth, clear) << lane
    return live


@step
def _fetch(block: Block, lanes: int) -> int:
    if lanes:
        for column in block:
            prefetch(column + lowest_bit(lanes) * LANE_WORDS)
    return lanes & lanes - 1


@step
def _block(tile: Tile, columns: Pointer, left: int, filler: Pointer) -> Block:
    """The next BLOCK columns, filled up if fewer are left."""

    def column(i: int) -> Pointer:
        return tile.columns + columns[i] * tile.stride if i < left else filler

    return column(0), column(1), column(2), column(3), column(4), column(5), column(6), column(7)


@step
def _charge(state: Pointer, block: Block, at: int, depth: int, clear: Lane) -> bool:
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

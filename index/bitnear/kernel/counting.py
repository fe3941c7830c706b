"""The inner loop: count one query's misses down the columns of one panel, and leave once all its rows are out.

Each row has a counter that starts at the budget and falls by one with each miss; a row whose counter falls below zero
is out. Counters are bit-sliced: plane p holds bit p of all of them. The six lowest planes stay in registers from the
first column to the last. Large budgets have more planes, in memory, which lend to those six once in 64 columns.

Two blocks of eight columns go through carry-save adders into the four lowest planes. On the set side that adds the
matches, and sixteen are then taken away. On the clear side those four planes hold the complement, since a full adder
gives complemented outputs for complemented inputs. So one circuit serves both sides, and columns go in as they are.
"""

from typing import NamedTuple

import numpy as np

from bitnear.kernel.jit import step
from bitnear.kernel.lanes import (
    AVX512,
    LANE_BYTES,
    PANEL_LANES,
    PANEL_WORDS,
    Plane,
    any_row,
    bit_length,
    bit_plane,
    gate,
    load,
    prefetch,
    store,
)
from bitnear.kernel.pointers import Pointer, pointer_at

BLOCK = 8  # columns
STILL_IN = 1 << 30
NEVER = 1 << 40  # as a place in a route
ASIDE = 18 * PANEL_WORDS  # after the plane of the rows still in, and planes enough for any budget: one to spare
COUNTER_WORDS = ASIDE + PANEL_WORDS

HELD_PLANES = 6
_LONGEST_STRETCH = 1 << HELD_PLANES  # columns, in which the planes in registers borrow at most once

LowPlanes = tuple[Plane, Plane, Plane]

_odd = gate(lambda x, y, z: x ^ (y ^ z))
_carry_by_sum = gate(lambda y, z, sums: y & z | (y ^ z) & ~sums)
_borrow = gate(lambda carry, side, left: (carry ^ side) & left)
_owe = gate(lambda owing, borrow, lender: owing | borrow & ~lender)


class Route(NamedTuple):
    """The columns that a query reads, in one or more whole blocks: its set side's, then its clear side's."""

    offsets: int  # the address of a uint32 for each: its distance in bytes from the panel's first column
    turn: int  # how many belong to the set side
    unchecked: int  # how many of them to count before the first look at whether any row is still in
    fetched: int  # the address of a panel whose columns are fetched during the count, one for each that is read; or 0
    lead: int  # how much further down the route those columns are


@step
def count_misses(panel: int, route: Route, at: int, pause: int, rows: Plane, budget: int, counters: Pointer) -> int:
    """Count the route's columns from `at` to `pause`, and return where the last of these rows overspent the budget.

    If some have not, it is `STILL_IN`. Then `counters` holds them and what they have left, and a later call may go on
    from there.
    """
    clear, deep = at >= route.turn, budget >> HELD_PLANES
    flip = bit_plane(clear, 0)  # without a branch, since queries of either side take turns
    if at:
        rows, low, eights, sixteens, thirty_twos = _resume(counters, flip)
    else:
        start = budget ^ 15 * clear
        low = bit_plane(start, 0), bit_plane(start, 1), bit_plane(start, 2)
        eights, sixteens, thirty_twos = bit_plane(start, 3), bit_plane(start, 4), bit_plane(start, 5)
        if deep:
            for plane in range(HELD_PLANES, bit_length(budget)):
                store(plane_of(counters, plane), bit_plane(budget, plane))

    on_set_side, end = ~flip, pause if clear else min(route.turn, pause)
    while True:
        stop, owing = min(max(at + BLOCK, route.unchecked), end), bit_plane(0, 0)
        if deep:
            stop = min(max(stop, at + (budget >> 2 & -2 * BLOCK)), at + _LONGEST_STRETCH, end)
        while True:
            first, low = _add_block(panel, route, at, low)
            second = on_set_side  # what a block without a miss carries
            if at + BLOCK < stop:
                second, low = _add_block(panel, route, at + BLOCK, low)
            carry, eights = add(eights, first, second)
            sixteens = _odd(sixteens, carry, on_set_side)
            borrow = _borrow(carry, on_set_side, sixteens)
            owing, thirty_twos = _owe(owing, borrow, thirty_twos), thirty_twos ^ borrow
            at += 2 * BLOCK
            if at >= stop:
                break
        at, lender, higher = stop, plane_of(counters, HELD_PLANES), deep
        while higher:
            left = load(lender) ^ owing
            store(lender, left)
            owing, lender, higher = owing & left, lender + PANEL_WORDS, higher >> 1
        rows = rows & ~owing
        if at >= route.unchecked and not any_row(rows):
            return at
        if at == pause:
            break
        if at == end:
            low, eights, on_set_side, end = (~low[0], ~low[1], ~low[2]), ~eights, bit_plane(0, 0), pause

    store(counters, rows)
    store(plane_of(counters, 0), low[0] ^ ~on_set_side)
    store(plane_of(counters, 1), low[1] ^ ~on_set_side)
    store(plane_of(counters, 2), low[2] ^ ~on_set_side)
    store(plane_of(counters, 3), eights ^ ~on_set_side)
    store(plane_of(counters, 4), sixteens)
    store(plane_of(counters, 5), thirty_twos)
    return STILL_IN


@step
def plane_of(counters: Pointer, plane: int) -> Pointer:
    return counters + (1 + plane) * PANEL_WORDS


@step
def _resume(counters: Pointer, flip: Plane) -> tuple[Plane, LowPlanes, Plane, Plane, Plane]:
    low = load(plane_of(counters, 0)) ^ flip, load(plane_of(counters, 1)) ^ flip, load(plane_of(counters, 2)) ^ flip
    high = load(plane_of(counters, 3)) ^ flip, load(plane_of(counters, 4)), load(plane_of(counters, 5))
    return load(counters), low, high[0], high[1], high[2]


@step
def _add_block(panel: int, route: Route, at: int, low: LowPlanes) -> tuple[Plane, LowPlanes]:
    """Add eight columns to the ones, twos and fours, and return the eights that carry over beside those."""
    pairs, (ones, twos, fours) = pointer_at(route.offsets + 4 * at, np.int64), low
    if route.fetched:
        fetch_block(route.fetched, pairs + (route.lead >> 1))
    first, ones, twos = _add_four(panel, pairs, ones, twos)
    second, ones, twos = _add_four(panel, pairs + 2, ones, twos)
    carry, fours = add(fours, first, second)
    return carry, (ones, twos, fours)


@step
def _add_four(panel: int, offsets: Pointer, ones: Plane, twos: Plane) -> tuple[Plane, Plane, Plane]:
    """Add four columns, and return the fours that carry over, the ones and the twos."""
    first, ones = _add_two(panel, offsets[0], ones)
    second, ones = _add_two(panel, offsets[1], ones)
    carry, twos = add(twos, first, second)
    return carry, ones, twos


@step
def _add_two(panel: int, offsets: int, ones: Plane) -> tuple[Plane, Plane]:
    one, other = _two_columns(panel, offsets)
    carry, ones = add(ones, load(pointer_at(one, np.int64)), load(pointer_at(other, np.int64)))
    return carry, ones


@step
def fetch_block(panel: int, pairs: Pointer) -> None:
    for pair in range(BLOCK // 2):
        one, other = _two_columns(panel, pairs[pair])
        for lane in range(PANEL_LANES):
            prefetch(one + lane * LANE_BYTES)
            prefetch(other + lane * LANE_BYTES)


@step
def _two_columns(panel: int, offsets: int) -> tuple[int, int]:
    """Both offsets come in one word, because loads are what the CPU runs short of here."""
    return panel + (offsets & 0xFFFFFFFF), panel + (offsets >> 32 & 0xFFFFFFFF)


@step
def add(x: Plane, y: Plane, z: Plane) -> tuple[Plane, Plane]:
    """A full adder for every row: the carries and the sums. With AVX-512 each overwrites a plane that is done with."""
    sums = _odd(x, y, z)
    return _carry_by_sum(y, z, sums) if AVX512 else (x ^ y | y ^ z) ^ sums, sums

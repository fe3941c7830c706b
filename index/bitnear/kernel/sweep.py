"""Some queries, the *visitors*, against one tile: a panel at a time, so that it comes from memory once for them all.

A few visitors count the panel where it lies. For more, it is first copied so that its columns are side by side, as a
matrix product does with its blocks. If their routes are long, they go in teams, a *leg* of the route at a time, so
that the columns which one member has brought into the first-level cache are still there for the others.
"""

from typing import Any, NamedTuple

import numpy as np

from bitnear.kernel.budget import budget_for, least_misses
from bitnear.kernel.counting import BLOCK, COUNTER_WORDS, STILL_IN, Route, count_misses, fetch_columns
from bitnear.kernel.harvest import Panel, harvest
from bitnear.kernel.jit import routine, step
from bitnear.kernel.lanes import (
    LANE_BYTES,
    LANE_ROWS,
    LANE_WORDS,
    PANEL_BYTES,
    PANEL_LANES,
    PANEL_ROWS,
    PANEL_WORDS,
    any_row,
    load,
    lowest_bit,
    popcount,
    prefetch,
    store,
)
from bitnear.kernel.pointers import Pointer, address_of, pointer_at, record_at
from bitnear.kernel.query import QUERY, Query, first_bits
from bitnear.kernel.routes import choose_side, plan_route
from bitnear.kernel.tiles import BLANKS, Tile, Tiling, span

TEAM = 32  # visitors

_LEG = 128  # columns
_COPIED_READS = 8  # of the average column, from which on a panel is worth copying
_CACHED_BYTES = 1 << 19  # of columns, up to which a tiling is likely to be in the core's own cache
_AHEAD = 4 * LANE_BYTES  # how far along a column it is fetched before it is needed
_FIRST_FETCHED = 32  # columns, at the start of a tile
_MORE_PATIENT, _LESS_PATIENT = 16, -3  # eighths of a column

TALLY = np.dtype(
    [
        ("allowance", np.int64),  # how many more hits the traversal may collect
        ("skipped", np.int64),  # the rows that queries had no need to count
        ("fetched", np.int64),  # the columns of the next panel that are on their way
    ]
)


class Scratch(NamedTuple):
    """The working memory of a sweep."""

    tally: int  # its address
    visitors: Pointer  # the addresses of their records
    routes: Pointer
    starts: Pointer  # one for each grade
    allowed: Pointer  # a plane: the panel's rows that count
    counters: Pointer  # COUNTER_WORDS for each member of a team
    copy: Pointer


class Visit(NamedTuple):
    """How the visitors read a tile."""

    tiling: Tiling
    tile: Tile
    scratch: Scratch
    visitors: int
    copied: bool
    leg: int
    ahead: int  # the bytes by which columns that are read in place are fetched ahead, or 0


@routine
def sweep(tiling: Tiling, tile: Tile, first_lane: int, mask: int, scratch: Scratch, visitors: int) -> None:
    """Offer the visitors their hits in the tile's lanes from `first_lane` on, until those pass the allowance.

    `mask` is the address of the tiling's, or 0.
    """
    visit = _prepare(tiling, tile, scratch, visitors)
    lane, end = _starting_lane(visit, first_lane), tile.first_lane + tile.lanes
    query = record_at(scratch.visitors[0], QUERY)
    for start in range(0, visit.ahead, PANEL_BYTES):
        fetch_columns(address_of(_stored(tile, lane)) + start, query.route, min(query.length, _FIRST_FETCHED))
    for _ in range(first_lane, end, PANEL_LANES):
        if record_at(scratch.tally, TALLY).allowance >= 0 and _allow(tiling, lane, mask, scratch.allowed):
            _visit_panel(visit, lane)
        lane = lane + PANEL_LANES if lane + PANEL_LANES < end else first_lane


@step
def _prepare(tiling: Tiling, tile: Tile, scratch: Scratch, visitors: int) -> Visit:
    reads = 0
    for i in range(visitors):
        reads += choose_side(record_at(scratch.visitors[i], QUERY), tiling.at.typical[tile.number])
    copied, routes = reads >= _COPIED_READS * tiling.columns, scratch.routes
    for i in range(visitors):
        query = record_at(scratch.visitors[i], QUERY)
        plan_route(query, tiling, tile, PANEL_BYTES if copied else 8 * tile.stride, routes, scratch.starts)
        routes += query.length
    leg = _LEG if copied and reads > 2 * _LEG * visitors else tiling.columns + 2 * BLOCK
    far = not copied and tiling.lanes * tiling.columns * LANE_BYTES > _CACHED_BYTES
    return Visit(tiling, tile, scratch, visitors, copied, leg, _AHEAD if far else 0)


@step
def _starting_lane(visit: Visit, lane: int) -> int:
    """Visitors that have yet to find k rows begin the round of the tile at their own popcounts, where near rows are."""
    ones = seekers = 0
    for i in range(visit.visitors):
        query = record_at(visit.scratch.visitors[i], QUERY)
        if query.found < query.k < visit.tiling.rows:
            ones, seekers = ones + query.ones, seekers + 1
    last = visit.tile.first_lane + visit.tile.lanes - PANEL_LANES
    while lane < last and span(visit.tiling, lane, lane + PANEL_LANES)[1] * seekers < ones:
        lane += PANEL_LANES
    return lane


@step
def _allow(tiling: Tiling, lane: int, mask: int, allowed: Pointer) -> bool:
    """Note the rows of a panel that exist and that the mask allows, and tell whether there are any."""
    rows = tiling.rows - lane * LANE_ROWS
    for word in range(PANEL_WORDS):
        allowed[word] = first_bits(rows - 64 * word)
    if mask:
        for word in range(min(tiling.lanes - lane, PANEL_LANES) * LANE_WORDS):
            allowed[word] &= pointer_at(mask, np.int64)[lane * LANE_WORDS + word]
    some: bool = any_row(load(allowed))
    return some


@step
def _visit_panel(visit: Visit, lane: int) -> None:
    tiling, tally, slot = visit.tiling, record_at(visit.scratch.tally, TALLY), lane * LANE_ROWS
    fewest, most = span(tiling, lane, min(lane + PANEL_LANES, tiling.lanes))
    panel = Panel(tiling.at.ones + slot, tiling.at.keys + slot, fewest, most)
    stored, to_copy, tally.fetched = _stored(visit.tile, lane), visit.copied, 0
    for first in range(0, visit.visitors, TEAM):
        members, size = visit.scratch.visitors + first, min(TEAM, visit.visitors - first)
        team, at = _set_budgets(members, size, panel), 0
        tally.skipped += (size - popcount(team)) * min(PANEL_ROWS, tiling.rows - slot)
        if team and to_copy:
            _copy_panel(stored, visit.tile.stride, tiling.columns + BLANKS, visit.scratch.copy)
            to_copy = False
        while team and tally.allowance >= 0:
            team = _count_leg(visit, panel, stored, members, team, at)
            at += visit.leg


@step
def _set_budgets(members: Pointer, size: int, panel: Panel) -> int:
    """Give each member its budget for the panel. Returns a bit for each that may find a hit there."""
    team = 0
    for member in range(size):
        query = record_at(members[member], QUERY)
        query.budget = budget_for(query, query.side, panel.fewest, panel.most)
        team |= (query.budget >= least_misses(query, panel.fewest, panel.most)) << member
    return team


@step
def _count_leg(visit: Visit, panel: Panel, stored: Pointer, members: Pointer, team: int, at: int) -> int:
    """Take a team through the leg that begins `at` columns into its routes. Returns those that have more to count."""
    scratch, tally, going_on = visit.scratch, record_at(visit.scratch.tally, TALLY), 0
    columns = address_of(scratch.copy if visit.copied else stored)
    share = visit.tiling.columns // visit.visitors + 1
    while team:
        member = lowest_bit(team)
        team &= team - 1
        if visit.copied:
            _fetch_next_panel(visit, stored, tally, share)
        query = record_at(members[member], QUERY)
        route, pause = _route_of(query), min(at + visit.leg, query.length)
        counters = scratch.counters + (member * COUNTER_WORDS if visit.leg == _LEG else 0)
        counted = count_misses(columns, route, at, pause, load(scratch.allowed), query.budget, counters, visit.ahead)
        if counted == STILL_IN and pause < route.length:
            going_on |= 1 << member
            continue
        looked_in_vain = route.unchecked < min(counted, route.length)
        query.patience = max(query.patience + (_MORE_PATIENT if looked_in_vain else _LESS_PATIENT), 0)
        if counted == STILL_IN:
            tally.allowance -= harvest(query, panel, counters)
    return going_on


@step
def _route_of(query: Query) -> Route:
    """No row is out before it has had more columns than its budget, and a look that finds one still in costs a wrongly
    guessed branch. So each query learns how much longer to wait: its *patience* settles where one look in six is vain.
    """
    unchecked = query.budget + (query.patience >> 3) + BLOCK & -BLOCK
    return Route(query.route, query.turn, query.length, min(unchecked, query.length))


@step
def _stored(tile: Tile, lane: int) -> Pointer:
    """The first column of the panel that begins with this lane."""
    return tile.columns + (lane - tile.first_lane) * LANE_WORDS


@routine
def _copy_panel(stored: Pointer, stride: int, columns: int, copy: Pointer) -> None:
    for column in range(columns):
        store(copy + column * PANEL_WORDS, load(stored + column * stride))


@step
def _fetch_next_panel(visit: Visit, stored: Pointer, tally: Any, columns: int) -> None:
    """Start on so many more of its columns, so that it has arrived by the time it is copied."""
    end = min(tally.fetched + columns, visit.tiling.columns)
    while tally.fetched < end:
        for lane in range(PANEL_LANES, 2 * PANEL_LANES):
            prefetch(address_of(stored + tally.fetched * visit.tile.stride) + lane * LANE_BYTES)
        tally.fetched += 1

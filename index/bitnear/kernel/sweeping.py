"""Many queries, the *visitors*, against one tile: a panel at a time, so that it comes from memory once for them all.

The panel is first copied so that its columns are side by side, as a matrix product does with its blocks. If their
routes are long, the visitors go in teams, a *leg* of the route at a time, so that the columns which one member has
brought into the first-level cache are still there for the others.
"""

from typing import Any

from bitnear.kernel.budget import budget_for, least_misses
from bitnear.kernel.counting import BLOCK, COUNTER_WORDS, STILL_IN, Route, count_misses
from bitnear.kernel.harvest import Panel, harvest
from bitnear.kernel.jit import routine, step
from bitnear.kernel.lanes import (
    LANE_BYTES,
    PANEL_BYTES,
    PANEL_LANES,
    PANEL_WORDS,
    bit_length,
    load,
    lowest_bit,
    popcount,
    prefetch_further,
    store,
)
from bitnear.kernel.pointers import Pointer, address_of, record_at
from bitnear.kernel.query import QUERY, Query
from bitnear.kernel.routes import plan_route
from bitnear.kernel.tiles import BLANKS
from bitnear.kernel.visits import TALLY, Visit, allow, open_panel, panel_near

TEAM = 32  # visitors

_LEG = 128  # columns
_WHOLE_ROUTE = 1 << 20  # as a leg
_MORE_PATIENT, _LESS_PATIENT = 16, -3  # eighths of a column


@routine
def sweep(visit: Visit, visitors: int) -> None:
    """Offer the visitors their hits in the visit's panels, until those pass the allowance."""
    scratch, length, ones = visit.scratch, 0, 0
    for i in range(visitors):
        query = record_at(scratch.visitors[i], QUERY)
        plan_route(query, visit.tiling, visit.tile, PANEL_BYTES, scratch.routes + length, scratch.starts)
        length, ones = length + query.length, ones + query.ones
    leg = _LEG if length > 2 * _LEG * visitors else _WHOLE_ROUTE
    share = visit.tiling.columns // max(visitors, length // leg) + 1  # of the next panel, which each count fetches

    # The round of the tile begins at the visitors' own popcounts, where near rows are likeliest.
    number, first, end = panel_near(visit, ones // visitors), lowest_bit(visit.panels), bit_length(visit.panels)
    for _ in range(first, end):
        if record_at(scratch.tally, TALLY).allowance >= 0 and allow(visit, number, scratch.allowed):
            _sweep_panel(visit, number, visitors, leg, share)
        number = number + 1 if number + 1 < end else first


@step
def _sweep_panel(visit: Visit, number: int, visitors: int, leg: int, share: int) -> None:
    panel, tally = open_panel(visit, number), record_at(visit.scratch.tally, TALLY)
    stored, copied, tally.fetched = visit.tile.columns + number * PANEL_WORDS, False, 0
    for first in range(0, visitors, TEAM):
        members, size = visit.scratch.visitors + first, min(TEAM, visitors - first)
        team, at = _set_budgets(members, size, panel), 0
        tally.skipped += (size - popcount(team)) * panel.rows
        if team and not copied:
            _copy_panel(stored, visit.tile.stride, visit.tiling.columns + BLANKS, visit.scratch.copy)
            copied = True
        while team and tally.allowance >= 0:
            waiting, team = team, 0
            while waiting:
                member, waiting = lowest_bit(waiting), waiting & waiting - 1
                _fetch_next_panel(visit, stored, tally, share)
                counters = visit.scratch.counters + (member * COUNTER_WORDS if leg == _LEG else 0)
                team |= _count_leg(visit, record_at(members[member], QUERY), panel, at, leg, counters) << member
            at += leg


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
def _count_leg(visit: Visit, query: Query, panel: Panel, at: int, leg: int, counters: Pointer) -> bool:
    """Take a visitor through the leg that begins `at` columns into its route, and tell whether it has more to count."""
    scratch, route, pause = visit.scratch, _route_of(query), min(at + leg, query.length)
    counted = count_misses(address_of(scratch.copy), route, at, pause, load(scratch.allowed), query.budget, counters)
    if counted == STILL_IN and pause < route.length:
        return True
    looked_in_vain = route.unchecked < min(counted, route.length)
    query.patience = max(query.patience + (_MORE_PATIENT if looked_in_vain else _LESS_PATIENT), 0)
    if counted == STILL_IN:
        record_at(scratch.tally, TALLY).allowance -= harvest(query, panel, counters)
    return False


@step
def _route_of(query: Query) -> Route:
    """No row is out before it has had more columns than its budget, and a look that finds one still in costs a wrongly
    guessed branch. So each query learns how much longer to wait: its *patience* settles where one look in six is vain.
    """
    unchecked = query.budget + (query.patience >> 3) + BLOCK & -BLOCK
    return Route(query.route, query.turn, query.length, min(unchecked, query.length))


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
            prefetch_further(address_of(stored + tally.fetched * visit.tile.stride) + lane * LANE_BYTES)
        tally.fetched += 1

"""Many queries against one panel, which is first copied so that its columns are side by side, as a matrix product does.

The queries go in *teams*. A team gets its budgets, counts, and only then harvests, so that what the harvests need has
time to arrive. If their routes are long, its members take turns a *leg* at a time, so that the columns which one has
brought into the first-level cache are still there for the others.
"""

from typing import NamedTuple

import numpy as np

from bitnear.kernel.budget import budget_for, least_misses
from bitnear.kernel.counting import BLOCK, COUNTER_WORDS, STILL_IN, Route, count_misses
from bitnear.kernel.harvest import Panel, expect_harvest, harvest
from bitnear.kernel.hits import expect_offers
from bitnear.kernel.jit import routine, step
from bitnear.kernel.lanes import (
    LANE_BYTES,
    PANEL_LANES,
    PANEL_WORDS,
    load,
    lowest_bit,
    popcount,
    prefetch,
    prefetch_further,
    store,
)
from bitnear.kernel.pointers import Pointer, address_of, record_at
from bitnear.kernel.query import QUERY, Query
from bitnear.kernel.screening import group_of, rows_searched, suspects, worth_screening
from bitnear.kernel.tiles import BLANKS
from bitnear.kernel.visits import TALLY, Visit, allow, open_panel

TEAM = 32  # queries

_LEG = 128  # columns
_WHOLE_ROUTE = 1 << 20  # as a leg
_MORE_PATIENT, _LESS_PATIENT = 16, -3  # eighths of a column


class Takers(NamedTuple):
    """The queries that count a panel."""

    queries: Pointer  # the addresses of their records
    size: int
    length: int  # of their average route


@routine
def sweep_panel(visit: Visit, number: int, takers: Takers, fetch_next: bool) -> None:
    """Offer the takers their hits in a panel. In one of a summary, strike out the panels that they need not count."""
    scratch, panel, tally = visit.scratch, open_panel(visit, number), record_at(visit.scratch.tally, TALLY)
    leg = _LEG if takers.length > 2 * _LEG else _WHOLE_ROUTE
    share = visit.tiling.columns // (takers.size * max(takers.length // leg, 1)) + 1
    stored, copied, rows = visit.tile.columns + number * PANEL_WORDS, False, rows_searched(visit, number)
    tally.fetched = 0 if fetch_next else visit.tiling.columns
    for first in range(0, takers.size if allow(visit, number, scratch.allowed) else 0, TEAM):
        if tally.allowance < 0:
            return
        members, size = takers.queries + first, min(TEAM, takers.size - first)
        team = _set_budgets(members, size, panel)
        tally.skipped += (size - popcount(team)) * rows
        if visit.fold > 1:
            team = _choose_screeners(members, size, team, scratch.wanted + first, number)
        if team and not copied:
            _copy_panel(stored, visit.tile.stride, visit.tiling.columns + BLANKS, scratch.copy)
            copied = True
        team = _count_team(visit, panel, stored, members, team, leg, share)
        while team and tally.allowance >= 0:
            member, team = lowest_bit(team), team & team - 1
            query, counters = record_at(members[member], QUERY), scratch.counters + member * COUNTER_WORDS
            if visit.fold > 1:
                scratch.wanted[first + member] |= suspects(visit, query, number, counters)
            else:
                tally.allowance -= harvest(query, panel, counters)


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
def _choose_screeners(members: Pointer, size: int, team: int, wanted: Pointer, number: int) -> int:
    """Those of the team that will count a panel of the summary. Only the rest of it still want its panels of rows."""
    screeners = 0
    for member in range(size):
        query = record_at(members[member], QUERY)
        worth = worth_screening(query, query.budget)
        screeners |= worth << member
        wanted[member] &= ~group_of(number) | -(team >> member & (not worth))
    return team & screeners


@step
def _count_team(visit: Visit, panel: Panel, stored: Pointer, members: Pointer, team: int, leg: int, share: int) -> int:
    """Returns the members that have rows left. Each count fetches a `share` of the next panel's columns."""
    at = finishers = 0
    while team:
        waiting, team = team, 0
        while waiting:
            member, waiting = lowest_bit(waiting), waiting & waiting - 1
            _fetch_next_panel(visit, stored, share)
            if leg == _LEG and waiting:
                _fetch_leg(record_at(members[lowest_bit(waiting)], QUERY), at)
            query, counters = record_at(members[member], QUERY), visit.scratch.counters + member * COUNTER_WORDS
            if not _count_leg(visit, query, at, leg, counters):
                continue
            if at + leg < query.length:
                team |= 1 << member
                continue
            finishers |= 1 << member
            if visit.fold == 1 and query.radius < np.inf:
                expect_harvest(panel, counters)
                expect_offers(query)
        at += leg
    return finishers


@step
def _count_leg(visit: Visit, query: Query, at: int, leg: int, counters: Pointer) -> bool:
    """Take a visitor through the leg that begins `at` columns into its route, and tell whether any row is still in."""
    scratch, kind = visit.scratch, int(visit.fold > 1)
    route, pause = _route_of(query, query.patience[kind]), min(at + leg, query.length)
    counted = count_misses(address_of(scratch.copy), route, at, pause, load(scratch.allowed), query.budget, counters)
    if counted <= route.unchecked:
        query.patience[kind] = max(query.patience[kind] + _LESS_PATIENT, 0)
    elif counted != STILL_IN or pause == route.length:
        query.patience[kind] += _MORE_PATIENT if route.unchecked < route.length else 0
    return counted == STILL_IN


@step
def _route_of(query: Query, patience: int) -> Route:
    """No row is out before it has had more columns than its budget, and a look that finds one still in costs a wrongly
    guessed branch. So each query learns how much longer to wait: its *patience* settles where one look in six is vain.
    """
    unchecked = query.budget + (patience >> 3) + BLOCK & -BLOCK
    return Route(query.route, query.turn, query.length, min(unchecked, query.length))


@routine
def _copy_panel(stored: Pointer, stride: int, columns: int, copy: Pointer) -> None:
    for column in range(columns):
        store(copy + column * PANEL_WORDS, load(stored + column * stride))


@step
def _fetch_leg(query: Query, at: int) -> None:
    """Start on a leg of its route: the long routes of a batch are too many for the core's cache."""
    for line in range(4 * _LEG // LANE_BYTES + 1):
        prefetch(query.route + 4 * at + line * LANE_BYTES)


@step
def _fetch_next_panel(visit: Visit, stored: Pointer, columns: int) -> None:
    """Start on so many more of its columns, so that it has arrived by the time it is copied."""
    tally = record_at(visit.scratch.tally, TALLY)
    while tally.fetched < visit.tiling.columns and columns:
        columns -= 1
        for lane in range(PANEL_LANES, 2 * PANEL_LANES):
            prefetch_further(address_of(stored + tally.fetched * visit.tile.stride) + lane * LANE_BYTES)
        tally.fetched += 1

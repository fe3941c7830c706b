"""Many queries against the copy of one panel.

The queries go in *teams*. A team gets its budgets, counts, and only then harvests, so that what the harvests need has
time to arrive.
"""

from typing import NamedTuple

import numpy as np

from bitnear.kernel.budget import budget_in_tile
from bitnear.kernel.copying import copy_panel, expect_panel, fetch_some, lead_in_copy
from bitnear.kernel.counting import COUNTER_WORDS, HELD_PLANES, NEVER, STILL_IN, Route, count_misses
from bitnear.kernel.harvest import Panel, expect_harvest, harvest
from bitnear.kernel.hits import expect_offers
from bitnear.kernel.jit import routine, step
from bitnear.kernel.lanes import PANEL_WORDS, load, lowest_bit, popcount, prefetch
from bitnear.kernel.patience import first_look, learn
from bitnear.kernel.pointers import Pointer, address_of, record_at
from bitnear.kernel.query import BOTH, CLEAR, QUERY, Query, first_bits
from bitnear.kernel.screening import group_of, rows_searched, suspects, worth_screening
from bitnear.kernel.squads import SQUAD, STAGES, count_squad
from bitnear.kernel.tiles import BLANKS
from bitnear.kernel.visits import TALLY, Visit, allow, open_panel, wanted_by
from bitnear.packing import ceil_div

TEAM = 32  # queries, in whole squads

_LONG_ROUTE = 128  # columns


class Takers(NamedTuple):
    """The queries that count a panel."""

    queries: Pointer  # the addresses of their records
    size: int
    length: int  # of their average route
    in_squads: bool


@routine
def sweep_panel(visit: Visit, number: int, takers: Takers, fetch_next: bool) -> None:
    """Offer the takers their hits in a panel. In one of a summary, strike out the panels that they need not count."""
    scratch, panel, tally = visit.scratch, open_panel(visit, number), record_at(visit.scratch.tally, TALLY)
    stored, copied, rows = visit.tile.columns + number * PANEL_WORDS, False, rows_searched(visit, number)
    turns = ceil_div(takers.size, SQUAD) * STAGES if takers.in_squads else takers.size
    expect_panel(visit, stored + PANEL_WORDS, visit.tiling.columns if fetch_next else 0, turns)
    lead = lead_in_copy(visit) if takers.length > _LONG_ROUTE else 0
    for first in range(0, takers.size if allow(visit, number, scratch.allowed) else 0, TEAM):
        if tally.allowance < 0:
            return
        members, size = takers.queries + first, min(TEAM, takers.size - first)
        team = _set_budgets(members, size, panel)
        tally.skipped += (size - popcount(team)) * rows
        if visit.fold > 1:
            team = _choose_screeners(visit, number, members, size, team)
        if team and not copied:
            copy_panel(stored, visit.tile.stride, visit.tiling.columns + BLANKS, scratch.copy)
            copied = True
        if takers.in_squads:
            team = _count_squads(visit, panel, members, size, team)
        else:
            team = _count_team(visit, panel, members, team, lead)
        while team and tally.allowance >= 0:
            member, team = lowest_bit(team), team & team - 1
            query, counters = record_at(members[member], QUERY), scratch.counters + member * COUNTER_WORDS
            if visit.fold > 1:
                wanted_by(scratch, members[member])[0] |= suspects(visit, query, number, counters)
            else:
                tally.allowance -= harvest(query, panel, counters)


@step
def _set_budgets(members: Pointer, size: int, panel: Panel) -> int:
    """Give each member its budget for the panel. Returns a bit for each that may find a hit there."""
    team = 0
    for member in range(size):
        query = record_at(members[member], QUERY)
        query.budget = budget_in_tile(query, panel.span)
        team |= (query.budget >= 0) << member
    return team


@step
def _choose_screeners(visit: Visit, number: int, members: Pointer, size: int, team: int) -> int:
    """Those of the team that will count a panel of a summary. Only the rest of it still want its panels of rows."""
    screeners = 0
    for member in range(size):
        query = record_at(members[member], QUERY)
        worth = worth_screening(query, query.budget, visit.fold)
        screeners |= worth << member
        wanted_by(visit.scratch, members[member])[0] &= ~group_of(number, visit.fold) | -(team >> member & (not worth))
    return team & screeners


@step
def _count_team(visit: Visit, panel: Panel, members: Pointer, team: int, lead: int) -> int:
    """Returns the members that have rows left."""
    finishers = 0
    while team:
        member, team = lowest_bit(team), team & team - 1
        query, counters = record_at(members[member], QUERY), visit.scratch.counters + member * COUNTER_WORDS
        fetch_some(visit)
        _expect_turns(members[lowest_bit(team) if team else member], members[member + TEAM])
        if _count_member(visit, query, lead, counters):
            finishers |= 1 << member
            if visit.fold == 1:
                _expect_hits(query, panel, counters)
    return finishers


@step
def _expect_turns(following: int, successor: int) -> None:
    """A large batch outgrows the core's cache: fetch the head of the following route, and a record of the next team."""
    for line in range(3):
        prefetch(record_at(following, QUERY).route + 64 * line)
    prefetch(successor)


@step
def _count_member(visit: Visit, query: Query, lead: int, counters: Pointer) -> bool:
    """Take a query down its route, and tell whether any row is still in."""
    copy, length, unchecked = address_of(visit.scratch.copy), query.length, first_look(visit, query, query.budget)
    rows, budget = load(visit.scratch.allowed), query.budget
    if budget >> HELD_PLANES or query.side == BOTH:
        route = Route(query.route, int(query.turn), unchecked, copy if lead else 0, lead)
        counted = count_misses(copy, route, 0, length, rows, budget, counters)
    else:  # the same, for the compiler to leave out all that a small budget on one side does not need
        route = Route(query.route, 0 if query.side == CLEAR else NEVER, unchecked, 0, 0)
        counted = count_misses(copy, route, 0, length, rows, budget, counters)
    learn(visit, query, unchecked, counted)
    return counted == STILL_IN


@step
def _count_squads(visit: Visit, panel: Panel, members: Pointer, size: int, team: int) -> int:
    """As `_count_team`. A squad is counted whole if any of its members may find a hit."""
    finishers, counters = 0, visit.scratch.counters
    for first in range(0, size, SQUAD):
        if team >> first & first_bits(SQUAD):
            own = counters + first * COUNTER_WORDS
            left = count_squad(visit, members + first, min(SQUAD, size - first), own) << first & team
            finishers |= left
            while left:
                member, left = lowest_bit(left), left & left - 1
                _expect_hits(record_at(members[member], QUERY), panel, counters + member * COUNTER_WORDS)
    return finishers


@step
def _expect_hits(query: Query, panel: Panel, counters: Pointer) -> None:
    if query.radius < np.inf:
        expect_harvest(panel, counters)
        expect_offers(query)

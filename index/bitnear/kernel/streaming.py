"""One query against one tile, where it lies: a few columns at a time, along all the panels that still have a row in.

Memory is the limit here, and it delivers long runs of a few columns faster than short pieces of many.
"""

import numpy as np

from bitnear.kernel.budget import budget_for, least_misses
from bitnear.kernel.counting import BLOCK, COUNTER_WORDS, STILL_IN, Route, count_misses
from bitnear.kernel.harvest import expect_harvest, harvest
from bitnear.kernel.jit import routine, step
from bitnear.kernel.lanes import LANE_BYTES, PANEL_BYTES, PANEL_LANES, PANEL_WORDS, load, lowest_bit, popcount, prefetch
from bitnear.kernel.pointers import address_of, pointer_at, record_at
from bitnear.kernel.query import Query
from bitnear.kernel.routes import plan_route
from bitnear.kernel.screening import group_of, rows_searched, summary_of, suspects, worth_screening
from bitnear.kernel.visits import TALLY, Visit, allow, open_panel, panel_near

_OWN_CACHE = 2 << 20  # bytes of columns, up to which what a query reads of them is likely to be in its core's cache
_SHARED_CACHE = 16 << 20  # and in the cache that the cores share, which keeps up with more columns at a time
_AHEAD = 16 // PANEL_LANES  # panels whose columns are fetched before they are needed
_IN_FLIGHT = 80 // PANEL_LANES  # columns of panels: with fewer on their way, memory idles


@routine
def stream(visit: Visit, query: Query, screened: bool) -> None:
    """Offer the query its hits in the visit's panels, until those pass the allowance."""
    plan_route(query, visit.tiling, visit.tile, 8 * visit.tile.stride, visit.scratch.routes, visit.scratch.starts)
    panels = visit.panels
    if query.found < query.k < visit.tiling.rows:  # a first radius, from where near rows are, spares the others much
        nearest = 1 << panel_near(visit, query.ones)
        _search_panels(visit, query, nearest)
        panels ^= nearest
    if visit.tiling.summarised and not screened:
        panels &= _screen(summary_of(visit, panels), query)
    _search_panels(visit, query, panels)


@step
def _screen(summary: Visit, query: Query) -> int:
    """The panels that their summary does not rule out."""
    scratch, left = summary.scratch, 0
    live = waiting = _set_budgets(summary, query, summary.panels)
    while waiting:
        number, waiting = lowest_bit(waiting), waiting & waiting - 1
        if not worth_screening(query, scratch.budgets[number]):
            live, left = live ^ 1 << number, left | group_of(number)
    live = _count_panels(summary, query, live)
    while live:
        number, live = lowest_bit(live), live & live - 1
        query.budget = scratch.budgets[number]
        left |= suspects(summary, query, number, scratch.counters + number * COUNTER_WORDS)
    return left


@routine
def _search_panels(visit: Visit, query: Query, panels: int) -> None:
    """`panels` has a bit for each."""
    scratch, tally = visit.scratch, record_at(visit.scratch.tally, TALLY)
    live = _count_panels(visit, query, _set_budgets(visit, query, panels))
    waiting = live if query.radius < np.inf else 0
    while waiting:
        number, waiting = lowest_bit(waiting), waiting & waiting - 1
        expect_harvest(open_panel(visit, number), scratch.counters + number * COUNTER_WORDS)
    while live and tally.allowance >= 0:
        number, live = lowest_bit(live), live & live - 1
        query.budget = scratch.budgets[number]
        tally.allowance -= harvest(query, open_panel(visit, number), scratch.counters + number * COUNTER_WORDS)


@routine
def _count_panels(visit: Visit, query: Query, live: int) -> int:
    """Take some panels down the whole route, and return those that have rows left."""
    size, at, ready = visit.tiling.lanes * visit.tiling.columns * LANE_BYTES, 0, 0
    leg = query.length if size <= _OWN_CACHE else 2 * BLOCK if size <= _SHARED_CACHE else BLOCK
    while live and at < query.length:
        if popcount(live) * leg < _IN_FLIGHT and leg < 4 * BLOCK:
            leg, ready = 2 * leg, 0
        else:
            live, ready = _count_leg(visit, query, live, ready, at, leg, size > _OWN_CACHE)
            at += leg
    return live


@step
def _set_budgets(visit: Visit, query: Query, panels: int) -> int:
    """Note each panel's budget and its rows that count. Returns the panels that may hold a hit."""
    scratch, live = visit.scratch, 0
    while panels:
        number, panels = lowest_bit(panels), panels & panels - 1
        panel = open_panel(visit, number)
        budget = scratch.budgets[number] = budget_for(query, query.side, panel.fewest, panel.most)
        if budget < least_misses(query, panel.fewest, panel.most):
            record_at(scratch.tally, TALLY).skipped += rows_searched(visit, number)
        elif allow(visit, number, scratch.counters + number * COUNTER_WORDS):
            live |= 1 << number
    return live


@step
def _count_leg(visit: Visit, query: Query, waiting: int, ready: int, at: int, leg: int, fetch: bool) -> tuple[int, int]:
    """Take some panels through the leg that begins `at` columns into the route.

    Meanwhile the columns of the next few are on their way: in this leg, and then in the following. For the `ready`
    panels they are so already. Returns the panels that are still live, and those that are ready for the next leg.
    """
    scratch, pause = visit.scratch, min(at + leg, query.length)
    live = fetched = 0
    unfetched = waiting & ~ready if fetch else 0
    for _ in range(_AHEAD - popcount(ready)):
        unfetched = _fetch(visit, query, unfetched, at, pause)
    while waiting:
        if unfetched:
            unfetched = _fetch(visit, query, unfetched, at, pause)
        elif fetch:
            fetched = live ^ _fetch(visit, query, live & ~fetched, pause, min(pause + leg, query.length))
        number, waiting = lowest_bit(waiting), waiting & waiting - 1
        budget, counters = scratch.budgets[number], scratch.counters + number * COUNTER_WORDS
        route = Route(query.route, query.turn, query.length, min(budget + BLOCK & -BLOCK, query.length), 0)
        columns = address_of(visit.tile.columns + number * PANEL_WORDS)
        live |= (count_misses(columns, route, at, pause, load(counters), budget, counters) == STILL_IN) << number
    return live, fetched


@step
def _fetch(visit: Visit, query: Query, panels: int, start: int, end: int) -> int:
    """Start fetching these columns of the route for the first of some panels, and return the other panels."""
    if panels:
        columns = address_of(visit.tile.columns) + lowest_bit(panels) * PANEL_BYTES
        for i in range(start, end):
            for lane in range(PANEL_LANES):
                prefetch(columns + pointer_at(query.route, np.uint32)[i] + lane * LANE_BYTES)
    return panels & panels - 1

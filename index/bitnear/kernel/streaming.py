"""One query against one tile, where it lies: a few columns at a time, along all the panels that still have a row in.

Memory is the limit here, and it delivers long runs of a few columns faster than short pieces of many.
"""

import numpy as np

from bitnear.kernel.budget import budget_in_tile
from bitnear.kernel.counting import BLOCK, COUNTER_WORDS, STILL_IN, Route, count_misses, fetch_block
from bitnear.kernel.jit import routine, step
from bitnear.kernel.lanes import AVX512, LANE_BYTES, PANEL_BYTES, PANEL_LANES, load, lowest_bit, popcount
from bitnear.kernel.patience import first_look, learn
from bitnear.kernel.pointers import address_of, pointer_at, record_at
from bitnear.kernel.query import Query
from bitnear.kernel.routes import plan_route
from bitnear.kernel.screening import group_of, rows_searched, summary_of, suspects, worth_screening
from bitnear.kernel.skimming import harvest_panels
from bitnear.kernel.tiles import FOLD
from bitnear.kernel.visits import TALLY, Visit, allow, open_panel, panel_near

_OWN_CACHE = 2 << 20  # bytes of columns, up to which what a query reads of them is likely to be in its core's cache
_SHARED_CACHE = 16 << 20  # and in the cache that the cores share, which keeps up with more columns at a time
_AHEAD = 8 if AVX512 else 3  # panels that are fetched before they are needed; older CPUs have fewer misses under way
_IN_FLIGHT = 80 // PANEL_LANES  # columns of panels: with fewer on their way, memory idles


@routine
def stream(visit: Visit, query: Query, screened: bool) -> None:
    """Offer the query its hits in the visit's panels, until those pass the allowance."""
    plan_route(query, visit.tiling, visit.tile, 8 * visit.tile.stride, visit.scratch.routes, visit.scratch.starts)
    panels = visit.panels
    if query.found < query.k < visit.tiling.rows:  # a first radius, from where near rows are, spares the others much
        nearest = 1 << panel_near(visit, query.height)
        _search_panels(visit, query, nearest)
        panels ^= nearest
    if visit.tiling.summaries and not screened:  # a coarse summary's columns are too short to be worth the wait
        panels &= _screen(summary_of(visit, panels, FOLD), query)
    _search_panels(visit, query, panels)


@step
def _screen(summary: Visit, query: Query) -> int:
    """The panels that their summary does not rule out."""
    scratch, left = summary.scratch, 0
    live = waiting = _set_budgets(summary, query, summary.panels)
    while waiting:
        number, waiting = lowest_bit(waiting), waiting & waiting - 1
        if not worth_screening(query, scratch.budgets[number], FOLD):
            live, left = live ^ 1 << number, left | group_of(number, FOLD)
    live = _count_panels(summary, query, live)
    while live:
        number, live = lowest_bit(live), live & live - 1
        query.budget = scratch.budgets[number]
        left |= suspects(summary, query, number, scratch.counters + number * COUNTER_WORDS)
    return left


@routine
def _search_panels(visit: Visit, query: Query, panels: int) -> None:
    """`panels` has a bit for each."""
    harvest_panels(visit, query, _count_panels(visit, query, _set_budgets(visit, query, panels)))


@routine
def _count_panels(visit: Visit, query: Query, live: int) -> int:
    """Take some panels down the whole route, and return those that have rows left."""
    size, at, ready = visit.tiling.lanes * visit.tiling.columns * LANE_BYTES, 0, 0
    leg = query.length if size <= _OWN_CACHE else 2 * BLOCK if size <= _SHARED_CACHE else 2 * BLOCK // PANEL_LANES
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
        budget = scratch.budgets[number] = budget_in_tile(query, panel.span)
        if budget < 0:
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
    for _ in range(min(_AHEAD - popcount(ready), popcount(unfetched))):
        for block in range(at, pause, BLOCK):
            fetch_block(_first_of(visit, unfetched), pointer_at(query.route + 4 * block, np.int64))
        unfetched &= unfetched - 1
    while waiting:
        coming = lead = 0
        if unfetched:
            coming, unfetched = _first_of(visit, unfetched), unfetched & unfetched - 1
        elif fetch and live != fetched and pause < query.length:
            coming, lead = _first_of(visit, live ^ fetched), leg
            fetched |= 1 << lowest_bit(live ^ fetched)
        number, columns, waiting = lowest_bit(waiting), _first_of(visit, waiting), waiting & waiting - 1
        budget, counters = scratch.budgets[number], scratch.counters + number * COUNTER_WORDS
        unchecked = pause if fetch else first_look(visit, query, budget)  # columns that have come cost little
        route = Route(query.route, int(query.turn), unchecked, coming, lead)
        counted = count_misses(columns, route, at, pause, load(counters), budget, counters)
        live |= (counted == STILL_IN) << number
        if not fetch:
            learn(visit, query, unchecked, counted)
    return live, fetched


@step
def _first_of(visit: Visit, panels: int) -> int:
    """The address of the first of some panels."""
    address: int = address_of(visit.tile.columns) + lowest_bit(panels) * PANEL_BYTES
    return address

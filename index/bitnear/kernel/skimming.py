"""The harvest of a stream, which has counted many panels before it takes a hit from any.

Rows that are offered as they lie admit about k · ln(rows / k) hits, most of which are dropped later. So where far more
than k rows are left, those with the most budget to spare are *skimmed* off first, and their radius puts most of the
rest out. Which rows those are changes no answer, so a sample of the panels decides it.
"""

import numpy as np

from bitnear.kernel.counting import ASIDE, COUNTER_WORDS
from bitnear.kernel.harvest import expect_harvest, harvest, having, still_within, tighten
from bitnear.kernel.jit import routine, step
from bitnear.kernel.lanes import Plane, any_row, bit_length, count_rows, load, lowest_bit, popcount, store
from bitnear.kernel.pointers import record_at
from bitnear.kernel.query import Query
from bitnear.kernel.ranking import FEW
from bitnear.kernel.visits import TALLY, Scratch, Visit, open_panel

_SAMPLE = 8  # panels, at most
_SURPLUS = 64  # rows beyond 2k, up to which offering them all is quicker
_SAVED = 40  # columns of a lane that a query can stream in the time that skimming saves it for each of its k
_LEAST_LANES = 32  # of a tile in which it saves that


@step
def worth_skimming(visit: Visit, query: Query, width: int) -> bool:
    """Whether a query that reads so many columns gains by streaming a tile, although it could sweep it with others."""
    first: bool = query.radius == np.inf and FEW < query.k < visit.tiling.rows
    return first and visit.tile.lanes >= _LEAST_LANES and width * visit.tile.lanes <= _SAVED * query.k


@step
def harvest_panels(visit: Visit, query: Query, live: int) -> None:
    """Offer the query the rows that are left in some panels, until those pass the allowance."""
    least = _cutoff(visit.scratch, live, query.k) if live & live - 1 and query.k < visit.tiling.rows else 0
    if least:
        _harvest_each(visit, query, _set_aside(visit.scratch, live, least))
        tighten(query)
        live = _take_back(visit, query, live)
    if live:
        _harvest_each(visit, query, live)


@step
def _cutoff(scratch: Scratch, panels: int, k: int) -> int:
    """The greatest counter that somewhat more than k rows seem to reach; or 0, if the rows are too few to skim."""
    every = 1 + popcount(panels) // _SAMPLE
    sample, wanted = _every(panels, every), (k + (k >> 2)) // every + 1
    if every * _count_reaching(scratch, sample, 0) <= 2 * k + _SURPLUS:
        return 0
    least, leap, beyond = 0, 4, 1 << 30
    while least + 1 < beyond:
        probe = min(least + leap, least + beyond >> 1)
        if _count_reaching(scratch, sample, probe) >= wanted:
            least, leap = probe, 2 * leap
        else:
            beyond = probe
    return least


@step
def _every(panels: int, n: int) -> int:
    """The middle one of each n of these panels."""
    chosen = place = 0
    while panels:
        chosen |= (place == n >> 1) << lowest_bit(panels)
        panels, place = panels & panels - 1, place + 1 if place + 1 < n else 0
    return chosen


@routine
def _count_reaching(scratch: Scratch, panels: int, least: int) -> int:
    count = 0
    while panels:
        number, panels = lowest_bit(panels), panels & panels - 1
        count += count_rows(_reaching(scratch, number, least))
    return count


@step
def _reaching(scratch: Scratch, number: int, least: int) -> Plane:
    """The rows that are left in a panel, and whose counters are at least this."""
    counters = scratch.counters + number * COUNTER_WORDS
    return load(counters) & having(counters, bit_length(scratch.budgets[number]) if least else 0, least)


@step
def _set_aside(scratch: Scratch, panels: int, least: int) -> int:
    """Leave only the rows that reach a counter, and return the panels that have any."""
    live = 0
    while panels:
        number, panels = lowest_bit(panels), panels & panels - 1
        counters, best = scratch.counters + number * COUNTER_WORDS, _reaching(scratch, number, least)
        store(counters + ASIDE, load(counters) ^ best)
        store(counters, best)
        live |= any_row(best) << number
    return live


@step
def _take_back(visit: Visit, query: Query, panels: int) -> int:
    """Leave those of the other rows that the radius has not put out, and return the panels that have any."""
    live = 0
    while panels:
        number, panels = lowest_bit(panels), panels & panels - 1
        query.budget, counters = visit.scratch.budgets[number], visit.scratch.counters + number * COUNTER_WORDS
        rows = still_within(query, open_panel(visit, number), counters, load(counters + ASIDE))
        store(counters, rows)
        live |= any_row(rows) << number
    return live


@routine
def _harvest_each(visit: Visit, query: Query, live: int) -> None:
    scratch, tally = visit.scratch, record_at(visit.scratch.tally, TALLY)
    waiting = live if query.radius < np.inf or live & live - 1 else 0
    while waiting:
        number, waiting = lowest_bit(waiting), waiting & waiting - 1
        expect_harvest(open_panel(visit, number), scratch.counters + number * COUNTER_WORDS)
    while live and tally.allowance >= 0:
        number, live = lowest_bit(live), live & live - 1
        query.budget = scratch.budgets[number]
        tally.allowance -= harvest(query, open_panel(visit, number), scratch.counters + number * COUNTER_WORDS)

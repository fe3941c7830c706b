"""Screening a tile of sparse rows by its summaries, which are a quarter and a sixteenth of its size.

A bit of a summary stands for several rows, and has every set bit that any of them has. So on the set side it misses no
more than they do: if it overspends the largest of their budgets, they are all out. It is counted like any other row.
"""

from bitnear.kernel.budget import budget_for
from bitnear.kernel.harvest import still_within
from bitnear.kernel.jit import step
from bitnear.kernel.lanes import LANE_ROWS, PANEL_LANES, PANEL_WORDS, load, lowest_bit, occupied_words
from bitnear.kernel.pointers import Pointer
from bitnear.kernel.query import SET, Query, first_bits
from bitnear.kernel.tiles import COARSE_FOLD, FOLD, Tile
from bitnear.kernel.visits import Visit, open_panel

_PART_WORDS = PANEL_WORDS // FOLD  # of a summary's plane, for each panel of what it summarises


@step
def summary_of(visit: Visit, panels: int, fold: int) -> Visit:
    """The visit to those panels of a summary that stand for any of these."""
    tile, groups, left = visit.tile, 0, panels
    while left:
        group = lowest_bit(left) >> lowest_bit(fold)
        groups, left = groups | 1 << group, left & ~group_of(group, fold)
    columns = tile.summary if fold == FOLD else tile.coarse
    summary = Tile(tile.number, tile.first_lane, tile.lanes, tile.origin, columns, columns, columns, tile.stride)
    return Visit(visit.tiling, summary, groups, visit.mask, visit.scratch, fold, panels)


@step
def group_of(number: int, fold: int) -> int:
    """A bit for each of the panels of rows that a panel with this fold stands for."""
    return (1 << fold) - 1 << fold * number


@step
def rows_searched(visit: Visit, number: int) -> int:
    """How many of the visit's rows a panel stands for."""
    rows, panels = 0, visit.covered & group_of(number, visit.fold)
    while panels:
        lane, panels = visit.tile.first_lane + lowest_bit(panels) * PANEL_LANES, panels & panels - 1
        rows += min(visit.tiling.rows - lane * LANE_ROWS, PANEL_LANES * LANE_ROWS)
    return rows


@step
def worth_screening(query: Query, budget: int, fold: int) -> bool:
    """A summary seldom overspends a budget of more than half the query's bits, or a coarse one of a third."""
    worth: bool = (query.side == SET) & (budget * (2 if fold == FOLD else 3) <= query.ones)
    return worth


@step
def foresee_screening(query: Query, typical: int) -> bool:
    """Give the query its budget at a tile's typical popcount, and tell whether the summary is worth counting there."""
    ones = min(max(typical, query.fewest), query.most)
    query.budget = budget_for(query, SET, ones, ones)
    return worth_screening(query, query.budget, FOLD)


@step
def is_tight(query: Query) -> bool:
    """After `foresee_screening`: whether the coarse summary is worth counting even where the budget is larger."""
    return worth_screening(query, query.budget + query.budget // 3, COARSE_FOLD)


@step
def suspects(summary: Visit, query: Query, number: int, counters: Pointer) -> int:
    """The panels of rows that may still hold a hit, by the counters of this panel of a summary."""
    finer = Visit(summary.tiling, summary.tile, 0, summary.mask, summary.scratch, summary.fold // FOLD, 0)
    occupied, left = occupied_words(load(counters)), 0
    while occupied:
        part = lowest_bit(occupied) // _PART_WORDS
        words, panel = first_bits(_PART_WORDS) << part * _PART_WORDS, FOLD * number + part
        panels = summary.covered & group_of(panel, finer.fold)
        if panels:
            rows = still_within(query, open_panel(finer, panel), counters, load(counters))
            left |= panels if occupied_words(rows) & words else 0
        occupied &= ~words
    return left

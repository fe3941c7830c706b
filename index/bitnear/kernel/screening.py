"""Screening a tile of sparse rows by its summary, which is a quarter of its size.

A bit of the summary stands for FOLD rows, and has every set bit that any of them has. So on the set side it misses no
more than they do: if it overspends the largest of their budgets, they are all out. It is counted like any other row.
"""

from bitnear.kernel.harvest import still_within
from bitnear.kernel.jit import step
from bitnear.kernel.lanes import LANE_ROWS, PANEL_LANES, PANEL_WORDS, load, lowest_bit, occupied_words
from bitnear.kernel.pointers import Pointer
from bitnear.kernel.query import SET, Query, first_bits
from bitnear.kernel.tiles import FOLD, Tile
from bitnear.kernel.visits import Visit, open_panel, with_panels

_PART_WORDS = PANEL_WORDS // FOLD  # of a summary's plane, for each panel of rows


@step
def summary_of(visit: Visit, panels: int) -> Visit:
    """The visit to those panels of the summary that stand for any of these."""
    tile, groups, left = visit.tile, 0, panels
    while left:
        group = lowest_bit(left) // FOLD
        groups, left = groups | 1 << group, left & ~group_of(group)
    summary = Tile(tile.number, tile.first_lane, tile.lanes, tile.summary, tile.summary, tile.stride)
    return Visit(visit.tiling, summary, groups, visit.mask, visit.scratch, FOLD, panels)


@step
def group_of(number: int) -> int:
    """A bit for each of the panels that one of the summary's stands for."""
    return first_bits(FOLD) << FOLD * number


@step
def rows_searched(visit: Visit, number: int) -> int:
    """How many of the visit's rows a panel stands for."""
    rows, panels = 0, visit.covered & (group_of(number) if visit.fold > 1 else 1 << number)
    while panels:
        lane, panels = visit.tile.first_lane + lowest_bit(panels) * PANEL_LANES, panels & panels - 1
        rows += min(visit.tiling.rows - lane * LANE_ROWS, PANEL_LANES * LANE_ROWS)
    return rows


@step
def worth_screening(query: Query, budget: int) -> bool:
    """A summary seldom overspends a budget of more than half the query's bits."""
    worth: bool = (query.side == SET) & (2 * budget <= query.ones)
    return worth


@step
def suspects(summary: Visit, query: Query, number: int, counters: Pointer) -> int:
    """The panels of rows that may still hold a hit, by the counters of this panel of their summary."""
    visit = with_panels(summary, 0)
    occupied, left = occupied_words(load(counters)), 0
    while occupied:
        part = lowest_bit(occupied) // _PART_WORDS
        words, panel = first_bits(_PART_WORDS) << part * _PART_WORDS, FOLD * number + part
        if summary.covered >> panel & 1:
            rows = still_within(query, open_panel(visit, panel), counters, load(counters))
            left |= (occupied_words(rows) & words != 0) << panel
        occupied &= ~words
    return left

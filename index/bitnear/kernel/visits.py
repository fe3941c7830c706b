"""A visit of some queries to one tile: what both ways of reading it, `streaming` and `sweeping`, work with."""

from typing import NamedTuple

import numpy as np

from bitnear.kernel.harvest import Panel
from bitnear.kernel.jit import step
from bitnear.kernel.lanes import (
    LANE_ROWS,
    LANE_WORDS,
    PANEL_LANES,
    PANEL_ROWS,
    PANEL_WORDS,
    any_row,
    bit_plane,
    load,
    lowest_bit,
    store,
)
from bitnear.kernel.pointers import Pointer, pointer_at
from bitnear.kernel.query import QUERY_BYTES, first_bits
from bitnear.kernel.tiles import Tile, Tiling, span_of
from bitnear.packing import ceil_div

TALLY = np.dtype(
    [
        ("allowance", np.int64),  # how many more hits the traversal may collect
        ("skipped", np.int64),  # the rows that queries had no need to count
        ("next_column", np.int64),  # the address of the first that is not yet on its way, of a sweep's next panel
        ("unfetched", np.int64),  # how many are not
        ("share", np.int64),  # how many are fetched at a time
    ]
)


class Scratch(NamedTuple):
    """The working memory of a visit."""

    tally: int  # its address
    visitors: Pointer  # the addresses of their records, and room for two more such lists
    records: int  # the address of the first query's
    wanted: Pointer  # for each query, a bit for each panel that it has to count in a sweep
    routes: Pointer
    starts: Pointer  # one for each grade, or for each word of a query
    counters: Pointer  # COUNTER_WORDS for each panel of a stream, or for each member of a sweep's team
    budgets: Pointer  # one for each panel of a stream
    running: Pointer  # COUNTER_WORDS for the running count of a squad
    allowed: Pointer  # a plane: the rows of a sweep's panel that count
    copy: Pointer  # of that panel


class Visit(NamedTuple):
    tiling: Tiling
    tile: Tile
    panels: int  # a bit for each of the tile's panels that is searched
    mask: int  # the address of the tiling's, or 0
    scratch: Scratch
    fold: int  # the rows that a bit stands for: 1, or more in a visit to one of the tile's summaries
    covered: int  # the panels of rows that are searched: in any other visit, its `panels`


@step
def wanted_by(scratch: Scratch, address: int) -> Pointer:
    """The word of `wanted` for the query whose record lies there."""
    return scratch.wanted + np.uint64(address - scratch.records) // np.uint64(QUERY_BYTES)


@step
def panels_from(tile: Tile, lane: int) -> int:
    """A bit for each of the tile's panels from this lane of the tiling on."""
    return first_bits(ceil_div(tile.lanes, PANEL_LANES)) & ~first_bits((lane - tile.first_lane) // PANEL_LANES)


@step
def with_panels(visit: Visit, panels: int) -> Visit:
    """A visit to these panels of the same tile's rows."""
    return Visit(visit.tiling, visit.tile, panels, visit.mask, visit.scratch, 1, panels)


@step
def open_panel(visit: Visit, number: int) -> Panel:
    tiling, lanes = visit.tiling, visit.fold * PANEL_LANES
    lane = visit.tile.first_lane + number * lanes
    end, slot = min(lane + lanes, visit.tile.first_lane + visit.tile.lanes), lane * LANE_ROWS
    return Panel(tiling.at.heights + slot, tiling.at.keys + slot, span_of(tiling, lane, end), not tiling.summaries)


@step
def panel_near(visit: Visit, height: int) -> int:
    """The first of the visit's panels that reaches this height, or else the last."""
    panels = visit.panels
    while panels & panels - 1 and open_panel(visit, lowest_bit(panels)).span.highest < height:
        panels &= panels - 1
    number: int = lowest_bit(panels)
    return number


@step
def allow(visit: Visit, number: int, plane: Pointer) -> bool:
    """Write the rows of a panel that exist and that the mask allows, and tell whether there are any."""
    tiling, lane = visit.tiling, visit.tile.first_lane + number * visit.fold * PANEL_LANES
    rows = tiling.rows - lane * LANE_ROWS
    store(plane, bit_plane(1, 0))
    if visit.fold > 1:  # all of a summary counts, unless the mask allows none of its rows
        allowed = int(not visit.mask)
        for word in range(min(tiling.lanes - lane, visit.fold * PANEL_LANES) * LANE_WORDS if visit.mask else 0):
            allowed |= pointer_at(visit.mask, np.int64)[lane * LANE_WORDS + word]
        return allowed != 0
    if rows < PANEL_ROWS:
        for word in range(PANEL_WORDS):
            plane[word] = first_bits(rows - 64 * word)
    if not visit.mask:
        return True
    for word in range(min(tiling.lanes - lane, PANEL_LANES) * LANE_WORDS):
        plane[word] &= pointer_at(visit.mask, np.int64)[lane * LANE_WORDS + word]
    some: bool = any_row(load(plane))
    return some

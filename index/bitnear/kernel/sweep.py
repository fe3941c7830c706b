"""Some queries against one tile, a panel at a time, so that each panel comes from memory once and serves them all."""

from typing import NamedTuple

import numpy as np

from bitnear.kernel.budget import budget_for, least_misses
from bitnear.kernel.counting import BLOCK, Route, count_misses
from bitnear.kernel.harvest import Panel, harvest
from bitnear.kernel.jit import routine, step
from bitnear.kernel.lanes import LANE_ROWS, LANE_WORDS, PANEL_LANES, PANEL_ROWS, PANEL_WORDS, any_row, load, store
from bitnear.kernel.pointers import Pointer, address_of, pointer_at, record_at
from bitnear.kernel.query import BOTH, CLEAR, QUERY, SET, Query, columns_of, first_bits
from bitnear.kernel.tiles import BLANKS, Tile, Tiling, span

GRADES = 32  # of density, by which columns are ordered
LEAST_CONTRAST = 32  # of a tile whose columns are worth ordering, and which is worth visiting first

_STRAGGLING = 4  # a panel's last row goes out about this many misses later than its average row
_ORDERED_LANES = 8  # fewer are counted sooner than their columns are ordered
_COPIED_READS = 8  # of each column, from which on a panel is worth copying
_CACHED_BYTES = 1 << 19  # of columns, up to which a tiling is likely to be in the core's own cache


class Bench(NamedTuple):
    """The working memory of a sweep."""

    visitors: Pointer  # the addresses of its queries
    routes: Pointer
    grades: Pointer
    allowed: Pointer  # a plane: the panel's rows that count
    counters: Pointer
    copy: Pointer  # of the panel, with its columns side by side


@routine
def sweep(
    tiling: Tiling, tile: Tile, first_lane: int, mask: int, bench: Bench, visitors: int, allowance: int
) -> tuple[int, int]:
    """Offer the visitors their hits in the tile's lanes from `first_lane` on, until those pass the allowance.

    `mask` is the address of the tiling's, or 0. Returns how many rows were not counted, and what is left of the allowance.
    """
    reads = ones = 0
    for i in range(visitors):
        query = record_at(bench.visitors[i], QUERY)
        query.side = _cheaper_side(query, tiling.at.typical[tile.number])
        reads += query.widths[SET] + query.widths[CLEAR] if query.side == BOTH else query.widths[query.side]
        ones += query.ones
    copied = reads >= _COPIED_READS * tiling.columns
    routes = bench.routes
    for i in range(visitors):
        query = record_at(bench.visitors[i], QUERY)
        _plan_route(query, tiling, tile, PANEL_WORDS if copied else tile.stride, routes, bench.grades)
        routes += query.length

    # Rows with the visitors' own popcounts are the likeliest to be near, so the round of the tile begins there.
    end_lane, spared = tile.first_lane + tile.lanes, 0
    lane = first_lane
    while lane + PANEL_LANES < end_lane and span(tiling, lane, lane + PANEL_LANES)[1] * visitors < ones:
        lane += PANEL_LANES
    fetch = not copied and tiling.lanes * tiling.columns * 8 * LANE_WORDS > _CACHED_BYTES
    for _ in range(first_lane, end_lane, PANEL_LANES):
        if _allow(tiling, lane, mask, bench.allowed):
            skipped, allowance = _visit_panel(tiling, tile, lane, bench, visitors, allowance, copied, fetch)
            spared += skipped * min(PANEL_ROWS, tiling.rows - lane * LANE_ROWS)
            if allowance < 0:
                break
        lane = lane + PANEL_LANES if lane + PANEL_LANES < end_lane else first_lane
    return spared, allowance


@step
def _visit_panel(
    tiling: Tiling, tile: Tile, lane: int, bench: Bench, visitors: int, allowance: int, copied: bool, fetch: bool
) -> tuple[int, int]:
    """Returns how many of the visitors had no need to count, and what is left of the allowance."""
    fewest, most = span(tiling, lane, min(lane + PANEL_LANES, tiling.lanes))
    panel = Panel(tiling.at.ones + lane * LANE_ROWS, tiling.at.keys + lane * LANE_ROWS, fewest, most)
    stored = tile.columns + (lane - tile.first_lane) * LANE_WORDS
    columns, to_copy, skipped = address_of(bench.copy if copied else stored), copied, 0
    for i in range(visitors):
        query = record_at(bench.visitors[i], QUERY)
        budget = budget_for(query, query.side, fewest, most)
        if budget < least_misses(query, fewest, most):
            skipped += 1
            continue
        if to_copy:
            _copy_panel(stored, tile.stride, tiling.columns + BLANKS, bench.copy)
            to_copy = False
        route = Route(query.route, query.turn, query.length)
        if count_misses(columns, route, load(bench.allowed), budget, bench.counters, fetch):
            allowance += min(query.found, query.k)
            harvest(query, panel, bench.counters, budget)
            allowance -= min(query.found, query.k)
            if allowance < 0:
                break
    return skipped, allowance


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


@routine
def _copy_panel(stored: Pointer, stride: int, columns: int, copy: Pointer) -> None:
    """Side by side, columns share few pages and no cache sets."""
    for column in range(columns):
        store(copy + column * PANEL_WORDS, load(stored + column * stride))


@step
def _cheaper_side(query: Query, ones: int) -> int:
    """The side on which rows of about this popcount will overspend after fewer columns.

    A row misses a set bit about as often as its own bits are clear, and a clear bit as often as they are set.
    """
    if not query.two_sided or query.radius == np.inf:
        usual: int = query.usual_side
        return usual
    ones = min(max(ones, query.fewest), query.most)
    on_set = budget_for(query, SET, ones, ones)
    on_clear = on_set + ones - query.ones
    return CLEAR if (on_clear + _STRAGGLING) * (query.bits - ones) < (on_set + _STRAGGLING) * ones else SET


@routine
def _plan_route(query: Query, tiling: Tiling, tile: Tile, stride: int, offsets: Pointer, grades: Pointer) -> None:
    """Write the query's route for columns that are `stride` words apart. Blanks that no row misses fill its blocks."""
    ordered = tile.lanes >= _ORDERED_LANES and tiling.at.contrast[tile.number] >= LEAST_CONTRAST
    query.route, length = address_of(offsets), 0
    for side in range(2):
        query.turn = length
        if query.side == side or query.side == BOTH:
            columns, width = columns_of(query, side)
            if ordered:
                _order_by_misses(columns, width, side, tiling, tile, 8 * stride, offsets + length, grades)
            else:
                for i in range(width):
                    offsets[length + i] = columns[i] * 8 * stride
            length += width
            while length % BLOCK:
                offsets[length] = (tiling.columns + (side == SET)) * 8 * stride
                length += 1
    query.length = length


@step
def _order_by_misses(
    columns: Pointer, width: int, side: int, tiling: Tiling, tile: Tile, size: int, offsets: Pointer, starts: Pointer
) -> None:
    """Put the columns in which most of the tile's rows miss first: a counting sort on their densities."""
    density, flip = tiling.at.density + tile.number, 0xFF if side == CLEAR else 0
    for grade in range(GRADES):
        starts[grade] = 0
    for i in range(width):
        starts[(density[columns[i] * tiling.tiles] ^ flip) * GRADES >> 8] += 1
    total = 0
    for grade in range(GRADES):
        starts[grade], total = total, total + starts[grade]
    for i in range(width):
        grade = (density[columns[i] * tiling.tiles] ^ flip) * GRADES >> 8
        offsets[starts[grade]] = columns[i] * size
        starts[grade] += 1

"""The order in which a traversal's queries visit the tiles, and the memory that they work in.

A lone query visits the tiles nearest first, which shrinks its radius soonest. A batch goes through them twice: each
query joins the first round at its nearest tiles, and the second at all the others.
"""

from typing import NamedTuple

import numpy as np

from bitnear.kernel.budget import MEMO_BYTES, MEMOS, draw_line, narrow_window, reach_of
from bitnear.kernel.counting import BLOCK, COUNTER_WORDS
from bitnear.kernel.grouping import hamming
from bitnear.kernel.jit import routine, step
from bitnear.kernel.lanes import LANE_ROWS, PANEL_LANES, PANEL_WORDS
from bitnear.kernel.pointers import Pointer, address_of, pointer_at, record_at
from bitnear.kernel.query import BOTH, NO_KEY, QUERY, QUERY_BYTES, Query
from bitnear.kernel.ranking import key_of, put
from bitnear.kernel.routes import LEAST_CONTRAST, choose_side, expect_visit, order_columns
from bitnear.kernel.screening import foresee_screening
from bitnear.kernel.skimming import worth_skimming
from bitnear.kernel.squads import worth_squads
from bitnear.kernel.streaming import stream
from bitnear.kernel.survey import bound_tiles, rank_tiles
from bitnear.kernel.sweeping import sweep, worth_sweeping
from bitnear.kernel.teams import TEAM
from bitnear.kernel.tiles import BLANKS, GRADES, Tile, Tiling, open_tile
from bitnear.kernel.visits import TALLY, Scratch, Visit, panels_from
from bitnear.packing import ceil_div

_FIRST_ROUND, _SECOND_ROUND = range(2)
_FEW_TILES, _STREAMING_BATCH, _SMALL_BATCH = 8, 5, 64
_LINE = 64  # bytes


class Stripe(NamedTuple):
    """One thread's share of the tiles, when several search for the same queries."""

    number: int
    among: int
    radii: int  # the address of a radius for each query, which the threads pass to each other; or 0


class Needs(NamedTuple):
    """What the size of a workspace depends on."""

    queries: int
    bits: int
    listed: int  # columns, for all the queries together
    tiles: int  # in the tiling that has most
    tile_lanes: int
    curved: bool


class Workspace(NamedTuple):
    """The working memory of one traversal, carved from a single allocation."""

    queries: int
    records: int  # their address
    memos: Pointer  # [memo, query], so that the queries find those for one popcount side by side
    words: Pointer  # [query, word]
    apart: Pointer  # [query, tile]
    rounds: Pointer  # [query, tile]
    sums: Pointer  # [tile]
    nearest: Pointer  # an entry of `ranking` for each tile
    columns: Pointer  # the queries' lists, end to end
    scratch: Scratch
    end: int


@routine
def carve(address: int, needs: Needs) -> Workspace:
    """Lay a workspace out from an address. Laid out from 0, its `end` tells how many bytes to allocate."""
    count, bits, listed, tiles, tile_lanes, curved = needs
    words, panels = (bits + 63) >> 6, ceil_div(tile_lanes, PANEL_LANES)
    records = _aligned(address)
    at = records + count * QUERY_BYTES
    memos, at = _take(at, curved * count * MEMOS * MEMO_BYTES // 8, np.int64)
    own_words, at = _take(at, count * 2 * words, np.int64)
    apart, at = _take(at, count * tiles, np.int32)
    rounds, at = _take(at, count * tiles, np.uint8)
    sums, at = _take(at, tiles, np.int32)
    nearest, at = _take(at, 2 * tiles, np.int64)
    visitors, at = _take(at, 3 * count + TEAM, np.int64)  # a team more, to read ahead
    wanted, at = _take(at, count, np.int64)
    tally, at = _take(at, _LINE, np.uint8)
    starts, at = _take(at, max(GRADES, words), np.int64)
    allowed, at = _take(at, PANEL_WORDS, np.int64)
    counters, at = _take(at, max(min(count, TEAM), panels) * COUNTER_WORDS, np.int64)
    running, at = _take(at, COUNTER_WORDS, np.int64)
    budgets, at = _take(at, panels, np.int64)
    copy, at = _take(at, (64 * words + BLANKS) * PANEL_WORDS if count > 1 else 0, np.int64)
    columns, at = _take(at, listed, np.uint16)
    spare = 64 * words + 4 * BLOCK  # to sort a route in, and to read ahead
    routes, at = _take(at, listed + count * 2 * BLOCK + spare, np.uint32)
    scratch = Scratch(
        address_of(tally), visitors, records, wanted, routes, starts, counters, budgets, running, allowed, copy
    )
    return Workspace(count, records, memos, own_words, apart, rounds, sums, nearest, columns, scratch, at + _LINE)


@step
def _take(address: int, items: int, kind: type) -> tuple[Pointer, int]:
    """A pointer to some items at an address, and the next free address."""
    pointer = pointer_at(address, kind)
    return pointer, _aligned(address_of(pointer + items))


@step
def _aligned(address: int) -> int:
    return ceil_div(address, _LINE) * _LINE


@step
def search_tiling(space: Workspace, tiling: Tiling, mask: int, first_lane: int, prune: bool, stripe: Stripe) -> None:
    """Offer every query its hits in the lanes from `first_lane` on, until they pass the allowance."""
    tally = record_at(space.scratch.tally, TALLY)
    contrast = 0
    for number in range(tiling.tiles):
        contrast = max(contrast, tiling.at.contrast[number])
    for q in range(space.queries):
        _survey(space, tiling, q, prune, tiling.tiles > 1 and contrast >= LEAST_CONTRAST)
    for this_round in range(2):
        for place in range(tiling.tiles):
            tile = open_tile(tiling, key_of(space.nearest, place) if space.queries == 1 else place)
            first = max(first_lane, tile.first_lane)
            rows = min((tile.first_lane + tile.lanes) * LANE_ROWS, tiling.rows) - first * LANE_ROWS
            ours = stripe.among == 1 or tile.number % stripe.among == stripe.number
            if ours and rows > 0 and tally.allowance >= 0:
                visitors, turned_away = _admit(space, tiling, tile, this_round, stripe)
                tally.skipped += turned_away * rows
                if visitors and space.queries == 1 and place + 1 < tiling.tiles:
                    expect_visit(tiling, open_tile(tiling, key_of(space.nearest, place + 1)))
                if visitors:
                    panels = panels_from(tile, first)
                    _read_tile(Visit(tiling, tile, panels, mask, space.scratch, 1, panels), visitors)


@step
def _read_tile(visit: Visit, admitted: int) -> None:
    """Together if the visitors share enough columns to pay for copying them all, and otherwise one by one."""
    listed, visitors, reads, typical = visit.scratch.visitors, 0, 0, visit.tiling.at.typical[visit.tile.number]
    for i in range(admitted):
        query = record_at(listed[i], QUERY)
        width = choose_side(query, visit.tiling, visit.tile)
        if worth_skimming(visit, query, width):
            stream(visit, query, False)
        else:
            listed[visitors], visitors = listed[i], visitors + 1
            screens = admitted > 1 and visit.tiling.summaries and foresee_screening(query, typical)
            reads += width // 2 if screens else width
    if worth_sweeping(visit.tiling, reads):
        one_sided = query.side != BOTH and not visit.tiling.summaries
        sweep(visit, visitors, one_sided and worth_squads(visit.tiling.columns, visitors, reads))
    else:
        for i in range(visitors):
            stream(visit, record_at(listed[i], QUERY), False)


@step
def _admit(space: Workspace, tiling: Tiling, tile: Tile, this_round: int, stripe: Stripe) -> tuple[int, int]:
    """List the queries that visit a tile in this round. Returns their number, and that of those too far from it."""
    visitors = turned_away = 0
    for q in range(space.queries):
        if space.rounds[q * tiling.tiles + tile.number] == this_round:
            query = record_at(space.records + q * QUERY_BYTES, QUERY)
            if stripe.among > 1:
                _share_radius(query, pointer_at(stripe.radii, np.float64) + q)
            draw_line(query)
            narrow_window(query)
            query.apart = space.apart[q * tiling.tiles + tile.number]
            if query.apart and query.apart > reach_of(query, query.fewest, query.most):
                turned_away += 1
            else:
                own, words = pointer_at(query.words, np.int64), ceil_div(tiling.columns, 64)
                query.height = hamming(own, tile.origin, words) if tiling.shifted else query.ones
                space.scratch.visitors[visitors] = space.records + q * QUERY_BYTES
                visitors += 1
    return visitors, turned_away


@step
def _survey(space: Workspace, tiling: Tiling, q: int, prune: bool, unlike: bool) -> None:
    """Before a query enters a tiling: bound the tiles, rank them, and choose the round in which it visits each.

    Only `unlike` tiles are worth ranking.
    """
    query = record_at(space.records + q * QUERY_BYTES, QUERY)
    apart, rounds = space.apart + q * tiling.tiles, space.rounds + q * tiling.tiles
    for number in range(tiling.tiles):
        apart[number], rounds[number] = 0, _SECOND_ROUND
        put(space.nearest, number, 0.0, number)
    if tiling.summaries:
        order_columns(query, tiling, space.scratch.routes, space.scratch.starts)
    if prune:
        bound_tiles(query, tiling, apart)
    # A small batch that sweeps would pay more for a second round of a few tiles than a first saves it.
    dense = query.two_sided or query.usual_side == BOTH
    one_round = _STREAMING_BATCH < space.queries < _SMALL_BATCH and dense and tiling.tiles < _FEW_TILES
    if unlike and query.k < tiling.rows and not one_round:
        early = 1 + tiling.tiles // 16
        rank_tiles(query, tiling, early if space.queries > 1 else tiling.tiles, space.sums, space.nearest)
        for place in range(early):
            if tiling.at.contrast[key_of(space.nearest, place)] >= LEAST_CONTRAST:
                rounds[key_of(space.nearest, place)] = _FIRST_ROUND


@step
def _share_radius(query: Query, shared: Pointer) -> None:
    """Any thread's radius comes from k true hits, so it holds for all; a lost update only prunes less."""
    radius = shared[0]
    if radius < query.radius:
        query.radius, query.last_key = radius, NO_KEY
    elif radius > query.radius:
        shared[0] = query.radius

"""The order in which a traversal's queries visit the tiles of a tiling.

Every query first visits its nearest tiles, which shrinks its radius, and a lone query goes on in that order. A batch
then goes tile by tile, so that a tile comes from memory once and serves all the queries from the cache.
"""

from typing import Any, NamedTuple

from numba import njit

from bitnear.kernel.jit import step
from bitnear.kernel.pointers import Pointer
from bitnear.kernel.query import NO_KEY, Query
from bitnear.kernel.ranking import key_of
from bitnear.kernel.survey import bound_tiles, rank_tiles
from bitnear.kernel.tiles import Tiling, open_tile
from bitnear.kernel.visit import Scope, visit
from bitnear.kernel.workspace import Workspace, vectors_of
from bitnear.measures.formulas import Terms
from bitnear.packing import ceil_div

_CACHED_COLUMN_LANES = 4096  # of 64 bytes each: what a core's own cache holds beside the queries
_CACHED_TILING_LANES = 1 << 17  # and what the shared cache can be counted on to hold


class Traversal(NamedTuple):
    """What a traversal was asked: see `traverse`."""

    terms: Terms
    bits: int
    k: int
    prune: bool
    allowance: int
    stripe: int
    stripes: int
    radii: Pointer
    states: Any
    space: Workspace


@njit(inline="always")  # type: ignore[untyped-decorator]  # as a step, it could not return a record
def query_of(traversal: Traversal, q: int) -> Query:
    words, columns, ordered = vectors_of(traversal.space, q, traversal.bits)
    return Query(traversal.states[q], words, columns, ordered, traversal.k, traversal.terms, traversal.bits)


@step
def search_tiling(traversal: Traversal, tiling: Tiling, mask: int, first_lane: int) -> tuple[int, bool]:
    """Offer every query its hits in the lanes from `first_lane` on. Returns `spared` and `crowded`, as in `Found`."""
    count, space, spared, allowance = len(traversal.states), traversal.space, 0, traversal.allowance
    for q in range(count):
        allowance -= min(traversal.states[q].found, traversal.k)
    lead = tiling.tiles  # how many tiles each query visits nearest first
    if count > 1:
        lead = 1 + tiling.tiles // 64 if traversal.k < tiling.rows else 0
    window = _window(traversal, tiling)
    small = tiling.lanes * tiling.columns <= _CACHED_TILING_LANES

    # One loop for both phases, since each mention of `visit` compiles another copy of it.
    windows = ceil_div(tiling.lanes, window) if count > 1 else 0
    for turn in range(count + windows):
        leading = turn < count
        if leading:
            _survey(traversal, tiling, turn, first_lane // tiling.tile_lanes, lead)
        for i in range(lead if leading else count):
            if leading:
                q, number, first, lanes = turn, key_of(space.nearest, i), 0, tiling.tile_lanes
            else:
                number, first = divmod((turn - count) * window, tiling.tile_lanes)
                q, lanes = i, window
            at = q * tiling.tiles + number
            if space.done[at]:
                continue
            space.done[at] = leading
            query, tile = query_of(traversal, q), open_tile(tiling, number)
            if traversal.stripes > 1:
                _share_radius(query, traversal.radii + q)
            first, end = max(first, first_lane - tile.first_lane), min(first + lanes, tile.lanes)
            if first >= end:
                continue
            scope = Scope(tiling, mask, space.apart[at], traversal.prune, small or lanes < tiling.tile_lanes)
            allowance += min(query.state.found, traversal.k)
            spared += visit(query, scope, tile, first, end, space.counters)
            allowance -= min(query.state.found, traversal.k)
            if allowance < 0:
                return spared, True
    return spared, False


@step
def _survey(traversal: Traversal, tiling: Tiling, q: int, first_tile: int, lead: int) -> None:
    """Before a query enters a tiling: bound the tiles, rank the `lead` nearest, and strike off those of others."""
    query, space, at = query_of(traversal, q), traversal.space, q * tiling.tiles
    query.state.ordered_for = -1
    bound_tiles(query, tiling, tiling.pivots if traversal.prune else 0, space.apart + at)
    if lead:
        rank_tiles(query, tiling, lead, space.sums, space.nearest)
    for number in range(tiling.tiles):
        space.done[at + number] = number < first_tile or (
            traversal.stripes > 1 and number % traversal.stripes != traversal.stripe
        )


@step
def _window(traversal: Traversal, tiling: Tiling) -> int:
    """How many of a tile's lanes a batch counts at a time: few enough to stay in the cache, if it reads them often."""
    reads = 0
    for q in range(len(traversal.states)):
        reads += min(traversal.states[q].ones, traversal.bits - traversal.states[q].ones)
    lanes = min(tiling.tile_lanes, 32)
    while lanes * tiling.columns > _CACHED_COLUMN_LANES:
        lanes >>= 1
    return lanes if lanes >= 8 and reads >= 8 * tiling.columns else tiling.tile_lanes


@step
def _share_radius(query: Query, shared: Pointer) -> None:
    """Any thread's radius comes from k true hits, so it holds for all; a lost update only prunes less."""
    radius = shared[0]
    if radius < query.state.radius:
        query.state.radius, query.state.last_key = radius, NO_KEY
    elif radius > query.state.radius:
        shared[0] = query.state.radius

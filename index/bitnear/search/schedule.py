"""The order in which a sweep's queries visit the tiles of a segment.

Every query first visits its nearest tiles, which shrinks its radius, and a lone query goes on in that order. A batch
then goes tile by tile, so that a tile comes from memory once and serves all the queries from the cache.
"""

from typing import Any, NamedTuple

from numba import njit

from bitnear.measures.formulas import Terms
from bitnear.search.jit import step
from bitnear.search.pointers import Pointer
from bitnear.search.query import NO_KEY, Query
from bitnear.search.ranking import key_of
from bitnear.search.survey import bound_tiles, rank_tiles
from bitnear.search.tiles import Segment, open_tile
from bitnear.search.visit import Scope, visit
from bitnear.search.workspace import Workspace, vectors_of

CROWDED = -1
"""In place of the number of rows spared: the queries have more hits than were allowed for."""

_CACHED_COLUMN_LANES = 4096  # of 64 bytes each: what a core's own cache holds beside the queries
_CACHED_SEGMENT_LANES = 1 << 17  # and what the shared cache can be counted on to hold


class Job(NamedTuple):
    """What a sweep was asked: see `sweep`."""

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
def query_of(job: Job, q: int) -> Query:
    words, columns, ordered = vectors_of(job.space, q, job.bits)
    return Query(job.states[q], words, columns, ordered, job.k, job.terms, job.bits)


@step
def search_segment(job: Job, segment: Segment, mask: int, first_lane: int) -> int:
    """Offer every query its hits in the lanes from `first_lane` on, and return how many rows the pivots spared."""
    count, space, spared, allowance = len(job.states), job.space, 0, job.allowance
    for q in range(count):
        allowance -= min(job.states[q].found, job.k)
    lead = segment.tiles if count == 1 else 1 + segment.tiles // 64 if job.k < segment.rows else 0
    window = _window(job, segment)
    small = segment.lanes * segment.columns <= _CACHED_SEGMENT_LANES

    # One loop for both phases, since each mention of `visit` compiles another copy of it.
    for turn in range(count + (-(-segment.lanes // window) if count > 1 else 0)):
        leading = turn < count
        if leading:
            _survey(job, segment, turn, first_lane // segment.tile_lanes, lead)
        for i in range(lead if leading else count):
            if leading:
                q, number, first, lanes = turn, key_of(space.nearest, i), 0, segment.tile_lanes
            else:
                number, first = divmod((turn - count) * window, segment.tile_lanes)
                q, lanes = i, window
            at = q * segment.tiles + number
            if space.done[at]:
                continue
            space.done[at] = leading
            query, tile = query_of(job, q), open_tile(segment, number)
            if job.stripes > 1:
                _share_radius(query, job.radii + q)
            first, end = max(first, first_lane - tile.first_lane), min(first + lanes, tile.lanes)
            if first >= end:
                continue
            scope = Scope(segment, mask, space.apart[at], job.prune, small or lanes < segment.tile_lanes)
            allowance += min(query.state.found, job.k)
            spared += visit(query, scope, tile, first, end, space.counters)
            allowance -= min(query.state.found, job.k)
            if allowance < 0:
                return CROWDED
    return spared


@step
def _survey(job: Job, segment: Segment, q: int, first_tile: int, lead: int) -> None:
    """Before a query enters a segment: bound the tiles, rank the `lead` nearest, and strike off those of others."""
    query, space, at = query_of(job, q), job.space, q * segment.tiles
    query.state.ordered_for = -1
    bound_tiles(query, segment, segment.pivots if job.prune else 0, space.apart + at)
    if lead:
        rank_tiles(query, segment, lead, space.sums, space.nearest)
    for number in range(segment.tiles):
        space.done[at + number] = number < first_tile or (job.stripes > 1 and number % job.stripes != job.stripe)


@step
def _window(job: Job, segment: Segment) -> int:
    """How many of a tile's lanes a batch counts at a time: few enough to stay in the cache, if it reads them often."""
    reads = 0
    for q in range(len(job.states)):
        reads += min(job.states[q].ones, job.bits - job.states[q].ones)
    lanes = min(segment.tile_lanes, 32)
    while lanes * segment.columns > _CACHED_COLUMN_LANES:
        lanes >>= 1
    return lanes if lanes >= 8 and reads >= 8 * segment.columns else segment.tile_lanes


@step
def _share_radius(query: Query, shared: Pointer) -> None:
    """Any thread's radius comes from k true hits, so it holds for all; a lost update only prunes less."""
    radius = shared[0]
    if radius < query.state.radius:
        query.state.radius, query.state.last_key = radius, NO_KEY
    elif radius > query.state.radius:
        shared[0] = query.state.radius

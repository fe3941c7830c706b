"""The kernel: some queries against some segments, from packed bytes to sorted hits, without the GIL."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np
from numba import types

from bitnear.measures.formulas import Terms
from bitnear.packing import Packed
from bitnear.search.hits import OUT_OF_MEMORY, finish
from bitnear.search.jit import kernel, step
from bitnear.search.pointers import Pointer, free, pointer_at, pointer_to
from bitnear.search.query import NO_KEY, STATE, Query, prepare
from bitnear.search.ranking import distance_of, key_of
from bitnear.search.results import Distances, Rows
from bitnear.search.survey import bound_bands, rank_tiles
from bitnear.search.tiles import Segment, open_segment, open_tile
from bitnear.search.visit import Scope, visit
from bitnear.search.workspace import carve, query_at

Swept = tuple[Rows, Rows, Distances, int]
"""Offsets, keys and distances as in `Matches`, and how many rows the pivots spared all the queries together."""

CROWDED = -1
"""In place of that number: the queries had more hits than were allowed for, and the sweep gave up."""

Request = tuple[Terms, int, int, float, bool]
"""The measure, the length in bits, k, the radius, and whether pivots may prune."""

_CACHED_COLUMN_LANES = 4096  # of 64 bytes each: what a core's own cache holds beside the queries


class _Job(NamedTuple):
    request: Request
    states: Any
    allowance: int
    stripe: int
    stripes: int
    radii: Pointer


@cache
def compiled_sweep() -> Callable[..., Swept]:
    """`_sweep` for its one signature. Called so, it skips Numba's dispatch and takes read-only arrays as well."""
    whole, real = types.int64, types.float64
    request = types.Tuple((types.UniTuple(whole, 4), whole, whole, real, types.boolean))
    signature = whole[:, ::1], types.uint8[:, ::1], request, whole, whole, whole, whole
    return cast(Callable[..., Swept], cast(Any, _sweep).compile(signature))


@kernel
def _sweep(
    parts: Rows, queries: Packed, request: Request, allowance: int, stripe: int, stripes: int, radii: int
) -> Swept:
    """The k first rows within the radius for each query, unless they come to more than `allowance`.

    A row of `parts` holds the address of some `Tiles`, that of their mask or 0, and the first tile to search. Where
    threads share the same queries, each takes one of the `stripes` of the tiles, and they pass their radii to each
    other through the doubles at the address `radii`.
    """
    states = np.empty(len(queries), STATE)
    memory = np.empty(carve(0, parts, len(queries), request[1]).end, np.uint8)
    job = _Job(request, states, allowance, stripe, stripes, pointer_at(radii, np.float64))
    spared = _search(job, parts, queries, memory)

    offsets = np.zeros(len(states) + 1, np.int64)
    for q in range(len(states)):
        offsets[q + 1] = offsets[q] + (0 if spared == CROWDED else states[q].found)
    keys, distances = np.empty(offsets[-1], np.int64), np.empty(offsets[-1], np.float64)
    failed = False
    for q in range(len(states)):
        hits = pointer_at(states[q].hits, np.int64)
        for i in range(offsets[q + 1] - offsets[q]):
            keys[offsets[q] + i], distances[offsets[q] + i] = key_of(hits, i), distance_of(hits, i)
        free(states[q].hits)
        failed |= states[q].radius == OUT_OF_MEMORY
    if failed:
        raise MemoryError
    return offsets, keys, distances, spared


@step
def _search(job: _Job, parts: Rows, queries: Packed, memory: Packed) -> int:
    """In each segment, every query first visits its nearest tiles, which shrinks its radius. A lone query goes on in
    that order. A batch then goes tile by tile, so that a tile comes from memory once and serves all from the cache.
    """
    terms, bits, k, radius, prune = job.request
    count, allowance, spared = len(queries), job.allowance, 0
    space = carve(memory.ctypes.data, parts, count, bits)
    for q in range(count):
        prepare(query_at(space, job.states, q, terms, bits, k), pointer_to(queries) + q * queries.shape[1], radius)
    for part in range(len(parts)):
        segment, mask = open_segment(parts[part, 0]), parts[part, 1]
        lead = segment.tiles if count == 1 else 0 if k > segment.rows else 1 + segment.tiles // 64
        window, small = _window(segment, job.states), segment.tile_lanes < 32
        for turn in range(count + (-(-segment.lanes // window) if count > 1 else 0)):
            leading = turn < count
            if leading:
                query = query_at(space, job.states, turn, terms, bits, k)
                query.state.ordered_for = -1
                bound_bands(query, segment, segment.pivots if prune else 0, space.apart + turn * segment.bands)
                if lead:
                    rank_tiles(query, segment, space.sums, space.nearest)
                for number in range(segment.tiles):
                    elsewhere = number < parts[part, 2] or (job.stripes > 1 and number % job.stripes != job.stripe)
                    space.visited[turn * segment.tiles + number] = elsewhere
            for i in range(lead if leading else count):
                if leading:
                    q, number, first, lanes = turn, key_of(space.nearest, i), 0, segment.tile_lanes
                else:
                    number, first = divmod((turn - count) * window, segment.tile_lanes)
                    q, lanes = i, window
                if space.visited[q * segment.tiles + number]:
                    continue
                space.visited[q * segment.tiles + number] = leading
                query, tile = query_at(space, job.states, q, terms, bits, k), open_tile(segment, number)
                if job.stripes > 1:
                    _share_radius(query, job.radii + q)
                scope = Scope(
                    segment,
                    mask,
                    space.apart + q * segment.bands,
                    prune,
                    small or (not leading and window < segment.tile_lanes),
                )
                allowance += min(query.state.found, k)
                spared += visit(query, scope, tile, first, min(first + lanes, tile.lanes), space.counters)
                allowance -= min(query.state.found, k)
                if allowance < 0:
                    return CROWDED
    for q in range(count):
        finish(query_at(space, job.states, q, terms, bits, k))
    return spared


@step
def _window(segment: Segment, states: Any) -> int:
    """How many of a tile's lanes a batch counts at a time: few enough to stay in the cache, if it reads them often."""
    reads = 0
    for q in range(len(states)):
        reads += states[q].width
    lanes = min(segment.tile_lanes, 16)
    while lanes * segment.columns > _CACHED_COLUMN_LANES:
        lanes >>= 1
    return lanes if lanes >= 4 and reads >= 8 * segment.columns else segment.tile_lanes


@step
def _share_radius(query: Query, shared: Pointer) -> None:
    """Any thread's radius comes from k true hits, so it holds for all; a lost update only prunes less."""
    radius = shared[0]
    if radius < query.state.radius:
        query.state.radius, query.state.last_key = radius, NO_KEY
    elif radius > query.state.radius:
        shared[0] = query.state.radius

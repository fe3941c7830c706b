"""The kernel: some queries against some segments, from packed bytes to sorted hits, without the GIL."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np
from numba import njit, types

from bitnear.measures.formulas import Terms
from bitnear.packing import Packed
from bitnear.search.counting import GRADES, LANE_STATE, Counters
from bitnear.search.hits import OUT_OF_MEMORY, finish, hits_of
from bitnear.search.jit import kernel, step
from bitnear.search.lanes import LANE_WORDS
from bitnear.search.pointers import Pointer, free, pointer_at, pointer_to
from bitnear.search.query import NO_KEY, STATE, Query, prepare
from bitnear.search.ranking import PENDING_WORDS, distance_of, key_of
from bitnear.search.results import Distances, Rows
from bitnear.search.survey import bound_tiles, rank_tiles
from bitnear.search.tiles import Segment, open_segment, open_tile
from bitnear.search.visit import visit

Swept = tuple[Rows, Rows, Distances, int]
"""Offsets, keys and distances as in `Matches`, and how many rows the pivots spared all the queries together."""

CROWDED = -1
"""In place of that number: the queries had more hits than were allowed for, and the sweep gave up."""

Request = tuple[Terms, int, int, float, bool]
"""The measure, the length in bits, k, the radius, and whether pivots may prune."""

_VISITED = -1


class _Job(NamedTuple):
    """What a sweep was asked, and its working memory."""

    request: Request
    queries: int
    stripe: int
    stripes: int
    radii: Pointer
    states: Any
    words: Pointer  # [query, word]
    columns: Pointer  # [query, column]
    apart: Pointer  # [query, tile]
    sums: Pointer  # [tile]
    nearest: Pointer  # an entry for each tile
    pending: Pointer
    counters: Counters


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

    A row of `parts` holds the address of some `Tiles`, that of their mask, and the first tile to search. Where
    threads share the same queries, each takes one of the `stripes` of the tiles, and they pass their radii to each
    other through the doubles at the address `radii`.
    """
    count, bits, tiles, lanes = len(queries), request[1], 0, 0
    for part in range(len(parts)):
        segment = open_segment(parts[part, 0])
        tiles, lanes = max(tiles, segment.tiles), max(lanes, segment.tile_lanes)
    states = np.empty(count, STATE)
    # Each section is taken from the end of the one before, so the size and the pointers cannot disagree.
    columns = _aligned(count * _words(bits))
    apart = columns + _aligned(count * _most_columns(bits))
    sums = apart + _aligned(count * tiles)
    nearest = sums + _aligned(tiles)
    pending = nearest + _aligned(2 * tiles)
    budgets = pending + PENDING_WORDS
    live = budgets + _aligned(lanes)
    ordered = live + _aligned(lanes)
    grades = ordered + _aligned(_most_columns(bits))
    planes = grades + GRADES
    memory = np.empty(planes + lanes * LANE_STATE + LANE_WORDS, np.int64)
    at = pointer_to(memory) + (-np.int64(memory.ctypes.data) >> 3 & 7)
    counters = Counters(at + planes, at + budgets, at + live, at + ordered, at + grades)
    shared = pointer_at(radii, np.float64)
    job = _Job(
        request, count, stripe, stripes, shared, states, at, at + columns, at + apart, at + sums, at + nearest,
        at + pending, counters,
    )  # fmt: skip
    return _collect(job, _search(job, parts, queries, allowance, memory))


@kernel
def _collect(job: _Job, spared: int) -> Swept:
    offsets = np.empty(job.queries + 1, np.int64)
    offsets[0] = 0
    for q in range(job.queries):
        offsets[q + 1] = offsets[q] + (0 if spared == CROWDED else job.states[q].found)
    keys, distances = np.empty(offsets[-1], np.int64), np.empty(offsets[-1], np.float64)
    failed = False
    for q in range(job.queries):
        hits = hits_of(_query(job, q))
        for i in range(offsets[q + 1] - offsets[q]):
            keys[offsets[q] + i], distances[offsets[q] + i] = key_of(hits, i), distance_of(hits, i)
        free(job.states[q].hits)
        failed |= job.states[q].radius == OUT_OF_MEMORY
    if failed:
        raise MemoryError
    return offsets, keys, distances, spared


@step
def _search(job: _Job, parts: Rows, queries: Packed, allowance: int, memory: Rows) -> int:
    """`memory` is an argument only so that it outlives the pointers into it."""
    for q in range(job.queries):
        prepare(_query(job, q), pointer_to(queries) + q * queries.shape[1], job.request[3])
    spared = 0
    for part in range(len(parts)):
        mask = pointer_at(parts[part, 1], np.int64)
        more = _search_segment(job, open_segment(parts[part, 0]), mask, parts[part, 2], allowance)
        if more == CROWDED:
            return CROWDED
        spared += more
    for q in range(job.queries):
        finish(_query(job, q), job.pending)
    return spared


@step
def _search_segment(job: _Job, segment: Segment, mask: Pointer, first_tile: int, allowance: int) -> int:
    """Each query first visits its nearest tiles, which shrinks its radius. A lone query goes on in that order. A
    batch then goes tile by tile, so that a tile comes from memory once and serves all the queries from the cache.
    """
    count, k, prune, spared = job.queries, job.request[2], job.request[4], 0
    for q in range(count):
        allowance -= min(job.states[q].found, k)
    lead = segment.tiles if count == 1 else min(1 + segment.tiles // 32, segment.tiles)
    for outer in range(count + (segment.tiles if count > 1 else 0)):
        leading = outer < count
        if leading:
            query = _query(job, outer)
            bound_tiles(query, segment, segment.pivots if prune else 0, job.apart + outer * segment.tiles)
            rank_tiles(query, segment, job.sums, job.nearest, job.pending)
        for inner in range(lead if leading else count):
            q, number = (outer, key_of(job.nearest, inner)) if leading else (inner, outer - count)
            apart = job.apart[q * segment.tiles + number]
            if apart == _VISITED or number < first_tile or (job.stripes > 1 and number % job.stripes != job.stripe):
                continue
            job.apart[q * segment.tiles + number] = _VISITED
            query = _query(job, q)
            if job.stripes > 1:
                _share_radius(query, job.radii + q)
            allowance += min(query.state.found, k)
            spared += visit(query, segment, mask, open_tile(segment, number), apart, prune, job.counters)
            allowance -= min(query.state.found, k)
            if allowance < 0:
                return CROWDED
    return spared


@step
def _share_radius(query: Query, shared: Pointer) -> None:
    """Any thread's radius comes from k true hits, so it holds for all; a lost update only prunes less."""
    radius = shared[0]
    if radius < query.state.radius:
        query.state.radius, query.state.last_key = radius, NO_KEY
    elif radius > query.state.radius:
        shared[0] = query.state.radius


@njit(inline="always")  # type: ignore[untyped-decorator]  # as a step, it could not return a record
def _query(job: _Job, q: int) -> Query:
    terms, bits, k, _, _ = job.request
    return Query(job.states[q], job.words + q * _words(bits), job.columns + q * _most_columns(bits), k, terms, bits)


@step
def _words(bits: int) -> int:
    return (bits + 63) >> 6


@step
def _most_columns(bits: int) -> int:
    return bits // 2 + 8


@step
def _aligned(words: int) -> int:
    return -(-words // LANE_WORDS) * LANE_WORDS

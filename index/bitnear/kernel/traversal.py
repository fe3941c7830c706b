"""The kernel's entry: some queries against some segments, from packed bytes to sorted hits, without the GIL."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from bitnear.kernel.budget import MEMO_BYTES
from bitnear.kernel.found import Found
from bitnear.kernel.hits import OUT_OF_MEMORY, finish, hits_of
from bitnear.kernel.jit import entry, kernel, step
from bitnear.kernel.pointers import Pointer, address_of, free, memcpy, owner_of, pointer_at, pointer_to, record_at
from bitnear.kernel.query import NO_KEY, QUERY, QUERY_BYTES, Query, most_listed, read_query
from bitnear.kernel.ranking import distance_of, key_of
from bitnear.kernel.schedule import Needs, Stripe, Workspace, carve, search_tiling
from bitnear.kernel.tiles import open_tiling
from bitnear.kernel.visits import TALLY
from bitnear.measures.formulas import FIRST_CURVED, Terms
from bitnear.packing import Packed, ceil_div
from bitnear.results import Integers

ALL_TILES = Stripe(0, 1, 0)

_INTEGER, _FLOAT = np.dtype(np.int64), np.dtype(np.float64)


class Criteria(NamedTuple):
    """What makes a row a hit, and what becomes of it."""

    terms: Terms
    bits: int
    k: int
    radius: float
    prune: bool
    """Whether pivots may spare rows."""
    masked: bool = False
    """Whether each query is followed, in its row, by a mask of the columns over which Hamming distances are taken."""
    counting: bool = False
    """Whether hits are only counted. Then k must be more than there are rows."""


def traverse(parts: Integers, queries: Packed, criteria: Criteria, allowance: int, stripe: Stripe = ALL_TILES) -> Found:
    """The k first rows within the radius for each query, unless they come to more than `allowance`.

    A row of `parts` holds the address of some `Tiles`, that of their mask or 0, and the first lane to search, which
    is even. The calling thread must hold whatever lies at these addresses and at the stripe's.
    """
    memory, hits, spared, crowded = compiled_traversal()(parts, queries, criteria, allowance, stripe)
    keys, distances = np.ndarray(hits, _INTEGER, memory), np.ndarray(hits, _FLOAT, memory, 8 * hits)
    offsets = np.ndarray(len(queries) + 1, _INTEGER, memory, 16 * hits)
    return tuple.__new__(Found, (offsets, keys, distances, spared, crowded))


@cache
def compiled_traversal() -> Any:
    """`_traverse`. Named tuples cross this border as plain ones, which Numba passes several times as fast."""
    criteria = "Tuple((UniTuple(int64, 4), int64, int64, float64, boolean, boolean, boolean))"
    return entry(_traverse, f"(int64[:, ::1], uint8[:, ::1], {criteria}, int64, UniTuple(int64, 3))")


@kernel
def _traverse(parts: Integers, queries: Packed, asked: Any, allowance: int, share: Any) -> tuple[Any, int, int, bool]:
    """Returns a buffer of the keys, the distances and the offsets; the number of keys; `spared`; and `crowded`.

    It returns no array, because Numba makes those by calling Python, where it would swallow a Ctrl-C.
    """
    criteria, stripe, count = Criteria(*asked), Stripe(*share), len(queries)
    own = np.empty(queries.shape, np.uint8)  # another thread could change the caller's, and so outgrow the workspace
    memcpy(address_of(pointer_to(own)), address_of(pointer_to(queries)), queries.size)
    needs = _needs_of(parts, own, criteria)
    memory = np.empty(carve(0, needs).end, np.uint8)
    space = carve(address_of(pointer_to(memory)), needs)
    _begin(space, own, criteria, stripe, needs.tiles > 1)

    tally, prune = record_at(space.scratch.tally, TALLY), criteria.prune and not criteria.masked
    tally.allowance, tally.skipped = allowance, 0
    for part in range(len(parts)):
        search_tiling(space, open_tiling(parts[part, 0]), parts[part, 1], parts[part, 2], prune, stripe)
    spared, crowded = tally.skipped if prune else 0, tally.allowance < 0

    hits, failed = _end(space, crowded)
    answer = np.empty(2 * hits + count + 1, np.int64)
    _deliver(space, pointer_to(answer), hits, memory)
    if failed:
        raise MemoryError
    return owner_of(answer), hits, spared, crowded


@step
def _needs_of(parts: Integers, queries: Packed, criteria: Criteria) -> Needs:
    tiles = lanes = listed = shifted = 0
    for part in range(len(parts)):
        tiling = open_tiling(parts[part, 0])
        tiles, lanes = max(tiles, tiling.tiles), max(lanes, min(tiling.lanes, tiling.tile_lanes))
        shifted |= tiling.shifted
    for q in range(len(queries)):
        listed += most_listed(pointer_to(queries) + q * queries.shape[1], criteria.bits, criteria.masked or shifted > 0)
    return Needs(len(queries), criteria.bits, listed, tiles, lanes, criteria.terms[0] >= FIRST_CURVED)


@step
def _begin(space: Workspace, queries: Packed, criteria: Criteria, stripe: Stripe, many_tiles: bool) -> None:
    for word in range((address_of(space.words) - address_of(space.memos)) // 8):
        space.memos[word] = -1  # no popcount
    columns = space.columns
    for q in range(space.queries):
        query = record_at(space.records + q * QUERY_BYTES, QUERY)
        _set_criteria(query, criteria)
        if stripe.radii:
            query.radius = pointer_at(stripe.radii, np.float64)[q]
        query.memos, query.memo_stride = address_of(space.memos) + q * MEMO_BYTES, space.queries * MEMO_BYTES
        query.words = address_of(space.words + 2 * q * ceil_div(criteria.bits, 64))
        query.columns = address_of(columns)
        columns += read_query(query, pointer_to(queries) + q * queries.shape[1], criteria.masked, many_tiles)
        query.side = query.usual_side


@step
def _set_criteria(query: Query, criteria: Criteria) -> None:
    query.terms[0], query.terms[1], query.terms[2], query.terms[3] = criteria.terms
    query.bits, query.k, query.counting = criteria.bits, criteria.k, criteria.counting
    query.radius, query.last_key = criteria.radius, NO_KEY
    query.hits = query.found = query.room = query.shared_ratio = query.fewest = 0
    query.patience[0] = query.patience[1] = query.patience[2] = 0
    query.curved, query.line_radius = criteria.terms[0] >= FIRST_CURVED, np.nan
    query.most = criteria.bits
    query.window_radius = np.inf


@step
def _end(space: Workspace, crowded: bool) -> tuple[int, bool]:
    """Sort the queries' hits, or drop them if they are too many. Returns their number, and whether memory failed."""
    hits, failed = 0, False
    for q in range(space.queries):
        query = record_at(space.records + q * QUERY_BYTES, QUERY)
        if crowded:
            query.found = 0
        finish(query)
        hits += 0 if query.counting else query.found
        failed |= query.radius == OUT_OF_MEMORY
    return hits, failed


@step
def _deliver(space: Workspace, answer: Pointer, hits: int, memory: Packed) -> None:
    """Move the hits into the answer, and free them. `memory` is an argument only so that it outlives the workspace."""
    keys, distances, offsets = answer, pointer_at(address_of(answer + hits), np.float64), answer + 2 * hits
    offsets[0] = 0
    for q in range(space.queries):
        query, start = record_at(space.records + q * QUERY_BYTES, QUERY), offsets[q]
        own = hits_of(query)
        for i in range(0 if query.counting else query.found):
            keys[start + i], distances[start + i] = key_of(own, i), distance_of(own, i)
        offsets[q + 1] = start + query.found
        free(query.hits)

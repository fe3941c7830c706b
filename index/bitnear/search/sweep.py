"""The kernel's entry: some queries against some segments, from packed bytes to sorted hits, without the GIL."""

from collections.abc import Callable
from functools import cache

import numpy as np

from bitnear.measures.formulas import Terms
from bitnear.packing import Packed
from bitnear.search.hits import OUT_OF_MEMORY, finish
from bitnear.search.jit import entry, kernel, step
from bitnear.search.pointers import free, pointer_at, pointer_to
from bitnear.search.query import STATE, prepare
from bitnear.search.ranking import distance_of, key_of
from bitnear.search.results import Distances, Rows
from bitnear.search.schedule import CROWDED as CROWDED
from bitnear.search.schedule import Job, query_of, search_segment
from bitnear.search.tiles import open_segment
from bitnear.search.workspace import carve

Request = tuple[Terms, int, int, float, bool]
"""The measure, the length in bits, k, the radius, and whether pivots may prune."""

Swept = tuple[Rows, Rows, Distances, int]
"""Offsets, keys and distances as in `Matches`; and how many rows the pivots spared all the queries, or CROWDED."""


@cache
def compiled_sweep() -> Callable[[Rows, Packed, Request, int, int, int, int], Swept]:
    request = "Tuple((UniTuple(int64, 4), int64, int64, float64, boolean))"
    compiled: Callable[..., Swept] = entry(
        sweep, f"(int64[:, ::1], uint8[:, ::1], {request}, int64, int64, int64, int64)"
    )
    return compiled


@kernel
def sweep(
    parts: Rows, queries: Packed, request: Request, allowance: int, stripe: int, stripes: int, radii: int
) -> Swept:
    """The k first rows within the radius for each query, unless they come to more than `allowance`.

    A row of `parts` holds the address of some `Tiles`, that of their mask or 0, and the first lane to search.
    `radii`, unless it is 0, is the address of a radius for each query. Threads that share the same queries each take
    one of the `stripes` of the tiles, and pass their radii to each other there.
    """
    terms, bits, k, radius, prune = request
    states = np.empty(len(queries), STATE)
    memory = np.empty(carve(0, parts, len(queries), bits).end, np.uint8)
    space = carve(memory.ctypes.data, parts, len(queries), bits)
    job = Job(terms, bits, k, prune, allowance, stripe, stripes, pointer_at(radii, np.float64), states, space)
    for q in range(len(queries)):
        prepare(
            query_of(job, q),
            pointer_to(queries) + q * queries.shape[1],
            job.radii[q] if radii else radius,
            space.tiles > 1,
        )
    spared = _search(job, parts, memory)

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
def _search(job: Job, parts: Rows, memory: Packed) -> int:
    """`memory` is an argument only so that it outlives the pointers into it."""
    spared = 0
    for part in range(len(parts)):
        more = search_segment(job, open_segment(parts[part, 0]), parts[part, 1], parts[part, 2])
        if more == CROWDED:
            return CROWDED
        spared += more
    for q in range(len(job.states)):
        finish(query_of(job, q))
    return spared

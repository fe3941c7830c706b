"""The kernel's entry: some queries against some segments, from packed bytes to sorted hits, without the GIL."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from bitnear.kernel.hits import OUT_OF_MEMORY, finish
from bitnear.kernel.jit import entry, kernel, step
from bitnear.kernel.pointers import free, pointer_at, pointer_to
from bitnear.kernel.query import STATE, prepare
from bitnear.kernel.ranking import distance_of, key_of
from bitnear.kernel.schedule import Traversal, query_of, search_tiling
from bitnear.kernel.tiles import open_tiling
from bitnear.kernel.workspace import carve
from bitnear.measures.formulas import Terms
from bitnear.packing import Packed
from bitnear.results import Distances, Integers


class Criteria(NamedTuple):
    """What makes a row a hit."""

    terms: Terms
    bits: int
    k: int
    radius: float
    prune: bool
    """Whether pivots may spare rows."""


class Found(NamedTuple):
    """The hits of some queries: query i owns `offsets[i]:offsets[i + 1]` of the keys and distances."""

    offsets: Integers
    keys: Integers
    distances: Distances
    spared: int
    """How many rows the pivots spared all the queries."""
    crowded: bool
    """Whether the hits passed the allowance. Then they are not all there."""

    @property
    def counts(self) -> Integers:
        """The number of hits of each query."""
        return self.offsets[1:] - self.offsets[:-1]


def traverse(
    parts: Integers,
    queries: Packed,
    criteria: Criteria,
    allowance: int,
    stripe: int = 0,
    stripes: int = 1,
    radii: int = 0,
) -> Found:
    """The k first rows within the radius for each query, unless they come to more than `allowance`.

    A row of `parts` holds the address of some `Tiles`, that of their mask or 0, and the first lane to search.
    `radii`, unless it is 0, is the address of a radius for each query. Threads that share the same queries each take
    one of the `stripes` of the tiles, and pass their radii to each other there.
    """
    return tuple.__new__(Found, _compiled()(parts, queries, criteria, allowance, stripe, stripes, radii))


@cache
def _compiled() -> Any:
    """Named tuples cross this border as plain ones, which Numba passes several times as fast."""
    criteria = "Tuple((UniTuple(int64, 4), int64, int64, float64, boolean))"
    return entry(_traverse, f"(int64[:, ::1], uint8[:, ::1], {criteria}, int64, int64, int64, int64)")


@kernel
def _traverse(
    parts: Integers, queries: Packed, criteria: Criteria, allowance: int, stripe: int, stripes: int, radii: int
) -> tuple[Any, ...]:
    terms, bits, k, radius, prune = criteria
    states = np.empty(len(queries), STATE)
    memory = np.empty(carve(0, parts, len(queries), bits).end, np.uint8)
    space = carve(memory.ctypes.data, parts, len(queries), bits)
    traversal = Traversal(
        terms, bits, k, prune, allowance, stripe, stripes, pointer_at(radii, np.float64), states, space
    )
    for q in range(len(queries)):
        prepare(
            query_of(traversal, q),
            pointer_to(queries) + q * queries.shape[1],
            traversal.radii[q] if radii else radius,
            space.tiles > 1,
        )
    spared, crowded = _search(traversal, parts, memory)

    offsets = np.zeros(len(states) + 1, np.int64)
    for q in range(len(states)):
        offsets[q + 1] = offsets[q] + (0 if crowded else states[q].found)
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
    return offsets, keys, distances, spared, crowded


@step
def _search(traversal: Traversal, parts: Integers, memory: Packed) -> tuple[int, bool]:
    """`memory` is an argument only so that it outlives the pointers into it."""
    spared = 0
    for part in range(len(parts)):
        more, crowded = search_tiling(traversal, open_tiling(parts[part, 0]), parts[part, 1], parts[part, 2])
        if crowded:
            return spared, True
        spared += more
    for q in range(len(traversal.states)):
        finish(query_of(traversal, q))
    return spared, False

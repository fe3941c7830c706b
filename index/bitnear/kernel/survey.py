"""What a query can tell about a tiling before it reads a column: which rows must be far, and which may be near."""

import numpy as np

from bitnear.kernel.budget import distance
from bitnear.kernel.grouping import hamming
from bitnear.kernel.jit import step
from bitnear.kernel.pointers import Pointer
from bitnear.kernel.query import CLEAR, Query, extent
from bitnear.kernel.ranking import arrange, put
from bitnear.kernel.tiles import Tiling

_SCALE = 16  # expected counts are kept in sixteenths


@step
def bound_tiles(query: Query, tiling: Tiling, pivots: int, apart: Pointer) -> None:
    """For each tile, a Hamming distance below which it has no row, from the first `pivots` pivots.

    By the triangle inequality, h(query, row) ≥ |h(query, pivot) − h(row, pivot)|.
    """
    words = (tiling.columns + 63) >> 6
    for tile in range(tiling.tiles):
        apart[tile] = 0
    for pivot in range(pivots):
        own = hamming(query.words, tiling.at.pivots + pivot * words, words)
        nearest, farthest = tiling.at.nearest + pivot * tiling.tiles, tiling.at.farthest + pivot * tiling.tiles
        for tile in range(tiling.tiles):
            apart[tile] = max(apart[tile], np.int32(nearest[tile] - own), np.int32(own - farthest[tile]))


@step
def least_misses(query: Query, side: int, fewest: int, most: int, apart: int) -> int:
    """The fewest misses of a row with a popcount from `fewest` to `most`, at least `apart` bits from the query.

    S10 + S01 is the Hamming distance, and S10 − S01 the difference of the popcounts.
    """
    surplus: int = fewest - query.state.ones if side == CLEAR else query.state.ones - most
    return max(0, (apart + surplus + 1) >> 1)


@step
def rank_tiles(query: Query, tiling: Tiling, wanted: int, sums: Pointer, tiles: Pointer) -> None:
    """Put the `wanted` nearest tiles first and in order, by the distance to their average row."""
    if tiling.tiles == 1 or query.k > tiling.rows:  # then no order would shrink the radius sooner
        for number in range(tiling.tiles):
            put(tiles, number, 0.0, number)
        return
    state = query.state
    for number in range(tiling.tiles):
        sums[number] = 0
    start, width = extent(query, state.narrow)
    for i in range(start, start + width):
        density = tiling.at.density + query.columns[i] * tiling.tiles
        for number in range(tiling.tiles):
            sums[number] += density[number]
    own, bits = _SCALE * state.ones, _SCALE * query.bits
    for number in range(tiling.tiles):
        ones = _SCALE * tiling.at.typical[number]
        in_columns = _SCALE * sums[number] // 255
        shared = min(max(ones - in_columns if state.narrow == CLEAR else in_columns, own + ones - bits, 0), own, ones)
        expected = distance(query.terms, shared, own - shared, ones - shared, bits - own - ones + shared)
        put(tiles, number, expected, number)
    arrange(tiles, tiling.tiles, 0, wanted)

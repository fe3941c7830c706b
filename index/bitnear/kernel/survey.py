"""What a query can tell about a tiling before it reads a column: which rows must be far, and which may be near."""

import numpy as np

from bitnear.kernel.budget import distance
from bitnear.kernel.grouping import hamming
from bitnear.kernel.jit import routine, step
from bitnear.kernel.pointers import Pointer, pointer_at
from bitnear.kernel.query import BOTH, CLEAR, SET, Query, columns_of, terms_of
from bitnear.kernel.ranking import put, select, sort
from bitnear.kernel.tiles import Tiling

_SCALE = 16  # expected counts are kept in sixteenths


@routine
def bound_tiles(query: Query, tiling: Tiling, apart: Pointer) -> None:
    """For each tile, a Hamming distance below which it has no row. Both bounds are the triangle inequality's.

    For the centre of a row's cell, h(query, row) ≥ h(query, centre) − h(row, centre), and a tile is as near as the
    nearest of its cells. For every pivot, h(query, row) ≥ |h(query, pivot) − h(row, pivot)|.
    """
    own, words = pointer_at(query.words, np.int64), (tiling.columns + 63) >> 6
    for tile in range(tiling.tiles):
        apart[tile] = tiling.columns if tiling.cells else 0
    for cell in range(tiling.cells):
        first, last, radius = tiling.at.cells[3 * cell], tiling.at.cells[3 * cell + 1], tiling.at.cells[3 * cell + 2]
        gap = max(hamming(own, tiling.at.centres + cell * words, words) - radius, 0)
        for tile in range(first, last + 1):
            apart[tile] = min(apart[tile], gap)
    for pivot in range(tiling.pivots):
        away = hamming(own, tiling.at.pivots + pivot * words, words)
        nearest, farthest = tiling.at.nearest + pivot * tiling.tiles, tiling.at.farthest + pivot * tiling.tiles
        for tile in range(tiling.tiles):
            apart[tile] = max(apart[tile], np.int32(nearest[tile] - away), np.int32(away - farthest[tile]))


@routine
def rank_tiles(query: Query, tiling: Tiling, wanted: int, sums: Pointer, tiles: Pointer) -> None:
    """Put the `wanted` nearest tiles first and in order, by the distance to their average row."""
    for number in range(tiling.tiles):
        sums[number] = 0
    for side in range(2):
        if query.usual_side == side or query.usual_side == BOTH:
            columns, width = columns_of(query, side)
            flip = np.uint8(0xFF if side == SET else 0)
            for i in range(width):
                density = tiling.at.density + columns[i] * tiling.tiles
                for number in range(tiling.tiles):
                    sums[number] += density[number] ^ flip
    for number in range(tiling.tiles):
        put(tiles, number, _expected_distance(query, tiling.at.typical[number], _SCALE * sums[number] // 255), number)
    if wanted < tiling.tiles:
        select(tiles, tiling.tiles, wanted)
    sort(tiles, wanted)  # any order is right, so it may fail


@step
def _expected_distance(query: Query, typical: int, misses: int) -> float:
    if query.usual_side == BOTH:
        return float(misses)
    own, ones, bits = _SCALE * query.ones, _SCALE * typical, _SCALE * query.bits
    shared = min(max((ones if query.usual_side == CLEAR else own) - misses, own + ones - bits, 0), own, ones)
    return distance(terms_of(query), shared, own - shared, ones - shared, bits - own - ones + shared)

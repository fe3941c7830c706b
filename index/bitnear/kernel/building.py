"""Packed rows into tiles."""

import math

import numpy as np

from bitnear.kernel.grouping import AHEAD, Words, by_likeness, expect_row, frozen, group, hamming
from bitnear.kernel.jit import kernel, step
from bitnear.kernel.lanes import LANE_ROWS, LANE_WORDS, popcount
from bitnear.kernel.pointers import Pointer, address_of, pointer_at, pointer_to
from bitnear.kernel.tiles import (
    BLANKS,
    COARSE_FOLD,
    FOLD,
    GRADES,
    Shape,
    Tile,
    Tiles,
    Tiling,
    open_tile,
    open_tiling,
    transpose,
)
from bitnear.packing import Packed, ceil_div
from bitnear.results import Integers

_MAX_PIVOTS = 32
_SUMMARISED_LANES = COARSE_FOLD  # in a tile, at least
_DENSITIES = 1 / 12, 1 / 30  # up to which rows get a summary, and a coarse one: a fuller one would rule out too few


def build_tiles(rows: Packed, bits: int, keys: Integers) -> Tiles:
    """Tiles of these rows, whose keys must ascend."""
    words = _as_words(rows)
    summaries = _useful_summaries(words, bits) if len(rows) >= _SUMMARISED_LANES * LANE_ROWS else 0
    order, tile_lanes, pivots, cells = group(words, _tile_lanes(len(rows)), summaries > 0)
    summaries *= tile_lanes >= _SUMMARISED_LANES
    for start in range(0, len(order), tile_lanes * LANE_ROWS):  # their order among rows of one popcount
        members = order[start : start + tile_lanes * LANE_ROWS]
        members.sort()
        if summaries:
            members[:] = by_likeness(words, members)
    tiles = Tiles.allocate(Shape(bits, len(rows), tile_lanes, min(len(pivots), _MAX_PIVOTS), len(cells), summaries))
    tiles.sections.pivots[:] = pivots[:_MAX_PIVOTS]
    for number, cell in enumerate(cells):
        first, last = (place // (tile_lanes * LANE_ROWS) for place in (cell.start, cell.end - 1))
        tiles.sections.centres[number], tiles.sections.cells[number] = cell.centre, (first, last, cell.radius)
    _fill(tiles.address, words, order, totals := np.zeros(tiles.sections.grades.shape[1], np.int64))
    if summaries:
        tiles.sections.grades[0] = _even_grades(totals)
    tiles.keys[:] = keys[order]
    return tiles


def _tile_lanes(rows: int) -> int:
    """Memory delivers long columns faster, and wide tiles have narrow lanes; but one tile alone prunes nothing."""
    return min(1 << max(rows // (3 * LANE_ROWS), 16).bit_length() - 1, 64)


def _useful_summaries(words: Words, bits: int) -> int:
    ones = np.bitwise_count(words[:: len(words) // 1024]).sum(axis=1).mean()
    return sum(bool(ones <= density * bits) for density in _DENSITIES)


def _even_grades(totals: Integers) -> Integers:
    """Grades that share the set bits evenly, and so those of a query that is like the rows."""
    order, grades = np.argsort(totals, kind="stable"), np.empty_like(totals)
    grades[order] = GRADES * totals[order].cumsum() // (totals.sum() + 1)
    return grades


def _as_words(rows: Packed) -> Words:
    if rows.shape[1] % 8:
        padded = np.zeros((len(rows), rows.shape[1] // 8 * 8 + 8), np.uint8)
        padded[:, : rows.shape[1]] = rows
        rows = padded
    return frozen(np.require(rows.view(np.int64), requirements=["C", "A"]))


@kernel
def _fill(address: int, words: Words, order: Integers, totals: Integers) -> None:
    """Write every tile. Leave in `order` the row of each slot, and in `totals` the set bits of each column."""
    tiling = open_tiling(address)
    block = np.empty(LANE_ROWS, np.int64)
    members = np.empty(tiling.tile_lanes * LANE_ROWS, np.int64)
    starts = np.empty(tiling.columns + 2, np.int64)
    for number in range(tiling.tiles):
        first = number * len(members)
        size = min(len(members), tiling.rows - first)
        for i in range(size):
            members[i] = order[first + i]
        _measure_rows(tiling, number, words, pointer_to(members), size)
        _order_by_popcount(tiling, first, pointer_to(members), size, pointer_to(starts), pointer_to(order))
        for slot in range(first, first + size, LANE_ROWS):
            _write_lane(tiling, slot // LANE_ROWS, words, pointer_to(order) + slot, pointer_to(block))
        tile = open_tile(tiling, number)
        _measure_columns(tiling, tile, pointer_to(totals))
        for column in range(tiling.columns + BLANKS if tiling.summaries else 0):
            at = column * tile.stride
            _summarise(tile.columns + at, tile.lanes, tile.summary + at)
            if tiling.summaries > 1:
                _summarise(tile.summary + at, ceil_div(tile.lanes, FOLD), tile.coarse + at)


@step
def _measure_rows(tiling: Tiling, tile: int, words: Words, members: Pointer, size: int) -> None:
    """Note the tile's range of distances to each pivot, and each member's popcount."""
    width = words.shape[1]
    for i in range(size):
        expect_row(words, members[min(i + AHEAD, size - 1)])
        for pivot in range(tiling.pivots):
            apart = hamming(pointer_to(words) + members[i] * width, tiling.at.pivots + pivot * width, width)
            at = pivot * tiling.tiles + tile
            tiling.at.nearest[at] = min(tiling.at.nearest[at], apart) if i else apart
            tiling.at.farthest[at] = max(tiling.at.farthest[at], apart)
            if pivot == 0:
                tiling.at.ones[tile * tiling.tile_lanes * LANE_ROWS + i] = apart


@step
def _order_by_popcount(
    tiling: Tiling, first: int, members: Pointer, size: int, starts: Pointer, order: Pointer
) -> None:
    """A counting sort, which keeps equal popcounts in their order."""
    ones = tiling.at.ones + first
    for count in range(tiling.columns + 2):
        starts[count] = 0
    for i in range(size):
        starts[ones[i] + 1] += 1
    for count in range(tiling.columns):
        starts[count + 1] += starts[count]
    for i in range(size):
        order[first + starts[ones[i]]] = members[i]
        starts[ones[i]] += 1
    count = 0
    for i in range(size):
        while starts[count] <= i:
            count += 1
        ones[i] = count


@step
def _write_lane(tiling: Tiling, lane: int, words: Words, members: Pointer, block: Pointer) -> None:
    """Turn a lane's rows into columns, 64 by 64 bits at a time."""
    tile, size = open_tile(tiling, lane // tiling.tile_lanes), min(LANE_ROWS, tiling.rows - lane * LANE_ROWS)
    ones, columns = tiling.at.ones + lane * LANE_ROWS, tile.columns + (lane - tile.first_lane) * LANE_WORDS
    tiling.at.spans[2 * lane], tiling.at.spans[2 * lane + 1] = ones[0], ones[size - 1]
    for word in range(words.shape[1]):
        for i in range(LANE_ROWS):
            block[i] = words[members[i], word] if i < size else 0
        for part in range((size + 63) // 64):
            square = block + 64 * part
            transpose(square)
            for column in range(64 * word, min(64 * word + 64, tiling.columns)):
                columns[column * tile.stride + part] = square[column & 63]


@step
def _measure_columns(tiling: Tiling, tile: Tile, totals: Pointer) -> None:
    """Note the tile's densities, and fill its column of all rows."""
    size, total = min(tile.lanes * LANE_ROWS, tiling.rows - tile.first_lane * LANE_ROWS), 0
    least, greatest = 255, 0
    for column in range(tiling.columns):
        ones = 0
        for word in range(tile.lanes * LANE_WORDS):
            ones += popcount(tile.columns[column * tile.stride + word])
        density = tiling.at.density[column * tiling.tiles + tile.number] = (255 * ones + size // 2) // size
        totals[column] += ones
        if not tiling.summaries:  # in steps that are finest near none and near all
            angle = math.asin(math.sqrt(ones / size)) / (math.pi / 2)
            tiling.at.grades[tile.number * tiling.columns + column] = min(int(GRADES * angle), GRADES - 1)
        least, greatest, total = min(least, density), max(greatest, density), total + ones
    tiling.at.contrast[tile.number], tiling.at.typical[tile.number] = greatest - least, total // size
    for word in range(tile.lanes * LANE_WORDS):
        tile.columns[(tiling.columns + 1) * tile.stride + word] = -1


@step
def _summarise(column: Pointer, lanes: int, summary: Pointer) -> None:
    """Write the summary of a column of so many lanes, 16 bits for each word. The masks are those of a FOLD of four."""
    for word in range(lanes * LANE_WORDS):
        bits = column[word] | column[word] >> 1
        bits = (bits | bits >> 2) & 0x1111111111111111
        bits = (bits | bits >> 3) & 0x0303030303030303
        bits = (bits | bits >> 6) & 0x000F000F000F000F
        bits = (bits | bits >> 12) & 0x000000FF000000FF
        pointer_at(address_of(summary), np.uint16)[word] = bits | bits >> 24

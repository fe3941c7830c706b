"""Packed rows into tiles."""

import numpy as np

from bitnear.kernel.grouping import AHEAD, Words, by_likeness, expect_row, frozen, group, hamming, middle_of, popcounts
from bitnear.kernel.jit import kernel, step
from bitnear.kernel.lanes import LANE_ROWS, LANE_WORDS, popcount
from bitnear.kernel.pointers import Pointer, address_of, bit_of, pointer_at, pointer_to
from bitnear.kernel.tiles import (
    BLANKS,
    COARSE_FOLD,
    FOLD,
    GRADES,
    HEIGHT_BITS,
    SHIFTED_BITS,
    Sections,
    Shape,
    Tile,
    Tiles,
    Tiling,
    height_and_ones,
    open_tile,
    open_tiling,
    transpose,
)
from bitnear.packing import Packed, ceil_div
from bitnear.results import Integers

_MAX_PIVOTS = 32
_SUMMARISED_LANES = COARSE_FOLD  # in a tile, at least
_DENSITIES = 1 / 12, 1 / 30  # up to which rows get a summary, and a coarse one: a fuller one would rule out too few
_GRADE_OF = (np.arcsin(np.sqrt(np.arange(0.5, 256) / 256)) / (np.pi / 2) * GRADES).astype(np.uint8)
"""A density's grade, in steps that are finest near none and near all."""


def build_tiles(rows: Packed, bits: int, keys: Integers, for_hamming: bool = False) -> Tiles:
    """Tiles of these rows, whose keys must ascend. They serve every measure, but may favour Hamming distances."""
    words = _as_words(rows)
    summaries = _useful_summaries(words, bits) if len(rows) >= _SUMMARISED_LANES * LANE_ROWS else 0
    order, tile_lanes, pivots, cells = group(words, _tile_lanes(len(rows)), summaries > 0)
    summaries *= tile_lanes >= _SUMMARISED_LANES
    parts = [order[start : start + tile_lanes * LANE_ROWS] for start in range(0, len(order), tile_lanes * LANE_ROWS)]
    for members in parts:  # their order among rows of one height
        members.sort()
        if summaries:
            members[:] = by_likeness(words, members)
    origins = _useful_origins(words, bits, parts) if for_hamming and not cells else []
    pivots = pivots[:_MAX_PIVOTS]
    tiles = Tiles.allocate(Shape(bits, len(rows), tile_lanes, len(pivots), len(cells), summaries, bool(origins)))
    tiles.sections.pivots[:] = pivots
    if origins:
        tiles.sections.origins[:] = origins
    for number, cell in enumerate(cells):
        first, last = (place // (tile_lanes * LANE_ROWS) for place in (cell.start, cell.end - 1))
        tiles.sections.centres[number], tiles.sections.cells[number] = cell.centre, (first, last, cell.radius)
    _fill(tiles.address, words, order, totals := np.zeros(len(tiles.sections.density), np.int64))
    if origins:
        _order_columns(tiles.sections)
    else:
        tiles.sections.grades[:] = _even_grades(totals) if summaries else _GRADE_OF[tiles.sections.density.T]
    tiles.keys[:] = keys[order]
    return tiles


def _tile_lanes(rows: int) -> int:
    """Memory delivers long columns faster, and wide tiles have narrow lanes; but one tile alone prunes nothing."""
    return min(1 << max(rows // (3 * LANE_ROWS), 16).bit_length() - 1, 64)


def _useful_summaries(words: Words, bits: int) -> int:
    return sum(_typical_ones(words) <= density * bits for density in _DENSITIES)


def _useful_origins(words: Words, bits: int, parts: list[Integers]) -> list[Words]:
    """One for each tile; or none, unless rows are much nearer to that of their own tile than chance would put them.

    Rows with few set bits, or few clear ones, are told apart better by their popcounts.
    """
    if len(parts) < 2 or bits >= SHIFTED_BITS or not bits / 3 <= _typical_ones(words) <= 2 * bits / 3:
        return []
    origins = [middle_of(words, part) for part in parts]
    some = np.concatenate([words[part[::16]] ^ origin for part, origin in zip(parts, origins, strict=True)])
    return origins if _typical_ones(some) < bits / 2 - bits**0.5 else []


def _typical_ones(words: Words) -> float:
    return float(popcounts(words[:: len(words) // 1024 + 1]).mean())


def _order_columns(sections: Sections) -> None:
    flipped = np.unpackbits(sections.origins.view(np.uint8), axis=1, count=len(sections.density), bitorder="little")
    sections.orders[:, 0] = np.argsort(sections.density.T ^ 255 * flipped, kind="stable")
    sections.orders[:, 1] = sections.orders[:, 0, ::-1]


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
    entries = np.empty(len(members), np.int64)
    starts = np.empty(tiling.columns + 2, np.int64)
    for number in range(tiling.tiles):
        first = number * len(members)
        size = min(len(members), tiling.rows - first)
        for i in range(size):
            members[i] = order[first + i]
        tile = open_tile(tiling, number)
        _measure_rows(tiling, tile, words, pointer_to(members), size, pointer_to(entries))
        _order_by_height(tiling, first, size, pointer_to(entries), pointer_to(starts))
        for i in range(size):
            order[first + entries[i]] = members[i]
        for slot in range(first, first + size, LANE_ROWS):
            _note_spans(tiling, slot // LANE_ROWS)
            _write_lane(tiling, tile, slot // LANE_ROWS, words, pointer_to(order) + slot, pointer_to(block))
        _measure_columns(tiling, tile, pointer_to(totals))
        for column in range(tiling.columns + BLANKS if tiling.summaries else 0):
            at = column * tile.stride
            _summarise(tile.columns + at, tile.lanes, tile.summary + at)
            if tiling.summaries > 1:
                _summarise(tile.summary + at, ceil_div(tile.lanes, FOLD), tile.coarse + at)


@step
def _measure_rows(tiling: Tiling, tile: Tile, words: Words, members: Pointer, size: int, entries: Pointer) -> None:
    """Note the tile's range of distances to each pivot, and each member's entry for `Sections.heights`."""
    width = words.shape[1]
    for i in range(size):
        expect_row(words, members[min(i + AHEAD, size - 1)])
        row = pointer_to(words) + members[i] * width
        for pivot in range(tiling.pivots):
            apart, at = hamming(row, tiling.at.pivots + pivot * width, width), pivot * tiling.tiles + tile.number
            tiling.at.nearest[at] = min(tiling.at.nearest[at], apart) if i else apart
            tiling.at.farthest[at] = max(tiling.at.farthest[at], apart)
            if pivot == 0:
                height = hamming(row, tile.origin, width) if tiling.shifted else apart
                entries[i] = height | apart - height << HEIGHT_BITS


@step
def _order_by_height(tiling: Tiling, first: int, size: int, entries: Pointer, starts: Pointer) -> None:
    """Store the entries in order, and leave in each its place. A counting sort keeps equal heights as they were."""
    for height in range(tiling.columns + 2):
        starts[height] = 0
    for i in range(size):
        starts[height_and_ones(entries[i])[0] + 1] += 1
    for height in range(tiling.columns):
        starts[height + 1] += starts[height]
    for i in range(size):
        height = height_and_ones(entries[i])[0]
        place, starts[height] = starts[height], starts[height] + 1
        tiling.at.heights[first + place], entries[i] = entries[i], place


@step
def _note_spans(tiling: Tiling, lane: int) -> None:
    first, end = lane * LANE_ROWS, min((lane + 1) * LANE_ROWS, tiling.rows)
    lowest, fewest = highest, most = height_and_ones(tiling.at.heights[first])
    for slot in range(first, end):
        highest, ones = height_and_ones(tiling.at.heights[slot])
        fewest, most = min(fewest, ones), max(most, ones)
    tiling.at.ones[2 * lane], tiling.at.ones[2 * lane + 1] = fewest, most
    tiling.at.spans[2 * lane], tiling.at.spans[2 * lane + 1] = lowest, highest


@step
def _write_lane(tiling: Tiling, tile: Tile, lane: int, words: Words, members: Pointer, block: Pointer) -> None:
    """Turn a lane's rows into columns, 64 by 64 bits at a time."""
    size, columns = min(LANE_ROWS, tiling.rows - lane * LANE_ROWS), tile.columns + (lane - tile.first_lane) * LANE_WORDS
    for word in range(words.shape[1]):
        for i in range(LANE_ROWS):
            block[i] = words[members[i], word] ^ tile.origin[word] if i < size else 0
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
        if bit_of(tile.origin, column):
            ones = size - ones
        density = tiling.at.density[column * tiling.tiles + tile.number] = (255 * ones + size // 2) // size
        totals[column] += ones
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

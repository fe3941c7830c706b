"""Packed rows into tiles."""

import numpy as np

from bitnear.packing import Packed
from bitnear.search.grouping import Words, group, hamming
from bitnear.search.jit import kernel, step
from bitnear.search.lanes import LANE_ROWS, LANE_WORDS, popcount
from bitnear.search.pointers import Pointer, pointer_to
from bitnear.search.results import Rows
from bitnear.search.tiles import Segment, Shape, Tile, Tiles, open_segment, open_tile

_MAX_PIVOTS = 32


def build_tiles(rows: Packed, bits: int, keys: Rows) -> Tiles:
    """Tiles of these rows, whose keys must ascend."""
    words = _as_words(rows)
    tile_lanes = _tile_lanes(len(rows))
    order, pivots = group(words, tile_lanes * LANE_ROWS)
    tiles = Tiles.allocate(Shape(bits, len(rows), tile_lanes, min(len(pivots), _MAX_PIVOTS)))
    tiles.sections.pivots[:] = pivots[:_MAX_PIVOTS]
    tiles.sections.blanks[1] = -1
    _fill(tiles.address, words, order)
    tiles.keys[:] = keys[order]
    return tiles


def _tile_lanes(rows: int) -> int:
    """Wide tiles stream from memory faster and spread the cost of a visit; many tiles prune better."""
    return min(max(rows // (32 * LANE_ROWS), 4), 16)


def _as_words(rows: Packed) -> Words:
    if rows.shape[1] % 8:
        padded = np.zeros((len(rows), rows.shape[1] // 8 * 8 + 8), np.uint8)
        padded[:, : rows.shape[1]] = rows
        rows = padded
    words = np.require(rows.view(np.int64), requirements=["C", "A"])
    words.flags.writeable = False  # writable arrays would compile the kernels a second time
    return words


@kernel
def _fill(address: int, words: Words, order: Rows) -> None:
    """Write every tile, and leave in `order` the row of each slot."""
    segment = open_segment(address)
    width = words.shape[1]
    block = np.empty(LANE_ROWS, np.int64)
    members = np.empty(segment.tile_lanes * LANE_ROWS, np.int64)
    starts = np.empty(segment.columns + 2, np.int64)
    for number in range(segment.tiles):
        tile = open_tile(segment, number)
        first = tile.first_lane * LANE_ROWS
        size = min(len(members), segment.rows - first)
        for i in range(size):
            members[i] = order[first + i]
        _measure_rows(segment, tile, pointer_to(words), width, pointer_to(members), size)
        _order_by_popcount(segment, first, pointer_to(members), size, pointer_to(starts), pointer_to(order))
        for lane in range(tile.lanes):
            slot = first + lane * LANE_ROWS
            present = min(LANE_ROWS, segment.rows - slot)
            segment.at.spans[2 * (tile.first_lane + lane)] = segment.at.ones[slot]
            segment.at.spans[2 * (tile.first_lane + lane) + 1] = segment.at.ones[slot + present - 1]
            for word in range(width):
                for i in range(LANE_ROWS):
                    block[i] = words[order[slot + i], word] if i < present else 0
                _write_columns(segment, tile, lane, word, pointer_to(block), present)
        _measure_columns(segment, tile, size)


@step
def _measure_rows(segment: Segment, tile: Tile, words: Pointer, width: int, members: Pointer, size: int) -> None:
    """Note the tile's range of distances to each pivot, and each member's popcount."""
    for i in range(size):
        for pivot in range(segment.pivots):
            apart = hamming(words + members[i] * width, segment.at.pivots + pivot * width, width)
            at = pivot * segment.tiles + tile.number
            segment.at.nearest[at] = min(segment.at.nearest[at], apart) if i else apart
            segment.at.farthest[at] = max(segment.at.farthest[at], apart)
            if pivot == 0:
                segment.at.ones[tile.first_lane * LANE_ROWS + i] = apart


@step
def _order_by_popcount(
    segment: Segment, first: int, members: Pointer, size: int, starts: Pointer, order: Pointer
) -> None:
    """A counting sort, which keeps equal popcounts in the order of their keys."""
    ones = segment.at.ones + first
    for count in range(segment.columns + 2):
        starts[count] = 0
    for i in range(size):
        starts[ones[i] + 1] += 1
    for count in range(segment.columns):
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
def _write_columns(segment: Segment, tile: Tile, lane: int, word: int, block: Pointer, present: int) -> None:
    """Turn one word of each of a lane's rows into 64 columns."""
    for part in range((present + 63) // 64):
        square = block + 64 * part
        _transpose(square)
        for column in range(64 * word, min(64 * word + 64, segment.columns)):
            tile.columns[(column * tile.lanes + lane) * LANE_WORDS + part] = square[column & 63]


@step
def _transpose(square: Pointer) -> None:
    """Mirror 64 × 64 bits: swap the two off-diagonal quarters, then those inside each quarter, and so on."""
    size, low = 32, 0xFFFFFFFF
    while size:
        for corner in range(0, 64, 2 * size):
            for i in range(corner, corner + size):
                differing = (square[i] >> size ^ square[i + size]) & low
                square[i] ^= differing << size
                square[i + size] ^= differing
        size >>= 1
        low ^= low << size


@step
def _measure_columns(segment: Segment, tile: Tile, size: int) -> None:
    stride = tile.lanes * LANE_WORDS
    for column in range(segment.columns):
        total = 0
        for word in range(stride):
            total += popcount(tile.columns[column * stride + word])
        segment.at.density[column * segment.tiles + tile.number] = (255 * total + size // 2) // size

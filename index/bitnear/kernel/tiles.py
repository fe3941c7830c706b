"""How rows lie in memory: transposed, in tiles, all in one flat buffer that can be mapped from a file.

A row's place is its slot. 512 slots make a *lane*, and up to 64 lanes of like rows make a
*tile*, which knows its distances to the pivots and holds one bitmap, a *column*, for each bit position. Columns
tell where a row differs from the tile's *origin*, and the number of those places is the row's *height*. Inside a
tile, rows are ordered by height and then by key, so that each lane spans few heights.

Most often the origin is the zero vector, and heights are popcounts. In *shifted* tiles it lies amid the tile's rows.

Sparse rows also have a *summary*: one bit for each FOLD slots, set if any of theirs is. To keep that sparse, rows of
one popcount are then ordered by likeness, and not by key. Very sparse rows have a *coarse* summary too, which is that
of the summary. Such tiles come in *bands*, in which a column runs through the rows of all the tiles, then through their
summaries, and then through the coarse ones: a query reads the same few columns in each tile, and finds their addresses
in the same few lines of the page table. Any other tile is a band by itself.
"""

from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitnear.kernel.jit import kernel, share, step
from bitnear.kernel.lanes import LANE_ROWS, LANE_WORDS, lowest_bit
from bitnear.kernel.pointers import Pointer, pointer_at, pointer_to
from bitnear.packing import Packed, byte_length, ceil_div
from bitnear.results import Integers

LAYOUT = 9
"""Raise this with any change to the buffer: stored segments of another layout are rebuilt."""

GRADES = 32
FOLD = 4
COARSE_FOLD = FOLD * FOLD

HEIGHT_BITS = 17
SHIFTED_BITS = 1 << 31 - HEIGHT_BITS
"""Shifted rows have fewer bits than this, so that one int32 holds both their height and their popcount."""

BLANKS = 2
"""After a tile's own columns come one of no rows and one of all, in which a count can idle."""

Mask = NDArray[np.uint64]

_ALIGNMENT = 64
_HEADER_BYTES = 192
_BAND = 8  # tiles
_SPACED_LANES = 16  # columns this long get a spare lane between them, or all would fall into the same cache sets


class Shape(NamedTuple):
    """The head of the buffer, from which all the rest follows."""

    bits: int
    rows: int
    tile_lanes: int  # a power of two, from 2 to 64; the last tile may have fewer
    pivots: int
    cells: int
    summaries: int  # 0, 1 or 2
    shifted: int  # 0 or 1; never with summaries


class Sections(NamedTuple):
    """The parts of the buffer: arrays in Python, pointers in a kernel."""

    pivots: Any  # int64 [pivot, word]
    nearest: Any  # int32 [pivot, tile]: the least Hamming distance from the pivot to a row of the tile
    farthest: Any  # int32 [pivot, tile]: the greatest
    centres: Any  # int64 [cell, word]
    cells: Any  # int32 [cell, 3]: the first and the last tile that hold its rows, and their distance from its centre
    density: Any  # uint8 [column, tile]: the share of the tile's rows that have the bit, out of 255
    grades: Any  # uint8 [tile, column]: the same in GRADES uneven steps; with summaries, one row serves all tiles
    orders: Any  # uint16 [tile, 2, place], instead if shifted: the columns from the emptiest to the fullest, and back
    contrast: Any  # uint8 [tile]: its greatest density less its least
    typical: Any  # int32 [tile]: the mean popcount
    origins: Any  # int64 [tile, word]; unless they are shifted, one row serves all tiles
    ones: Any  # int32 [lane, 2], if shifted: the lane's least and greatest popcount
    spans: Any  # int32 [lane, 2]: its least and greatest height
    heights: Any  # int32 [slot]: the row's height, and above HEIGHT_BITS what its popcount has more
    keys: Any  # int64 [slot]
    columns: Any  # int64 [band][column, word of the band], and a spare lane for the last panel to end in


class Tiles:
    """Immutable rows, each with a key: the number that a search returns, and by which it breaks ties."""

    def __init__(self, memory: NDArray[np.uint8]) -> None:
        self.memory = memory = np.asarray(memory)
        self.address: int = memory.ctypes.data
        self.shape = Shape(*memory[: 8 * len(Shape._fields)].view(np.int64).tolist())
        self.bits = self.shape.bits
        self.sections = Sections(
            *(np.ndarray(shape, kind, memory, start) for start, kind, shape in _layout(self.shape)[0])
        )

    @staticmethod
    def allocate(shape: Shape) -> Tiles:
        """Tiles of all zeros, for the builder to fill."""
        sections, size = _layout(shape)
        memory, header = aligned_zeros(size), [*shape, *(start for start, _, _ in sections)]
        memory[: 8 * len(header)].view(np.int64)[:] = header
        return Tiles(memory)

    def __len__(self) -> int:
        return self.shape.rows

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.memory,)

    @property
    def keys(self) -> Integers:
        """The key of each slot."""
        keys: Integers = self.sections.keys
        return keys

    @cached_property
    def max_ones(self) -> int:
        return int((self.sections.ones if self.shape.shifted else self.sections.spans).max(initial=0))

    @cached_property
    def cost(self) -> int:
        """The bytes in the columns of a query that is like these rows."""
        ones = float(self.sections.typical.mean()) if len(self) else 0
        return int(len(self) * max(min(ones, self.bits - ones), 8)) // 8

    @cached_property
    def everything(self) -> Mask:
        """The mask that allows every row."""
        return slot_mask(np.ones(len(self), bool))

    def vectors(self, slots: Integers | None = None) -> Packed:
        """The rows in these slots, or in all."""
        chosen = np.arange(len(self)) if slots is None else np.asarray(slots, np.int64)
        order = np.argsort(chosen, kind="stable")
        if len(chosen) and not 0 <= chosen[order[0]] <= chosen[order[-1]] < len(self):
            raise IndexError("no such slot")
        words = np.empty((len(chosen), ceil_div(self.bits, 64)), np.int64)
        _gather(self.address, chosen[order], order, words)
        return np.ascontiguousarray(words.view(np.uint8)[:, : byte_length(self.bits)])


def aligned_zeros(size: int) -> NDArray[np.uint8]:
    """Memory for tiles: a lane that straddled two cache lines would take twice as long to read."""
    memory = np.zeros(size + _ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % _ALIGNMENT :][:size]


def _unpickled(memory: NDArray[np.uint8]) -> Tiles:
    (own := aligned_zeros(len(memory)))[:] = memory
    return Tiles(own)


def slot_mask(allowed: NDArray[np.bool_]) -> Mask:
    """One bit a slot, from one bool a slot: slot s is bit s % 64 of word s // 64, and the last lane is whole."""
    mask = np.zeros(ceil_div(len(allowed), LANE_ROWS) * LANE_WORDS, np.uint64)
    mask.view(np.uint8)[: byte_length(len(allowed))] = np.packbits(allowed, bitorder="little")
    return mask


def _layout(shape: Shape) -> tuple[list[tuple[int, type, tuple[int, ...]]], int]:
    """The start, type and shape of each section, and the size of the whole."""
    columns = 8 * byte_length(shape.bits)
    lanes = ceil_div(shape.rows, LANE_ROWS)
    tiles = ceil_div(lanes, shape.tile_lanes)
    bands = ceil_div(tiles, _BAND if shape.summaries else 1)
    stored = _with_summaries(lanes, shape.summaries) + bands * (min(lanes, shape.tile_lanes) >= _SPACED_LANES)
    sections = Sections(
        pivots=(np.int64, (shape.pivots, ceil_div(columns, 64))),
        nearest=(np.int32, (shape.pivots, tiles)),
        farthest=(np.int32, (shape.pivots, tiles)),
        centres=(np.int64, (shape.cells, ceil_div(columns, 64))),
        cells=(np.int32, (shape.cells, 3)),
        density=(np.uint8, (columns, tiles)),
        grades=(np.uint8, (0 if shape.shifted else 1 if shape.summaries else tiles, columns)),
        orders=(np.uint16, (tiles * shape.shifted, 2, columns)),
        contrast=(np.uint8, (tiles,)),
        typical=(np.int32, (tiles,)),
        origins=(np.int64, (tiles if shape.shifted else 1, ceil_div(columns, 64))),
        ones=(np.int32, (lanes * shape.shifted, 2)),
        spans=(np.int32, (lanes, 2)),
        heights=(np.int32, (shape.rows,)),
        keys=(np.int64, (shape.rows,)),
        columns=(np.int64, ((stored * (columns + BLANKS) + 1) * LANE_WORDS,)),
    )
    layout, end = [], _HEADER_BYTES
    for kind, dimensions in sections:
        layout.append((end, kind, dimensions))
        end += ceil_div(prod(dimensions) * np.dtype(kind).itemsize, _ALIGNMENT) * _ALIGNMENT
    return layout, end


def _with_summaries(lanes: int, summaries: int) -> int:
    """So many lanes, and those of their summaries."""
    return lanes + (summaries > 0) * ceil_div(lanes, FOLD) + (summaries > 1) * ceil_div(lanes, COARSE_FOLD)


share(_with_summaries)


class Tiling(NamedTuple):
    """`Tiles` as a kernel sees them."""

    at: Sections
    rows: int
    columns: int  # whole bytes of them: those of padding bits are empty
    lanes: int
    tiles: int
    tile_lanes: int
    pivots: int
    cells: int
    summaries: int
    shifted: int


class Tile(NamedTuple):
    number: int
    first_lane: int
    lanes: int
    origin: Pointer
    columns: Pointer
    summary: Pointer  # its columns, if it has one
    coarse: Pointer
    stride: int  # the words from one column to the next


class Span(NamedTuple):
    """The popcounts of some rows, and their heights."""

    fewest: int
    most: int
    lowest: int
    highest: int
    shifted: int


@step
def open_tiling(address: int) -> Tiling:
    header = pointer_at(address, np.int64)
    bits, rows, tile_lanes, shifted, starts = header[0], header[1], header[2], header[6], header + 7
    sections = Sections(
        pointer_at(address + starts[0], np.int64),
        pointer_at(address + starts[1], np.int32),
        pointer_at(address + starts[2], np.int32),
        pointer_at(address + starts[3], np.int64),
        pointer_at(address + starts[4], np.int32),
        pointer_at(address + starts[5], np.uint8),
        pointer_at(address + starts[6], np.uint8),
        pointer_at(address + starts[7], np.uint16),
        pointer_at(address + starts[8], np.uint8),
        pointer_at(address + starts[9], np.int32),
        pointer_at(address + starts[10], np.int64),
        pointer_at(address + starts[11], np.int32),  # where it is empty, this is `spans`, which then say the same
        pointer_at(address + starts[12], np.int32),
        pointer_at(address + starts[13], np.int32),
        pointer_at(address + starts[14], np.int64),
        pointer_at(address + starts[15], np.int64),
    )
    lanes, columns = ceil_div(rows, LANE_ROWS), ceil_div(bits, 8) * 8
    tiles = (lanes + tile_lanes - 1) >> lowest_bit(tile_lanes)
    return Tiling(sections, rows, columns, lanes, tiles, tile_lanes, header[3], header[4], header[5], shifted)


@step
def open_tile(tiling: Tiling, number: int) -> Tile:
    band, band_lanes = number, tiling.tile_lanes
    if tiling.summaries:
        band, band_lanes = number // _BAND, _BAND * band_lanes
    first_lane, start = number * tiling.tile_lanes, band * band_lanes
    spacer = min(tiling.lanes, tiling.tile_lanes) >= _SPACED_LANES
    before = (_with_summaries(start, tiling.summaries) + band * spacer) * (tiling.columns + BLANKS)
    lanes, inside = min(band_lanes, tiling.lanes - start), first_lane - start
    return Tile(
        number,
        first_lane,
        min(tiling.tile_lanes, tiling.lanes - first_lane),
        tiling.at.origins + tiling.shifted * number * ceil_div(tiling.columns, 64),
        tiling.at.columns + (before + inside) * LANE_WORDS,
        tiling.at.columns + (before + lanes + inside // FOLD) * LANE_WORDS,
        tiling.at.columns + (before + _with_summaries(lanes, 1) + inside // COARSE_FOLD) * LANE_WORDS,
        (_with_summaries(lanes, tiling.summaries) + spacer) * LANE_WORDS,
    )


@step
def span_of(tiling: Tiling, first: int, end: int) -> Span:
    """Of these lanes of one tile: no more than two, if it is shifted."""
    ones, heights, last = tiling.at.ones, tiling.at.spans, end - 1
    fewest, most = min(ones[2 * first], ones[2 * last]), max(ones[2 * first + 1], ones[2 * last + 1])
    return Span(fewest, most, heights[2 * first], heights[2 * last + 1], tiling.shifted)


@step
def height_and_ones(entry: int) -> tuple[int, int]:
    """What an entry of `Sections.heights` holds."""
    height = entry & (1 << HEIGHT_BITS) - 1
    return height, height + (entry >> HEIGHT_BITS)


@step
def transpose(square: Pointer) -> None:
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


@kernel
def _gather(address: int, slots: Integers, places: Integers, rows: NDArray[np.int64]) -> None:
    """Turn columns back into rows, 64 by 64 bits at a time: `slots` ascend, and go to these `places`."""
    tiling, square, first = open_tiling(address), np.empty(64, np.int64), 0
    while first < len(slots):
        end = first
        while end < len(slots) and slots[end] >> 6 == slots[first] >> 6:
            end += 1
        tile = open_tile(tiling, slots[first] // (tiling.tile_lanes * LANE_ROWS))
        columns = tile.columns + ((slots[first] >> 6) - tile.first_lane * LANE_WORDS)
        for word in range(rows.shape[1]):
            for bit in range(64):
                square[bit] = columns[(64 * word + bit) * tile.stride] if 64 * word + bit < tiling.columns else 0
            transpose(pointer_to(square))
            for i in range(first, end):
                rows[places[i], word] = square[slots[i] & 63] ^ tile.origin[word]
        first = end

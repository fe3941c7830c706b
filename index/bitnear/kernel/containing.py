"""The rows that have every bit of a *screen*. No miss is allowed, so there is nothing to count."""

import numpy as np

from bitnear.kernel.counting import BLOCK
from bitnear.kernel.jit import entry, kernel, step
from bitnear.kernel.lanes import LANE_WORDS, PANEL_WORDS, any_row, bit_plane, load, lowest_bit, store
from bitnear.kernel.pointers import Pointer, bit_of, pointer_to
from bitnear.kernel.tiles import Mask, Tile, Tiles, Tiling, open_tile, open_tiling
from bitnear.kernel.visits import panels_from
from bitnear.packing import Packed, byte_length


def containing(tiles: Tiles, allowed: Mask | None, screens: Packed) -> Mask:
    """Those of the allowed slots whose rows have all the bits of any one of the screens."""
    allowed = tiles.everything if allowed is None else allowed
    if screens.shape[1] != byte_length(tiles.bits) or len(allowed) != len(tiles.everything):
        raise ValueError("the screens and the mask must fit the tiles")
    passed = np.zeros_like(allowed)
    compiled = entry(_pass_screens, "(int64, int64[::1], uint8[:, ::1], int64[::1])")
    compiled(tiles.address, allowed.view(np.int64), np.ascontiguousarray(screens), passed.view(np.int64))
    return passed


@kernel
def _pass_screens(address: int, allowed: Mask, screens: Packed, passed: Mask) -> None:
    tiling = open_tiling(address)
    columns = np.empty(tiling.columns + BLOCK, np.int64)
    rows = np.empty(tiling.tile_lanes * LANE_WORDS, np.int64)
    for screen in range(len(screens)):
        width = _list_columns(tiling, pointer_to(screens) + screen * screens.shape[1], pointer_to(columns))
        for number in range(tiling.tiles):
            tile = open_tile(tiling, number)
            first, words = tile.first_lane * LANE_WORDS, tile.lanes * LANE_WORDS
            for word in range(len(rows)):
                rows[word] = allowed[first + word] & ~passed[first + word] if word < words else 0
            _narrow(tile, pointer_to(columns), width, pointer_to(rows))
            for word in range(words):
                passed[first + word] |= rows[word]


@step
def _list_columns(tiling: Tiling, screen: Pointer, columns: Pointer) -> int:
    """List the screen's columns in whole blocks, which the first fills up, and return how many they are."""
    width = 0
    for column in range(tiling.columns):
        columns[width] = column
        width += screen[column >> 3] >> (column & 7) & 1
    while width % BLOCK:
        columns[width], width = columns[0], width + 1
    return width


@step
def _narrow(tile: Tile, columns: Pointer, width: int, rows: Pointer) -> None:
    """Keep the rows that have all these columns: a block at a time, along the panels that still have any."""
    live = panels_from(tile, tile.first_lane)
    for block in range(0, width, BLOCK):
        waiting = live
        while waiting:
            number, waiting = lowest_bit(waiting), waiting & waiting - 1
            left, panel = load(rows + number * PANEL_WORDS), tile.columns + number * PANEL_WORDS
            for i in range(BLOCK):
                column = columns[block + i]
                left = left & (load(panel + column * tile.stride) ^ bit_plane(bit_of(tile.origin, column), 0))
            store(rows + number * PANEL_WORDS, left)
            live ^= (not any_row(left)) << number

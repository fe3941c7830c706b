"""The working memory of one traversal, carved from a single allocation."""

from typing import NamedTuple

import numpy as np

from bitnear.kernel.counting import GRADES, LANE_STATE, Counters
from bitnear.kernel.jit import step
from bitnear.kernel.pointers import Pointer, address_of, pointer_at
from bitnear.kernel.ranking import ENTRY_WORDS
from bitnear.kernel.tiles import open_tiling
from bitnear.packing import ceil_div
from bitnear.results import Integers

_LINE = 64  # bytes


class Workspace(NamedTuple):
    words: Pointer  # [query, word]
    columns: Pointer  # [query, 2, column]
    apart: Pointer  # [query, tile]
    done: Pointer  # [query, tile]
    sums: Pointer  # [tile]
    nearest: Pointer  # an entry for each tile
    counters: Counters
    tiles: int  # the most that any of the tilings has
    end: int


@step
def carve(address: int, parts: Integers, queries: int, bits: int) -> Workspace:
    """Lay a workspace out from an address. Laid out from 0, its `end` tells how many bytes to allocate."""
    tiles = lanes = 0
    for part in range(len(parts)):
        tiling = open_tiling(parts[part, 0])
        tiles, lanes = max(tiles, tiling.tiles), max(lanes, tiling.tile_lanes)
    at = _aligned(address)
    words, at = _take(at, queries * _words(bits), np.int64)
    columns, at = _take(at, queries * 2 * 64 * _words(bits), np.uint16)
    apart, at = _take(at, queries * tiles, np.int32)
    done, at = _take(at, queries * tiles, np.uint8)
    sums, at = _take(at, tiles, np.int32)
    nearest, at = _take(at, tiles * ENTRY_WORDS, np.int64)
    planes, at = _take(at, lanes * LANE_STATE, np.int64)
    budgets, at = _take(at, lanes, np.int64)
    grades, at = _take(at, GRADES, np.int64)
    return Workspace(words, columns, apart, done, sums, nearest, Counters(planes, budgets, grades), tiles, at + _LINE)


@step
def vectors_of(space: Workspace, q: int, bits: int) -> tuple[Pointer, Pointer, Pointer]:
    """A query's words, its columns, and its columns in order."""
    columns = space.columns + 2 * q * 64 * _words(bits)
    return space.words + q * _words(bits), columns, columns + 64 * _words(bits)


@step
def _take(address: int, items: int, kind: type) -> tuple[Pointer, int]:
    """A pointer to some items at an address, and the next free address."""
    pointer = pointer_at(address, kind)
    return pointer, _aligned(address_of(pointer + items))


@step
def _aligned(address: int) -> int:
    return ceil_div(address, _LINE) * _LINE


@step
def _words(bits: int) -> int:
    return (bits + 63) >> 6

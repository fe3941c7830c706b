"""The working memory of one sweep, carved from a single allocation."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from bitnear.measures.formulas import Terms
from bitnear.search.counting import GRADES, LANE_STATE, Counters
from bitnear.search.jit import step
from bitnear.search.pointers import Pointer, address_of, pointer_at
from bitnear.search.query import Query
from bitnear.search.ranking import ENTRY_WORDS
from bitnear.search.results import Rows
from bitnear.search.tiles import open_segment

_LINE = 64  # bytes


class Workspace(NamedTuple):
    words: Pointer  # [query, word]
    columns: Pointer  # [query, 2, column]
    apart: Pointer  # [query, band]
    visited: Pointer  # [query, tile]
    sums: Pointer  # [tile]
    nearest: Pointer  # an entry for each tile
    counters: Counters
    end: int


@step
def carve(address: int, parts: Rows, queries: int, bits: int) -> Workspace:
    """Lay a workspace out from an address. Laid out from 0, its `end` tells how many bytes to allocate."""
    bands = tiles = lanes = 0
    for part in range(len(parts)):
        segment = open_segment(parts[part, 0])
        bands, tiles, lanes = max(bands, segment.bands), max(tiles, segment.tiles), max(lanes, segment.tile_lanes)
    at = _aligned(address)
    words, at = _take(at, queries * _words(bits), np.int64)
    columns, at = _take(at, queries * 2 * _most_columns(bits), np.uint16)
    apart, at = _take(at, queries * bands, np.int32)
    visited, at = _take(at, queries * tiles, np.uint8)
    sums, at = _take(at, tiles, np.int32)
    nearest, at = _take(at, tiles * ENTRY_WORDS, np.int64)
    planes, at = _take(at, lanes * LANE_STATE, np.int64)
    budgets, at = _take(at, lanes, np.int64)
    grades, at = _take(at, GRADES, np.int64)
    return Workspace(words, columns, apart, visited, sums, nearest, Counters(planes, budgets, grades), at + _LINE)


@njit(inline="always")  # type: ignore[untyped-decorator]  # as a step, it could not return a record
def query_at(space: Workspace, states: Any, q: int, terms: Terms, bits: int, k: int) -> Query:
    columns = space.columns + 2 * q * _most_columns(bits)
    return Query(states[q], space.words + q * _words(bits), columns, columns + _most_columns(bits), k, terms, bits)


@step
def _take(address: int, items: int, kind: type) -> tuple[Pointer, int]:
    pointer = pointer_at(address, kind)
    return pointer, _aligned(address_of(pointer + items))


@step
def _aligned(address: int) -> int:
    return -(-address // _LINE) * _LINE


@step
def _words(bits: int) -> int:
    return (bits + 63) >> 6


@step
def _most_columns(bits: int) -> int:
    return bits // 2 + 8

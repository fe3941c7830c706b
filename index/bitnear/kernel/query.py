"""One query inside the kernel: the columns that it reads, and where its search stands.

A query has two *sides*: the columns of its set bits, and those of its clear bits. A *miss* is a column in which a
row differs from the query, so the misses on the set side are S10 and those on the clear side are S01. With both
popcounts known, either fixes all four counts: one side is all that a row needs to be read for.
"""

from typing import Any, NamedTuple

import numpy as np

from bitnear.kernel.jit import step
from bitnear.kernel.lanes import lowest_bit, popcount
from bitnear.kernel.pointers import Pointer
from bitnear.measures.formulas import Terms
from bitnear.packing import ceil_div

SET, CLEAR = 0, 1
NO_KEY = np.iinfo(np.int64).max
MEMO_SIZE = 128

STATE = np.dtype(
    [
        ("ones", np.int64),  # the query's popcount
        ("narrow", np.int64),  # the side with fewer columns
        ("two_sided", np.int64),  # whether the other has few enough to be worth reading too
        ("ordered_for", np.int64),  # the side and the tile for which `ordered` holds
        ("hits", np.int64),  # the address of its hits, as entries of `ranking`
        ("found", np.int64),
        ("room", np.int64),
        ("radius", np.float64),  # a row must precede (radius, last_key) to be a hit
        ("last_key", np.int64),
        ("fewest", np.int64),  # rows whose popcounts lie outside fewest..most are beyond `window_radius`
        ("most", np.int64),
        ("window_radius", np.float64),
        ("reach", np.int64),  # see `budget.reach`
        ("memo_ones", np.int32, MEMO_SIZE),  # a popcount's least S11, and the radius for which that holds
        ("memo_shared", np.int32, MEMO_SIZE),
        ("memo_radius", np.float64, MEMO_SIZE),
    ]
)


class Query(NamedTuple):
    state: Any  # a record of STATE
    words: Pointer
    columns: Pointer  # those of the set side, then those of the clear side
    ordered: Pointer  # those of one side, in the best order for one tile
    k: int
    terms: Terms
    bits: int


@step
def prepare(query: Query, packed: Pointer, radius: float, may_choose: bool) -> None:
    """Set a query up from its packed bytes. `may_choose` says whether there are tiles enough to list both sides for."""
    state, length = query.state, (query.bits + 7) >> 3
    state.ones = 0
    for word in range((length + 7) >> 3):
        value = np.int64(0)
        for byte in range(min(8, length - 8 * word)):
            value |= np.int64(packed[8 * word + byte]) << 8 * byte
        query.words[word] = value
        state.ones += popcount(query.words[word])
    state.narrow = CLEAR if 2 * state.ones > query.bits else SET
    state.two_sided = may_choose and 4 * min(state.ones, query.bits - state.ones) >= query.bits
    for side in (SET, CLEAR):
        if state.two_sided or side == state.narrow:
            _list_columns(query, side, 8 * length)
    state.hits = state.found = state.room = 0
    state.radius, state.last_key = radius, NO_KEY
    state.fewest, state.most, state.window_radius, state.reach = 0, query.bits, np.inf, -1
    for i in range(MEMO_SIZE):
        state.memo_ones[i] = -1


@step
def extent(query: Query, side: int) -> tuple[int, int]:
    """Where a side's columns begin, and how many they are. Padding is clear, and no row ever misses there."""
    ones: int = query.state.ones
    return (ones, ceil_div(query.bits, 8) * 8 - ones) if side == CLEAR else (0, ones)


@step
def _list_columns(query: Query, side: int, columns: int) -> None:
    at = extent(query, side)[0]
    for first in range(0, columns, 64):
        word = query.words[first >> 6] ^ -side
        if columns - first < 64:
            word &= (1 << columns - first) - 1
        while word:
            query.columns[at] = first + lowest_bit(word)
            at += 1
            word &= word - 1

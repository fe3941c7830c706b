"""One query inside the kernel: the columns that it reads, and where its search stands.

A query reads the columns of its set bits or of its clear bits, whichever are fewer. A *miss* is one of those
columns in which a row differs from it: the misses are S10 on the set side and S01 on the clear side. With both
popcounts known, they fix all four counts.
"""

from typing import Any, NamedTuple

import numpy as np

from bitnear.measures.formulas import Terms
from bitnear.search.jit import step
from bitnear.search.lanes import lowest_bit, popcount
from bitnear.search.pointers import Pointer

NO_KEY = np.iinfo(np.int64).max
MEMO_SIZE = 128

STATE = np.dtype(
    [
        ("ones", np.int64),  # the query's popcount
        ("clear", np.int64),  # -1 if it reads its clear bits, else 0
        ("width", np.int64),  # how many columns it reads
        ("ordered_for", np.int64),  # that tile
        ("hits", np.int64),  # the address of its hits, as entries of `ranking`
        ("found", np.int64),
        ("room", np.int64),
        ("radius", np.float64),  # a row must precede (radius, last_key) to be a hit
        ("last_key", np.int64),
        ("fewest", np.int64),  # rows whose popcounts lie outside fewest..most are beyond `window_radius`
        ("most", np.int64),
        ("window_radius", np.float64),
        ("memo_ones", np.int32, MEMO_SIZE),  # a popcount's budget of misses, and the radius for which it holds
        ("memo_budget", np.int32, MEMO_SIZE),
        ("memo_radius", np.float64, MEMO_SIZE),
    ]
)


class Query(NamedTuple):
    state: Any  # a record of STATE
    words: Pointer
    columns: Pointer  # those that it reads
    ordered: Pointer  # the same, in the best order for one tile
    k: int
    terms: Terms
    bits: int


@step
def prepare(query: Query, packed: Pointer, radius: float) -> None:
    """Set a query up from its packed bytes."""
    state, length = query.state, (query.bits + 7) >> 3
    state.ones = 0
    for word in range((length + 7) >> 3):
        value = np.int64(0)
        for byte in range(min(8, length - 8 * word)):
            value |= np.int64(packed[8 * word + byte]) << 8 * byte
        query.words[word] = value
        state.ones += popcount(query.words[word])
    state.clear = -(2 * state.ones > query.bits)
    state.width = _list_columns(query, 8 * length)
    state.hits = state.found = state.room = 0
    state.radius, state.last_key = radius, NO_KEY
    state.fewest, state.most, state.window_radius = 0, query.bits, np.inf
    for i in range(MEMO_SIZE):
        state.memo_ones[i] = -1


@step
def _list_columns(query: Query, columns: int) -> int:
    """On the clear side this lists padding too, which does no harm: no row differs there."""
    width = 0
    for first in range(0, columns, 64):
        word = query.words[first >> 6] ^ query.state.clear
        if columns - first < 64:
            word &= (1 << columns - first) - 1
        while word:
            query.columns[width] = first + lowest_bit(word)
            width += 1
            word &= word - 1
    return width

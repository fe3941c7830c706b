"""One query inside the kernel: the columns that it reads, and where its search stands.

A query has two *sides*: the columns of its set bits, and those of its clear bits. A *miss* is a column in which a
row differs from the query, so the misses on the set side are S10 and those on the clear side are S01. With both
popcounts known, either fixes all four counts: one side is all that a row needs to be read for. Under a column mask
the popcounts tell nothing, so both sides are read, as far as the mask has them, and the misses are the distance.

In a shifted tile, a bit counts as set where it differs from the origin's. The misses on a side and the two heights then
fix the Hamming distance, and that and the popcounts the four counts.
"""

from typing import Any

import numpy as np

from bitnear.kernel.jit import step
from bitnear.kernel.lanes import lowest_bit, popcount
from bitnear.kernel.pointers import Pointer, address_of, pointer_at
from bitnear.measures.formulas import Terms
from bitnear.packing import ceil_div

SET, CLEAR, BOTH = 0, 1, 2
NO_KEY = np.iinfo(np.int64).max

_BALANCE = 4  # a query may read either side if each has at least one in so many of its bits

Query = Any
"""A record of `QUERY`."""

QUERY = np.dtype(
    [
        # The first cache line holds all that counting a panel needs.
        ("route", np.int64),  # the address of its `counting.Route` through the present tile
        ("intercept", np.int64),  # see `budget.draw_line`
        ("slope", np.int32),
        ("turn", np.int32),
        ("length", np.int32),
        ("apart", np.int32),  # a Hamming distance below which the present tile has no row
        ("bits", np.int32),
        ("ones", np.int32),  # its popcount
        ("height", np.int32),  # in the present tile
        ("fewest", np.int32),  # no row whose popcount lies outside fewest..most is a hit
        ("most", np.int32),
        ("budget", np.int32),  # for the present panel
        ("patience", np.int16, 3),  # see `patience`: for rows, and for each summary
        ("side", np.int8),  # that it reads in the present tile
        ("curved", np.int8),  # whether its measure is
        # The rest serves the rows that come through.
        ("radius", np.float64),  # a row must precede (radius, last_key) to be a hit
        ("terms", np.int64, 4),
        ("k", np.int64),
        ("last_key", np.int64),
        ("hits", np.int64),  # the address of its hits, as entries of `ranking`
        ("found", np.int64),
        ("room", np.int64),
        ("line_radius", np.float64),  # for which `slope` and `intercept` were found
        ("window_radius", np.float64),  # for which `fewest` and `most` were
        ("shared_ratio", np.float64),  # the last least S11 that was found, over the sum of the two popcounts
        ("memos", np.int64),  # the address of its first `budget.MEMO`
        ("memo_stride", np.int32),  # the bytes from one of its memos to the next
        ("usual_side", np.int32),  # the one with fewer columns, or BOTH under a mask
        ("words", np.int64),  # the address of its bits, and behind them those of the columns that it may read
        ("columns", np.int64),  # the address of its lists of columns: the set side's, then the clear side's
        ("widths", np.int32, 2),  # their lengths
        ("two_sided", np.int32),  # whether both are listed, and either may be read
        ("counting", np.int32),  # whether its hits are counted, and not kept
    ]
)
QUERY_BYTES = -(-QUERY.itemsize // 64) * 64


@step
def terms_of(query: Query) -> Terms:
    return query.terms[0], query.terms[1], query.terms[2], query.terms[3]


@step
def columns_of(query: Query, side: int) -> tuple[Pointer, int]:
    """The list of a side's columns, and its length."""
    return pointer_at(query.columns, np.uint16) + side * query.widths[SET], query.widths[side]


@step
def side_word(query: Query, origin: Pointer, side: int, word: int) -> int:
    """A bit for each of 64 columns that belongs to this side, in a tile with this origin."""
    words = pointer_at(query.words, np.int64)
    columns: int = (words[word] ^ origin[word] ^ -(side == CLEAR)) & words[ceil_div(query.bits, 64) + word]
    return columns


@step
def width_of(query: Query, side: int) -> int:
    """The columns of the set side or the clear side in the present tile."""
    width: int = query.bits - query.height if side == CLEAR else query.height
    return width


@step
def shorter_side(query: Query) -> int:
    """In the present tile."""
    return BOTH if query.usual_side == BOTH else CLEAR if 2 * query.height > query.bits else SET


@step
def read_query(query: Query, packed: Pointer, masked: bool, may_choose: bool) -> int:
    """Take a query's bits and list its columns, and return how many those are.

    If it is `masked`, the mask follows it. `may_choose` says whether there are rows enough to list both sides for.
    """
    words, length, ones = pointer_at(query.words, np.int64), (query.bits + 7) >> 3, 0
    readable = words + ceil_div(length, 8)
    for word in range((length + 7) >> 3):
        words[word] = _word(packed, word, length)
        readable[word] = _word(packed + length, word, length) if masked else first_bits(8 * length - 64 * word)
        ones += popcount(words[word])
    query.ones = ones
    query.usual_side = BOTH if masked else CLEAR if 2 * ones > query.bits else SET
    query.two_sided = may_choose and not masked and _BALANCE * min(ones, query.bits - ones) >= query.bits

    columns, listed = pointer_at(query.columns, np.uint16), 0
    for side in range(2):
        start = listed
        if masked or query.two_sided or side == query.usual_side:
            for word in range((length + 7) >> 3):
                left = (~words[word] if side == CLEAR else words[word]) & readable[word]
                while left:
                    columns[listed] = 64 * word + lowest_bit(left)
                    listed += 1
                    left &= left - 1
        query.widths[side] = listed - start
    return listed


@step
def most_listed(packed: Pointer, bits: int, any_column: bool) -> int:
    """No fewer columns than its lists or a route hold, and no more than a sparse query could need."""
    length, ones = (bits + 7) >> 3, 0
    for word in range((length + 7) >> 3):
        ones += popcount(_word(packed, word, length))
    return 8 * length if any_column else min(8 * length, _BALANCE * ones + 8)


@step
def first_bits(count: int) -> int:
    """The word whose lowest `count` bits are set."""
    return -1 if count >= 64 else (1 << max(count, 0)) - 1


@step
def _word(packed: Pointer, word: int, length: int) -> int:
    """Eight of so many bytes, or as many as are left."""
    value: int = 0
    if 8 * word + 8 <= length:
        value = pointer_at(address_of(packed), np.int64)[word]
    else:
        for byte in range(8 * word, length):
            value |= packed[byte] << 8 * (byte & 7)
    return value

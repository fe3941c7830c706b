"""The true distances of embeddings, each together with its row in one integer that sorts as hits do.

A *score* is the cosine distance in steps of 2**-26, shifted left past the row's number. That is finer than a sum in
float32 would be, and puts a vector at exactly 0 from itself.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitnear.kernel.jit import entry, kernel, step, summing
from bitnear.kernel.lanes import LANE_BYTES, prefetch
from bitnear.kernel.pointers import Pointer, address_of, pointer_at, pointer_to
from bitnear.kernel.ranking import select, sort
from bitnear.kernel.signs import length_of, signs_of
from bitnear.results import Integers

STEPS = 1 << 26
ROW_BITS = 35

Queries = NDArray[np.float32]

_AHEAD = 2  # rows that are fetched while one is compared
_HALF_BITS = 0x8FFFE000  # a float32's sign, and the bits of its exponent and fraction that a float16 has


def score(reals: NDArray[Any], rows: Integers, queries: Queries, first: int) -> Integers:
    """A score for each query and each of its `rows`; one list of rows serves all the queries.

    Row i of `reals` has the number `first` + i.
    """
    scores = np.empty((len(queries), rows.shape[1]), np.int64)
    compiled = entry(_score, "(uint8[:, ::1], boolean, int64[:, ::1], float32[:, ::1], int64, int64[:, ::1])")
    compiled(reals.view(np.uint8), reals.itemsize == 2, np.ascontiguousarray(rows), queries, first, scores)
    return scores


def judge(earlier: Integers, scores: Integers, k: int, deviations: float) -> tuple[Integers, Integers]:
    """The k least of each list of scores and its earlier ones, in order; and the lists whose second half is close.

    That is, on average less than so many of its standard deviations beyond the last of those k.
    """
    count, size = len(scores), min(k, earlier.shape[1] + scores.shape[1])
    least, close = np.empty((count, size), np.int64), np.empty(count, np.int64)
    compiled = entry(_judge, "(int64[:, ::1], int64[:, ::1], float64, int64[:, ::1], int64[::1])")
    return least, close[: compiled(earlier, scores, deviations, least, close)]


@kernel
def _judge(earlier: Integers, scores: Integers, deviations: float, least: Integers, close: Integers) -> int:
    size, more, k, count = scores.shape[1], earlier.shape[1], least.shape[1], 0
    entries = np.zeros(2 * (size + more), np.int64)
    for row in range(len(scores) if k else 0):
        for i in range(size + more):
            entries[2 * i] = scores[row, i] if i < size else earlier[row, i - size]
        select(pointer_to(entries), size + more, k)
        if not sort(pointer_to(entries), k):
            raise MemoryError
        for i in range(k):
            least[row, i] = entries[2 * i]
        close[count] = row
        count += _is_close(pointer_to(scores) + (row * size + size // 2), size - size // 2, least[row, -1], deviations)
    return count


@step
def _is_close(scores: Pointer, size: int, other: int, deviations: float) -> bool:
    mean = square = 0.0
    for i in range(size if deviations else 0):
        gap = float(scores[i] - other)
        mean, square = mean + gap / size, square + gap * gap / size
    return mean < 0 or mean * mean < deviations * deviations * (square - mean * mean)


@kernel
def _score(
    reals: NDArray[np.uint8], halves: bool, rows: Integers, queries: Queries, first: int, scores: Integers
) -> None:
    start, width, dimensions, count = address_of(pointer_to(reals)), reals.shape[1], queries.shape[1], rows.shape[1]
    unit = np.empty(dimensions)
    for number in range(len(queries)):
        query, own = pointer_to(queries) + number * dimensions, pointer_to(rows) + min(number, len(rows) - 1) * count
        scale = 1 / length_of(query, dimensions)
        for i in range(dimensions):
            unit[i] = scale * query[i]
        for i in range(count):
            ahead = start + own[min(i + _AHEAD, count - 1)] * width
            for line in range(0, width if number < len(rows) else 0, LANE_BYTES):
                prefetch(ahead + line)
            at = start + own[i] * width
            if halves:
                cosine = _cosine_of_halves(pointer_at(at, np.int16), pointer_to(unit), dimensions)
            else:
                cosine = _cosine(pointer_at(at, np.float32), pointer_to(unit), dimensions)
            scores[number, i] = int(STEPS * (1 - cosine) + 0.5) << ROW_BITS | first + own[i]


@summing
def _cosine(row: Pointer, query: Pointer, dimensions: int) -> float:
    product = square = 0.0
    for i in range(dimensions):
        value = np.float64(row[i])
        product += value * query[i]
        square += value * value
    return product / math.sqrt(square)


@summing
def _cosine_of_halves(row: Pointer, query: Pointer, dimensions: int) -> float:
    """Numba has no float16. Moved into a float32, its bits are 2**112 times too small, which a cosine ignores."""
    product = square = 0.0
    for i in range(dimensions):
        value = np.float64(np.int32(row[i] << 13 & _HALF_BITS).view(np.float32))
        product += value * query[i]
        square += value * value
    return product / math.sqrt(square)


def warm_up_cosines() -> None:
    vectors = np.ones((1, 2), np.float32)
    signs_of(vectors, np.zeros(2))
    scores = score(vectors, np.zeros((1, 1), np.int64), vectors, 0)
    judge(scores, scores, 1, 0)

"""The true distances of embeddings, each together with its row in one integer that sorts as hits do.

A *score* is the cosine distance in steps of 2**-26, shifted left past the row's number. That is finer than a sum in
float32 would be, and puts a vector at exactly 0 from itself.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitnear.kernel.jit import entry, kernel, summing
from bitnear.kernel.lanes import prefetch
from bitnear.kernel.pointers import Pointer, address_of, pointer_at, pointer_to
from bitnear.results import Integers

STEPS = 1 << 26
ROW_BITS = 35


def score(reals: NDArray[Any], rows: Integers, queries: NDArray[np.float64], first: int) -> Integers:
    """A score for each query, of length 1, and each of its `rows`; one list of rows serves all the queries.

    Row i of `reals` has the number `first` + i.
    """
    scores = np.empty((len(queries), rows.shape[1]), np.int64)
    compiled = entry(_score, "(uint8[:, ::1], boolean, int64[:, ::1], float64[:, ::1], int64, int64[:, ::1])")
    compiled(reals.view(np.uint8), reals.itemsize == 2, np.ascontiguousarray(rows), queries, first, scores)
    return scores


@kernel
def scale_to_units(vectors: NDArray[np.float64]) -> None:
    for row in range(len(vectors)):
        vector = pointer_to(vectors) + row * vectors.shape[1]
        scale = 1 / math.sqrt(_square(vector, vectors.shape[1]))
        for i in range(vectors.shape[1]):
            vector[i] *= scale


@kernel
def find_close(scores: Integers, bests: Integers, deviations: float, close: NDArray[np.bool_]) -> int:
    """Mark and count the lists whose second half is, on average, within so many deviations of their last best score."""
    first, count, marked = scores.shape[1] // 2, scores.shape[1] - scores.shape[1] // 2, 0
    for row in range(len(scores)):
        mean = square = 0.0
        for i in range(first, first + count):
            gap = float(scores[row, i] - bests[row, -1])
            mean, square = mean + gap / count, square + gap * gap / count
        close[row] = mean * mean < deviations * deviations * (square - mean * mean)
        marked += close[row]
    return marked


@summing
def _square(vector: Pointer, dimensions: int) -> float:
    square = 0.0
    for i in range(dimensions):
        square += vector[i] * vector[i]
    return square


@kernel
def _score(
    reals: NDArray[np.uint8], halves: bool, rows: Integers, queries: NDArray[np.float64], first: int, scores: Integers
) -> None:
    start, width, dimensions, count = address_of(pointer_to(reals)), reals.shape[1], queries.shape[1], rows.shape[1]
    for number in range(len(queries)):
        query, own = pointer_to(queries) + number * dimensions, pointer_to(rows) + min(number, len(rows) - 1) * count
        for i in range(count):
            ahead = start + own[min(i + 2, count - 1)] * width
            for line in range(0, width if number < len(rows) else 0, 64):
                prefetch(ahead + line)
            at = start + own[i] * width
            if halves:
                cosine = _cosine_of_halves(pointer_at(at, np.int16), query, dimensions)
            else:
                cosine = _cosine(pointer_at(at, np.float32), query, dimensions)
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
    """Numba has no float16, but each is a whole number of 2**-24, and a cosine ignores the scale."""
    product = square = 0.0
    for i in range(dimensions):
        exponent, fraction = row[i] >> 10 & 31, row[i] & 1023
        size = np.float64((fraction | 1024) << exponent - 1 if exponent else fraction)
        product += (-size if row[i] < 0 else size) * query[i]
        square += size * size
    return product / math.sqrt(square)


def warm_up_cosines() -> None:
    scale_to_units(units := np.ones((1, 2)))
    scores = score(np.ones((1, 2), np.float32), np.zeros((1, 1), np.int64), units, 0)
    find_close(scores, scores, 1.0, np.empty(1, bool))

"""Selection and sorting by (distance, key), in place.

An entry is two words: the bits of its distance, which for doubles that are not negative order as the doubles do,
and its key. Keys are unique, so no two entries are equal.
"""

import numpy as np

from bitnear.search.jit import step
from bitnear.search.pointers import Pointer

PENDING_WORDS = 128


@step
def put(entries: Pointer, i: int, distance: float, key: int) -> None:
    entries[2 * i], entries[2 * i + 1] = np.float64(distance).view(np.int64), key


@step
def distance_of(entries: Pointer, i: int) -> float:
    return np.int64(entries[2 * i]).view(np.float64)


@step
def key_of(entries: Pointer, i: int) -> int:
    key: int = entries[2 * i + 1]
    return key


@step
def select(entries: Pointer, size: int, k: int) -> None:
    """Move the k first of `size` entries to the front, with the kth in its place."""
    low, high = 0, size
    while high - low > 1:
        middle = _partition(entries, low, high)
        if middle >= k - 1:
            high = middle
        if middle <= k - 1:
            low = middle + 1


@step
def sort(entries: Pointer, size: int, pending: Pointer) -> None:
    """Quicksort. The larger side waits in `pending`, so PENDING_WORDS are enough for any size."""
    low, high, waiting = 0, size, 0
    while high - low > 1 or waiting:
        if high - low <= 1:
            waiting -= 2
            low, high = pending[waiting], pending[waiting + 1]
            continue
        middle = _partition(entries, low, high)
        if middle - low < high - middle:
            pending[waiting], pending[waiting + 1], high = middle + 1, high, middle
        else:
            pending[waiting], pending[waiting + 1], low = low, middle, middle + 1
        waiting += 2


@step
def _partition(entries: Pointer, low: int, high: int) -> int:
    """Put an arbitrary entry in its place, those that precede it before it, and return that place.

    Every entry is swapped, needed or not, so that the loop has no branch to mispredict.
    """
    last = high - 1
    _swap(entries, low + (((low + 7 * high) * 0x9E3779B1 & 0x7FFFFFFF) * (high - low) >> 31), last)
    distance, key, middle = entries[2 * last], entries[2 * last + 1], low
    for i in range(low, last):
        precedes = entries[2 * i] < distance + (entries[2 * i + 1] < key)
        _swap(entries, i, middle)
        middle += precedes
    _swap(entries, middle, last)
    return middle


@step
def _swap(entries: Pointer, i: int, j: int) -> None:
    x, y = entries + 2 * i, entries + 2 * j
    x[0], x[1], y[0], y[1] = y[0], y[1], x[0], x[1]

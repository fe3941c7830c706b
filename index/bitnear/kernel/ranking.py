"""Selection and sorting by (distance, key), in linear time.

An entry is two words: the bits of its distance, which for doubles that are not negative order as the doubles do,
and its key. Keys are unique and not negative.
"""

import numpy as np

from bitnear.kernel.jit import routine, step
from bitnear.kernel.lanes import bit_length
from bitnear.kernel.pointers import Pointer, free, pointer_at, realloc

ENTRY_BYTES = 16
_MOST_BUCKET_BITS = 14
FEW = 24  # entries, which insertion sorts fastest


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


@routine
def select(entries: Pointer, size: int, count: int) -> None:
    """Put the `count` first entries before the others, and the last of them in its place. This is quickselect."""
    low, high, seed = 0, size, size
    while high - low > 1:
        seed = seed * 6364136223846793005 + 1442695040888963407
        _swap(entries, low + ((seed >> 32 & 0x7FFFFFFF) * (high - low) >> 31), high - 1)
        distance, key, split = entries[2 * high - 2], entries[2 * high - 1], low
        for i in range(low, high - 1):  # without a branch, since none could be foreseen
            before = entries[2 * i] < distance + (entries[2 * i + 1] < key)
            _swap(entries, i, split)
            split += before
        _swap(entries, split, high - 1)
        if split == count - 1:
            return
        low, high = (split + 1, high) if split < count else (low, split)


@step
def _swap(entries: Pointer, i: int, j: int) -> None:
    distance, key = entries[2 * i], entries[2 * i + 1]
    entries[2 * i], entries[2 * i + 1] = entries[2 * j], entries[2 * j + 1]
    entries[2 * j], entries[2 * j + 1] = distance, key


@routine
def sort(entries: Pointer, size: int) -> bool:
    """Long runs are dealt into buckets, and the long ones of those again, until insertion can finish.

    False means that there was no memory for it.
    """
    if size <= FEW:
        _insertion_sort(entries, 0, size)
        return True
    buckets = min(2 * size, 1 << _MOST_BUCKET_BITS)
    memory = realloc(0, 8 * (2 * size + buckets + 2 * size // FEW + 2))
    if not memory:
        return False
    spare = pointer_at(memory, np.int64)
    ends, runs = spare + 2 * size, spare + 2 * size + buckets
    low, high, waiting = 0, size, 0
    while True:
        start = unsorted = low
        for bucket in range(_deal(entries + 2 * low, high - low, spare, ends)):
            stop = low + ends[bucket]
            if stop - start > FEW:
                _insertion_sort(entries, unsorted, start)
                runs[waiting], runs[waiting + 1] = start, stop
                unsorted, waiting = stop, waiting + 2
            start = stop
        _insertion_sort(entries, unsorted, high)
        if not waiting:
            free(memory)
            return True
        waiting -= 2
        low, high = runs[waiting], runs[waiting + 1]


@step
def _deal(entries: Pointer, size: int, spare: Pointer, ends: Pointer) -> int:
    """A counting sort into buckets of equal width, by distance or, if those are all equal, by key.

    Returns the number of buckets, which is at most twice `size`, and leaves where each ends in `ends`.
    """
    least, most = _extremes(entries, size)
    word = int(least == most)
    if word:
        least, most = _extremes(entries + 1, size)
    shift = max(bit_length(most - least) - min(bit_length(size), _MOST_BUCKET_BITS), 0)
    buckets = ((most - least) >> shift) + 1
    for bucket in range(buckets):
        ends[bucket] = 0
    for i in range(size):
        ends[(entries[2 * i + word] - least) >> shift] += 1
        spare[2 * i], spare[2 * i + 1] = entries[2 * i], entries[2 * i + 1]
    total = 0
    for bucket in range(buckets):
        ends[bucket], total = total, total + ends[bucket]
    for i in range(size):
        bucket = (spare[2 * i + word] - least) >> shift
        place = ends[bucket]
        ends[bucket] = place + 1
        entries[2 * place], entries[2 * place + 1] = spare[2 * i], spare[2 * i + 1]
    return buckets


@step
def _extremes(values: Pointer, size: int) -> tuple[int, int]:
    least = most = values[0]
    for i in range(size):
        least, most = min(least, values[2 * i]), max(most, values[2 * i])
    return least, most


@step
def _insertion_sort(entries: Pointer, low: int, high: int) -> None:
    for i in range(low + 1, high):
        sink(entries, low, i)


@step
def sink(entries: Pointer, low: int, i: int) -> None:
    """Move entry i down to its place among the sorted ones from `low` on."""
    distance, key, at = entries[2 * i], entries[2 * i + 1], 2 * i
    while at > 2 * low and distance < entries[at - 2] + (key < entries[at - 1]):
        entries[at], entries[at + 1] = entries[at - 2], entries[at - 1]
        at -= 2
    entries[at], entries[at + 1] = distance, key

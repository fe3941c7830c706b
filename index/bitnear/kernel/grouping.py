"""Which rows share a tile: halve the rows by their distance to a pivot, again and again.

Like rows give narrow ranges of pivot distances, columns that are mostly set or mostly clear, and a
first tile that holds near neighbours. No answer depends on the grouping: only the time does.
"""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from bitnear.kernel.jit import kernel, step
from bitnear.kernel.lanes import popcount
from bitnear.kernel.pointers import Pointer, pointer_to
from bitnear.packing import ceil_div
from bitnear.results import Integers

Words = NDArray[np.int64]
"""Packed rows, padded to whole words."""

_SAMPLE_ROWS = 384
_SAMPLE_BITS = 1 << 20
_POWER_STEPS = 6


def group(words: Words, tile_rows: int) -> tuple[Integers, Words]:
    """An order of the rows in which each run of `tile_rows` is alike, and the pivots, the most telling first."""
    order = np.arange(len(words))
    pivots = [np.zeros(words.shape[1], np.int64)]  # the distance to the zero vector is the popcount
    parts = deque([order])
    while parts:
        part = parts.popleft()
        if len(part) > tile_rows:
            pivots.append(_principal_pivot(words, part))
            half = ceil_div(len(part), tile_rows) // 2 * tile_rows
            part[:] = part[np.argsort(_distances_to(words, part, pivots[-1]), kind="stable")]
            part[:half].sort()  # so that the next pass reads memory in order
            part[half:].sort()
            parts += part[:half], part[half:]
    return order, np.array(pivots)


def _principal_pivot(words: Words, part: Integers) -> Words:
    """The pivot whose distances spread widely over these rows: the signs of their first principal component.

    The distance to a pivot is linear in a row's bits, with a weight of 1 or -1 for each.
    """
    size = min(_SAMPLE_ROWS, _SAMPLE_BITS // (64 * words.shape[1]))
    chosen = part[np.random.default_rng(len(part)).integers(len(part), size=size)]
    sample = np.unpackbits(words[chosen].view(np.uint8), axis=1).astype(np.float32)
    sample -= sample.mean(axis=0)
    direction = sample[:3].sum(axis=0)
    for _ in range(_POWER_STEPS):  # einsum, because BLAS would start threads of its own
        direction = np.einsum("ij,i->j", sample, np.einsum("ij,j->i", sample, direction))
        direction /= np.abs(direction).max() or 1
    return np.packbits(direction > 0).view(np.int64)


@step
def hamming(x: Pointer, y: Pointer, words: int) -> int:
    total = 0
    for word in range(words):
        total += popcount(x[word] ^ y[word])
    return total


@kernel
def _distances_to(words: Words, part: Integers, pivot: Words) -> NDArray[np.uint16]:
    """Capped at 16 bits, which NumPy sorts in linear time."""
    distances = np.empty(len(part), np.uint16)
    for i in range(len(part)):
        distances[i] = min(hamming(pointer_to(words) + part[i] * len(pivot), pointer_to(pivot), len(pivot)), 0xFFFF)
    return distances

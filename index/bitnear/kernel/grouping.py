"""Which rows share a tile.

Rows that fall into distinct clusters are laid out cluster by cluster, and each cluster is a *cell*: a ball around its
centre. Other rows are halved again and again: by their distance to a pivot or, if they are so sparse that all are about
equally far from any pivot, by a weighted sum of their most telling bits.

Like rows give narrow ranges of pivot distances, columns that are mostly set or mostly clear, and a
first tile that holds near neighbours. No answer depends on the grouping: only the time does.
"""

from collections import deque
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitnear.kernel.jit import kernel, step
from bitnear.kernel.lanes import LANE_ROWS, LANE_WORDS, popcount, prefetch
from bitnear.kernel.pointers import Pointer, address_of, bit_of, pointer_to
from bitnear.packing import ceil_div
from bitnear.results import Integers

Words = NDArray[np.int64]
"""Packed rows, padded to whole words."""

_SAMPLE_ROWS = 384
_SAMPLE_BITS = 1 << 20
_POWER_STEPS = 6
AHEAD = 12  # rows that are fetched while one is read
_WEIGHED_COLUMNS = 64
_SIGNATURE_COLUMNS = 32

_MOST_CELLS = 1024
_DRAWS_A_CELL = 12  # rows sampled for each cell that there may be
_CELL_REACH = 0.6  # of the distance between two rows, within which a row joins a cell
_LEAST_TILE_LANES = 4


class Cell(NamedTuple):
    """The rows from `start` to `end` of an order, none of which is farther than `radius` from `centre`."""

    centre: Words
    radius: int
    start: int
    end: int


class Grouping(NamedTuple):
    order: Integers
    """Of the rows: each run of `tile_lanes` lanes is alike."""
    tile_lanes: int
    pivots: Words
    """The most telling first. The first is the zero vector, whose distance is the popcount."""
    cells: list[Cell]
    """None, or so many that every row is in one."""


def group(words: Words, tile_lanes: int, sparse: bool) -> Grouping:
    """Group the rows into tiles of this many lanes, or of fewer where their clusters are smaller than that."""
    if len(words) > tile_lanes * LANE_ROWS and (clusters := _find_clusters(words)):
        return _by_cells(words, *clusters, tile_lanes)
    order, pivots = _by_halving(words, tile_lanes * LANE_ROWS, sparse)
    return Grouping(order, tile_lanes, pivots, [])


def _find_clusters(words: Words) -> tuple[Words, int] | None:
    """Centres, and the distance from them within which most rows lie, if a sample shows that balls would prune."""
    most = min(len(words) // LANE_ROWS, _MOST_CELLS)
    sample = frozen(words[np.random.default_rng(0).integers(len(words), size=_DRAWS_A_CELL * most)])
    reach = int(_CELL_REACH * popcounts(sample[1:] ^ sample[:-1]).mean())
    leaders = _choose_leaders(sample, reach, most)
    if leaders is None:
        return None
    cells, _ = _assign(sample, leaders, reach, 0)
    centres = frozen(np.array([_majority(sample[cells == cell]) for cell in range(len(leaders))]))
    cells, distances = _assign(sample, centres, reach, 0)
    # A row's neighbours are about as far as two rows of a cell can be, and a ball helps only beyond that.
    width = 2 * int(np.quantile(distances, 0.9))
    far = popcounts(sample[:32, None] ^ centres[cells[:32] % len(centres)]) > 1.25 * width
    return (centres, min(reach, width)) if far.mean() > 0.7 else None


def _choose_leaders(sample: Words, reach: int, most: int) -> Words | None:
    """Rows of the sample such that all the others are within reach of one, unless it takes more than `most`."""
    leaders: list[int] = []
    left = np.arange(len(sample))
    while len(left):
        if len(leaders) == most:
            return None
        leaders.append(left[0])
        left = left[_distances_to(sample, left, sample[left[0]].copy()) > reach]
    return frozen(sample[leaders])


def _majority(rows: Words) -> Words:
    votes = np.unpackbits(rows.view(np.uint8), axis=1).sum(axis=0)
    return np.packbits(2 * votes > len(rows)).view(np.int64)


def _by_cells(words: Words, centres: Words, reach: int, tile_lanes: int) -> Grouping:
    """Rows beyond the reach of every centre come last, in a cell so wide that it prunes nothing."""
    numbers, distances = _assign(words, centres, reach, reach // 2 + 1)
    order, sizes = np.argsort(numbers, kind="stable"), np.bincount(numbers)
    zero, cells = np.zeros((1, words.shape[1]), np.int64), []
    for number, end in enumerate(sizes.cumsum().tolist()):
        if (start := end - int(sizes[number])) < end:
            strays = number == len(centres)
            radius = 64 * words.shape[1] if strays else int(distances[order[start:end]].max())
            cells.append(Cell(zero[0] if strays else centres[number], radius, start, end))
    lanes = max(len(words) // (len(cells) * LANE_ROWS), _LEAST_TILE_LANES)
    return Grouping(order, min(1 << lanes.bit_length() - 1, tile_lanes), zero, cells)


def _assign(words: Words, centres: Words, reach: int, near_enough: int) -> tuple[NDArray[np.uint16], Integers]:
    """Each row's cell, and its distance to that centre. A row beyond the reach of all gets the next number."""
    numbers, distances = np.empty(len(words), np.uint16), np.empty(len(words), np.int64)
    _find_nearest(words, centres, near_enough, numbers, distances)
    numbers[distances > reach] = len(centres)
    return numbers, distances


def popcounts(words: Words) -> Integers:
    """Of each row. Of a negative word, NumPy would count the bits of its absolute value."""
    counts: Integers = np.bitwise_count(words.view(np.uint64)).sum(axis=-1, dtype=np.int64)
    return counts


def frozen(words: Words) -> Words:
    words.flags.writeable = False  # writable arrays would compile the kernels a second time
    return words


def _by_halving(words: Words, tile_rows: int, sparse: bool) -> tuple[Integers, Words]:
    order = np.arange(len(words))
    pivots = [np.zeros(words.shape[1], np.int64)]
    parts = deque([order])
    while parts:
        part = parts.popleft()
        if len(part) > tile_rows:
            direction, half = _principal_direction(words, part), ceil_div(len(part), tile_rows) // 2 * tile_rows
            if sparse:
                columns = np.argsort(-np.abs(direction))[:_WEIGHED_COLUMNS]
                values = _weighted_sums(words, part, columns, 255 * direction[columns])
            else:  # the distance to a pivot is a sum of a row's bits too, with a weight of 1 or -1 for each
                pivots.append(np.packbits(direction > 0, bitorder="little").view(np.int64))
                values = _distances_to(words, part, pivots[-1])
            part[:] = part[np.argsort(values, kind="stable")]
            part[:half].sort()  # so that the next pass reads memory in order
            part[half:].sort()
            parts += part[:half], part[half:]
    return order, np.array(pivots)


def by_likeness(words: Words, part: Integers) -> Integers:
    """The rows in an order in which neighbours agree on the bits that part them most evenly."""
    columns = np.argsort(np.abs(_sample_bits(words, part).mean(axis=0) - 0.5))[:_SIGNATURE_COLUMNS]
    digits = [_weighted_sums(words, part, some, 1 << np.arange(16)) for some in columns[::-1].reshape(-1, 16)]
    return part[np.lexsort(digits)]


def middle_of(words: Words, part: Integers) -> Words:
    """A vector that is near all these rows."""
    return _majority(_sample(words, part))


def _sample(words: Words, part: Integers) -> Words:
    size = min(_SAMPLE_ROWS, _SAMPLE_BITS // (64 * words.shape[1]))
    return words[part[np.random.default_rng(len(part)).integers(len(part), size=size)]]


def _sample_bits(words: Words, part: Integers) -> NDArray[np.uint8]:
    return np.unpackbits(_sample(words, part).view(np.uint8), axis=1, bitorder="little")


def _principal_direction(words: Words, part: Integers) -> NDArray[np.float32]:
    """A weight from -1 to 1 for each column, by which these rows spread widely: their first principal component."""
    sample = _sample_bits(words, part).astype(np.float32)
    sample -= sample.mean(axis=0)
    direction: NDArray[np.float32] = sample[:3].sum(axis=0)
    for _ in range(_POWER_STEPS):  # einsum, because BLAS would start threads of its own
        direction = np.einsum("ij,i->j", sample, np.einsum("ij,j->i", sample, direction))
        direction /= np.abs(direction).max() or 1
    return direction


@step
def hamming(x: Pointer, y: Pointer, words: int) -> int:
    total = 0
    for word in range(words):
        total += popcount(x[word] ^ y[word])
    return total


@step
def expect_row(words: Words, row: int) -> None:
    """Start fetching it: the rows of a part lie too far apart for the CPU to foresee."""
    for word in range(0, words.shape[1], LANE_WORDS):
        prefetch(address_of(pointer_to(words) + (row * words.shape[1] + word)))


def _distances_to(words: Words, part: Integers, pivot: Words) -> NDArray[np.uint16]:
    """Capped at 16 bits, which NumPy sorts in linear time."""
    _measure_part(words, part, pivot, distances := np.empty(len(part), np.uint16))
    return distances


@kernel
def _measure_part(words: Words, part: Integers, pivot: Words, distances: NDArray[np.uint16]) -> None:
    for i in range(len(part)):
        expect_row(words, part[min(i + AHEAD, len(part) - 1)])
        distances[i] = min(hamming(pointer_to(words) + part[i] * len(pivot), pointer_to(pivot), len(pivot)), 0xFFFF)


def _weighted_sums(words: Words, part: Integers, columns: Integers, weights: NDArray[Any]) -> NDArray[np.uint16]:
    """For each row, the weights of those of some columns that it has, raised so that no sum is negative."""
    weights, sums = weights.astype(np.int64), np.empty(len(part), np.uint16)
    _sum_part(words, part, columns, weights, -int(weights[weights < 0].sum()), sums)
    return sums


@kernel
def _sum_part(
    words: Words, part: Integers, columns: Integers, weights: Integers, base: int, sums: NDArray[np.uint16]
) -> None:
    for i in range(len(part)):
        expect_row(words, part[min(i + AHEAD, len(part) - 1)])
        row, total = pointer_to(words) + part[i] * words.shape[1], base
        for j in range(len(columns)):
            total += weights[j] * bit_of(row, columns[j])
        sums[i] = total


@kernel
def _find_nearest(
    words: Words, centres: Words, near_enough: int, numbers: NDArray[np.uint16], distances: Integers
) -> None:
    width = words.shape[1]
    for row in range(len(words)):
        nearest, least = 0, 64 * width + 1
        for number in range(len(centres)):
            distance = hamming(pointer_to(words) + row * width, pointer_to(centres) + number * width, width)
            if distance < least:
                nearest, least = number, distance
                if least < near_enough:
                    break
        numbers[row], distances[row] = nearest, least

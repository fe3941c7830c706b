"""The answer of a traversal, and how several are put together."""

import itertools
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from bitnear.kernel.jit import entry, kernel
from bitnear.results import Distances, Integers

_HITS = "Tuple((int64[::1], int64[::1], float64[::1]))"


class Found(NamedTuple):
    """The hits of some queries: query i owns `offsets[i]:offsets[i + 1]` of the keys and distances.

    If the hits were only counted, there are no keys and no distances.
    """

    offsets: Integers
    keys: Integers
    distances: Distances
    spared: int
    """How many rows the pivots spared all the queries."""
    crowded: bool
    """Whether the hits passed the allowance. Then they are not all there."""

    @property
    def counts(self) -> Integers:
        """The number of hits of each query."""
        return self.offsets[1:] - self.offsets[:-1]


def owners(offsets: Integers) -> Integers:
    """The query of each hit."""
    return np.repeat(np.arange(len(offsets) - 1), offsets[1:] - offsets[:-1])


def chain(answers: Sequence[Found]) -> Found:
    """The answers to successive queries, as one."""
    if len(answers) == 1:
        return answers[0]
    offsets, keys, distances, spared, crowded = zip(*answers, strict=True)
    counts = np.concatenate([[0], *map(np.diff, offsets)])
    return Found(counts.cumsum(), np.concatenate(keys), np.concatenate(distances), sum(spared), any(crowded))


def unchain(found: Found) -> list[Found]:
    """The answer to each query, with an even share of the rows spared."""
    share = found.spared // (len(found.offsets) - 1)
    return [
        Found(np.array([0, end - start]), found.keys[start:end], found.distances[start:end], share, found.crowded)
        for start, end in itertools.pairwise(found.offsets.tolist())
    ]


def merge(answers: Sequence[Found], k: int) -> Found:
    """The answers to the same queries from different rows, as one: the k first of each, by distance and key."""

    def merge_two(first: Found, second: Found) -> Found:
        spared, crowded = first.spared + second.spared, first.crowded or second.crowded
        room = min(len(first.keys) + len(second.keys), k * (len(first.offsets) - 1))
        if not room:  # no hits, or only their counts
            return Found(first.offsets + second.offsets, first.keys, first.distances, spared, crowded)
        offsets, keys, distances = np.zeros_like(first.offsets), np.empty(room, np.int64), np.empty(room)
        entry(_merge_two, f"({_HITS}, {_HITS}, int64, {_HITS})")(first[:3], second[:3], k, (offsets, keys, distances))
        return Found(offsets, keys[: offsets[-1]], distances[: offsets[-1]], spared, crowded)

    return reduce(merge_two, answers)


@kernel
def _merge_two(first: Any, second: Any, k: int, merged: Any) -> None:
    x_offsets, x_keys, x_distances = first
    y_offsets, y_keys, y_distances = second
    offsets, keys, distances = merged
    for q in range(len(offsets) - 1):
        x, x_end, y, y_end = x_offsets[q], x_offsets[q + 1], y_offsets[q], y_offsets[q + 1]
        offsets[q + 1] = offsets[q] + min(x_end - x + y_end - y, k)
        for i in range(offsets[q], offsets[q + 1]):
            if y == y_end or (x < x_end and (x_distances[x], x_keys[x]) < (y_distances[y], y_keys[y])):
                keys[i], distances[i] = x_keys[x], x_distances[x]
                x += 1
            else:
                keys[i], distances[i] = y_keys[y], y_distances[y]
                y += 1

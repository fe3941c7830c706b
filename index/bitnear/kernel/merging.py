"""Putting the answers of several traversals together."""

import itertools
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from bitnear.kernel.jit import entry, kernel
from bitnear.kernel.traversal import Found
from bitnear.results import Integers

_FOUND = "Tuple((int64[::1], int64[::1], float64[::1], int64, boolean))"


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
    merge_two = entry(_merge_two, f"({_FOUND}, {_FOUND}, int64)")
    return reduce(lambda first, second: Found(*merge_two(first, second, k)), answers)


@kernel
def _merge_two(first: Found, second: Found, k: int) -> tuple[Any, ...]:
    x_offsets, x_keys, x_distances, x_spared, x_crowded = first
    y_offsets, y_keys, y_distances, y_spared, y_crowded = second
    offsets = np.zeros(len(x_offsets), np.int64)
    for q in range(1, len(offsets)):
        offsets[q] = offsets[q - 1] + min(x_offsets[q] - x_offsets[q - 1] + y_offsets[q] - y_offsets[q - 1], k)
    keys, distances = np.empty(offsets[-1], np.int64), np.empty(offsets[-1], np.float64)
    for q in range(len(offsets) - 1):
        x, x_end, y, y_end = x_offsets[q], x_offsets[q + 1], y_offsets[q], y_offsets[q + 1]
        for i in range(offsets[q], offsets[q + 1]):
            if y == y_end or (x < x_end and (x_distances[x], x_keys[x]) < (y_distances[y], y_keys[y])):
                keys[i], distances[i] = x_keys[x], x_distances[x]
                x += 1
            else:
                keys[i], distances[i] = y_keys[y], y_distances[y]
                y += 1
    return offsets, keys, distances, x_spared + y_spared, x_crowded or y_crowded

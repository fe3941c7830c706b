"""Putting the answers of several sweeps together."""

import itertools
from collections.abc import Sequence
from functools import reduce

import numpy as np

from bitnear.search.jit import entry, kernel
from bitnear.search.results import Rows
from bitnear.search.sweep import CROWDED, Swept

_SWEPT = "Tuple((int64[::1], int64[::1], float64[::1], int64))"


def owners(offsets: Rows) -> Rows:
    """The query of each hit."""
    return np.repeat(np.arange(len(offsets) - 1), offsets[1:] - offsets[:-1])


def chain(answers: Sequence[Swept]) -> Swept:
    """The answers to successive queries, as one."""
    if len(answers) == 1:
        return answers[0]
    offsets, keys, distances, spared = zip(*answers, strict=True)
    counts = np.concatenate([[0], *map(np.diff, offsets)])
    return counts.cumsum(), np.concatenate(keys), np.concatenate(distances), sum(spared)


def unchain(answer: Swept) -> list[Swept]:
    """The answer to each query, with an even share of the rows spared."""
    offsets, keys, distances, spared = answer
    share = spared // (len(offsets) - 1)
    return [(np.array([0, j - i]), keys[i:j], distances[i:j], share) for i, j in itertools.pairwise(offsets.tolist())]


def merge(answers: Sequence[Swept], k: int) -> Swept:
    """The answers to the same queries from different rows, as one: the k first of each, by distance and key."""
    merge_two = entry(_merge_two, f"({_SWEPT}, {_SWEPT}, int64)")
    return reduce(lambda first, second: merge_two(first, second, k), answers)


@kernel
def _merge_two(first: Swept, second: Swept, k: int) -> Swept:
    (x_offsets, x_keys, x_distances, x_spared), (y_offsets, y_keys, y_distances, y_spared) = first, second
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
    return offsets, keys, distances, CROWDED if min(x_spared, y_spared) == CROWDED else x_spared + y_spared

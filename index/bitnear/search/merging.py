"""Putting the answers of several sweeps together."""

from collections.abc import Sequence

import numpy as np

from bitnear.search.results import Rows
from bitnear.search.sweep import CROWDED, Swept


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


def merge(answers: Sequence[Swept], k: int) -> Swept:
    """The answers to the same queries from different rows, as one: the k first of each, by distance and key."""
    if len(answers) == 1:
        return answers[0]
    offsets, keys, distances, spared = zip(*answers, strict=True)
    all_keys, all_distances, starts = np.concatenate(keys), np.concatenate(distances), sum(offsets[1:], offsets[0])
    query = np.concatenate([owners(each) for each in offsets])
    order = np.lexsort((all_keys, all_distances, query))
    order = order[np.arange(len(order)) - starts[query[order]] < k]
    kept = np.searchsorted(query[order], np.arange(len(starts)))
    return kept, all_keys[order], all_distances[order], CROWDED if CROWDED in spared else sum(spared)

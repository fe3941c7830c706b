"""Clusters of the rows that lie within a threshold of each other."""

from collections.abc import Iterable
from typing import NamedTuple, Unpack, get_args

import numpy as np
from numpy.typing import NDArray

from bitnear.arguments import one_of
from bitnear.errors import InvalidInput
from bitnear.kernel.jit import kernel, step
from bitnear.measures.measure import Measure
from bitnear.options import ClusterOptions, MaxDistance, Method, PairOptions, checked
from bitnear.results import Integers
from bitnear.search.corpus import Corpus
from bitnear.search.index import Index, corpus_of
from bitnear.search.join import MAX_PAIRS, Join, check_symmetric, places

Places = NDArray[np.uint32]
"""Rows by their places among the keys: half the memory of the keys themselves."""


class Clusters(NamedTuple):
    """A cluster number for each row, from 0, and the centre of each cluster."""

    labels: Integers
    centres: Integers


def cluster(
    index: Index, method: Method, max_distance: MaxDistance = None, **options: Unpack[ClusterOptions]
) -> Clusters:
    """Put each row in one cluster. Rows within the inclusive threshold of each other are neighbours.

    `butina`: rows take turns, those with the most neighbours first and later rows before earlier ones, as in RDKit.
    One that is still free becomes a centre and takes its free neighbours. This holds the pairs, up to `max_pairs`.

    `components`: neighbours share a cluster, however long the chain. The centre is its first row, and clusters are
    numbered in that order. This holds no pairs.
    """
    return find_clusters(corpus_of(index), method, Measure.of(options), max_distance, checked(options, ClusterOptions))


def find_clusters(
    corpus: Corpus,
    method: str,
    measure: Measure,
    max_distance: MaxDistance,
    options: ClusterOptions,
    max_pairs: int = MAX_PAIRS,
) -> Clusters:
    """As `cluster`, for rows that go by their places in `corpus.keys()`."""
    one_of("method", method, get_args(Method))
    check_symmetric(measure, "clusters")
    if max_distance is None and options.get("min_similarity") is None:
        raise InvalidInput("give max_distance or min_similarity")
    join = Join(corpus, measure, max_distance, PairOptions(**options, k=None), None, max_pairs)
    blocks = join.blocks() if method == "butina" else join.links()
    pairs = (places(join.keys, np.stack((block.left, block.right))).astype(np.uint32) for block in blocks)
    return (_butina if method == "butina" else _components)(len(join.keys), pairs)


def _components(count: int, blocks: Iterable[Places]) -> Clusters:
    parents = np.arange(count)
    for pairs in blocks:
        _unite(parents, pairs)
    _flatten(parents)
    centres, labels = np.unique(parents, return_inverse=True)
    return Clusters(labels, centres)


@step
def _root(parents: Integers, row: int) -> int:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@kernel
def _unite(parents: Integers, pairs: Places) -> None:
    """A union-find in which a parent always precedes its child, so that a root is the first of its rows."""
    for i in range(pairs.shape[1]):
        one, other = _root(parents, int(pairs[0, i])), _root(parents, int(pairs[1, i]))
        parents[max(one, other)] = min(one, other)


@kernel
def _flatten(parents: Integers) -> None:
    for row in range(len(parents)):
        parents[row] = parents[parents[row]]


def _butina(count: int, blocks: Iterable[Places]) -> Clusters:
    """A centre can take only rows whose turn is yet to come, so each pair is listed under its earlier row alone."""
    held, neighbours = list(blocks), np.zeros(count, np.int64)
    for pairs in held:
        np.add.at(neighbours, pairs.ravel(), 1)
    queue = np.argsort(neighbours, kind="stable")[::-1].copy()
    turns = np.argsort(queue)
    offsets = np.zeros(count + 1, np.int64)
    for pairs in held:
        np.add.at(offsets, turns[pairs].min(axis=0), 1)
    offsets = offsets.cumsum()
    later = np.empty(offsets[-1], np.uint32)
    while held:
        _enlist(held.pop(), turns, offsets, later)
    return Clusters(*_take_turns(queue, offsets, later))


@kernel
def _enlist(pairs: Places, turns: Integers, offsets: Integers, later: Places) -> None:
    """Each turn's list fills from its end, so that in the end `offsets` holds the starts."""
    for i in range(pairs.shape[1]):
        one, other = pairs[0, i], pairs[1, i]
        turn = min(turns[one], turns[other])
        offsets[turn] -= 1
        later[offsets[turn]] = other if turns[one] == turn else one


@kernel
def _take_turns(queue: Integers, offsets: Integers, later: Places) -> tuple[Integers, Integers]:
    labels, centres, found = np.full(len(queue), -1), np.empty_like(queue), 0
    for turn, row in enumerate(queue):
        if labels[row] < 0:
            labels[row], centres[found] = found, row
            for neighbour in later[offsets[turn] : offsets[turn + 1]]:
                if labels[neighbour] < 0:
                    labels[neighbour] = found
            found += 1
    return labels, centres[:found]

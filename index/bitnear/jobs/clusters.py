"""Clusters of the rows that lie within a threshold of each other."""

import heapq
from collections.abc import Iterable
from typing import Any, NamedTuple, Unpack, cast, get_args

import numpy as np
from numpy.typing import NDArray

from bitnear.arguments import flag, one_of
from bitnear.errors import InvalidInput
from bitnear.kernel.jit import kernel, step
from bitnear.measures.measure import Measure
from bitnear.options import ClusterOptions, MaxDistance, Method, PairOptions, checked
from bitnear.results import Integers
from bitnear.search.corpus import Corpus
from bitnear.search.index import Index, corpus_of
from bitnear.search.join import MAX_PAIRS, Join, check_symmetric, places
from bitnear.search.planner import needed
from bitnear.tabulating import data_frame

Places = NDArray[np.uint32]
"""Rows by their places among the keys: half the memory of the keys themselves."""


class Clusters(NamedTuple):
    """A cluster number for each row, from 0, and the centre of each cluster."""

    labels: Integers
    centres: Integers

    def to_pandas(self) -> Any:
        return data_frame(
            {"row": np.arange(len(self.labels)), "cluster": self.labels, "centre": self.centres[self.labels]}
        )


def cluster(
    index: Index, method: Method, max_distance: MaxDistance = None, **options: Unpack[ClusterOptions]
) -> Clusters:
    """Put each row in one cluster. Rows within the inclusive threshold of each other are neighbours.

    `butina`: rows take turns, those with the most neighbours first and later rows before earlier ones, as in RDKit.
    One that is still free becomes a centre and takes its free neighbours. This holds the pairs, up to `max_pairs`.
    With `reordering`, only the neighbours that are still free count towards a row's turn.

    `components`: neighbours share a cluster, however long the chain. The centre is its first row, and clusters are
    numbered in that order. This holds no pairs.
    """
    corpus = corpus_of(index)
    return find_clusters(corpus, method, index.choose_measure(options), max_distance, checked(options, ClusterOptions))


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
    needed(measure.radius(max_distance, options.get("min_similarity")))
    if (reordering := flag("reordering", options.get("reordering") or False)) and method != "butina":
        raise InvalidInput("reordering applies only to the method butina")
    join = Join(corpus, measure, max_distance, cast(PairOptions, options), None, max_pairs)
    blocks = join.blocks() if method == "butina" else join.links()
    pairs = (places(join.keys, np.stack((block.left, block.right))).astype(np.uint32) for block in blocks)
    return _butina(len(join.keys), pairs, reordering) if method == "butina" else _components(len(join.keys), pairs)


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


def _butina(count: int, blocks: Iterable[Places], reordering: bool) -> Clusters:
    """In a fixed order, a centre can take only rows whose turn is yet to come: so a pair need be listed only once."""
    held, neighbours = list(blocks), np.zeros(count, np.int64)
    for pairs in held:
        np.add.at(neighbours, pairs.ravel(), 1)
    ranks, sizes = neighbours * count + np.arange(count), neighbours
    if not reordering:
        sizes = np.zeros(count, np.int64)
        for pairs in held:
            pairs[:] = np.where(ranks[pairs[0]] > ranks[pairs[1]], pairs, pairs[::-1])
            np.add.at(sizes, pairs[0], 1)
    offsets = np.append(sizes, 0).cumsum()
    lists = np.empty(offsets[-1], np.uint32)
    while held:
        one, other = held.pop()
        _enlist(one, other, offsets, lists)
        if reordering:
            _enlist(other, one, offsets, lists)
    labels, centres = np.full(count, -1), np.empty(count, np.int64)
    return Clusters(labels, centres[: _take_turns(ranks, offsets, lists, reordering, labels, centres)])


@kernel
def _enlist(owners: Places, rows: Places, offsets: Integers, lists: Places) -> None:
    """Each owner's list fills from its end, so that in the end `offsets` holds the starts."""
    for i in range(len(owners)):
        offsets[owners[i]] -= 1
        lists[offsets[owners[i]]] = rows[i]


@kernel
def _take_turns(
    ranks: Integers, offsets: Integers, lists: Places, reordering: bool, labels: Integers, centres: Integers
) -> int:
    """A rank is a row's neighbours times the number of rows, plus the row. One that has sunk goes back in the queue."""
    count, found = len(ranks), 0
    queue = [-rank for rank in ranks]
    heapq.heapify(queue)
    while queue:
        rank = -heapq.heappop(queue)
        row = rank % count
        if labels[row] < 0 and rank > ranks[row]:
            heapq.heappush(queue, -ranks[row])
        elif labels[row] < 0:
            labels[row], centres[found] = found, row
            for member in lists[offsets[row] : offsets[row + 1]]:
                if labels[member] < 0:
                    labels[member] = found
                    for neighbour in lists[offsets[member] : offsets[member + 1] if reordering else 0]:
                        ranks[neighbour] -= count
            found += 1
    return found

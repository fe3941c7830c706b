"""Clusters of the rows that lie within a threshold of each other."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitnear.analysis.indexes import corpus_of
from bitnear.arguments import one_of
from bitnear.errors import InvalidInput
from bitnear.measures.measure import Measure
from bitnear.search.corpus import Corpus
from bitnear.search.index import Index
from bitnear.search.jit import kernel, step
from bitnear.search.pairs import MAX_PAIRS, Join, check_symmetric, places
from bitnear.search.results import Rows, Strategy
from bitnear.work import Progress

Method = Literal["butina", "components"]
Places = NDArray[np.uint32]
"""Rows by their places among the keys: half the memory of the keys themselves."""


class Clusters(NamedTuple):
    """A cluster number for each row, from 0, and the centre of each cluster."""

    labels: Rows
    centres: Rows


def cluster(
    index: Index,
    method: Method,
    max_distance: float | None = None,
    *,
    min_similarity: float | None = None,
    measure: str = "jaccard",
    beta: float = 1.0,
    weights: Sequence[float] | None = None,
    strategy: Strategy = "auto",
    threads: int | None = None,
    max_pairs: int = MAX_PAIRS,
    progress: Progress | None = None,
) -> Clusters:
    """Put each row in one cluster. Rows within the inclusive threshold of each other are neighbours.

    `butina`: rows take turns, those with the most neighbours first and later rows before earlier ones, as in RDKit.
    One that is still free becomes a centre and takes its free neighbours. This holds the pairs, up to `max_pairs`.

    `components`: neighbours share a cluster, however long the chain. The centre is its first row, and clusters are
    numbered in that order. This holds no pairs.
    """
    parsed = Measure.parse(measure, beta, weights)
    radius = parsed.radius(max_distance, min_similarity)
    return find_clusters(corpus_of(index), method, parsed, radius, strategy, threads, max_pairs, progress)


def find_clusters(
    corpus: Corpus,
    method: str,
    measure: Measure,
    radius: float | None,
    strategy: str,
    threads: int | None,
    max_pairs: int,
    progress: Progress | None,
) -> Clusters:
    """As `cluster`, for rows that go by their places in `corpus.keys()`."""
    one_of("method", method, ("butina", "components"))
    check_symmetric(measure, "clusters")
    if radius is None:
        raise InvalidInput("give max_distance or min_similarity")
    join = Join(corpus, measure, radius, strategy=strategy, threads=threads)
    blocks = join.blocks(max_pairs, progress) if method == "butina" else join.links(progress)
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
def _root(parents: Rows, row: int) -> int:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@kernel
def _unite(parents: Rows, pairs: Places) -> None:
    """A union-find in which a parent always precedes its child, so that a root is the first of its rows."""
    for i in range(pairs.shape[1]):
        one, other = _root(parents, int(pairs[0, i])), _root(parents, int(pairs[1, i]))
        parents[max(one, other)] = min(one, other)


@kernel
def _flatten(parents: Rows) -> None:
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
def _enlist(pairs: Places, turns: Rows, offsets: Rows, later: Places) -> None:
    """Each turn's list fills from its end, so that in the end `offsets` holds the starts."""
    for i in range(pairs.shape[1]):
        one, other = pairs[0, i], pairs[1, i]
        turn = min(turns[one], turns[other])
        offsets[turn] -= 1
        later[offsets[turn]] = other if turns[one] == turn else one


@kernel
def _take_turns(queue: Rows, offsets: Rows, later: Places) -> tuple[Rows, Rows]:
    labels, centres, found = np.full(len(queue), -1), np.empty_like(queue), 0
    for turn, row in enumerate(queue):
        if labels[row] < 0:
            labels[row], centres[found] = found, row
            for neighbour in later[offsets[turn] : offsets[turn + 1]]:
                if labels[neighbour] < 0:
                    labels[neighbour] = found
            found += 1
    return labels, centres[:found]

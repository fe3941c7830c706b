"""Jobs on a whole collection: pairs, clusters and diverse picks. Each sees the rows as they were at its call."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from bitnear.analysis.clusters import Method, find_clusters
from bitnear.analysis.diversity import listed, pick
from bitnear.arguments import whole_number
from bitnear.errors import InvalidInput
from bitnear.search.corpus import Corpus
from bitnear.search.pairs import Block, Join
from bitnear.search.results import Rows, Strategy
from bitnear.store.base import CollectionBase
from bitnear.store.job_results import Member, Pair, Pick
from bitnear.store.view import View
from bitnear.work import Progress

_PIECE_PAIRS = 8192  # given their ids at a time


class JobMethods(CollectionBase):
    """Where `measure`, `beta` or `max_pairs` is left out, the collection's own applies."""

    def pairs(
        self,
        max_distance: float | None = None,
        *,
        min_similarity: float | None = None,
        k: int | None = None,
        other: CollectionBase | None = None,
        measure: str | None = None,
        beta: float | None = None,
        weights: Sequence[float] | None = None,
        filter: dict[str, Any] | None = None,
        other_filter: dict[str, Any] | None = None,
        strategy: Strategy = "auto",
        threads: int | None = None,
        max_pairs: int | None = None,
        progress: Progress | None = None,
    ) -> Iterator[Pair]:
        """The pairs of `Index.pairs`, found as they are read. Unordered ones come in no set order.

        `filter` chooses among this collection's rows, and `other_filter` among those of `other`.
        """
        view = self.view()
        right, targets = _other_side(view, other, other_filter)
        parsed = view.measure(measure, beta, weights)
        if k is not None:
            view.limits.check("max_k", whole_number("k", k, 1), "k")
        radius = parsed.radius(max_distance, min_similarity)
        join = Join(view.corpus(filter), parsed, radius, k, targets, strategy, threads)
        return _named(join.blocks(_limit(view, max_pairs), progress), view, right)

    def clusters(
        self,
        method: Method,
        max_distance: float | None = None,
        *,
        min_similarity: float | None = None,
        measure: str | None = None,
        beta: float | None = None,
        weights: Sequence[float] | None = None,
        filter: dict[str, Any] | None = None,
        strategy: Strategy = "auto",
        threads: int | None = None,
        max_pairs: int | None = None,
        progress: Progress | None = None,
    ) -> list[Member]:
        """Each row, in write order, with its cluster as `bitnear.cluster` finds it."""
        view = self.view()
        parsed, corpus = view.measure(measure, beta, weights), view.corpus(filter)
        radius = parsed.radius(max_distance, min_similarity)
        found = find_clusters(corpus, method, parsed, radius, strategy, threads, _limit(view, max_pairs), progress)
        ids, centres = view.ids(corpus.keys()), found.centres[found.labels].tolist()
        return list(map(Member, ids, found.labels.tolist(), map(ids.__getitem__, centres)))

    def diverse(
        self,
        n: int,
        *,
        first: Iterable[str | int] | None = None,
        seed: int = 0,
        measure: str | None = None,
        beta: float | None = None,
        weights: Sequence[float] | None = None,
        filter: dict[str, Any] | None = None,
        strategy: Strategy = "auto",
        progress: Progress | None = None,
    ) -> list[Pick]:
        """The picks of `bitnear.diverse`, beginning with the ids in `first`."""
        view = self.view()
        parsed, corpus = view.measure(measure, beta, weights), view.corpus(filter)
        keys = corpus.keys()
        starts = [_place(view, keys, id) for id in listed(first)]
        rows, distances = pick(corpus, n, starts, seed, parsed, strategy, progress)
        return list(map(Pick, view.ids(keys[rows]), (None if d == math.inf else d for d in distances.tolist())))


def _limit(view: View, max_pairs: int | None) -> int:
    return view.limits.max_pairs if max_pairs is None else max_pairs


def _other_side(view: View, other: object, filter: object) -> tuple[View, Corpus | None]:
    if other is None:
        if filter is not None:
            raise InvalidInput("other_filter needs other")
        return view, None
    if not isinstance(other, CollectionBase):
        raise InvalidInput(f"other must be a collection, not {other!r}")
    theirs = other.view()
    own, foreign = view.settings.fingerprint, theirs.settings.fingerprint
    if own and foreign and own != foreign:
        raise InvalidInput(f"other has the fingerprint {foreign!r}, but these rows have {own!r}")
    return theirs, theirs.corpus(filter)


def _named(blocks: Iterable[Block], left: View, right: View) -> Iterator[Pair]:
    for block in blocks:
        for start in range(0, len(block.left), _PIECE_PAIRS):
            piece = block.where(slice(start, start + _PIECE_PAIRS))
            fields = zip(_ids(left, piece.left), _ids(right, piece.right), piece.distances.tolist(), strict=True)
            yield from map(tuple.__new__, repeat(Pair), fields)


def _ids(view: View, keys: Rows) -> Iterator[str]:
    distinct, places = np.unique(keys, return_inverse=True)
    return map(view.ids(distinct).__getitem__, places.tolist())


def _place(view: View, keys: Rows, id: object) -> int:
    place = int(keys.searchsorted(key := view.key_of(id)))
    if place == len(keys) or keys[place] != key:
        raise InvalidInput(f"first holds {id!r}, which does not pass the filter")
    return place

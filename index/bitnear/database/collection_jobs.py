"""Jobs on a whole view, answered with ids: pairs, clusters and diverse picks."""

import math
from collections.abc import Iterable, Iterator
from itertools import repeat

import numpy as np

from bitnear.arguments import whole_number
from bitnear.errors import InvalidInput
from bitnear.formats import same_type
from bitnear.jobs.clusters import Clusters, find_clusters
from bitnear.jobs.diversity import listed, pick
from bitnear.options import ClusterOptions, DiverseOptions, MaxDistance, PairOptions
from bitnear.results import Integers, Member, Pair, Pick, Rows, Stream, pair_type
from bitnear.search.corpus import Corpus
from bitnear.search.join import Join, PairBlock
from bitnear.store.view import View

_PIECE_PAIRS = 8192  # given their ids at a time


def pairs(
    view: View,
    filter: object,
    other: View | None,
    other_filter: object,
    max_distance: MaxDistance,
    options: PairOptions,
) -> Stream[Pair]:
    targets = _other_side(view, other, other_filter)
    if (k := options.get("k")) is not None:
        view.limits.check("max_k", whole_number("k", k, 1), "k")
    measure = view.measure(options)
    join = Join(view.corpus(filter), measure, max_distance, options, targets, view.limits.max_pairs)
    return Stream(_named(join.blocks(), pair_type(measure.name), view, view if other is None else other))


def clusters(
    view: View, filter: object, method: str, max_distance: MaxDistance, options: ClusterOptions
) -> Iterator[Member]:
    measure, corpus = view.measure(options), view.corpus(filter)
    found = find_clusters(corpus, method, measure, max_distance, options, view.limits.max_pairs)
    return _members(view, corpus.keys(), found)


def _members(view: View, keys: Integers, found: Clusters) -> Iterator[Member]:
    for start in range(0, len(keys), _PIECE_PAIRS):
        own, labels = keys[start : start + _PIECE_PAIRS], found.labels[start : start + _PIECE_PAIRS]
        yield from map(Member, view.ids(own), labels.tolist(), _ids(view, keys[found.centres[labels]]), strict=True)


def diverse(view: View, filter: object, n: int | None, first: object, options: DiverseOptions) -> Rows[Pick]:
    measure, corpus = view.measure(options), view.corpus(filter)
    keys = corpus.keys()
    rows, distances = pick(corpus, n, [_place(view, keys, id) for id in listed(first)], measure, options)
    gaps = (None if distance == math.inf else distance for distance in distances.tolist())
    return Rows(Pick, map(Pick, view.ids(keys[rows]), gaps, strict=True))


def _other_side(view: View, other: View | None, filter: object) -> Corpus | None:
    if other is None:
        if filter is not None:
            raise InvalidInput("other_filter needs other")
        return None
    own, foreign = view.settings.fingerprint, other.settings.fingerprint
    if not same_type(own, foreign):
        raise InvalidInput(f"other has the fingerprint {foreign!r}, but these rows have {own!r}")
    return other.corpus(filter)


def _named(blocks: Iterable[PairBlock], kind: type[Pair], left: View, right: View) -> Iterator[Pair]:
    for block in blocks:
        for start in range(0, len(block.left), _PIECE_PAIRS):
            piece = block.where(slice(start, start + _PIECE_PAIRS))
            fields = zip(_ids(left, piece.left), _ids(right, piece.right), piece.distances.tolist(), strict=True)
            yield from map(tuple.__new__, repeat(kind), fields)


def _ids(view: View, keys: Integers) -> Iterator[str]:
    distinct, places = np.unique(keys, return_inverse=True)
    return map(view.ids(distinct).__getitem__, places.tolist())


def _place(view: View, keys: Integers, id: object) -> int:
    place = int(keys.searchsorted(key := view.key_of(id)))
    if place == len(keys) or keys[place] != key:
        raise InvalidInput(f"first holds {id!r}, which does not pass the filter")
    return place

"""Searching a collection."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypedDict, Unpack

import numpy as np

from bitnear.arguments import whole_number
from bitnear.errors import InvalidInput, LimitExceeded
from bitnear.formats import decode_vector
from bitnear.packing import Packed
from bitnear.search.results import Matches, Strategy
from bitnear.store.base import CollectionBase
from bitnear.store.results import BatchResult, Result, SearchResult
from bitnear.store.view import View
from bitnear.work import Progress

DEFAULT_K = 10

_QUICK_HITS = 256
_QUICK_BITS = 1 << 28  # read from the columns: a millisecond or two, even if nothing is pruned
_QUICK_FILTER = 64


class SearchOptions(TypedDict, total=False):
    """With a threshold and no `k`, every hit comes back; with neither, ten. None stands for the default."""

    k: int | None
    max_distance: float | None
    min_similarity: float | None
    measure: str | None
    beta: float | None
    weights: Sequence[float] | None
    filter: dict[str, Any] | None
    strategy: Strategy
    threads: int | None
    progress: Progress | None


class SearchMethods(CollectionBase):
    def search(
        self, vector: object = None, *, id: str | int | None = None, **options: Unpack[SearchOptions]
    ) -> SearchResult:
        """The rows nearest to a vector in any form, or to the row with an id, which is itself left out."""
        view = self.view()
        return _search_one(view, *_query(view, vector, id), view.limits.max_hits, options)

    def try_search(
        self, vector: object = None, *, id: str | int | None = None, **options: Unpack[SearchOptions]
    ) -> SearchResult | None:
        """As `search`, but on this thread alone, and None if that might take more than a millisecond or two."""
        view = self.view()
        if not view.whole.local or (isinstance(vector, dict) and "smiles" in vector):
            return None
        query, own_key = _query(view, vector, id)
        ones, k, filter = int.from_bytes(query.data).bit_count(), options.get("k"), view.filter(options.get("filter"))
        if len(view) * (min(ones, view.settings.bits - ones) + 8) > _QUICK_BITS or (
            isinstance(k, int) and k > _QUICK_HITS
        ):
            return None
        if filter and (filter.size > _QUICK_FILTER or not all(layer.filters_quickly(filter) for layer in view.layers)):
            return None
        try:
            most = min(_QUICK_HITS, view.limits.max_hits)
            return _search_one(view, query, own_key, most, {**options, "filter": filter, "threads": 1})
        except LimitExceeded:
            return None

    def search_batch(self, vectors: object, **options: Unpack[SearchOptions]) -> BatchResult:
        """One result for each of an array or a list of vectors."""
        view = self.view()
        found = _matches(view, view.decode(vectors), view.limits.max_hits, None, **options)
        hits = view.hits(found.rows, found.distances)
        return BatchResult([Result(hits[start:end]) for start, end in pairwise(found.offsets.tolist())], found.plan)


def _query(view: View, vector: object, id: object) -> tuple[Packed, int | None]:
    """The query as one row, and its key if it is stored."""
    if (vector is None) == (id is None):
        raise InvalidInput("give either vector or id, to say what to search for")
    if vector is None:
        key = view.key_of(id)
        return view.vectors(np.array([key])), key
    settings = view.settings
    row = decode_vector(vector, settings.bits, settings.bit_order, "vector", settings.fingerprint)
    return np.ndarray((1, len(row)), np.uint8, bytearray(row)), None


def _search_one(view: View, query: Packed, own_key: int | None, max_hits: int, options: Any) -> SearchResult:
    found = _matches(view, query, max_hits, own_key, **options)
    return SearchResult(view.hits(found.rows, found.distances), found.plan)


def _matches(
    view: View,
    queries: Packed,
    max_hits: int,
    leave_out: int | None,
    *,
    k: int | None = None,
    max_distance: float | None = None,
    min_similarity: float | None = None,
    measure: str | None = None,
    beta: float | None = None,
    weights: Sequence[float] | None = None,
    filter: object = None,
    strategy: Strategy = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Matches:
    parsed = view.measure(measure, beta, weights)
    radius = parsed.radius(max_distance, min_similarity)
    if k is None:
        k = DEFAULT_K if radius is None else None
    elif type(k) is not int or not 0 < k <= view.limits.max_k:
        view.limits.check("max_k", k := whole_number("k", k, 1), "k")
    corpus = view.corpus(filter, leave_out)
    if k and radius is None and k * len(queries) > view.limits.max_hits:
        view.limits.check("max_hits", min(k, len(corpus)) * len(queries), "the number of hits")
    return corpus.search(
        queries, parsed, k=k, radius=radius, strategy=strategy, threads=threads, max_hits=max_hits, progress=progress
    )

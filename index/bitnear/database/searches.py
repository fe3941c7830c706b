"""Searching a view."""

from itertools import pairwise

import numpy as np

from bitnear.arguments import whole_number
from bitnear.errors import InvalidInput, LimitExceeded
from bitnear.formats.vectors import decode_vector, is_molecule
from bitnear.options import SearchOptions
from bitnear.packing import Packed
from bitnear.results import BatchResult, Matches, Result, SearchResult
from bitnear.search.corpus import Corpus
from bitnear.store.view import View

DEFAULT_K = 10

_QUICK_HITS = 256
_QUICK_BITS = 1 << 28  # read from the columns: a millisecond or two, even if nothing is pruned
_QUICK_FILTER = 64


def search(view: View, vector: object, id: object, options: SearchOptions) -> SearchResult:
    query, own_key = _query(view, vector, id)
    progress = options.get("progress")
    corpus = view.corpus(options.get("filter"), own_key, progress)
    found = _matches(view, corpus, query, view.limits.max_hits, options)
    return SearchResult(view.hits(found.rows, found.distances, progress), found.plan)


def try_search(view: View, vector: object, id: object, options: SearchOptions) -> SearchResult | None:
    if not view.whole.local or (view.settings.fingerprint and is_molecule(vector, view.settings.bits)):
        return None
    query, own_key = _query(view, vector, id)
    ones, k, filter = int.from_bytes(query.data).bit_count(), options.get("k"), view.filter(options.get("filter"))
    columns = min(ones, view.settings.bits - ones) + 8
    if len(view) * columns > _QUICK_BITS or (isinstance(k, int) and k > _QUICK_HITS):
        return None
    if filter and (filter.size > _QUICK_FILTER or not all(layer.filters_quickly(filter) for layer in view.layers)):
        return None
    try:
        most = min(_QUICK_HITS, view.limits.max_hits)
        found = _matches(view, view.corpus(filter, own_key), query, most, options | {"threads": 1})
    except LimitExceeded:
        return None
    return SearchResult(view.hits(found.rows, found.distances), found.plan)


def search_batch(view: View, vectors: object, options: SearchOptions) -> BatchResult:
    queries, progress = view.decode(vectors), options.get("progress")
    found = _matches(view, view.corpus(options.get("filter"), None, progress), queries, view.limits.max_hits, options)
    hits = view.hits(found.rows, found.distances, progress)
    return BatchResult([Result(hits[start:end]) for start, end in pairwise(found.offsets.tolist())], found.plan)


def _query(view: View, vector: object, id: object) -> tuple[Packed, int | None]:
    """The query as one row, and its key if it is stored."""
    if (vector is None) == (id is None):
        raise InvalidInput("give either vector or id, to say what to search for")
    if vector is None:
        key = view.key_of(id)
        return view.vectors(np.array([key])), key
    settings = view.settings
    row = decode_vector(vector, settings.bits, settings.input_order, "vector", settings.fingerprint)
    return np.ndarray((1, len(row)), np.uint8, bytearray(row)), None


def _matches(view: View, corpus: Corpus, queries: Packed, max_hits: int, options: SearchOptions) -> Matches:
    measure, k = view.measure(options), options.get("k")
    radius = measure.radius(options.get("max_distance"), options.get("min_similarity"))
    if k is None:
        k = DEFAULT_K if radius is None else None
    elif type(k) is not int or not 0 < k <= view.limits.max_k:
        view.limits.check("max_k", k := whole_number("k", k, 1), "k")
    if k and radius is None and k * len(queries) > view.limits.max_hits:
        view.limits.check("max_hits", min(k, len(corpus)) * len(queries), "the number of hits")
    return corpus.search(queries, corpus.plan(measure, k, radius, options.get("strategy")), options, max_hits)

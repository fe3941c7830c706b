"""Searching a view."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, cast

import numpy as np

from bitnear.arguments import whole_number
from bitnear.errors import BitnearError, InvalidInput, LimitExceeded
from bitnear.formats.vectors import decode_vector, is_molecule
from bitnear.options import SearchOptions, checked, given
from bitnear.packing import Packed
from bitnear.results import BatchResult, Matches, Result, SearchResult
from bitnear.search.corpus import Corpus
from bitnear.store.view import View

DEFAULT_K = 10

SearchOutcome = SearchResult | BitnearError | None

_QUICK_HITS = 256
_QUICK_BITS = 1 << 28  # read from the columns: a millisecond or two, even if nothing is pruned
_QUICK_FILTER = 64
_QUICK_BYTES = 128 << 10  # of ids and metadata


def search(view: View, vector: object, id: object, options: SearchOptions) -> SearchResult:
    found = find_one(view, vector, id, options)
    return SearchResult(view.hits(found.rows, found.distances, options.get("progress")), found.plan)


def find_one(view: View, vector: object, id: object, options: SearchOptions) -> Matches:
    query, own_key = _query(view, vector, id)
    corpus = view.corpus(options.get("filter"), own_key, options.get("progress"))
    return _matches(view, corpus, query, view.limits.max_hits, options)


def find_many(view: View, vectors: object, options: SearchOptions) -> Matches:
    queries, corpus = view.decode(vectors), view.corpus(options.get("filter"), None, options.get("progress"))
    return _matches(view, corpus, queries, view.limits.max_hits, options)


def try_search(view: View, vector: object, id: object, options: SearchOptions) -> SearchResult | None:
    if not view.whole.local or not _is_short(view, vector, options):
        return None
    query, own_key = _query(view, vector, id)
    ones = int.from_bytes(query.data).bit_count()
    if len(view) * (min(ones, view.settings.bits - ones) + 8) > _QUICK_BITS:
        return None
    return _short_results(view, query, own_key, options | {"threads": 1})[0]


def search_together(view: View, calls: Sequence[dict[str, Any]], threads: int | None) -> list[SearchOutcome]:
    outcomes: list[SearchOutcome] = [None] * len(calls)
    groups: dict[tuple[str, int | None], tuple[SearchOptions, list[int], list[Packed]]] = {}
    for number, call in enumerate(calls):
        options = cast(SearchOptions, given(call, vector=None, id=None, threads=threads))
        try:
            if _is_short(view, call.get("vector"), checked(options, SearchOptions)):
                query, own_key = _query(view, call.get("vector"), call.get("id"))
                _, numbers, queries = groups.setdefault((repr(options), own_key), (options, [], []))
                numbers.append(number)
                queries.append(query)
        except BitnearError as error:
            outcomes[number] = error
    for (_, own_key), (options, numbers, queries) in groups.items():
        try:
            found: Sequence[SearchOutcome] = _short_results(view, np.concatenate(queries), own_key, options)
        except BitnearError as error:
            found = [error] * len(numbers)
        for number, outcome in zip(numbers, found, strict=True):
            outcomes[number] = outcome
    return outcomes


def _is_short(view: View, vector: object, options: SearchOptions) -> bool:
    """Whether a search needs nothing but the kernel, and asks for few hits."""
    k, filter = options.get("k"), view.filter(options.get("filter"))
    if (isinstance(k, int) and k > _QUICK_HITS) or (
        view.settings.fingerprint and is_molecule(vector, view.settings.bits)
    ):
        return False
    return not filter or (filter.size <= _QUICK_FILTER and all(layer.filters_quickly(filter) for layer in view.layers))


def _short_results(
    view: View, queries: Packed, own_key: int | None, options: SearchOptions
) -> Sequence[SearchResult | None]:
    """A result for each query, or None for all if their answers turn out long."""
    most = min(_QUICK_HITS * len(queries), view.limits.max_hits)
    try:
        found = _matches(view, view.corpus(options.get("filter"), own_key), queries, most, options)
    except LimitExceeded:
        return [None] * len(queries)
    room = _QUICK_BYTES * len(queries)
    if view.longest_record * len(found.rows) > room and view.text_size(found.rows) > room:
        return [None] * len(queries)
    hits = view.hits(found.rows, found.distances)
    if len(queries) == 1:
        return [SearchResult(hits, found.plan)]
    return [SearchResult(hits[start:end], found.plan) for start, end in pairwise(found.offsets.tolist())]


def search_batch(view: View, vectors: object, options: SearchOptions) -> BatchResult:
    found = find_many(view, vectors, options)
    hits = view.hits(found.rows, found.distances, options.get("progress"))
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

"""Searching a view."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from bitnear.database.answers import Answer
from bitnear.database.inquiry import inquiry_of
from bitnear.errors import BitnearError, InvalidInput, LimitExceeded
from bitnear.formats.vectors import is_molecule
from bitnear.options import CountOptions, MaxDistance, SearchOptions, checked, given
from bitnear.packing import Packed
from bitnear.results import Matches, SearchResult
from bitnear.store.view import View
from bitnear.work import QUICK_HITS

SearchOutcome = SearchResult | BitnearError | None

_QUICK_BITS = 1 << 28  # read from the columns: a millisecond or two, even if nothing is pruned
_QUICK_FILTER = 64
_QUICK_BYTES = 128 << 10  # of ids, metadata and vectors
_SLOW_OPTIONS = {"group_by", "mask", "exact", "oversample"}


def search(view: View, vector: object, id: object, options: SearchOptions) -> Answer:
    query, own_key = _query(view, vector, id)
    return _answer(view, query, own_key, checked(options, SearchOptions))


def search_batch(view: View, vectors: object, options: SearchOptions) -> Answer:
    return _answer(view, view.decode_queries(vectors), None, checked(options, SearchOptions))


def search_any(view: View, vectors: object, options: SearchOptions) -> Answer:
    rows, distances, queries, plan = inquiry_of(
        view, view.decode_queries(vectors), checked(options, SearchOptions)
    ).for_any()
    return Answer.of(view, Matches(np.array([0, len(rows)]), rows, distances, plan), options, queries)


def count_within(view: View, vectors: object, max_distance: MaxDistance, options: CountOptions) -> list[int]:
    asked = threshold_options(max_distance, options)
    return cast(list[int], inquiry_of(view, view.decode_queries(vectors), asked).counts().tolist())


def threshold_options(max_distance: MaxDistance, options: CountOptions) -> SearchOptions:
    """The options of the search for every row within a threshold."""
    return cast(SearchOptions, given(checked(options, CountOptions), max_distance=max_distance))


def try_search(view: View, vector: object, id: object, options: SearchOptions) -> SearchResult | None:
    if not view.whole.local or view.settings.precision or not _is_short(view, vector, options):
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
    if (isinstance(k, int) and k > QUICK_HITS) or (
        view.settings.fingerprint and is_molecule(vector, view.settings.bits)
    ):
        return False
    if not _SLOW_OPTIONS.isdisjoint(options):
        return False
    if view.settings.precision and k is None and options.keys() & {"max_distance", "min_similarity"}:
        return False
    return not filter or (filter.size <= _QUICK_FILTER and all(layer.filters_quickly(filter) for layer in view.layers))


def _short_results(
    view: View, queries: Packed, own_key: int | None, options: SearchOptions
) -> Sequence[SearchResult | None]:
    """A result for each query, or None for all if their answers turn out long."""
    try:
        answer = _answer(view, queries, own_key, options, min(QUICK_HITS * len(queries), view.limits.max_hits))
    except LimitExceeded:
        return [None] * len(queries)
    _, rows, _, plan = answer.found
    room = _QUICK_BYTES * len(queries) - answer.with_vectors * view.settings.shown_width * len(rows)
    if view.longest_record * len(rows) > room and view.text_size(rows) > room:
        return [None] * len(queries)
    if len(queries) == 1:
        return [SearchResult(answer.hits(), plan)]
    return [SearchResult(result.hits, plan) for result in answer.results()]


def _query(view: View, vector: object, id: object) -> tuple[Packed, int | None]:
    """The query as one row, and its key if it is stored."""
    if (vector is None) == (id is None):
        raise InvalidInput("give either vector or id, to say what to search for")
    if vector is None:
        key = view.key_of(id)
        return view.queries_of(np.array([key])), key
    return view.decode_query(vector), None


def _answer(view: View, queries: Packed, own_key: int | None, options: SearchOptions, max_hits: int = 0) -> Answer:
    leave_out = None if own_key is None else np.array([own_key])
    return Answer.of(view, inquiry_of(view, queries, options, leave_out, max_hits).for_each(), options)

"""Some queries, and what their options ask of a view."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sized
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np

from bitnear.arguments import field_name, flag, real_number, whole_number
from bitnear.errors import InvalidInput, LimitExceeded
from bitnear.formats.reals import as_reals
from bitnear.options import SearchOptions
from bitnear.packing import Packed
from bitnear.results import Integers, Matches, Ranking
from bitnear.search.corpus import Corpus, masks_of
from bitnear.search.embeddings import Embeddings
from bitnear.search.one_list import rank
from bitnear.search.planner import DEFAULT_K, needed
from bitnear.store.field_values import Comparable, comparable
from bitnear.store.filters import Predicate
from bitnear.store.view import View

_ALL = slice(None)
_HITS_A_GROUP = 4
_LEAST_FETCH = 32


class Inquiry[Searched: Sized](ABC):
    def __init__(
        self, view: View, queries: Packed, options: SearchOptions, leave_out: Integers | None = None, max_hits: int = 0
    ) -> None:
        """`leave_out` has ascending keys. `max_hits` takes the place of the view's limit."""
        self._view, self._queries, self._options, self._leave_out = view, queries, options, leave_out
        self._max_hits, self._filter = max_hits or view.limits.max_hits, view.filter(options.get("filter"))
        self.radius, k = self._settle(options), options.get("k")
        if k is None:
            k = DEFAULT_K if self.radius is None else None
        elif type(k) is not int or not 0 < k <= view.limits.max_k:
            view.limits.check("max_k", k := whole_number("k", k, 1), "k")
        self._k = k

    @abstractmethod
    def _settle(self, options: SearchOptions) -> float | None:
        """Check the options that depend on the kind of the rows, and give the radius."""

    @abstractmethod
    def corpus(self, filter: Predicate | None) -> Searched: ...

    @abstractmethod
    def nearest(self, corpus: Searched, k: int | None, span: slice, radius: float | None) -> Matches:
        """The hits of a span of the queries."""

    @abstractmethod
    def counts(self) -> Integers: ...

    def for_each(self) -> Matches:
        """A list of hits for each query."""
        k, radius, count, limits = self._k, self.radius, len(self._queries), self._view.limits
        corpus = self.corpus(self._filter)
        if (field := self._options.get("group_by")) is not None:
            return self._grouped(corpus, field_name("group_by", field))
        if k and radius is None and k * count > limits.max_hits:
            limits.check("max_hits", min(k, len(corpus)) * count, "the number of hits")
        return self.nearest(corpus, k, _ALL, radius)

    def for_any(self) -> Ranking:
        """One list for them all."""

        def search(filter: Predicate | None, k: int | None) -> Ranking:
            some = partial(self.nearest, self.corpus(filter), k)
            return rank(some, len(self._queries), k, self.radius, self._max_hits, self._options.get("progress"))

        if (field := self._options.get("group_by")) is None:
            return search(self._filter, self._k)
        field, fetch = field_name("group_by", field), self._first_fetch()
        return self._best_of_groups(field, search(self._filter, fetch), fetch, search)

    def _first_fetch(self) -> int:
        return min(max(_HITS_A_GROUP * (self._k or 0), _LEAST_FETCH), self._max_hits)

    def _grouped(self, corpus: Searched, field: str) -> Matches:
        fetch = max(min(self._first_fetch(), self._max_hits // max(len(self._queries), 1)), 1)
        first, lists, count = self.nearest(corpus, fetch, _ALL, self.radius), [], 0

        def search(query: int, filter: Predicate, k: int) -> Ranking:
            _, rows, distances, plan = self.nearest(self.corpus(filter), k, slice(query, query + 1), self.radius)
            return Ranking(rows, distances, rows, plan)

        for query, (start, end) in enumerate(pairwise(first.offsets.tolist())):
            own = Ranking(first.rows[start:end], first.distances[start:end], first.rows[start:end], first.plan)
            lists.append(self._best_of_groups(field, own, fetch, partial(search, query)))
            self._view.limits.check("max_hits", count := count + len(lists[-1].rows), "the number of hits")
        offsets = np.cumsum([0, *(len(each.rows) for each in lists)])
        rows, distances = (np.concatenate([first[i + 1][:0], *(each[i] for each in lists)]) for i in (0, 1))
        return Matches(offsets, rows, distances, next((each.plan for each in lists if not each.plan.exact), first.plan))

    def _best_of_groups(
        self, field: str, found: Ranking, fetch: int, search: Callable[[Predicate, int], Ranking]
    ) -> Ranking:
        """`found` has the first `fetch` hits. While they show too few groups, search again without those groups."""
        seen: set[Comparable] = set()
        parts, plan = [], found.plan
        while True:
            firsts = []
            pieces = found.rows[: self._k], found.rows[self._k or fetch :]  # most often the first is enough
            for place, value in enumerate(chain.from_iterable(map(partial(self._view.values, field), pieces))):
                if (value := comparable(value)) not in seen:
                    seen.add(value)
                    firsts.append(place)
                    if len(seen) == self._k:
                        break
            parts.append([column[firsts] for column in found[:3]])
            if len(seen) == self._k or len(found.rows) < fetch:
                return Ranking._make((*map(np.concatenate, zip(*parts, strict=True)), plan))
            self._view.limits.check("max_hits", len(seen), "the number of hits")
            fetch = min(max(_HITS_A_GROUP * len(firsts), _LEAST_FETCH), self._max_hits)
            found = search(Predicate.without_values(field, seen).within(self._filter), fetch)
            plan = plan if found.plan.exact else found.plan


class BitsInquiry(Inquiry[Corpus]):
    def _settle(self, options: SearchOptions) -> float | None:
        if options.get("oversample") is not None:
            raise InvalidInput("oversample applies only to embeddings: a search of bits is always exact")
        self._measure, mask = self._view.measure(options), options.get("mask")
        self._masks = None if mask is None else self._view.decode_masks(mask, len(self._queries))
        return self._measure.radius(options.get("max_distance"), options.get("min_similarity"))

    def corpus(self, filter: Predicate | None) -> Corpus:
        return self._view.corpus(filter, self._leave_out, self._options.get("progress"))

    def nearest(self, corpus: Corpus, k: int | None, span: slice, radius: float | None) -> Matches:
        planned = corpus.plan(self._measure, k, radius, self._options.get("strategy"))
        return corpus.search(self._queries[span], planned, self._options, self._max_hits, masks_of(self._masks, span))

    def counts(self) -> Integers:
        corpus = self.corpus(self._filter)
        planned = corpus.plan(self._measure, None, needed(self.radius), self._options.get("strategy"))
        return corpus.count(self._queries, planned, self._options, self._masks)


class RealsInquiry(Inquiry[Embeddings]):
    def _settle(self, options: SearchOptions) -> float | None:
        get = options.get
        unused = [name for name in ("beta", "weights", "mask") if get(name) is not None]
        if self._view.measure(options).name != "cosine":
            unused.append("measure")
        if get("strategy") not in (None, "auto"):
            unused.append("strategy")
        if unused:
            raise InvalidInput(f"{unused[0]} does not apply to embeddings, which are compared by cosine")
        if (threads := get("threads")) is not None:
            whole_number("threads", threads, 1)
        self._oversample = None if get("oversample") is None else real_number("oversample", get("oversample"), 1)
        if flag("exact", get("exact") or False):
            if self._oversample:
                raise InvalidInput("give exact or oversample, not both")
            self._oversample = math.inf
        if get("min_similarity") is None:
            return None if get("max_distance") is None else real_number("max_distance", get("max_distance"), 0, 2)
        if get("max_distance") is not None:
            raise InvalidInput("give max_distance or min_similarity, not both")
        return 1 - real_number("min_similarity", get("min_similarity"), -1, 1)

    def corpus(self, filter: Predicate | None) -> Embeddings:
        return self._view.embeddings(filter, self._leave_out, self._options.get("progress"))

    def nearest(self, corpus: Embeddings, k: int | None, span: slice, radius: float | None) -> Matches:
        queries = as_reals(self._queries[span], "float32")
        if k is None:
            return corpus.within(queries, needed(radius), self._options, self._max_hits)
        if min(k, len(corpus)) * len(queries) > self._max_hits:
            raise LimitExceeded(f"the answer may have more than {self._max_hits:,} hits: lower k or send fewer queries")
        return corpus.nearest(queries, k, radius, self._oversample, self._options)

    def counts(self) -> Integers:
        return self.corpus(self._filter).count(as_reals(self._queries, "float32"), needed(self.radius), self._options)


def inquiry_of(
    view: View, queries: Packed, options: SearchOptions, leave_out: Integers | None = None, max_hits: int = 0
) -> Inquiry[Any]:
    return (RealsInquiry if view.settings.precision else BitsInquiry)(view, queries, options, leave_out, max_hits)

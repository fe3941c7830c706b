"""What a search found, as hits or as a data frame. Long answers become objects only if those are asked for."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, repeat
from typing import Any, NamedTuple

import numpy as np

from bitnear.arguments import flag, list_of_names
from bitnear.kernel.found import owners
from bitnear.options import ShowOptions
from bitnear.results import BatchResult, Hit, Integers, Matches, Metadata, Result, SearchResult, hit_type, score_columns
from bitnear.store.view import View
from bitnear.tabulating import as_column, data_frame, metadata_columns

_FEW_HITS = 48
_EAGER_HITS = 16_384


class Answer(NamedTuple):
    view: View
    found: Matches
    fields: list[str] | None = None
    with_vectors: bool = False
    queries: Integers | None = None
    """Where many queries share one list: that of each hit."""

    @staticmethod
    def of(view: View, found: Matches, options: ShowOptions, queries: Integers | None = None) -> Answer:
        fields, with_vectors = options.get("fields"), options.get("with_vectors")
        if fields is not None:
            view.limits.check("max_filter_size", len(fields := list_of_names("fields", fields)), "the number of fields")
        return Answer(view, found, fields, with_vectors is not None and flag("with_vectors", with_vectors), queries)

    def result(self) -> SearchResult:
        return SearchResult(self.hits(), self.found.plan) if self._is_short() else _DeferredResult(self)

    def batch_result(self) -> BatchResult:
        return BatchResult(self.results(), self.found.plan) if self._is_short() else _DeferredBatch(self)

    def results(self) -> list[Result]:
        hits = self.hits()
        return [Result(hits[start:end]) for start, end in pairwise(self.found.offsets.tolist())]

    def hits(self) -> list[Hit]:
        if len(self.found.rows) < _FEW_HITS:
            return self.some_hits(slice(None))
        return [hit for span in self.pieces() for hit in self.some_hits(span)]

    def pieces(self) -> Iterator[slice]:
        return self.view.pieces(self.found.rows, self.view.settings.shown_width * self.with_vectors)

    def some_hits(self, span: slice) -> list[Hit]:
        view, (_, rows, distances, plan), fields, with_vectors, queries = self
        ids, metadata = view.fetch(rows[span], fields)
        values = zip(ids, distances[span].tolist(), metadata, strict=True)
        hits = list(map(tuple.__new__, repeat(hit_type(plan.measure)), values))
        if with_vectors:
            for hit, vector in zip(hits, view.shown_vectors(rows[span]), strict=True):
                hit.vector = vector
        if queries is not None:
            for hit, query in zip(hits, queries[span].tolist(), strict=True):
                hit.query = query
        return hits

    def frame(self, queries: Integers | None) -> Any:
        """Each row is read once, however many hits it is."""
        view, found = self.view, self.found
        keys, places = np.unique(found.rows, return_inverse=True)
        ids: list[str] = []
        plain = self.fields and "." not in "".join(self.fields)  # so that no row need be cut down to them first

        def pieces() -> Iterator[list[Metadata]]:
            for span in view.pieces(keys):
                some, metadata = view.fetch(keys[span], None if plain else self.fields)
                ids.extend(some)
                yield metadata

        metadata = {name: column.take(places) for name, column in metadata_columns(pieces(), self.fields).items()}
        own = {"query": queries, "id": as_column(ids).take(places), **score_columns(found)}
        if self.with_vectors:
            own["vector"] = as_column([*view.shown_vectors(keys)]).take(places)
        return data_frame(own, metadata)

    def _is_short(self) -> bool:
        return len(self.found.rows) <= _EAGER_HITS


class _DeferredResult(SearchResult):
    def __init__(self, answer: Answer) -> None:
        self._answer, self.plan = answer, answer.found.plan

    @cached_property
    def hits(self) -> list[Hit]:  # type: ignore[override]
        return self._answer.hits()

    def to_pandas(self) -> Any:
        return super().to_pandas() if "hits" in vars(self) else self._answer.frame(self._answer.queries)


class _DeferredBatch(BatchResult):
    def __init__(self, answer: Answer) -> None:
        self._answer, self.plan = answer, answer.found.plan

    @cached_property
    def results(self) -> list[Result]:  # type: ignore[override]
        return self._answer.results()

    def to_pandas(self) -> Any:
        answer = self._answer
        return super().to_pandas() if "results" in vars(self) else answer.frame(owners(answer.found.offsets))

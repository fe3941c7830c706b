"""Long answers as the JSON of the service's replies, about a megabyte at a time.

Stored metadata is JSON already, so it is copied and never parsed, and no object is made for any row, unless
only some fields are asked for.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, Unpack

import numpy as np
import orjson

from bitnear.database import collection_jobs, rows, searches, substructures
from bitnear.database.answers import Answer
from bitnear.options import ClusterOptions, Filter, Id, MaxDistance, Method, SearchOptions, SubstructureOptions, checked
from bitnear.results import Distances, Member, Plan
from bitnear.search.planner import DEFAULT_K
from bitnear.similarity import similarities_of
from bitnear.store.view import PIECE_BYTES, View
from bitnear.store.weaving import Woven

_HIT_BYTES = 48
_ROW_BYTES = 100
_COPIES = 3  # of a piece on its way out

Reply = tuple[bytes | Iterator[bytes], Plan]
"""The JSON, whole if it is a single piece, and the plan."""


class JsonCalls:
    """Calls of a collection whose work is done when they return, and whose answer is written as it is read."""

    def __init__(self, view: View) -> None:
        self._view = view

    def most_hits(self, queries: int, **options: Any) -> int:
        """How many hits a search with these options can have before it is refused."""
        view, k = self._view, options.get("k")
        if k is None and options.get("max_distance") is None and options.get("min_similarity") is None:
            k = DEFAULT_K
        return max(min(queries * min(k or len(view), len(view)), view.limits.max_hits), 0)

    def memory_for(self, rows: int, *, vectors: bool = False) -> int:
        """The bytes that it takes to find and write so many hits, perhaps with their `vectors`."""
        view = self._view
        each = view.longest_record + _ROW_BYTES + view.settings.shown_width * vectors
        return _HIT_BYTES * rows + _COPIES * min(each * rows, PIECE_BYTES + each)

    def search(self, vector: object = None, *, id: Id | None = None, **options: Unpack[SearchOptions]) -> Reply:
        return _one_list(searches.search(self._view, vector, id, options))

    def search_any(self, vectors: object, **options: Unpack[SearchOptions]) -> Reply:
        return _one_list(searches.search_any(self._view, vectors, options))

    def substructure(
        self, pattern: str, k: int | None = None, filter: Filter = None, **options: Unpack[SubstructureOptions]
    ) -> Reply:
        return _one_list(substructures.substructure(self._view, pattern, k, filter, options))

    def search_batch(self, vectors: object, **options: Unpack[SearchOptions]) -> Reply:
        answer = searches.search_batch(self._view, vectors, options)
        head, tail = (b'{"hits":[', b"]}") if len(answer.found.offsets) > 1 else (b"", b"")
        return _reply(answer, b'{"results":[' + head, b']},{"hits":[', tail)

    def get_many(self, ids: object) -> Iterator[bytes]:
        pieces = filter(None, rows.get_many(self._view, ids))
        texts = (orjson.dumps([record and record._asdict() for record in piece])[1:-1] for piece in pieces)
        return _joined(b'{"items":[', (b"," * bool(i) + text for i, text in enumerate(texts)), b"]}")

    def page(self, cursor: str | None = None, limit: int = 100, filter: Filter = None) -> Iterator[bytes]:
        view = self._view
        keys, following = rows.page_keys(view, cursor, limit, filter)

        def items() -> Iterator[bytes]:
            for span in view.pieces(keys, view.settings.shown_width):
                fields = [b'"vector":%b,' % orjson.dumps(vector) for vector in view.shown_vectors(keys[span])]
                text = view.objects(keys[span], fields, np.arange(len(fields))).text
                yield text[: -1 if span.stop >= len(keys) else None].tobytes()

        return _joined(b'{"items":[', items(), b'],"cursor":%b}' % orjson.dumps(following))

    def clusters(
        self,
        method: Method,
        max_distance: MaxDistance = None,
        *,
        filter: Filter = None,
        **options: Unpack[ClusterOptions],
    ) -> Iterator[Member]:
        """The members one by one, for whoever writes their lines."""
        return collection_jobs.clusters(
            self._view.need_bits("clusters"), filter, method, max_distance, checked(options, ClusterOptions)
        )


def _one_list(answer: Answer) -> Reply:
    return _reply(answer, b'{"hits":[', b"", b"")


def _reply(answer: Answer, head: bytes, between: bytes, tail: bytes) -> Reply:
    """The hits with commas, but with `between` after those of each query before the last."""
    plan, spans = answer.found.plan, answer.pieces()
    tail += b'],"plan":%b}' % orjson.dumps(plan._asdict())
    firsts = list(islice(spans, 2))
    pieces = _hits(answer, chain(firsts, spans), between)
    if len(firsts) < 2:
        return b"".join([head, *chain.from_iterable(pieces), tail]), plan
    return _joined(head, map(b"".join, pieces), tail), plan


def _hits(answer: Answer, spans: Iterable[slice], between: bytes) -> Iterator[list[Any]]:
    ends = answer.found.offsets[1:]
    query = int(ends.searchsorted(0, "right"))
    yield [between * min(query, len(ends) - 1)]
    for span in spans:
        text, starts = _objects(answer, span)
        parts: list[Any] = []
        start, last = 0, int(ends.searchsorted(span.stop, "right"))
        for number, end in enumerate(starts[ends[query:last] - span.start].tolist(), query):
            parts += text[start : max(end - 1, start)], between if number < len(ends) - 1 else b""
            start = end
        query = last
        yield [*parts, text[start:]]


def _objects(answer: Answer, span: slice) -> Woven:
    """Each of some hits, and a comma."""
    view, (_, keys, distances, plan), fields, with_vectors, queries = answer
    if fields or with_vectors or queries is not None:
        texts = [orjson.dumps(hit._asdict()) + b"," for hit in answer.some_hits(span)]
        return Woven(memoryview(b"".join(texts)), np.cumsum([0, *map(len, texts)]))
    distances = distances[span]
    changes = np.concatenate(([True], distances[1:] != distances[:-1]))  # long runs of equal distances are written once
    distinct = distances[changes]
    similarities = distinct + np.nan if plan.measure == "hamming" else similarities_of(distinct)
    scores = [
        b'"distance":%b,"similarity":%b,' % pair for pair in zip(*map(_numbers, (distinct, similarities)), strict=True)
    ]
    return view.objects(keys[span], scores, changes.cumsum() - 1, bare=fields is not None)


def _numbers(values: Distances) -> list[bytes]:
    return orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")


def _joined(head: bytes, pieces: Iterator[bytes], tail: bytes) -> Iterator[bytes]:
    yield head
    yield from pieces
    yield tail

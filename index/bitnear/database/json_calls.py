"""Long answers as the JSON of the service's replies, about a megabyte at a time.

Stored metadata is JSON already, so it is copied and never parsed, and no object is made for any row.
"""

from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np
import orjson

from bitnear.database import collection_jobs, rows, searches
from bitnear.options import ClusterOptions, Filter, Id, MaxDistance, Method, SearchOptions, checked
from bitnear.results import Distances, Integers, Matches, Member, Plan
from bitnear.store.view import PIECE_BYTES, View

_HIT_BYTES = 48
_ROW_BYTES = 100
_COPIES = 3  # of a piece on its way out


class JsonCalls:
    """Calls of a collection whose work is done when they return, and whose answer is written as it is read."""

    def __init__(self, view: View) -> None:
        self._view = view

    def most_hits(self, queries: int, **options: Any) -> int:
        """How many hits a search with these options can have before it is refused."""
        view, k = self._view, options.get("k")
        if k is None and options.get("max_distance") is None and options.get("min_similarity") is None:
            k = searches.DEFAULT_K
        return max(min(queries * min(k or len(view), len(view)), view.limits.max_hits), 0)

    def memory_for(self, rows: int, *, vectors: bool = False) -> int:
        """The bytes that it takes to find and write so many hits, or rows of a page with their `vectors`."""
        view = self._view
        each = view.longest_record + _ROW_BYTES + 2 * view.settings.width * vectors
        return _HIT_BYTES * rows + _COPIES * min(each * rows, PIECE_BYTES + each)

    def search(
        self, vector: object = None, *, id: Id | None = None, **options: Unpack[SearchOptions]
    ) -> tuple[Iterator[bytes], Plan]:
        found = searches.find_one(self._view, vector, id, checked(options, SearchOptions))
        return _joined(b'{"hits":[', self._hits(found, b""), b'],"plan":%b}' % _plan(found.plan)), found.plan

    def search_batch(self, vectors: object, **options: Unpack[SearchOptions]) -> tuple[Iterator[bytes], Plan]:
        found = searches.find_many(self._view, vectors, checked(options, SearchOptions))
        head, tail = (b'{"hits":[', b"]}") if len(found.offsets) > 1 else (b"", b"")
        hits = self._hits(found, b']},{"hits":[')
        return _joined(b'{"results":[' + head, hits, tail + b'],"plan":%b}' % _plan(found.plan)), found.plan

    def page(self, cursor: str | None = None, limit: int = 100, filter: Filter = None) -> Iterator[bytes]:
        view = self._view
        keys, following = rows.page_keys(view, cursor, limit, filter)

        def items() -> Iterator[bytes]:
            for span in view.pieces(keys, 2 * view.settings.width):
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
        return collection_jobs.clusters(self._view, filter, method, max_distance, checked(options, ClusterOptions))

    def _hits(self, found: Matches, between: bytes) -> Iterator[bytes]:
        """The hits with commas, but with `between` after those of each query before the last."""
        ends, query = found.offsets[1:], int(found.offsets[1:].searchsorted(0, "right"))
        yield between * min(query, len(ends) - 1)
        for span in self._view.pieces(found.rows):
            text, starts = self._view.objects(found.rows[span], *_distance_fields(found.distances[span]))
            parts: list[Any] = []
            start, last = 0, int(ends.searchsorted(span.stop, "right"))
            for number, end in enumerate(starts[ends[query:last] - span.start].tolist(), query):
                parts += text[start : max(end - 1, start)], between if number < len(ends) - 1 else b""
                start = end
            query = last
            yield b"".join([*parts, text[start:]])


def _distance_fields(distances: Distances) -> tuple[list[bytes], Integers]:
    """Runs of equal distances are long, so each is written once: the fields, and the number of each hit's."""
    changes = np.concatenate(([True], distances[1:] != distances[:-1]))
    numbers = orjson.dumps(distances[changes], option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")
    return [b'"distance":%b,' % number for number in numbers], changes.cumsum() - 1


def _plan(plan: Plan) -> bytes:
    return orjson.dumps(plan._asdict())


def _joined(head: bytes, pieces: Iterator[bytes], tail: bytes) -> Iterator[bytes]:
    yield head
    yield from pieces
    yield tail

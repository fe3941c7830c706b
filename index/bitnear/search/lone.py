"""The shortest way from `Index.search` to the kernel: one packed query, with the options of the call before.

On a small index each Python call is a few percent of a search. After other work has emptied the caches, each is several
microseconds. So all that the options and the corpus decide is settled once, and the rest is done in one function.
"""

from typing import Any

import numpy as np

from bitnear.kernel.traversal import ALL_TILES, compiled_traversal
from bitnear.results import Neighbours
from bitnear.search.corpus import Corpus
from bitnear.search.planner import UNLIMITED, PlannedSearch

_ARRAY, _BYTE, _INTEGER, _FLOAT = np.ndarray, np.dtype(np.uint8), np.dtype(np.int64), np.dtype(np.float64)
_new = tuple.__new__


class LoneSearch:
    """`options` must be immutable. They are known again by identity, since 10.0 equals 10 and is no k."""

    def __init__(self, corpus: Corpus, planned: PlannedSearch, options: tuple[object, ...]) -> None:
        self._corpus, self._planned, self._options = corpus, planned, options
        self._vector, self._row = (corpus.bits // 8,), (1, corpus.bits // 8)
        self._traverse, self._criteria = compiled_traversal(), planned.criteria

    def search(
        self, query: Any, k: object, measure: object, beta: object, strategy: object, threads: object, weights: object
    ) -> Neighbours | None:
        """None unless the options are the same, and the query is one vector of adjacent bytes."""
        a, b, c, d, e, f = self._options
        if not (k is a and measure is b and beta is c and strategy is d and threads is e and weights is f):
            return None
        if type(query) is not _ARRAY or query.dtype is not _BYTE:
            return None
        if (shape := query.shape) == self._vector:
            query = query[None]
        elif shape != self._row:
            return None
        if query.strides[1] != 1:
            return None
        corpus = self._corpus
        memory, hits, spared, _ = self._traverse(corpus.table, query, self._criteria, UNLIMITED, ALL_TILES)
        rows, distances = _ARRAY((1, hits), _INTEGER, memory), _ARRAY((1, hits), _FLOAT, memory, 8 * hits)
        return _new(Neighbours, (rows, distances, self._planned.report(spared, corpus.slots)))

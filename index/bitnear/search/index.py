"""The library's front door: vectors in memory, searched exactly."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bitnear.arguments import whole_number
from bitnear.errors import InvalidInput
from bitnear.measures.measure import Measure
from bitnear.packing import BitOrder, Packed, pack, pack_queries
from bitnear.search.building import build_tiles
from bitnear.search.corpus import Corpus, Part
from bitnear.search.matrices import pair_matrix, require_scipy
from bitnear.search.pairs import MAX_PAIRS, Join
from bitnear.search.planner import Order, plan_search
from bitnear.search.results import Matches, Neighbours, Pairs, Strategy
from bitnear.work import Progress

MAX_HITS = 100_000_000


class Index:
    """Binary vectors that never change, known by their row numbers. Any number of threads may search at once.

    `vectors` is a matrix of packed uint8 rows, a bool matrix, or an array of 64-bit hashes. `bits` is needed where
    it is no multiple of 8; `bit_order` says which bit of a packed byte comes first, in queries too.
    """

    def __init__(self, vectors: ArrayLike, bits: int | None = None, bit_order: BitOrder = "big") -> None:
        rows, self.bits = pack(vectors, bits, bit_order)
        self.bit_order = bit_order
        self._tiles = build_tiles(rows, self.bits, np.arange(len(rows)))
        self.corpus = Corpus(self.bits, [Part(self._tiles)])

    def __len__(self) -> int:
        return self.corpus.slots

    def __repr__(self) -> str:
        return f"<Index of {len(self):,} vectors of {self.bits:,} bits>"

    @property
    def nbytes(self) -> int:
        """The memory that the index holds."""
        return self._tiles.memory.nbytes

    def pack(self, queries: ArrayLike) -> Packed:
        """One vector or many, in any form that the constructor takes, as the engine holds them."""
        return pack_queries(queries, self.bits, self.bit_order)

    def search(
        self,
        queries: ArrayLike,
        k: int = 10,
        measure: str = "jaccard",
        beta: float = 1.0,
        strategy: Strategy = "auto",
        threads: int | None = None,
        *,
        weights: Sequence[float] | None = None,
        progress: Progress | None = None,
    ) -> Neighbours:
        """The k nearest rows of each query, or all the rows if there are fewer."""
        corpus, packed = self.corpus, pack_queries(queries, self.bits, self.bit_order)
        order = _order(
            corpus.bits, corpus.max_ones, whole_number("k", k, 1), None, None, measure, beta, weights, strategy
        )
        _, rows, distances, spared = corpus.answer(packed, order.request, threads, None, progress)
        count, slots = len(packed), corpus.slots
        shape = count, k if k < slots else slots
        fields = rows.reshape(shape), distances.reshape(shape), order.plan(spared, count * slots)
        return tuple.__new__(Neighbours, fields)  # on a small index, each Python call saved is a few percent

    def within(
        self,
        queries: ArrayLike,
        max_distance: float | None = None,
        *,
        min_similarity: float | None = None,
        k: int | None = None,
        measure: str = "jaccard",
        beta: float = 1.0,
        weights: Sequence[float] | None = None,
        strategy: Strategy = "auto",
        threads: int | None = None,
        max_hits: int = MAX_HITS,
        progress: Progress | None = None,
    ) -> Matches:
        """The rows within an inclusive threshold of each query: all of them, or the k nearest."""
        if max_distance is None and min_similarity is None:
            raise InvalidInput("give max_distance or min_similarity")
        corpus, packed = self.corpus, pack_queries(queries, self.bits, self.bit_order)
        order = _order(corpus.bits, corpus.max_ones, k, max_distance, min_similarity, measure, beta, weights, strategy)
        max_hits = whole_number("max_hits", max_hits, 0)
        offsets, rows, distances, spared = corpus.answer(packed, order.request, threads, max_hits, progress)
        return tuple.__new__(Matches, (offsets, rows, distances, order.plan(spared, len(packed) * corpus.slots)))

    def pairs(
        self,
        max_distance: float | None = None,
        *,
        min_similarity: float | None = None,
        k: int | None = None,
        other: "Index | None" = None,
        measure: str = "jaccard",
        beta: float = 1.0,
        weights: Sequence[float] | None = None,
        strategy: Strategy = "auto",
        threads: int | None = None,
        max_pairs: int = MAX_PAIRS,
        progress: Progress | None = None,
    ) -> Pairs:
        """Each unordered pair within an inclusive threshold, once: `left < right`, sorted by both.

        With `k` or `other`, each row is instead a query on the left, with its hits on the right, nearest first: among
        the rows of `other`, or else among its fellow rows.
        """
        if not isinstance(other, Index | None):
            raise InvalidInput(f"other must be an Index, not {type(other).__name__}")
        parsed, targets = Measure.parse(measure, beta, weights), None if other is None else other.corpus
        join = Join(self.corpus, parsed, parsed.radius(max_distance, min_similarity), k, targets, strategy, threads)
        return join.collect(max_pairs, progress)

    def distance_matrix(
        self, max_distance: float | None = None, *, k: int | None = None, other: "Index | None" = None, **options: Any
    ) -> Any:
        """`pairs` as a SciPy CSR matrix, with unordered pairs on both sides of the diagonal. Zeros are stored."""
        require_scipy()
        pairs = self.pairs(max_distance, k=k, other=other, **options)
        return pair_matrix(pairs, (len(self), len(self if other is None else other)), k is None and other is None)


def _order(*options: Any) -> Order:
    try:
        return _checked_order(*options)
    except TypeError:  # an option, such as a list of weights, that no cache can hold
        return _checked_order.__wrapped__(*options)


@lru_cache(maxsize=256, typed=True)
def _checked_order(
    bits: int,
    max_ones: int,
    k: int | None,
    max_distance: float | None,
    min_similarity: float | None,
    measure: str,
    beta: float,
    weights: Sequence[float] | None,
    strategy: str,
) -> Order:
    parsed, k = Measure.parse(measure, beta, weights), None if k is None else whole_number("k", k, 1)
    return plan_search(bits, max_ones, parsed, k, parsed.radius(max_distance, min_similarity), strategy)


def warm_up() -> None:
    """Compile, or load from the cache, every kernel that building and searching need."""
    rows = np.random.default_rng(0).integers(256, size=(9000, 8), dtype=np.uint8)
    index = Index(rows)
    query = index.corpus.vectors(np.arange(1))
    index.corpus.sweep(query, index.corpus.order(Measure.parse(), 1, None, "auto").request, 1, stripes=2)

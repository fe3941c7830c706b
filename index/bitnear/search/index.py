"""The library's front door: vectors in memory, searched exactly."""

from functools import lru_cache
from importlib.util import find_spec
from typing import Any, Unpack, cast

import numpy as np

from bitnear.arguments import whole_number
from bitnear.errors import InvalidInput, MissingExtra
from bitnear.formats.forms import decode_library
from bitnear.formats.vectors import decode_queries
from bitnear.kernel.building import build_tiles
from bitnear.measures.measure import Measure
from bitnear.options import (
    Beta,
    Bits,
    FingerprintName,
    MaxDistance,
    MeasureName,
    NeighbourOptions,
    PackedOrder,
    PairOptions,
    Strategy,
    Weights,
    checked,
)
from bitnear.packing import Packed, pack_queries
from bitnear.results import Distances, Integers, Matches, Neighbours, Pairs
from bitnear.search.corpus import Corpus, Part
from bitnear.search.join import Join
from bitnear.search.planner import PlannedSearch, plan_search
from bitnear.work import Progress

MAX_HITS = 100_000_000


class Index:
    """Binary vectors that never change, known by their row numbers. Any number of threads may search at once.

    `vectors` is an array, or a list of vectors in any form. `bits` is needed where they do not show their length;
    `bit_order` says which bit of a packed byte comes first, in queries too; `fingerprint` is that of molecules.
    """

    def __init__(
        self, vectors: object, bits: Bits = None, bit_order: PackedOrder = None, *, fingerprint: FingerprintName = None
    ) -> None:
        rows, (length, self._input_order, self.fingerprint) = decode_library(vectors, bits, bit_order, fingerprint)
        self.bits, self.bit_order = length or 0, self._input_order or "big"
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

    def pack(self, queries: object) -> Packed:
        """One vector or many, in any form that the constructor takes, as the engine holds them."""
        return decode_queries(queries, self.bits, self._input_order, self.fingerprint)

    def search(
        self,
        queries: object,
        k: int = 10,
        measure: MeasureName = None,
        beta: Beta = None,
        strategy: Strategy | None = None,
        threads: int | None = None,
        *,
        weights: Weights = None,
        progress: Progress | None = None,
    ) -> Neighbours:
        """The k nearest rows of each query, or all the rows if there are fewer."""
        # On a small index each Python call is a few percent, which is why this one spells its options out.
        corpus, packed = self.corpus, pack_queries(queries, self.bits, self._input_order, self.pack)
        try:
            planned = _plan_nearest(corpus.bits, corpus.max_ones, k, measure, beta, weights, strategy)
        except TypeError:  # an option, such as a list of weights, that no cache can hold
            planned = _plan_nearest.__wrapped__(corpus.bits, corpus.max_ones, k, measure, beta, weights, strategy)
        _, rows, distances, spared, _ = corpus.answer(packed, planned.criteria, threads, None, progress)
        count, slots = len(packed), corpus.slots
        shape = count, k if k < slots else slots
        plan = planned.report(spared, count * slots)
        return tuple.__new__(Neighbours, (rows.reshape(shape), distances.reshape(shape), plan))

    def within(
        self,
        queries: object,
        max_distance: MaxDistance = None,
        *,
        max_hits: int = MAX_HITS,
        **options: Unpack[NeighbourOptions],
    ) -> Matches:
        """The rows within an inclusive threshold of each query: all of them, or the k nearest."""
        corpus, packed = self.corpus, pack_queries(queries, self.bits, self._input_order, self.pack)
        progress = options.pop("progress", None)
        try:
            planned = _plan_within(corpus.bits, corpus.max_ones, max_distance, max_hits, **options)
        except TypeError:
            planned = _plan_within.__wrapped__(corpus.bits, corpus.max_ones, max_distance, max_hits, **options)
        offsets, rows, distances, spared, _ = corpus.answer(
            packed, planned.criteria, options.get("threads"), max_hits, progress
        )
        return tuple.__new__(Matches, (offsets, rows, distances, planned.report(spared, len(packed) * corpus.slots)))

    def pairs(
        self, max_distance: MaxDistance = None, *, other: "Index | None" = None, **options: Unpack[PairOptions]
    ) -> Pairs:
        """Each unordered pair within an inclusive threshold, once: `left < right`, sorted by both.

        With `k` or `other`, each row is instead a query on the left, with its hits on the right, nearest first: among
        the rows of `other`, or else among its fellow rows.
        """
        if not isinstance(other, Index | None):
            raise InvalidInput(f"other must be an Index, not {type(other).__name__}")
        measure, targets = Measure.of(checked(options, PairOptions)), None if other is None else other.corpus
        return Join(self.corpus, measure, max_distance, options, targets).collect()

    def distance_matrix(
        self, max_distance: MaxDistance = None, *, other: "Index | None" = None, **options: Unpack[PairOptions]
    ) -> Any:
        """`pairs` as a SciPy CSR matrix, with unordered pairs on both sides of the diagonal. Zeros are stored."""
        if find_spec("scipy") is None:
            raise MissingExtra("a sparse matrix needs SciPy: install it with `pip install 'bitnear[sklearn]'`")
        left, right, distances, _ = self.pairs(max_distance, other=other, **options)
        if other is None and options.get("k") is None:  # scikit-learn wants each row's entries nearest first
            left, right, distances = np.append(right, left), np.append(left, right), np.tile(distances, 2)
            order = np.lexsort((distances, left))
            left, right, distances = left[order], right[order], distances[order]
        offsets = left.searchsorted(np.arange(len(self) + 1))
        return hit_matrix(offsets, right, distances, len(self if other is None else other))


@lru_cache(maxsize=256, typed=True)
def _plan_nearest(
    bits: int, max_ones: int, k: int, name: MeasureName, beta: Beta, weights: Any, strategy: str | None
) -> PlannedSearch:
    measure = Measure.of({"measure": name, "beta": beta, "weights": weights})
    return plan_search(bits, max_ones, measure, whole_number("k", k, 1), None, strategy)


@lru_cache(maxsize=256, typed=True)
def _plan_within(bits: int, max_ones: int, max_distance: MaxDistance, max_hits: int, /, **more: Any) -> PlannedSearch:
    options = checked(cast(NeighbourOptions, more), NeighbourOptions)
    measure, k = Measure.of(options), options.get("k")
    if (radius := measure.radius(max_distance, options.get("min_similarity"))) is None:
        raise InvalidInput("give max_distance or min_similarity")
    whole_number("max_hits", max_hits, 0)
    k = None if k is None else whole_number("k", k, 1)
    return plan_search(bits, max_ones, measure, k, radius, options.get("strategy"))


def warm_up() -> None:
    """Compile, or load from the cache, every kernel that building and searching need."""
    rows = np.random.default_rng(0).integers(256, size=(8, 8), dtype=np.uint8).repeat(1100, axis=0)  # clusters
    corpus = Index(rows).corpus
    corpus.traverse(corpus.vectors(np.arange(1)), corpus.plan(Measure.parse(), 1).criteria, 1, stripes=2)


def hit_matrix(offsets: Integers, rows: Integers, values: Distances, columns: int) -> Any:
    """A CSR matrix of exactly these entries, in this order. SciPy's conversions and sums would drop the zeros."""
    from scipy.sparse import csr_matrix

    return csr_matrix((values, rows, offsets), shape=(len(offsets) - 1, columns))


def corpus_of(index: Index) -> Corpus:
    if not isinstance(index, Index):
        raise InvalidInput(
            f"index must be an Index, not {type(index).__name__}: "
            "give bitnear.Index(vectors), or call a collection's own method"
        )
    return index.corpus

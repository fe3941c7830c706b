"""The library's front door: vectors in memory, searched exactly."""

from functools import lru_cache
from importlib.util import find_spec
from typing import Any, NamedTuple, Unpack, cast

import numpy as np

from bitnear.arguments import whole_number
from bitnear.errors import InvalidInput, MissingExtra
from bitnear.formats.forms import decode_library
from bitnear.formats.vectors import decode_masks, decode_queries
from bitnear.kernel.building import build_tiles
from bitnear.kernel.containing import containing
from bitnear.measures.measure import Measure
from bitnear.options import (
    Beta,
    Bits,
    FingerprintName,
    MaxDistance,
    MeasureName,
    MeasureOptions,
    PackedOrder,
    PairOptions,
    RadiusOptions,
    Strategy,
    Weights,
    WithinOptions,
    checked,
)
from bitnear.packing import Packed, pack_queries
from bitnear.results import Distances, Integers, Matches, Neighbours, Pairs, Ranking
from bitnear.search.corpus import Corpus, Part, masks_of
from bitnear.search.index_file import load_index, save_index
from bitnear.search.join import Join
from bitnear.search.lone import LoneSearch
from bitnear.search.one_list import rank
from bitnear.search.planner import DEFAULT_K, PlannedSearch, needed, plan_search
from bitnear.work import FilePath, Progress

MAX_HITS = 100_000_000


class _Traits(NamedTuple):
    """All that the plan of a search depends on, beside its options."""

    bits: int
    max_ones: int
    measure: str
    beta: float


class Index:
    """Binary vectors that never change, known by their row numbers. Any number of threads may search at once.

    `vectors` is an array, or a list of vectors in any form. `bits` is needed where they do not show their length;
    `bit_order` says which bit of a packed byte comes first, in queries too; `fingerprint` is that of molecules.
    `measure` and `beta` are the defaults of its searches and jobs, and the rows are laid out to suit them.
    """

    def __init__(
        self,
        vectors: object,
        bits: Bits = None,
        bit_order: PackedOrder = None,
        *,
        fingerprint: FingerprintName = None,
        measure: MeasureName = None,
        beta: Beta = None,
    ) -> None:
        default = Measure.of({"measure": measure, "beta": beta})
        self.measure, self.beta = default.name, float(default.beta)
        rows, (length, self._input_order, self.fingerprint, _) = decode_library(vectors, bits, bit_order, fingerprint)
        self.bits, self.bit_order = length or 0, self._input_order or "big"
        self._tiles = build_tiles(rows, self.bits, np.arange(len(rows)), self.measure == "hamming")
        self.corpus = Corpus(self.bits, [Part(self._tiles)])
        self._traits = _Traits(self.bits, self.corpus.max_ones, self.measure, self.beta)
        self._lone: LoneSearch | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_lone": None}

    @staticmethod
    def load(path: FilePath) -> Index:
        """The index that `save` wrote, in this release or an earlier one."""
        vectors, settings = load_index(path)
        order = settings.pop("bit_order")
        index = Index(vectors, bit_order="big", **settings)
        index._input_order, index.bit_order = order, order or "big"
        return index

    def save(self, path: FilePath) -> None:
        """Write the vectors and the settings as one file."""
        vectors = self.corpus.vectors(np.arange(len(self)))
        save_index(path, vectors, self.bits, self._input_order, self.fingerprint, self.measure, self.beta)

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

    def choose_measure(self, options: MeasureOptions) -> Measure:
        """The one that the options choose, with the index's defaults for what they leave out."""
        return Measure.of(options, self.measure, self.beta)

    def search(
        self,
        queries: object,
        k: int = DEFAULT_K,
        measure: MeasureName = None,
        beta: Beta = None,
        strategy: Strategy | None = None,
        threads: int | None = None,
        *,
        weights: Weights = None,
        mask: object = None,
        progress: Progress | None = None,
    ) -> Neighbours:
        """The k nearest rows of each query, or all the rows if there are fewer."""
        if (lone := self._lone) is not None and mask is None:  # for its sake, this call spells its options out
            found = lone.search(queries, k, measure, beta, strategy, threads, weights)
            if found is not None:
                return found
        corpus, packed = self.corpus, pack_queries(queries, self.bits, self._input_order, self.pack)
        try:
            planned, immutable = _plan_nearest(self._traits, k, measure, beta, weights, strategy), True
        except TypeError:  # an option, such as a list of weights, that no cache can hold
            planned, immutable = _plan_nearest.__wrapped__(self._traits, k, measure, beta, weights, strategy), False
        criteria, count = planned.criteria, len(packed)
        if mask is not None:
            packed, criteria = corpus.masked(packed, criteria, self._masks(mask, count))
        _, rows, distances, spared, _ = corpus.answer(packed, criteria, threads, None, progress)
        as_stored = type(queries) is np.ndarray and self._input_order == "big" and self.bits % 8 == 0
        if count == 1 and immutable and as_stored and corpus.runs_at_once(1, criteria.k, threads):
            self._lone = LoneSearch(corpus, planned, (k, measure, beta, strategy, threads, weights))
        shape, plan = (count, min(criteria.k, corpus.slots)), planned.report(spared, count * corpus.slots)
        return tuple.__new__(Neighbours, (rows.reshape(shape), distances.reshape(shape), plan))

    def within(
        self,
        queries: object,
        max_distance: MaxDistance = None,
        *,
        max_hits: int = MAX_HITS,
        **options: Unpack[WithinOptions],
    ) -> Matches:
        """The rows within an inclusive threshold of each query: all of them, or the k nearest."""
        corpus, packed = self.corpus, pack_queries(queries, self.bits, self._input_order, self.pack)
        progress, mask = options.pop("progress", None), options.pop("mask", None)
        try:
            planned = _plan_within(self._traits, max_distance, max_hits, **options)
        except TypeError:
            planned = _plan_within.__wrapped__(self._traits, max_distance, max_hits, **options)
        criteria = planned.criteria
        if mask is not None:
            packed, criteria = corpus.masked(packed, criteria, self._masks(mask, len(packed)))
        offsets, rows, distances, spared, _ = corpus.answer(
            packed, criteria, options.get("threads"), max_hits, progress
        )
        return tuple.__new__(Matches, (offsets, rows, distances, planned.report(spared, len(packed) * corpus.slots)))

    def count_within(
        self, queries: object, max_distance: MaxDistance = None, **options: Unpack[RadiusOptions]
    ) -> Integers:
        """How many rows lie within an inclusive threshold of each query. No hit is kept."""
        measure, packed = self.choose_measure(checked(options, RadiusOptions)), self.pack(queries)
        radius = needed(measure.radius(max_distance, options.get("min_similarity")))
        planned = self.corpus.plan(measure, None, radius, options.get("strategy"))
        return self.corpus.count(packed, planned, options, self._masks(options.get("mask"), len(packed)))

    def search_any(
        self,
        queries: object,
        k: int | None = None,
        max_distance: MaxDistance = None,
        *,
        max_hits: int = MAX_HITS,
        **options: Unpack[RadiusOptions],
    ) -> Ranking:
        """One list for all the queries: each row once, at its least distance to any. With no threshold, k is 10."""
        measure, packed = self.choose_measure(checked(options, RadiusOptions)), self.pack(queries)
        radius, masks = (
            measure.radius(max_distance, options.get("min_similarity")),
            self._masks(options.get("mask"), len(packed)),
        )
        k = DEFAULT_K if k is None and radius is None else k

        def search(span: slice, radius: float | None) -> Matches:
            planned = self.corpus.plan(measure, k, radius, options.get("strategy"))
            return self.corpus.search(packed[span], planned, options, max_hits, masks_of(masks, span))

        return rank(search, len(packed), k, radius, whole_number("max_hits", max_hits, 0), options.get("progress"))

    def pairs(
        self, max_distance: MaxDistance = None, *, other: Index | None = None, **options: Unpack[PairOptions]
    ) -> Pairs:
        """Each unordered pair within an inclusive threshold, once: `left < right`, sorted by both.

        With `k` or `other`, each row is instead a query on the left, with its hits on the right, nearest first: among
        the rows of `other`, or else among its fellow rows.
        """
        if not isinstance(other, Index | None):
            raise InvalidInput(f"other must be an Index, not {type(other).__name__}")
        measure, targets = self.choose_measure(checked(options, PairOptions)), None if other is None else other.corpus
        return Join(self.corpus, measure, max_distance, options, targets).collect()

    def distance_matrix(
        self, max_distance: MaxDistance = None, *, other: Index | None = None, **options: Unpack[PairOptions]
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

    def _masks(self, mask: object, queries: int) -> Packed | None:
        return None if mask is None else decode_masks(mask, self.bits, self._input_order, queries)


@lru_cache(maxsize=256, typed=True)
def _plan_nearest(
    index: _Traits, k: int, name: MeasureName, beta: Beta, weights: Any, strategy: str | None
) -> PlannedSearch:
    measure = Measure.of({"measure": name, "beta": beta, "weights": weights}, index.measure, index.beta)
    return plan_search(index.bits, index.max_ones, measure, whole_number("k", k, 1), None, strategy)


@lru_cache(maxsize=256, typed=True)
def _plan_within(index: _Traits, max_distance: MaxDistance, max_hits: int, /, **more: Any) -> PlannedSearch:
    options = checked(cast(WithinOptions, more), WithinOptions)
    measure, k = Measure.of(options, index.measure, index.beta), options.get("k")
    radius = needed(measure.radius(max_distance, options.get("min_similarity")))
    whole_number("max_hits", max_hits, 0)
    k = None if k is None else whole_number("k", k, 1)
    return plan_search(index.bits, index.max_ones, measure, k, radius, options.get("strategy"))


def warm_up() -> None:
    """Compile, or load from the cache, every kernel that building and searching need."""
    rows = np.random.default_rng(0).integers(256, size=(8, 8), dtype=np.uint8).repeat(1100, axis=0)  # clusters
    Index(np.eye(64, dtype=bool).repeat(128, axis=0))  # sparse
    corpus = Index(rows).corpus
    containing(corpus.parts[0].tiles, None, rows[:1])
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

"""A collection in a data folder. `AnyCollection` says what each call does."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Unpack

from bitnear.database import collection_jobs, collection_studies, recalling, rows, searches, sifting, substructures
from bitnear.database.json_calls import JsonCalls
from bitnear.errors import InvalidInput
from bitnear.measures.properties import Properties, properties
from bitnear.options import (
    Beta,
    ClassifyOptions,
    ClusterOptions,
    CountOptions,
    CurveOptions,
    DiverseOptions,
    EntropyOptions,
    EvaluateOptions,
    FeatureOptions,
    Filter,
    Id,
    MaxDistance,
    MeasureName,
    Method,
    OtherFilter,
    PackedOrder,
    PairOptions,
    RecallOptions,
    SearchOptions,
    SubstructureOptions,
    Weights,
    checked,
)
from bitnear.protocols import AnyCollection
from bitnear.results import (
    Addition,
    BatchResult,
    Health,
    Info,
    Member,
    Metadata,
    Page,
    Pair,
    Pick,
    Recall,
    Record,
    Rows,
    SearchResult,
    Stream,
)
from bitnear.store.handle import Handle
from bitnear.store.view import View
from bitnear.studies.entropy import Population
from bitnear.studies.study_results import Classification, Curves, Entropy, Evaluation, Features, Label
from bitnear.studies.sweeps import sweep
from bitnear.work import FilePath, Progress


class Collection(AnyCollection):
    """Stored vectors of one length, with ids and metadata. A `Database` makes and opens them."""

    def __init__(self, handle: Handle, owner: object) -> None:
        self.name, self._handle = handle.name, handle
        self._owner = owner  # keeps the folder open, even if the database is forgotten

    def __repr__(self) -> str:
        return f"<bitnear.Collection {self.name!r}>"

    def __len__(self) -> int:
        return len(self.view())

    def __contains__(self, id: Id) -> bool:
        return self.view().find(id) is not None

    def view(self) -> View:
        """The collection as it is now, unchanged by later writes."""
        return self._handle.view

    def json(self) -> JsonCalls:
        """The calls whose answers may be long, for a service that streams them."""
        return JsonCalls(self.view())

    def info(self) -> Info:
        return self.view().info()._replace(state="damaged" if self._handle.damage else "ok")

    def configure(self, measure: MeasureName = None, beta: Beta = None, bit_order: PackedOrder = None) -> Info:
        self._handle.storage.write(lambda write: write.configure(measure=measure, beta=beta, given_order=bit_order))
        return self.info()

    def health(self) -> Health:
        return self.view().health()

    def compact(self) -> None:
        self._handle.storage.compact()

    def upsert(
        self, vectors: object, ids: Iterable[Id | None] | None = None, metadata: Iterable[Metadata | None] | None = None
    ) -> list[str]:
        return self._handle.storage.write(rows.upsert(self.view(), vectors, ids, metadata))

    def add_unless_near(
        self,
        vectors: object,
        ids: Iterable[Id | None] | None = None,
        metadata: Iterable[Metadata | None] | None = None,
        max_distance: MaxDistance = None,
        **options: Unpack[CountOptions],
    ) -> Rows[Addition]:
        return self._handle.storage.write(
            sifting.add_unless_near(
                self.view().need_bits("add_unless_near"), vectors, ids, metadata, max_distance, options
            )
        )

    def get(self, id: Id) -> Record:
        return rows.get(self.view(), id)

    def get_many(self, ids: Iterable[Id]) -> Rows[Record | None]:
        return Rows(Record, chain.from_iterable(rows.get_many(self.view(), ids)))

    def count(self, filter: Filter = None) -> int:
        return rows.count(self.view(), filter)

    def page(self, cursor: str | None = None, limit: int = 100, filter: Filter = None) -> Page:
        return rows.page(self.view(), cursor, limit, filter)

    def set_metadata(self, id: Id, metadata: Metadata | None) -> Record:
        return self._handle.storage.write(rows.set_metadata(self.view(), id, metadata))

    def update_metadata(self, id: Id, fields: Metadata) -> Record:
        return self._handle.storage.write(rows.update_metadata(self.view(), id, fields))

    def delete(self, ids: Iterable[Id] | None = None, filter: Filter = None) -> int:
        return self._handle.storage.write(rows.delete(self.view(), ids, filter))

    def search(self, vector: object = None, *, id: Id | None = None, **options: Unpack[SearchOptions]) -> SearchResult:
        return searches.search(self.view(), vector, id, options).result()

    def try_search(
        self, vector: object = None, *, id: Id | None = None, **options: Unpack[SearchOptions]
    ) -> SearchResult | None:
        """As `search`, but on this thread alone, and None if that might take more than a millisecond or two."""
        return searches.try_search(self.view(), vector, id, checked(options, SearchOptions))

    def search_together(
        self, calls: Sequence[dict[str, Any]], threads: int | None = None
    ) -> list[searches.SearchOutcome]:
        """`search` with each of these sets of arguments: for a service, whose clients each send one.

        Those with the same options go through the kernel as a batch. Each gets its result or its error, or None if it
        may be long and should go by itself.
        """
        return searches.search_together(self.view(), calls, threads)

    def search_batch(self, vectors: object, **options: Unpack[SearchOptions]) -> BatchResult:
        return searches.search_batch(self.view(), vectors, options).batch_result()

    def search_any(self, vectors: object, **options: Unpack[SearchOptions]) -> SearchResult:
        return searches.search_any(self.view(), vectors, options).result()

    def count_within(
        self, vectors: object, max_distance: MaxDistance = None, **options: Unpack[CountOptions]
    ) -> list[int]:
        return searches.count_within(self.view(), vectors, max_distance, options)

    def substructure(
        self, pattern: str, k: int | None = None, filter: Filter = None, **options: Unpack[SubstructureOptions]
    ) -> SearchResult:
        return substructures.substructure(self.view(), pattern, k, filter, options).result()

    def recall(self, queries: object = None, k: int = 10, **options: Unpack[RecallOptions]) -> Rows[Recall]:
        return recalling.recall(self.view(), queries, k, options)

    def pairs(
        self,
        max_distance: MaxDistance = None,
        *,
        other: AnyCollection | None = None,
        filter: Filter = None,
        other_filter: OtherFilter = None,
        **options: Unpack[PairOptions],
    ) -> Stream[Pair]:
        if not isinstance(other, Collection | None):
            raise InvalidInput(f"other must be a collection, not {other!r}")
        view, right = self.view().need_bits("pairs"), other.view().need_bits("pairs") if other else None
        return collection_jobs.pairs(view, filter, right, other_filter, max_distance, checked(options, PairOptions))

    def clusters(
        self,
        method: Method,
        max_distance: MaxDistance = None,
        *,
        filter: Filter = None,
        **options: Unpack[ClusterOptions],
    ) -> Rows[Member]:
        return Rows(Member, self.json().clusters(method, max_distance, filter=filter, **options))

    def diverse(
        self,
        n: int | None = None,
        *,
        first: Iterable[Id] | None = None,
        filter: Filter = None,
        **options: Unpack[DiverseOptions],
    ) -> Rows[Pick]:
        return collection_jobs.diverse(
            self.view().need_bits("diverse"), filter, n, first, checked(options, DiverseOptions)
        )

    def properties(self, measure: MeasureName = None, beta: Beta = None, weights: Weights = None) -> Properties:
        view = self.view().need_bits("properties")
        chosen = view.measure({"measure": measure, "beta": beta, "weights": weights})
        return properties(chosen, bits=view.whole.bits, max_ones=view.whole.max_ones)

    def entropy(self, **options: Unpack[EntropyOptions]) -> Entropy:
        view = self.view().need_bits("entropy")
        measure = view.measure(checked(options, EntropyOptions))
        return Population(view.whole, options).entropy(measure)

    def entropy_curves(self, **options: Unpack[CurveOptions]) -> Curves:
        settings = sweep(checked(options, CurveOptions))
        return Population(self.view().need_bits("entropy").whole, options).curves(settings, options.get("progress"))

    def classify(
        self, vectors: object, label: str, *, filter: Filter = None, **options: Unpack[ClassifyOptions]
    ) -> Classification:
        return collection_studies.classify(
            self.view().need_bits("classify"), filter, label, vectors, checked(options, ClassifyOptions)
        )

    def evaluate(
        self,
        label: str,
        vectors: object = None,
        labels: Sequence[Label] | None = None,
        *,
        filter: Filter = None,
        **options: Unpack[EvaluateOptions],
    ) -> Evaluation:
        checked(options, EvaluateOptions)
        return collection_studies.evaluate(self.view().need_bits("evaluate"), filter, label, vectors, labels, options)

    def features(
        self,
        label: str,
        classes: Sequence[Label] | None = None,
        *,
        filter: Filter = None,
        **options: Unpack[FeatureOptions],
    ) -> Features:
        return collection_studies.features(
            self.view().need_bits("features"), filter, label, classes, checked(options, FeatureOptions)
        )

    def export(self, format: str, progress: Progress | None = None, *, filter: Filter = None) -> Iterator[bytes]:
        return rows.export(self.view(), format, filter, progress)

    def snapshot(self, path: FilePath) -> None:
        self._handle.snapshot(Path(path))

"""A server's collection. `AnyCollection` says what each call does, and each is one request."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from numbers import Integral
from typing import Any, Unpack

import numpy as np

from bitnear import (
    Addition,
    AnyCollection,
    BatchResult,
    Classification,
    Curves,
    Entropy,
    Evaluation,
    Features,
    Health,
    Info,
    InvalidInput,
    Label,
    Member,
    Page,
    Pair,
    Pick,
    Progress,
    Properties,
    Recall,
    Record,
    Rows,
    SearchResult,
    Stream,
    save_file,
)
from bitnear.formats import decode_vector, decode_vectors, holds_words, is_bit_object, is_sparse, plain_vectors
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
    given,
)
from bitnear.results import Metadata
from bitnear.work import FilePath
from bitnear_client.connection import Connection
from bitnear_client.encoding import build, collection_path, pair_of, path_step, sent, to_json, to_npy, vector_form

_WORTH_PACKING = 1 << 20  # bools


class RemoteCollection(AnyCollection):
    """A `Client` makes and opens them. A server chooses its own `threads`, and reports no `progress`."""

    def __init__(self, connection: Connection, name: str) -> None:
        self.name, self._connection, self._path = name, connection, collection_path(name)

    def __repr__(self) -> str:
        return f"<Collection {self.name!r} at {self._connection.url}>"

    def __len__(self) -> int:
        return self.info().count

    def info(self) -> Info:
        return build(Info, self._connection.call("GET", self._path))

    def configure(self, measure: MeasureName = None, beta: Beta = None, bit_order: PackedOrder = None) -> Info:
        return build(
            Info, self._connection.call("PATCH", self._path, given(measure=measure, beta=beta, bit_order=bit_order))
        )

    def health(self) -> Health:
        return build(Health, self._get("health"))

    def compact(self) -> None:
        self._connection.call("POST", f"{self._path}/compact")

    def upsert(
        self, vectors: object, ids: Iterable[Id | None] | None = None, metadata: Iterable[Metadata | None] | None = None
    ) -> list[str]:
        return build(list[str], self._post("vectors", vectors=vectors, ids=ids, metadata=metadata)["ids"])

    def add_unless_near(
        self,
        vectors: object,
        ids: Iterable[Id | None] | None = None,
        metadata: Iterable[Metadata | None] | None = None,
        max_distance: MaxDistance = None,
        **options: Unpack[CountOptions],
    ) -> Rows[Addition]:
        fields = self._sent(options, CountOptions) | {"ids": ids, "metadata": metadata, "max_distance": max_distance}
        return Rows(
            Addition, build(list[Addition], self._post("vectors/unless-near", vectors=vectors, **fields)["results"])
        )

    def get(self, id: Id) -> Record:
        return build(Record, self._connection.call("GET", self._row(id)))

    def get_many(self, ids: Iterable[Id]) -> Rows[Record | None]:
        return Rows(Record, build(list[Record | None], self._post("vectors/get", ids=ids)["items"]))

    def count(self, filter: Filter = None) -> int:
        return build(int, self._post("count", filter=filter)["count"])

    def page(self, cursor: str | None = None, limit: int = 100, filter: Filter = None) -> Page:
        text = None if filter is None else to_json(filter)
        return build(Page, self._get("vectors", cursor=cursor, limit=limit, filter=text))

    def set_metadata(self, id: Id, metadata: Metadata | None) -> Record:
        body = {"metadata": {} if metadata is None else metadata}
        return build(Record, self._connection.call("PATCH", self._row(id), body))

    def update_metadata(self, id: Id, fields: Metadata) -> Record:
        return build(Record, self._connection.call("PATCH", self._row(id), {"fields": fields}))

    def delete(self, ids: Iterable[Id] | None = None, filter: Filter = None) -> int:
        return build(int, self._post("vectors/delete", ids=ids, filter=filter)["deleted"])

    def search(self, vector: object = None, *, id: Id | None = None, **options: Unpack[SearchOptions]) -> SearchResult:
        if isinstance(vector, np.ndarray) and vector.size > 1 and holds_words(vector.dtype):  # words, bytes or bits
            bits = self.info().bits
            if bits >= 64 and vector.size == (bits + 63) // 64:
                vector = np.frombuffer(decode_vector(vector, bits, None), np.uint8)
                vector = np.unpackbits(vector, count=bits).view(bool)
        reply = self._post("search", vector=vector_form(vector), id=id, **self._sent(options, SearchOptions))
        return build(SearchResult, reply)

    def search_batch(self, vectors: object, **options: Unpack[SearchOptions]) -> BatchResult:
        return build(BatchResult, self._post("search/batch", vectors=vectors, **self._sent(options, SearchOptions)))

    def search_any(self, vectors: object, **options: Unpack[SearchOptions]) -> SearchResult:
        return build(SearchResult, self._post("search/any", vectors=vectors, **self._sent(options, SearchOptions)))

    def count_within(
        self, vectors: object, max_distance: MaxDistance = None, **options: Unpack[CountOptions]
    ) -> list[int]:
        fields = self._sent(options, CountOptions)
        return build(
            list[int], self._post("search/count", vectors=vectors, max_distance=max_distance, **fields)["counts"]
        )

    def substructure(
        self, pattern: str, k: int | None = None, filter: Filter = None, **options: Unpack[SubstructureOptions]
    ) -> SearchResult:
        fields = sent(options, SubstructureOptions)
        return build(SearchResult, self._post("substructure", pattern=pattern, k=k, filter=filter, **fields))

    def recall(self, queries: object = None, k: int = 10, **options: Unpack[RecallOptions]) -> Rows[Recall]:
        return Rows(
            Recall,
            build(list[Recall], self._post("recall", vectors=queries, k=k, **sent(options, RecallOptions))["recalls"]),
        )

    def pairs(
        self,
        max_distance: MaxDistance = None,
        *,
        other: AnyCollection | None = None,
        filter: Filter = None,
        other_filter: OtherFilter = None,
        **options: Unpack[PairOptions],
    ) -> Stream[Pair]:
        fields = given(sent(options, PairOptions), max_distance=max_distance, filter=filter, other_filter=other_filter)
        if other is not None:
            if not (isinstance(other, RemoteCollection) and other._connection.url == self._connection.url):
                raise InvalidInput(f"other must be a collection of the same server, not {other!r}")
            fields["other"] = other.name
        lines = self._lines(pair_of, "pairs", **fields)
        return Stream(chain(list(islice(lines, 1)), lines))  # so that a refusal is raised here, as in the library

    def clusters(
        self,
        method: Method,
        max_distance: MaxDistance = None,
        *,
        filter: Filter = None,
        **options: Unpack[ClusterOptions],
    ) -> Rows[Member]:
        fields = sent(options, ClusterOptions)
        return Rows(
            Member, self._lines(Member, "clusters", method=method, max_distance=max_distance, filter=filter, **fields)
        )

    def diverse(
        self,
        n: int | None = None,
        *,
        first: Iterable[Id] | None = None,
        filter: Filter = None,
        **options: Unpack[DiverseOptions],
    ) -> Rows[Pick]:
        return Rows(
            Pick, self._lines(Pick, "diverse", n=n, first=first, filter=filter, **sent(options, DiverseOptions))
        )

    def properties(self, measure: MeasureName = None, beta: Beta = None, weights: Weights = None) -> Properties:
        return build(Properties, self._get("properties", measure=measure, beta=beta, weights=weights))

    def entropy(self, **options: Unpack[EntropyOptions]) -> Entropy:
        return build(Entropy, self._get("entropy", **sent(options, EntropyOptions)))

    def entropy_curves(self, **options: Unpack[CurveOptions]) -> Curves:
        return build(Curves, self._get("entropy/curves", **sent(options, CurveOptions)))

    def classify(
        self, vectors: object, label: str, *, filter: Filter = None, **options: Unpack[ClassifyOptions]
    ) -> Classification:
        reply = self._post("classify", vectors=vectors, label=label, filter=filter, **sent(options, ClassifyOptions))
        return build(Classification, reply)

    def evaluate(
        self,
        label: str,
        vectors: object = None,
        labels: Sequence[Label] | None = None,
        *,
        filter: Filter = None,
        **options: Unpack[EvaluateOptions],
    ) -> Evaluation:
        fields = sent(options, EvaluateOptions)
        if isinstance(fields.get("measures"), str):
            fields["measures"] = [fields["measures"]]
        reply = self._post("evaluate", label=label, vectors=vectors, labels=labels, filter=filter, **fields)
        return build(Evaluation, reply)

    def features(
        self,
        label: str,
        classes: Sequence[Label] | None = None,
        *,
        filter: Filter = None,
        **options: Unpack[FeatureOptions],
    ) -> Features:
        reply = self._post("features", label=label, classes=classes, filter=filter, **sent(options, FeatureOptions))
        return build(Features, reply)

    def export(self, format: str, progress: Progress | None = None, *, filter: Filter = None) -> Iterator[bytes]:
        query = given(format=format, filter=None if filter is None else to_json(filter))
        return self._connection.stream("GET", f"{self._path}/export", query=query)

    def snapshot(self, path: FilePath) -> None:
        save_file(path, self._connection.stream("GET", f"{self._path}/snapshot"))

    def _row(self, id: Id) -> str:
        if not isinstance(id, str | Integral) or isinstance(id, bool):
            raise InvalidInput(f"id must be a string or an integer, not {id!r}")
        return f"{self._path}/vectors/{path_step(str(id))}"

    def _sent(self, options: Mapping[str, Any], group: Any) -> dict[str, Any]:
        """With the masks in a form that JSON can carry."""
        fields = sent(options, group)
        if (mask := fields.get("mask")) is not None:
            many = plain_vectors(mask)
            if (
                isinstance(many, np.ndarray)
                and many.ndim == 1
                and not (holds_words(many.dtype) and self.info().bits == 64)
            ):
                many = None
            fields["mask"] = vector_form(mask) if many is None else [vector_form(each) for each in many]
        return fields

    def _get(self, route: str, **arguments: Any) -> Any:
        return self._connection.get(f"{self._path}/{route}", **arguments)

    def _post(self, route: str, **arguments: Any) -> Any:
        """Post a method's arguments, and give the reply's JSON. An array of `vectors` goes in binary."""
        path, fields = f"{self._path}/{route}", given(arguments)
        vectors = self._compact(plain_vectors(fields.get("vectors")))
        if isinstance(vectors, np.ndarray):
            del fields["vectors"]
            return self._connection.send("POST", path, to_npy(vectors) + to_json(fields).encode(), "application/x-npy")
        if vectors is not None:
            fields["vectors"] = [vector_form(vector) for vector in vectors]
        return self._connection.call("POST", path, fields)

    def _compact(self, vectors: Any) -> Any:
        """Many bits as int8, the one packed form that needs no bit order. Other vectors stay as they are."""
        arrays = isinstance(vectors, list) and all(isinstance(row, np.ndarray) and row.ndim == 1 for row in vectors)
        if arrays and len({(row.shape, row.dtype) for row in vectors}) == 1:
            vectors = np.stack(vectors)
        if isinstance(vectors, list):
            worth_it = bool(vectors) and all(map(is_bit_object, vectors))
        elif isinstance(vectors, np.ndarray):
            worth_it = vectors.dtype == bool and vectors.size > _WORTH_PACKING
        else:
            worth_it = is_sparse(vectors)
        if not worth_it:
            return vectors
        bits = self.info().bits
        rows = decode_vectors(vectors, bits, None)
        return (rows ^ 128).view(np.int8) if bits > 8 else np.unpackbits(rows, axis=1, count=bits).view(bool)

    def _lines[T](self, kind: Callable[..., T], route: str, **arguments: Any) -> Iterator[T]:
        """A job's answer as it arrives. Dropping the iterator ends the job."""
        return (kind(**line) for line in self._connection.lines(f"{self._path}/{route}", given(arguments)))

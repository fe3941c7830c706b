"""The calls of a database and of its collections, whether they lie in a folder or behind a server."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol, Self, Unpack

from bitnear.disk import save_file
from bitnear.formats.files import export_format
from bitnear.measures.properties import Properties
from bitnear.options import (
    Beta,
    Bits,
    ClassifyOptions,
    ClusterOptions,
    CountOptions,
    CurveOptions,
    Dimensions,
    DiverseOptions,
    EntropyOptions,
    EvaluateOptions,
    FeatureOptions,
    Filter,
    FingerprintName,
    Id,
    ImportOptions,
    MaxDistance,
    MeasureName,
    Method,
    OtherFilter,
    PackedOrder,
    PairOptions,
    RecallOptions,
    SearchOptions,
    StoredPrecision,
    SubstructureOptions,
    Weights,
)
from bitnear.results import (
    Addition,
    BatchResult,
    Checked,
    Health,
    Imported,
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
from bitnear.studies.study_results import Classification, Curves, Entropy, Evaluation, Features, Label
from bitnear.work import FilePath, Progress


class AnyCollection(Protocol):
    """Stored vectors of one length, with ids and metadata. Any number of threads may share one.

    Each write is all or nothing, on the disk when it returns, and seen by the next search. Every other call sees the
    rows as they were at one moment, and never waits for a write.
    """

    name: str

    def __len__(self) -> int: ...

    def __contains__(self, id: Id) -> bool:
        """Whether a row has this id."""
        return self.get_many([id])[0] is not None

    def __bool__(self) -> bool:
        return True

    def info(self) -> Info:
        """The settings, and the number of rows."""

    def configure(self, measure: MeasureName = None, beta: Beta = None, bit_order: PackedOrder = None) -> Info:
        """Change the defaults of searches, or state a bit order that was never stated."""

    def health(self) -> Health:
        """How far the background merges are behind."""

    def compact(self) -> None:
        """Merge now, and give back the space of deleted rows. Left alone, the background does enough of this."""

    def upsert(
        self, vectors: object, ids: Iterable[Id | None] | None = None, metadata: Iterable[Metadata | None] | None = None
    ) -> list[str]:
        """Write rows and return their ids. An existing id is replaced; a row without one gets a random one."""

    def add_unless_near(
        self,
        vectors: object,
        ids: Iterable[Id | None] | None = None,
        metadata: Iterable[Metadata | None] | None = None,
        max_distance: MaxDistance = None,
        **options: Unpack[CountOptions],
    ) -> Rows[Addition]:
        """Write each row in turn, unless a row that passes the filter lies within the threshold, even one of this call.

        No other write comes between the search and the writing.
        """

    def get(self, id: Id) -> Record:
        """One row."""

    def get_many(self, ids: Iterable[Id]) -> Rows[Record | None]:
        """The rows with these ids, in that order. None stands for each that is missing."""

    def count(self, filter: Filter = None) -> int:
        """How many rows match."""

    def page(self, cursor: str | None = None, limit: int = 100, filter: Filter = None) -> Page:
        """Rows in write order. Pass a page's cursor, and the same filter, to get the next."""

    def set_metadata(self, id: Id, metadata: Metadata | None) -> Record:
        """Replace all of a row's metadata. The row keeps its place in the write order."""

    def update_metadata(self, id: Id, fields: Metadata) -> Record:
        """Set some fields of a row's metadata, and keep the others."""

    def delete(self, ids: Iterable[Id] | None = None, filter: Filter = None) -> int:
        """Delete the rows with these ids, or those that match a filter, and count them. Unknown ids are no error."""

    def search(self, vector: object = None, *, id: Id | None = None, **options: Unpack[SearchOptions]) -> SearchResult:
        """The rows nearest to a vector in any form, or to the row with an id, which is itself left out."""

    def search_batch(self, vectors: object, **options: Unpack[SearchOptions]) -> BatchResult:
        """One result for each of an array or a list of vectors."""

    def search_any(self, vectors: object, **options: Unpack[SearchOptions]) -> SearchResult:
        """One list for all the vectors: each row once, at its least distance to any. A hit's `query` says to which."""

    def count_within(
        self, vectors: object, max_distance: MaxDistance = None, **options: Unpack[CountOptions]
    ) -> list[int]:
        """How many rows lie within a threshold of each vector. No hit is kept, so there may be any number."""

    def substructure(
        self, pattern: str, k: int | None = None, filter: Filter = None, **options: Unpack[SubstructureOptions]
    ) -> SearchResult:
        """The molecules that hold a SMILES or a SMARTS, in write order: all, or the first k. Their distances are 0."""

    def recall(self, queries: object = None, k: int = 10, **options: Unpack[RecallOptions]) -> Rows[Recall]:
        """For embeddings: the share of the true k nearest that each oversampling finds. By default 100 rows ask."""

    def pairs(
        self,
        max_distance: MaxDistance = None,
        *,
        other: AnyCollection | None = None,
        filter: Filter = None,
        other_filter: OtherFilter = None,
        **options: Unpack[PairOptions],
    ) -> Stream[Pair]:
        """The pairs of `Index.pairs`, found as they are read. Unordered ones come in no set order."""

    def clusters(
        self,
        method: Method,
        max_distance: MaxDistance = None,
        *,
        filter: Filter = None,
        **options: Unpack[ClusterOptions],
    ) -> Rows[Member]:
        """Each row, in write order, with its cluster as `bitnear.cluster` finds it."""

    def diverse(
        self,
        n: int | None = None,
        *,
        first: Iterable[Id] | None = None,
        filter: Filter = None,
        **options: Unpack[DiverseOptions],
    ) -> Rows[Pick]:
        """The picks of `bitnear.diverse`, beginning with the ids in `first`."""

    def properties(self, measure: MeasureName = None, beta: Beta = None, weights: Weights = None) -> Properties:
        """The measure's row of the property table, with TII for the stored vectors."""

    def entropy(self, **options: Unpack[EntropyOptions]) -> Entropy:
        """The histogram of the distances of a seeded sample of pairs of rows, and its entropy."""

    def entropy_curves(self, **options: Unpack[CurveOptions]) -> Curves:
        """`entropy` for each measure at each β."""

    def classify(
        self, vectors: object, label: str, *, filter: Filter = None, **options: Unpack[ClassifyOptions]
    ) -> Classification:
        """Label each vector by a vote of its k nearest rows on the metadata field `label`."""

    def evaluate(
        self,
        label: str,
        vectors: object = None,
        labels: Sequence[Label] | None = None,
        *,
        filter: Filter = None,
        **options: Unpack[EvaluateOptions],
    ) -> Evaluation:
        """The accuracy of `classify` for each measure at each β: on `vectors` and their `labels`, or leave-one-out."""

    def features(
        self,
        label: str,
        classes: Sequence[Label] | None = None,
        *,
        filter: Filter = None,
        **options: Unpack[FeatureOptions],
    ) -> Features:
        """Rank the bits, and choose up to `n` that together tell two classes apart best, as `bitnear.features` does."""

    def export(self, format: str, progress: Progress | None = None, *, filter: Filter = None) -> Iterator[bytes]:
        """The rows that match, in write order, as the pieces of a file."""

    def export_file(
        self, path: FilePath, format: str | None = None, progress: Progress | None = None, *, filter: Filter = None
    ) -> None:
        """Write the rows to a file, by default in the format that its name says."""
        save_file(path, self.export(export_format(path, format), progress, filter=filter))

    def snapshot(self, path: FilePath) -> None:
        """Write one file from which `restore` makes the same collection, anywhere."""


class AnyDatabase(Protocol):
    """Named collections. Any number of threads may share one."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[str]:
        return iter(self.names())

    def __contains__(self, name: str) -> bool: ...

    def __getitem__(self, name: str) -> AnyCollection: ...

    def names(self) -> list[str]: ...

    def collections(self) -> list[Info]:
        """Describe them all, the damaged ones too."""

    def create(
        self,
        name: str,
        bits: Bits = None,
        measure: MeasureName = None,
        beta: Beta = None,
        bit_order: PackedOrder = None,
        *,
        fingerprint: FingerprintName = None,
        dimensions: Dimensions = None,
        precision: StoredPrecision = None,
    ) -> AnyCollection:
        """A new collection, or the existing one if its settings are these. A `fingerprint` has a default length."""

    def drop(self, name: str) -> None:
        """Delete a collection, even one that cannot be opened."""

    def import_file(
        self, name: str, path: FilePath, *, progress: Progress | None = None, **options: Unpack[ImportOptions]
    ) -> Imported:
        """Add all of a file's rows, or none. A missing collection is made; an existing one must fit what is given."""

    def import_table(
        self, name: str, frame: object, *, progress: Progress | None = None, **options: Unpack[ImportOptions]
    ) -> Imported:
        """As `import_file`, for a table of pandas, Polars or Arrow."""

    def restore(self, name: str, path: FilePath, progress: Progress | None = None) -> AnyCollection:
        """Make or replace a collection from a snapshot. Searches of the old one go on until the new one is whole."""

    def check(self, name: str, progress: Progress | None = None) -> Checked:
        """Read all that a collection stores, and name the damaged rows. This changes nothing."""

    def mend(self, name: str, drop: bool = False, progress: Progress | None = None) -> Checked:
        """Build a damaged collection anew from all sound copies of its rows.

        If some rows have none, this changes nothing, unless `drop` allows leaving them out.
        """

    def close(self) -> None: ...

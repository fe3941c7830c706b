"""What searches, jobs and collections give back. The field names are the keys of HTTP replies and the CSV columns.

Hits are ordered by distance, then by write order.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitnear.options import BitOrder, Precision
from bitnear.similarity import similarities_of, similarity_of
from bitnear.tabulating import Columns, as_column, data_frame, metadata_columns

Integers = NDArray[np.int64]
Distances = NDArray[np.float64]


class Plan(NamedTuple):
    """How a search ran, why, and the share of the rows that it counted, from 0 to 1."""

    strategy: str
    reason: str
    scanned: float
    measure: str
    exact: bool = True
    """False if a row may have been missed, as only a shortlist of embeddings can."""


def _similarities(result: Any) -> Distances | None:
    """1 − distance, rounded once. None for `hamming`."""
    return None if result.plan.measure == "hamming" else similarities_of(result.distances)


def score_columns(result: Any) -> Columns:
    """The `distance` and `similarity` of a result with arrays."""
    distances, similarities = result.distances.ravel(), result.similarities
    return {"distance": distances, "similarity": distances + np.nan if similarities is None else similarities.ravel()}


class Neighbours(NamedTuple):
    """The same number of hits for every query: both arrays have the shape (queries, hits)."""

    rows: Integers
    distances: Distances
    plan: Plan

    @property
    def similarities(self) -> Distances | None:
        return _similarities(self)

    def to_pandas(self) -> Any:
        queries = np.arange(len(self.rows)).repeat(self.rows.shape[1])
        return data_frame({"query": queries, "row": self.rows.ravel(), **score_columns(self)})


class Matches(NamedTuple):
    """Any number of hits for each query: query i owns `offsets[i]:offsets[i + 1]` of the flat arrays."""

    offsets: Integers
    rows: Integers
    distances: Distances
    plan: Plan

    @property
    def similarities(self) -> Distances | None:
        return _similarities(self)

    def to_pandas(self) -> Any:
        queries = np.arange(len(self.offsets) - 1).repeat(np.diff(self.offsets))
        return data_frame({"query": queries, "row": self.rows, **score_columns(self)})


class Ranking(NamedTuple):
    """One list for many queries: each row once, at its distance to the query that `queries` names for it."""

    rows: Integers
    distances: Distances
    queries: Integers
    plan: Plan

    @property
    def similarities(self) -> Distances | None:
        return _similarities(self)

    def to_pandas(self) -> Any:
        return data_frame({"query": self.queries, "row": self.rows, **score_columns(self)})


class Pairs(NamedTuple):
    """Pairs of rows and their distances."""

    left: Integers
    right: Integers
    distances: Distances
    plan: Plan

    @property
    def similarities(self) -> Distances | None:
        return _similarities(self)

    def to_pandas(self) -> Any:
        return data_frame({"left": self.left, "right": self.right, **score_columns(self)})


ShownVector = str | list[float]
Metadata = dict[str, Any]
"""A JSON object. A row that was written without one has `{}`."""


class Info(NamedTuple):
    """A collection's settings and its number of rows. `fingerprint` is an FPS `type`, or ours for molecules."""

    name: str
    bits: int
    measure: str
    beta: float
    bit_order: BitOrder
    fingerprint: str | None
    count: int  # type: ignore[assignment]
    state: Literal["ok", "damaged", "unreadable"] = "ok"
    """A damaged collection takes no writes. Of one that cannot be opened, only the name and the state are known."""
    dimensions: int | None = None
    """Of a collection of embeddings, which derives as many `bits`."""
    precision: Precision | None = None


class Record(NamedTuple):
    """One row. Its vector is the hex of its packed bytes, in the collection's bit order, or an embedding."""

    id: str
    vector: ShownVector
    metadata: Metadata


class Page(NamedTuple):
    """Rows in write order, and the cursor of the next page; None after the last."""

    items: list[Record]
    cursor: str | None

    def to_pandas(self) -> Any:
        return _frame(self.items, Record._fields)


class _Hit(NamedTuple):
    id: str
    distance: float
    metadata: Metadata


class Hit(_Hit):
    """A row that a search found. It unpacks as its `id`, `distance` and `metadata`."""

    vector: ShownVector | None = None
    """Given `with_vectors`."""
    query: int | None = None
    """In `search_any`, the number of the query to which it is nearest."""

    @property
    def similarity(self) -> float | None:
        """1 − distance, rounded once. None for `hamming`."""
        return similarity_of(self.distance)

    def _asdict(self) -> dict[str, Any]:
        id, distance, metadata = self
        return {"id": id, "distance": distance, "similarity": self.similarity, "metadata": metadata, **self.__dict__}

    def __repr__(self) -> str:
        return f"Hit({', '.join(f'{name}={value!r}' for name, value in self._asdict().items())})"


class _HammingHit(Hit):
    similarity = None


def hit_type(measure: str) -> type[Hit]:
    return _HammingHit if measure == "hamming" else Hit


@dataclass(eq=False)
class _Outcome:
    """Like a named tuple, but a subclass may work out a field on first use."""

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, name) for name in self.__dataclass_fields__)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Outcome) and [*self] == [*other]


@dataclass(eq=False)
class SearchResult(_Outcome):
    """Hits by distance, then by write order."""

    hits: list[Hit]
    plan: Plan

    def to_pandas(self) -> Any:
        return _hits_frame(self.hits)

    def __reduce__(self) -> tuple[Any, ...]:
        return SearchResult, (*self,)


class Result(NamedTuple):
    """The hits of one query of a batch."""

    hits: list[Hit]

    def to_pandas(self) -> Any:
        return _hits_frame(self.hits)


@dataclass(eq=False)
class BatchResult(_Outcome):
    """A result for each query, in their order."""

    results: list[Result]
    plan: Plan

    def to_pandas(self) -> Any:
        frame = _hits_frame([hit for result in self.results for hit in result.hits], "query")
        frame["query"] = np.arange(len(self.results)).repeat([len(result.hits) for result in self.results])
        return frame

    def __reduce__(self) -> tuple[Any, ...]:
        return BatchResult, (*self,)


class Addition(NamedTuple):
    """Whether a row was added, and otherwise the nearest row that kept it out."""

    id: str
    added: bool
    match: Hit | None


class Recall(NamedTuple):
    """The share of the true neighbours that searches of embeddings find with an oversampling; None is the default."""

    oversample: int | None
    recall: float


class Imported(NamedTuple):
    """How many rows a file gave, why others were skipped, and what was done to them on the way."""

    imported: int
    skipped: list[str]
    notes: list[str]


class Checked(NamedTuple):
    """What a check found. Rows go by their ids, as far as those can still be read."""

    sound: bool
    """Whether the collection is whole now."""
    problems: list[str]
    mendable: list[str]
    """The damaged rows of which a segment has a sound copy."""
    lost: list[str]
    """The damaged rows without one."""


class Column(NamedTuple):
    """A column of a table, whether it gives the `vector`, the `id` or `metadata`, and its first values as text."""

    name: str
    role: str
    examples: list[str]


class Choice(NamedTuple):
    """How one option of an import is settled, and what else it could be. The value is None while it is open."""

    option: str
    value: str | None
    candidates: list[str]
    reason: str


class Inspection(NamedTuple):
    """How a file would be read, judging by its start. `problem` is why it would be refused, or None."""

    format: str | None
    bits: int | None
    fingerprint: str | None
    columns: list[Column]
    choices: list[Choice]
    rows: list[Record]
    skipped: list[str]
    notes: list[str]
    problem: str | None
    dimensions: int | None = None


class Health(NamedTuple):
    """The segments that a search visits, the deleted rows that they still hold, and how many await a merge."""

    segments: int
    deleted: int
    merge_backlog: int


class Pair(NamedTuple):
    """Two rows, by their ids."""

    left: str
    right: str
    distance: float

    @property
    def similarity(self) -> float | None:
        """As that of a `Hit`."""
        return similarity_of(self.distance)


class _HammingPair(Pair):
    __slots__ = ()
    similarity = None

    def __repr__(self) -> str:
        return repr(Pair(*self))


def pair_type(measure: str) -> type[Pair]:
    return _HammingPair if measure == "hamming" else Pair


class Member(NamedTuple):
    """A row, the number of its cluster, and the id of that cluster's centre."""

    id: str
    cluster: int
    centre: str


class Pick(NamedTuple):
    """A row, and how far it was from the nearest earlier pick; None for the first picks."""

    id: str
    distance: float | None


class Rows[T](list[T]):
    """A list of results of one kind, which can become a data frame."""

    def __init__(self, kind: Any, rows: Iterable[T]) -> None:
        super().__init__(rows)
        self._kind = kind

    def to_pandas(self) -> Any:
        rows: Sequence[Any] = self
        if self._kind is not Addition:
            return _frame(rows, self._kind._fields)
        frame, matches = _frame(rows, ("id", "added")), [row.match for row in rows]
        return frame.join(_frame(matches, ("id", "distance", "similarity", "metadata")).add_prefix("match."))


class Stream[T]:
    """Pairs, found as they are read, and only once."""

    def __init__(self, rows: Iterator[T]) -> None:
        self._rows = rows

    def __iter__(self) -> Iterator[T]:
        return self._rows

    def __next__(self) -> T:
        return next(self._rows)

    def close(self) -> None:
        """End the job early."""
        self._rows = iter(())

    def to_pandas(self) -> Any:
        """Those that are still to come."""
        return _frame(list(self._rows), (*Pair._fields, "similarity"))


def _hits_frame(hits: Sequence[Hit], *first: str) -> Any:
    given = vars(hits[0]) if hits else {}
    names = *first, *given.keys() & {"query"}, "id", "distance", "similarity", *given.keys() & {"vector"}, "metadata"
    return _frame(hits, names)


def _frame(rows: Sequence[Any], names: Sequence[str]) -> Any:
    """A column for each of these attributes of the rows, any of which may be None."""
    own: Columns = {name: [row and getattr(row, name) for row in rows] for name in names}
    metadata = metadata_columns([[fields or {} for fields in own.pop("metadata", ())]])
    numbers = {name: np.array(own[name], float) for name in own.keys() & {"distance", "similarity"}}
    return data_frame({name: numbers[name] if name in numbers else as_column(own[name]) for name in own}, metadata)

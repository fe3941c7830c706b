"""What `bitnear search` looks through: a file held in memory, or a collection. Loaded only once a search runs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

import bitnear
from bitnear import InvalidInput, LimitExceeded, Progress
from bitnear.formats import FINGERPRINTS, Header, ReadOptions, decode_vector, encode_hex, format_of, read_file
from bitnear_server.cli.output import progress_bar, report

if TYPE_CHECKING:
    from bitnear import Collection

Hits = list[tuple[str | int, float]]

_MOST_QUERIES = 1024  # of one call
_MOST_HITS = 2_000_000  # of one call with several queries


class Rows(NamedTuple):
    """Vectors with the first bit high. One without an id goes by its row number, from 0."""

    header: Header
    vectors: NDArray[np.uint8]
    ids: Sequence[str | None]
    computed: bool = False
    number: Callable[[int], int] = int

    def id(self, row: int) -> str | int:
        id = self.ids[row]
        return self.number(row) if id is None else id


class Library(Protocol):
    header: Header

    def search(self, queries: NDArray[np.uint8], settings: Mapping[str, Any]) -> list[Hits]: ...


class InMemory:
    def __init__(self, rows: Rows) -> None:
        self.header = rows.header
        self._index = bitnear.Index(rows.vectors, rows.header.bits)
        self._rows = rows._replace(vectors=rows.vectors[:0].copy())

    def search(self, queries: NDArray[np.uint8], settings: Mapping[str, Any]) -> list[Hits]:
        if settings.keys() & {"max_distance", "min_similarity"}:
            most = _MOST_HITS if len(queries) > 1 else len(self._index)
            offsets, rows, distances, _ = self._index.within(queries, max_hits=most, **settings)
        else:
            if len(queries) > 1 and len(queries) * min(settings.get("k", 1), len(self._index)) > _MOST_HITS:
                raise LimitExceeded("too many hits at once")
            rows, distances, _ = self._index.search(queries, **settings)
            offsets = np.arange(len(queries) + 1) * rows.shape[1]
        hits = list(zip(map(self._rows.id, rows.ravel().tolist()), distances.ravel().tolist(), strict=True))
        return [hits[start:end] for start, end in pairwise(offsets.tolist())]


class Stored:
    def __init__(self, collection: "Collection") -> None:
        info = collection.info()
        self.header = Header(info.bits, info.bit_order, info.fingerprint)
        self._collection = collection

    def search(self, queries: NDArray[np.uint8], settings: Mapping[str, Any]) -> list[Hits]:
        vectors = [{"fps": encode_hex(query.tobytes(), "little")} for query in queries]
        results = self._collection.search_batch(vectors, **settings).results
        return [[(hit.id, hit.distance) for hit in result.hits] for result in results]


def search_all(
    library: Library, queries: Rows, settings: Mapping[str, Any], progress: Progress
) -> Iterator[tuple[str | int, str | int, float]]:
    """Each hit after the id of its query. Queries go in groups, smaller where they have too many hits together."""
    start, step = 0, _MOST_QUERIES
    while start < len(queries.vectors):
        group = queries.vectors[start : start + step]
        try:
            results = library.search(group, settings)
        except LimitExceeded:
            if len(group) == 1:
                raise
            step = (len(group) + 3) // 4
            continue
        for row, hits in enumerate(results, start):
            query_id = queries.id(row)
            yield from ((query_id, id, distance) for id, distance in hits)
        start += len(group)
        progress(start, len(queries.vectors))


def is_file(name: str) -> bool:
    """Whether this is meant as a file, rather than as a collection."""
    return name == "-" or "/" in name or Path(name).is_file() or format_of(name) is not None


def read_rows(path: Path, options: ReadOptions, expected: Header) -> Rows:
    packed = bytearray()
    ids: list[str | None] = []
    with _reading(path) as progress, read_file(path, _for(path, options), expected, progress) as reader:
        for batch in reader:
            packed += batch.vectors.data
            ids += batch.ids or [None] * len(batch.vectors)
    _report(path, reader.notes, reader.skipped)
    vectors = np.frombuffer(packed, np.uint8).reshape(-1, (reader.bits + 7) // 8)
    return Rows(reader.header, vectors, ids, reader.computed, reader.row_number)


def read_queries(path: Path, options: ReadOptions, library: Header) -> Rows:
    queries = read_rows(path, options, library)
    if queries.computed and not (library.fingerprint or options.fingerprint):
        raise InvalidInput(
            f"{path} holds molecules, but the vectors to search record no fingerprint: "
            f"say which they are with --fingerprint ({', '.join(FINGERPRINTS)})"
        )
    return queries


def one_query(vector: object, id: str, library: Header) -> Rows:
    bits, bit_order, fingerprint = library
    row = decode_vector(vector, bits or 0, bit_order or "big", "vector", fingerprint)
    return Rows(library, np.frombuffer(row, np.uint8)[None], [id])


@contextmanager
def imported(path: Path, options: ReadOptions, expected: Header) -> Iterator["Collection"]:
    """A file as a collection that lasts for the block."""
    with TemporaryDirectory() as folder, bitnear.Database(folder) as db:
        with _reading(path) as progress:
            done = db.import_file(
                "file",
                path,
                bits=expected.bits,
                bit_order=expected.bit_order,
                progress=progress,
                **asdict(_for(path, options)),
            )
        _report(path, done.notes, done.skipped)
        yield db["file"]


def _for(path: Path, options: ReadOptions) -> ReadOptions:
    """One --format serves two files, so it yields to a name that has its own."""
    return replace(options, format=format_of(path) or options.format)


@contextmanager
def _reading(path: Path) -> Iterator[Progress]:
    """With two files about, an error must say which it is in."""
    try:
        with progress_bar(f"Reading {path.name}") as progress:
            yield progress
    except InvalidInput as error:
        raise type(error)(f"{path}: {error}") from None


def _report(path: Path, notes: Sequence[str], skipped: Sequence[str]) -> None:
    report((f"{path}: {note}" for note in notes), (f"{path} {fault}" for fault in skipped))

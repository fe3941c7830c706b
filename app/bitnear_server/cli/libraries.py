"""Queries, and the library that they search: a file held in memory, or a collection. Loaded only when needed."""

import shutil
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise, repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
from numpy.typing import NDArray

import bitnear
from bitnear import AnyCollection, Hit, InvalidInput, LimitExceeded, Progress
from bitnear.formats import (
    FINGERPRINTS,
    Header,
    Repeats,
    as_reals,
    decode_real,
    decode_vector,
    format_of,
    read_file,
    usable_options,
)
from bitnear.options import ReadOptions, given
from bitnear.results import Metadata, hit_type
from bitnear_server.cli.flags import as_flags
from bitnear_server.cli.output import progress_bar, report

Labelling = Callable[[Metadata], Any] | None
"""What to keep of each row's metadata."""

_MOST_QUERIES = 1024  # of one call
_MOST_HITS = 2_000_000  # of one call with several queries


class FileRows(NamedTuple):
    """Vectors with the first bit high. One without an id goes by its row number, from 0."""

    header: Header
    vectors: NDArray[np.uint8]
    ids: Sequence[str | None]
    labels: Sequence[Any] = ()
    computed: bool = False
    numbers: Sequence[int] = ()

    def id(self, row: int) -> str | int:
        id = self.ids[row]
        return self.numbers[row] if id is None else id

    def unpacked(self) -> NDArray[Any]:
        """The vectors in a form that either bit order reads alike."""
        if self.header.precision:
            return as_reals(self.vectors, self.header.precision)
        return np.unpackbits(self.vectors, axis=1, count=self.header.bits).view(bool)


class Library(Protocol):
    header: Header

    def search(self, queries: NDArray[np.uint8], options: Mapping[str, Any]) -> list[list[Hit]]: ...


class InMemory:
    """It knows no metadata."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        rows = _read_rows(path, _for(path, options), Header())
        if rows.header.precision:
            raise InvalidInput("embeddings cannot be searched from a pipe: save them as a file, or import them")
        self.header = rows.header
        self._index = bitnear.Index(rows.vectors, rows.header.bits)
        self._rows = rows._replace(vectors=rows.vectors[:0].copy())

    def search(self, queries: NDArray[np.uint8], options: Mapping[str, Any]) -> list[list[Hit]]:
        options = given(options, fields=None)
        if options.keys() & {"max_distance", "min_similarity"}:
            most = _MOST_HITS if len(queries) > 1 else len(self._index)
            offsets, rows, distances, plan = self._index.within(queries, max_hits=most, **options)
        else:
            if len(queries) > 1 and len(queries) * min(options.get("k", 1), len(self._index)) > _MOST_HITS:
                raise LimitExceeded("too many hits at once")
            rows, distances, plan = self._index.search(queries, **options)
            offsets = np.arange(len(queries) + 1) * rows.shape[1]
        values: Any = zip(map(self._rows.id, rows.ravel().tolist()), distances.ravel().tolist(), repeat({}))
        hits = list(map(tuple.__new__, repeat(hit_type(plan.measure)), values))
        return [hits[start:end] for start, end in pairwise(offsets.tolist())]


class Stored:
    def __init__(self, collection: AnyCollection) -> None:
        self.header, self._collection = header_of(collection), collection

    def search(self, queries: NDArray[np.uint8], options: Mapping[str, Any]) -> list[list[Hit]]:
        vectors = FileRows(self.header, queries, []).unpacked()
        return [result.hits for result in self._collection.search_batch(vectors, **options).results]


def search_all(
    library: Library, queries: FileRows, options: Mapping[str, Any], progress: Progress
) -> Iterator[tuple[str | int, list[Hit]]]:
    """The id and hits of each query. Queries go in groups, smaller where they have too many hits together."""
    start, step, masks = 0, _MOST_QUERIES, options.get("mask")
    several = isinstance(masks, list) and len(masks) == len(queries.vectors) and not isinstance(masks[0], int)
    while start < len(queries.vectors):
        group = queries.vectors[start : start + step]
        try:
            results = library.search(
                group, given(options, mask=masks[start : start + step]) if masks and several else options
            )
        except LimitExceeded:
            if len(group) == 1:
                raise
            step = (len(group) + 3) // 4
            continue
        yield from ((queries.id(row), hits) for row, hits in enumerate(results, start))
        start += len(group)
        progress(start, len(queries.vectors))


def is_file(name: str) -> bool:
    """Whether this is meant as a file, rather than as a collection."""
    return name == "-" or "/" in name or Path(name).is_file() or format_of(name) is not None


def holds_embeddings(path: Path, options: ReadOptions) -> bool:
    """Judging by its start. Molecules and pipes are not opened for it."""
    if not path.is_file() or path == Path("/dev/stdin") or format_of(path) in ("fps", "smi", "sdf"):
        return False
    with _reading(path), read_file(path, _for(path, options)) as reader:
        return bool(reader.header.precision)


def header_of(collection: AnyCollection) -> Header:
    info = collection.info()
    header = Header(info.bits, info.bit_order, info.fingerprint, "float32" if info.precision else None)
    try:  # only its answer to packed bytes shows whether a collection's order was stated
        if info.fingerprint and info.bit_order == "big":
            collection.search_batch(np.full((0, (info.bits + 7) // 8), 0, np.uint8))
    except InvalidInput:
        return header._replace(bit_order=None)
    return header


def read_queries(
    path: Path, own: ReadOptions, offered: ReadOptions, library: Header, label: Labelling = None, prefix: str = "query_"
) -> FileRows:
    """The library's options are `offered`: a file that they do not fit is read by its `own` alone."""
    with rereadable(path) as readable:
        offered = _for(path, usable_options(offered, path))
        kept = given({name: offered.get(name) for name in ("fingerprint", "skip_invalid")})
        if library.bit_order is None:
            kept |= given(bit_order=offered.get("bit_order"))
        try:
            queries = _read_rows(readable, offered | own, library, label, prefix)
        except InvalidInput:
            if given(offered) == kept:
                raise
            queries = _read_rows(readable, cast(ReadOptions, kept) | own, library, label, prefix)
    if queries.computed and not (library.fingerprint or (offered | own).get("fingerprint")):
        raise InvalidInput(
            f"{path} holds molecules, but the vectors to search record no fingerprint: "
            f"say which they are with --fingerprint ({', '.join(FINGERPRINTS)})"
        )
    return queries


def _read_rows(
    path: Path, options: ReadOptions, expected: Header, label: Labelling = None, prefix: str = ""
) -> FileRows:
    """`prefix` stands before the flags of this file's options."""
    packed, numbers = bytearray(), array("q")
    ids: list[str | None] = []
    labels: list[Any] = []
    with _reading(path, prefix) as progress, read_file(path, options, expected, progress) as reader:
        for batch in reader:
            packed += batch.vectors.tobytes()
            numbers.extend(batch.numbers)
            blanks = [None] * len(batch.vectors)
            ids += batch.ids or blanks
            if label is not None:
                labels += [label(metadata or {}) for metadata in batch.metadata or blanks]
        vectors = np.frombuffer(packed, np.uint8).reshape(-1, reader.stack([]).shape[1])
        repeats = Repeats(options.get("repeated_ids") or "number")
        if len(set(ids) - {None}) < len(ids) - ids.count(None):
            kept = repeats.settle(ids)
            vectors, ids, numbers = vectors[list(kept)], list(kept.values()), array("q", (numbers[row] for row in kept))
            labels = labels and [labels[row] for row in kept]
    _report(path, [as_flags(note, prefix) for note in reader.notes + repeats.notes()], reader.skipped)
    return FileRows(reader.header, vectors, ids, labels, reader.computed, numbers)


def one_query(vector: object, id: str, library: Header) -> FileRows:
    bits, bit_order, fingerprint, precision = library
    if precision:
        return FileRows(library, decode_real(vector, bits or 0, precision, "vector"), [id])
    row = decode_vector(vector, bits or 0, bit_order, "vector", fingerprint)
    return FileRows(library, np.frombuffer(row, np.uint8)[None], [id])


@contextmanager
def imported(path: Path, options: ReadOptions) -> Iterator[AnyCollection]:
    """A file as a collection that lasts for the block."""
    with TemporaryDirectory() as folder, bitnear.Database(folder) as db:
        options = options | {"repeated_ids": options.get("repeated_ids") or "number"}  # as a search takes them
        with _reading(path) as progress:
            done = db.import_file("file", path, progress=progress, **_for(path, options))
        _report(path, done.notes, done.skipped)
        yield db["file"]


@contextmanager
def rereadable(path: Path) -> Iterator[Path]:
    """The file, or a copy of it if it is standard input or a pipe, which cannot be read twice."""
    if path.is_file() and path != Path("/dev/stdin"):
        yield path
        return
    with TemporaryDirectory() as folder:
        with path.open("rb") as source, Path(folder, path.name).open("wb") as copy:
            shutil.copyfileobj(source, copy)
        yield Path(folder, path.name)


def _for(path: Path, options: ReadOptions) -> ReadOptions:
    """One --format serves two files, so it yields to a name that has its own."""
    return options | {"format": format_of(path) or options.get("format")}


@contextmanager
def _reading(path: Path, prefix: str = "") -> Iterator[Progress]:
    """With two files about, an error must say which it is in."""
    try:
        with progress_bar(f"Reading {path.name}") as progress:
            yield progress
    except InvalidInput as error:
        raise type(error)(f"{path}: {as_flags(str(error), prefix)}") from None


def _report(path: Path, notes: Sequence[str], skipped: Sequence[str]) -> None:
    report((f"{path}: {note}" for note in notes), (f"{path} {fault}" for fault in skipped))

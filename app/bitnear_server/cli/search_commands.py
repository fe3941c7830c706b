"""`bitnear search`, `substructure` and `recall`."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bitnear import InvalidInput
from bitnear.options import Filter, ReadOptions, RecallOptions, SearchOptions, ShowOptions, SubstructureOptions, given
from bitnear_server.cli.flags import QueryReading, option, parse_vector, queries_option
from bitnear_server.cli.inputs import FileOrCollection, Location, input_path, is_given, open_collections, open_database
from bitnear_server.cli.output import print_csv, progress_bar

if TYPE_CHECKING:
    from bitnear import Hit

_SIMILARITY = "similarity"
_NEED_A_COLLECTION = {
    "filter",
    "group_by",
    "with_vectors",
    "mask",
    "exact",
    "oversample",
}  # an index knows neither metadata nor ids


def search(
    library: FileOrCollection,
    *,
    queries: Annotated[Path | None, queries_option("A file of queries; - for standard input.")] = None,
    vector: Annotated[str | None, option("One query: hex, bits, or another form as JSON.", metavar="TEXT")] = None,
    smiles: Annotated[str | None, option("One molecule as the query.", metavar="TEXT")] = None,
    id: Annotated[str | None, option("The row with this id as the query.", metavar="TEXT")] = None,
    merged: Annotated[bool, option("One list for all the queries, with each row once.", "--any")] = False,
    counting: Annotated[bool, option("Only how many rows are within the threshold.", "--count")] = False,
    options: SearchOptions,
    location: Location,
    reading: ReadOptions,
    query_reading: QueryReading,
) -> None:
    """Print the nearest rows of each query, as CSV.

    A file is searched in memory, and needs no server or data folder. A threshold gives every hit, up to -k if that is
    given too; with neither, k is 10. --fields appends columns: similarity, or fields of the metadata.
    """
    from bitnear_server.cli import libraries

    if sum(query is not None for query in (queries, vector, smiles, id)) != 1:
        raise InvalidInput("give one of --queries, --vector, --smiles and --id")
    if merged + counting + (id is not None) > 1:
        raise InvalidInput("give only one of --any, --count and --id")
    queries = queries and input_path(queries)
    query = parse_vector("vector", vector) if smiles is None else {"smiles": smiles}
    own: Any = dict(options)
    columns = _Columns(options)

    with ExitStack() as stack:
        collection = None
        if is_given(location) or not libraries.is_file(library):
            collection = stack.enter_context(open_database(location))[library]
        elif (
            merged
            or counting
            or id is not None
            or options.get("fields")
            or options.keys() & _NEED_A_COLLECTION
            or libraries.holds_embeddings(input_path(library), reading)
        ):
            collection = stack.enter_context(libraries.imported(input_path(library), reading))
        if collection and not (queries or counting):
            if query is not None and (order := reading.get("bit_order")):
                header = libraries.header_of(collection)
                query = libraries.one_query(query, "", header._replace(bit_order=header.bit_order or order)).unpacked()
            columns.print_hits([(id or smiles or "0", collection.search(query, id=id, **options).hits)])
            return
        target: libraries.Library = (
            libraries.Stored(collection) if collection else libraries.InMemory(input_path(library), reading)
        )
        if queries:
            asked = libraries.read_queries(queries, query_reading, reading, target.header)
        else:
            asked = libraries.one_query(query, smiles or "0", target.header)
        with progress_bar("Searching", printing=True) as progress:
            if collection and counting:
                counts = collection.count_within(asked.unpacked(), **given(own), progress=progress)
                print_csv(("query_id", "count"), ((asked.id(row), count) for row, count in enumerate(counts)))
            elif collection and merged:
                hits = collection.search_any(asked.unpacked(), **options | {"progress": progress}).hits
                columns.print_hits((asked.id(hit.query or 0), [hit]) for hit in hits)
            else:
                columns.print_hits(libraries.search_all(target, asked, options, progress))


def substructure(
    library: FileOrCollection,
    pattern: Annotated[str, typer.Argument(metavar="PATTERN", help="A SMILES or a SMARTS.")],
    *,
    k: Annotated[int | None, option("Only the first so many.", "-k", "--k")] = None,
    filter: Filter,
    options: SubstructureOptions,
    location: Location,
    reading: ReadOptions,
) -> None:
    """Print the molecules that hold a pattern, as CSV. A collection must have the fingerprint pattern."""
    options.setdefault("fields", ["smiles"])
    columns = _Columns(options)
    with (
        open_collections([library], location, ReadOptions(fingerprint="pattern") | reading) as [collection],
        progress_bar("Matching") as options["progress"],
    ):
        hits = collection.substructure(pattern, k, filter, **options).hits
    print_csv(("id", *columns.names), ((hit.id, *columns.of(hit)) for hit in hits))


def recall(
    library: FileOrCollection,
    *,
    queries: Annotated[Path | None, queries_option("By default, 100 of the rows.")] = None,
    k: Annotated[int, option("How many neighbours.", "-k", "--k")] = 10,
    options: RecallOptions,
    location: Location,
    reading: ReadOptions,
    query_reading: QueryReading,
) -> None:
    """For embeddings: print the share of the true neighbours that each oversampling finds, as CSV."""
    from bitnear_server.cli.libraries import header_of, read_queries

    with open_collections([library], location, reading) as [collection]:
        asked = queries and read_queries(input_path(queries), query_reading, reading, header_of(collection)).unpacked()
        found = collection.recall(asked, k, **options)
    print_csv(("oversample", "recall"), ((oversample or "default", share) for oversample, share in found))


class _Columns:
    """Those that are appended to each hit. The options are left asking for just what they need."""

    def __init__(self, options: ShowOptions) -> None:
        self._fields: Sequence[str] = options.get("fields") or []
        self._vector = bool(options.get("with_vectors"))
        self.names = [*self._fields, *["vector"] * self._vector]
        options["fields"] = [name for name in self._fields if name != _SIMILARITY]

    def of(self, hit: Hit) -> list[object]:
        values = [hit.similarity if name == _SIMILARITY else hit.metadata.get(name) for name in self._fields]
        return [*values, hit.vector] if self._vector else values

    def print_hits(self, answers: Iterable[tuple[object, list[Hit]]]) -> None:
        more = self.of if self.names else lambda hit: ()
        rows = ((query, hit.id, hit.distance, *more(hit)) for query, hits in answers for hit in hits)
        print_csv(("query_id", "id", "distance", *self.names), rows)

"""`bitnear search`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from bitnear import InvalidInput
from bitnear.arguments import parse_json
from bitnear.options import ReadOptions, SearchOptions
from bitnear_server.cli.flags import QueryReading, option, queries_option
from bitnear_server.cli.inputs import FileOrCollection, Location, input_path, is_given, open_database
from bitnear_server.cli.output import print_csv, progress_bar

_COLUMNS = ("query_id", "id", "distance")


def search(
    library: FileOrCollection,
    *,
    queries: Annotated[Path | None, queries_option("A file of queries; - for standard input.")] = None,
    vector: Annotated[str | None, option("One query: hex, bits, or another form as JSON.", metavar="TEXT")] = None,
    smiles: Annotated[str | None, option("One molecule as the query.", metavar="TEXT")] = None,
    id: Annotated[str | None, option("The row with this id as the query.", metavar="TEXT")] = None,
    options: SearchOptions,
    location: Location,
    reading: ReadOptions,
    query_reading: QueryReading,
) -> None:
    """Print the nearest rows of each query, as CSV.

    A file is searched in memory, and needs no server or data folder. A threshold gives every hit, up to -k if that is
    given too; with neither, k is 10.
    """
    from bitnear_server.cli import libraries

    if sum(query is not None for query in (queries, vector, smiles, id)) != 1:
        raise InvalidInput("give one of --queries, --vector, --smiles and --id")
    queries = queries and input_path(queries)
    query = _vector(vector) if smiles is None else {"smiles": smiles}

    with ExitStack() as stack:
        collection = None
        if is_given(location) or not libraries.is_file(library):
            collection = stack.enter_context(open_database(location))[library]
        elif "filter" in options or id is not None:  # an index knows neither metadata nor ids
            collection = stack.enter_context(libraries.imported(input_path(library), reading))
        if collection and not queries:
            if query is not None and (order := reading.get("bit_order")):
                header = libraries.header_of(collection)
                query = libraries.one_query(query, "", header._replace(bit_order=header.bit_order or order)).unpacked()
            hits = collection.search(query, id=id, **options).hits
            print_csv(_COLUMNS, ((id or smiles or "0", hit.id, hit.distance) for hit in hits))
            return
        target: libraries.Library = (
            libraries.Stored(collection) if collection else libraries.InMemory(input_path(library), reading)
        )
        if queries:
            asked = libraries.read_queries(queries, query_reading, reading, target.header)
        else:
            asked = libraries.one_query(query, smiles or "0", target.header)
        with progress_bar("Searching", printing=True) as progress:
            print_csv(_COLUMNS, libraries.search_all(target, asked, options, progress))


def _vector(text: str | None) -> Any:
    return parse_json("vector", text) if text and text.startswith(("[", "{")) else text

"""`bitnear search`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from bitnear import InvalidInput
from bitnear_server.cli import options
from bitnear_server.cli.files import input_path
from bitnear_server.cli.options import option, parse_json, parse_numbers
from bitnear_server.cli.output import print_csv, progress_bar
from bitnear_server.cli.places import ApiKey, Data, Url, open_database

_COLUMNS = ("query_id", "id", "distance")


def search(
    library: Annotated[str, typer.Argument(metavar="FILE|COLLECTION", help="What to search.")],
    queries: Annotated[
        Path | None, option("A file of queries; - for standard input.", None, "--queries", "-q", metavar="FILE")
    ] = None,
    vector: Annotated[str | None, option("One query: hex, bits, or another form as JSON.", metavar="TEXT")] = None,
    smiles: Annotated[str | None, option("One molecule as the query.", metavar="TEXT")] = None,
    id: Annotated[str | None, option("The row with this id as the query.", metavar="TEXT")] = None,
    k: options.K = None,
    max_distance: options.MaxDistance = None,
    min_similarity: options.MinSimilarity = None,
    measure: options.Measure = None,
    beta: options.Beta = None,
    weights: options.Weights = None,
    filter: options.Filter = None,
    strategy: options.Strategy = "auto",
    threads: options.Threads = None,
    data: Data = None,
    url: Url = None,
    api_key: ApiKey = None,
    format: Annotated[str | None, option("Of a file whose name does not say it.", metavar="NAME")] = None,
    bits: options.Bits = None,
    bit_order: options.BitOrder = None,
    id_column: options.IdColumn = None,
    vector_column: options.VectorColumn = None,
    vector_form: options.VectorForm = None,
    fingerprint: options.Fingerprint = None,
    skip_invalid: options.SkipInvalid = False,
) -> None:
    """Print the nearest rows of each query, as CSV.

    A file is searched in memory, and needs no server or data folder. A threshold gives every hit, up to -k if that is
    given too; with neither, k is 10.
    """
    from bitnear.formats import Header, ReadOptions
    from bitnear_server.cli import libraries

    if sum(query is not None for query in (queries, vector, smiles, id)) != 1:
        raise InvalidInput("give one of --queries, --vector, --smiles and --id")
    queries = queries and input_path(queries)
    query = _vector(vector) if smiles is None else {"smiles": smiles}
    reading = ReadOptions(format, id_column, vector_column, vector_form, fingerprint, skip_invalid)
    expected = Header(bits, cast(Any, bit_order))
    settings: dict[str, Any] = {
        "k": k,
        "max_distance": max_distance,
        "min_similarity": min_similarity,
        "measure": measure,
        "beta": beta,
        "weights": parse_numbers("weights", weights),
        "filter": parse_json("filter", filter),
        "strategy": strategy,
        "threads": threads,
    }
    settings = {name: value for name, value in settings.items() if value is not None}

    with ExitStack() as stack:
        collection = None
        if data or url or not libraries.is_file(library):
            collection = stack.enter_context(open_database(data, url, api_key))[library]
        elif filter is not None or id is not None:  # an index knows neither metadata nor ids
            collection = stack.enter_context(libraries.imported(input_path(Path(library)), reading, expected))
        if collection and not queries:
            hits = collection.search(query, id=id, **settings).hits
            print_csv(_COLUMNS, ((id or smiles or "0", hit.id, hit.distance) for hit in hits))
            return
        target: libraries.Library = (
            libraries.Stored(collection)
            if collection
            else libraries.InMemory(libraries.read_rows(input_path(Path(library)), reading, expected))
        )
        if queries:
            asked = libraries.read_queries(queries, reading, target.header)
        else:
            asked = libraries.one_query(query, smiles or "0", target.header)
        with progress_bar("Searching", printing=True) as progress:
            print_csv(_COLUMNS, libraries.search_all(target, asked, settings, progress))


def _vector(text: str | None) -> Any:
    return parse_json("vector", text) if text and text.startswith(("[", "{")) else text

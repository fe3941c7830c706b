"""`bitnear get`, `count`, `update` and `add-unless-near`."""

from typing import Annotated

import typer

import bitnear
from bitnear.arguments import parse_json
from bitnear.options import CountOptions, Filter, MaxDistance, ReadOptions
from bitnear_server.cli.inputs import CollectionName, DataFile, Location, input_path, open_database
from bitnear_server.cli.output import print_csv, progress_bar


def get(name: CollectionName, ids: Annotated[list[str], typer.Argument(metavar="ID...")], location: Location) -> None:
    """Print the rows with these ids, as CSV. An id that no row has gets empty cells."""
    with open_database(location) as db:
        records = db[name].get_many(ids)
    print_csv(bitnear.Record._fields, (record or (id, None, None) for id, record in zip(ids, records, strict=True)))


def count(name: CollectionName, filter: Filter, location: Location) -> None:
    """Print how many rows pass a filter."""
    with open_database(location) as db:
        print(db[name].count(filter))


def update(
    name: CollectionName,
    id: Annotated[str, typer.Argument(metavar="ID")],
    fields: Annotated[str, typer.Argument(metavar="JSON", help='The fields to set, as {"checked": true}.')],
    location: Location,
) -> None:
    """Set some fields of a row's metadata, keep the others, and print the row as CSV."""
    with open_database(location, writing=True) as db:
        print_csv(bitnear.Record._fields, [db[name].update_metadata(id, parse_json("the fields", fields))])


def add_unless_near(
    name: CollectionName,
    file: DataFile,
    max_distance: MaxDistance,
    options: CountOptions,
    location: Location,
    reading: ReadOptions,
) -> None:
    """Add each of a file's rows, unless a row lies within the threshold. Prints what became of each, as CSV."""
    from bitnear_server.cli import libraries

    with open_database(location, writing=True) as db:
        rows = libraries.read_queries(input_path(file), reading, {}, libraries.header_of(db[name]), dict, prefix="")
        with progress_bar("Adding") as options["progress"]:
            done = db[name].add_unless_near(rows.unpacked(), rows.ids, rows.labels, max_distance, **options)
    lines = ((id, added, match and match.id, match and match.distance) for id, added, match in done)
    print_csv(("id", "added", "match", "distance"), lines)

"""`bitnear pairs`, `clusters` and `diverse`."""

from typing import Annotated, cast

import bitnear
from bitnear.options import (
    ClusterOptions,
    DiverseOptions,
    Filter,
    MaxDistance,
    Method,
    OtherFilter,
    PairOptions,
    ReadOptions,
)
from bitnear_server.cli.flags import option
from bitnear_server.cli.inputs import FileOrCollection, Location, open_collections
from bitnear_server.cli.output import print_csv, progress_bar


def pairs(
    rows: FileOrCollection,
    max_distance: MaxDistance,
    options: PairOptions,
    filter: Filter,
    other_filter: OtherFilter,
    location: Location,
    reading: ReadOptions,
    other: Annotated[str | None, option("The rows that go on the right.", metavar="FILE|COLLECTION")] = None,
    fields: Annotated[str | None, option("Append this column.", metavar="similarity")] = None,
) -> None:
    """Print each pair of rows within a threshold, as CSV.

    With -k or --other, each row is instead a query on the left, with its hits on the right, nearest first.
    """
    if fields not in (None, "similarity"):
        raise bitnear.InvalidInput(f"--fields of pairs can only be similarity, not {fields!r}")
    with (
        open_collections([rows] if other is None else [rows, other], location, reading) as [left, *others],
        progress_bar("Pairing", printing=True) as options["progress"],
    ):
        right = others[0] if others else None
        found = left.pairs(max_distance, other=right, filter=filter, other_filter=other_filter, **options)
        if fields:
            print_csv((*bitnear.Pair._fields, fields), ((*pair, pair.similarity) for pair in found))
        else:
            print_csv(bitnear.Pair._fields, found)


def clusters(
    rows: FileOrCollection,
    method: Annotated[str, option("Compact clusters, or chains of near-duplicates.", metavar="butina|components")],
    max_distance: MaxDistance,
    options: ClusterOptions,
    filter: Filter,
    location: Location,
    reading: ReadOptions,
) -> None:
    """Print each row's cluster and its centre, as CSV."""
    with open_collections([rows], location, reading) as [collection], progress_bar("Clustering") as options["progress"]:
        members = collection.clusters(cast(Method, method), max_distance, filter=filter, **options)
    print_csv(bitnear.Member._fields, members)


def diverse(
    rows: FileOrCollection,
    *,
    n: Annotated[int | None, option("How many picks at most, those of --first included.", "-n", "--n")] = None,
    options: DiverseOptions,
    filter: Filter,
    location: Location,
    reading: ReadOptions,
    first: Annotated[list[str] | None, option("A row to begin with; may be repeated.", metavar="ID")] = None,
) -> None:
    """Print rows that lie far apart, as CSV."""
    with open_collections([rows], location, reading) as [collection], progress_bar("Picking") as options["progress"]:
        picks = collection.diverse(n, first=first, filter=filter, **options)
    print_csv(bitnear.Pick._fields, picks)

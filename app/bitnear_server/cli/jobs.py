"""`bitnear pairs`, `clusters` and `diverse`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import bitnear
from bitnear_server.cli import options
from bitnear_server.cli.options import option, parse_json, parse_numbers
from bitnear_server.cli.output import print_csv, progress_bar
from bitnear_server.cli.places import ApiKey, Data, Url
from bitnear_server.cli.sources import Source, open_sources

if TYPE_CHECKING:
    from bitnear import Collection

MaxPairs = Annotated[int | None, option("Refuse a job with more pairs than this.", "MAX_PAIRS")]

_READING = ("format", "id_column", "vector_column", "vector_form", "fingerprint", "skip_invalid")


def pairs(
    context: typer.Context,
    rows: Source,
    max_distance: options.MaxDistance = None,
    min_similarity: options.MinSimilarity = None,
    k: options.K = None,
    other: Annotated[str | None, option("The rows that go on the right.", metavar="FILE|COLLECTION")] = None,
    measure: options.Measure = None,
    beta: options.Beta = None,
    weights: options.Weights = None,
    filter: options.Filter = None,
    other_filter: Annotated[str | None, option("The same for --other.", metavar="JSON")] = None,
    strategy: options.Strategy = "auto",
    threads: options.Threads = None,
    max_pairs: MaxPairs = None,
    data: Data = None,
    url: Url = None,
    api_key: ApiKey = None,
    format: options.Format = None,
    bits: options.Bits = None,
    bit_order: options.BitOrder = None,
    id_column: options.IdColumn = None,
    vector_column: options.VectorColumn = None,
    vector_form: options.VectorForm = None,
    fingerprint: options.Fingerprint = None,
    skip_invalid: options.SkipInvalid = False,
) -> None:
    """Print each pair of rows within a threshold, as CSV.

    With -k or --other, each row is instead a query on the left, with its hits on the right, nearest first.
    """
    with _job(context) as (collection, settings), progress_bar("Pairing", printing=True) as progress:
        print_csv(bitnear.Pair._fields, collection.pairs(**settings, progress=progress))


def clusters(
    context: typer.Context,
    rows: Source,
    method: Annotated[str, option("Compact clusters, or chains of near-duplicates.", metavar="butina|components")],
    max_distance: options.MaxDistance = None,
    min_similarity: options.MinSimilarity = None,
    measure: options.Measure = None,
    beta: options.Beta = None,
    weights: options.Weights = None,
    filter: options.Filter = None,
    strategy: options.Strategy = "auto",
    threads: options.Threads = None,
    max_pairs: MaxPairs = None,
    data: Data = None,
    url: Url = None,
    api_key: ApiKey = None,
    format: options.Format = None,
    bits: options.Bits = None,
    bit_order: options.BitOrder = None,
    id_column: options.IdColumn = None,
    vector_column: options.VectorColumn = None,
    vector_form: options.VectorForm = None,
    fingerprint: options.Fingerprint = None,
    skip_invalid: options.SkipInvalid = False,
) -> None:
    """Print each row's cluster and its centre, as CSV."""
    with _job(context) as (collection, settings), progress_bar("Clustering") as progress:
        members = collection.clusters(**settings, progress=progress)
    print_csv(bitnear.Member._fields, members)


def diverse(
    context: typer.Context,
    rows: Source,
    n: Annotated[int, option("How many picks, those of --first included.", None, "-n", "--n")],
    first: Annotated[list[str] | None, option("A row to begin with; may be repeated.", metavar="ID")] = None,
    seed: Annotated[int, option("Chooses the first pick, if --first does not.")] = 0,
    measure: options.Measure = None,
    beta: options.Beta = None,
    weights: options.Weights = None,
    filter: options.Filter = None,
    strategy: options.Strategy = "auto",
    data: Data = None,
    url: Url = None,
    api_key: ApiKey = None,
    format: options.Format = None,
    bits: options.Bits = None,
    bit_order: options.BitOrder = None,
    id_column: options.IdColumn = None,
    vector_column: options.VectorColumn = None,
    vector_form: options.VectorForm = None,
    fingerprint: options.Fingerprint = None,
    skip_invalid: options.SkipInvalid = False,
) -> None:
    """Print rows that lie far apart, as CSV."""
    with _job(context) as (collection, settings), progress_bar("Picking") as progress:
        picks = collection.diverse(**settings, progress=progress)
    print_csv(bitnear.Pick._fields, picks)


@contextmanager
def _job(context: typer.Context) -> Iterator[tuple["Collection", dict[str, Any]]]:
    """The collection that a command names, and those of its options that are the job's own."""
    from bitnear.formats import Header, ReadOptions

    settings = dict(context.params)
    data, url, api_key = map(settings.pop, ("data", "url", "api_key"))
    reading = ReadOptions(**{name: settings.pop(name) for name in _READING})
    expected = Header(settings.pop("bits"), settings.pop("bit_order"))
    settings["weights"] = parse_numbers("weights", settings["weights"])
    settings |= {name: parse_json(name, settings[name]) for name in settings.keys() & {"filter", "other_filter"}}
    names = {side: name for side in ("rows", "other") if (name := settings.pop(side, None)) is not None}
    with open_sources(list(names.values()), data and Path(data), url, api_key, reading, expected) as opened:
        settings |= zip(names, opened, strict=True)
        yield settings.pop("rows"), settings

"""`bitnear measures`, `properties`, `entropy` and `histogram`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import bitnear
from bitnear import InvalidInput
from bitnear_server.cli import options
from bitnear_server.cli.options import option, parse_numbers
from bitnear_server.cli.output import print_csv, progress_bar, say
from bitnear_server.cli.places import ApiKey, Data, Url
from bitnear_server.cli.sources import Source, open_sources
from bitnear_server.cli.studying import Betas, Measures, Plot, Seed, draw, given, parse_names

if TYPE_CHECKING:
    from bitnear import Properties

Stored = Annotated[str | None, typer.Argument(metavar="[FILE|COLLECTION]", help="The vectors, unless --bits is given.")]
Space = Annotated[int | None, option("Take all the vectors of this length.")]
Bins = Annotated[int, option("Equal steps up to the greatest distance.")]
Pairs = Annotated[int, option("How many pairs of stored vectors to compare.")]

_PROPERTIES = ("measure", "beta", "identity", "triangle_inequality", "partial_metric", "metric", "tii", "strategy")


def measures(
    beta: options.Beta = None,
    weights: options.Weights = None,
    bits: Annotated[int | None, option("For TII: the length of a vector.")] = None,
    max_ones: Annotated[int | None, option("For TII: the most bits that a vector has set.")] = None,
    max_overlap: Annotated[int | None, option("For TII: the most that two share; by default, --max-ones.")] = None,
) -> None:
    """Print every measure's properties and formula, as CSV."""
    settings = given(beta=beta, bits=bits, max_ones=max_ones, max_overlap=max_overlap)
    own_weights = {"tversky": parse_numbers("weights", weights)}
    _print_table([bitnear.properties(name, weights=own_weights.get(name), **settings) for name in bitnear.MEASURES])


def properties(
    source: Source,
    measure: options.Measure = None,
    beta: options.Beta = None,
    weights: options.Weights = None,
    data: Data = None,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Print one measure's properties, with TII for these vectors, as CSV."""
    with open_sources([source], data, url, api_key) as [collection]:
        _print_table([collection.properties(measure, beta, parse_numbers("weights", weights))])


def entropy(
    source: Stored = None,
    bits: Space = None,
    measures: Measures = None,
    betas: Betas = None,
    weights: options.Weights = None,
    bins: Bins = 100,
    pairs: Pairs = 100_000,
    seed: Seed = 0,
    plot: Plot = None,
    data: Data = None,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Print the entropy of each measure's distances at each beta, in nats, as CSV."""
    sweep = given(
        measures=parse_names(measures), betas=parse_numbers("betas", betas), weights=parse_numbers("weights", weights)
    )
    with _population(source, bits, data, url, api_key) as vectors, progress_bar("Measuring") as progress:
        found = vectors.entropy_curves(
            **sweep, **given(bits=bits), bins=bins, pairs=pairs, seed=seed, progress=progress
        )
    points = (
        (curve.measure, *point) for curve in found.curves for point in zip(curve.betas, curve.entropies, strict=True)
    )
    print_csv(("measure", "beta", "entropy"), points)
    draw(plot, found)


def histogram(
    source: Stored = None,
    bits: Space = None,
    measure: options.Measure = None,
    beta: options.Beta = None,
    weights: options.Weights = None,
    bins: Bins = 100,
    pairs: Pairs = 100_000,
    seed: Seed = 0,
    plot: Plot = None,
    data: Data = None,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Print the share of the pairs in each bin of distance, as CSV."""
    setting = given(bits=bits, measure=measure, beta=beta, weights=parse_numbers("weights", weights))
    with _population(source, bits, data, url, api_key) as vectors:
        found = vectors.entropy(**setting, bins=bins, pairs=pairs, seed=seed)
    print_csv(("from", "share"), ((round(i * found.bin_width, 12), share) for i, share in enumerate(found.histogram)))
    say(f"entropy: {found.entropy:.6f} nats")
    draw(plot, found)


@contextmanager
def _population(
    source: str | None, bits: int | None, data: Path | None, url: str | None, api_key: str | None
) -> Iterator[Any]:
    """Whatever has `entropy` and `entropy_curves` for these vectors: a collection, or the library itself."""
    if (source is None) == (bits is None):
        raise InvalidInput("give either a file or collection, or --bits for all the vectors of that length")
    if source is None:
        yield bitnear
    else:
        with open_sources([source], data, url, api_key) as [collection]:
            yield collection


def _print_table(table: Iterable["Properties"]) -> None:
    rows = (
        (*(getattr(row, name) for name in _PROPERTIES), row.published and row.published.metric, row.formula, row.reason)
        for row in table
    )
    print_csv((*_PROPERTIES, "published_metric", "formula", "reason"), rows)

"""`bitnear measures`, `properties`, `entropy` and `histogram`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

import bitnear
from bitnear import InvalidInput
from bitnear.options import Beta, CurveOptions, EntropyOptions, MeasureOptions, ReadOptions, TiiOptions, Weights
from bitnear_server.cli.flags import option
from bitnear_server.cli.inputs import FileOrCollection, Location, open_collections
from bitnear_server.cli.output import Plot, draw, print_csv, progress_bar, say

if TYPE_CHECKING:
    from bitnear import AnyCollection, Properties

VectorsArgument = Annotated[str | None, typer.Argument(metavar="[FILE|COLLECTION]", help="The vectors to compare.")]
SpaceBits = Annotated[
    int | None, option("Alone, all the vectors of this length; with a file, the length of its vectors.")
]

_PROPERTIES = ("measure", "beta", "identity", "triangle_inequality", "partial_metric", "metric", "tii", "strategy")


def measures(beta: Beta, weights: Weights, limits: TiiOptions) -> None:
    """Print every measure's properties and formula, as CSV."""
    _print_table(
        [bitnear.properties(name, beta, weights if name == "tversky" else None, **limits) for name in bitnear.MEASURES]
    )


def properties(source: FileOrCollection, options: MeasureOptions, location: Location, reading: ReadOptions) -> None:
    """Print one measure's properties, with TII for these vectors, as CSV."""
    with open_collections([source], location, reading) as [collection]:
        _print_table([collection.properties(**options)])


def entropy(
    source: VectorsArgument = None,
    *,
    bits: SpaceBits = None,
    options: CurveOptions,
    plot: Plot = None,
    location: Location,
    reading: ReadOptions,
) -> None:
    """Print the entropy of each measure's distances at each beta, in nats, as CSV."""
    with _stored(source, bits, location, reading) as stored, progress_bar("Measuring") as options["progress"]:
        found = stored.entropy_curves(**options) if stored else bitnear.entropy_curves(bits=bits, **options)
    points = (
        (curve.measure, *point) for curve in found.curves for point in zip(curve.betas, curve.entropies, strict=True)
    )
    print_csv(("measure", "beta", "entropy"), points)
    draw(plot, found)


def histogram(
    source: VectorsArgument = None,
    *,
    bits: SpaceBits = None,
    options: EntropyOptions,
    plot: Plot = None,
    location: Location,
    reading: ReadOptions,
) -> None:
    """Print the share of the pairs in each bin of distance, as CSV."""
    with _stored(source, bits, location, reading) as stored:
        found = stored.entropy(**options) if stored else bitnear.entropy(bits=bits, **options)
    print_csv(("from", "share"), ((round(i * found.bin_width, 12), share) for i, share in enumerate(found.histogram)))
    say(f"entropy: {found.entropy:.6f} nats")
    draw(plot, found)


@contextmanager
def _stored(
    source: str | None, bits: int | None, location: Location, reading: ReadOptions
) -> Iterator[AnyCollection | None]:
    """The vectors to compare, or None for the whole space."""
    from bitnear_server.cli.libraries import is_file

    if (source is None) == (bits is None) and not (source and is_file(source)):
        raise InvalidInput("give either a file or collection, or --bits for all the vectors of that length")
    with open_collections([source], location, reading | {"bits": bits}) if source else nullcontext([None]) as [stored]:
        yield stored


def _print_table(table: Iterable[Properties]) -> None:
    rows = (
        (*(getattr(row, name) for name in _PROPERTIES), row.published and row.published.metric, row.formula, row.reason)
        for row in table
    )
    print_csv((*_PROPERTIES, "published_metric", "formula", "reason"), rows)

"""`bitnear classify`, `evaluate`, `features`, `bayes-error` and `figures`."""

import json
from dataclasses import asdict, astuple, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

import bitnear
from bitnear import InvalidInput
from bitnear.options import ClassifyOptions, EvaluateOptions, FeatureOptions, Filter, ReadOptions
from bitnear_server.cli.flags import QueryReading, option, parse_names, parse_numbers, queries_option
from bitnear_server.cli.inputs import FileOrCollection, Location, input_path, open_collections
from bitnear_server.cli.output import Plot, draw, print_csv, progress_bar, say

LabelField = Annotated[str, option("The metadata field, or column, that holds the class.", "--label", metavar="NAME")]


def classify(
    source: FileOrCollection,
    queries: Annotated[Path, queries_option("The vectors to label.")],
    *,
    label: LabelField = "label",
    options: ClassifyOptions,
    filter: Filter,
    location: Location,
    reading: ReadOptions,
    query_reading: QueryReading,
) -> None:
    """Print the label that wins the vote of each query's nearest rows, as CSV."""
    from bitnear_server.cli.libraries import header_of, read_queries

    with open_collections([source], location, reading) as [collection]:
        asked = read_queries(input_path(queries), query_reading, reading, header_of(collection))
        with progress_bar("Voting") as options["progress"]:
            found = collection.classify(asked.unpacked(), label, filter=filter, **options)
    rows = ((asked.id(row), ballot.label, ballot.votes[0].count) for row, ballot in enumerate(found.results))
    print_csv(("query_id", "label", "votes"), rows)


def evaluate(
    source: FileOrCollection,
    *,
    label: LabelField = "label",
    queries: Annotated[Path | None, queries_option("Labelled test vectors; by default, leave-one-out.")] = None,
    options: EvaluateOptions,
    filter: Filter,
    plot: Plot = None,
    location: Location,
    reading: ReadOptions,
    query_reading: QueryReading,
) -> None:
    """Print the k-NN accuracy of each measure at each beta, as CSV, and name the best."""
    from bitnear_server.cli.libraries import header_of, read_queries

    with open_collections([source], location, reading) as [collection]:
        vectors = labels = None
        if queries:
            tests = read_queries(
                input_path(queries), query_reading, reading, header_of(collection), lambda fields: fields.get(label)
            )
            if None in tests.labels:
                raise InvalidInput(f"{queries}: the test vector {tests.id(tests.labels.index(None))} has no {label!r}")
            vectors, labels = tests.unpacked(), tests.labels
        with progress_bar("Evaluating") as options["progress"]:
            found = collection.evaluate(label, vectors, labels, filter=filter, **options)
    best = found.best
    print_csv([field.name for field in fields(best)], map(astuple, found))
    say(f"best: {best.measure} at beta {best.beta:g}, {best.accuracy:.2%} ({best.low:.2%} to {best.high:.2%})")
    draw(plot, found)


def features(
    source: FileOrCollection,
    *,
    label: LabelField = "label",
    classes: Annotated[str | None, option("Two labels, or one to set against the rest.", metavar="A[,B]")] = None,
    options: FeatureOptions,
    filter: Filter,
    location: Location,
    reading: ReadOptions,
) -> None:
    """Print the bits from best to worst at telling two classes apart, as CSV, and choose a set of them."""
    wanted = None if classes is None else [_label(name) for name in parse_names(classes)]
    with open_collections([source], location, reading) as [collection], progress_bar("Counting") as options["progress"]:
        found = collection.features(label, wanted, filter=filter, **options)
    roles = dict.fromkeys(found.add_nothing, "adds nothing") | dict.fromkeys(found.chosen.bits, "chosen")
    print_csv(
        ("bit", "p_a", "p_b", "bayes_error", "role"), ((*astuple(bit), roles.get(bit.bit)) for bit in found.ranked)
    )
    say(f"classes: {found.class_a} against {'the rest' if found.class_b is None else found.class_b}")
    for name, subset in (("chosen", found.chosen), ("best single", found.best_single)):
        say(f"{name} bits {subset.bits}: Bayes error {subset.bayes_error:.4g}, held out {subset.held_out_error:.4g}")


def bayes_error(
    features: Annotated[
        list[str], typer.Argument(metavar="P_A,P_B...", help="Each feature's probability of a 1 in class A and in B.")
    ],
    prior: Annotated[float, option("The probability of class A.")] = 0.5,
    candidate: Annotated[
        list[str] | None, option("A feature to try adding; may be repeated.", metavar="P_A,P_B")
    ] = None,
    plot: Plot = None,
) -> None:
    """Print the Bayes error of independent binary features, and whether each candidate lowers it, as JSON."""
    candidates = [parse_numbers("a candidate", text) for text in candidate or ()]
    found = bitnear.bayes_error([parse_numbers("a feature", text) for text in features], prior, candidates)
    print(json.dumps(asdict(found), indent=2))
    draw(plot, found, candidates)


def figures(folder: Annotated[Path, typer.Argument(help="Where to put them.")]) -> None:
    """Draw the figures of the two papers as SVG, with accuracy measured on the demo's digits."""
    from bitnear_server.demo import load_demo, require_demo

    require_demo()
    folder.mkdir(parents=True, exist_ok=True)
    nine, betas = bitnear.MEASURES[:9], [step / 20 for step in range(21)]
    draw(folder / "entropy.svg", bitnear.entropy_curves(bits=10, measures=nine, betas=betas))
    draw(folder / "histogram.svg", bitnear.entropy(bits=10, measure="correlation", beta=0.5))
    draw(folder / "region.svg", bitnear.bayes_error([(0.8, 0.2)]), [(0.8, 0.2), (0.6, 0.1)])
    with TemporaryDirectory() as scratch, bitnear.Database(scratch) as db:
        load_demo(db)
        digits = db["digits"]
        draw(folder / "accuracy.svg", digits.evaluate("label", measures=nine, betas=betas, sample=len(digits)))


def _label(text: str) -> Any:
    """A number, true or false is that; anything else, or anything in double quotes, is a string."""
    try:
        return json.loads(text)
    except ValueError:
        return text

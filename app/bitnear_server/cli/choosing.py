"""`bitnear classify`, `evaluate`, `features`, `bayes-error` and `figures`."""

import json
from dataclasses import asdict, astuple, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

import bitnear
from bitnear import InvalidInput
from bitnear_server.cli import options
from bitnear_server.cli.files import input_path
from bitnear_server.cli.options import option, parse_json, parse_numbers
from bitnear_server.cli.output import print_csv, progress_bar, report, say
from bitnear_server.cli.places import ApiKey, Data, Url
from bitnear_server.cli.sources import Source, open_sources
from bitnear_server.cli.studying import Betas, Measures, Plot, Seed, draw, parse_names

if TYPE_CHECKING:
    from bitnear import Collection

Field = Annotated[str, option("The metadata field, or column, that holds the class.", None, "--label", metavar="NAME")]
Voters = Annotated[int, option("How many neighbours vote.", None, "-k", "--k")]


def classify(
    source: Source,
    queries: Annotated[Path, option("The vectors to label.", None, "--queries", "-q", metavar="FILE")],
    label: Field = "label",
    k: Voters = 1,
    measure: options.Measure = None,
    beta: options.Beta = None,
    weights: options.Weights = None,
    filter: options.Filter = None,
    threads: options.Threads = None,
    data: Data = None,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Print the label that wins the vote of each query's nearest rows, as CSV."""
    with open_sources([source], data, url, api_key) as [collection]:
        asked = _read_queries(queries, collection, label)
        with progress_bar("Voting") as progress:
            found = collection.classify(
                asked.vectors,
                label,
                k=k,
                measure=measure,
                beta=beta,
                weights=parse_numbers("weights", weights),
                filter=parse_json("filter", filter),
                threads=threads,
                progress=progress,
            )
    rows = ((id, ballot.label, ballot.votes[0].count) for id, ballot in zip(asked.ids, found.results, strict=True))
    print_csv(("query_id", "label", "votes"), rows)


def evaluate(
    source: Source,
    label: Field = "label",
    queries: Annotated[
        Path | None,
        option("Labelled test vectors; by default, leave-one-out.", None, "--queries", "-q", metavar="FILE"),
    ] = None,
    measures: Measures = None,
    betas: Betas = None,
    weights: options.Weights = None,
    k: Voters = 1,
    filter: options.Filter = None,
    sample: Annotated[int, option("How many rows to leave out, one at a time.")] = 1000,
    seed: Seed = 0,
    threads: options.Threads = None,
    plot: Plot = None,
    data: Data = None,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Print the k-NN accuracy of each measure at each beta, as CSV, and name the best."""
    with open_sources([source], data, url, api_key) as [collection]:
        tests = queries and _read_queries(queries, collection, label)
        if tests and None in tests.labels:
            raise InvalidInput(f"{queries}: the test vector {tests.ids[tests.labels.index(None)]} has no {label!r}")
        with progress_bar("Evaluating") as progress:
            found = collection.evaluate(
                label,
                tests.vectors if tests else None,
                tests.labels if tests else None,
                measures=parse_names(measures),
                betas=parse_numbers("betas", betas),
                weights=parse_numbers("weights", weights),
                k=k,
                filter=parse_json("filter", filter),
                sample=sample,
                seed=seed,
                threads=threads,
                progress=progress,
            )
    best = found.best
    print_csv([field.name for field in fields(best)], map(astuple, found))
    say(f"best: {best.measure} at beta {best.beta:g}, {best.accuracy:.2%} ({best.low:.2%} to {best.high:.2%})")
    draw(plot, found)


def features(
    source: Source,
    label: Field = "label",
    classes: Annotated[str | None, option("Two labels, or one to set against the rest.", metavar="A[,B]")] = None,
    n: Annotated[int, option("The most bits to choose.", None, "-n", "--n")] = 10,
    smoothing: Annotated[float, option("Added to each count of ones and of zeros.")] = 1.0,
    holdout: Annotated[float, option("The share of each class that is kept for testing.")] = 0.25,
    filter: options.Filter = None,
    seed: Seed = 0,
    data: Data = None,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Print the bits from best to worst at telling two classes apart, as CSV, and choose a set of them."""
    names = parse_names(classes)
    with open_sources([source], data, url, api_key) as [collection], progress_bar("Counting") as progress:
        found = collection.features(
            label,
            names and [_label(name) for name in names],
            n=n,
            smoothing=smoothing,
            holdout=holdout,
            filter=parse_json("filter", filter),
            seed=seed,
            progress=progress,
        )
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
    candidates = [parse_numbers("a candidate", text) or [] for text in candidate or ()]
    found = bitnear.bayes_error([parse_numbers("a feature", text) or [] for text in features], prior, candidates)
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


class _Queries(NamedTuple):
    """Vectors in a form that either bit order reads alike. One without an id goes by its row number."""

    vectors: list[dict[str, str]]
    ids: list[str | int]
    labels: list[Any]


def _read_queries(path: Path, collection: "Collection", label: str) -> _Queries:
    from bitnear.formats import Header, ReadOptions, encode_hex, read_file

    info, queries = collection.info(), _Queries([], [], [])
    with read_file(input_path(path), ReadOptions(), Header(info.bits, info.bit_order, info.fingerprint)) as reader:
        for batch in reader:
            blanks = [None] * len(batch.vectors)
            for vector, id, metadata in zip(batch.vectors, batch.ids or blanks, batch.metadata or blanks, strict=True):
                queries.vectors.append({"fps": encode_hex(vector.tobytes(), "little")})
                queries.ids.append(reader.row_number(len(queries.ids)) if id is None else id)
                queries.labels.append((metadata or {}).get(label))
    if reader.computed and not info.fingerprint:
        raise InvalidInput(f"{path} holds molecules, but the rows record no fingerprint: give the queries as vectors")
    report(reader.notes, reader.skipped)
    return queries


def _label(text: str) -> Any:
    """A number, true or false is that; anything else, or anything in double quotes, is a string."""
    try:
        return json.loads(text)
    except ValueError:
        return text

"""The commands that study measures and bits."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import bitnear as library
import naive
from serving import running

RANDOM = np.random.default_rng(0)
CLASSES = RANDOM.integers(0, 3, 90)
LABELS = np.array(["cat", "dog", "eel"])[CLASSES]
VECTORS = RANDOM.random((90, 16)) < RANDOM.random((3, 16))[CLASSES]


def table(result):
    return list(csv.DictReader(result.out.splitlines()))


@pytest.fixture
def index(bitnear):
    """The rows of train.csv; test.csv has the rest."""
    lines = [f"r{row},{np.packbits(VECTORS[row]).tobytes().hex()},{LABELS[row]},{CLASSES[row]}\n" for row in range(90)]
    Path("train.csv").write_text("".join(["id,vector,kind,label\n", *lines[:70]]))
    Path("test.csv").write_text("".join(["id,vector,kind,label\n", *lines[70:]]))
    return library.Index(VECTORS[:70])


def test_measures_and_properties(bitnear, index):
    rows = {row["measure"]: row for row in table(bitnear("measures --beta 0.5 --bits 10 --max-ones 2 --weights 0,1"))}
    assert list(rows) == naive.MEASURES
    assert [rows["rogers_tanimoto"][name] for name in ("metric", "published_metric")] == ["true", "β = 1"]
    assert (rows["kulzinsky"]["tii"], rows["tversky"]["identity"]) == ("true", "false")
    [row] = table(bitnear("properties train.csv --measure russell_rao"))
    assert (row["tii"], row["strategy"]) == ("false", "pivot")


def test_entropy_and_histogram(bitnear, index):
    [row] = table(bitnear("entropy --bits 10 --measures sokal_michener --betas 0.5 --plot curves.svg"))
    assert float(row["entropy"]) == pytest.approx(2.379590)
    assert "10-bit vectors" in Path("curves.svg").read_text()
    assert bitnear("histogram --bits 2 --measure hamming --bins 2").out == "from,share\n0,0.25\n1,0.5\n2,0.25\n"
    rows = table(bitnear("histogram train.csv --measure dice --plot bars.PNG"))
    assert [float(row["share"]) for row in rows] == library.entropy(index, measure="dice").histogram
    assert Path("bars.PNG").read_bytes().startswith(b"\x89PNG")


def test_classify_and_evaluate_on_a_file_a_folder_and_a_server(bitnear, index):
    votes = library.classify(index, LABELS[:70], VECTORS[70:], k=3).labels
    scores = library.evaluate(index, LABELS[:70], VECTORS[70:], LABELS[70:], betas=[0.5])

    def check(source):
        rows = table(bitnear(f"classify {source} -q test.csv --label kind -k 3"))
        assert [(row["query_id"], row["label"]) for row in rows] == [(f"r{70 + i}", votes[i]) for i in range(20)]
        result = bitnear(f"evaluate {source} -q test.csv --label kind --betas 0.5")
        assert [int(row["correct"]) for row in table(result)] == [score.correct for score in scores]
        assert f"best: {scores.best.measure} " in result.err

    check("train.csv")
    bitnear("import pets train.csv --data data")
    check("pets --data data")
    with running(Path("data")) as http:
        check(f"pets --url {http.url}")


@pytest.mark.parametrize("options", ["--classes 0,2", "--label kind --classes cat,eel"])
def test_features(bitnear, index, options):
    found = library.features(index, CLASSES[:70], [0, 2], n=2)
    result = bitnear(f"features train.csv {options} -n 2")
    assert [int(row["bit"]) for row in table(result)] == [each.bit for each in found.ranked]
    assert {int(row["bit"]) for row in table(result) if row["role"] == "chosen"} == set(found.chosen.bits)
    assert f"chosen bits {found.chosen.bits}" in result.err
    assert "classes: cat against the rest" in bitnear("features train.csv --label kind --classes cat").err


def test_molecules_are_not_compared_with_vectors_of_an_unknown_kind(bitnear):
    Path("plain.csv").write_text(f"id,vector,label\na,{'f0' * 256},1\n")
    Path("new.smi").write_text("CCO ethanol\n")
    assert "record no fingerprint" in bitnear("classify plain.csv -q new.smi", status=1).err


def test_bayes_error(bitnear):
    found = json.loads(bitnear("bayes-error 0.8,0.4 --prior 0.6 --candidate 0.8,0.4 --plot region.pdf").out)
    assert (found["upper"], found["n_star"]) == pytest.approx((0.28, 0))
    assert found["candidates"] == [{"helps": False, "gain": 0}]
    assert Path("region.pdf").read_bytes().startswith(b"%PDF")


def test_figures_draws_those_of_the_docs(bitnear):
    bitnear("figures drawn")
    shown = Path(__file__).parents[2] / "docs" / "figures"
    assert {path.name for path in Path("drawn").iterdir()} == {path.name for path in shown.iterdir()}
    assert "1,797 rows" in Path("drawn/accuracy.svg").read_text()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("entropy", "or --bits"),
        ("entropy --bits 8 --plot curves.gif", "--plot must end in"),
        ("evaluate train.csv --label colour", "label is 'colour'"),
        ("evaluate train.csv --label colour -q test.csv", "r70 has no 'colour'"),
        ("features train.csv --label kind --classes fox", '"cat"'),
        ("bayes-error 0.5,1.5", "features[0][1]"),
    ],
)
def test_bad_input_names_its_cause(bitnear, index, line, words):
    result = bitnear(line, status=1)
    assert words in result.err
    assert not result.out

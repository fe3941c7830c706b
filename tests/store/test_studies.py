"""A collection's studies give what the library gives for an index of its labelled rows."""

import numpy as np
import pytest

import bitnear
from bitnear import Database, Index, InvalidInput, LimitExceeded, Limits

RANDOM = np.random.default_rng(0)
CLASSES = RANDOM.integers(0, 4, 200)
VECTORS = RANDOM.random((200, 21)) < RANDOM.random((4, 21))[CLASSES]
LABELS = [["cat", -1, 1, True][number] for number in CLASSES]
UNLABELLED = [{}, {"kind": None}, {"kind": [1]}, {"kind": {"a": 1}}]
QUERIES = RANDOM.random((9, 21)) < 0.5


@pytest.fixture(scope="module")
def pets(tmp_path_factory):
    """The 200 rows, among unlabelled and deleted copies of the queries, in several writes."""
    with Database(tmp_path_factory.mktemp("pets"), limits=Limits(max_hits=1000)) as db:
        pets = db.create("pets", 21, "sokal_michener", 0.25, "little")
        for start in range(0, 200, 50):
            rows = range(start, start + 50)
            pets.upsert(VECTORS[rows], rows, [{"kind": LABELS[row], "early": row < 120} for row in rows])
            pets.upsert(QUERIES[:4], [f"stray {start + row}" for row in range(4)], UNLABELLED)
            pets.delete(pets.upsert(QUERIES, metadata=[{"kind": "gone"}] * 9))
        yield pets


def test_classify_lets_only_labelled_rows_vote(pets):
    found = pets.classify(QUERIES, "kind", k=5)
    expected = bitnear.classify(Index(VECTORS), LABELS, QUERIES, k=5, measure="sokal_michener", beta=0.25)
    assert [repr(label) for label in found.labels] == [repr(label) for label in expected.labels]
    for ballot, twin in zip(found.results, expected.results, strict=True):
        assert ballot.votes == twin.votes
        assert [(each.id, each.distance) for each in ballot.neighbours] == [
            (str(each.id), each.distance) for each in twin.neighbours
        ]


def test_evaluate(pets):
    assert pets.evaluate("kind", k=3, sample=50) == bitnear.evaluate(Index(VECTORS), LABELS, k=3, sample=50)
    found = pets.evaluate("kind", VECTORS[120:], LABELS[120:], filter={"early": True})
    assert found == bitnear.evaluate(Index(VECTORS[:120]), LABELS[:120], VECTORS[120:], LABELS[120:])


@pytest.mark.parametrize("classes", [[True, 1], ["cat"]])
def test_features(pets, classes):
    assert pets.features("kind", classes, n=3) == bitnear.features(Index(VECTORS), LABELS, classes, n=3)


def test_entropy_covers_every_live_row(pets):
    index = Index(np.concatenate([VECTORS, *[QUERIES[:4]] * 4]))
    assert pets.entropy() == bitnear.entropy(index, measure="sokal_michener", beta=0.25)
    assert pets.entropy_curves(measures=["yule"], betas=[0, 1]) == bitnear.entropy_curves(
        index, measures=["yule"], betas=[0, 1]
    )


def test_tii_follows_the_stored_vectors(tmp_path):
    with Database(tmp_path) as db:
        rows = db.create("rows", 8, "russell_rao")
        rows.upsert(["f0", "03"])
        found = rows.properties()
        assert (found.tii, found.bits, found.max_ones, found.max_overlap) == (True, 8, 4, 4)
        assert found.reason == rows.search("01").plan.reason
        rows.upsert(["f8"], ["five"])
        assert rows.properties().tii is False
        assert rows.properties("jaccard").metric


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda pets: pets.classify(QUERIES, "colour"), InvalidInput, "label is 'colour', but no row has"),
        (lambda pets: pets.evaluate("colour"), InvalidInput, "label is 'colour'"),
        (lambda pets: pets.features("$or"), InvalidInput, "name of a metadata field"),
        (lambda pets: pets.evaluate("kind", filter={"early": 3}), InvalidInput, "no row that passes the filter"),
        (lambda pets: pets.evaluate("kind", filter={"kind": "cat"}), InvalidInput, 'only one class.*"cat"'),
        (lambda pets: pets.evaluate("kind", QUERIES), InvalidInput, "both vectors and labels"),
        (lambda pets: pets.classify(QUERIES, "kind", k=200), LimitExceeded, "1,000 hits"),
    ],
)
def test_bad_input_names_its_cause(pets, call, error, words):
    with pytest.raises(error, match=words):
        call(pets)

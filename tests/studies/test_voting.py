"""Votes and their accuracy against a brute-force k-NN."""

import numpy as np
import pytest
from scipy.stats import binomtest

import naive
from bitnear import Index, InvalidInput, LimitExceeded, Measure, classify, evaluate
from bitnear.studies.sweeps import same_order, sweep

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(0, 4, 160)
VECTORS = RANDOM.random((160, 11)) < RANDOM.random((4, 11))[LABELS]  # short, so that distances and votes often tie
VECTORS[:6], VECTORS[6:8], VECTORS[-1] = False, True, False
ROWS, QUERIES = VECTORS[:120], VECTORS[120:]


def vote(query, k, without=None, **measure):
    labels = [LABELS[row] for row in naive.nearest(ROWS, query, **measure)[0] if row != without][:k]
    return max(labels, key=labels.count)


def setting(score):
    return {"measure": score.measure, "beta": score.beta, "weights": (0.7, 0.2) if score.measure == "tversky" else None}


@pytest.fixture(scope="module")
def index():
    return Index(ROWS)


@pytest.mark.parametrize("k", [1, 4])
def test_accuracy_on_test_vectors(index, k):
    found = evaluate(index, LABELS[:120], QUERIES, LABELS[120:], betas=[0, 0.3, 1], k=k, weights=(0.7, 0.2))
    assert [(score.measure, score.beta) for score in found] == [(m, b) for m in naive.MEASURES for b in (0, 0.3, 1)]
    for score in found:
        correct = sum(
            vote(query, k, **setting(score)) == label for query, label in zip(QUERIES, LABELS[120:], strict=True)
        )
        assert (score.correct, score.total, score.accuracy) == (correct, 40, correct / 40)
        assert (score.low, score.high) == pytest.approx(tuple(binomtest(correct, 40).proportion_ci(method="wilson")))
    assert found.best.correct == max(score.correct for score in found)
    assert not found.leave_one_out


@pytest.mark.parametrize("k", [1, 3, 500])
def test_leave_one_out_leaves_out_the_row_itself_and_no_copy_of_it(index, k):
    found = evaluate(index, LABELS[:120], measures=["jaccard", "russell_rao", "yule"], betas=[0.5], k=k)
    assert found.leave_one_out
    for score in found:
        assert score.correct == sum(vote(ROWS[row], k, row, **setting(score)) == LABELS[row] for row in range(120))


def test_leave_one_out_samples_by_its_seed(index):
    first, again, other = (evaluate(index, LABELS[:120], sample=30, seed=seed) for seed in (1, 1, 2))
    assert first == again != other
    assert first[0].total == 30


def test_many_queries_are_scored_in_steps(index):
    steps = []
    many = evaluate(
        index,
        LABELS[:120],
        np.tile(QUERIES, (60, 1)),
        np.tile(LABELS[120:], 60),
        measures="dice",
        betas=[1],
        progress=lambda *step: steps.append(step),
    )
    assert (
        many.best.correct
        == 60 * evaluate(index, LABELS[:120], QUERIES, LABELS[120:], measures="dice", betas=[1]).best.correct
    )
    assert steps == [(0, 2), (1, 2)]


def test_measures_that_rank_alike_are_searched_once():
    orders = {same_order(measure, 784) for row in sweep({"betas": [0.5, 1], "weights": (2, 2)}) for measure in row}
    assert sorted((order.name, order.beta) for order in orders) == [
        ("correlation", 0.5), ("correlation", 1), ("cosine", 1), ("hamming", 1), ("jaccard", 1), ("kulzinsky", 1),
        ("rogers_tanimoto", 0.5), ("russell_rao", 1), ("sokal_michener", 0.5), ("yule", 1),
    ]  # fmt: skip
    assert same_order(Measure.parse("yule", 0.5), 65_536).beta == 0.5


@pytest.mark.parametrize("k", [1, 2, 6])
def test_classify_gives_the_votes_and_the_neighbours(index, k):
    found = classify(index, LABELS[:120], QUERIES, k=k, measure="correlation", beta=0.5)
    assert found.labels == [vote(query, k, measure="correlation", beta=0.5) for query in QUERIES]
    for query, ballot in zip(QUERIES, found.results, strict=True):
        rows, distances = naive.nearest(ROWS, query, k, measure="correlation", beta=0.5)
        assert [(voter.id, voter.label) for voter in ballot.neighbours] == [(row, LABELS[row]) for row in rows]
        assert [voter.distance for voter in ballot.neighbours] == pytest.approx(distances)
        assert {each.label: each.count for each in ballot.votes} == {
            label: list(LABELS[rows]).count(label) for label in LABELS[rows]
        }


def test_a_tied_vote_goes_to_the_nearest_and_labels_keep_their_type():
    index = Index(np.tri(5, 8, dtype=bool))
    ballot = classify(index, ["1", True, 1, 1.0, True], np.tri(5, 8, dtype=bool)[:1], k=5).results[0]
    assert [(each.label, each.count) for each in ballot.votes] == [(True, 2), (1, 2), ("1", 1)]
    assert ballot.label is True


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"labels": [1] * 120}, InvalidInput, "only one class.*label 1"),
        ({"labels": LABELS}, InvalidInput, "each of the 120 vectors"),
        ({"labels": [None] + [1] * 119}, InvalidInput, r"labels\[0\] is None"),
        ({"labels": np.full(120, np.nan)}, InvalidInput, r"labels\[0\] is nan"),
        ({"queries": QUERIES}, InvalidInput, "both queries and query_labels"),
        ({"queries": QUERIES, "query_labels": [1]}, InvalidInput, "query_labels must be one label for each of the 40"),
        ({"queries": QUERIES, "query_labels": LABELS[120:].astype(str)}, InvalidInput, 'such as "'),
        ({"k": 0}, InvalidInput, "k must be"),
        ({"sample": 0}, InvalidInput, "sample must be"),
        ({"seed": -1}, InvalidInput, "seed must be"),
        ({"queries": np.tile(QUERIES, (50, 1)), "query_labels": [1] * 2000, "k": 1000}, LimitExceeded, "is 50,000"),
    ],
)
def test_bad_input_names_its_cause(index, arguments, error, words):
    with pytest.raises(error, match=words):
        evaluate(index, **{"labels": LABELS[:120]} | arguments)

"""Choosing bits, on data whose true probabilities are known."""

import itertools
import math

import numpy as np
import pytest

from bitnear import Index, InvalidInput, features


def drawn(probabilities, counts, seed=0):
    labels = np.repeat(np.arange(len(counts)), counts)
    rows = np.random.default_rng(seed).random((len(labels), len(probabilities))) < np.array(probabilities).T[labels]
    return Index(rows), labels


def error_of(found, bits):
    odds = {each.bit: (each.p_a, each.p_b) for each in found.ranked}
    total = 0
    for pattern in itertools.product([0, 1], repeat=len(bits)):
        a, b = (
            math.prod(abs(1 - x - odds[bit][side]) for bit, x in zip(bits, pattern, strict=True)) for side in (0, 1)
        )
        total += min(found.prior * a, (1 - found.prior) * b)
    return total


def test_each_step_takes_the_bit_that_lowers_the_error_most():
    probabilities = np.random.default_rng(1).uniform(0.1, 0.9, (14, 2))
    probabilities[:3] = [(0, 0), (1, 1), (0.5, 0.5)]
    found = features(*drawn(probabilities, (4000, 6000)), n=4)
    assert (found.class_a, found.class_b, found.prior, found.trained_on, found.held_out) == (0, 1, 0.4, 7500, 2500)

    chosen = []
    for _ in range(4):
        chosen.append(min(set(range(14)) - set(chosen), key=lambda bit: error_of(found, [*chosen, bit])))
    error = error_of(found, chosen)
    assert (found.chosen.bits, found.chosen.bayes_error) == (chosen, pytest.approx(error))
    assert found.chosen.held_out_error == pytest.approx(error, abs=0.02)
    idle = [bit for bit in range(14) if bit not in chosen and error - error_of(found, [*chosen, bit]) < 1e-14]
    assert found.add_nothing == idle != []

    alone = [error_of(found, [each.bit]) for each in found.ranked]
    assert [each.bayes_error for each in found.ranked] == pytest.approx(alone) == sorted(alone)
    assert found.best_single.bits == [each.bit for each in found.ranked[:4]]
    for each in found.ranked:
        assert (each.p_a, each.p_b) == pytest.approx(tuple(probabilities[each.bit]), abs=0.03)


def test_the_chosen_two_are_not_the_two_best():
    found = features(*drawn([(0.8, 0.2), (0.8, 0.2), (0.6, 0.1)], (20_000, 20_000)), n=2)
    assert (sorted(found.best_single.bits), found.chosen.bits[1]) == ([0, 1], 2)
    assert (found.best_single.bayes_error, found.chosen.bayes_error) == pytest.approx((0.2, 0.18), abs=0.005)


def test_a_rare_class_is_found_although_no_single_bit_helps():
    index, labels = drawn([(0.5, 0.5, 0.5)] * 4 + [(0.2, 0.8, 0.2)] * 6, (4500, 1000, 4500))
    found = features(index, labels, [1], n=6)
    assert (found.class_a, found.class_b, found.prior) == (1, None, 0.1)
    assert [each.bayes_error for each in found.ranked] == [0.1] * 10
    assert sorted(found.chosen.bits) == [4, 5, 6, 7, 8, 9]
    assert found.chosen.held_out_error < 0.05


def test_the_held_out_error_shows_that_copies_are_not_independent():
    labels = np.arange(4000) % 2
    noisy = (np.random.default_rng(2).random(4000) < 0.2) ^ (labels == 1)
    found = features(Index(np.tile(noisy[:, None], 9)), labels, n=9)
    assert found.chosen.bayes_error < 0.03
    assert found.chosen.held_out_error == pytest.approx(0.2, abs=0.03)


def test_probabilities_are_smoothed_and_useless_bits_are_not_chosen():
    found = features(Index(np.array([[1, 0]] * 4 + [[0, 0]] * 4, bool)), list("aaaabbbb"), ["b", "a"], smoothing=0.5)
    assert [(each.bit, each.p_a, each.p_b) for each in found.ranked] == [(0, 0.125, 0.875), (1, 0.125, 0.125)]
    assert (found.chosen.bits, found.chosen.held_out_error, found.add_nothing) == ([0], 0, [1])

    blind = features(Index(np.zeros((8, 2), bool)), list("aaaabbbb"))
    assert (blind.chosen.bits, blind.chosen.bayes_error, blind.chosen.held_out_error) == ([], 0.5, 0.5)


def test_a_hundred_bits_can_be_chosen():
    found = features(*drawn(np.random.default_rng(3).uniform(0.4, 0.6, (150, 2)), (3000, 3000)), n=100)
    assert len(set(found.chosen.bits)) == 100
    assert found.chosen.held_out_error == pytest.approx(found.chosen.bayes_error, abs=0.04)


@pytest.mark.parametrize(
    ("labels", "options", "words"),
    [
        ("aaaaaa", {}, "only one class"),
        ("aabbcc", {"classes": ["a", "b", "c"]}, 'classes must name two.*"a", "b", "c"'),
        ("aabbcc", {"classes": ["z"]}, 'classes names "z"'),
        ("aabbcc", {"classes": ["a", "a"]}, "twice"),
        ("abbbbb", {}, "they have 1 and 5"),
        ("aaabbb", {"n": 101}, "n must be"),
        ("aaabbb", {"smoothing": 0}, "smoothing"),
        ("aaabbb", {"holdout": 1}, "holdout"),
    ],
)
def test_bad_input_names_its_cause(labels, options, words):
    with pytest.raises(InvalidInput, match=words):
        features(Index(np.eye(6, dtype=bool)), list(labels), **options)


def test_of_many_classes_the_commonest_is_set_against_the_rest_by_default():
    index, labels = Index(np.eye(7, dtype=bool)), list("aabbbcc")
    found = features(index, labels)
    assert (found.class_a, found.class_b) == ("b", None)
    assert found == features(index, labels, ["b"])

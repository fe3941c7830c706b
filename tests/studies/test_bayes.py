"""The Bayes error against enumeration in exact fractions, and the results of Duin et al."""

import itertools
import math
import random
from fractions import Fraction

import numpy as np
import pytest

from bitnear import InvalidInput, LimitExceeded, bayes_error
from bitnear.studies.patterns import Grid, outcomes


def masses(features, prior):
    patterns = [(prior, 1 - prior)]
    for p, q in features:
        patterns = [(a * s, b * t) for a, b in patterns for s, t in ((p, q), (1 - p, 1 - q))]
    return patterns


def enumerated(features, prior):
    return sum(min(pattern) for pattern in masses(features, prior))


def test_errors_candidates_and_ratios_are_those_of_enumeration():
    rng = random.Random(0)
    values = [Fraction(n, 10) for n in range(11)] + [Fraction(1, 3), Fraction(2, 3)]
    verdicts = set()
    for _ in range(400):
        features = [rng.choices(values, k=2) for _ in range(rng.randrange(5))]
        candidates = [rng.choices(values, k=2) for _ in range(6)] + features
        prior = rng.choice([Fraction(1, 2), rng.choice(values)])
        error = enumerated(features, prior)
        gains = [error - enumerated([*features, candidate], prior) for candidate in candidates]
        ratios = [b / a for a, b in masses(features, prior) if a]

        found = bayes_error(features, prior, candidates)
        assert found.exact
        assert found.lower == found.upper == pytest.approx(error, abs=1e-15)
        assert [candidate.helps for candidate in found.candidates] == [gain > 0 for gain in gains]
        assert [candidate.gain for candidate in found.candidates] == pytest.approx(gains, abs=1e-15)
        assert found.alpha_l == pytest.approx(max((ratio for ratio in ratios if ratio <= 1), default=0))
        assert found.alpha_s == pytest.approx(min((ratio for ratio in ratios if ratio >= 1), default=None))
        verdicts |= {candidate.helps for candidate in found.candidates}
    assert verdicts == {True, False}


def test_the_error_falls_only_from_an_even_count_to_an_odd_one():
    found = [bayes_error([(0.8, 1 - 0.8)] * count, candidates=[(0.8, 1 - 0.8)]) for count in range(1, 8)]
    assert [each.upper for each in found] == pytest.approx([0.2, 0.2, 0.104, 0.104, 0.05792, 0.05792, 0.033344])
    assert [each.candidates[0].helps for each in found] == [False, True] * 3 + [False]
    assert [each.n_star for each in found] == [0, 0.5, 1, 1.5, 2, 2.5, 3]


@pytest.mark.parametrize(("feature", "count"), [((0.55, 0.45), 300), ((0.55, 0.45), 301), ((0.99999, 0.00001), 101)])
def test_identical_features_stay_exact(feature, count):
    p, q = (Fraction(str(probability)) for probability in feature)
    error = sum(math.comb(count, n) * p**n * q ** (count - n) for n in range((count + 1) // 2))
    error += 0 if count % 2 else math.comb(count, count // 2) * (p * q) ** (count // 2) / 2
    found = bayes_error([feature] * count, candidates=[feature])
    assert found.exact
    assert found.upper == pytest.approx(float(error), rel=1e-10, abs=0)
    assert found.candidates[0].helps == (count % 2 == 0)


def test_the_best_two_are_not_the_two_best():
    f, g = (0.8, 0.2), (0.6, 0.1)
    errors = [bayes_error(features).upper for features in ([f], [g], [g, g], [f, g], [f, f])]
    assert errors == pytest.approx([0.2, 0.25, 0.175, 0.18, 0.2])


def test_equation_seven_says_when_another_copy_helps():
    assert bayes_error([(0.8, 0.4)], 0.6).n_star == 0
    tenths = [Fraction(n, 10) for n in (1, 2, 4, 5, 6, 8)]
    for (p, q), prior, count in itertools.product(itertools.permutations(tenths, 2), tenths, (1, 2, 3)):
        n_star = bayes_error([(p, q)] * count, prior).n_star
        stalls = enumerated([(p, q)] * (count + 1), prior) == enumerated([(p, q)] * count, prior)
        assert stalls == (n_star.is_integer() or n_star <= -1 or n_star >= count)
    assert bayes_error([(0.8, 0.4), (0.7, 0.4)]).n_star is bayes_error([(1, 0.4)]).n_star is None


@pytest.mark.parametrize("step", [0.5, 0.05, 0.005])
def test_the_grids_bound_the_error(step):
    rng = np.random.default_rng(1)
    for _ in range(30):
        features, prior = rng.random((8, 2)).round(1).tolist(), rng.random()
        factors = [[(prior, 1 - prior)], *(outcomes(*feature) for feature in features[1:])]
        added = np.array(features[:1]).T
        lower, upper = (Grid(step, factors, from_above=side).masses.errors(*added)[0] for side in (False, True))
        assert lower - 1e-14 <= enumerated(features, prior) <= upper + 1e-14
        assert upper - lower < step / 4


def test_hundreds_of_features_are_bounded_closely():
    features = [(0.3 + 0.4 * j / 499, 0.35 + 0.3 * (7 * j % 500) / 499) for j in range(500)]
    found = bayes_error(features, candidates=[(0.5, 0.5), (0.5, 0.501), (1, 0)])
    assert not found.exact
    assert 0.00113 < found.lower <= 0.00113108
    assert 0.00113105 <= found.upper < 0.001132
    assert [candidate.helps for candidate in found.candidates] == [False, True, True]
    assert found.candidates[2].gain == pytest.approx(0.001131, abs=1e-6)


def test_bounds_hold_the_enumerated_error_past_the_exact_size():
    features = np.random.default_rng(2).uniform(0.3, 0.7, (22, 2))
    a, b = np.array([0.4]), np.array([0.6])
    for p, q in features:
        a, b = np.outer([p, 1 - p], a).ravel(), np.outer([q, 1 - q], b).ravel()
    error = np.minimum(a, b).sum()
    gain = error - np.minimum(0.9 * a, 0.3 * b).sum() - np.minimum(0.1 * a, 0.7 * b).sum()
    found = bayes_error(features, 0.4, [(0.9, 0.3)])
    assert not found.exact
    assert found.lower <= error <= found.upper <= found.lower + 1e-4
    assert found.candidates[0].gain == pytest.approx(gain, abs=1e-4)


def test_weak_features_refine_the_grid():
    features = [(0.5 + j * 1e-6, 0.5 - j * 1e-6) for j in np.random.default_rng(3).uniform(100, 300, 200)]
    spread = math.sqrt(sum(math.log(p / q) ** 2 for p, q in features))
    found = bayes_error(features)
    assert found.upper - found.lower <= 1e-4
    assert found.upper == pytest.approx(math.erfc(spread / math.sqrt(8)) / 2, abs=1e-4)  # by the central limit theorem


def test_a_crowd_of_near_ties_is_not_taken_for_one_ratio():
    faint = [(0.5 + j * 1e-11, 0.5) for j in range(1, 100)] + [(0.5 + 1e-8 * 1.5**j, 0.5) for j in range(40)]
    found = bayes_error([*faint, (0.6, 0.4)])
    assert found.upper == pytest.approx(bayes_error([*faint[-16:], (0.6, 0.4)]).upper, abs=1e-4)


def test_a_large_set_can_leave_a_gap_that_a_candidate_does_not_cross():
    weak = np.random.default_rng(4).uniform(0.49, 0.51, (40, 2)).tolist()
    found = bayes_error([(0.99, 0.01), *weak], candidates=[(0.7, 0.3), (0.999, 0.001)])
    assert not found.exact
    assert [candidate.helps for candidate in found.candidates] == [False, True]
    assert found.alpha_l < 3 / 7 < 7 / 3 < found.alpha_s


def test_certain_features_work_in_a_large_set():
    others = np.random.default_rng(5).uniform(0.4, 0.6, (30, 2)).tolist()
    assert bayes_error([*others, (1, 0)]).upper == 0
    assert bayes_error([*others, (0, 0), (1, 1)]).upper == pytest.approx(bayes_error(others).upper)
    assert bayes_error([*others, (1e-300, 1)]).upper < 1e-20


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (([(0.5, 0.5), (0.2, 1.1)],), InvalidInput, r"probability features\[1\]\[1\].*from 0 to 1"),
        (([(math.nan, 0.5)],), InvalidInput, r"features\[0\]\[0\]"),
        (([(0.5,)],), InvalidInput, "two probabilities"),
        (([0.5, 0.5],), InvalidInput, "list of pairs"),
        (([], -0.1), InvalidInput, "prior"),
        (([], 0.5, [(2, 0)]), InvalidInput, r"candidates\[0\]"),
        (([(0.5, 0.4)] * 5001,), LimitExceeded, "5,000"),
    ],
)
def test_bad_input_names_its_cause(arguments, error, words):
    with pytest.raises(error, match=words):
        bayes_error(*arguments)


@pytest.mark.parametrize("passes", [0, 1, 2])
def test_each_pass_can_be_cancelled(passes):
    features, reports = np.random.default_rng(0).random((25, 2)), itertools.count()

    def cancel(done, total):
        if next(reports) > passes * total:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        bayes_error(features, progress=cancel)

import itertools
from fractions import Fraction

import pytest

import naive
from bitnear import MEASURES, InvalidInput, Measure

BETAS = [0, 0.1, 0.35, 0.5, 1]


def all_counts(bits):
    return [
        (a, b, c, bits - a - b - c) for a, b, c in itertools.product(range(bits + 1), repeat=3) if a + b + c <= bits
    ]


def variants(name):
    if name == "tversky":
        return [{"weights": weights} for weights in [(0, 0), (0, 1), (1, 0), (0.3, 0.7), (2, 0.1)]]
    return [{"beta": beta} for beta in BETAS]


@pytest.mark.parametrize("name", naive.MEASURES)
def test_every_small_case_equals_the_exact_fraction(name):
    for options, bits in itertools.product(variants(name), [1, 2, 3, 9]):
        measure = Measure.parse(name, **options)
        for counts in all_counts(bits):
            assert measure.distance(*counts) == float(naive.exact(name, *counts, **options)), (options, counts)


@pytest.mark.parametrize("name", naive.MEASURES)
def test_mending_a_differing_bit_never_moves_a_row_away(name):
    """The kernel's bounds rest on this."""
    for options in variants(name):
        distance = Measure.parse(name, **options).distance
        for a, b, c, d in all_counts(1) + all_counts(2) + all_counts(11):
            assert not b or distance(a + 1, b - 1, c, d) <= distance(a, b, c, d)
            assert not c or distance(a, b, c - 1, d + 1) <= distance(a, b, c, d)


def test_reference_values():
    found = [Measure.parse(name, 0.5).distance(3, 2, 1, 4) for name in MEASURES[:9]]
    assert found == pytest.approx([0.5, 1 / 3, 0.370901, 0.25, 0.7, 0.5, 6 / 11, 2 / 3, 10 / 13], abs=1e-6)


@pytest.mark.parametrize(
    ("spelling", "name"), [("Tanimoto", "jaccard"), ("Russell-Rao", "russell_rao"), ("SOKALMICHENER", "sokal_michener")]
)
def test_spelling_of_a_name_does_not_matter(spelling, name):
    assert Measure.parse(spelling).name == name


def test_beta_is_the_nearest_fraction():
    assert [Measure.parse("yule", beta).beta for beta in (0.35, 1 / 3)] == [Fraction(7, 20), Fraction(1, 3)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("euclid",), "measure 'euclid' is unknown"),
        (("dice", 1.5), "beta must be a number from 0 to 1"),
        (("dice", float("nan")), "beta must be"),
        (("dice", True), "beta must be"),
        (("dice", 1, [1, 1]), "only to the measure tversky"),
        (("tversky", 1, [1]), "two numbers"),
        (("tversky", 1, [1, -1]), "weights must be a number from 0"),
        (("tversky", 1, 0.5), "a pair of numbers"),
    ],
)
def test_bad_parameters_are_named(arguments, cause):
    with pytest.raises(InvalidInput, match=cause):
        Measure.parse(*arguments)


@pytest.mark.parametrize(
    ("name", "max_distance", "min_similarity", "cause"),
    [
        ("hamming", None, 0.9, "give max_distance in bits"),
        ("jaccard", 20, None, "choose the measure hamming"),
        ("jaccard", 0.2, 0.8, "not both"),
        ("jaccard", -0.1, None, "max_distance must be"),
        ("jaccard", None, 70, "min_similarity must be a number from 0 to 1"),
    ],
)
def test_mixed_up_thresholds_are_named(name, max_distance, min_similarity, cause):
    with pytest.raises(InvalidInput, match=cause):
        Measure.parse(name).radius(max_distance, min_similarity)

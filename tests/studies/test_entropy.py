"""Histograms against every pair in exact fractions, and the entropies that Zhang and Srihari report."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import binom

import naive
from bitnear import Index, InvalidInput, LimitExceeded, entropy, entropy_curves

SETTINGS = [(name, beta, (1, 1)) for name in naive.MEASURES for beta in (0, 0.35, 1)]
SETTINGS += [("tversky", 1, weights) for weights in [(0.9, 0.1), (0, 2), (0, 0)]]


def options(name, beta, weights):
    return {"measure": name, "beta": beta, "weights": weights if name == "tversky" else None}


def bin_of(name, counts, beta, weights, bins):
    value = naive.exact(name, *counts, beta, weights)
    if isinstance(value, float):  # a root, which is on an edge if it is within rounding of one
        return math.floor(round(bins * value, 10))
    return math.floor(bins * value / (sum(counts) if name == "hamming" else 1))


@pytest.mark.parametrize(("name", "beta", "weights"), SETTINGS)
def test_the_whole_space_is_exact(name, beta, weights):
    for bits, bins in [(1, 100), (2, 1), (10, 100), (15, 30)]:
        pairs = [0] * (bins + 1)
        for a, b, c in itertools.product(range(bits + 1), repeat=3):
            if a + b + c <= bits:
                ways = math.comb(bits, a) * math.comb(bits - a, b) * math.comb(bits - a - b, c)
                pairs[bin_of(name, (a, b, c, bits - a - b - c), beta, weights, bins)] += ways
        found = entropy(bits=bits, bins=bins, **options(name, beta, weights))
        assert found.histogram == [count / 4**bits for count in pairs]
        assert found.entropy == pytest.approx(-sum(n / 4**bits * math.log(n / 4**bits) for n in pairs if n))


@pytest.mark.parametrize(
    ("name", "published", "exact"),
    [
        ("russell_rao", 1.72, 1.714421),
        ("correlation", 3.72, 3.711816),
        ("rogers_tanimoto", 3.26, 3.261849),
        ("sokal_michener", 2.38, 2.379590),
    ],
)
def test_the_papers_entropies(name, published, exact):
    found = entropy(bits=10, measure=name, beta=0.5).entropy
    assert found == pytest.approx(published, abs=0.01)
    assert found == pytest.approx(exact, abs=1e-6)


@pytest.mark.parametrize("bits", [300, 2048, 65_536])
def test_long_vectors_lose_only_negligible_mass(bits):
    counts = np.arange(bits + 1)
    for name, odds in [("hamming", 1 / 2), ("russell_rao", 3 / 4)]:
        expected = np.bincount(1000 * counts // bits, binom.pmf(counts, bits, odds))
        assert entropy(bits=bits, measure=name, bins=1000).histogram == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("name", ["correlation", "yule", "cosine", "tversky"])
def test_long_vectors_agree_with_random_pairs(name):
    counts = np.random.default_rng(0).multinomial(500, [0.25] * 4, 3000).tolist()
    drawn = np.bincount([bin_of(name, each, 0.5, (2, 0.1), 100) for each in counts], minlength=101) / len(counts)
    assert entropy(bits=500, **options(name, 0.5, (2, 0.1))).histogram == pytest.approx(drawn, abs=0.025)


@pytest.mark.parametrize(("name", "beta", "weights"), SETTINGS[1::3])
def test_a_small_index_counts_every_pair_of_two_rows(name, beta, weights):
    rows = np.random.default_rng(1).random((12, 20)) < np.linspace(0, 1, 12)[:, None]
    bins = [
        bin_of(name, [int(part.sum()) for part in (x & y, x & ~y, ~x & y, ~x & ~y)], beta, weights, 100)
        for x, y in itertools.permutations(rows, 2)
    ]
    found = entropy(Index(rows), **options(name, beta, weights))
    assert found.pairs == 132
    assert found.histogram == [float(Fraction(bins.count(each), 132)) for each in range(101)]


def test_a_large_index_is_sampled_by_its_seed():
    index = Index(np.random.default_rng(2).random((12_000, 24)) < 0.5)
    found = entropy(index, pairs=50_000)
    assert found.pairs == 50_000
    assert found == entropy(index, pairs=50_000) != entropy(index, pairs=50_000, seed=1)
    assert found.entropy == pytest.approx(entropy(bits=24).entropy, abs=0.02)


def test_curves_hold_the_entropy_of_each_setting():
    index = Index(np.random.default_rng(3).random((30, 20)) < 0.3)
    for source in [{"bits": 10}, {"index": index}]:
        found = entropy_curves(**source, betas=[1, 0, 0.5, 0.5], weights=(0.5, 2))
        assert [curve.measure for curve in found.curves] == naive.MEASURES
        for curve in found.curves:
            assert curve.betas == [1, 0, 0.5]
            each = [entropy(**source, **options(curve.measure, beta, (0.5, 2))) for beta in curve.betas]
            assert curve.entropies == [one.entropy for one in each]


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({}, InvalidInput, "either an Index"),
        ({"bits": 65_537}, InvalidInput, "bits"),
        ({"bits": 8, "bins": 1001}, InvalidInput, "bins"),
        ({"bits": 8, "measures": []}, InvalidInput, "measures is empty"),
        ({"bits": 8, "measures": ["euclid"]}, InvalidInput, "euclid"),
        ({"bits": 8, "betas": [1.5]}, InvalidInput, "beta"),
        ({"bits": 8, "measures": "dice", "weights": (1, 2)}, InvalidInput, "only to the measure tversky"),
        ({"bits": 8, "betas": np.linspace(0, 1, 102)}, LimitExceeded, "at most 101"),
        ({"bits": 65_536, "betas": np.linspace(0, 1, 21)}, LimitExceeded, "112 distinct settings.* 64"),
    ],
)
def test_bad_input_names_its_cause(arguments, error, words):
    with pytest.raises(error, match=words):
        entropy_curves(**arguments)


def test_one_row_has_no_pairs():
    with pytest.raises(InvalidInput, match="at least two"):
        entropy(Index(np.ones((1, 8), bool)))

"""The property table, derived again by brute force over small spaces."""

import itertools

import numpy as np
import pytest

import naive
from bitnear import InvalidInput, Measure, properties

ROUNDING = 1e-12
BETAS = [0, 0.05, 1 / 3, 0.5, 0.95, 1]
WEIGHTS = [(0, 0), (0, 1), (1, 0), (0.5, 0.5), (0.9, 0.1), (1, 1), (2, 2), (1, 3), (0.75, 1.5), (0.6, 2), (0.25, 4)]
SETTINGS = [(name, beta, None) for name in naive.MEASURES[:-1] for beta in BETAS]
SETTINGS += [("tversky", 1, weights) for weights in WEIGHTS]


def space(bits):
    return np.array(list(itertools.product([False, True], repeat=bits)))


def table(vectors, name, beta, weights):
    return np.array([naive.distances(vectors, vector, name, beta, weights) for vector in vectors])


@pytest.mark.parametrize(("name", "beta", "weights"), SETTINGS)
def test_the_axioms_are_those_of_every_triple(name, beta, weights):
    d = table(space(6), name, beta, weights)
    own = np.diag(d)
    slack = d[:, :, None] + d[None, :, :] - d[:, None, :]  # indexed by x, y, z
    symmetric = np.array_equal(d, d.T)
    identity = np.array_equal(d == 0, np.eye(len(d), dtype=bool))
    triangle = slack.min() >= -ROUNDING
    separates = np.array_equal((d == own[:, None]) & (d == own[None, :]), np.eye(len(d), dtype=bool))
    sharp = (slack - own[None, :, None]).min() >= -ROUNDING and (own[:, None] <= d).all()

    found = properties(Measure.parse(name, beta, weights))
    assert (found.symmetric, found.identity, found.triangle_inequality) == (symmetric, identity, triangle)
    assert found.metric == (symmetric and identity and triangle)
    assert found.partial_metric == (symmetric and separates and sharp)
    assert found.strategy == ("pivot" if triangle and name != "tversky" else "scan")
    assert (found.counterexample is None) == triangle


@pytest.mark.parametrize(
    ("name", "beta", "weights"),
    [("dice", 1, None), ("cosine", 1, None), ("yule", 0, None), ("correlation", 1e-6, None)]
    + [("tversky", 1, weights) for weights in [(0, 0), (0.9, 0.1), (0.6, 2), (0.5, 4), (0.25, 100)]],
)
def test_a_counterexample_breaks_the_inequality(name, beta, weights):
    found = properties(Measure.parse(name, beta, weights))
    case = found.counterexample
    d = table(np.array([[bit == "1" for bit in bits] for bits in (case.x, case.y, case.z)]), name, beta, weights)
    assert (case.xz, case.xy, case.yz) == pytest.approx((d[0, 2], d[0, 1], d[1, 2]))
    assert case.xz > case.xy + case.yz
    assert f"{case.x}, {case.y}, {case.z}" in found.reason


def test_tversky_near_its_boundary_has_no_short_counterexample():
    found = properties(Measure.parse("tversky", weights=(0.75, 1.499)))
    assert (found.triangle_inequality, found.counterexample, found.strategy) == (False, None, "scan")


@pytest.mark.parametrize("name", naive.MEASURES)
def test_tii_is_that_of_every_pair(name):
    for bits, beta in itertools.product(range(1, 9), [0, 0.2, 0.375, 0.5, 0.6, 1]):
        pairs = [
            (max(a + b, a + c), a, naive.exact(name, a, b, c, bits - a - b - c, beta))
            for a, b, c in itertools.product(range(bits + 1), repeat=3)
            if a + b + c <= bits
        ]
        for max_overlap, max_ones in itertools.combinations_with_replacement(range(bits + 1), 2):
            within = [distance for ones, overlap, distance in pairs if ones <= max_ones and overlap <= max_overlap]
            found = properties(Measure.parse(name, beta), bits=bits, max_ones=max_ones, max_overlap=max_overlap)
            assert found.tii == (2 * min(within) >= max(within)), (bits, beta, max_ones, max_overlap)


@pytest.mark.parametrize(
    ("name", "limits", "last", "first_without"),
    [("sokal_michener", (10, 7, 2), 0.375, 0.375001), ("rogers_tanimoto_a", (10, 3, 2), 0.664319, 0.664321)],
)
def test_tii_ends_where_the_corrected_formulas_say(name, limits, last, first_without):
    limits = dict(zip(("bits", "max_ones", "max_overlap"), limits, strict=True))
    assert properties(Measure.parse(name, last), **limits).tii is True
    assert properties(Measure.parse(name, first_without), **limits).tii is False


def test_the_reason_names_the_first_ground():
    assert properties(Measure.parse("jaccard"), bits=8, max_ones=0).reason == "jaccard is a metric"
    assert "TII" in properties(Measure.parse("russell_rao"), bits=8, max_ones=4).reason
    assert "partial metric" in properties(Measure.parse("russell_rao"), bits=8, max_ones=5).reason
    assert properties(Measure.parse("russell_rao"), bits=8).tii is None


def test_the_paper_stands_beside_our_verdict():
    found = properties(Measure.parse("rogers_tanimoto", 0.5))
    assert (found.metric, found.published.metric) == (True, "β = 1")
    assert properties(Measure.parse("hamming")).published is None


@pytest.mark.parametrize("name", naive.MEASURES)
def test_uses_beta_says_whether_beta_changes_a_distance(name):
    changes = naive.exact(name, 3, 2, 1, 4, 0.5) != naive.exact(name, 3, 2, 1, 4, 1)
    assert properties(Measure.parse(name)).uses_beta == changes


@pytest.mark.parametrize(
    ("limits", "field"),
    [({"bits": 0}, "bits"), ({"bits": 8, "max_ones": 9}, "max_ones"), ({"max_ones": 2, "max_overlap": 3}, "overlap")],
)
def test_impossible_limits_are_refused(limits, field):
    with pytest.raises(InvalidInput, match=field):
        properties(Measure.parse(), **limits)

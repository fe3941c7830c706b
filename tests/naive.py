"""The slow twin of the engine: exact fractions, straight from the definitions. It imports nothing from bitnear."""

import math
from fractions import Fraction
from functools import cache

import numpy as np

MEASURES = [
    "jaccard",
    "dice",
    "correlation",
    "yule",
    "russell_rao",
    "sokal_michener",
    "rogers_tanimoto",
    "rogers_tanimoto_a",
    "kulzinsky",
    "hamming",
    "cosine",
    "tversky",
]


def fraction(number):
    return Fraction(number).limit_denominator(10**6)


def _correlation(a, b, c, d, beta):
    variance = (a + b) * (a + c) * (beta * d + b) * (beta * d + c)
    if variance == 0:
        return Fraction(0) if b + c == 0 else Fraction(1) if a + d == 0 else Fraction(1, 2)
    covariance = beta * a * d - b * c
    return 0.5 - math.copysign(math.sqrt(covariance**2 / variance), covariance) / 2


def _yule(a, b, c, d, beta):
    if beta * a * d + b * c:
        return b * c / (beta * a * d + b * c)
    if b + c == 0 or a + d == 0:
        return Fraction(b + c > 0)
    return 1 / (1 + beta) if a * d == 0 else Fraction(0)


def exact(measure, a, b, c, d, beta=1, weights=(1, 1)):
    """The distance for S11, S10, S01, S00: a fraction, or a float where the measure takes a root."""
    beta, n, h = fraction(beta), a + b + c + d, b + c
    matching = a + beta * d

    def ratio(top, bottom):
        return Fraction(top) / bottom if bottom else Fraction(h > 0)

    unshared = fraction(weights[0]) * b + fraction(weights[1]) * c
    return {
        "jaccard": lambda: ratio(h, a + h),
        "dice": lambda: ratio(h, 2 * a + h),
        "correlation": lambda: _correlation(a, b, c, d, beta),
        "yule": lambda: _yule(a, b, c, d, beta),
        "russell_rao": lambda: ratio(n - a, n),
        "sokal_michener": lambda: ratio(n - matching, n),
        "rogers_tanimoto": lambda: ratio(2 * h, matching + 2 * h),
        "rogers_tanimoto_a": lambda: ratio(2 * (n - matching), 2 * n - matching),
        "kulzinsky": lambda: ratio(n + h - a, n + h),
        "hamming": lambda: Fraction(h),
        "cosine": lambda: 1 - math.sqrt(Fraction(a * a, (a + b) * (a + c))) if a else Fraction(h > 0),
        "tversky": lambda: ratio(unshared, a + unshared),
    }[measure]()


@cache
def _rounded(*arguments):
    return float(exact(*arguments))


def distances(rows, query, measure="jaccard", beta=1, weights=None):
    """The distance from a bool vector to each row of a bool matrix."""
    bits, ones = len(query), int(query.sum())
    shared, own = (rows & query).sum(1), rows.sum(1)
    kinds, kind_of = np.unique(shared * (bits + 1) + own, return_inverse=True)
    values = [
        _rounded(measure, a, ones - a, x - a, bits - ones - x + a, beta, tuple(weights or (1, 1)))
        for a, x in (divmod(int(kind), bits + 1) for kind in kinds)
    ]
    return np.array(values, float)[kind_of]


def nearest(rows, query, k=None, radius=math.inf, **measure):
    """Row numbers and distances of the hits, by distance and then by row."""
    all_distances = distances(rows, query, **measure)
    order = np.argsort(all_distances, kind="stable")
    order = order[all_distances[order] <= radius + 1e-12][:k]
    return order.tolist(), all_distances[order].tolist()

"""The twelve dissimilarities, as one function of the four counts.

It is plain Python that Numba can compile, so the kernels and the analyses share one definition. Every value comes
from one division of exact integers: rounding is monotone, so true ties stay ties and no order is reversed.
"""

import math

(
    HAMMING,
    JACCARD,
    DICE,
    RUSSELL_RAO,
    SOKAL_MICHENER,
    ROGERS_TANIMOTO,
    ROGERS_TANIMOTO_A,
    KULZINSKY,
    TVERSKY,
    COSINE,
    YULE,
    CORRELATION,
) = range(12)

FIRST_CURVED = COSINE
"""The measures before it are *straight*: each is a `fraction`."""

Terms = tuple[int, int, int, int]
"""A measure in integers, (code, p, r, q): β is p/q, and Tversky's weights are p/q and r/q."""


def fraction(terms: Terms, a: int, b: int, c: int, d: int) -> tuple[int, int]:
    """The numerator and the denominator of a straight measure. Both are linear in the four counts."""
    code, p, r, q = terms
    h = b + c
    n = a + h + d
    if code == HAMMING:
        return h, 1
    if code == JACCARD:
        return h, a + h
    if code == DICE:
        return h, 2 * a + h
    if code == RUSSELL_RAO:
        return n - a, n
    if code == KULZINSKY:
        return n + h - a, n + h
    if code == ROGERS_TANIMOTO:
        return 2 * q * h, q * a + p * d + 2 * q * h
    if code == TVERSKY:
        return p * b + r * c, q * a + p * b + r * c
    unmatched = q * (n - a) - p * d
    return (unmatched, q * n) if code == SOKAL_MICHENER else (2 * unmatched, q * n + unmatched)


def distance(terms: Terms, a: int, b: int, c: int, d: int) -> float:
    """The dissimilarity of two vectors with S11 = a, S10 = b, S01 = c and S00 = d."""
    code, p, _, q = terms
    if code < FIRST_CURVED:
        numerator, denominator = fraction(terms, a, b, c, d)
        return numerator / denominator if denominator else 1.0 if b + c else 0.0
    if b + c == 0:
        return 0.0
    if code == COSINE:
        return 1.0 - math.sqrt(a * a / ((a + b) * (a + c))) if a else 1.0
    if a + d == 0:
        return 1.0
    agreeing, opposing = p * a * d, q * b * c
    if code == YULE:
        if agreeing + opposing == 0:
            return q / (p + q) if a * d == 0 else 0.0
        return opposing / (agreeing + opposing)

    # Correlation divides before it takes the root. Its denominator passes int64, hence the floats.
    spread = float((a + b) * (a + c)) * (float(p * d + q * b) * float(p * d + q * c))
    if spread == 0:
        return 0.5
    covariance = float(agreeing - opposing)
    return 0.5 - math.copysign(math.sqrt(min(covariance * covariance / spread, 1.0)), covariance) / 2

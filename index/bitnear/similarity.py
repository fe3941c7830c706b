"""Similarity is 1 − distance, rounded once. In floats, 1 − 0.8 is 0.19999999999999996, where RDKit says 0.2."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray


@lru_cache(maxsize=1 << 15)
def similarity_of(distance: float) -> float:
    """A distance is a rounded fraction, which its continued fraction finds again if its denominator is below 2**26.

    For any other distance the result is within 2**-53 of the truth.
    """
    rest, divisor = distance.as_integer_ratio()
    p, q, earlier_p, earlier_q = 1, 0, 0, 1
    while not q or p / q != distance:
        term, rest, divisor = rest // divisor, divisor, rest % divisor
        p, q, earlier_p, earlier_q = term * p + earlier_p, term * q + earlier_q, p, q
    return (q - p) / q


def similarities_of(distances: NDArray[np.float64]) -> NDArray[np.float64]:
    similarities = 1 - distances
    rounded = np.ldexp(distances, 26) % 1 != 0
    distinct, places = np.unique(distances[rounded], return_inverse=True)
    similarities[rounded] = np.fromiter(map(similarity_of, distinct.tolist()), float, len(distinct))[places]
    return similarities

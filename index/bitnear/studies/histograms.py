"""Histograms of distances: over every pair of the whole space, and over given pairs.

A histogram has a bin for each of `bins` equal steps up to the greatest distance, and one more for that distance itself.
"""

import math

import numpy as np
from numpy.typing import NDArray

from bitnear.kernel.budget import distance
from bitnear.kernel.jit import kernel, step
from bitnear.measures.formulas import Terms
from bitnear.studies.patterns import Floats

_EDGE = 1e-12  # of a bin: more than rounding takes from a distance that lies exactly on an edge


@step
def _bin(terms: Terms, scale: float, a: int, b: int, c: int, d: int) -> int:
    return int(scale * distance(terms, a, b, c, d) + _EDGE)


@kernel
def count_pairs(terms: Terms, scale: float, counts: NDArray[np.int64], histogram: Floats) -> None:
    """Add each row of `counts`, the four counts of a pair, to its bin. There are `scale` bins to a unit of distance."""
    for pair in range(len(counts)):
        histogram[_bin(terms, scale, counts[pair, 0], counts[pair, 1], counts[pair, 2], counts[pair, 3])] += 1


@kernel
def _fair_coin(tosses: int) -> tuple[int, Floats]:
    """The least number of heads that matters, and the probability of each number from there on.

    Nothing is left out up to 64 tosses, and less than 3e-14 beyond (Hoeffding's inequality).
    """
    least = max(0, math.floor(tosses / 2 - 4 * math.sqrt(tosses)))
    ways = np.ones(tosses - 2 * least + 1)
    for more in range(1, len(ways)):
        ways[more] = ways[more - 1] * (tosses - least - more + 1) / (least + more)
    return least, ways / ways.sum()


@kernel
def weigh_space(terms: Terms, scale: float, bits: int, histogram: Floats) -> None:
    """Add the probability of each bin for two uniformly random vectors.

    The number h of differing bits is binomial, and given h so are S11 and, independently, S10. With h and S11 fixed,
    every measure is monotone in S10 on either side of h/2. So each bin takes a run of S10, whose end is found by
    bisection and whose probability by one subtraction, and the work grows with `bits` rather than with its cube.
    """
    least_h, h_odds = _fair_coin(bits)
    for h in range(least_h, least_h + len(h_odds)):
        least_a, a_odds = _fair_coin(bits - h)
        least, odds = _fair_coin(h)
        middle = h // 2
        if h % 2 == 0:
            odds[middle - least] /= 2  # both sides count it
        below = np.zeros(middle - least + 2)
        below[1:] = np.cumsum(odds[: middle - least + 1])

        for a in range(least_a, least_a + len(a_odds)):
            d, share = bits - h - a, h_odds[h - least_h] * a_odds[a - least_a]
            for origin, direction in ((0, 1), (h, -1)):  # S10 is origin + direction · probe
                start = least
                while start <= middle:
                    b = origin + direction * start
                    found = _bin(terms, scale, a, b, h - b, d)
                    inside, outside, probe = start, middle + 1, middle  # most runs reach the middle: try that first
                    while inside + 1 < outside:
                        b = origin + direction * probe
                        if _bin(terms, scale, a, b, h - b, d) == found:
                            inside = probe
                        else:
                            outside = probe
                        probe = (inside + outside) // 2
                    histogram[found] += share * (below[outside - least] - below[start - least])
                    start = outside

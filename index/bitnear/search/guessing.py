"""A head start for searches of many neighbours.

A radius that shrinks as hits arrive admits about k · ln(rows / k) rows that are dropped later. So a sample of the
lanes is searched first, for a radius that most likely holds a few more than k rows. If it does hold k, they are the
k nearest; a query for which it does not is searched again without it.
"""

import math
from collections.abc import Callable

import numpy as np

from bitnear.kernel.found import Found, chain, unchain
from bitnear.kernel.lanes import LANE_WORDS
from bitnear.kernel.tiles import Mask
from bitnear.kernel.traversal import Criteria
from bitnear.packing import Packed
from bitnear.results import Distances

LEAST_K = 3000

_EVERY = 13  # lanes: odd, so that the sample falls on other popcounts in each tile
_MARGIN = 1.2
_LEAST_ROWS = 100_000


def worth_guessing(criteria: Criteria, rows: int) -> bool:
    return criteria.radius == math.inf and criteria.k >= LEAST_K and rows >= max(8 * criteria.k, _LEAST_ROWS)


def sample_of(mask: Mask) -> Mask:
    sample = np.zeros_like(mask)
    chosen = slice(_EVERY // 2, None, _EVERY)
    sample.reshape(-1, LANE_WORDS)[chosen] = mask.reshape(-1, LANE_WORDS)[chosen]
    return sample


def with_guess(
    queries: Packed,
    criteria: Criteria,
    search_sample: Callable[[Criteria], Found],
    search: Callable[[Packed, Distances], Found],
) -> Found:
    """What `search` gives for infinite radii, sooner."""
    rank = int(_MARGIN * criteria.k / _EVERY)
    sampled = search_sample(criteria._replace(k=rank))
    guessed = sampled.counts == rank
    radii = np.full(len(queries), math.inf)
    radii[guessed] = sampled.distances[sampled.offsets[1:][guessed] - 1]
    found = search(queries, radii)
    short = np.flatnonzero(guessed & (found.counts < criteria.k))
    if not len(short) or found.crowded:
        return found
    answers, again = unchain(found), search(queries[short], np.full(len(short), math.inf))
    if again.crowded:
        return again
    for query, answer in zip(short, unchain(again), strict=True):
        answers[query] = answer
    return chain(answers)

"""A head start for searches of many neighbours.

A radius that shrinks as hits arrive admits about k · ln(rows / k) rows that are dropped later. So a sample of the
lanes is searched first, for a radius that most likely holds a few more than k rows. If it does hold k, they are the
k nearest; a query for which it does not is searched again without it.
"""

import math
from collections.abc import Callable

import numpy as np

from bitnear.packing import Packed
from bitnear.search.lanes import LANE_WORDS
from bitnear.search.merging import chain, unchain
from bitnear.search.results import Distances
from bitnear.search.sweep import CROWDED, Request, Swept
from bitnear.search.tiles import Mask

LEAST_K = 3000

_EVERY = 13  # lanes: odd, so that the sample falls on other popcounts in each tile
_MARGIN = 1.2
_LEAST_ROWS = 100_000


def worth_guessing(request: Request, rows: int) -> bool:
    _, _, k, radius, _ = request
    return radius == math.inf and k >= LEAST_K and rows >= max(8 * k, _LEAST_ROWS)


def sample_of(mask: Mask) -> Mask:
    sample = np.zeros_like(mask)
    chosen = slice(_EVERY // 2, None, _EVERY)
    sample.reshape(-1, LANE_WORDS)[chosen] = mask.reshape(-1, LANE_WORDS)[chosen]
    return sample


def with_guess(
    queries: Packed,
    request: Request,
    search_sample: Callable[[Request], Swept],
    search: Callable[[Packed, Distances], Swept],
) -> Swept:
    """What `search` gives for infinite radii, sooner."""
    terms, bits, k, radius, prune = request
    rank = int(_MARGIN * k / _EVERY)
    offsets, _, distances, _ = search_sample((terms, bits, rank, radius, prune))
    guessed = offsets[1:] - offsets[:-1] == rank
    radii = np.full(len(queries), radius)
    radii[guessed] = distances[offsets[1:][guessed] - 1]
    found = search(queries, radii)
    short = np.flatnonzero(guessed & (found[0][1:] - found[0][:-1] < k))
    if not len(short) or found[3] == CROWDED:
        return found
    answers, again = unchain(found), search(queries[short], np.full(len(short), radius))
    if again[3] == CROWDED:
        return again
    for query, answer in zip(short, unchain(again), strict=True):
        answers[query] = answer
    return chain(answers)

"""MaxMin picking: again and again, the row that is farthest from its nearest pick."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bitnear.arguments import whole_number
from bitnear.errors import InvalidInput
from bitnear.measures.formulas import Terms
from bitnear.measures.measure import Measure
from bitnear.search.budget import distance
from bitnear.search.corpus import Corpus
from bitnear.search.grouping import Words, hamming
from bitnear.search.index import Index
from bitnear.search.jit import kernel
from bitnear.search.pairs import check_symmetric, tile_runs
from bitnear.search.pointers import pointer_to
from bitnear.search.results import Distances, Rows
from bitnear.work import Progress

_PICKED = -1.0  # as a bound


class Picks(NamedTuple):
    """Rows in the order picked, and how far each was from the nearest earlier one: infinity for the first picks."""

    rows: Rows
    distances: Distances


class _Pool(NamedTuple):
    words: Words
    ones: Rows
    bounds: Distances  # each row's distance to the nearest of the picks that it has met
    met: Rows  # how many those are


def diverse(
    index: Index,
    n: int,
    *,
    first: Iterable[int] | None = None,
    seed: int = 0,
    measure: str = "jaccard",
    beta: float = 1.0,
    weights: Sequence[float] | None = None,
    progress: Progress | None = None,
) -> Picks:
    """Pick n rows that lie far apart, or all the rows if there are fewer. A tie goes to the earlier row.

    The picks begin with the rows in `first`, which count towards n, or else with one that the seed chooses.
    """
    rows = [whole_number("each of first", row, 0, len(index) - 1) for row in listed(first)]
    return pick(index.corpus, n, rows, seed, Measure.parse(measure, beta, weights), progress)


def listed(first: object) -> list[object]:
    """The first picks as a caller gave them."""
    if first is not None and (isinstance(first, str | bytes) or not isinstance(first, Iterable)):
        raise InvalidInput(f"first must be a list of rows, not {first!r}")
    return [] if first is None else list(first)


def pick(corpus: Corpus, n: int, first: Sequence[int], seed: int, measure: Measure, progress: Progress | None) -> Picks:
    """As `diverse`, for rows that go by their places in `corpus.keys()`."""
    check_symmetric(measure, "diverse picks")
    n, seed = whole_number("n", n, 1), whole_number("seed", seed, 0, 2**32 - 1)
    if len(first) > n:
        raise InvalidInput(f"n is {n:,}, but it includes the {len(first):,} rows of first")
    for row, times in Counter(first).most_common(1):
        if times > 1:
            raise InvalidInput(f"first[{first.index(row)}] is given {times} times")
    n = min(n, len(corpus))
    picks = Picks(np.empty(n, np.int64), np.full(n, np.inf))
    if n:
        first = first or [_draw(seed, len(corpus))]
        pool = _pool(corpus, progress)
        picks.rows[: len(first)], pool.bounds[first] = first, _PICKED
        for done in range(len(first), n):
            picks.rows[done], picks.distances[done] = _farthest(*pool, picks.rows[:done], measure.terms, corpus.bits)
            if progress:
                progress(done + 1, n)
    return picks


def _draw(seed: int, count: int) -> int:
    """The row that RDKit's picker takes for this seed: a Mersenne Twister's word, divided into equal buckets."""
    words, row = np.random.RandomState(seed), count
    while row >= count:
        row = int(words.randint(2**32, dtype=np.uint32)) // (2**32 // count)
    return row


def _pool(corpus: Corpus, progress: Progress | None) -> _Pool:
    keys = corpus.keys()
    words = np.zeros((len(keys), -(-corpus.bits // 64)), np.uint64)
    for run in tile_runs(corpus):
        words.view(np.uint8)[keys.searchsorted(run.keys), : run.vectors.shape[1]] = run.vectors
        if progress:
            progress(0, 1)
    ones = np.bitwise_count(words).sum(axis=1, dtype=np.int64)
    return _Pool(words.view(np.int64), ones, np.full(len(keys), np.inf), np.zeros(len(keys), np.int64))


@kernel
def _farthest(
    words: Words, ones: Rows, bounds: Distances, met: Rows, picks: Rows, terms: Terms, bits: int
) -> tuple[int, float]:
    """Take the next pick out of the pool, and give it with its distance.

    A bound only falls as its row meets more picks, so a row meets them only while it could still be the farthest.
    """
    width, rows = words.shape[1], pointer_to(words)
    best, farthest = -1, _PICKED
    for row in range(len(bounds)):
        if bounds[row] > farthest:
            bound, turn = bounds[row], met[row]
            while turn < len(picks) and bound > farthest:
                other = picks[turn]
                apart = hamming(rows + row * width, rows + other * width, width)
                shared = (ones[row] + ones[other] - apart) >> 1
                found = distance(terms, shared, ones[row] - shared, ones[other] - shared, bits - shared - apart)
                bound, turn = min(bound, found), turn + 1
            bounds[row], met[row] = bound, turn
            if bound > farthest:
                best, farthest = row, bound
    bounds[best] = _PICKED
    return best, farthest

"""MaxMin picking: again and again, the row that is farthest from its nearest pick."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bitnear.arguments import whole_number
from bitnear.errors import InvalidInput
from bitnear.measures.measure import Measure
from bitnear.packing import Packed
from bitnear.search.corpus import Corpus
from bitnear.search.index import Index
from bitnear.search.jit import kernel
from bitnear.search.pairs import check_symmetric
from bitnear.search.results import Distances, Rows
from bitnear.work import Progress

_PICKED = -1.0  # as a gap
_MOST_FIRST = 256  # first picks in one batch


class Picks(NamedTuple):
    """Rows in the order picked, and how far each was from the nearest earlier one: infinity for the first picks."""

    rows: Rows
    distances: Distances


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
        picks.rows[: len(first)] = first
        pool, report = _Pool(corpus, measure), progress or (lambda done, total: None)
        for done in pool.begin(first):
            report(done, n)
        for done in range(len(first), n):
            picks.rows[done], picks.distances[done] = pool.farthest, pool.widest
            pool.take_farthest()
            report(done + 1, n)
    return picks


def _draw(seed: int, count: int) -> int:
    """The row that RDKit's picker takes for this seed: a Mersenne Twister's word, divided into equal buckets."""
    words, row = np.random.RandomState(seed), count
    while row >= count:
        row = int(words.randint(2**32, dtype=np.uint32)) // (2**32 // count)
    return row


class _Pool:
    """Each row's gap: its distance to the nearest pick.

    No gap is wider than the widest, so a new pick can narrow only the gaps of the rows that are nearer than that. One
    search finds them, and they get fewer with every pick.
    """

    def __init__(self, corpus: Corpus, measure: Measure) -> None:
        self._corpus, self._measure = corpus, measure
        self._keys = corpus.keys()
        self._gaps = np.full(len(self._keys), np.inf)
        self.farthest, self.widest = 0, math.inf

    def begin(self, first: Sequence[int]) -> Iterator[int]:
        """Take the first picks, and yield how many are in. Batches grow as the radius shrinks."""
        vectors, done = self._corpus.vectors(self._keys[first]), 0
        self._gaps[first] = _PICKED
        while done < len(first):
            batch = vectors[done : done + min(done + 1, _MOST_FIRST)]
            self._narrow(batch)
            yield (done := done + len(batch))

    def take_farthest(self) -> None:
        self._gaps[self.farthest] = _PICKED
        key = self._keys[self.farthest]
        for tiles, _ in self._corpus.parts:  # for one row, far quicker than `Corpus.vectors`
            if len(slots := np.flatnonzero(tiles.keys == key)):
                self._narrow(tiles.vectors(slots))

    def _narrow(self, picks: Packed) -> None:
        if self.widest > 0:
            request = self._corpus.order(self._measure, None, math.nextafter(self.widest, 0), "auto").request
            for _, keys, distances, _ in self._corpus.blocks(picks, request, 1):
                _lower(self._gaps, self._keys, keys, distances)
        self.farthest = int(self._gaps.argmax())
        self.widest = float(self._gaps[self.farthest])


@kernel
def _lower(gaps: Distances, keys: Rows, hits: Rows, distances: Distances) -> None:
    missing = keys[-1] - keys[0] + 1 - len(keys)  # between the keys; the fewer, the shorter the search for a place
    for i in range(len(hits)):
        most = hits[i] - keys[0]
        low, high = max(most - missing, 0), min(most, len(keys) - 1)
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if keys[middle] < hits[i] else (low, middle)
        gaps[low] = min(gaps[low], distances[i])

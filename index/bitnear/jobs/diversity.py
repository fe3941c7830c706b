"""MaxMin picking: again and again, the row that is farthest from its nearest pick."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np

from bitnear.arguments import whole_number
from bitnear.errors import InvalidInput
from bitnear.kernel.building import build_tiles
from bitnear.measures.measure import Measure
from bitnear.options import DiverseOptions, PairOptions, Strategy, checked, given
from bitnear.packing import Packed
from bitnear.results import Distances, Integers
from bitnear.search.corpus import Corpus, Part
from bitnear.search.index import Index, corpus_of
from bitnear.search.join import Join, check_symmetric, places
from bitnear.tabulating import data_frame
from bitnear.work import Progress

_PICKED = -1.0  # as a gap
_FEW_FIRST = 32


class Picks(NamedTuple):
    """Rows in the order picked, and how far each was from the nearest earlier one: infinity for the first picks."""

    rows: Integers
    distances: Distances

    def to_pandas(self) -> Any:
        return data_frame({"row": self.rows, "distance": self.distances})


def diverse(
    index: Index, n: int | None = None, *, first: Iterable[int] | None = None, **options: Unpack[DiverseOptions]
) -> Picks:
    """Pick n rows that lie far apart, or all the rows if there are fewer. A tie goes to the earlier row.

    With a threshold, no pick but the first ones lies within it of another, and n may be left out.
    The picks begin with the rows in `first`, which count towards n, or else with one that the seed chooses.
    """
    corpus = corpus_of(index)
    rows = [whole_number("each of first", row, 0, len(corpus) - 1) for row in listed(first)]
    return pick(corpus, n, rows, index.choose_measure(options), checked(options, DiverseOptions))


def listed(first: object) -> list[object]:
    """The first picks as a caller gave them."""
    if first is not None and (isinstance(first, str | bytes) or not isinstance(first, Iterable)):
        raise InvalidInput(f"first must be a list of rows, not {first!r}")
    return [] if first is None else list(first)


def pick(corpus: Corpus, n: int | None, first: Sequence[int], measure: Measure, options: DiverseOptions) -> Picks:
    """As `diverse`, for rows that go by their places in `corpus.keys()`."""
    check_symmetric(measure, "diverse picks")
    radius = measure.radius(options.get("max_distance"), options.get("min_similarity"))
    if n is None and radius is None:
        raise InvalidInput("give n, max_distance or min_similarity")
    n = max(len(corpus), len(first)) if n is None else whole_number("n", n, 1)
    seed = whole_number("seed", given(options).get("seed", 0), 0, 2**32 - 1)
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
        strategy, report = options.get("strategy"), options.get("progress") or (lambda done, total: None)
        pool = _Pool(corpus, measure, strategy, first, lambda done, total: report(len(first) * done // total, n))
        for done in range(len(first), n):
            if radius is not None and pool.widest <= radius:
                return Picks(picks.rows[:done], picks.distances[:done])
            picks.rows[done], picks.distances[done] = pool.farthest, pool.widest
            pool.take(pool.farthest)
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

    def __init__(
        self, corpus: Corpus, measure: Measure, strategy: Strategy | None, first: Sequence[int], progress: Progress
    ) -> None:
        self._corpus, self._keys = corpus, corpus.keys()
        self._plan = partial(corpus.plan, measure, strategy=strategy)
        self._gaps = np.full(len(self._keys), np.inf)
        self.farthest, self.widest = 0, math.inf
        if len(first) <= _FEW_FIRST:
            for done, row in enumerate(first, 1):
                self.take(row)
                progress(done, len(first))
            return
        # Given picks leave outliers, and so a wide radius. It is quicker for every row to search among the picks.
        vectors = corpus.vectors(self._keys[first])
        picks = Corpus(corpus.bits, [Part(build_tiles(vectors, corpus.bits, np.arange(len(first))))])
        options = PairOptions(k=1, strategy=strategy, threads=1, max_pairs=len(corpus), progress=progress)
        for keys, _, distances in Join(corpus, measure, None, options, picks).blocks():
            self._gaps[places(self._keys, keys)] = distances
        self._close(first)

    def take(self, row: int) -> None:
        if self.widest > 0:
            nearer = self._plan(radius=math.nextafter(self.widest, 0))
            _, keys, distances, _ = self._corpus.search(self._vector(row), nearer, {"threads": 1})
            near = places(self._keys, keys)
            self._gaps[near] = np.minimum(self._gaps[near], distances)
        self._close([row])

    def _close(self, rows: Sequence[int]) -> None:
        self._gaps[rows] = _PICKED
        self.farthest = int(self._gaps.argmax())
        self.widest = float(self._gaps[self.farthest])

    def _vector(self, row: int) -> Packed:
        """For one row, this is far quicker than `Corpus.vectors`."""
        found = ((tiles, np.flatnonzero(tiles.keys == self._keys[row])) for tiles, _ in self._corpus.parts)
        return next(tiles.vectors(slots) for tiles, slots in found if len(slots))

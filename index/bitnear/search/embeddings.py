"""Searching embeddings: bits choose a shortlist, and the real vectors rank it.

A row's bits say on which side of its segment's *centre* it lies in each dimension. A query reads only the columns of
the dimensions in which it is farthest from that centre. Each segment has a centre of its own, and so a shortlist of
its own. Unless the caller has fixed the oversampling, a query whose shortlist may well have missed a row is tried
again, with more columns and a longer list.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitnear.errors import LimitExceeded
from bitnear.formats.reals import Reals
from bitnear.kernel.cosines import ROW_BITS, STEPS, find_close, scale_to_units, score
from bitnear.measures.measure import Measure
from bitnear.options import WorkOptions
from bitnear.packing import Packed, byte_length, ceil_div
from bitnear.results import Integers, Matches, Plan
from bitnear.search.corpus import Corpus
from bitnear.search.join import places
from bitnear.search.pool import spread

OVERSAMPLE = 10

Units = NDArray[np.float64]
"""Vectors of length 1."""

_HAMMING = Measure.parse("hamming")
_CENTRE_ROWS = 4096
_FIRST_SHARE = 4
_LEAST_COLUMNS = 192
_LEAST_K = 10
_LENIENT, _STRICT = 0.3, 0.02  # of k: the misses that may be expected, by an estimate that errs on the high side
_TRIAL_ROWS = 48
_TRIAL_RECALL = 0.985
_GROWTH = 4
_SHORTLIST_COST = 3  # rows compared, for each row shortlisted
_BLOCK_VALUES = 1 << 20  # of the rows that are read at a time, which stay in the cache for all the queries
_BLOCK_QUERIES = 256
_BLOCK_SCORES = 1 << 20
_ROW_MASK = (1 << ROW_BITS) - 1


class Shelf(NamedTuple):
    """A segment's embeddings in the order of their keys, and the bits of the rows that may be found."""

    reals: Reals
    centre: Units
    tolerance: float
    """How many misses a shortlist may be expected to have, as a share of k."""
    keys: Integers
    corpus: Corpus


def units_of(vectors: Reals) -> Units:
    scale_to_units(units := vectors.astype(np.float64, order="C"))
    return units


def derive_bits(reals: Reals) -> tuple[Units, Packed]:
    """The centre of some embeddings, and their bits."""
    centre = units_of(reals[:: ceil_div(len(reals), _CENTRE_ROWS)]).mean(axis=0)
    bits, step = np.empty((len(reals), byte_length(len(centre))), np.uint8), ceil_div(_BLOCK_VALUES // 16, len(centre))
    for start in range(0, len(reals), step):
        bits[start : start + step] = np.packbits(units_of(reals[start : start + step]) > centre, axis=1)
    return centre, bits


def tolerance_of(shelf: Shelf) -> float:
    """Lenient if, with some of its rows as queries, the usual shortlist finds what a far longer one does."""
    usual, k = _LEAST_K * OVERSAMPLE, _LEAST_K + 1
    if _SHORTLIST_COST * usual >= len(shelf.keys):
        return _STRICT
    units = units_of(shelf.reals[:: ceil_div(len(shelf.keys), _TRIAL_ROWS)])
    shortlister = _Shortlister(shelf, 0, k, False, {"threads": 1}, _Tally())
    found, better = shortlister.best(units, usual), shortlister.best(units, _GROWTH**2 * usual, 1)
    return _LENIENT if np.mean(found[:, 1:] >> ROW_BITS <= better[:, -1:] >> ROW_BITS) >= _TRIAL_RECALL else _STRICT


class Embeddings:
    """Shelves in the order of their keys, searched as one. Their rows are numbered through."""

    def __init__(self, shelves: Sequence[Shelf]) -> None:
        self._shelves = [shelf for shelf in shelves if len(shelf.corpus)]
        self._firsts = [0]
        for shelf in self._shelves:
            self._firsts.append(self._firsts[-1] + len(shelf.keys))
        self._count = sum(len(shelf.corpus) for shelf in self._shelves)

    def __len__(self) -> int:
        return self._count

    def nearest(
        self, queries: Reals, k: int, radius: float | None, oversample: float | None, work: WorkOptions
    ) -> Matches:
        """The k first hits within the radius. An infinite oversampling compares with every row."""
        k, tally = min(k, self._count), _Tally()
        length = math.ceil(min(k * oversample if oversample else max(k, _LEAST_K) * OVERSAMPLE, self._count))
        scores, step = np.empty((len(queries), k), np.int64), _BLOCK_QUERIES
        for span, units in _blocks(queries, max(min(step, _BLOCK_SCORES // max(k, 1)), 1), work) if k else ():
            lists = [
                _Shortlister(shelf, first, k, not oversample, work, tally).best(units, length)
                for shelf, first in zip(self._shelves, self._firsts, strict=False)
            ]
            scores[span] = lists[0] if len(lists) == 1 else _least(np.hstack(lists), k)
        plan = tally.plan(len(queries) * self._count)
        if radius is None:
            return self._matches(np.arange(len(queries) + 1) * k, scores.ravel(), plan)
        near = scores <= _bound(radius)
        return self._matches(np.append(0, near.sum(axis=1).cumsum()), scores[near], plan)

    def within(self, queries: Reals, radius: float, work: WorkOptions, max_hits: int) -> Matches:
        """Every hit, exactly."""
        owners, kept, count = [np.empty(0, np.int64)], [np.empty(0, np.int64)], 0
        for span, scores in self._all_scores(queries, work):
            near = scores <= _bound(radius)
            owners.append(span.start + near.nonzero()[0])
            kept.append(scores[near])
            if (count := count + len(kept[-1])) > max_hits:
                raise LimitExceeded(f"the answer has more than {max_hits:,} hits: tighten the threshold or give k")
        owner, scores = np.concatenate(owners), np.concatenate(kept)
        offsets = np.append(0, np.bincount(owner, minlength=len(queries)).cumsum())
        return self._matches(offsets, scores[np.lexsort((scores, owner))], _EXACT)

    def count(self, queries: Reals, radius: float, work: WorkOptions) -> Integers:
        counts = np.zeros(len(queries), np.int64)
        for span, scores in self._all_scores(queries, work):
            counts[span] += (scores <= _bound(radius)).sum(axis=1)
        return counts

    def _all_scores(self, queries: Reals, work: WorkOptions) -> Iterator[tuple[slice, Integers]]:
        for span, units in _blocks(queries, _BLOCK_QUERIES, work):
            for shelf, first in zip(self._shelves, self._firsts, strict=False):
                yield from ((span, scores) for scores in _scan(shelf, first, units, work))

    def _matches(self, offsets: Integers, scores: Integers, plan: Plan) -> Matches:
        numbers = scores & _ROW_MASK
        if len(self._shelves) == 1:
            keys = self._shelves[0].keys[numbers]
        else:
            keys, shelves = np.empty_like(numbers), np.searchsorted(self._firsts, numbers, "right") - 1
            for number in set(shelves.tolist()):
                here = shelves == number
                keys[here] = self._shelves[number].keys[numbers[here] - self._firsts[number]]
        return Matches(offsets, keys, (scores >> ROW_BITS) / STEPS, plan)


_EXACT = Plan("scan", "every row was compared by its real vector", 1.0, "cosine", True)


class _Tally:
    """How a search went."""

    compared = 0
    shortlisted = False

    def plan(self, comparisons: int) -> Plan:
        if not self.shortlisted:
            return _EXACT
        reason = "bits chose a shortlist, and its real vectors were compared"
        return Plan("shortlist", reason, min(self.compared / comparisons, 1.0), "cosine", False)


class _Shortlister(NamedTuple):
    shelf: Shelf
    first: int
    k: int
    adapting: bool
    work: WorkOptions
    tally: _Tally

    def best(self, units: Units, length: int, share: int = _FIRST_SHARE) -> Integers:
        """The least scores of each query, sorted, from so long a shortlist by one in `share` of the dimensions."""
        shelf, k, tally = self.shelf, self.k, self.tally
        if _SHORTLIST_COST * length >= len(shelf.corpus):
            tally.compared += len(units) * len(shelf.corpus)
            return self._least_of_all(units)
        if len(units) * length > _BLOCK_SCORES and len(units) > 1:
            return np.vstack([self.best(half, length, share) for half in np.array_split(units, 2)])
        tally.compared, tally.shortlisted = tally.compared + len(units) * length, True
        scores = self._rescored(units, self._shortlist(units, length, share))
        best, doubtful = _least(scores, k).copy(), np.empty(len(units), bool)
        # Of as many rows again that are like the list's second half, would too many beat its last hit?
        if self.adapting and find_close(scores, best, _deviations(shelf.tolerance * k / length), doubtful):
            best[doubtful] = self.best(units[doubtful], _GROWTH * length, max(share // 2, 1))
        return best

    def _shortlist(self, units: Units, length: int, share: int) -> Integers:
        corpus, offsets = self.shelf.corpus, units - self.shelf.centre
        read = max(corpus.bits, _FIRST_SHARE * _LEAST_COLUMNS) // share
        sizes, unread = np.abs(offsets), max(corpus.bits - read, 0)
        masks = np.packbits(sizes >= np.partition(sizes, unread, axis=1)[:, unread, None], axis=1) if unread else None
        found = corpus.search(
            np.packbits(offsets > 0, axis=1),
            corpus.plan(_HAMMING, length, None, "scan"),
            {"threads": self.work.get("threads")},
            None,
            masks,
        )
        return places(self.shelf.keys, found.rows).reshape(len(units), length)

    def _rescored(self, units: Units, rows: Integers) -> Integers:
        reals, step = self.shelf.reals, ceil_div(_BLOCK_VALUES, rows.shape[1] * units.shape[1])
        if step >= len(units):
            return score(reals, rows, units, self.first)

        def some(start: int) -> Integers:
            return score(reals, rows[start : start + step], units[start : start + step], self.first)

        return np.vstack(list(spread(some, range(0, len(units), step), self.work.get("threads"))))

    def _least_of_all(self, units: Units) -> Integers:
        held: list[Integers] = []
        for scores in _scan(self.shelf, self.first, units, self.work):
            held.append(scores)
            if len(held) > 1 and len(held) * scores.shape[1] > self.k:
                held = [_least(np.hstack(held), self.k)]
        return _least(np.hstack(held), self.k)


@lru_cache(maxsize=256)
def _deviations(share: float) -> float:
    """How far below its mean this share of a normal distribution lies."""
    return -NormalDist().inv_cdf(share)


def _scan(shelf: Shelf, first: int, units: Units, work: WorkOptions) -> Iterator[Integers]:
    """The scores of all a shelf's rows, some rows at a time."""
    everything = len(shelf.corpus) == len(shelf.keys)
    rows = (np.arange(len(shelf.keys)) if everything else places(shelf.keys, shelf.corpus.keys()))[None]
    step, progress = min(ceil_div(_BLOCK_VALUES, units.shape[1]), _BLOCK_SCORES // _BLOCK_QUERIES), work.get("progress")
    blocks = [rows[:, start : start + step] for start in range(0, rows.shape[1], step)]
    scoring = partial(score, shelf.reals, queries=units, first=first)
    for done, scores in enumerate(spread(scoring, blocks, work.get("threads") if len(blocks) > 1 else 1)):
        if progress and done:
            progress(done, len(blocks))
        yield scores


def _blocks(queries: Reals, step: int, work: WorkOptions) -> Iterator[tuple[slice, Units]]:
    for start in range(0, len(queries), step):
        if start and (progress := work.get("progress")):
            progress(start, len(queries))
        yield slice(start, start + step), units_of(queries[start : start + step])


def _least(scores: Integers, k: int) -> Integers:
    return np.sort(scores if scores.shape[1] < 1024 + 4 * k else np.partition(scores, k, axis=1)[:, :k], axis=1)[:, :k]


def _bound(radius: float) -> int:
    """The greatest score within a radius."""
    return round(min(radius, 2) * STEPS) << ROW_BITS | _ROW_MASK

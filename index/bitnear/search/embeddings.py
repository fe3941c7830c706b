"""Searching embeddings: bits choose a shortlist, and the real vectors rank it.

A row's bits say on which side of its segment's *centre* it lies in each dimension. A query reads only the columns of
the dimensions in which it is farthest from that centre. Each segment has a centre of its own, and so a shortlist of
its own. Unless the caller has fixed the oversampling, smaller segments start with shorter lists, and a query whose list
may well have missed a row is tried again, with more columns and a longer one.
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
from bitnear.kernel.cosines import ROW_BITS, STEPS, Queries, judge, score
from bitnear.kernel.signs import signs_of
from bitnear.kernel.traversal import Criteria
from bitnear.measures.measure import Measure
from bitnear.options import WorkOptions
from bitnear.packing import Packed, byte_length, ceil_div
from bitnear.results import Integers, Matches, Plan
from bitnear.search.corpus import Corpus
from bitnear.search.join import places
from bitnear.search.pool import spread

OVERSAMPLE = 10

Centre = NDArray[np.float64]
"""The mean of some vectors, each scaled to length 1."""

_HAMMING = Measure.parse("hamming")
_CENTRE_ROWS = 4096
_LEAST_K = 10
_LENIENT, _STRICT = 0.3, 0.02  # of k: the misses that may be expected, by an estimate that errs on the high side
_TRIAL_ROWS = 64
_TRIALS = (6, 128, 1, 0.99), (4, 192, 1, 0.985), (4, 192, 2, 0.99), (2, 384, 4, 0.99)
"""One in so many dimensions, but at least so many, and a list of this stretch must find this share."""
_GROWTH = 4
_LEAST_LENGTH = 24  # of a shortlist, for its second half to show a spread
_SHORTLIST_COST = 3  # rows compared, for each row shortlisted
_BLOCK_VALUES = 1 << 20  # of the rows that are read at a time, which stay in the cache for all the queries
_BLOCK_QUERIES = 256
_BLOCK_SCORES = 1 << 20
_ROW_MASK = (1 << ROW_BITS) - 1


class Effort(NamedTuple):
    """What a segment's embeddings need for their neighbours to be found."""

    columns: int
    """That a query reads at its first try."""
    stretch: int
    """How many times the usual length its first shortlist has."""
    tolerance: float
    """How many misses a shortlist may be expected to have, as a share of k."""


class Shelf(NamedTuple):
    """A segment's embeddings in the order of their keys, and the bits of the rows that may be found."""

    reals: Reals
    centre: Centre
    effort: Effort
    keys: Integers
    corpus: Corpus


def derive_bits(reals: Reals) -> tuple[Centre, Packed]:
    """The centre of some embeddings, and their bits."""
    sample = reals[:: ceil_div(len(reals), _CENTRE_ROWS)].astype(np.float64)
    centre = (sample / np.linalg.norm(sample, axis=1, keepdims=True)).mean(axis=0)
    bits, step = np.empty((len(reals), byte_length(len(centre))), np.uint8), ceil_div(_BLOCK_VALUES, len(centre))
    for start in range(0, len(reals), step):
        bits[start : start + step] = signs_of(np.ascontiguousarray(reals[start : start + step], np.float32), centre)
    return centre, bits


def effort_of(shelf: Shelf) -> Effort:
    """The least with which, for some of its rows as queries, a shortlist finds what a far longer one does."""
    usual, k, dimensions = _LEAST_K * OVERSAMPLE, _LEAST_K + 1, shelf.corpus.bits
    efforts = [Effort(max(dimensions // share, least), stretch, _LENIENT) for share, least, stretch, _ in _TRIALS]
    if _worth_shortlisting(usual, len(shelf.keys)):
        queries = np.ascontiguousarray(shelf.reals[:: ceil_div(len(shelf.keys), _TRIAL_ROWS)], np.float32)
        best = partial(_Shortlister(shelf, 0, k, 0, {"threads": 1}, _Tally()).best, queries, _no_scores(queries))
        farthest = best(_GROWTH**2 * usual, dimensions)[:, -1:] >> ROW_BITS
        for effort, (*_, recall) in zip(efforts, _TRIALS, strict=True):
            if np.mean(best(effort.stretch * usual, effort.columns)[:, 1:] >> ROW_BITS <= farthest) >= recall:
                return effort
    return efforts[1]._replace(tolerance=_STRICT)


class Embeddings:
    """Shelves in the order of their keys, searched as one. Their rows are numbered through."""

    def __init__(self, shelves: Sequence[Shelf]) -> None:
        self._shelves = [shelf for shelf in shelves if len(shelf.corpus)]
        self._firsts = [0]
        for shelf in self._shelves:
            self._firsts.append(self._firsts[-1] + len(shelf.keys))
        self._count = sum(len(shelf.corpus) for shelf in self._shelves)
        self._by_size = sorted(zip(self._shelves, self._firsts, strict=False), key=lambda each: -len(each[0].corpus))

    def __len__(self) -> int:
        return self._count

    def nearest(
        self, queries: Queries, k: int, radius: float | None, oversample: float | None, work: WorkOptions
    ) -> Matches:
        """The k first hits within the radius. An infinite oversampling compares with every row."""
        k, tally = min(k, self._count), _Tally()
        length = math.ceil(min(k * oversample if oversample else max(k, _LEAST_K) * OVERSAMPLE, self._count))
        step, blocks = max(min(_BLOCK_QUERIES, _BLOCK_SCORES // max(k, 1)), 1), []
        for _, some in _blocks(queries, step, work) if k else ():
            best = _no_scores(some)
            for shelf, first in self._by_size:
                columns, stretch, tolerance = shelf.effort
                part = self._part_of(length, len(shelf.corpus))
                own, misses = (length, 0.0) if oversample else (stretch * part, tolerance * k * part / length)
                best = _Shortlister(shelf, first, k, misses, work, tally).best(some, best, own, columns)
            blocks.append(best)
        scores = blocks[0] if len(blocks) == 1 else np.vstack(blocks or [np.empty((len(queries), k), np.int64)])
        plan = tally.plan(len(queries) * self._count)
        if radius is None:
            return self._matches(np.arange(len(queries) + 1) * k, scores.ravel(), plan)
        near = scores <= _bound(radius)
        return self._matches(np.append(0, near.sum(axis=1).cumsum()), scores[near], plan)

    def within(self, queries: Queries, radius: float, work: WorkOptions, max_hits: int) -> Matches:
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

    def count(self, queries: Queries, radius: float, work: WorkOptions) -> Integers:
        counts = np.zeros(len(queries), np.int64)
        for span, scores in self._all_scores(queries, work):
            counts[span] += (scores <= _bound(radius)).sum(axis=1)
        return counts

    def _part_of(self, length: int, rows: int) -> int:
        """The first shortlist of a shelf of so many rows, if that of the largest has this length."""
        if not _worth_shortlisting(length, rows):
            return length
        return min(_LEAST_LENGTH + length * rows // len(self._by_size[0][0].corpus), length)

    def _all_scores(self, queries: Queries, work: WorkOptions) -> Iterator[tuple[slice, Integers]]:
        for span, some in _blocks(queries, _BLOCK_QUERIES, work):
            for shelf, first in self._by_size:
                yield from ((span, scores) for scores in _scan(shelf, first, some, work))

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
    misses: float
    """So many may be expected of a shortlist before it is lengthened. With 0, it never is."""
    work: WorkOptions
    tally: _Tally

    def best(self, queries: Queries, earlier: Integers, length: int, columns: int) -> Integers:
        """Each query's least scores, sorted: of its earlier ones, and so long a shortlist by so many dimensions."""
        shelf, k, tally, count = self.shelf, self.k, self.tally, len(queries)
        if not _worth_shortlisting(length, len(shelf.corpus)):
            tally.compared += count * len(shelf.corpus)
            return self._least_of_all(queries, earlier)
        if count * length > _BLOCK_SCORES and count > 1:
            halves = slice(count // 2), slice(count // 2, None)
            return np.vstack([self.best(queries[half], earlier[half], length, columns) for half in halves])
        tally.compared, tally.shortlisted = tally.compared + count * length, True
        scores = self._rescored(queries, self._shortlist(queries, length, columns))
        # Of as many rows again that are like the list's second half, would too many beat the last hit?
        best, doubtful = judge(earlier, scores, k, self.misses and _deviations(self.misses / length))
        if len(doubtful):
            best[doubtful] = self.best(queries[doubtful], earlier[doubtful], _GROWTH * length, 2 * columns)
        return best

    def _shortlist(self, queries: Queries, length: int, columns: int) -> Integers:
        shelf, masked = self.shelf, columns < len(self.shelf.centre)
        criteria = Criteria(_HAMMING.terms, shelf.corpus.bits, length, math.inf, False, masked)
        signs = signs_of(queries, shelf.centre, columns if masked else None)
        found = shelf.corpus.answer(signs, criteria, self.work.get("threads"), None, None)
        return places(shelf.keys, found.keys).reshape(len(queries), length)

    def _rescored(self, queries: Queries, rows: Integers) -> Integers:
        reals, step = self.shelf.reals, ceil_div(_BLOCK_VALUES, rows.shape[1] * queries.shape[1])
        if step >= len(queries):
            return score(reals, rows, queries, self.first)

        def some(start: int) -> Integers:
            return score(reals, rows[start : start + step], queries[start : start + step], self.first)

        return np.vstack(list(spread(some, range(0, len(queries), step), self.work.get("threads"))))

    def _least_of_all(self, queries: Queries, best: Integers) -> Integers:
        held: list[Integers] = []
        for scores in _scan(self.shelf, self.first, queries, self.work):
            if held and len(held) * held[0].shape[1] > self.k:
                best, held = judge(best, np.hstack(held), self.k, 0)[0], []
            held.append(scores)
        return judge(best, np.hstack(held), self.k, 0)[0]


def _worth_shortlisting(length: int, rows: int) -> bool:
    """Whether so long a shortlist is quicker than comparing with all of so many rows."""
    return _SHORTLIST_COST * length < rows


@lru_cache(maxsize=256)
def _deviations(share: float) -> float:
    """How far below its mean this share of a normal distribution lies."""
    return -NormalDist().inv_cdf(share)


def _scan(shelf: Shelf, first: int, queries: Queries, work: WorkOptions) -> Iterator[Integers]:
    """The scores of all a shelf's rows, some rows at a time."""
    everything = len(shelf.corpus) == len(shelf.keys)
    rows = (np.arange(len(shelf.keys)) if everything else places(shelf.keys, shelf.corpus.keys()))[None]
    step, progress = (
        min(ceil_div(_BLOCK_VALUES, queries.shape[1]), _BLOCK_SCORES // _BLOCK_QUERIES),
        work.get("progress"),
    )
    blocks = [rows[:, start : start + step] for start in range(0, rows.shape[1], step)]
    scoring = partial(score, shelf.reals, queries=queries, first=first)
    for done, scores in enumerate(spread(scoring, blocks, work.get("threads") if len(blocks) > 1 else 1)):
        if progress and done:
            progress(done, len(blocks))
        yield scores


def _blocks(queries: Queries, step: int, work: WorkOptions) -> Iterator[tuple[slice, Queries]]:
    for start in range(0, len(queries), step):
        if start and (progress := work.get("progress")):
            progress(start, len(queries))
        yield slice(start, start + step), queries[start : start + step]


def _no_scores(queries: Queries) -> Integers:
    return np.empty((len(queries), 0), np.int64)


def _bound(radius: float) -> int:
    """The greatest score within a radius."""
    return round(min(radius, 2) * STEPS) << ROW_BITS | _ROW_MASK

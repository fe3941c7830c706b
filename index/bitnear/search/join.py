"""Many rows against many: each row becomes a query, and the pairs come as a stream of bounded blocks."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitnear.arguments import whole_number
from bitnear.errors import InvalidInput, LimitExceeded
from bitnear.kernel.found import owners
from bitnear.kernel.lanes import LANE_ROWS
from bitnear.measures.measure import Measure
from bitnear.options import MaxDistance, PairOptions, given
from bitnear.packing import Packed
from bitnear.results import Distances, Integers, Pairs
from bitnear.search.corpus import Corpus

MAX_PAIRS = 100_000_000

_SAMPLE_ROWS = 1024
_LEAST_SAMPLE = 32
_TRIANGLE_STEPS = 16  # or more, since inside each step pairs are counted twice
_MOST_STEP_LANES = 16
_RUN_ROWS = 32_768  # queries taken out of the columns at a time


class PairBlock(NamedTuple):
    """Some pairs, by their keys."""

    left: Integers
    right: Integers
    distances: Distances

    def where(self, chosen: NDArray[np.bool_ | np.int64] | slice) -> PairBlock:
        return PairBlock(self.left[chosen], self.right[chosen], self.distances[chosen])


class Run(NamedTuple):
    """Rows that are searched for together, in the lanes from `start` onwards."""

    keys: Integers
    vectors: Packed
    start: tuple[int, int] = (0, 0)


def check_symmetric(measure: Measure, job: str) -> None:
    if not measure.symmetric:
        raise InvalidInput(f"weights must be equal for {job}: otherwise tversky depends on which row comes first")


def places(keys: Integers, some: Integers) -> Integers:
    """Where some keys stand among all, which ascend."""
    first = keys.item(0) if len(keys) else 0
    return some - first if len(keys) and keys.item(-1) - first == len(keys) - 1 else keys.searchsorted(some)


class Join:
    """The pairs that a radius or a k picks out.

    With `other` or `k`, the left row is the query and the right one its hit. Otherwise the pairs are *unordered*: each
    comes once, with the lower key on the left. A row is paired with itself only through `other`.
    """

    def __init__(
        self,
        corpus: Corpus,
        measure: Measure,
        max_distance: MaxDistance,
        options: PairOptions,
        other: Corpus | None = None,
        max_pairs: int = MAX_PAIRS,
    ) -> None:
        """`max_pairs` holds unless the options have their own."""
        radius, k = measure.radius(max_distance, options.get("min_similarity")), options.get("k")
        if radius is None and k is None:
            raise InvalidInput("give max_distance, min_similarity or k")
        if other is not None and other.bits != corpus.bits:
            raise InvalidInput(f"other has vectors of {other.bits:,} bits, but these have {corpus.bits:,}")
        self.unordered = k is None and other is None
        if self.unordered:
            check_symmetric(measure, "unordered pairs")
        self._corpus, self._targets, self._own = corpus, corpus if other is None else other, other is None
        self._k = None if k is None else whole_number("k", k, 1)
        self._planned = self._targets.plan(measure, self._k and self._k + self._own, radius, options.get("strategy"))
        threads, self._progress = options.get("threads"), options.get("progress")
        self._max_pairs = whole_number("max_pairs", given(options).get("max_pairs", max_pairs), 0)
        self._threads = None if threads is None else whole_number("threads", threads, 1)
        self._thresholded = radius is not None
        self._spared = self._compared = 0
        self.keys = corpus.keys()

    def blocks(self) -> Iterator[PairBlock]:
        """Every pair: unordered ones in no set order, others by left key and then as a search orders its hits.

        More than `max_pairs` are refused: at once if a sample shows that, and otherwise when they are passed.
        """
        self._foresee()

        def counted(room: int) -> Iterator[PairBlock]:
            for block in self._walk(_triangle_runs(self._corpus) if self.unordered else self._key_runs()):
                if (room := room - len(block.left)) < 0:
                    raise _too_many(f"more than {self._max_pairs:,}", self._max_pairs)
                yield block

        return counted(self._max_pairs)

    def links(self) -> Iterator[PairBlock]:
        """Enough of the unordered pairs to connect the rows as all of them would.

        Of a run's equal rows only the first is searched for. No row is nearer to it than its copies are, so either it
        finds them all or none of them has any neighbour.
        """
        return self._walk(map(_without_copies, _triangle_runs(self._corpus)))

    def collect(self) -> Pairs:
        """All the blocks as one, with unordered pairs by left key and then by right."""
        nothing = PairBlock(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
        pairs = PairBlock(*map(np.concatenate, zip(nothing, *self.blocks(), strict=True)))
        if self.unordered:
            pairs = pairs.where(
                np.argsort(places(self.keys, pairs.left) * len(self.keys) + places(self.keys, pairs.right))
            )
        return Pairs(*pairs, self._planned.report(self._spared, self._compared))

    def _key_runs(self) -> Iterator[Run]:
        for first in range(0, len(self.keys), _RUN_ROWS):
            run = self.keys[first : first + _RUN_ROWS]
            yield Run(run, self._corpus.vectors(run))

    def _walk(self, runs: Iterator[Run]) -> Iterator[PairBlock]:
        rows, done = len(self.keys), 0
        begun = np.zeros(rows, bool)  # by place: the rows of this run and of the earlier ones
        for keys, vectors, start in runs:
            begun[places(self.keys, keys)] = True
            ahead, first = _slots_from(self._targets, *start), 0
            for found in self._targets.blocks(vectors, self._planned.criteria, self._threads, start):
                count = len(found.counts)
                block = PairBlock(keys[first + owners(found.offsets)], found.keys, found.distances)
                first, done = first + count, done + count
                self._spared, self._compared = self._spared + found.spared, self._compared + count * ahead
                if self._progress:  # in a triangle, the work left shrinks as the square of the rows left
                    self._progress(rows - (rows - done) ** 2 // rows if self.unordered else done, rows)
                if self.unordered:
                    yield _once(block, begun[places(self.keys, found.keys)])
                else:
                    yield self._without_selves(block, found.offsets)

    def _without_selves(self, block: PairBlock, offsets: Integers) -> PairBlock:
        """One more than k was asked for, as the row itself. Where copies have crowded that out, the last must go."""
        if not self._own:
            return block
        kept, query = block.left != block.right, owners(offsets)
        full = np.bincount(query[kept], minlength=len(offsets) - 1) > (self._k or math.inf)
        kept[offsets[1:][full] - 1] = False
        return block.where(kept)

    def _foresee(self) -> None:
        """Refuse a job whose estimate passes the limit by two standard errors."""
        max_pairs, rows, share = self._max_pairs, len(self._corpus), 2 if self.unordered else 1
        most = min(self._k or math.inf, len(self._targets) - self._own)
        if rows * most // share <= max_pairs:
            return
        if not self._thresholded:
            raise _too_many(f"{rows * most:,}", max_pairs)
        keys = np.random.default_rng(0).choice(self.keys, min(rows, _SAMPLE_ROWS), replace=False)
        hits = np.empty(0)
        for found in self._targets.blocks(self._corpus.vectors(keys), self._planned.criteria, self._threads):
            hits = np.append(hits, np.maximum(found.counts - self._own, 0))
            estimate, error = hits.mean() * rows / share, hits.std() / math.sqrt(len(hits)) * rows / share
            if len(hits) >= min(rows, _LEAST_SAMPLE) and estimate - 2 * error > max_pairs:
                raise _too_many(f"about {float(f'{estimate:.3g}'):,.0f}", max_pairs)
            if self._progress:
                self._progress(0, rows)


def _triangle_runs(corpus: Corpus) -> Iterator[Run]:
    """The rows of a few lanes at a time, each run starting at its own first lane: together, the upper triangle."""
    lanes = min(max(corpus.slots // (_TRIANGLE_STEPS * LANE_ROWS) & -2, 2), _MOST_STEP_LANES)  # whole panels
    size = lanes * LANE_ROWS
    for number, part in enumerate(corpus.parts):
        slots = part.slots()
        for i, here in enumerate(np.split(slots, slots.searchsorted(np.arange(size, len(part.tiles), size)))):
            if len(here):
                yield Run(part.tiles.keys[here], part.tiles.vectors(here), (number, i * lanes))


def _slots_from(corpus: Corpus, part: int, lane: int) -> int:
    return sum(len(each.tiles) for each in corpus.parts[part:]) - lane * LANE_ROWS


def _once(block: PairBlock, inside: NDArray[np.bool_]) -> PairBlock:
    """Inside the queries' own run each pair is found from both ends, and each row finds itself."""
    left, right, distances = block.where((block.left < block.right) | ~inside)
    return PairBlock(np.minimum(left, right), np.maximum(left, right), distances)


def _without_copies(run: Run) -> Run:
    by_key = np.argsort(run.keys)
    whole_rows = run.vectors[by_key].view(f"V{run.vectors.shape[1]}").ravel()
    firsts = np.sort(by_key[np.unique(whole_rows, return_index=True)[1]])
    return Run(run.keys[firsts], run.vectors[firsts], run.start)


def _too_many(amount: str, max_pairs: int) -> LimitExceeded:
    return LimitExceeded(
        f"there are {amount} pairs, but max_pairs is {max_pairs:,}: tighten the threshold, lower k or raise it"
    )

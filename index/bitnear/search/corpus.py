"""Some segments, each under a mask, searched as one: on the caller's thread if the job is small, else on the pool."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from bitnear.arguments import whole_number
from bitnear.errors import InvalidInput, LimitExceeded
from bitnear.kernel.found import Found, chain, merge
from bitnear.kernel.schedule import Stripe
from bitnear.kernel.tiles import Mask, Tiles
from bitnear.kernel.traversal import Criteria, traverse
from bitnear.measures.formulas import HAMMING
from bitnear.measures.measure import Measure
from bitnear.options import WorkOptions
from bitnear.packing import Packed, byte_length, ceil_div
from bitnear.results import Distances, Integers, Matches
from bitnear.search.guessing import LEAST_K, sample_of, with_guess, worth_guessing
from bitnear.search.planner import UNLIMITED, PlannedSearch, plan_search
from bitnear.search.pool import spread, together
from bitnear.work import Progress, cpu_count

_POOL_COST = 8 << 20  # column bytes below which waking another thread costs more than it saves
_BLOCK_COST = 32 << 30  # column bytes in one kernel call, which cannot be cancelled
_FEW_QUERIES = 128  # up to which a cheap search is one traversal, with no report of progress
_BLOCK_QUERIES = 4096  # enough to pay for reading the tiles, few enough for their states to stay in the cache
_BLOCK_BITS = 1 << 23  # of all its queries, whose lists of columns take up to six bytes a bit
_BLOCK_HITS = 1 << 21  # a block with more is split, which bounds the memory of a stream


class Part(NamedTuple):
    tiles: Tiles
    mask: Mask | None = None

    def slots(self) -> Integers:
        """The slots that the mask allows."""
        if self.mask is None:
            return np.arange(len(self.tiles))
        return np.flatnonzero(np.unpackbits(self.mask.view(np.uint8), bitorder="little"))


def masks_of(masks: Packed | None, span: slice) -> Packed | None:
    """Those of a span of the queries."""
    return masks if masks is None or len(masks) == 1 else masks[span]


class Corpus:
    """Rows to search. Keys must be unique across the parts.

    `traverse`, `stripes`, `block_size` and `spread` say where the kernel runs: here, on this process's threads. A
    corpus that is not `local` replaces those four, and shares all the rest.
    """

    local = True

    def __init__(self, bits: int, parts: Sequence[Part]) -> None:
        self.bits, self._length = bits, byte_length(bits)
        # The largest part is the likeliest to hold near rows, which shrink the radius for the others.
        self.parts = sorted((part for part in parts if len(part.tiles)), key=lambda part: -len(part.tiles))
        self.slots = self.cost = self.max_ones = 0
        table = []
        for tiles, mask in self.parts:
            if mask is not None and (8 * mask.nbytes < len(tiles) or mask.nbytes % 64 or not mask.flags.c_contiguous):
                raise ValueError("a mask must be contiguous and cover every lane of its tiles")
            table.append((tiles.address, 0 if mask is None else mask.ctypes.data, 0))
            self.slots += len(tiles)
            self.cost += tiles.cost
            self.max_ones = max(self.max_ones, tiles.max_ones)
        self.table = np.array(table, np.int64).reshape(-1, 3)

    def __len__(self) -> int:
        return self._count

    def __reduce__(self) -> tuple[object, ...]:
        return Corpus, (self.bits, self.parts)

    def plan(
        self, measure: Measure, k: int | None = None, radius: float | None = None, strategy: str | None = None
    ) -> PlannedSearch:
        """The search for each query's k first rows within the radius."""
        k = None if k is None else whole_number("k", k, 1)
        return plan_search(self.bits, self.max_ones, measure, k, radius, strategy)

    def search(
        self,
        queries: Packed,
        planned: PlannedSearch,
        work: WorkOptions,
        max_hits: int | None = None,
        masks: Packed | None = None,
    ) -> Matches:
        """The hits as keys. All the queries together may have `max_hits`.

        `masks` has one row, or one for each query: Hamming distances are then taken over its set bits alone.
        """
        queries, criteria = self.masked(queries, planned.criteria, masks)
        found = self.answer(queries, criteria, work.get("threads"), max_hits, work.get("progress"))
        plan = planned.report(found.spared, len(queries) * self.slots)
        return tuple.__new__(Matches, (found.offsets, found.keys, found.distances, plan))

    def count(
        self, queries: Packed, planned: PlannedSearch, work: WorkOptions, masks: Packed | None = None
    ) -> Integers:
        """How many hits `search` would give each query. None is kept, so any number of them takes no memory."""
        queries, criteria = self.masked(queries, planned.criteria._replace(k=UNLIMITED, counting=True), masks)
        found = self.answer(queries, criteria, work.get("threads"), None, work.get("progress"))
        return np.minimum(found.counts, planned.criteria.k)

    def answer(
        self, queries: Packed, criteria: Criteria, threads: int | None, max_hits: int | None, progress: Progress | None
    ) -> Found:
        """Find the hits, in whichever way suits the size of the job."""
        count, length = queries.shape
        if length != (2 * self._length if criteria.masked else self._length):
            raise ValueError(f"queries of {self.bits} bits are needed")
        if threads is not None and (type(threads) is not int or threads < 1):
            threads = whole_number("threads", threads, 1)
        allowance = UNLIMITED if max_hits is None else max_hits
        if self.runs_at_once(count, criteria.k, threads):
            found = traverse(self.table, queries, criteria, allowance)
        elif count == 1 or self._is_small(count):
            found = self.traverse(queries, criteria, allowance, stripes=self.stripes(threads))
        else:
            found = self._traverse_in_blocks(queries, criteria, threads, allowance, progress)
        if found.crowded or len(found.keys) > allowance:
            raise LimitExceeded(
                f"the answer has more than {allowance:,} hits: tighten the threshold, lower k or send fewer queries"
            )
        return found

    def runs_at_once(self, queries: int, k: int, threads: int | None) -> bool:
        """Whether so many queries are best given straight to the kernel, on the caller's thread."""
        unshared = self._is_small(queries) or queries == threads == 1
        return unshared and self.local and not LEAST_K <= k < UNLIMITED

    def traverse(
        self, queries: Packed, criteria: Criteria, allowance: int, start: tuple[int, int] = (0, 0), stripes: int = 1
    ) -> Found:
        """One pass over the rows from `start`, a (part, lane), onwards, on as many threads as `stripes`."""
        table = self.table
        if start != (0, 0):
            table = table[start[0] :].copy()
            table[0, 2] = start[1]

        def search(rows: Packed, radii: Distances) -> Found:
            one_stripe = partial(self._traverse_stripe, table, rows, criteria, allowance, radii, stripes)
            return merge(together(one_stripe, stripes), criteria.k)

        if worth_guessing(criteria, self.slots):
            sample = self._sample  # which owns the masks that its table points to
            return with_guess(queries, criteria, lambda few: traverse(sample.table, queries, few, UNLIMITED), search)
        return search(queries, np.full(len(queries), criteria.radius, np.float64))

    def stripes(self, threads: int | None) -> int:
        """How many threads are worth sharing one traversal among."""
        return min(threads or cpu_count(), cpu_count(), self.cost // _POOL_COST + 1)

    def block_size(self, queries: int, k: int, threads: int | None, machines: int = 1) -> int:
        """How many of these queries go into one traversal: the same number of blocks for each thread.

        Summaries spare a query half its reads or more, so twice as many queries are needed to pay for a sweep.
        """
        threads = threads or cpu_count()
        by_time, by_memory = machines * _BLOCK_COST // (self.cost or 1), _BLOCK_BITS // self.bits
        summarised = any(part.tiles.shape.summaries for part in self.parts)
        most = min(by_time, by_memory, _BLOCK_QUERIES) * (2 if summarised else 1)
        most = max(min(most, _BLOCK_HITS // k) if k < self.slots else most, 8)
        rounds = ceil_div(queries, most * threads)
        return ceil_div(queries, rounds * threads)

    def spread[T](self, function: Callable[[Packed], T], blocks: Iterable[Packed], threads: int | None) -> Iterator[T]:
        """Like `map`, with several blocks under way."""
        return spread(function, blocks, threads)

    def blocks(
        self,
        queries: Packed,
        criteria: Criteria,
        threads: int | None,
        start: tuple[int, int] = (0, 0),
        allowance: int = UNLIMITED,
    ) -> Iterator[Found]:
        """The answers to successive runs of the queries, each of bounded size unless it is that of a single query.

        An answer is crowded only if it passes the allowance by itself.
        """

        def answer(block: Packed) -> tuple[Packed, Found]:
            return block, self.traverse(
                block, criteria, min(_BLOCK_HITS if len(block) > 1 else self.slots, allowance), start
            )

        def in_runs_of(size: int, rows: Packed) -> Iterator[Found]:
            for block, found in self.spread(answer, (rows[i : i + size] for i in range(0, len(rows), size)), threads):
                divisible = found.crowded and len(block) > 1 and allowance > _BLOCK_HITS
                yield from in_runs_of(ceil_div(len(block), 4), block) if divisible else [found]

        return in_runs_of(self.block_size(len(queries) or 1, criteria.k, threads), queries)

    def keys(self) -> Integers:
        """The keys of the allowed rows, ascending."""
        return np.sort(np.concatenate([np.empty(0, np.int64), *(p.tiles.keys[p.slots()] for p in self.parts)]))

    def vectors(self, keys: Integers) -> Packed:
        """The rows with these keys."""
        rows = np.empty((len(keys), self._length), np.uint8)
        for part in self.parts:
            slots = part.slots()
            slots = slots[np.argsort(part.tiles.keys[slots])]
            if len(slots):
                slots = slots[np.minimum(np.searchsorted(part.tiles.keys[slots], keys), len(slots) - 1)]
                here = part.tiles.keys[slots] == keys
                rows[here] = part.tiles.vectors(slots[here])
        return rows

    @cached_property
    def _count(self) -> int:
        return sum(len(tiles) if mask is None else int(np.bitwise_count(mask).sum()) for tiles, mask in self.parts)

    @cached_property
    def _sample(self) -> Corpus:
        return Corpus(self.bits, [Part(t, sample_of(t.everything if mask is None else mask)) for t, mask in self.parts])

    def masked(self, queries: Packed, criteria: Criteria, masks: Packed | None) -> tuple[Packed, Criteria]:
        """A query travels in one row with its mask, so that whatever splits the queries keeps the two together."""
        queries = np.ascontiguousarray(queries, np.uint8)
        if masks is None:
            return queries, criteria
        if criteria.terms[0] != HAMMING:
            raise InvalidInput("a mask applies only to the measure hamming")
        rows = np.empty((len(queries), 2 * self._length), np.uint8)
        rows[:, : self._length], rows[:, self._length :] = queries, masks
        return rows, criteria._replace(masked=True)

    def _is_small(self, queries: int) -> bool:
        return queries <= _FEW_QUERIES and queries * self.cost < _POOL_COST

    def _traverse_stripe(
        self,
        table: Integers,
        rows: Packed,
        criteria: Criteria,
        allowance: int,
        radii: Distances,
        among: int,
        number: int,
    ) -> Found:
        """A thread that runs this holds the corpus and the radii, so it may outlive a caller who is interrupted."""
        return traverse(table, rows, criteria, allowance, Stripe(number, among, radii.ctypes.data))

    def _traverse_in_blocks(
        self, queries: Packed, criteria: Criteria, threads: int | None, allowance: int, progress: Progress | None
    ) -> Found:
        answers, done = [], 0
        for found in self.blocks(queries, criteria, threads, allowance=allowance):
            answers.append(found)
            done, allowance = done + len(found.offsets) - 1, allowance - len(found.keys)
            if found.crowded or allowance < 0:
                return found._replace(crowded=True)
            if progress:
                progress(done, len(queries))
        return chain(answers)

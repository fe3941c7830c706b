"""A corpus whose large segments are searched where they are held."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from bitnear.errors import Unavailable
from bitnear.kernel.found import Found, merge
from bitnear.kernel.tiles import Tiles
from bitnear.kernel.traversal import Criteria
from bitnear.packing import Packed
from bitnear.search.corpus import Corpus, Part
from bitnear.search.pool import map_ahead
from bitnear.sharding.joining import last_line, ray
from bitnear.sharding.node import Holding, Node
from bitnear.sharding.shard import Lacking, Piece

_ATTEMPTS = 5  # a search that outlives so many failures may be their cause


class Servers(Protocol):
    """What a corpus needs of its cluster."""

    waiters: ThreadPoolExecutor

    def cores(self) -> int: ...

    def servers(self, holdings: Sequence[Holding]) -> list[Node | None]: ...


class ShardedCorpus(Corpus):
    """Plans, splits and merges as any corpus does. Here `threads` counts those on each node."""

    local = False

    def __init__(self, bits: int, parts: Sequence[Part], holdings: Mapping[Tiles, Holding], cluster: Servers) -> None:
        super().__init__(bits, parts)
        self._cluster = cluster
        self._holdings = {i: holdings[tiles] for i, (tiles, _) in enumerate(self.parts) if tiles in holdings}
        self._pieces = {i: _piece(holding, self.parts[i]) for i, holding in self._holdings.items()}

    def traverse(
        self, queries: Packed, criteria: Criteria, allowance: int, start: tuple[int, int] = (0, 0), stripes: int = 1
    ) -> Found:
        """Every part counts exactly once: those of a call that fails are asked for again, wherever they are then."""

        def skip(numbers: list[int]) -> int:
            return start[1] if numbers[0] == start[0] else 0

        left, unmasked, answers = list(range(start[0], len(self.parts))), set[int](), []
        for _ in range(_ATTEMPTS):
            (here, shares), left, calls = self._shares(left), [], {}
            for node, numbers in shares.items():
                pieces = [self._piece(number, unmasked) for number in numbers]
                calls[node] = node.traverse(pieces, queries, criteria, allowance, skip(numbers), stripes)
            if here:
                corpus = Corpus(self.bits, [self.parts[number] for number in here])
                answers.append(corpus.traverse(queries, criteria, allowance, (0, skip(here))))
            for node, call in calls.items():
                try:
                    reply = node.result(call)
                except ray.exceptions.RayTaskError as error:
                    raise Unavailable(f"Ray node {node.id[:8]} could not search: {last_line(error)}") from error
                except ray.exceptions.RayError, Unavailable:
                    reply = Lacking({self._pieces[number].segment for number in shares[node]}, set())
                if isinstance(reply, Lacking):
                    if reply.segments:
                        node.doubt(reply.segments)
                    unmasked |= reply.segments | reply.masks
                    left += shares[node]
                else:
                    answers.append(reply)
            if not left:
                return merge(answers, criteria.k)
        raise Unavailable("the Ray nodes failed again and again during this search")

    def stripes(self, threads: int | None) -> int:
        return threads or self._cluster.cores() or 1

    def block_size(self, queries: int, k: int, threads: int | None, machines: int = 1) -> int:
        holders = {holding.holder for holding in self._holdings.values()}
        return super().block_size(queries, k, self.stripes(threads), len(holders))

    def spread[T](self, function: Callable[[Packed], T], blocks: Iterable[Packed], threads: int | None) -> Iterator[T]:
        """Unless told otherwise, each core has a second block waiting, so that none is idle while replies travel."""
        return map_ahead(self._cluster.waiters, function, blocks, threads or 2 * self.stripes(None) + 1)

    def _shares(self, numbers: list[int]) -> tuple[list[int], dict[Node, list[int]]]:
        """These parts, in order: those to search here, and each node's."""
        held = [number for number in numbers if number in self._holdings]
        servers = dict(zip(held, self._cluster.servers([self._holdings[number] for number in held]), strict=True))
        here: list[int] = []
        shares: dict[Node, list[int]] = defaultdict(list)
        for number in sorted(numbers):
            (shares[node] if (node := servers.get(number)) else here).append(number)
        return here, shares

    def _piece(self, number: int, unmasked: set[int]) -> Piece:
        piece = self._pieces[number]
        return piece._replace(mask=self.parts[number].mask) if piece.segment in unmasked else piece


def _piece(holding: Holding, part: Part) -> Piece:
    """The mask of live rows goes by its generation. Any other, such as a filter's, goes with each call."""
    generation, live = holding.live
    if part.mask is not None and part.mask is live:
        return Piece(holding.name, generation, None)
    return Piece(holding.name, None, part.mask)

"""What runs on each node: an actor that holds some segments, and searches them with the kernel of one machine.

It is a cache and no more. It starts empty, after a restart too, and says so when it lacks what a call names.
"""

import hashlib
import pickle
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitnear.kernel.found import Found
from bitnear.kernel.tiles import Mask, Tiles, aligned_zeros
from bitnear.kernel.traversal import Criteria
from bitnear.packing import Packed
from bitnear.search.corpus import Corpus, Part
from bitnear.search.index import warm_up

_GENERATIONS = 4  # of a segment's mask: searches that began before a delete still name the older ones


class Piece(NamedTuple):
    """A `Part` as it travels. With neither a generation nor a mask, every row counts."""

    segment: int
    generation: int | None
    """Names the segment's mask of live rows, which is sent only when the shard lacks it."""
    mask: Mask | None


class Lacking(NamedTuple):
    """The reply in place of an answer: the segments that are not here, and those whose masks are not."""

    segments: set[int]
    masks: set[int]


@cache
def release() -> str:
    """A digest of the engine's source. Segments are raw memory, so a node with other code could misread them."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


class Shard:
    """Many threads call `traverse`, and one at a time `keep` and `receive`."""

    def __init__(self, cores: int, expected_release: str) -> None:
        if release() != expected_release:
            raise RuntimeError("this node has another release of bitnear than the serving process")
        warm_up()
        self._cores, self._turns = cores, threading.Semaphore(cores)
        self._segments: dict[int, tuple[Tiles, dict[int, Mask]]] = {}
        self._arriving: dict[tuple[int, int], NDArray[np.uint8]] = {}
        self._lock = threading.Lock()

    def keep(self, segments: set[int]) -> set[int]:
        """Drop all but these, and say which of them are here."""
        self._segments = {name: held for name, held in self._segments.items() if name in segments}
        self._arriving = {}
        return set(self._segments)

    def receive(self, segment: int, size: int, start: int, chunk: NDArray[np.uint8]) -> bool:
        """Take a segment's next bytes. False if the earlier ones are gone, as after a restart."""
        if start == 0:
            self._arriving = {(segment, 0): aligned_zeros(size)}
        if (segment, start) not in self._arriving:
            return False
        memory, end = self._arriving.pop((segment, start)), start + len(chunk)
        memory[start:end] = chunk
        if end == size:
            self._segments[segment] = Tiles(memory), {}
        else:
            self._arriving[segment, end] = memory
        return True

    def traverse(self, arguments: bytes) -> bytes:
        """`_traverse`, pickled both ways: Ray passes bytes much sooner than tuples of small arrays."""
        return pickle.dumps(self._traverse(*pickle.loads(arguments)))

    def _traverse(
        self, pieces: Sequence[Piece], queries: Packed, criteria: Criteria, allowance: int, skip: int, stripes: int
    ) -> Found | Lacking:
        """`Corpus.traverse` of the pieces, largest first, with the first `skip` of the first one left out."""
        parts = self._parts(pieces)
        if isinstance(parts, Lacking):
            return parts
        corpus = Corpus(criteria.bits, parts)
        # Blocks of queries queue for the cores, and a single query goes past them.
        with self._turns if len(queries) > 1 else nullcontext():
            return corpus.traverse(queries, criteria, allowance, (0, skip), corpus.stripes(min(stripes, self._cores)))

    def _parts(self, pieces: Sequence[Piece]) -> list[Part] | Lacking:
        segments, parts, lacking = self._segments, [], Lacking(set(), set())
        for segment, generation, mask in pieces:
            if segment not in segments:
                lacking.segments.add(segment)
                continue
            tiles, masks = segments[segment]
            if generation is not None and mask is not None:
                with self._lock:
                    masks[generation] = mask
                    if len(masks) > _GENERATIONS:
                        del masks[next(iter(masks))]
            elif generation is not None and (mask := masks.get(generation)) is None:
                lacking.masks.add(segment)
            parts.append(Part(tiles, mask))
        return lacking if any(lacking) else parts

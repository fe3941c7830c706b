"""Many short texts, each put together from pieces that lie anywhere in memory, with no object made for any."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bitnear.kernel.jit import entry, kernel
from bitnear.kernel.lanes import prefetch
from bitnear.kernel.pointers import address_of, memcpy, pointer_to
from bitnear.packing import Packed
from bitnear.results import Integers

_AHEAD = 16  # items whose pieces are fetched while one is copied


class Strand(NamedTuple):
    """A piece for each item, from one address to another."""

    starts: Integers
    ends: Integers
    owner: object
    """Whatever keeps that memory alive."""


class Woven(NamedTuple):
    text: memoryview
    starts: Integers
    """Where each item begins, and where the last one ends."""


def chosen(texts: Sequence[bytes], choices: Integers | int) -> Strand:
    """For each item, one of a few texts."""
    joined = np.frombuffer(b"".join(texts), np.uint8)
    ends = np.cumsum([joined.ctypes.data, *map(len, texts)])
    return Strand(ends[choices], ends[choices + 1], joined)


def weave(count: int, strands: Sequence[Strand | bytes]) -> Woven:
    """Items of which each takes its piece from every strand in turn. A text is the same piece for all."""
    held = [chosen([strand], 0) if isinstance(strand, bytes) else strand for strand in strands]
    sources, lengths = np.empty((2, len(held), count), np.int64)
    for number, strand in enumerate(held):
        sources[number], lengths[number] = strand.starts, strand.ends - strand.starts
    starts = np.zeros(count + 1, np.int64)
    np.cumsum(lengths.sum(axis=0), out=starts[1:])
    woven = np.empty(starts[-1], np.uint8)
    entry(_copy_pieces, "(int64[:, ::1], int64[:, ::1], uint8[::1])")(sources, lengths, woven)
    return Woven(woven.data, starts)


@kernel
def _copy_pieces(sources: Integers, lengths: Integers, woven: Packed) -> None:
    target, (strands, count) = address_of(pointer_to(woven)), sources.shape
    for item in range(count):
        for strand in range(strands):
            prefetch(sources[strand, min(item + _AHEAD, count - 1)])
            memcpy(target, sources[strand, item], lengths[strand, item])
            target += lengths[strand, item]

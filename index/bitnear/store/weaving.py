"""Many short texts, each put together from pieces that lie anywhere in memory, with no object made for any."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bitnear.kernel.jit import entry, kernel
from bitnear.kernel.lanes import prefetch
from bitnear.kernel.pointers import address_of, memcpy, pointer_at, pointer_to
from bitnear.packing import Packed
from bitnear.results import Integers

_AHEAD = 16  # items whose pieces are fetched while one is copied
_ONLY = np.zeros(1, np.int64)


class Strand(NamedTuple):
    """A piece for each item, or one for them all, from one address to another. Both arrays are contiguous."""

    starts: Integers
    ends: Integers
    owner: object
    """Whatever keeps that memory alive."""


class Woven(NamedTuple):
    text: memoryview
    starts: Integers
    """Where each item begins, and where the last one ends."""


def chosen(texts: Sequence[bytes], choices: Integers) -> Strand:
    """For each item, one of a few texts."""
    joined = np.frombuffer(b"".join(texts), np.uint8)
    bounds = np.cumsum([joined.ctypes.data, *map(len, texts)])
    return Strand(bounds[:-1][choices], bounds[1:][choices], joined)


def weave(count: int, strands: Sequence[Strand | bytes]) -> Woven:
    """Items of which each takes its piece from every strand in turn. A text is the same piece for all."""
    held = [chosen([strand], _ONLY) if isinstance(strand, bytes) else strand for strand in strands]
    starts = np.zeros(count + 1, np.int64)
    for strand in held:
        starts[1:] += strand.ends - strand.starts
    woven = np.empty(starts.cumsum(out=starts)[-1], np.uint8)
    table = np.array([(each.starts.ctypes.data, each.ends.ctypes.data, len(each.starts) - 1) for each in held])
    entry(_copy_pieces, "(int64[:, ::1], int64, uint8[::1])")(table, count, woven)
    return Woven(woven.data, starts)


@kernel
def _copy_pieces(strands: Integers, count: int, woven: Packed) -> None:
    """A row of `strands` has the addresses of the starts and of the ends, and the place of the last of those."""
    target = address_of(pointer_to(woven))
    for item in range(count):
        for strand in range(len(strands)):
            starts, ends = pointer_at(strands[strand, 0], np.int64), pointer_at(strands[strand, 1], np.int64)
            place = min(item, strands[strand, 2])
            prefetch(starts[min(item + _AHEAD, strands[strand, 2])])
            length = ends[place] - starts[place]
            memcpy(target, starts[place], length)
            target += length

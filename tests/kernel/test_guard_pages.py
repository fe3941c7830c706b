"""The kernels use unchecked pointers, so here all that they are given lies against pages that may not be touched."""

import ctypes
import mmap
import os
import subprocess
import sys

import numpy as np
import pytest

import naive
import samples
from bitnear import Measure
from bitnear.kernel.building import build_tiles
from bitnear.kernel.containing import containing
from bitnear.kernel.tiles import Tiles, slot_mask
from bitnear.search.corpus import Corpus, Part

SIZES = [(1, 1), (511, 64), (513, 77), (9000, 8), (17_000, 200), (26_000, 45), (600, 4099)]
SHAPES = [(samples.with_queries, *size) for size in SIZES]
SHAPES += [(samples.sparse, 8193, 203), (samples.sparse, 10_241, 203), (samples.very_sparse, 8705, 403)]
SHAPES += [(samples.descriptors, 8193, 131), (samples.descriptors, 8705, 704)]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs mprotect")


def guarded(array, side):
    """A copy that begins just after a guard page, or ends just before one."""
    inner = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * mmap.PAGESIZE), np.uint8)
    for page in (0, inner + mmap.PAGESIZE):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + page), mmap.PAGESIZE, 0) == 0
    start = mmap.PAGESIZE + (inner - array.nbytes if side == "end" else 0)
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def build_and_search(side):
    allocate = Tiles.allocate
    Tiles.allocate = lambda shape: Tiles(guarded(allocate(shape).memory, side))
    for sample, count, bits in SHAPES:
        rows, queries = sample(count, bits, seed=bits)
        tiles = build_tiles(guarded(np.packbits(rows, axis=1), side), bits, np.arange(count), for_hamming=True)
        assert tiles.shape.shifted or sample is not samples.descriptors
        assert (np.unpackbits(tiles.vectors(), axis=1, count=bits) == rows[tiles.keys]).all()
        for mask in (None, guarded(slot_mask(np.ones(count, bool)), side)):
            containing(tiles, mask, guarded(np.packbits(queries, axis=1), side))
            corpus = Corpus(bits, [Part(tiles, mask)])
            many, planned = np.packbits(queries, axis=1).repeat(30, axis=0), corpus.plan(Measure.parse("hamming"), 3)
            for masks in (None, many[::-1]):  # enough to copy the panels for
                corpus.search(guarded(many, side), planned, {"threads": 1}, masks=masks)
            tight = corpus.plan(Measure.parse("jaccard"), None, 0.2)
            corpus.search(guarded(many.repeat(4, axis=0), side), tight, {"threads": 1})
            for name, k, strategy in [("jaccard", 10, "pivot"), ("hamming", 700, "scan"), ("dice", 1, "auto")]:
                planned = corpus.plan(Measure.parse(name), k, None, strategy)
                for batch in (queries, queries[:1], queries[-1:]):
                    found = corpus.search(guarded(np.packbits(batch, axis=1), side), planned, {})
                    assert found.rows.tolist() == [
                        r for q in batch for r in naive.nearest(rows, q, measure=name)[0][:k]
                    ]


def overrun(side):
    array = guarded(np.zeros(100, np.uint8), side)
    ctypes.string_at(array.ctypes.data + (100 if side == "end" else -1), 1)


def run(function, side):
    """Python's debugging allocator also checks the ends of the memory that the kernels allocate for themselves."""
    environment = os.environ | {"PYTHONMALLOC": "debug", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, __file__, function.__name__, side]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("side", ["start", "end"])
def test_no_kernel_strays_from_its_memory(side):
    assert run(overrun, side).returncode < 0
    finished = run(build_and_search, side)
    assert finished.returncode == 0, finished.stderr


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2])

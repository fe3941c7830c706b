"""The memory of tiles."""

import pickle

import numpy as np

import samples
from bitnear.kernel.building import build_tiles


def test_a_pickled_copy_keeps_its_lanes_on_cache_lines():
    vectors = np.packbits(samples.awkward(616, 64), axis=1)
    originals = [build_tiles(vectors[:rows], 64, np.arange(rows)) for rows in range(600, 616)]
    copies = pickle.loads(pickle.dumps(originals))
    assert {copy.address % 64 for copy in copies} == {0}
    assert all(np.array_equal(copy.memory, tiles.memory) for copy, tiles in zip(copies, originals, strict=True))

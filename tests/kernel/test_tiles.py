"""The memory of tiles."""

import pickle

import numpy as np

import samples
from bitnear.kernel.building import build_tiles
from bitnear.kernel.containing import containing
from bitnear.kernel.grouping import popcounts
from bitnear.kernel.tiles import slot_mask


def test_a_pickled_copy_keeps_its_lanes_on_cache_lines():
    vectors = np.packbits(samples.awkward(616, 64), axis=1)
    originals = [build_tiles(vectors[:rows], 64, np.arange(rows)) for rows in range(600, 616)]
    copies = pickle.loads(pickle.dumps(originals))
    assert {copy.address % 64 for copy in copies} == {0}
    assert all(np.array_equal(copy.memory, tiles.memory) for copy, tiles in zip(copies, originals, strict=True))


def test_shifted_tiles_keep_their_rows_and_pass_the_same_screens():
    rows, _ = samples.descriptors(17_000, 131)
    rows[4, 9] = False
    tiles = build_tiles(np.packbits(rows, axis=1), 131, np.arange(len(rows)), for_hamming=True)
    assert (tiles.shape.shifted, tiles.max_ones) == (1, 130)
    assert np.array_equal(tiles.vectors(), np.packbits(rows[tiles.keys], axis=1))
    for screen in rows[:12] & (np.arange(131) % 11 == 0):
        passed = containing(tiles, None, np.packbits(screen)[None])
        assert np.array_equal(passed, slot_mask(rows[tiles.keys][:, screen].all(axis=1)))


def test_only_rows_that_gain_by_it_are_shifted():
    unlike, sparse = np.random.default_rng(0).random((17_000, 256)) < 0.5, samples.sparse(17_000, 256)[0]
    for rows, for_hamming in [(samples.descriptors(17_000, 256)[0], False), (unlike, True), (sparse, True)]:
        assert not build_tiles(np.packbits(rows, axis=1), 256, np.arange(len(rows)), for_hamming).shape.shifted


def test_popcounts_count_the_top_bit_of_a_word_as_one():
    assert popcounts(np.array([[-1, 0], [-(2**63), 3]])).tolist() == [64, 3]

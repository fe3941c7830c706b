"""Every answer equals brute force: the same rows, in the same order, at the same float64 distances."""

import itertools
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist

import naive
import samples
from bitnear import Index, Measure
from bitnear.kernel.building import build_tiles
from bitnear.kernel.jit import cpu_has
from bitnear.kernel.tiles import slot_mask
from bitnear.search import corpus, guessing
from bitnear.search.corpus import Corpus, Part

STRATEGIES = ["pivot", "scan"]


def hits_of(found):
    if hasattr(found, "offsets"):
        spans = itertools.pairwise(found.offsets)
        return [(found.rows[i:j].tolist(), found.distances[i:j].tolist()) for i, j in spans]
    return list(zip(found.rows.tolist(), found.distances.tolist(), strict=True))


def check(index, rows, queries, ks=(1, 10), threads=1, **measure):
    ranked = [naive.nearest(rows, query, **measure) for query in queries]
    for strategy, k in itertools.product(STRATEGIES, ks):
        options = {"strategy": strategy, "threads": threads, **measure}
        expected = [(order[:k], distances[:k]) for order, distances in ranked]
        assert hits_of(index.search(queries, k, **options)) == expected
        assert [hits_of(index.search(query, k, **options))[0] for query in queries] == expected
        radius = max(expected[0][1], default=0)
        sizes = [sum(d <= radius + 1e-12 for d in distances) for _, distances in ranked]
        expected = [(order[:n], distances[:n]) for (order, distances), n in zip(ranked, sizes, strict=True)]
        assert hits_of(index.within(queries, radius, **options)) == expected


def variants(name):
    if name == "tversky":
        return [{"weights": weights} for weights in [(0, 0), (0, 1), (1, 0), (0.3, 0.7), (2, 0.1)]]
    uses_beta = name in naive.MEASURES[2:8] and name != "russell_rao"
    return [{"beta": beta} for beta in ([0, 0.1, 0.35, 1] if uses_beta else [1])]


@pytest.mark.parametrize("name", naive.MEASURES)
@pytest.mark.parametrize("threads", [1, 3])
def test_every_measure_on_many_tiles(name, threads, eager_pool):
    rows, queries = samples.with_queries(26_000, 45, seed=threads)
    index = Index(rows)
    for options in variants(name):
        check(index, rows, queries, (1, 10, 700), threads, measure=name, **options)


@pytest.mark.parametrize("count", [0, 1, 2, 63, 64, 65, 511, 512, 513, 1536, 7680, 8191, 8192, 8193, 16_385])
def test_sizes_around_lane_and_tile_edges(count):
    rows, queries = samples.with_queries(count, 77, seed=count)
    for name in ["jaccard", "hamming", "russell_rao"]:
        check(Index(rows), rows, queries, (1, 10, 5000), measure=name)


@pytest.mark.parametrize("bits", [1, 2, 7, 8, 9, 15, 16, 17, 63, 64, 65, 166, 257, 1021])
def test_odd_lengths(bits):
    rows, queries = samples.with_queries(2600, bits, seed=bits)
    for name in ["jaccard", "hamming"]:
        check(Index(rows), rows, queries, measure=name)


@pytest.mark.parametrize("name", ["hamming", "jaccard", "sokal_michener", "cosine"])
def test_the_longest_vectors(name):
    rows, queries = samples.with_queries(40, 65_536)
    rows[3], rows[4] = True, False
    check(Index(rows), rows, queries, (3, 40), measure=name, beta=0.333333)


def test_correlation_past_int64():
    rows, queries = samples.with_queries(600, 4096)
    found = Index(rows).search(queries, 20, "correlation", 0.333333)
    expected = [naive.nearest(rows, query, 20, measure="correlation", beta=0.333333) for query in queries]
    assert found.rows.tolist() == [order for order, _ in expected]
    np.testing.assert_allclose(found.distances, [distances for _, distances in expected], rtol=0, atol=1e-15)


def test_wide_tiles_and_a_large_batch():
    rows, queries = samples.with_queries(270_000, 24, queries=70)
    found = Index(rows).search(queries, 25, "dice")
    assert hits_of(found)[::7] == [naive.nearest(rows, query, 25, measure="dice") for query in queries[::7]]


@pytest.mark.parametrize("name", ["hamming", "jaccard", "yule"])
@pytest.mark.parametrize(("count", "bits"), [(18_000, 100), (9000, 1100), (1500, 9000)])
def test_batches_that_copy_their_panels(count, bits, name):
    rng = np.random.default_rng(bits)
    vectors = samples.awkward(count + 70, bits) ^ (rng.integers(3, size=(count + 70, bits), dtype=np.uint8) == 0)
    rows, queries = vectors[:count], vectors[count:]
    index, expected = Index(rows), [naive.nearest(rows, query, 30, measure=name) for query in queries[::9]]
    assert hits_of(index.search(queries, 30, name, threads=1))[::9] == expected
    near = hits_of(index.within(queries, expected[0][1][-1], measure=name, k=30, threads=1))[::9]
    assert near == [naive.nearest(rows, query, 30, expected[0][1][-1], measure=name) for query in queries[::9]]


@pytest.mark.parametrize("name", naive.MEASURES)
def test_every_measure_in_squads(name):
    """Dense queries of either side, and copies of one, far from all rows."""
    rng = np.random.default_rng(0)
    rows, queries = (rng.random((count, 701)) < rng.uniform(0.4, 0.6, (count, 1)) for count in (2500, 11))
    queries[4:7], queries[8] = queries[3], ~queries[9]
    index = Index(rows)
    for options in variants(name):
        check(index, rows, queries, (1, 40), measure=name, **options)


@pytest.mark.parametrize("queries", [4, 5, 6, 7, 33])
@pytest.mark.parametrize("bits", [640, 1016, 1024, 1025])
def test_squads_that_are_not_full_and_counts_that_fill_their_planes(bits, queries):
    rng = np.random.default_rng(bits)
    batch = rng.permuted(np.tile(np.arange(bits) < (bits + 1) // 2, (queries, 1)), axis=1)
    rows = np.vstack(
        [rng.random((1100, bits)) < 0.5, batch, ~batch, np.zeros((1, bits), bool), np.ones((1, bits), bool)]
    )
    index = Index(rows)
    for k in (3, len(rows)):
        assert hits_of(index.search(batch, k, "hamming", threads=1)) == [
            naive.nearest(rows, query, k, measure="hamming") for query in batch
        ]
    counts = [((rows ^ query).sum(axis=1) <= bits // 2).sum() for query in batch]
    assert index.count_within(batch, bits // 2, measure="hamming", threads=1).tolist() == counts


def test_squads_under_a_mask_of_rows():
    rng = np.random.default_rng(1)
    rows, queries, allowed = rng.random((20_000, 768)) < 0.5, rng.random((9, 768)) < 0.5, rng.random(20_000) < 0.01
    tiles = build_tiles(np.packbits(rows, axis=1), 768, np.arange(len(rows)))
    masked, keys = Corpus(768, [Part(tiles, slot_mask(allowed[tiles.keys]))]), np.flatnonzero(allowed)
    found = masked.search(np.packbits(queries, axis=1), masked.plan(Measure.parse(), 5), {"threads": 1})
    ranked = [naive.nearest(rows[allowed], query, 5) for query in queries]
    assert hits_of(found) == [(keys[order].tolist(), distances) for order, distances in ranked]


@pytest.mark.parametrize(("count", "bits"), [(40_000, 520), (70_000, 2000)])
def test_lone_queries_that_stream_tiles_too_large_for_the_cache(count, bits):
    some, queries = samples.with_queries(5000, bits, seed=bits, queries=4)
    rows = np.vstack([np.roll(some, shift, axis=1) for shift in range(count // 5000)])
    index, mask = Index(rows), np.arange(bits) % 3 == 0
    for query, name in zip(queries, ["hamming", "jaccard"] * 2, strict=True):
        assert hits_of(index.search(query, 30, name, threads=1)) == [naive.nearest(rows, query, 30, measure=name)]
    planned = index.corpus.plan(Measure.parse("hamming"), 30)
    found = index.corpus.search(np.packbits(queries[:1], axis=1), planned, {}, masks=np.packbits(mask)[None])
    assert hits_of(found) == [naive.nearest(rows[:, mask], queries[0, mask], 30, measure="hamming")]


@pytest.mark.parametrize("name", ["hamming", "jaccard", "yule", "russell_rao"])
@pytest.mark.parametrize(
    ("make", "bits"), [(samples.with_queries, 12), (samples.with_queries, 150), (samples.sparse, 256)]
)
def test_wide_tiles_are_skimmed_by_lone_queries_and_in_batches(make, bits, name):
    rows, queries = make(52_000, bits, queries=40)
    index = Index(rows)
    assert index.corpus.parts[0].tiles.shape.tile_lanes == 32
    ranked = [naive.nearest(rows, query, 2500, measure=name) for query in queries[::-13]]
    for k in (3, 25, 130, 2500):
        expected = [(order[:k], distances[:k]) for order, distances in ranked]
        assert hits_of(index.search(queries, k, name, threads=1))[::-13] == expected
        assert [hits_of(index.search(query, k, name, threads=1))[0] for query in queries[::-13]] == expected


@pytest.mark.parametrize("name", naive.MEASURES)
def test_every_measure_through_the_summaries_of_sparse_rows(name):
    rows, queries = samples.sparse(18_000, 300)
    index = Index(rows)
    assert index.corpus.parts[0].tiles.shape.summaries
    for options in variants(name):
        check(index, rows, queries, (1, 10), measure=name, **options)


@pytest.mark.parametrize("count", [8192, 8193, 9216, 10_241, 12_289, 26_113, 300_000])
def test_batches_that_sweep_some_suspected_panels_and_stream_the_others(count):
    rows, queries = samples.sparse(count, 256, seed=count, queries=400)
    index = Index(rows)
    for name, k, radius in [("jaccard", 5, 1), ("jaccard", None, 0.3), ("hamming", 3, 4), ("cosine", 2, 0.4)]:
        found = hits_of(index.within(queries, radius, measure=name, k=k, threads=1))
        some = slice(None, None, -19 if count < 100_000 else -133)
        assert found[some] == [naive.nearest(rows, query, k, radius, measure=name) for query in queries[some]]
        assert found == [hits_of(index.within(query, radius, measure=name, k=k))[0] for query in queries]


@pytest.mark.parametrize("count", [8192, 9216, 12_289, 26_113, 70_001, 150_000])
def test_tight_batches_through_the_coarse_summaries(count):
    rows, queries = samples.very_sparse(count, 512, seed=count, queries=1500)
    index = Index(rows)
    assert index.corpus.parts[0].tiles.shape.summaries == 2
    for name, k, radius in [("jaccard", None, 0.3), ("jaccard", 2, 0.1), ("hamming", None, 2), ("cosine", 1, 0.2)]:
        found = hits_of(index.within(queries, radius, measure=name, k=k, threads=1))
        assert found[::-300] == [naive.nearest(rows, query, k, radius, measure=name) for query in queries[::-300]]
        assert found == [hits_of(index.within(query, radius, measure=name, k=k))[0] for query in queries]


def test_ties_among_sparse_rows_of_one_popcount_go_to_the_earlier_row():
    rows = np.random.default_rng(0).permuted(np.tile(np.arange(128) < 3, (20_040, 1)), axis=1)
    check(Index(rows[40:]), rows[40:], rows[:40], measure="jaccard")


@pytest.mark.parametrize("share", [0.0005, 0.5])
def test_summaries_under_a_mask(share):
    rows, queries = samples.sparse(30_000, 256, queries=300)
    allowed = np.random.default_rng(1).random(len(rows)) < share
    tiles, keys = build_tiles(np.packbits(rows, axis=1), 256, np.arange(len(rows))), np.flatnonzero(allowed)
    masked = Corpus(256, [Part(tiles, slot_mask(allowed[tiles.keys]))])
    for batch in (queries, queries[:1]):
        found = masked.search(np.packbits(batch, axis=1), masked.plan(Measure.parse(), 4), {"threads": 1})
        ranked = [naive.nearest(rows[allowed], query, 4) for query in batch[::10]]
        assert hits_of(found)[::10] == [(keys[order].tolist(), distances) for order, distances in ranked]


def test_pairs_of_sparse_rows_are_those_that_each_row_finds():
    rows, _ = samples.sparse(40_000, 1024)
    index = Index(rows)
    left, right, _, _ = index.pairs(0.3)
    for row in range(0, len(rows), 701):
        near = naive.nearest(rows, rows[row], None, 0.3)[0]
        assert sorted([row, *right[left == row], *left[right == row]]) == sorted(near)


def shifted(rows):
    index = Index(rows, measure="hamming")
    assert index.corpus.parts[0].tiles.shape.shifted
    return index


@pytest.mark.parametrize("name", naive.MEASURES)
def test_every_measure_in_shifted_tiles(name):
    rows, queries = samples.descriptors(17_000, 131)
    index = shifted(rows)
    for options in variants(name):
        check(index, rows, queries, (1, 10, 300), measure=name, **options)


@pytest.mark.parametrize("name", ["hamming", "jaccard", "yule"])
@pytest.mark.parametrize(("count", "bits"), [(52_000, 200), (8193, 256), (9300, 1016)])
def test_batches_and_counts_in_shifted_tiles(count, bits, name):
    rows, queries = samples.descriptors(count, bits, seed=bits, queries=70)
    queries[:40] = np.random.default_rng(0).random((40, bits)) < 0.5  # far from all rows, and so counted in squads
    index, some = shifted(rows), [0, 1, 2, 3, 41, 67, 68, 69]
    ranked = [naive.nearest(rows, query, measure=name) for query in queries[some]]
    for k in (5, 900):
        found = hits_of(index.search(queries, k, name, threads=1))
        assert [found[i] for i in some] == [(order[:k], distances[:k]) for order, distances in ranked]
    radius = ranked[0][1][2000]
    counts = [sum(distance <= radius + 1e-12 for distance in distances) for _, distances in ranked]
    assert index.count_within(queries, radius, measure=name)[some].tolist() == counts


def test_masks_and_pairs_in_shifted_tiles():
    rows, queries = samples.descriptors(17_000, 131, queries=30)
    index, mask = shifted(rows), np.arange(131) % 3 > 0
    expected = [naive.nearest(rows[:, mask], query[mask], 7, measure="hamming") for query in queries]
    assert hits_of(index.search(queries, 7, mask=mask)) == expected
    assert hits_of(index.search(queries[0], 7, mask=mask)) == expected[:1]
    left, right, _, _ = index.pairs(12)
    for row in range(0, len(rows), 701):
        near = naive.nearest(rows, rows[row], None, 12, measure="hamming")[0]
        assert sorted([row, *right[left == row], *left[right == row]]) == sorted(near)


@pytest.mark.parametrize("strays", [0, 900])
def test_distinct_clusters_become_cells_that_spare_the_far_rows(strays):
    rng = np.random.default_rng(5)
    centres = rng.random((25, 200)) < 0.5
    vectors = centres[rng.integers(25, size=40_006)] ^ (rng.random((40_006, 200)) < 0.06)
    vectors[3 : 3 + strays] = rng.random((strays, 200)) < 0.5
    index = Index(vectors[6:])
    for name in ("hamming", "jaccard", "russell_rao"):
        check(index, vectors[6:], vectors[:6], (1, 10, 2000), measure=name)
    assert index.search(vectors[:3], 10, "hamming").plan.scanned < 0.25


@pytest.mark.parametrize("noise", [0, 0.02])
def test_ties_between_cells_that_share_a_tile_go_to_the_earlier_row(noise):
    rng = np.random.default_rng(0)
    centres = rng.permuted(np.tile(np.arange(64) < 32, (12, 1)), axis=1)
    rows = centres[rng.integers(12, size=12_000)] ^ (rng.random((12_000, 64)) < noise)
    index = Index(rows)
    assert index.corpus.parts[0].tiles.shape.cells
    check(index, rows, rng.random((200, 64)) < 0.5, measure="hamming")


@pytest.mark.parametrize("count", [8192, 8300, 11_400])
def test_no_spared_row_is_counted_twice(count):
    rows = np.zeros((count, 256), bool)
    rows[4096:, :20] = True
    queries = np.tile(np.arange(256) < 10, (300, 1))
    for some, k in itertools.product((queries[:1], queries), (1, None)):
        assert 0 <= Index(rows).within(some, 1, k=k, measure="hamming").plan.scanned < 0.5


@pytest.mark.parametrize("margin", [0.1, 1.2])
@pytest.mark.parametrize("threads", [1, 3])
def test_a_guessed_radius_changes_no_answer_even_if_it_is_too_small(margin, threads, eager_pool, monkeypatch):
    monkeypatch.setattr(guessing, "_LEAST_ROWS", 0)
    monkeypatch.setattr(guessing, "_MARGIN", margin)
    monkeypatch.setattr(corpus, "_BLOCK_HITS", 10_000)
    rows, queries = samples.with_queries(40_000, 45, queries=9)
    check(Index(rows), rows, queries, [guessing.LEAST_K], threads, measure="correlation")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.data(), st.integers(1, 14), st.sampled_from(naive.MEASURES), st.fractions(0, 1, max_denominator=50))
def test_any_small_collection(data, bits, name, beta):
    rows = data.draw(arrays(bool, st.tuples(st.integers(0, 40), st.just(bits))))
    queries = data.draw(arrays(bool, (2, bits)))
    beta = 1 if name == "tversky" else float(beta)
    check(Index(rows), rows, queries, [data.draw(st.integers(1, 12))], measure=name, beta=beta)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("share", [0, 0.002, 0.5])
def test_masked_segments_answer_as_their_allowed_rows(share, threads, eager_pool):
    rows, queries = samples.with_queries(9000, 70)
    allowed = np.random.default_rng(1).random(len(rows)) < share
    parts = []
    for keys in np.split(np.arange(len(rows)), [700, 7000, 7001]):
        tiles = build_tiles(np.packbits(rows[keys], axis=1), 70, 3 * keys)
        parts.append(Part(tiles, slot_mask(allowed[tiles.keys // 3])))
    masked, keys = Corpus(70, parts), 3 * np.flatnonzero(allowed)
    assert (len(masked), masked.keys().tolist()) == (len(keys), keys.tolist())
    assert np.array_equal(masked.vectors(keys[::-1]), np.packbits(rows[allowed][::-1], axis=1))
    for batch in (queries, queries[:1]):
        found = masked.search(np.packbits(batch, axis=1), masked.plan(Measure.parse(), 12), {"threads": threads})
        ranked = [naive.nearest(rows[allowed], query, 12) for query in batch]
        assert hits_of(found) == [(keys[order].tolist(), distances) for order, distances in ranked]


@pytest.mark.parametrize(
    ("name", "theirs", "scale"),
    [
        ("jaccard", "jaccard", 1),
        ("dice", "dice", 1),
        ("correlation", "correlation", 0.5),
        ("yule", "yule", 0.5),
        ("russell_rao", "russellrao", 1),
        ("sokal_michener", "hamming", 1),
        ("rogers_tanimoto", "rogerstanimoto", 1),
        ("rogers_tanimoto_a", "rogerstanimoto", 1),
        ("hamming", "hamming", 100),
        ("cosine", "cosine", 1),
    ],
)
def test_scipy_agrees_on_mixed_vectors(name, theirs, scale):
    rows = np.random.default_rng(2).random((800, 100)) < 0.3
    found = Index(rows).search(rows[:5], 800, name)
    expected = np.take_along_axis(scale * cdist(rows[:5], rows, theirs), found.rows, axis=1)
    np.testing.assert_allclose(found.distances, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("features", ["", "+avx2"])
def test_the_same_answers_with_fewer_vector_extensions(features):
    if features and not cpu_has("avx512f"):
        pytest.skip("the other tests use AVX2, or this CPU has none")
    chosen = "(many_tiles or copy_their or in_squads) and hamming or many_tiles and correlation or suspected and 26113"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", chosen]
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "9 passed" in run.stdout, run.stdout

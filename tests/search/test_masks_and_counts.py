"""Distances under a column mask, counts of hits, and the substructure screen, each against brute force."""

import itertools

import numpy as np
import pytest

import naive
import samples
from bitnear import Index, InvalidInput, Measure
from bitnear.kernel.containing import containing
from bitnear.kernel.tiles import slot_mask

HAMMING = Measure.parse("hamming")

pytestmark = pytest.mark.usefixtures("eager_pool")


def packed(vectors):
    return np.packbits(vectors, axis=1)


def masks_for(queries):
    """From no column to all of them."""
    return np.random.default_rng(3).random(queries.shape) < np.linspace(0, 1, len(queries))[:, None]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("count", "bits"), [(1, 1), (700, 13), (26_000, 77), (9000, 700)])
def test_a_mask_leaves_the_distances_over_its_own_columns(count, bits, threads):
    rows, queries = samples.with_queries(count, bits, seed=bits)
    corpus, own = Index(rows).corpus, masks_for(queries)
    for masks, (k, radius) in itertools.product([own, own[2:3]], [(1, None), (100, None), (None, bits // 20)]):
        planned = corpus.plan(HAMMING, k, HAMMING.radius(radius, None))
        found = corpus.search(packed(queries), planned, {"threads": threads}, masks=packed(masks))
        for q, (query, mask) in enumerate(zip(queries, np.broadcast_to(masks, queries.shape), strict=True)):
            expected = naive.nearest(
                rows & mask, query & mask, k, bits if radius is None else radius, measure="hamming"
            )
            alone = corpus.search(packed(query[None]), planned, {"threads": threads}, masks=packed(mask[None]))
            hits = slice(found.offsets[q], found.offsets[q + 1])
            assert (found.rows[hits].tolist(), found.distances[hits].tolist()) == expected
            assert (alone.rows.tolist(), alone.distances.tolist()) == expected
        counts = corpus.count(packed(queries), planned, {"threads": threads}, packed(masks))
        assert counts.tolist() == np.diff(found.offsets).tolist()


def test_a_mask_needs_hamming_and_the_right_shape():
    rows, queries = samples.with_queries(10, 16)
    with pytest.raises(InvalidInput, match="only to the measure hamming"):
        Index(rows).search(queries, mask=queries)
    with pytest.raises(InvalidInput, match="one for each of the 6 queries"):
        Index(rows).search(queries, measure="hamming", mask=queries[:2])
    with pytest.raises(InvalidInput, match="mask"):
        Index(rows).search(queries, measure="hamming", mask=queries[:, :8])


@pytest.mark.parametrize("name", naive.MEASURES)
def test_counts_are_those_of_brute_force(name):
    rows, queries = samples.with_queries(20_000, 45, seed=4)
    corpus = Index(rows).corpus
    for beta in (0, 0.35):
        measure = Measure.parse(name, beta)
        distances = np.array([naive.distances(rows, query, name, beta) for query in queries])
        for radius, threads in itertools.product(np.quantile(distances, [0, 0.02, 0.5, 1], method="lower"), [1, 3]):
            planned = corpus.plan(measure, None, measure.radius(radius, None))
            expected = (distances <= radius + 1e-12).sum(axis=1).tolist()
            assert corpus.count(packed(queries), planned, {"threads": threads}).tolist() == expected
            assert corpus.count(packed(queries[:1]), planned, {"threads": threads}).tolist() == expected[:1]


@pytest.mark.parametrize("bits", [45, 1021])
def test_tversky_at_distance_zero_finds_the_rows_that_have_every_bit_of_the_query(bits):
    rows = samples.awkward(20_000, bits)
    queries = rows[:40] & (np.random.default_rng(0).random((40, bits)) < np.linspace(0.05, 1, 40)[:, None])
    queries = queries[queries.any(axis=1)]
    found = Index(rows).within(queries, 0, measure="tversky", weights=(1, 0))
    for query, start, end in zip(queries, found.offsets, found.offsets[1:], strict=False):
        assert found.rows[start:end].tolist() == np.flatnonzero(rows[:, query].all(axis=1)).tolist()


@pytest.mark.parametrize("sample", [samples.with_queries, samples.sparse])
@pytest.mark.parametrize("count", [8, 513, 9000, 26_113])
def test_the_rows_that_have_all_the_bits_of_any_screen(sample, count):
    rows, _ = sample(count, 77)
    tiles, rng = Index(rows).corpus.parts[0].tiles, np.random.default_rng(count)
    allowed, screens = rng.random(count) < 0.7, rows[:8] & (rng.random((8, 77)) < np.linspace(1, 0, 8)[:, None])
    for some in (screens[:1], screens[2:5], screens[7:], screens[:0]):
        holds = (rows[:, None] >= some).all(axis=2).any(axis=1)
        assert np.array_equal(containing(tiles, None, packed(some)), slot_mask(holds[tiles.keys]))
        under = containing(tiles, slot_mask(allowed[tiles.keys]), packed(some))
        assert np.array_equal(under, slot_mask((holds & allowed)[tiles.keys]))

"""Column masks and counts of hits travel to the nodes like any search."""

import numpy as np

import naive
from bitnear import Measure
from twins import QUERIES, ROWS


def test_masked_searches_and_counts_are_those_of_brute_force(twins):
    twins.settle()
    corpus, hamming = twins.sharded.view().corpus(), Measure.parse("hamming")
    keys, queries = corpus.keys(), QUERIES[:5]
    masks = np.random.default_rng(0).random(queries.shape) < 0.4
    packed, packed_masks = np.packbits(queries, axis=1), np.packbits(masks, axis=1)
    expected = [naive.nearest(ROWS & m, query & m, measure="hamming") for query, m in zip(queries, masks, strict=True)]

    found = corpus.search(packed, corpus.plan(hamming, 40), {}, masks=packed_masks)
    assert found.rows.tolist() == [keys[row] for rows, _ in expected for row in rows[:40]]
    assert found.distances.tolist() == [distance for _, distances in expected for distance in distances[:40]]
    counts = corpus.count(packed, corpus.plan(hamming, None, hamming.radius(6, None)), {}, packed_masks)
    assert counts.tolist() == [sum(distance <= 6 for distance in distances) for _, distances in expected]

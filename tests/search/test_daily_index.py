"""What an `Index` has of the calls of daily work."""

from pathlib import Path

import numpy as np
import pytest
from rdkit import DataStructs
from rdkit.ML.Cluster import Butina
from rdkit.SimDivFilters import MaxMinPicker

import bitnear
import naive_daily as twin
import naive_jobs
from bitnear import Index, InvalidInput
from bitnear.similarity import similarities_of, similarity_of
from samples import with_queries

VECTORS, QUERIES = with_queries(400, 70)
ROWS = [(row, vector, {}) for row, vector in enumerate(VECTORS)]
INDEX = Index(VECTORS)
SAVED = Path(__file__).with_name("version_1.index")


def test_every_small_fraction_and_some_large_ones_are_found_again():
    large = np.sort(np.random.default_rng(0).integers(1, 2**26, (2000, 2))).tolist()
    fractions = [(p, q) for q in range(1, 130) for p in range(q + 1)] + large
    expected = [(q - p) / q for p, q in fractions]
    assert [similarity_of(p / q) for p, q in fractions] == expected
    assert similarities_of(np.array([p / q for p, q in fractions])).tolist() == expected


def test_similarities_are_those_of_rdkit():
    rows = VECTORS[VECTORS.any(axis=1)]
    prints = [DataStructs.CreateFromBinaryText(row.tobytes()) for row in np.packbits(rows, axis=1)]
    for measure, bulk in ("jaccard", DataStructs.BulkTanimotoSimilarity), ("dice", DataStructs.BulkDiceSimilarity):
        found = Index(rows, measure=measure).search(rows[:5], len(rows))
        assert found.similarities.tolist() == [sorted(bulk(query, prints), reverse=True) for query in prints[:5]]
    assert INDEX.search(QUERIES, measure="hamming").similarities is None


def test_masks_counts_and_one_list():
    index, mask = Index(VECTORS, measure="hamming"), np.arange(70) % 3 > 0
    expected = [twin.ranked(ROWS, query, 12, mask, measure="hamming") for query in QUERIES]
    assert index.count_within(QUERIES, 12, mask=mask).tolist() == list(map(len, expected))
    assert index.within(QUERIES, 12, mask=mask).rows.tolist() == [row for hits in expected for row, _ in hits]
    assert index.search(QUERIES[0], 5, mask=mask).rows.tolist() == [
        [row for row, _ in twin.ranked(ROWS, QUERIES[0], mask=mask, measure="hamming")[:5]]
    ]
    rows, distances, queries, _ = INDEX.search_any(QUERIES, 30)
    assert list(zip(rows, distances, queries, strict=True)) == twin.ranked_for_any(ROWS, QUERIES)[:30]


def test_the_default_measure_holds_for_every_job():
    index, asked, labels = (
        Index(VECTORS, measure="sokal_michener", beta=0.5),
        {"measure": "sokal_michener", "beta": 0.5},
        np.arange(400) % 3,
    )
    for job in (
        lambda index, **more: index.search(QUERIES, **more).to_pandas(),
        lambda index, **more: index.within(QUERIES, 0.5, **more).to_pandas(),
        lambda index, **more: index.search_any(QUERIES, **more).to_pandas(),
        lambda index, **more: index.pairs(k=2, **more).to_pandas(),
        lambda index, **more: bitnear.cluster(index, "butina", 0.45, **more).to_pandas(),
        lambda index, **more: bitnear.diverse(index, 9, **more).to_pandas(),
    ):
        assert job(index).equals(job(INDEX, **asked))
        assert not job(index).equals(job(INDEX))
    assert bitnear.classify(index, labels, QUERIES) == bitnear.classify(INDEX, labels, QUERIES, **asked)
    assert bitnear.entropy(index) == bitnear.entropy(INDEX, **asked)


@pytest.mark.parametrize(
    "index",
    [
        Index(VECTORS, bit_order="little", measure="yule", beta=0.3),
        Index(["CCO", "CCN"], fingerprint="maccs"),
        Index(VECTORS[:0], 70),
        Index([[True], [False]]),
    ],
    ids=repr,
)
def test_a_saved_index_is_the_same(index, tmp_path):
    index.save(tmp_path / "saved")
    loaded = Index.load(tmp_path / "saved")
    assert {name: value for name, value in vars(loaded).items() if name not in ("corpus", "_tiles")}.items() <= vars(
        index
    ).items()
    assert np.array_equal(*(each.corpus.vectors(np.arange(len(index))) for each in (index, loaded)))


def test_version_1_opens_and_no_damage_to_it_goes_unnoticed(tmp_path):
    def content(path):
        index = Index.load(path)
        return index.bit_order, index.measure, index.search("1111000011", 3).distances.tolist()

    data = SAVED.read_bytes()
    assert content(SAVED) == ("little", "hamming", [[0, 2, 10]])
    for place in range(len(data)):
        (tmp_path / "damaged").write_bytes(data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :])
        try:
            found = content(tmp_path / "damaged")
        except InvalidInput:
            continue
        assert found == content(SAVED)


def test_a_pickle_is_never_loaded(tmp_path):
    np.savez(tmp_path / "pickled.npz", settings=np.array([{}], object))
    with pytest.raises(InvalidInput, match="no index"):
        Index.load(tmp_path / "pickled.npz")


@pytest.mark.parametrize("radius", [2, 5, 9])
def test_butina_with_reordering_is_that_of_rdkit(radius):
    rows = np.random.default_rng(radius).random((500, 24)) < 0.2
    groups = Butina.ClusterData(naive_jobs.hamming_matrix(rows), len(rows), radius, isDistData=True, reordering=True)
    labels, centres = bitnear.cluster(Index(rows), "butina", radius, measure="hamming", reordering=True)
    assert centres.tolist() == [group[0] for group in groups]
    assert [np.flatnonzero(labels == label).tolist() for label in range(len(centres))] == list(map(sorted, groups))


@pytest.mark.parametrize("threshold", [0.25, 0.5, 0.613])
def test_picks_up_to_a_threshold_are_those_of_rdkit(threshold):
    rows = VECTORS[VECTORS.any(axis=1)]
    prints = [DataStructs.CreateFromBinaryText(row.tobytes()) for row in np.packbits(rows, axis=1)]
    expected, _ = MaxMinPicker().LazyBitVectorPickWithThreshold(prints, len(prints), len(prints), threshold, [3])
    assert bitnear.diverse(Index(rows), first=[3], max_distance=threshold).rows.tolist() == list(expected)
    assert bitnear.diverse(Index(rows), 4, first=[3], min_similarity=1 - threshold).rows.tolist() == list(expected)[:4]

import numpy as np
import pytest
from rdkit.ML.Cluster import Butina

import naive
import naive_jobs
from bitnear import Index, InvalidInput, LimitExceeded, cluster
from samples import awkward

ROWS = awkward(150, 70)
INDEX = Index(ROWS)


def check_both_methods(index, distances, radius, **options):
    found = cluster(index, "butina", radius, **options)
    np.fill_diagonal(distances, 0)
    expected = Butina.ClusterData(distances, len(distances), radius + 1e-12, isDistData=True)
    assert found.centres.tolist() == [members[0] for members in expected]
    for number, members in enumerate(expected):
        assert (found.labels[list(members)] == number).all()

    found = cluster(index, "components", radius, **options)
    assert found.centres[found.labels].tolist() == naive_jobs.components(distances, radius)
    assert (np.diff(found.centres) > 0).all()


@pytest.mark.parametrize("measure", naive.MEASURES)
def test_clusters_equal_those_of_rdkit_and_of_a_flood(measure):
    distances = naive_jobs.matrix(ROWS, measure=measure)
    for share in (0.03, 0.2):
        check_both_methods(INDEX, distances, np.quantile(distances, share, method="lower").item(), measure=measure)


def test_clusters_span_tiles(small_tiles):
    rng = np.random.default_rng(0)
    rows = (rng.random((3000, 24)) < 0.3)[rng.integers(3000, size=4500)]
    check_both_methods(Index(rows), naive_jobs.hamming_matrix(rows), 3, measure="hamming")


def test_a_chain_is_one_component_but_several_butina_clusters():
    index = Index(np.tri(5, dtype=bool))
    assert cluster(index, "components", 1, measure="hamming").labels.tolist() == [0] * 5
    labels, centres = cluster(index, "butina", 1, measure="hamming")
    assert (labels.tolist(), centres.tolist()) == ([1, 1, 0, 0, 0], [3, 1])


def test_components_of_identical_rows_pass_no_limit():
    index = Index(np.ones((100_000, 64), bool))
    labels, centres = cluster(index, "components", min_similarity=1)
    assert (labels.tolist(), centres.tolist()) == ([0] * 100_000, [0])
    with pytest.raises(LimitExceeded, match="about 5,000,000,000 pairs"):
        cluster(index, "butina", min_similarity=1)


@pytest.mark.parametrize("method", ["butina", "components"])
def test_no_rows_and_one_row(method):
    for count in (0, 1):
        labels, centres = cluster(Index(ROWS[:count], 70), method, 0.5)
        assert labels.tolist() == centres.tolist() == [0] * count


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": None, "max_distance": 0.1}, "method must be one of butina, components"),
        ({"method": "butina"}, "give max_distance or min_similarity"),
        ({"method": "components", "max_distance": 0.1, "measure": "tversky", "weights": (1, 0)}, "must be equal"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InvalidInput, match=message):
        cluster(INDEX, **options)

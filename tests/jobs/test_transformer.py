import importlib
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import DBSCAN
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE, trustworthiness
from sklearn.neighbors import KNeighborsClassifier, KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import naive_jobs
from bitnear import InvalidInput, MissingExtra
from bitnear.sklearn import NeighborsTransformer

PIXELS, LABELS = (part[:300] for part in load_digits(return_X_y=True))
DIGITS = PIXELS > 7
DISTANCES = naive_jobs.matrix(DIGITS)


@parametrize_with_checks([NeighborsTransformer(binarize=0.5)])
def test_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
def test_the_graph_is_that_of_scikit_learn_but_for_ties(mode):
    ours = NeighborsTransformer(mode=mode, n_neighbors=4).fit_transform(DIGITS)
    theirs = KNeighborsTransformer(mode=mode, n_neighbors=4, metric="jaccard").fit_transform(DIGITS)
    assert (ours.format, ours.shape) == (theirs.format, theirs.shape)
    np.testing.assert_array_equal(ours.indptr, theirs.indptr)
    np.testing.assert_allclose(ours.data, theirs.data)
    assert ours.indices.tolist() == [hit for _, hit, _ in naive_jobs.directed(DISTANCES, k=4 + (mode == "distance"))]


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (DIGITS.astype(np.uint8), {}),
        (DIGITS.astype(float).tolist(), {}),
        (sparse.csc_array(DIGITS), {}),
        (PIXELS, {"binarize": 7}),
        (np.packbits(DIGITS, axis=1), {"bits": 64}),
    ],
)
def test_every_form_of_input_gives_the_same_graph(samples, options):
    graph = NeighborsTransformer(**options).fit_transform(samples)
    np.testing.assert_array_equal(graph.data.reshape(-1, 6), np.sort(DISTANCES)[:, :6])


def test_other_values_are_not_taken_for_bits():
    with pytest.raises(InvalidInput, match="other than 0 and 1: give binarize"):
        NeighborsTransformer().fit(PIXELS)


def test_dbscan():
    expected = DBSCAN(eps=0.21, metric="precomputed").fit_predict(DISTANCES)
    assert expected.max() > 3
    for graph in (NeighborsTransformer(n_neighbors=None, max_distance=0.21), NeighborsTransformer(n_neighbors=60)):
        found = make_pipeline(graph, DBSCAN(eps=0.21, metric="precomputed")).fit_predict(DIGITS)
        np.testing.assert_array_equal(found, expected)


def test_a_classifier():
    model = make_pipeline(NeighborsTransformer(n_neighbors=1), KNeighborsClassifier(1, metric="precomputed"))
    found = model.fit(DIGITS[:200], LABELS[:200]).predict(DIGITS[200:])
    np.testing.assert_array_equal(found, LABELS[DISTANCES[200:, :200].argmin(axis=1)])


def test_tsne():
    tsne = TSNE(metric="precomputed", perplexity=10, init="random", max_iter=300, random_state=0, n_jobs=1)
    places = make_pipeline(NeighborsTransformer(n_neighbors=31), tsne).fit_transform(DIGITS[:150])
    assert trustworthiness(DISTANCES[:150, :150].copy(), places, metric="precomputed") > 0.9


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.delitem(sys.modules, "bitnear.sklearn")
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    with pytest.raises(MissingExtra, match=r"bitnear\[sklearn\]"):
        importlib.import_module("bitnear.sklearn")

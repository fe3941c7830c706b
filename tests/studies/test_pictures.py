"""The four pictures."""

from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure

import bitnear
from bitnear.studies.pictures import _draw_region


@pytest.fixture(scope="module")
def findings():
    index = bitnear.Index(np.random.default_rng(0).random((40, 16)) < 0.5)
    return {
        "Entropy of the distances of all pairs of 10-bit vectors": bitnear.entropy_curves(bits=10),
        "Accuracy of 1-NN on 40 rows, each left out.": bitnear.evaluate(index, np.arange(40) % 2),
        "distance by yule at β = 0.5": bitnear.entropy(index, measure="yule", beta=0.5),
        "Features that leave the error at 0.2": bitnear.bayes_error([(0.8, 0.2)]),
    }


def test_pictures_are_labelled_and_the_same_from_any_thread(findings):
    alone = [bitnear.plot(finding) for finding in findings.values()]
    for words, picture in zip(findings, alone, strict=True):
        assert words in ElementTree.fromstring(picture).itertext()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(bitnear.plot, findings.values())) == alone


@pytest.mark.parametrize("query_labels", [[0, 1], [1, 0]])
def test_all_right_and_all_wrong_can_be_drawn(query_labels):
    rows = np.eye(2, dtype=bool)
    scores = bitnear.evaluate(bitnear.Index(rows), [0, 1], rows, query_labels, measures="dice", betas=[1])
    assert bitnear.plot(scores, "pdf").startswith(b"%PDF")


@pytest.mark.parametrize(
    ("features", "prior"), [([(0.8, 0.3)], 0.5), ([], 0.8), ([(0.8, 0.2)] * 2, 0.5), ([(1, 0)], 0.5)]
)
def test_the_shaded_region_holds_the_features_that_do_not_help(features, prior):
    candidates = np.random.default_rng(1).random((200, 2))
    found = bitnear.bayes_error(features, prior, candidates)
    axes = Figure().add_subplot()
    _draw_region(axes, found, [])
    inside = axes.patches[0].get_path().contains_points(candidates)
    assert inside.tolist() == [not candidate.helps for candidate in found.candidates]


def test_an_unknown_format_is_refused():
    with pytest.raises(bitnear.InvalidInput, match="svg, png, pdf"):
        bitnear.plot(bitnear.bayes_error([]), "bmp")

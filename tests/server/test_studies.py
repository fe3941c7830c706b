"""The routes of the measures and studies give what the library gives."""

from dataclasses import asdict
from xml.etree import ElementTree

import numpy as np
import pytest

import bitnear
import naive
from serving import npy, ok, refusal

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(0, 3, 90)
VECTORS = RANDOM.random((90, 16)) < RANDOM.random((3, 16))[LABELS]
PATH = "/collections/pets"


@pytest.fixture
def pets(http):
    pets = http.service.db.create("pets", 16, "sokal_michener", 0.5)
    pets.upsert(VECTORS, range(len(VECTORS)), [{"kind": label, "same": 1} for label in LABELS.tolist()])
    return pets


def test_the_property_table(http):
    table = ok(http.get("/measures", params={"beta": 0.5}))["measures"]
    assert table == [asdict(bitnear.properties(name, 0.5)) for name in naive.MEASURES]

    found = ok(http.get("/measures/Sokal-Michener/properties?beta=0.375&bits=10&max_ones=7&max_overlap=2"))
    assert found.items() >= {"metric": False, "triangle_inequality": True, "tii": True, "strategy": "pivot"}.items()
    found = ok(http.get("/measures/dice/properties"))
    assert (found["tii"], found["counterexample"]["y"], found["published"]["metric"]) == (None, "11", "no")
    assert ok(http.get("/measures/tversky/properties?weights=0.9,0.1"))["symmetric"] is False


def test_entropy_of_the_whole_space(http):
    found = ok(http.get("/measures/russell_rao/entropy?bits=10&beta=0.5"))
    assert found["entropy"] == pytest.approx(1.714421)
    assert found["histogram"][100] == 0.75**10
    expected = asdict(bitnear.entropy_curves(bits=10, measures=["yule", "dice"], betas=[0, 0.5], bins=7))
    assert ok(http.get("/entropy?bits=10&bins=7&measures=yule,dice&betas=0,0.5")) == expected
    assert ok(http.get("/entropy?bits=10&bins=7&measures=yule&measures=dice&betas=0&betas=0.5")) == expected


def test_a_collections_properties_and_entropy(http, pets):
    assert ok(http.get(f"{PATH}/properties")) == asdict(pets.properties("sokal_michener", 0.5))
    assert ok(http.get(f"{PATH}/entropy?measure=yule&pairs=99&seed=4")) == asdict(
        pets.entropy(measure="yule", pairs=99, seed=4)
    )
    assert ok(http.get(f"{PATH}/entropy/curves?betas=1")) == asdict(pets.entropy_curves(betas=[1]))


def test_classify_evaluate_and_features(http, pets):
    tests, labels = ~VECTORS[:7], LABELS[:7].tolist()
    found = ok(http.post(f"{PATH}/classify", **npy(tests, label="kind", k=3)))
    assert found["results"] == [asdict(ballot) for ballot in pets.classify(tests, "kind", k=3).results]
    found = ok(http.post(f"{PATH}/evaluate", json={"label": "kind", "vectors": tests.tolist(), "labels": labels}))
    assert found == asdict(pets.evaluate("kind", tests, labels))
    found = ok(http.post(f"{PATH}/features", json={"label": "kind", "classes": [2], "n": 3}))
    assert found == asdict(pets.features("kind", [2], n=3))


def test_bayes_error(http):
    found = ok(
        http.post("/bayes-error", json={"features": [[0.8, 0.2]], "candidates": [[0.8, 0.2], [0.6, 0.1], [1, 0]]})
    )
    assert found["lower"] == found["upper"] == pytest.approx(0.2)
    assert found["candidates"] == [
        {"helps": False, "gain": 0},
        {"helps": True, "gain": pytest.approx(0.02)},
        {"helps": True, "gain": pytest.approx(0.2)},
    ]


@pytest.mark.parametrize(
    ("path", "body", "title"),
    [
        ("/measures/dice/entropy?bits=8&", None, "Distances of all pairs"),
        ("/entropy?bits=8&", None, "Entropy of the distances of all pairs"),
        (f"{PATH}/entropy?", None, "Distances of 8,010 pairs"),
        (f"{PATH}/entropy/curves?", None, "Entropy of the distances of 8,010 pairs"),
        (f"{PATH}/evaluate?", {"label": "kind"}, "Accuracy of 1-NN on 90 rows"),
        ("/bayes-error?", {"features": [[0.8, 0.2]], "candidates": [[0.6, 0.1]]}, "Features that leave"),
    ],
)
def test_pictures(http, pets, path, body, title):
    response = http.request("POST" if body else "GET", f"{path}format=svg", json=body)
    assert response.headers["content-type"] == "image/svg+xml"
    assert ElementTree.fromstring(response.content).find("{*}title").text.startswith(title)


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("/measures/euclid/properties", None, "euclid"),
        ("/measures?bits=8&max_ones=9", None, "max_ones"),
        ("/measures/dice/entropy", None, "bits"),
        ("/entropy?bits=8&betas=0,x", None, "betas"),
        ("/entropy?bits=8&betas=nan", None, "beta"),
        ("/entropy?bits=8&format=gif", None, "format"),
        (f"{PATH}/classify", {"label": "colour", "vectors": ["0000"]}, "'colour'"),
        (f"{PATH}/evaluate", {"label": "same"}, "only one class"),
        (f"{PATH}/features", {"label": "kind", "classes": [[1], 2]}, "classes[0]"),
        ("/bayes-error", {"features": [[0.5, 1.5]]}, "features[0][1]"),
    ],
)
def test_bad_input_names_its_cause(http, pets, path, body, words):
    assert words in refusal(http.request("POST" if body else "GET", path, json=body), 422)

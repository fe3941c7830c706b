"""The client's studies give the library's own results."""

from fractions import Fraction

import numpy as np
import pytest

import bitnear
from bitnear_client import Client
from serving import running

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(0, 3, 90)
VECTORS = RANDOM.random((90, 13)) < RANDOM.random((3, 13))[LABELS]


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    with running(tmp_path_factory.mktemp("studies")) as http, Client(http.url) as client:
        pets = http.service.db.create("pets", 13, "yule", 0.5, "little")
        pets.upsert(VECTORS, range(len(VECTORS)), [{"kind": label} for label in LABELS.tolist()])
        yield client, pets


@pytest.mark.parametrize(
    "call",
    [
        lambda of: of.properties("Tversky", weights=(0.9, 0.1)),
        lambda of: of.properties("sokal_michener", Fraction(3, 8), bits=10, max_ones=7, max_overlap=2),
        lambda of: of.entropy(bits=12, measure="correlation", beta=0.3, bins=20),
        lambda of: of.entropy_curves(bits=12, measures="yule", betas=np.linspace(0, 1, 4)),
        lambda of: of.bayes_error(np.array([(0.8, 0.2)] * 3), 0.4, [(0.8, 0.2), (1, 0)]),
    ],
)
def test_studies_without_data(both, call):
    assert call(both[0]) == call(bitnear)


def test_the_table(both):
    assert both[0].measures(0.5) == [bitnear.properties(name, 0.5) for name in bitnear.MEASURES]


@pytest.mark.parametrize(
    "call",
    [
        lambda pets: pets.properties(beta=0),
        lambda pets: pets.entropy(measure="tversky", weights=[2, 0], pairs=500, seed=3),
        lambda pets: pets.entropy_curves(measures=["dice", "yule"], betas=[0, 1], bins=5),
        lambda pets: pets.classify(~VECTORS[:5], "kind", k=4, filter={"kind": {"$ne": 0}}),
        lambda pets: pets.evaluate("kind", measures="dice", sample=20, seed=1),
        lambda pets: pets.evaluate("kind", ~VECTORS[:5], LABELS[:5], betas=[0.5], k=3),
        lambda pets: pets.features("kind", LABELS[:1], n=2, holdout=0.5, smoothing=0.5),
    ],
)
def test_studies_of_a_collection(both, call):
    client, pets = both
    assert call(client["pets"]) == call(pets)


def test_errors_are_the_librarys(both):
    with pytest.raises(bitnear.InvalidInput, match="label is 'colour'"):
        both[0]["pets"].evaluate("colour")
    with pytest.raises(bitnear.LimitExceeded, match="at most 101"):
        both[0].entropy_curves(bits=8, betas=np.linspace(0, 1, 102))

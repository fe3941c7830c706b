import pytest

import bitnear
from bitnear.store import segment
from local_ray import REFUSAL, is_isolated, local_cluster
from twins import Twins


def pytest_sessionstart():
    if not is_isolated():
        pytest.exit(REFUSAL)


@pytest.fixture(scope="session")
def cluster():
    """Two nodes, before and after each test."""
    bitnear.warm_up()  # once, rather than in every actor
    with local_cluster() as started:
        started.add_node()
        started.add_node()
        yield started


@pytest.fixture(scope="module")
def small_segments():
    """Some thousands of rows then make several segments for the nodes, and smaller ones that stay here."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segment, "MAX_BYTES", 300_000)
        patch.setattr(segment, "SAVED_BYTES", 50_000)
        patch.setattr("bitnear.store.table.READ_ROWS", 500)
        patch.setattr("bitnear.sharding.cluster.LEAST_BYTES", 30_000)
        patch.setattr("bitnear.sharding.node._CHUNK_BYTES", 110_000)
        yield


@pytest.fixture(scope="module")
def databases(cluster, small_segments, tmp_path_factory):
    folder = tmp_path_factory.mktemp("twins")
    with (
        bitnear.Database(folder / "ray", ray_address=cluster.address) as db,
        bitnear.Database(folder / "here") as local,
    ):
        yield db, local


@pytest.fixture
def twins(databases):
    yield Twins(*databases)
    for db in databases:
        for name in db.names():
            db.drop(name)

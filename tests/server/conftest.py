import pytest

from serving import drop_collections, running


@pytest.fixture(scope="package")
def shared(tmp_path_factory):
    with running(tmp_path_factory.mktemp("served")) as http:
        yield http


@pytest.fixture
def http(shared):
    """A service with no collections."""
    yield shared
    drop_collections(shared.service.db)


@pytest.fixture
def eight(http):
    """The path of a collection of 8 bits with the rows a, b and c."""
    http.service.db.create("eight", 8).upsert(["ff", "fe", "fc"], ["a", "b", "c"], [{"n": 1}, {"n": 2}, {"n": 3}])
    return "/collections/eight"

from itertools import count

import pytest

from bitnear import Database
from bitnear_client import Client
from serving import running

numbers = count()


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    with running(tmp_path_factory.mktemp("served"), api_key="secret") as http:
        yield http


@pytest.fixture(scope="module", params=["library", "client"])
def db(request, tmp_path_factory, http):
    with Database(tmp_path_factory.mktemp("data")) if request.param == "library" else Client(http.url, "secret") as db:
        yield db


@pytest.fixture
def name():
    return f"c.{next(numbers)}"

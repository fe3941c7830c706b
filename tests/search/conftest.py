import pytest

from bitnear.search import corpus


@pytest.fixture
def eager_pool(monkeypatch):
    """Make even tiny searches take the paths of large ones."""
    monkeypatch.setattr(corpus, "_POOL_COST", 1)
    monkeypatch.setattr(corpus, "_FEW_QUERIES", 4)
    monkeypatch.setattr(corpus, "_BLOCK_QUERIES", 4)
    monkeypatch.setattr(corpus, "_BLOCK_HITS", 300)
    monkeypatch.setattr(corpus, "cpu_count", lambda: 3)

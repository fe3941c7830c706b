import pytest


@pytest.fixture
def small_tiles(monkeypatch):
    """A few thousand rows then make several tiles."""
    monkeypatch.setattr("bitnear.kernel.building._tile_lanes", lambda rows: 2)

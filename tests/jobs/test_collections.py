"""The jobs of a collection, through a `Database` and through a `Client`."""

import numpy as np
import pytest

import bitnear
import naive_jobs
from bitnear import Database, Index, InvalidInput, LimitExceeded, Member, NotFound, Pair, Pick
from bitnear.store import layer
from bitnear_client import Client
from samples import awkward
from serving import running

WRITTEN = awkward(240, 70)
ALIVE = [row for row in range(240) if row % 7]
ROWS, IDS = WRITTEN[ALIVE], [f'é "{239 - row}",\n' for row in ALIVE]
EVEN = [place for place, row in enumerate(ALIVE) if row % 2 == 0]
DISTANCES = naive_jobs.matrix(ROWS, measure="dice")


def fill(db):
    """Several segments, with deleted rows in each, and ids that sort against the write order."""
    rows = db.create("rows", 70, measure="dice")
    ids = [f'é "{239 - row}",\n' for row in range(240)]
    for start, end in ((0, 180), (180, 230), (230, 240)):
        rows.upsert(WRITTEN[start:end], ids[start:end], [{"even": row % 2 == 0} for row in range(start, end)])
    rows.delete(ids[::7])
    assert rows.health().segments > 1
    db.create("few", 70).upsert(ROWS[:9], IDS[:9], [{"place": place} for place in range(9)])
    db.create("empty", 70)
    db.create("short", 8)


@pytest.fixture(scope="module", params=["library", "client"])
def db(request, tmp_path_factory):
    with (
        running(tmp_path_factory.mktemp("data")) as http,
        Client(http.url) as client,
        pytest.MonkeyPatch.context() as m,
    ):
        m.setattr(layer, "TAIL_BYTES", 100)
        fill(http.service.db)
        yield client if request.param == "client" else http.service.db


def named(triples, left=IDS, right=IDS):
    return [Pair(left[one], right[other], distance) for one, other, distance in triples]


def test_unordered_pairs(db):
    assert sorted(db["rows"].pairs(0.1)) == sorted(named(naive_jobs.unordered(DISTANCES, 0.1)))


def test_a_filter_applies_to_both_ends(db):
    ids, distances = [IDS[place] for place in EVEN], DISTANCES[np.ix_(EVEN, EVEN)]
    found = db["rows"].pairs(min_similarity=0.9, filter={"even": True})
    assert sorted(found) == sorted(named(naive_jobs.unordered(distances, 0.1), ids, ids))
    found = db["rows"].pairs(k=2, filter={"even": True})
    assert list(found) == named(naive_jobs.directed(distances, k=2, own=True), ids, ids)


def test_one_collection_against_another(db):
    found = db["few"].pairs(k=3, other=db["rows"], measure="dice")
    assert list(found) == named(naive_jobs.directed(DISTANCES[:9], k=3))
    found = db["rows"].pairs(0.2, other=db["few"], filter={"even": True}, other_filter={"place": {"$lt": 5}})
    assert list(found) == named(naive_jobs.directed(DISTANCES[EVEN, :5], 0.2), [IDS[place] for place in EVEN])


@pytest.mark.parametrize("method", ["butina", "components"])
@pytest.mark.parametrize(("filter", "places"), [(None, range(len(IDS))), ({"even": True}, EVEN)])
def test_clusters(db, method, filter, places):
    labels, centres = bitnear.cluster(Index(ROWS[places]), method, 0.1, measure="dice")
    ids = [IDS[place] for place in places]
    expected = [Member(id, label, ids[centres[label]]) for id, label in zip(ids, labels, strict=True)]
    assert db["rows"].clusters(method, 0.1, filter=filter) == expected


def test_diverse_picks(db):
    rows, gaps = naive_jobs.max_min(DISTANCES[np.ix_(EVEN, EVEN)], 12, [5])
    expected = [Pick(IDS[EVEN[row]], gap) for row, gap in zip(rows, [None, *gaps[1:]], strict=True)]
    assert db["rows"].diverse(12, first=[IDS[EVEN[5]]], filter={"even": True}) == expected
    seeded = bitnear.diverse(Index(ROWS), 5, seed=3, measure="dice").rows
    assert [pick.id for pick in db["rows"].diverse(5, seed=3)] == [IDS[row] for row in seeded]


@pytest.mark.parametrize(("name", "filter"), [("empty", None), ("rows", {"even": "never"})])
def test_no_rows_give_no_lines(db, name, filter):
    assert list(db[name].pairs(1, filter=filter)) == list(db[name].pairs(k=1, filter=filter)) == []
    assert db[name].clusters("butina", 1, filter=filter) == db[name].diverse(3, filter=filter) == []


def test_refusals_come_at_the_call(db):
    rows = db["rows"]
    with pytest.raises(LimitExceeded, match=r"about .* pairs, but max_pairs is 10:"):
        rows.pairs(1, max_pairs=10)
    with pytest.raises(LimitExceeded, match="max_k"):
        rows.pairs(k=10**7)
    with pytest.raises(InvalidInput, match="other has vectors of 8 bits"):
        rows.pairs(k=1, other=db["short"])
    with pytest.raises(InvalidInput, match="other must be a collection"):
        rows.pairs(k=1, other="few")
    with pytest.raises(InvalidInput, match="other_filter needs other"):
        rows.pairs(k=1, other_filter={"even": True})
    with pytest.raises(InvalidInput, match="does not pass the filter"):
        rows.diverse(2, first=[IDS[EVEN[0]]], filter={"even": False})
    with pytest.raises(NotFound, match="nobody"):
        rows.diverse(2, first=["nobody"])


def test_a_stream_sees_the_rows_of_its_call(tmp_path):
    with Database(tmp_path) as db:
        rows = db.create("rows", 8)
        rows.upsert(["ff", "01", "ff"], ["a", "b", "c"])
        pairs = rows.pairs(min_similarity=0.9)
        rows.delete(["a"])
        rows.upsert(["ff"], ["b"])
        assert list(pairs) == [Pair("a", "c", 0)]


def test_fingerprints_of_two_kinds_are_not_paired(tmp_path):
    with Database(tmp_path / "data") as db:
        for kind in ("one", "two"):
            (path := tmp_path / f"{kind}.fps").write_text(f"#FPS1\n#type={kind}\nff\ta\n")
            db.import_file(kind, path)
        with pytest.raises(InvalidInput, match="other has the fingerprint 'two'"):
            db["one"].pairs(k=1, other=db["two"])

"""Ray gives the answers of one machine, ties included."""

import gc

import numpy as np
import pytest

import bitnear
import naive
from bitnear.sharding.node import Node
from local_ray import settle
from naive_embeddings import embeddings
from serving import eventually
from twins import BITS, QUERIES, ROWS


@pytest.fixture
def calls(monkeypatch):
    """The pieces of each call to an actor."""
    made, sweep = [], Node.traverse
    monkeypatch.setattr(Node, "traverse", lambda node, *given: made.append(given[0]) or sweep(node, *given))
    return made


def test_nodes_share_the_segments_and_search_them(twins, calls):
    shares = twins.settle()
    assert min(shares) > 0.35 * sum(shares)
    for query in QUERIES[-4:]:
        hits = twins.sharded.search(query, k=300).hits
        rows, distances = naive.nearest(ROWS, query, 300)
        assert [int(hit.id) for hit in hits] == list(rows)
        assert [hit.distance for hit in hits] == pytest.approx(list(distances))
    assert len(calls) == 2 * 4
    assert twins.sharded.try_search(QUERIES[0]) is None


def test_every_kind_of_search(twins):
    for measure in bitnear.MEASURES:
        weights = (0.3, 0.9) if measure == "tversky" else None
        twins.both("search_batch", QUERIES, k=25, measure=measure, weights=weights)
    for options in (
        {"k": 1},
        {"k": 20_000},
        {"max_distance": 0},
        {"min_similarity": 0.7},
        {"k": 50, "max_distance": 0.2},
        {"k": 9, "strategy": "scan", "threads": 1},
        {"k": 9, "strategy": "pivot", "threads": 3},
        {"k": 40, "filter": {"third": 1}},
        {"k": 40, "filter": {"n": {"$gte": 15_990}}},
        {"filter": {"third": 7}},
    ):
        twins.both("search", QUERIES[0], **options)
        twins.both("search", id=77, **options)
        twins.both("search_batch", QUERIES[-5:], **options)
    assert len(twins.both("search_batch", ROWS[:1500], k=12)) == 1500
    assert twins.both("search_batch", ROWS[:0]) == []


def test_too_many_hits_are_refused_even_if_no_node_alone_has_them(twins):
    view = twins.sharded.view()
    corpus, query = view.corpus(), view.decode(QUERIES[:1])
    assert len(corpus.search(query, corpus.plan(view.measure({}), radius=1.0), {}, len(ROWS)).rows) == len(ROWS)
    for most in (10, len(ROWS) - 1):
        with pytest.raises(bitnear.LimitExceeded):
            corpus.search(query, corpus.plan(view.measure({}), radius=1.0), {}, most)


def test_each_write_is_seen_by_the_next_search(twins):
    rng = np.random.default_rng(0)
    for step in range(12):
        nearest = twins.both("search", QUERIES[step], k=30)
        twins.both("delete", [hit.id for hit in nearest[::2]])
        twins.both("search", QUERIES[step], k=30)
        ids = rng.choice(20_000, 1500 if step % 3 else 5, replace=False).tolist()
        twins.both("upsert", ROWS[rng.integers(len(ROWS), size=len(ids))], ids)
        twins.both("search_batch", QUERIES, k=30)
    twins.both("delete", filter={"third": 0})
    twins.both("search_batch", QUERIES, k=30)
    twins.sharded._handle.storage.compact()
    twins.settle()
    twins.both("search_batch", QUERIES, k=30)


def test_a_mask_travels_once_and_an_old_view_keeps_its_own(twins, calls):
    def nearest(view):
        return view.corpus().search(view.decode(QUERIES[:1]), view.whole.plan(view.measure({}), 50), {}).rows.tolist()

    views, expected = [], []
    for step in range(8):  # more generations than a shard keeps
        twins.both("delete", [hit.id for hit in twins.local.search(QUERIES[0], k=20).hits] + [step])
        views.append(twins.sharded.view())
        expected.append(nearest(twins.local.view()))
        assert nearest(views[-1]) == expected[-1]
    calls.clear()
    assert nearest(views[-1]) == expected[-1]
    pieces = [piece for call in calls for piece in call]
    assert any(piece.generation for piece in pieces)
    assert all(piece.mask is None for piece in pieces)

    twins.sharded._handle.storage.compact()
    twins.settle()
    assert list(map(nearest, views)) == expected


def test_pairs_and_clusters(twins, calls):
    twins.both("delete", range(0, 16_000, 7))
    some = {"third": 2}
    for options in (
        {"max_distance": 0.1, "filter": {"n": {"$in": list(range(0, len(ROWS), 9))}}},
        {"k": 2, "filter": some},
    ):
        calls.clear()
        ours, local = (sorted(each.pairs(**options)) for each in (twins.sharded, twins.local))
        assert ours == local
        assert ours
        assert calls
    few = {"n": {"$lt": 200}}
    assert list(twins.local.pairs(k=3, other=twins.sharded, filter=few)) == list(
        twins.local.pairs(k=3, other=twins.local, filter=few)
    )
    twins.both("clusters", "components", 0.05, filter=some)


def test_nodes_let_go_of_what_is_dropped(twins):
    other = twins.db.create("other", BITS)
    other.upsert(ROWS)
    both = sum(twins.settle())
    twins.db.drop("other")
    del other
    gc.collect()
    eventually(lambda: sum(twins.settle()) < 0.6 * both)
    twins.both("search", QUERIES[0])


def test_pairs_whose_searches_start_inside_a_segment(twins, databases, monkeypatch):
    monkeypatch.setattr("bitnear.store.segment.MAX_BYTES", 3_500_000)
    rows = np.random.default_rng(0).integers(256, size=(90_000, 4), dtype=np.uint8)
    sharded, local = (db.create("wide", 32, "hamming") for db in databases)
    for collection in (sharded, local):
        collection.upsert(rows, range(len(rows)))
    twins.settle()
    assert sum(len(tiles) > tiles.shape.tile_lanes * 512 for tiles, _ in sharded.view().corpus().parts) >= 2
    pairs = sorted(sharded.pairs(2))
    assert len(pairs) > 300
    assert pairs == sorted(local.pairs(2))


def test_the_calls_of_daily_work(twins, calls):
    masked = {"measure": "hamming", "mask": ~QUERIES}
    twins.both("count_within", QUERIES, 0.4, filter={"third": 1})
    twins.both("count_within", QUERIES, 20, **masked)
    twins.both("search_batch", QUERIES, **masked)
    twins.both("search_any", QUERIES, k=50)
    twins.both("search", QUERIES[0], group_by="third", fields=["n"])
    done = twins.both("add_unless_near", QUERIES, [f"new{i}" for i in range(len(QUERIES))], None, 0.05)
    assert {each.added for each in done} == {True, False}
    assert len(calls) >= 2 * 6


def test_substructures(databases):
    smiles = [f"{'C' * (1 + row % 9)}{tail}" for row in range(1000) for tail in ("O", "N", "c1ccccc1")]
    for db in databases:
        db.create("molecules", fingerprint="pattern").upsert(smiles, range(len(smiles)))
    settle(databases[0], 2)
    ours, local = (db["molecules"].substructure("CCC[OH]") for db in databases)
    assert ours == local
    assert [int(hit.id) for hit in ours.hits] == [row for row, text in enumerate(smiles) if text.endswith("CCCO")]
    for db in databases:
        db.drop("molecules")


def test_embeddings(databases, calls):
    rows, queries = np.split(embeddings(3020, 256), [3000])
    for db in databases:
        db.create("docs", dimensions=256).upsert(rows, range(3000), [{"odd": row % 2} for row in range(3000)])
    settle(databases[0], 2)
    ours, local = (db["docs"].search_batch(queries, filter={"odd": 1}, oversample=4) for db in databases)
    assert (ours, ours.plan.exact) == (local, False)
    assert calls
    for db in databases:
        db.drop("docs")

"""Actors and nodes are killed amid searches and writes. A search gives the whole answer, or none."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import bitnear
from bitnear.sharding.joining import ray
from serving import eventually
from twins import QUERIES, ROWS


def actor_pids(db):
    nodes = db._shared.searchers.nodes.values()
    return ray.get([node._actor.__ray_call__.remote(lambda _: os.getpid()) for node in nodes])


def refusal(call, *arguments):
    try:
        call(*arguments)
    except bitnear.Unavailable as error:
        return str(error)


@contextmanager
def traffic(twins):
    """One thread writes and checks that it sees its writes; another searches rows that no write touches."""
    stop, answered = threading.Event(), [0, 0]
    untouched = {"filter": {"third": 1}, "k": 20}
    expected = twins.local.search_batch(QUERIES, **untouched).results

    def write(step):
        ids = range(step * 300 % 15_000, step * 300 % 15_000 + 300, 3)
        twins.both("delete", ids[:20])
        twins.both("upsert", ROWS[step : step + 80], ids[20:])
        return refusal(twins.both, "search", ROWS[step])

    def search(_):
        def check():
            assert twins.sharded.search_batch(QUERIES, **untouched).results == expected

        return refusal(check)

    def repeat(i, work):
        for step in range(len(ROWS)):
            answered[i] += work(step) is None
            if stop.wait(0.02):
                return

    def goes_on():
        before = answered.copy()
        eventually(lambda: any(t.done() for t in threads) or all(map(int.__gt__, answered, before, strict=True)))

    with ThreadPoolExecutor(2) as pool:
        threads = [pool.submit(repeat, *each) for each in enumerate((write, search))]
        try:
            goes_on()
            yield
            goes_on()
        finally:
            stop.set()
            for thread in threads:
                thread.result()
    twins.both("search_batch", QUERIES, k=100)


def test_killed_actors_get_their_segments_back(twins):
    with traffic(twins):
        for count in (1, 2):
            victims = actor_pids(twins.db)[:count]
            for pid in victims:
                os.kill(pid, signal.SIGKILL)
            eventually(lambda: refusal(twins.db.check_ready))
            twins.db.check_ready(60)
            assert not set(victims) & set(actor_pids(twins.db))
    assert all(twins.settle())


def test_an_actor_that_ray_gave_up_is_replaced(twins):
    with traffic(twins):
        ray.kill(next(iter(twins.db._shared.searchers.nodes.values()))._actor)
        eventually(lambda: refusal(twins.db.check_ready))
        twins.db.check_ready(60)
    assert all(twins.settle())


def test_the_segments_of_a_frozen_actor_go_to_another(twins, monkeypatch):
    monkeypatch.setattr("bitnear.sharding.node.SILENT_SECONDS", 2)
    monkeypatch.setattr("bitnear.sharding.cluster.LOST_SECONDS", 4)
    pid = actor_pids(twins.db)[0]
    with traffic(twins):
        os.kill(pid, signal.SIGSTOP)
        try:
            eventually(lambda: refusal(twins.db.check_ready))
            twins.db.check_ready(60)
            twins.both("search_batch", QUERIES, filter={"third": 1})
        finally:
            os.kill(pid, signal.SIGCONT)
    eventually(lambda: all(twins.settle()))


def test_a_lost_node_is_stood_in_for_and_a_new_one_takes_a_share(twins, cluster):
    with traffic(twins):
        cluster.kill_node(cluster.nodes[0])
        eventually(lambda: len(twins.db._shared.searchers.nodes) == 1)
        twins.db.check_ready(60)
    twins.settle(1)

    cluster.add_node()
    while len(shares := twins.settle(len(twins.db._shared.searchers.nodes))) < 2 or not all(shares):
        twins.both("search_batch", QUERIES)  # a move refuses no search
    assert min(shares) > 0.3 * sum(shares)


def test_without_nodes_searches_are_refused_and_writes_go_on(twins, cluster, monkeypatch):
    monkeypatch.setattr("bitnear.sharding.cluster.PATIENCE", 0.3)
    for node in cluster.nodes.copy():
        cluster.kill_node(node)
    eventually(lambda: not twins.db._shared.searchers.nodes)
    for call in (twins.db.check_ready, lambda: twins.sharded.search(QUERIES[0])):
        with pytest.raises(bitnear.Unavailable, match="no Ray node"):
            call()
    twins.both("upsert", ROWS[:3000], range(3000))
    twins.both("get", 5)

    cluster.add_node(memory=400_000)
    eventually(lambda: "too little memory" in refusal(twins.db.check_ready))
    cluster.add_node()
    twins.db.check_ready(60)
    twins.both("search_batch", QUERIES, k=100)
    cluster.kill_node(cluster.nodes[0])
    cluster.add_node()

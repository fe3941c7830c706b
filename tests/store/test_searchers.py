"""What can be known of sharding without a cluster. tests/sharding has the rest."""

import subprocess
import sys
from collections import Counter

import numpy as np

from bitnear.sharding.placement import Capacity, Load, place

ROOMY = Capacity(1, 10**9)


def moved(loads, nodes):
    return {name: loads[name]._replace(node=node) for name, node in place(loads, nodes).items()}


def counts(loads, collection="c"):
    return Counter(load.node for load in loads.values() if load.collection == collection)


def test_ray_is_not_imported_without_an_address(tmp_path):
    script = """
import sys, bitnear, bitnear_server.cli, bitnear_server.server
with bitnear.Database(sys.argv[1]) as db:
    db.create("c", 8).upsert(["ff"])
    db.check_ready()
    assert db["c"].search("ff").hits[0].distance == 0
assert not [name for name in sys.modules if name.startswith(("ray", "bitnear.sharding"))]
sys.modules["ray"] = None
try:
    bitnear.Database(sys.argv[1], ray_address="127.0.0.1:1")
except bitnear.MissingExtra as error:
    print(error)
"""
    assert "bitnear[ray]" in subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)


def test_each_collection_is_spread_by_cores():
    loads = {(name, i): Load(name, 100, None) for name in "cd" for i in range(8)}
    loads = moved(loads, {"x": ROOMY, "y": Capacity(3, 10**9)})
    assert counts(loads, "c") == counts(loads, "d") == {"x": 2, "y": 6}


def test_a_new_node_takes_its_share_and_nothing_else_moves():
    before = moved({i: Load("c", 100, None) for i in range(12)}, dict.fromkeys("xy", ROOMY))
    after = moved(before, dict.fromkeys("xyz", ROOMY))
    assert counts(after) == dict.fromkeys("xyz", 4)
    assert all(after[i].node in (before[i].node, "z") for i in before)
    again = moved(after, dict.fromkeys("xz", ROOMY))
    assert counts(again) == dict.fromkeys("xz", 6)
    assert all(after[i].node in (again[i].node, "y") for i in before)


def test_small_collections_do_not_pile_up():
    loads = moved({i: Load(str(i), 100, "x") for i in range(10)}, dict.fromkeys("xy", ROOMY))
    assert sum(load.node == "y" for load in loads.values()) in (4, 5)


def test_no_node_gets_more_than_its_memory_and_a_plan_is_stable():
    rng = np.random.default_rng(0)
    for _ in range(50):
        nodes = {name: Capacity(int(rng.integers(1, 9)), int(rng.integers(2000))) for name in "wxyz"}
        loads = moved({i: Load(str(i % 3), int(rng.integers(1, 400)), None) for i in range(20)}, nodes)
        free = {n: nodes[n].memory - sum(load.size for load in loads.values() if load.node == n) for n in nodes}
        assert min(free.values()) >= 0
        assert all(load.size > max(free.values()) for load in loads.values() if load.node is None)
        assert moved(loads, nodes) == loads
    assert place({1: Load("c", 1, "gone")}, {}) == {1: None}

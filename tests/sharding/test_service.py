"""Joining a cluster, from the command line and from Python."""

import os
import socket

import numpy as np
import pytest

import bitnear
from serving import ServerProcess, eventually, npy, ok, refusal


def test_the_service_on_a_cluster(cluster, tmp_path):
    rows = np.random.default_rng(0).integers(256, size=(20_000, 128), dtype=np.uint8)
    with bitnear.Database(tmp_path) as db:
        db.create("c", 1024).upsert(rows, range(len(rows)))
        expected = [hit._asdict() for hit in db["c"].search(id="7").hits]

    with ServerProcess(tmp_path, "--ray-address", cluster.address) as server:
        http = server.http

        def search():
            return http.post("/collections/c/search", json={"id": "7"})

        def is_ready():
            return http.get("/readyz?strict=true").status_code == 200

        eventually(is_ready)
        assert ok(search())["hits"] == expected

        for node in cluster.nodes.copy():
            cluster.kill_node(node)
        eventually(lambda: not is_ready())
        refusal(search(), 503, "unavailable")
        assert "no Ray node" in refusal(http.get("/readyz?strict=true"), 503)
        assert ok(http.get("/readyz"))["status"].startswith("degraded: no Ray node")
        ok(http.get("/healthz"))
        ok(http.post("/collections/c/vectors", **npy(rows[7:8], ids=["copy"])))

        cluster.add_node()
        cluster.add_node()
        eventually(is_ready)
        assert ok(search())["hits"] == [{"id": "copy", "distance": 0, "similarity": 1, "metadata": {}}, *expected[:-1]]
        assert server.stop() == 0
        assert all(line.startswith("{") for line in server.log().splitlines()), server.log()
        assert os.environ["RAY_AUTH_TOKEN"] not in server.log()


def test_a_wrong_token_or_a_closed_port_is_named(cluster, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"127.0.0.1:{unused.getsockname()[1]}"
        for address, env, cause in ((closed, {}, "refused"), (cluster.address, {"RAY_AUTH_TOKEN": "other"}, "token")):
            server = ServerProcess(tmp_path, "--ray-address", address, env=env)
            with pytest.raises(RuntimeError, match=f"(?s)cannot join the Ray cluster at {address}.*{cause}"), server:
                pass


@pytest.mark.parametrize(
    "address", ["", "local", "auto", "ray://127.0.0.1:10001", "127.0.0.1", "127.0.0.1:99999", 6379]
)
def test_only_a_host_and_port_will_do(address, tmp_path):
    with pytest.raises(bitnear.InvalidInput, match="host:port"):
        bitnear.Database(tmp_path, ray_address=address)
    bitnear.Database(tmp_path).close()


def test_a_node_with_another_release_holds_nothing(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("bitnear.sharding.node.release", lambda: "another")
    with bitnear.Database(tmp_path, ray_address=cluster.address) as db:
        with pytest.raises(bitnear.Unavailable, match="another release"):
            db.check_ready()
        with pytest.raises(bitnear.Conflict, match="cannot join another"):
            bitnear.Database(tmp_path / "second", ray_address="127.0.0.1:1")

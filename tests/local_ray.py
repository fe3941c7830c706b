"""A real Ray cluster on this machine, for tests and benchmarks that tests/sharding/isolated.sh has started."""

import os
import socket
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

REFUSAL = "Ray is started only in a network that has nothing but loopback: run this through tests/sharding/isolated.sh"

_SETTINGS = {
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:18099/",
}
_QUICK_DEATHS = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500, "health_check_failure_threshold": 3}


def is_isolated():
    return (
        [name for _, name in socket.if_nameindex()] == ["lo"]
        and _SETTINGS.items() <= os.environ.items()
        and (Path.home() / "ray_bootstrap_config.yaml").exists()
    )


class _StandIn(BaseHTTPRequestHandler):
    """Takes the one report that Ray sends even with its statistics off."""

    def do_POST(self):
        self.send_response_only(200)
        self.end_headers()


class LocalCluster:
    """A head without CPUs, which holds nothing, and the one-core nodes that are added to it."""

    def __init__(self, cluster):
        self._cluster, self.nodes = cluster, []
        self._add(num_cpus=0, include_dashboard=False, _system_config=_QUICK_DEATHS)
        self.address = cluster.address

    def add_node(self, core=None, **options):
        """With `core`, all the node's processes are held to that one."""
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, cores if core is None else {core})
        try:
            self.nodes.append(self._add(num_cpus=1, **options))
        finally:
            os.sched_setaffinity(0, cores)
        return self.nodes[-1]

    def kill_node(self, node):
        self.nodes.remove(node)
        self._cluster.remove_node(node, allow_graceful=False)

    def _add(self, **options):
        return self._cluster.add_node(node_ip_address="127.0.0.1", **options)


@contextmanager
def local_cluster():
    """Its processes are ended by their ids."""
    if not is_isolated():
        raise RuntimeError(REFUSAL)
    import bitnear.sharding.joining  # noqa: I001 (before Ray, as in the service)
    from ray.cluster_utils import Cluster

    with HTTPServer(("127.0.0.1", 18099), _StandIn) as stand_in:
        threading.Thread(target=stand_in.serve_forever, daemon=True).start()
        cluster = Cluster()
        try:
            yield LocalCluster(cluster)
        finally:
            bitnear.sharding.joining.ray.shutdown()
            cluster.shutdown()
            stand_in.shutdown()


def settle(db, nodes, seconds=120):
    """Wait until so many nodes serve, and hold just what they are meant to. Gives the bytes on each."""
    cluster, deadline = db._shared.searchers, time.monotonic() + seconds
    while True:
        holdings, serving = cluster.holdings(), list(cluster.nodes.values())
        meant = {node: [holding for holding in holdings if holding.target is node] for node in serving}
        if (
            len(serving) == nodes
            and cluster._planned == ({holding.name for holding in holdings}, {node.id for node in serving})
            and all(holding.server() is holding.target for holding in holdings)
            and all(node.held == {holding.name for holding in own} for node, own in meant.items())
        ):
            return [sum(holding.size for holding in own) for own in meant.values()]
        assert time.monotonic() < deadline, [node.trouble for node in serving]
        time.sleep(0.05)

"""Searches through the REST service. The client runs on the same machine, and its time counts."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import numpy as np
import orjson

from benchmarks import peers, servers
from benchmarks.datasets import Data
from benchmarks.harness import Row, costs, duration, faster, in_turns, timed
from benchmarks.load import post_all
from bitnear import Index, cpu_count
from bitnear.packing import Packed

K = 10
SEARCH = "/collections/rows/search"
CONNECTIONS = 32


def _body(query: Packed, k: int = K) -> bytes:
    return orjson.dumps({"vector": query.tobytes().hex(), "k": k})


def _distances(reply: bytes) -> list[float]:
    return [hit["distance"] for hit in orjson.loads(reply)["hits"]]


def _agree(ours: list[float], theirs: list[float]) -> None:
    np.testing.assert_allclose(ours, np.sort(np.ravel(theirs)), atol=1e-6)


@contextmanager
def _asking(address: servers.Address, path: str = SEARCH) -> Iterator[Callable[[Packed], list[float]]]:
    """A search from array to distances, with the standard library's client on a connection that stays open."""
    with closing(HTTPConnection(*address)) as connection:

        def search(query: Packed) -> list[float]:
            connection.request("POST", path, _body(query), {"Content-Type": "application/json"})
            return _distances(connection.getresponse().read())

        yield search


def _against_pgvector(job: str, ours: Callable, rows: Packed, queries: Packed, operator: str) -> Iterator[Row]:
    if not servers.has_pgvector():
        return
    bits = 8 * rows.shape[1]
    statement = f"SELECT id, v {operator} %s::bit({bits}) AS distance FROM rows ORDER BY distance LIMIT {K}"
    with servers.pgvector(rows, bits) as database:

        def theirs(query: Packed) -> list[float]:
            text = f"{int.from_bytes(query.tobytes()):0{bits}b}"
            return [distance for _, distance in database.execute(statement, [text])]

        seconds = in_turns([ours, theirs], queries[:10], _agree)
    yield faster(job, seconds[0], "pgvector's exact scan", seconds[1])


def one_connection(data: Data) -> Iterator[Row]:
    """HTTP: top 10, one query a request, one connection."""
    rows, queries, bits = data.load("morgan2048")
    job = f"{data.label('morgan2048')}, Jaccard"
    with servers.bitnear_service(rows, bits, "jaccard") as address, _asking(address) as ours:
        fpsim = peers.nearest(rows, K, "jaccard")["FPSim2"]
        calls = list(zip(queries[:60], fpsim.prepare(queries[:60])[:, None], strict=True))
        seconds = in_turns([lambda call: ours(call[0]), lambda call: fpsim.search(call[1])], calls, _agree)
        yield faster(job, seconds[0], "FPSim2 without HTTP", seconds[1])
        yield Row(f"{job}, back to back", duration(in_turns([ours], queries[:500])[0]))
        yield from _against_pgvector(job, ours, rows, queries, "<%%>")

    rows, queries, bits = data.load("orb256")
    job = f"{data.label('orb256')}, Hamming"
    with servers.bitnear_service(rows, bits, "hamming") as address, _asking(address) as ours:
        with servers.faiss_service(rows) as peer, _asking(peer, "/loop") as theirs:
            seconds = in_turns([ours, theirs], queries[:200], _agree)
        yield faster(job, seconds[0], "FAISS flat behind FastAPI", seconds[1])
        yield from _against_pgvector(job, ours, rows, queries, "<~>")


def many_connections(data: Data) -> Iterator[Row]:
    """HTTP: top 10, one query a request, 32 connections, every core."""
    rows, queries, bits = data.load("orb256")
    job, bodies = f"{data.label('orb256')}, Hamming", [_body(query) for query in queries[:1500]]
    with servers.bitnear_service(rows, bits, "hamming") as address, servers.faiss_service(rows) as peer:
        routes = [(address, SEARCH), (peer, "/threads"), (peer, "/loop")]
        for route in routes:
            post_all(*route, bodies[:100], CONNECTIONS)
        rounds = [[post_all(*route, bodies, CONNECTIONS) for route in routes] for _ in range(3)]
    for ours, theirs in zip(rounds[0][0].replies, rounds[0][1].replies, strict=True):
        _agree(_distances(ours), _distances(theirs))

    seconds = np.median([[load.seconds for load in loads] for loads in rounds], axis=0) / len(bodies)
    yield faster(f"{job}, 1 / throughput", seconds[0], "FAISS flat behind FastAPI", min(seconds[1:]))
    median, slow = np.percentile([loads[0].latencies for loads in rounds], [50, 99])
    yield costs(f"{job}, 99th percentile", slow, "the median", median)


def long_vectors(data: Data) -> Iterator[Row]:
    """HTTP: top 10, one query a request, 64 connections, every core."""
    rows, queries, bits = data.load("random1024", 1_000_000)
    index, bodies = peers.faiss_flat(rows), [_body(query) for query in queries[:2000]]

    def theirs(some: Packed) -> list[np.ndarray]:
        with ThreadPoolExecutor(cpu_count()) as threads:
            return list(threads.map(lambda query: index.search(query[None], K)[0], some))

    with servers.bitnear_service(rows, bits, "hamming") as address:
        post_all(address, SEARCH, bodies[:200], 64)
        rounds = [(post_all(address, SEARCH, bodies, 64), timed(theirs, queries[:200])) for _ in range(3)]
    for reply, distances in zip(rounds[0][0].replies, rounds[0][1][1], strict=False):
        _agree(_distances(reply), distances)
    ours, peer = np.median([(load.seconds / len(bodies), seconds / 200) for load, (seconds, _) in rounds], axis=0)
    yield faster(
        f"{len(rows):,} random rows of 1,024 bits, 1 / throughput",
        ours,
        "FAISS without HTTP, a query on each core",
        peer,
    )


def long_replies(data: Data) -> Iterator[Row]:
    """HTTP: top 10,000 with ids and metadata."""
    rows, queries, bits = data.load("morgan2048")
    index, metadata = Index(rows), [{"vendor": f"v{row % 100}", "price": row % 997} for row in range(len(rows))]
    with (
        servers.bitnear_service(rows, bits, "jaccard", metadata) as address,
        closing(HTTPConnection(*address)) as connection,
    ):

        def ours(query: Packed) -> bytes:
            connection.request("POST", SEARCH, _body(query, 10_000))
            return connection.getresponse().read()

        with servers.echo(ours(queries[0])) as copy:
            seconds = in_turns([ours, lambda query: (index.search(query, 10_000), copy())], queries[:50])
    yield costs(
        f"{data.label('morgan2048')}, Jaccard", seconds[0], "`Index`, and a copy of the reply over loopback", seconds[1]
    )


TABLES = [one_connection, many_connections, long_vectors, long_replies]

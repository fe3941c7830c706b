"""One search job, raced against the fastest exact peer for it, with the answers checked."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import faiss
import numpy as np

from benchmarks import peers
from benchmarks.datasets import Data, Vectors
from benchmarks.harness import Row, faster, in_turns, timed
from bitnear import Index

_SECONDS = 1.0  # of the peer's time in one round
_CLOSE = 1.3
_FINGERPRINTS = ("morgan", "rdkit", "maccs", "varied")


def usual_measure(name: str) -> str:
    return "jaccard" if name.startswith(_FINGERPRINTS) else "hamming"


@lru_cache(maxsize=1)
def indexed(data: Data, name: str, rows: int | None = None) -> tuple[Vectors, Index]:
    vectors = data.load(name, rows)
    return vectors, Index(vectors.rows, vectors.bits)


def nearest(
    data: Data,
    name: str,
    *,
    k: int = 10,
    batch: int = 1,
    rows: int | None = None,
    threads: int = 1,
    at_least: float = 2,
) -> Row:
    """The k nearest under the set's usual measure. Times are per query."""
    (vectors, index), measure = indexed(data, name, rows), usual_measure(name)
    faiss.omp_set_num_threads(threads)
    job = f"{data.label(name)}, {len(index):,} rows, top {k:,}, {_calls(batch, threads)}"
    rivals = peers.nearest(vectors.rows, min(k, len(index)), measure, threads)
    return race(job, lambda q: index.search(q, k, measure, threads=threads), rivals, vectors.queries, batch, at_least)


def within(data: Data, name: str, threshold: float, *, batch: int = 1, at_least: float = 2) -> Row:
    """Every row within a number of bits, or above a Tanimoto similarity."""
    (vectors, index), measure = indexed(data, name), usual_measure(name)
    faiss.omp_set_num_threads(1)
    if measure == "hamming":
        radius, limit, rivals = threshold, f"within {threshold} bits", peers.within_bits(vectors.rows, int(threshold))
    else:
        radius, limit, rivals = 1 - threshold, f"Tanimoto ≥ {threshold}", peers.above(vectors.rows, threshold)
    job = f"{data.label(name)}, {len(index):,} rows, {limit}, {_calls(batch, 1)}"

    def ours(queries: Any) -> Any:
        return index.within(queries, radius, measure=measure, threads=1)

    return race(job, ours, rivals, vectors.queries, batch, at_least)


def race(
    job: str, ours: Callable[[Any], Any], rivals: dict[str, peers.Peer], queries: Any, batch: int, at_least: float
) -> Row:
    """Try each peer briefly, take turns with each that is close to the fastest, and report against the best."""
    trial = np.split(queries[-8:], 8) if batch == 1 else [queries[-min(batch, 32) :]] * 2
    pace = {name: _pace(peer, trial) for name, peer in rivals.items()}
    best = min(pace.values())
    count = int(np.clip(_SECONDS / (best * batch), 20 if batch == 1 else 1, 300 if batch == 1 else 5))
    parts = np.split(queries[: count * batch], count)
    timings = {name: _turns(ours, rivals[name], parts) for name in rivals if pace[name] <= _CLOSE * best}
    name = min(timings, key=lambda name: timings[name][1])
    return faster(job, timings[name][0] / batch, name, timings[name][1] / batch, at_least)


def _turns(ours: Callable[[Any], Any], peer: peers.Peer, parts: list[Any]) -> list[float]:
    calls = [(part, peer.prepare(part)) for part in parts]
    return in_turns([lambda call: ours(call[0]), lambda call: peer.search(call[1])], calls, _same_distances)


def _pace(peer: peers.Peer, trial: list[Any]) -> float:
    """Seconds a query, after a first call that warms the peer up."""
    seconds = []
    for queries in trial:
        seconds.append(timed(peer.search, peer.prepare(queries))[0] / len(queries))
        if sum(seconds) * len(queries) > 1:
            break
    return float(np.mean(seconds[1:] or seconds))


def _same_distances(ours: Any, theirs: Any) -> None:
    """Peers break ties as they please and some compute in float32, so only the distances can be compared."""
    theirs = np.concatenate([np.ravel(each) for each in theirs]) if isinstance(theirs, list) else np.ravel(theirs)
    np.testing.assert_allclose(np.sort(ours.distances, axis=None), np.sort(theirs), rtol=0, atol=1e-6)


def _calls(batch: int, threads: int) -> str:
    return ("one query" if batch == 1 else f"{batch} queries") + " a call" + (f", {threads} threads" * (threads > 1))

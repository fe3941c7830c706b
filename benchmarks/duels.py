"""One search job, raced against the fastest exact peer for it, with the answers checked."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import faiss
import numpy as np

from benchmarks import peers
from benchmarks.datasets import Data, Vectors
from benchmarks.harness import Row, faster, in_turns, timed
from bitnear import Index

_SECONDS = 0.3  # of the peer's time in one round
_CLOSE = 1.3
_TRIAL_BATCH = 32
_FINGERPRINTS = ("morgan", "chembl", "rdkit", "maccs", "varied")


class Course(NamedTuple):
    """A set, ready to be raced on."""

    label: str
    vectors: Vectors
    measure: str
    ours: Index

    def job(self, wanted: str, batch: int, threads: int = 1) -> str:
        calls = ("one query" if batch == 1 else f"{batch:,} queries") + " a call"
        return f"{self.label}, {len(self.ours):,} rows, {wanted}, {calls}" + f", {threads} threads" * (threads > 1)


@lru_cache(maxsize=1)
def course_of(data: Data, name: str, rows: int | None = None) -> Course:
    """One of the known sets, under its usual measure."""
    vectors, measure = data.load(name, rows), "jaccard" if name.startswith(_FINGERPRINTS) else "hamming"
    return Course(data.label(name), vectors, measure, Index(vectors.rows, vectors.bits, measure=measure))


def nearest(course: Course, *, k: int = 10, batch: int = 1, threads: int = 1) -> Iterator[Row]:
    """The k nearest."""
    faiss.omp_set_num_threads(threads)
    batch = min(batch, len(course.vectors.queries))
    rivals = peers.nearest(course.vectors.rows, min(k, len(course.ours)), course.measure, threads, batch)

    def ours(queries: Any) -> Any:
        return course.ours.search(queries, k, course.measure, threads=threads)

    return race(course.job(f"top {k:,}", batch, threads), ours, rivals, course.vectors.queries, batch)


def within(course: Course, threshold: float) -> Iterator[Row]:
    """Every row within a number of bits, or above a Tanimoto similarity."""
    faiss.omp_set_num_threads(1)
    rows = course.vectors.rows
    if course.measure == "hamming":
        radius, wanted, rivals = threshold, f"within {threshold} bits", peers.within_bits(rows, int(threshold))
    else:
        radius, wanted, rivals = 1 - threshold, f"Tanimoto ≥ {threshold}", peers.above(rows, threshold)

    def ours(queries: Any) -> Any:
        return course.ours.within(queries, radius, measure=course.measure, threads=1)

    return race(course.job(wanted, 1), ours, rivals, course.vectors.queries, 1)


def race(
    job: str, ours: Callable[[Any], Any], rivals: dict[str, peers.Peer], queries: Any, batch: int
) -> Iterator[Row]:
    """A row against the fastest peer that does the whole job, and one more if a peer that does less is faster still.

    Each peer is tried briefly, and those that are close to the fastest take turns with us. Times are a query's.
    """
    trial = [query[None] for query in queries[-8:]] if batch == 1 else [queries[-min(batch, _TRIAL_BATCH) :]] * 2
    pace = {name: _pace(peer, trial) for name, peer in rivals.items()}
    best = min(pace[name] for name, peer in rivals.items() if peer.selects)
    calls = int(np.clip(_SECONDS / (best * batch), 20 if batch == 1 else 1, 300 if batch == 1 else 5))
    parts = [queries[i * batch : (i + 1) * batch] for i in range(min(calls, len(queries) // batch))]
    timings = {name: _turns(ours, rivals[name], parts) for name in rivals if pace[name] <= _CLOSE * best}
    for name in sorted(timings, key=lambda name: timings[name][1]):
        peer = name if batch <= rivals[name].most else f"{name}, on {rivals[name].most} of the queries"
        yield faster(job, timings[name][0], peer, timings[name][1])
        if rivals[name].selects:
            return


def _turns(ours: Callable[[Any], Any], peer: peers.Peer, parts: list[Any]) -> tuple[float, float]:
    """Our seconds a query, and the peer's."""
    share = min(len(parts[0]), peer.most)
    calls = [(part, peer.prepare(part[:share])) for part in parts]
    sides = [lambda call: ours(call[0]), lambda call: peer.search(call[1])]
    our_seconds, their_seconds = in_turns(sides, calls, _same_distances if peer.selects else None)
    return our_seconds / len(parts[0]), their_seconds / share


def _pace(peer: peers.Peer, trial: list[Any]) -> float:
    """Seconds a query, after a first call that warms the peer up."""
    seconds = []
    for queries in trial:
        seconds.append(timed(peer.search, peer.prepare(queries))[0] / len(queries))
        if sum(seconds) * len(queries) > _SECONDS:
            break
    return float(np.mean(seconds[1:] or seconds))


def _same_distances(ours: Any, theirs: Any) -> None:
    """Peers break ties as they please and some compute in float32, so only the distances can be compared."""
    distances = ours.distances[: len(theirs)] if ours.distances.ndim == 2 else ours.distances
    theirs = np.concatenate([np.ravel(each) for each in theirs]) if isinstance(theirs, list) else np.ravel(theirs)
    np.testing.assert_allclose(np.sort(distances, axis=None), np.sort(theirs), rtol=0, atol=1e-6)

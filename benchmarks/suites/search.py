"""The library's search: against the peers, and against itself."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks import peers
from benchmarks.datasets import Data
from benchmarks.duels import indexed, nearest, race, usual_measure, within
from benchmarks.harness import Row, costs, faster, in_turns, takes, timed, times
from bitnear import MEASURES, Index, warm_up

BATCH = 200


def fingerprints(data: Data) -> Iterator[Row]:
    """Fingerprints, by Tanimoto."""
    yield nearest(data, "morgan2048", at_least=100)
    yield nearest(data, "morgan2048", batch=BATCH, at_least=100)
    yield nearest(data, "morgan2048", k=1, at_least=100)
    for k in (1000, 10_000):
        yield nearest(data, "morgan2048", k=k)
    for similarity in (0.9, 0.7, 0.4):
        yield within(data, "morgan2048", similarity)
    for name in ("rdkit2048", "maccs167", "varied2048"):
        yield nearest(data, name)
        yield within(data, name, 0.8)


def dense(data: Data) -> Iterator[Row]:
    """Dense vectors, by Hamming distance."""
    clustered = ("mnist784", "clustered512", "duplicates256")
    for name in ("orb256", "phash64", *clustered, "random64", "random1024", "random8192"):
        yield nearest(data, name, at_least=8 if name in clustered else 4)
        yield nearest(data, name, batch=BATCH, at_least=6)


def depth(data: Data) -> Iterator[Row]:
    """Few and many neighbours."""
    for name in ("orb256", "phash64", "mnist784"):
        for k in (1, 1000, 10_000):
            yield nearest(data, name, k=k)


def radii(data: Data) -> Iterator[Row]:
    """Hamming radii."""
    for name, radius in [
        ("orb256", 20),
        ("orb256", 31),
        ("orb256", 64),
        ("phash64", 2),
        ("phash64", 7),
        ("phash64", 16),
    ]:
        yield within(data, name, radius)


def sizes(data: Data) -> Iterator[Row]:
    """Small and large collections."""
    for name in ("phash64", "orb256", "mnist784"):
        yield nearest(data, name, rows=1000, at_least=1)
    for rows in (10_000, 100_000):
        yield nearest(data, "orb256", rows=rows)
    yield nearest(data, "orb256", rows=10_000_000, at_least=4)
    yield nearest(data, "morgan2048", rows=10_000_000, at_least=100)
    (vectors, large), small = indexed(data, "morgan2048", 10_000_000), Index(data.load("morgan2048").rows)
    pace = in_turns([partial(index.search, threads=1) for index in (large, small)], vectors.queries[:200])
    yield costs(f"{data.label('morgan2048')}, ten times the rows: time", pace[0], "a tenth", pace[1], 10)
    growth = large.nbytes / small.nbytes
    yield Row("the same: memory", f"{large.nbytes / 1e6:,.0f} MB", "", times(growth), "≤ 10×", round(growth, 2) <= 10)


def threads(data: Data) -> Iterator[Row]:
    """Two threads."""
    for name in ("orb256", "morgan2048"):
        (vectors, index), measure = indexed(data, name), usual_measure(name)
        searches = [partial(index.search, measure=measure, threads=count) for count in (2, 1)]
        two, one = in_turns(searches, np.split(vectors.queries[:3000], 3))
        yield faster(f"{data.label(name)}, 1,000 queries a call", two / 1000, "one thread", one / 1000, 1.7)
    yield nearest(data, "orb256", batch=BATCH, threads=2)
    vectors, index = indexed(data, "orb256", 10_000_000)
    two, one = in_turns([partial(index.search, measure="hamming", threads=n) for n in (2, 1)], vectors.queries[:50])
    yield faster(f"{data.label('orb256')}, {len(index):,} rows, one query a call", two, "one thread", one, None)


def strategies(data: Data) -> Iterator[Row]:
    """`pivot` against `scan`."""
    vectors, index = indexed(data, "orb256")
    ways = [partial(index.within, max_distance=20, measure="hamming", strategy=s, threads=1) for s in ("pivot", "scan")]
    pivot, scan = _apart(ways, vectors.queries[:300])
    yield faster(f"{data.label('orb256')}, within 20 bits", pivot, "scan", scan, 2.5)
    for name in ("orb256", "morgan2048", "phash64", "mnist784", "random256"):
        (vectors, index), measure = indexed(data, name), usual_measure(name)
        ways = [partial(index.search, measure=measure, strategy=s, threads=1) for s in ("pivot", "scan")]
        pivot, scan = _apart(ways, vectors.queries[:300])
        yield costs(f"{data.label(name)}, top 10", pivot, "scan", scan, 1.05)


def measures(data: Data) -> Iterator[Row]:
    """Every measure against Jaccard: top 10, the worst of both strategies and of β = 0.35 and 1."""
    for name in ("morgan2048", "orb256"):
        vectors, index = indexed(data, name)
        for measure in MEASURES[1:]:
            weights, timings = (0.7, 0.3) if measure == "tversky" else None, []
            for strategy in ("pivot", "scan"):
                search = partial(index.search, strategy=strategy, threads=1)
                ways = [partial(search, measure=measure, beta=beta, weights=weights) for beta in (0.35, 1)]
                *others, jaccard = _apart([*ways, search], vectors.queries[:100])
                timings.append((max(others) / jaccard, max(others), jaccard))
            _, other, jaccard = max(timings)
            yield costs(f"{data.label(name)}, {measure}", other, "jaccard", jaccard, 1.5)


def rare_measures(data: Data) -> Iterator[Row]:
    """Measures that few peers have."""
    vectors, index = indexed(data, "morgan2048", 100_000)
    theirs = {"russell_rao": "russellrao", "rogers_tanimoto": "rogerstanimoto"}
    for measure in ("dice", "cosine", *theirs):
        rivals = peers.nearest(vectors.rows, 10, measure) or {
            "scikit-learn": peers.scikit_learn(vectors.rows, 10, theirs[measure])
        }
        job = f"{data.label('morgan2048')}, {len(index):,} rows, {measure}, top 10, one query a call"
        yield race(job, partial(index.search, measure=measure, threads=1), rivals, vectors.queries, 1, 2)


def building(data: Data) -> Iterator[Row]:
    """Building an index."""
    warm_up()
    rows = data.load("morgan2048").rows
    seconds, index = timed(Index, rows)
    yield takes(f"{data.label('morgan2048')}, {len(rows):,} rows", seconds, 3)
    most = 1.15 * rows.shape[1] + 16
    held = index.nbytes / len(rows)
    yield Row("the same: memory a row", f"{held:.0f} bytes", target=f"≤ {most:.0f} bytes", met=held <= most)


def _apart(ways: list, queries: np.ndarray) -> list[float]:
    """In turns, each way on the queries in another order: else the first would fetch the columns for the others."""
    shift = len(queries) // len(ways)
    calls = [lambda i, way=way, n=n: way(queries[i - n * shift]) for n, way in enumerate(ways)]
    return in_turns(calls, range(len(queries)))


TABLES = [fingerprints, dense, depth, radii, sizes, threads, strategies, measures, rare_measures, building]

"""The library's search: against the peers, and against itself."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import peers
from benchmarks.datasets import Data
from benchmarks.duels import course_of, nearest, race, within
from benchmarks.harness import Row, costs, duration, faster, in_turns, timed
from bitnear import MEASURES, Index, warm_up

BATCH = 512
FINGERPRINT_BATCH = 4000

_FIRST_SEARCH = "import bitnear, numpy; v = numpy.eye(64, dtype=bool).repeat(999, 0); bitnear.Index(v).search(v[0])"


def batches(data: Data) -> Iterator[Row]:
    """Batches."""
    for name in ("chembl2048", "morgan2048"):
        yield from nearest(course_of(data, name), batch=FINGERPRINT_BATCH)
    for name in ("mpnet768", "orb256", "phash64", "mnist784", "random1024", "random4096"):
        yield from nearest(course_of(data, name), batch=BATCH)


def singles(data: Data) -> Iterator[Row]:
    """One query a call."""
    for name in ("chembl2048", "morgan2048", "mpnet768", "orb256", "phash64", "mnist784", "clustered512", "random1024"):
        yield from nearest(course_of(data, name))


def other_sets(data: Data) -> Iterator[Row]:
    """Other sets, and small batches."""
    for name in ("rdkit2048", "maccs167", "varied2048", "duplicates256", "random64"):
        yield from nearest(course_of(data, name))
    for name in ("clustered512", "random2048"):
        yield from nearest(course_of(data, name), batch=BATCH)
    for batch in (4, 16, 64):
        yield from nearest(course_of(data, "random1024"), batch=batch)


def depth(data: Data) -> Iterator[Row]:
    """Few and many neighbours."""
    for name in ("chembl2048", "mpnet768", "orb256", "phash64"):
        for k in (1, 1000, 10_000):
            yield from nearest(course_of(data, name), k=k)


def thresholds(data: Data) -> Iterator[Row]:
    """Thresholds."""
    for name, limits in {"chembl2048": (0.9, 0.7, 0.4), "orb256": (20, 64), "phash64": (2, 7, 16)}.items():
        for limit in limits:
            yield from within(course_of(data, name), limit)


def sizes(data: Data) -> Iterator[Row]:
    """Small and large collections."""
    for name in ("phash64", "mnist784"):
        yield from nearest(course_of(data, name, 1000))
    for rows in (1000, 10_000, 100_000, 10_000_000):
        yield from nearest(course_of(data, "orb256", rows))


def threads(data: Data) -> Iterator[Row]:
    """Two threads."""
    for name, rows, batch in [("orb256", 10_000_000, 1), ("morgan2048", None, 2000), ("orb256", None, 2000)]:
        course = course_of(data, name, rows)
        searches = [partial(course.ours.search, measure=course.measure, threads=count) for count in (2, 1)]
        two, one = in_turns(searches, [course.vectors.queries[:batch]] if batch > 1 else course.vectors.queries[:50])
        yield faster(course.job("top 10", batch, 2), two / batch, "one thread", one / batch)
    yield from nearest(course_of(data, "orb256", None), batch=BATCH, threads=2)


def strategies(data: Data) -> Iterator[Row]:
    """`pivot` against `scan`."""
    for name, radius in [("clustered512", None), ("chembl2048", None), ("orb256", None), ("orb256", 20)]:
        course = course_of(data, name)
        search = course.ours.search if radius is None else partial(course.ours.within, max_distance=radius)
        ways = [partial(search, measure=course.measure, strategy=each, threads=1) for each in ("pivot", "scan")]
        pivot, scan = _apart(ways, course.vectors.queries[:300])
        yield faster(course.job("top 10" if radius is None else f"within {radius} bits", 1), pivot, "scan", scan)


def measures(data: Data) -> Iterator[Row]:
    """The slowest measure against Jaccard."""
    settings = [
        {"measure": name, "beta": beta, "weights": (0.7, 0.3) if name == "tversky" else None}
        for name in MEASURES
        for beta in ((1,) if name == "tversky" else (1, 0.35))
    ]
    for name in ("chembl2048", "mpnet768", "orb256"):
        course = course_of(data, name)
        for own in dict.fromkeys(["jaccard", course.measure]):
            index = Index(course.vectors.rows, course.vectors.bits, measure=own)
            ways = [partial(index.search, threads=1, **each) for each in settings]
            _, *seconds = _apart([ways[-1], *ways], course.vectors.queries[:100])  # whichever goes first is slowed
            slowest = settings[int(np.argmax(seconds))]
            job = course.job(f"built for {own}, {slowest['measure']} at β = {slowest['beta']}", 1)
            yield costs(job, max(seconds), "jaccard", seconds[0])


def rare_measures(data: Data) -> Iterator[Row]:
    """Measures that few peers have."""
    course = course_of(data, "chembl2048", 50_000)
    rows, queries, _ = course.vectors
    for measure, theirs in {"dice": None, "cosine": None, "russell_rao": "russellrao"}.items():
        rivals = {"scikit-learn": peers.scikit_learn(rows, 10, theirs)} if theirs else peers.nearest(rows, 10, measure)
        ours = partial(course.ours.search, measure=measure, threads=1)
        yield from race(course.job(f"{measure}, top 10", 1), ours, rivals, queries, 1)


def building(data: Data) -> Iterator[Row]:
    """Building an index, and the first search."""
    warm_up()
    for name in ("morgan2048", "mpnet768"):
        rows = data.load(name).rows
        seconds, index = timed(Index, rows)
        held = f"{index.nbytes / len(rows):.0f} bytes a row"
        yield Row(f"{data.label(name)}, {len(rows):,} rows of {rows.shape[1]} bytes", duration(seconds), result=held)
    with TemporaryDirectory() as cache:
        start = partial(subprocess.run, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
        for kernels in ("compiling the kernels", "with the kernels cached"):
            seconds, _ = timed(start, [sys.executable, "-c", _FIRST_SEARCH])
            yield Row(f"a new process builds a small index and searches it, {kernels}", duration(seconds))


def _apart(ways: list, queries: np.ndarray) -> list[float]:
    """In turns, each way on the queries in another order: else the first would fetch the columns for the others."""
    shift = len(queries) // len(ways)
    calls = [lambda i, way=way, n=n: way(queries[i - n * shift]) for n, way in enumerate(ways)]
    return in_turns(calls, range(len(queries)))


TABLES = [
    batches,
    singles,
    other_sets,
    depth,
    thresholds,
    sizes,
    threads,
    strategies,
    measures,
    rare_measures,
    building,
]

"""Collections: importing, reopening, filtering, and searching while the data changes."""

import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

import bitnear
from benchmarks.datasets import Data, Vectors
from benchmarks.harness import Row, costs, duration, in_turns, timed
from bitnear.formats import Batch, Header, write_file

SET = "morgan2048"
QUERIES = 200
SINGLE_WRITES = 10_000
PAUSE = 0.002  # between searches: back to back, the quick ones would crowd the stalled ones out of the median

# Each runs in a new process, and prints its seconds and its peak of memory that is not mapped from a file.
CHILD = """
import sys, threading, time
start, peak = time.perf_counter(), 0
import bitnear
def watch():
    global peak
    while True:
        peak = max(peak, int(open("/proc/self/status").read().split("RssAnon:")[1].split()[0]))
        time.sleep(0.02)
if sys.platform == "linux":
    threading.Thread(target=watch, daemon=True).start()
with bitnear.Database(sys.argv[1]) as db:
    {}
    print(time.perf_counter() - start, peak << 10)
"""
IMPORT = "db.warm_up(); start = time.perf_counter(); db.import_file('c', sys.argv[2])"
REOPEN = "db['c'].search({'ones': [1, 2, 3]})"


def million(data: Data) -> Iterator[Row]:
    """Collections of a million fingerprints."""
    yield from _table(data, 1_000_000)


def ten_million(data: Data) -> Iterator[Row]:
    """Collections of ten million fingerprints."""
    yield from _table(data, 10_000_000)


def tables(data: Data) -> Iterator[Row]:
    """Importing tables of 64-bit hashes, each with an id and two fields."""
    count, rng = int(500_000 * data.scale), np.random.default_rng(0)
    hashes = rng.integers(2**64, size=count, dtype=np.uint64)
    frame = pd.DataFrame(
        {"id": [f"img{i}" for i in range(count)], "phash": hashes, "year": 2000 + hashes % 25, "site": "shop"}
    )
    texts = frame.assign(phash=[f"{hash:016x}" for hash in hashes.tolist()])
    with tempfile.TemporaryDirectory() as temporary, bitnear.Database(Path(temporary, "data")) as db:
        db.warm_up()
        frame.to_parquet(Path(temporary, "rows.parquet"))
        texts.to_csv(Path(temporary, "rows.csv"), index=False)
        texts.to_json(Path(temporary, "rows.jsonl"), orient="records", lines=True)
        ways = {path.suffix[1:]: partial(db.import_file, path=path) for path in sorted(Path(temporary).glob("rows.*"))}
        for name, way in (ways | {"pandas": partial(db.import_table, frame=frame)}).items():
            seconds, done = timed(way, name)
            yield Row(f"{done.imported:,} rows, {name}", duration(seconds), "", f"{count / seconds:,.0f} rows/s")


TABLES = [tables, million, ten_million]


def _table(data: Data, rows: int) -> Iterator[Row]:
    vectors = data.load(SET, rows)
    label = f"{len(vectors.rows):,} rows of {data.label(SET)}"
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for format in ("fps", "npy"):
            yield from importing(vectors, folder, format, label)
        job, seconds = f"reopen {label} and search, in a new process", _child(REOPEN, folder / "npy")[0]
        yield Row(job, duration(seconds))
        with bitnear.Database(folder / "data") as db:
            db.warm_up()
            collection = labelled(db, vectors)
            yield from filtering(collection, vectors)
            yield from searching_while_importing(db, collection, vectors, folder)
            yield from changing(collection, vectors, max(int(SINGLE_WRITES * data.scale), QUERIES))


def importing(vectors: Vectors, folder: Path, format: str, label: str) -> Iterator[Row]:
    path = _write(folder / f"rows.{format}", vectors, len(vectors.rows))
    seconds, peak = _child(IMPORT, folder / format, path)
    yield Row(f"import {label}, {format}", duration(seconds), "", f"{len(vectors.rows) / seconds:,.0f} rows/s")
    if peak:
        yield Row("its peak memory", f"{peak >> 20:,} MB")
    path.unlink()


def labelled(db: bitnear.Database, vectors: Vectors) -> bitnear.Collection:
    """The rows, numbered, with a field of 100 values and one of a value each."""
    collection, rng = db.create("labelled", vectors.bits), np.random.default_rng(0)
    for start in range(0, len(vectors.rows), 1_000_000):
        rows = vectors.rows[start : start + 1_000_000]
        fields = zip(rng.integers(100, size=len(rows)).tolist(), rng.random(len(rows)).tolist(), strict=True)
        metadata = [{"vendor": f"v{vendor}", "price": price} for vendor, price in fields]
        collection.upsert(rows, range(start, start + len(rows)), metadata)
    _settle(collection)
    return collection


def filtering(collection: bitnear.Collection, vectors: Vectors) -> Iterator[Row]:
    index, rng = bitnear.Index(vectors.rows, vectors.bits), np.random.default_rng(1)
    queries = vectors.queries[:QUERIES]

    def agree(found: bitnear.SearchResult, expected: bitnear.Neighbours) -> None:
        assert [int(hit.id) for hit in found.hits] == expected.rows[0].tolist()

    for k, count in ((10, QUERIES), (10_000, 20)):
        searches = [partial(searcher.search, k=k, threads=1) for searcher in (collection, index)]
        ours, bare = in_turns(searches, queries[:count], agree)
        yield Row(f"top {k:,} with ids and metadata", duration(ours), f"`Index`, {duration(bare)}")

    def filtered(filter: Callable[[], dict | None], shift: int, i: int) -> None:
        collection.search(queries[i - shift], filter=filter(), threads=1)

    for job, filter in {
        "one of 100 values": lambda: {"vendor": f"v{rng.integers(100)}"},
        "all but one of them": lambda: {"vendor": {"$ne": f"v{rng.integers(100)}"}},
        "numbers below a bound": lambda: {"price": {"$lt": rng.random()}},
    }.items():
        # Both sides get the same queries, but at different times, or the second would find its columns in the cache.
        sides = [partial(filtered, filter, 0), partial(filtered, lambda: None, len(queries) // 2)]
        ours, plain = in_turns(sides, range(len(queries)))
        yield costs(f"filter with a new value: {job}", ours, "unfiltered", plain)


def searching_while_importing(
    db: bitnear.Database, collection: bitnear.Collection, vectors: Vectors, folder: Path
) -> Iterator[Row]:
    search, queries, count = _searcher(collection), cycle(vectors.queries), min(len(vectors.rows), 1_000_000)

    def paced() -> float:
        time.sleep(PAUSE)
        return timed(search, next(queries))[0]

    for format in ("npy", "fps"):
        path = _write(folder / f"more.{format}", vectors, count)
        idle, busy = median(paced() for _ in range(QUERIES)), []
        importer = threading.Thread(target=db.import_file, args=("more", path))
        importer.start()
        while importer.is_alive():
            busy.append(paced())
        assert len(db["more"]) == count
        db.drop("more")
        yield costs(f"median search during an import of {count:,} rows, {format}", median(busy), "idle", idle)


def changing(collection: bitnear.Collection, vectors: Vectors, writes: int) -> Iterator[Row]:
    search, queries = _searcher(collection), vectors.queries[:QUERIES]
    added = np.resize(vectors.queries[QUERIES:], (writes, vectors.rows.shape[1]))
    idle = median(timed(search, query)[0] for query in queries)
    seconds = [
        (timed(partial(collection.upsert, ids=[id]), [row])[0], timed(search, query)[0])
        for (id, row), query in zip(enumerate(added, len(collection)), cycle(queries))
    ]
    write, after = np.median(seconds, axis=0)
    yield Row("one durable write", duration(write))
    yield costs("write one, search one: the search", after, "idle", idle)

    rows = np.concatenate([vectors.rows, added])
    gone = np.random.default_rng(2).random(len(rows)) < 0.1
    collection.delete(np.flatnonzero(gone))
    _settle(collection)
    with tempfile.TemporaryDirectory() as temporary, bitnear.Database(temporary) as db:
        fresh = db.create("fresh", vectors.bits)
        fresh.upsert(rows[~gone], np.flatnonzero(~gone))

        def agree(*answers: bitnear.SearchResult) -> None:
            assert len({tuple(hit[:2] for hit in found.hits) for found in answers}) == 1

        worn, new = in_turns([search, _searcher(fresh)], queries, agree)
    yield costs(f"search after {writes:,} single writes and 10% deletes", worn, "a fresh collection", new)


def _searcher(collection: bitnear.Collection) -> Callable[[np.ndarray], bitnear.SearchResult]:
    return partial(collection.search, threads=1)


def _settle(collection: bitnear.Collection) -> None:
    while collection.health().merge_backlog:
        time.sleep(0.05)


def _write(path: Path, vectors: Vectors, count: int) -> Path:
    spans = (range(start, min(start + 10_000, count)) for start in range(0, count, 10_000))
    batches = (Batch(vectors.rows[span.start : span.stop], [f"CHEMBL{i}" for i in span]) for span in spans)
    with path.open("wb") as file:
        file.writelines(write_file(path.suffix[1:], Header(vectors.bits), count, batches))
    return path


def _child(work: str, *paths: Path) -> tuple[float, int]:
    seconds, peak = subprocess.check_output([sys.executable, "-c", CHILD.format(work), *paths], text=True).split()
    return float(seconds), int(peak)

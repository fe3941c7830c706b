"""Whether the store stays right and the service stays up. The memory table needs Linux."""

import io
import resource
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import orjson

from benchmarks import drills, servers
from benchmarks.datasets import Data
from benchmarks.harness import Row, duration, timed, times
from bitnear import Collection, Database

Request = tuple[str, str, bytes]


def faults(data: Data) -> Iterator[Row]:
    """Kills, flipped bits and interrupts."""
    rounds = max(int(1000 * data.scale), 10)
    for drill, name in ((drills.kills, "kills"), (drills.flips, "flipped bits"), (drills.interrupts, "interrupts")):
        with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            outcomes = fresh.submit(drill, Path(folder), rounds).result()
        for outcome in [*sorted(outcomes.keys() - {drills.FAULT}), drills.FAULT]:
            yield Row(f"{rounds:,} {name}: {outcome}", f"{outcomes[outcome]:,}")


def memory(data: Data) -> Iterator[Row]:
    """The service's peak memory beside its mapped segments, and the longest wait of a small request elsewhere."""
    with TemporaryDirectory() as folder:
        cases = _prepared(Path(folder), data)
        with servers.serving(Path(folder)) as (address, process):
            for name, requests in cases.items():
                with _watching(address, process) as (peaks, waits), ThreadPoolExecutor(len(requests)) as clients:
                    seconds, statuses = timed(lambda some: set(clients.map(partial(_ask, address), some)), requests)
                result = f"{max(peaks) / 1e9:.2f} GB; waits {duration(max(waits))}"
                yield Row(name, duration(seconds), f"status {', '.join(map(str, sorted(statuses)))}", result)


def _prepared(folder: Path, data: Data) -> dict[str, list[Request]]:
    """Make the collections, and give the requests that each case sends at once."""
    rng, count = np.random.default_rng(0), max(int(1_000_000 * data.scale), 20_000)
    rows = rng.integers(256, size=(count, 256), dtype=np.uint8)
    with Database(folder) as db:
        db.create("wordy", 2048).upsert(rows[:10_000], None, [{"text": "x" * 10_000}] * 10_000)
        fields = [dict.fromkeys("abcd", n) for n in range(count)]
        db.create("hashes", 64, "hamming").upsert(rows[:, :8], range(count), fields)
        for name, bits in (("written", 2048), ("wide", 65_536), ("other", 64)):
            db.create(name, bits)

    def post(route: str, **body: Any) -> Request:
        return "POST", f"/collections/{route}", orjson.dumps(body)

    def hex_of(some: np.ndarray) -> list[str]:
        return [row.tobytes().hex() for row in some]

    np.save(array := io.BytesIO(), rows)
    items = [{"id": str(n), "vector": vector} for n, vector in enumerate(hex_of(rows[: (64 << 20) // 540]))]
    upsert, batch = (
        post("written/vectors", items=items),
        post("hashes/search/batch", vectors=hex_of(rows[:5000, :8]), k=1000),
    )
    wordy = post("wordy/search/batch", vectors=hex_of(rows[:400]), k=1000)
    importing = "POST", "/collections/written/import", array.getvalue()
    butina = post("hashes/clusters", method="butina", max_distance=14, filter={"a": {"$lt": 100_000}})
    return {
        "400 queries, k = 1,000, 10 KB of metadata a row": [wordy],
        "eight upserts of 64 MiB at once": [upsert] * 8,
        "a filter of 250 MiB": [
            ("POST", "/collections/hashes/search", b'{"filter":{"a":{"$in":[%b0]}}}' % (b"0," * (125 << 20)))
        ],
        'a million `{"ones": []}` at 65,536 bits': [post("wide/vectors", vectors=[{"ones": []}] * 1_000_000)],
        "a batch at `max_hits`": [batch],
        "pairs, clusters and a `.npy` export of rows with 10 KB of metadata": [
            post("wordy/pairs", k=50),
            post("wordy/clusters", method="components", max_distance=0.62),
            ("GET", "/collections/wordy/export?format=npy", b""),
        ],
        "four first filters": [post("hashes/search", id="0", filter={name: 5}) for name in "abcd"],
        f"an import of {count:,} rows, with 40 writers behind it": [
            importing,
            *[post("written/vectors", items=items[:1])] * 40,
        ],
        "an import, two such upserts, two such batches, Butina clusters and four exports": [
            importing,
            upsert,
            upsert,
            batch,
            wordy,
            butina,
            *[("GET", "/collections/hashes/export?format=csv", b"")] * 4,
        ],
    }


def _ask(address: servers.Address, request: Request) -> int:
    with closing(HTTPConnection(*address)) as connection:
        return _status(connection, request)


def _status(connection: HTTPConnection, request: Request) -> int:
    connection.request(*request)
    reply = connection.getresponse()
    while reply.read(1 << 20):
        pass
    return reply.status


@contextmanager
def _watching(address: servers.Address, process: int) -> Iterator[tuple[list[int], list[float]]]:
    """Samples of the memory that no file backs, and the times of small requests to another collection."""
    peaks, waits, done = [], [], threading.Event()
    probes = [
        ("GET", "/healthz", b""),
        ("POST", "/collections/other/vectors", b'{"vectors": ["0123456789abcdef"], "ids": ["a"]}'),
        ("GET", "/collections/other/vectors/a", b""),
        ("POST", "/collections/other/search", b'{"id": "a"}'),
    ]

    def measure() -> None:
        peaks.append(1024 * int(Path(f"/proc/{process}/status").read_text().partition("RssAnon:")[2].split()[0]))

    def probe(connection: HTTPConnection) -> None:
        for request in probes:
            seconds, status = timed(_status, connection, request)
            assert status == 200
            waits.append(seconds)

    def repeat(step: Callable[[], None]) -> None:
        step()
        while not done.wait(0.01):
            step()

    with closing(HTTPConnection(*address)) as connection, ThreadPoolExecutor(2) as threads:
        watchers = [threads.submit(repeat, step) for step in (measure, partial(probe, connection))]
        try:
            yield peaks, waits
        finally:
            done.set()
        for watcher in watchers:
            watcher.result()


def growth(data: Data) -> Iterator[Row]:
    """What grows with the rows, the collections and the writers."""
    for count in (int(250_000 * data.scale), int(1_000_000 * data.scale)):
        yield _merge_after_deletes(max(count, 4000))
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        yield fresh.submit(_many_collections, max(int(10_000 * data.scale), 500)).result()
    with TemporaryDirectory() as folder, Database(folder) as db:
        collection = db.create("c", 64)
        one, many = (_writes_a_second(collection, writers) for writers in (1, 32))
        yield Row(
            "durable writes of one row, from 32 threads",
            f"{many:,.0f} a second",
            f"one thread, {one:,.0f}",
            times(many / one),
        )


def _merge_after_deletes(count: int) -> Row:
    def written() -> int:
        return int(Path("/proc/self/io").read_text().partition("wchar:")[2].split()[0])

    rng = np.random.default_rng(0)
    ids = [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(count)]
    with TemporaryDirectory() as folder, Database(folder) as db:
        collection = db.create("c", 256)
        collection.upsert(rng.integers(256, size=(count, 32), dtype=np.uint8), ids)
        size, before = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file()), written()
        seconds, _ = timed(lambda: (collection.delete(ids[::4]), collection.compact()))
        amount = written() - before
    job = f"deleting a quarter of {count:,} rows with UUIDs, and the merge"
    return Row(job, duration(seconds), f"a collection of {size / 1e6:,.0f} MB", f"writes {times(amount / size)} that")


def _many_collections(count: int) -> Row:
    def fill(db: Database) -> None:
        for number in range(count):
            db.create(f"c{number}", 64).upsert([number])

    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    with TemporaryDirectory() as folder:
        with Database(folder) as db:
            making, _ = timed(fill, db)
        with Database(folder) as db:
            opening, found = timed(db.collections)
            files = len(list(Path("/dev/fd").iterdir()))
    assert [info.count for info in found] == [1] * count
    job = f"making {count:,} collections, with 1,024 open files allowed"
    return Row(job, duration(making), f"opening them all, {duration(opening)}", f"{files} files open")


def _writes_a_second(collection: Collection, writers: int) -> float:
    seconds = 3

    def write(end: float) -> int:
        done = 0
        while time.perf_counter() < end:
            done += len(collection.upsert(["0123456789abcdef"]))
        return done

    with ThreadPoolExecutor(writers) as threads:
        return sum(threads.map(write, [time.perf_counter() + seconds] * writers)) / seconds


TABLES = [faults, memory, growth]

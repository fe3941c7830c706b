"""The same search through each interface, to show what each adds."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import servers
from benchmarks.datasets import Data
from benchmarks.harness import Row, duration, in_turns
from bitnear import Database, Index
from bitnear_client import Client

SET = "morgan2048"
BATCH = 1000


def layers(data: Data) -> Iterator[Row]:
    """Each interface with its defaults: top 10, back to back, time a query."""
    for size in (1000, None):
        rows, queries, bits = data.load(SET, size)
        with (
            TemporaryDirectory() as folder,
            Database(folder) as db,
            servers.bitnear_service(rows, bits, "jaccard") as (host, port),
            Client(f"http://{host}:{port}") as client,
        ):
            index, stored, remote = Index(rows), db.create("rows", bits), client["rows"]
            stored.upsert(rows, range(len(rows)))
            ways = {
                "`Index`": (index.search, index.search),
                "`Collection`": (stored.search, stored.search_batch),
                "`Client`": (remote.search, remote.search_batch),
            }
            for name, (one, many) in ways.items():
                job = f"{name}, {data.label(SET)}, {len(rows):,} rows"
                yield Row(f"{job}, one query a call", duration(in_turns([one], queries[:300])[0]))
                yield Row(f"{job}, {BATCH:,} a call", duration(in_turns([many], [queries[:BATCH]])[0] / BATCH))


def commands(data: Data) -> Iterator[Row]:
    """The command line, from start to exit, with kernels and bytecode cached."""
    with TemporaryDirectory() as folder:
        environment = os.environ | {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}

        def seconds(*arguments: object) -> float:
            command = [sys.executable, "-m", "bitnear_server", *map(str, arguments)]
            run = [lambda _: subprocess.run(command, env=environment, check=True, capture_output=True)]
            return in_turns(run, [None])[0]

        yield Row("`bitnear --help`", duration(seconds("--help")))
        library, questions = Path(folder, "library.npy"), Path(folder, "queries.npy")
        for size, count in ((1000, 10), (None, 10_000)):
            rows, queries, _ = data.load(SET, size)
            np.save(library, rows)
            np.save(questions, queries[:count])
            job = f"`bitnear search`, {count:,} queries in a file of {len(rows):,} rows"
            yield Row(job, duration(seconds("search", library, "--queries", questions)))


TABLES = [layers, commands]

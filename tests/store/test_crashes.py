"""A real server is killed while it writes, imports and merges. Every acknowledged write stays, and no half of one."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import count

import httpx
import numpy as np

import bitnear
from bitnear.database import imports
from serving import ServerProcess, client, eventually, npy, ok

WIDTH = 1024  # bytes a row: a batch is then a segment of its own, and merges never rest
FILE = np.random.default_rng(0).integers(256, size=(imports.LARGE_FILE // WIDTH, WIDTH), dtype=np.uint8)


class Writer:
    """Sends one write after another. `states` holds what is acknowledged, and what the write under way would make."""

    def __init__(self, state):
        self.states, self.acknowledged, self.numbers = [state], 0, count()

    def run(self, url):
        with client(url) as http, suppress(httpx.TransportError):
            while True:
                send, after = self.next_write(http, self.states[0], next(self.numbers))
                self.states.append(after)
                ok(send())
                self.states, self.acknowledged = [after], self.acknowledged + 1

    def check(self, db):
        found = self.read(db)
        assert found in self.states
        self.states, self.acknowledged = [found], 0


class Rows(Writer):
    """The state is every row, in write order."""

    def next_write(self, http, rows, n):
        rng, path = np.random.default_rng(n), "/collections/rows/vectors"
        ids = [str(id) for id in rng.choice(3000, 400, replace=False)]
        kept = dict(rows)
        for id in ids:
            kept.pop(id, None)
        if n % 4 == 2:
            id = list(rows)[n % len(rows)]
            send = partial(http.patch, f"{path}/{id}", json={"metadata": {"n": -n}})
            return send, rows | {id: (rows[id][0], {"n": -n})}
        if n % 4 == 3:
            return partial(http.post, f"{path}/delete", json={"ids": ids}), kept
        vectors = rng.integers(256, size=(len(ids), WIDTH), dtype=np.uint8)
        send = partial(http.post, path, **npy(vectors, ids=ids, metadata=[{"n": n}] * len(ids)))
        return send, kept | {id: (row.tobytes().hex(), {"n": n}) for id, row in zip(ids, vectors, strict=True)}

    def read(self, db):
        items = db["rows"].page(limit=3000).items
        assert [item.id for item in items] in map(list, self.states)
        for item in items[::300]:
            assert db["rows"].search(item.vector, k=1).hits == [(item.id, 0, item.metadata)]
        return {item.id: item[1:] for item in items}


class Imports(Writer):
    """The state is how many whole files each collection holds. One import makes it, and the next adds to it."""

    def next_write(self, http, files, n):
        name = f"files{n // 2}"
        send = partial(http.post, f"/collections/{name}/import?format=npy", **npy(FILE))
        return send, files | {name: files.get(name, 0) + 1}

    def read(self, db):
        files = {name: len(db[name]) / len(FILE) for name in db if name != "rows"}
        for name, copies in files.items():
            assert len(db[name].search(FILE[-1], max_distance=0).hits) == copies
        return files


def test_a_killed_server_loses_nothing(tmp_path):
    with bitnear.Database(tmp_path) as db:
        db.create("rows", 8 * WIDTH)
    writers, moments = [Rows({}), Imports({})], random.Random(0)
    for _ in range(3):
        with ThreadPoolExecutor(2) as threads, ServerProcess(tmp_path) as server:
            runs = [threads.submit(writer.run, server.url) for writer in writers]
            eventually(lambda runs=runs: all(w.acknowledged for w in writers) or any(run.done() for run in runs))
            time.sleep(moments.uniform(0, 0.8))
            server.kill()
        for run in runs:
            run.result()
        with bitnear.Database(tmp_path) as db:
            for writer in writers:
                writer.check(db)
            assert not list((tmp_path / ".bitnear-staging").iterdir())

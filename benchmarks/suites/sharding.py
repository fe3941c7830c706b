"""Two Ray nodes of one core each against two local threads. Run it through tests/sharding/isolated.sh."""

import os
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import bitnear
from benchmarks.datasets import Data
from benchmarks.harness import Row, duration, in_turns, timed
from bitnear.database.answers import Answer
from bitnear.packing import Packed
from bitnear.search.corpus import Corpus
from bitnear.search.searchers import Threads
from bitnear.store.view import View
from tests.local_ray import REFUSAL, is_isolated, local_cluster, settle

SET = "morgan2048"
ROWS = 10_000_000
SINGLES = 200
BATCH = 2000


def ten_million(data: Data) -> Iterator[Row]:
    """Ten million fingerprints on two Ray nodes."""
    if not is_isolated():
        print(f"Skipped. {REFUSAL}", file=sys.stderr)
        return
    rows, queries, bits = data.load(SET, ROWS)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        np.save(folder / "rows.npy", rows)
        del rows
        with bitnear.Database(folder / "data") as db:
            db.import_file("c", folder / "rows.npy", bits=bits)
        yield from compare(folder / "data", queries, data.label(SET))


def compare(folder: Path, queries: Packed, label: str) -> Iterator[Row]:
    """Both sides search the same segments, in turns, on the same two cores."""
    with local_cluster() as cluster:
        for core in sorted(os.sched_getaffinity(0))[:2]:
            cluster.add_node(core)
        with bitnear.Database(folder, ray_address=cluster.address) as db:
            db.warm_up()
            seconds, _ = timed(settle, db, 2)
            view = db["c"].view()
            sent = sum(layer.segment.tiles.memory.nbytes for layer in view.layers)
            yield Row(
                f"waiting for the nodes to hold {len(view.layers)} segments",
                duration(seconds),
                "",
                f"{sent / 1e9:.1f} GB",
            )
            here = View(view.name, view.settings, view.clock, view.layers, view.limits, Threads())
            sides = [partial(_nearest, view, view.corpus(), None), partial(_nearest, here, here.corpus(), 2)]
            label = f"{len(view):,} rows of {label}"

            ours, local = in_turns(sides, queries[:SINGLES, None], _agree)
            added, against = ours - local, f"two threads, {duration(local)}"
            result = f"adds {added * 1e3:.2f} ms"
            yield Row(f"one query, k = 10, {label}", duration(ours), against, result)

            ours, local = in_turns(sides, [queries[:BATCH]], _agree)
            share, against = local / ours, f"two threads, {duration(local)}"
            job = f"a batch of {len(queries[:BATCH]):,}, k = 10, {label}"
            yield Row(job, duration(ours), against, f"{share:.0%} of their speed")


def _nearest(view: View, corpus: Corpus, threads: int | None, queries: Packed) -> list[bitnear.Hit]:
    found = corpus.search(queries, corpus.plan(view.measure({}), 10), {"threads": threads})
    return Answer(view, found).hits()


def _agree(ours: list[bitnear.Hit], local: list[bitnear.Hit]) -> None:
    assert ours == local


TABLES = [ten_million]

"""Embeddings, against FAISS's indexes with the least effort at which each finds 98% of the true top 10."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import faiss
import numpy as np

from benchmarks.datasets import Data
from benchmarks.harness import Row, duration, faster, in_turns, timed, times
from bitnear import Collection, Database
from tests.naive_embeddings import embeddings

MODELS = {"mpnet": "all-mpnet-base-v2", "minilm": "all-MiniLM-L6-v2", "e5": "e5-small-v2"}
K = 10
QUERIES = 512
LEAST_RECALL = 0.98

_PRIVATE_BYTES = """
import bitnear, gc, numpy, sys, tempfile
def private(docs):
    for seed in range(100):
        docs.search(numpy.random.default_rng(seed).normal(size=docs.info().dimensions), oversample=10)
    gc.collect()
    return 1024 * next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("RssAnon"))
with tempfile.TemporaryDirectory() as folder, bitnear.Database(folder) as db:
    db.create("few", dimensions=768).upsert(numpy.random.default_rng(0).normal(size=(1000, 768)))
    before = private(db["few"])
    print(max(private(bitnear.Database(sys.argv[1], read_only=True)["docs"]) - before, 0))
"""

Search = Callable[[np.ndarray], np.ndarray]


def _load(data: Data, name: str, count: int) -> tuple[np.ndarray, np.ndarray, str]:
    """Rows and queries of length 1. Past the set's size, a row is the sum of two of its own, one at half weight."""
    real, count = data.has(f"{name}_reals"), max(int(count * data.scale), 2000)
    vectors = np.load(data.folder / f"{name}_reals.npy") if real else embeddings(min(count, 100_000) + QUERIES, 768)
    vectors = np.ascontiguousarray(vectors, np.float32)
    faiss.normalize_L2(vectors)
    own, rng = vectors[:-QUERIES][:100_000], np.random.default_rng(0)
    rows = np.resize(own, (count, own.shape[1]))
    for start in range(len(own), count, len(own)):
        part = rows[start : start + len(own)]
        part += 0.5 * own[rng.integers(len(own), size=len(part))]
    faiss.normalize_L2(rows)
    return rows, vectors[-QUERIES:], MODELS[name] if real else "synthetic"


def _truth(rows: np.ndarray, queries: np.ndarray, k: int = K) -> np.ndarray:
    return faiss.knn(queries, rows, k, faiss.METRIC_INNER_PRODUCT)[1]


def _recall(found: np.ndarray, truth: np.ndarray) -> float:
    return sum(len({*one} & {*other}) for one, other in zip(found.tolist(), truth.tolist(), strict=True)) / truth.size


def _ids(collection: Collection, queries: np.ndarray, **options: object) -> np.ndarray:
    results = collection.search_batch(queries, **options).results
    return np.array([[int(hit.id) for hit in result.hits] for result in results])


def recall(data: Data) -> Iterator[Row]:
    """Recall with the defaults, among 100,000 sentences."""
    for name in MODELS:
        rows, queries, label = _load(data, name, 100_000)
        with TemporaryDirectory() as folder, Database(folder) as db:
            docs, grown = (db.create(each, dimensions=rows.shape[1]) for each in ("docs", "grown"))
            docs.upsert(rows, range(len(rows)), [{"part": row % 20} for row in range(len(rows))])
            truth = _truth(rows, queries, 100)
            shares = [_recall(_ids(docs, queries, k=k), truth[:, :k]) for k in (1, 10, 100)]
            yield Row(f"{label}, k = 1, 10 and 100", ", ".join(f"{share:.3f}" for share in shares))
            share = _recall(_ids(docs, queries, filter={"part": 0}), 20 * _truth(rows[::20].copy(), queries))
            yield Row(f"{label}, under a filter that passes 5%", f"{share:.3f}")
            for row in range(len(few := rows[: len(rows) // 20])):
                grown.upsert(few[row : row + 1], [row])
            yield Row(
                f"{label}, {len(few):,} rows written one by one",
                f"{_recall(_ids(grown, queries), _truth(few, queries)):.3f}",
            )


def _rescored(
    rows: np.ndarray, shortlist: Callable[[np.ndarray, int], np.ndarray], length: int, queries: np.ndarray
) -> np.ndarray:
    lists = zip(queries, shortlist(queries, length), strict=True)
    return np.array([ids[np.argsort(-(rows[ids] @ query))[:K]] for query, ids in lists])


def _peers(rows: np.ndarray) -> dict[str, list[tuple[str, Search]]]:
    """Each with its settings, from the quickest to the most careful."""
    centre, lengths = rows.mean(axis=0), (10, 12, 15, 20, 25, 30, 40, 50, 60, 80, 100, 150, 200, 400, 1000)
    flat = faiss.IndexBinaryFlat(rows.shape[1])
    flat.add(np.packbits(rows > centre, axis=1))
    rabitq = faiss.index_factory(rows.shape[1], "RaBitQfs", faiss.METRIC_INNER_PRODUCT)
    rabitq.train(rows[:100_000])
    rabitq.add(rows)
    shortlists = {
        "FAISS binary flat": lambda queries, length: flat.search(np.packbits(queries > centre, axis=1), length)[1],
        "FAISS `RaBitQfs`": lambda queries, length: rabitq.search(queries, length)[1],
    }
    return {
        name: [(f"{length} rescored", partial(_rescored, rows, shortlist, length)) for length in lengths]
        for name, shortlist in shortlists.items()
    }


def _hnsw(rows: np.ndarray) -> tuple[float, list[tuple[str, Search]]]:
    graph = faiss.IndexHNSWFlat(rows.shape[1], 16, faiss.METRIC_INNER_PRODUCT)
    seconds, _ = timed(graph.add, rows)

    def search(effort: int, queries: np.ndarray) -> np.ndarray:
        return graph.search(queries, K, params=faiss.SearchParametersHNSW(efSearch=effort))[1]

    efforts = 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1024, 2048
    return seconds, [(f"efSearch {effort}", partial(search, effort)) for effort in efforts]


def _race(data: Data, count: int) -> Iterator[Row]:
    rows, queries, label = _load(data, "mpnet", count)
    truth, job = _truth(rows, queries), f"{label}, {len(rows):,} rows"
    with TemporaryDirectory() as folder, Database(folder) as db:
        db.warm_up()
        np.save(path := Path(folder, "rows.npy"), rows)
        seconds, _ = timed(db.import_file, "docs", path)
        path.unlink()
        yield Row(f"{job}: import", duration(seconds), "", f"{len(rows) / seconds:,.0f} rows/s")
        docs, peers = db["docs"], _peers(rows)
        tiles, bits = sum(layer.segment.tiles.memory.nbytes for layer in docs.view().layers), rows.size // 8
        held = tiles + int(subprocess.check_output([sys.executable, "-c", _PRIVATE_BYTES, folder]))
        yield Row(
            "what must stay in memory: the tiles, and what a reader allocates",
            f"{held / 1e6:,.1f} MB",
            f"the bits, {bits / 1e6:,.1f} MB",
            times(held / bits),
        )
        seconds, peers["FAISS HNSW"] = _hnsw(rows)
        yield Row("building the graph", "", f"FAISS HNSW, M = 16, {duration(seconds)}")
        shares = {each: _recall(_ids(docs, queries, oversample=each), truth) for each in (None, *range(2, 21))}
        least = next((each for each in shares if each and shares[each] >= LEAST_RECALL), 20)
        ours = {
            f"the defaults, recall {shares[None]:.3f}": None,
            f"`oversample={least}`, recall {shares[least]:.3f}": least,
        }

        def one(oversample: int | None, some: np.ndarray) -> object:
            return docs.search(some, oversample=oversample, threads=1).hits

        def many(oversample: int | None, some: np.ndarray) -> object:
            return docs.search_batch(some, oversample=oversample, threads=1).results

        for name, settings in peers.items():
            enough = (each for each in settings if _recall(each[1](queries), truth) >= LEAST_RECALL)
            setting, theirs = next(enough, settings[-1])
            for label, oversample in ours.items():
                seconds = in_turns([partial(one, oversample), theirs], queries[: 10**7 // len(rows) + 50, None])
                yield faster(f"one query, {label}", seconds[0], f"{name}, {setting}", seconds[1])
                seconds = in_turns([partial(many, oversample), theirs], [queries[:256]])
                yield faster(f"256 a call, {label}", seconds[0] / 256, f"{name}, {setting}", seconds[1] / 256)


def hundred_thousand(data: Data) -> Iterator[Row]:
    """100,000 embeddings: top 10 on one thread."""
    return _race(data, 100_000)


def million(data: Data) -> Iterator[Row]:
    """A million embeddings: top 10 on one thread."""
    return _race(data, 1_000_000)


TABLES = [recall, hundred_thousand, million]

"""Jobs on a whole set. Our times include building the index, and so do FAISS's."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from rdkit import DataStructs
from rdkit.ML.Cluster import Butina
from rdkit.SimDivFilters import MaxMinPicker

import bitnear
from benchmarks.datasets import Data
from benchmarks.harness import Row, duration, faster, in_turns, timed
from benchmarks.peers import FPSim2, faiss_flat, faiss_multi_hash, multi_hash_name
from bitnear.packing import Packed

SIMILARITY = 0.7
FLOAT32_SLACK = 1e-6
DENSE = [("mpnet768", None, 150), ("orb256", 300_000, 32), ("random1024", 100_000, 400)]  # a set, its rows, the radius
STRETCHES = 16  # of the rows, from the middle of each of which FAISS's queries are taken


def pairs(data: Data) -> Iterator[Row]:
    """All pairs within a threshold, on one thread."""
    bitnear.warm_up()
    faiss.omp_set_num_threads(1)
    for name in ("morgan2048", "chembl2048"):
        yield _tanimoto_pairs(data, name)
    for name, count, radius in DENSE:
        rows = data.load(name, count).rows
        yield _hamming_pairs(data.label(name), rows, radius, {"FAISS flat": faiss_flat(rows[:0])})
    rows, radius = data.load("phash64").rows, 7
    hashed = [faiss_multi_hash(rows[:0], radius, flips) for flips in (1, 2)]  # none or three are several times slower
    yield _hamming_pairs(data.label("phash64"), rows, radius, {multi_hash_name(index): index for index in hashed})


def _our_pairs(rows: Packed, radius: float, measure: str) -> bitnear.Pairs:
    return bitnear.Index(rows, 8 * rows.shape[1], measure=measure).pairs(radius, threads=1)


def _sample(rows: Packed, most: int) -> np.ndarray:
    """The middles of equal stretches of the rows."""
    count = min(most, len(rows))
    return (2 * np.arange(count) + 1) * len(rows) // (2 * count)


def _tanimoto_pairs(data: Data, name: str) -> Row:
    """`symmetric_distance_matrix` searches for each row among those that follow it in popcount order."""
    rows = data.load(name).rows
    ours, found = timed(_our_pairs, rows, 1 - SIMILARITY, "jaccard")
    peer, sample = FPSim2(rows), _sample(rows, 1000)
    least = SIMILARITY - FLOAT32_SLACK
    seconds, hits = timed(lambda: [peer.search(peer.table[place], 0, least, first=place + 1) for place in sample])
    places = np.argsort(peer.table[:, 0])
    earlier = np.minimum(places[found.left], places[found.right])
    for place, distances in zip(sample, hits, strict=True):
        np.testing.assert_allclose(np.sort(found.distances[earlier == place]), np.sort(distances), atol=FLOAT32_SLACK)
    job = f"{data.label(name)}, {len(rows):,} rows, Tanimoto {SIMILARITY}, {len(found.left):,} pairs"
    return faster(job, ours, f"FPSim2, extrapolated from {len(sample):,} rows", seconds * len(rows) / len(sample))


def _hamming_pairs(label: str, rows: Packed, radius: int, empty_indexes: dict[str, Any]) -> Row:
    ours, found = timed(_our_pairs, rows, radius, "hamming")
    size = min(256, len(rows) // (2 * STRETCHES))
    theirs = {name: _triangle(index, rows, size, radius, found) for name, index in empty_indexes.items()}
    best = min(theirs, key=theirs.__getitem__)
    job = f"{label}, {len(rows):,} rows, within {radius} bits, {len(found.left):,} pairs"
    return faster(job, ours, f"{best}, extrapolated from {size * STRETCHES:,} rows", theirs[best])


def _triangle(index: Any, rows: Packed, size: int, radius: int, found: bitnear.Pairs) -> float:
    """The seconds that FAISS would take to search for each row among those before it, and then to add it.

    It adds all the rows, but searches only for `size` of them in each stretch. Their hits must be ours.
    """
    adding = searching = 0.0
    for start in _sample(rows, STRETCHES) - size // 2:
        adding += timed(index.add, rows[index.ntotal : start])[0]
        seconds, (offsets, _, hits) = timed(index.range_search, rows[start : start + size], radius + 1)  # it is strict
        searching += seconds
        theirs = hits * len(rows) + start + np.repeat(np.arange(size), np.diff(offsets.astype(np.int64)))
        shared = (found.left < start) & (start <= found.right) & (found.right < start + size)
        np.testing.assert_array_equal(found.left[shared] * len(rows) + found.right[shared], np.sort(theirs))
    return adding + timed(index.add, rows[index.ntotal :])[0] + searching * len(rows) / (size * STRETCHES)


def molecules(data: Data) -> Iterator[Row]:
    """Clusters and diverse picks from fingerprints, on one thread."""
    name, rows = data.label("morgan2048"), data.load("morgan2048", 20_000).rows
    _our_butina(rows[:1000])
    ours, found = timed(_our_butina, rows)
    theirs, expected = timed(_rdkit_butina, _bit_vectors(rows))
    assert found.centres.tolist() == [members[0] for members in expected]
    assert all((found.labels[list(members)] == number).all() for number, members in enumerate(expected))
    yield faster(f"Butina, {name}, {len(rows):,} rows, Tanimoto {SIMILARITY}", ours, "RDKit", theirs)

    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        count, seconds, peak = fresh.submit(_butina_alone, data).result()
    job = f"Butina, {name}, {count:,} rows: the process's peak memory"
    yield Row(job, duration(seconds), result=f"{peak / 1e9:.2f} GB")

    rows = data.load("morgan2048", 100_000).rows
    pick = partial(MaxMinPicker().LazyBitVectorPick, _bit_vectors(rows), len(rows), 1000, [])
    ours, theirs = in_turns(
        [lambda seed: bitnear.diverse(bitnear.Index(rows), 1000, seed=seed).rows.tolist(), lambda s: list(pick(s))],
        [0],
        np.testing.assert_array_equal,
    )
    yield faster(f"1,000 diverse picks, {name}, {len(rows):,} rows", ours, "RDKit's MaxMinPicker", theirs)


def _our_butina(rows: Packed) -> bitnear.Clusters:
    return bitnear.cluster(bitnear.Index(rows), "butina", min_similarity=SIMILARITY, threads=1)


def _butina_alone(data: Data) -> tuple[int, float, int]:
    """Rows, seconds and peak bytes. `getrusage` would report the peak of the parent process, if that is higher."""
    rows = data.load("morgan2048").rows
    seconds, _ = timed(_our_butina, rows)
    return len(rows), seconds, 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def _bit_vectors(rows: Packed) -> list[Any]:
    return [DataStructs.CreateFromBinaryText(row.tobytes()) for row in rows]


def _rdkit_butina(prints: list[Any]) -> Any:
    """From a square float32 matrix: far quicker and smaller than from the list that RDKit's manual builds."""
    distances = np.zeros((len(prints), len(prints)), np.float32)
    for row in range(1, len(prints)):
        distances[row, :row] = DataStructs.BulkTanimotoSimilarity(prints[row], prints[:row], returnDistance=True)
        distances[:row, row] = distances[row, :row]
    return Butina.ClusterData(distances, len(prints), 1 - SIMILARITY + FLOAT32_SLACK, isDistData=True)


TABLES = [pairs, molecules]

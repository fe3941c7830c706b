"""Jobs on a whole set. Our times include building the index; of the peers' builds, only multi-hashing's counts."""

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
from benchmarks.peers import FPSim2, faiss_flat, faiss_multi_hash
from bitnear.packing import Packed

SIMILARITY = 0.7
FLOAT32_SLACK = 1e-6
DENSE = [("orb256", 300_000, 32), ("random1024", 100_000, 400)]  # a set, its rows, and the radius


def pairs(data: Data) -> Iterator[Row]:
    """All pairs within a threshold, on one thread."""
    bitnear.warm_up()
    faiss.omp_set_num_threads(1)
    yield _tanimoto_pairs(data)
    for name, count, radius in DENSE:
        rows = data.load(name, count).rows
        ours, found = timed(_our_pairs, rows, radius, "hamming")
        sample = _sample(rows, 4000)
        theirs = _range_search(faiss_flat(rows), rows, sample, radius, found)
        job = f"{data.label(name)}, {len(rows):,} rows, within {radius} bits, {len(found.left):,} pairs"
        yield faster(job, ours, f"FAISS flat (timed on {len(sample):,} rows)", theirs, 7)
    yield _near_duplicates(data)


def _our_pairs(rows: Packed, radius: float, measure: str) -> bitnear.Pairs:
    return bitnear.Index(rows, 8 * rows.shape[1]).pairs(radius, measure=measure, threads=1)


def _sample(rows: Packed, most: int) -> np.ndarray:
    """The middles of equal stretches of the rows."""
    count = min(most, len(rows))
    return (2 * np.arange(count) + 1) * len(rows) // (2 * count)


def _tanimoto_pairs(data: Data) -> Row:
    """`symmetric_distance_matrix` searches for each row among those that follow it in popcount order."""
    rows = data.load("morgan2048").rows
    ours, found = timed(_our_pairs, rows, 1 - SIMILARITY, "jaccard")
    peer, sample = FPSim2(rows), _sample(rows, 1000)
    least = SIMILARITY - FLOAT32_SLACK
    seconds, hits = timed(lambda: [peer.search(peer.table[place], 0, least, first=place + 1) for place in sample])
    places = np.argsort(peer.table[:, 0])
    earlier = np.minimum(places[found.left], places[found.right])
    for place, distances in zip(sample, hits, strict=True):
        np.testing.assert_allclose(np.sort(found.distances[earlier == place]), np.sort(distances), atol=FLOAT32_SLACK)
    job = f"{data.label('morgan2048')}, {len(rows):,} rows, Tanimoto {SIMILARITY}, {len(found.left):,} pairs"
    return faster(job, ours, f"FPSim2 (timed on {len(sample):,} rows)", seconds * len(rows) / len(sample), 100)


def _near_duplicates(data: Data, radius: int = 7) -> Row:
    rows = data.load("phash64").rows
    ours, found = timed(_our_pairs, rows, radius, "hamming")
    sample, peers = _sample(rows, 10_000), {}
    for flips in (1, 2):  # with none or with three, it is several times slower
        building, index = timed(faiss_multi_hash, rows, radius, flips)
        name = f"FAISS multi-hash ({index.nhash} × {index.b} bits, {flips} flipped; timed on {len(sample):,} rows)"
        peers[name] = building + _range_search(index, rows, sample, radius, found)
    job = f"{data.label('phash64')}, {len(rows):,} rows, within {radius} bits, {len(found.left):,} pairs"
    return faster(job, ours, *min(peers.items(), key=lambda peer: peer[1]), 2)


def _range_search(index: Any, rows: Packed, sample: np.ndarray, radius: int, found: bitnear.Pairs) -> float:
    """The seconds that FAISS would take for all the rows, from a sample whose hits must be ours."""
    seconds, (offsets, _, hits) = timed(index.range_search, rows[sample], radius + 1)  # its radius is strict
    left, right = np.concatenate([found.left, found.right, sample]), np.concatenate([found.right, found.left, sample])
    theirs = np.repeat(sample, np.diff(offsets.astype(np.int64))) * len(rows) + hits
    np.testing.assert_array_equal(np.sort((left * len(rows) + right)[np.isin(left, sample)]), np.sort(theirs))
    return seconds * len(rows) / len(sample)


def molecules(data: Data) -> Iterator[Row]:
    """Clusters and diverse picks from fingerprints, on one thread."""
    name, rows = data.label("morgan2048"), data.load("morgan2048", 30_000).rows
    _our_butina(rows[:1000])
    ours, found = timed(_our_butina, rows)
    theirs, expected = timed(_rdkit_butina, _bit_vectors(rows))
    assert found.centres.tolist() == [members[0] for members in expected]
    assert all((found.labels[list(members)] == number).all() for number, members in enumerate(expected))
    yield faster(f"Butina, {name}, {len(rows):,} rows, Tanimoto {SIMILARITY}", ours, "RDKit", theirs, 50)

    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        count, seconds, peak = fresh.submit(_butina_alone, data).result()
    job = f"Butina, {name}, {count:,} rows: the process's peak memory"
    yield Row(job, duration(seconds), result=f"{peak / 1e9:.2f} GB", target="≤ 2 GB", met=peak <= 2e9)

    rows = data.load("morgan2048", 100_000).rows
    pick = partial(MaxMinPicker().LazyBitVectorPick, _bit_vectors(rows), len(rows), 1000, [])
    ours, theirs = in_turns(
        [lambda seed: bitnear.diverse(bitnear.Index(rows), 1000, seed=seed).rows.tolist(), lambda s: list(pick(s))],
        [0],
        np.testing.assert_array_equal,
    )
    yield faster(f"1,000 diverse picks, {name}, {len(rows):,} rows", ours, "RDKit's MaxMinPicker", theirs, 2)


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

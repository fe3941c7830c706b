"""The exact peers, each by its fastest route. A search returns the distances of each query's hits."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import faiss
import numkong
import numpy as np
from FPSim2.FPSim2lib import GenericSearch
from FPSim2.io.chem import METRICS
from sklearn.neighbors import NearestNeighbors
from usearch.index import MetricKind
from usearch.index import search as usearch_exact

from bitnear.packing import Packed

Search = Callable[[Packed], Any]

_NUMKONG_BATCH = 512
_NUMKONG_BLOCK = 1 << 18  # distances, which stay in the core's cache


class Peer(NamedTuple):
    prepare: Search  # packed queries into the peer's own form, which is not timed
    search: Search
    most: int = 1 << 30  # queries of a batch that it is given, since more would not make it faster a query
    selects: bool = True  # it finds the nearest, and not only the distances


def faiss_flat(rows: Packed) -> Any:
    index = faiss.IndexBinaryFlat(8 * rows.shape[1])
    index.add(rows)
    return index


def faiss_multi_hash(rows: Packed, radius: int, flips: int) -> Any:
    """Exact by the pigeonhole principle: some table's substring differs in no more than `flips` bits."""
    bits, tables = 8 * rows.shape[1], radius // (flips + 1) + 1
    index = faiss.IndexBinaryMultiHash(bits, tables, min(bits // tables, 32))
    index.nflip = flips
    index.add(rows)
    return index


def multi_hash_name(index: Any) -> str:
    return f"FAISS multi-hash ({index.nhash} × {index.b} bits, {index.nflip} flipped)"


def faiss_within(index: Any, radius: int) -> Search:
    def search(queries: Packed) -> Any:
        return index.range_search(queries, radius + 1)[1]  # its radius is strict

    return search


class FPSim2:
    """FPSim2's search routine on its own layout, without the engine's SMILES parsing and Python loop over bins."""

    def __init__(self, rows: Packed) -> None:
        table = self.layout(rows)
        self.table = table[np.argsort(table[:, -1], kind="stable")]
        self.starts = np.searchsorted(self.table[:, -1], np.arange(8 * rows.shape[1] + 2))

    @staticmethod
    def layout(rows: Packed) -> np.ndarray:
        """An id, the words and the popcount."""
        words = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 8))).view(np.uint64)
        return np.column_stack([np.arange(len(rows), dtype=np.uint64), words, np.bitwise_count(words).sum(1)])

    def search(self, query: np.ndarray, k: int, similarity: float = 0, measure: str = "jaccard", first: int = 0) -> Any:
        """The distances for a row of `layout`; k = 0 is every hit."""
        low, high = 0, len(self.table)
        if similarity and measure == "jaccard":
            ones = int(query[-1])
            low = self.starts[int(ones * similarity)]
            high = self.starts[min(int(ones / similarity) + 2, len(self.starts) - 1)]
        metric = METRICS["tanimoto" if measure == "jaccard" else measure]
        return 1 - GenericSearch(query, self.table, similarity, k, metric, max(low, first), high)["coeff"]


def numkong_distances(rows: Packed, measure: str, batch: int) -> Peer:
    """Every distance, a block of rows at a time. NumKong has no top k, and is not charged for one."""
    distances = numkong.hammings_packed if measure == "hamming" else numkong.jaccards_packed
    size = _NUMKONG_BLOCK // min(batch, _NUMKONG_BATCH)
    blocks = [numkong.hammings_pack(rows[start : start + size]) for start in range(0, len(rows), size)]
    differing, either = (
        np.bitwise_count(each(rows[0], rows[:size])).sum(1) for each in (np.bitwise_xor, np.bitwise_or)
    )
    expected = differing if measure == "hamming" else differing / np.maximum(either, 1)
    np.testing.assert_allclose(np.asarray(distances(rows[:1], blocks[0]))[0], expected, atol=1e-6)
    outputs = cache(lambda count: [distances(np.resize(rows, (count, rows.shape[1])), blocks[i]) for i in (0, -1)])

    def search(queries: Packed) -> None:
        for block in blocks:
            distances(queries, block, out=outputs(len(queries))[block is blocks[-1]])

    return Peer(np.asarray, search, _NUMKONG_BATCH, selects=False)


def hold_to_avx2() -> None:
    """FAISS and Numba read their limits from the environment; NumKong must be told."""
    for family in ("skylake", "icelake", "genoa", "sapphire", "turin", "diamond", "sapphireamx", "graniteamx"):
        numkong.disable_capability(family)


def nearest(rows: Packed, k: int, measure: str, threads: int = 1, batch: int = 1) -> dict[str, Peer]:
    """Every peer that finds the k nearest under this measure, by name."""
    peers: dict[str, Peer] = {}
    if measure == "hamming":
        heap, counting = faiss_flat(rows), faiss_flat(rows)
        counting.use_heap = False
        peers["FAISS flat"] = Peer(np.asarray, lambda queries: heap.search(queries, k)[0])
        peers["FAISS flat, counting"] = Peer(np.asarray, lambda queries: counting.search(queries, k)[0])
    if measure in ("jaccard", "dice", "cosine"):
        fpsim = FPSim2(rows)
        peers["FPSim2"] = Peer(
            fpsim.layout, lambda queries: [fpsim.search(query, k, 0, measure) for query in queries], most=100
        )
    if measure in ("hamming", "jaccard") and threads == 1:
        peers["NumKong, distances only"] = numkong_distances(rows, measure, batch)
    if kind := {"hamming": MetricKind.Hamming, "jaccard": MetricKind.Tanimoto}.get(measure):
        peers["USearch"] = Peer(
            np.asarray, lambda q: usearch_exact(rows, q, k, kind, exact=True, threads=threads).distances
        )
    return peers


def within_bits(rows: Packed, radius: int) -> dict[str, Peer]:
    """FAISS flat, and each exact multi-hash whose substrings are long enough to tell rows apart."""
    peers = {"FAISS flat": Peer(np.asarray, faiss_within(faiss_flat(rows), radius))}
    for flips in range(3):
        if 14 <= 8 * rows.shape[1] // (radius // (flips + 1) + 1) <= 32:
            index = faiss_multi_hash(rows, radius, flips)
            peers[multi_hash_name(index)] = Peer(np.asarray, faiss_within(index, radius))
    return peers


def above(rows: Packed, similarity: float) -> dict[str, Peer]:
    fpsim, least = FPSim2(rows), similarity - 1e-6  # it compares in float32
    return {"FPSim2": Peer(fpsim.layout, lambda queries: [fpsim.search(query, 0, least) for query in queries])}


def scikit_learn(rows: Packed, k: int, metric: str) -> Peer:
    def unpacked(vectors: Packed) -> np.ndarray:
        return np.unpackbits(vectors, axis=1).view(bool)

    model = NearestNeighbors(n_neighbors=k, algorithm="brute", metric=metric).fit(unpacked(rows))
    return Peer(unpacked, lambda queries: model.kneighbors(queries)[0])

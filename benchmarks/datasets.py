"""The vectors that benchmarks run on: `NAME.npy` from a folder, or a seeded stand-in of the same shape."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bitnear.packing import Packed

QUERIES = 10_000  # the last rows of each set


class Recipe(NamedTuple):
    rows: int
    bits: int
    density: float
    clusters: int = 0  # none: every bit is independent
    noise: float = 0  # the share of a centre's bits that each row draws anew
    spread: float = 1  # a cluster's density is up to this many times higher or lower


RECIPES = {
    "morgan2048": Recipe(1_000_000, 2048, 0.02, 20_000, 0.3, 1.2),
    "chembl2048": Recipe(216_524, 2048, 0.023, 10_000, 0.4, 1.6),
    "mpnet768": Recipe(100_000, 768, 0.5, 5_000, 0.65),
    "orb256": Recipe(1_000_000, 256, 0.53, 20_000, 0.3),
    "phash64": Recipe(240_000, 64, 0.5, 100_000, 0.05),
    "mnist784": Recipe(60_000, 784, 0.13, 10, 0.3, 1.5),
    "rdkit2048": Recipe(200_000, 2048, 0.35, 5_000, 0.3, 1.5),
    "maccs167": Recipe(200_000, 167, 0.28, 5_000, 0.3, 1.3),
    "random64": Recipe(1_000_000, 64, 0.5),
    "random256": Recipe(1_000_000, 256, 0.5),
    "random1024": Recipe(500_000, 1024, 0.5),
    "random2048": Recipe(200_000, 2048, 0.5),
    "random4096": Recipe(200_000, 4096, 0.5),
    "clustered512": Recipe(500_000, 512, 0.5, 200, 0.2),
    "duplicates256": Recipe(1_000_000, 256, 0.5, 50),
    "varied2048": Recipe(500_000, 2048, 0.04, 10_000, 0.3, 6),
}


class Vectors(NamedTuple):
    rows: Packed
    queries: Packed
    bits: int


class Data(NamedTuple):
    """Where the sets come from. A `scale` below 1 shrinks them all, for a quick run."""

    folder: Path | None = None
    scale: float = 1

    def has(self, name: str) -> bool:
        """Whether the set is a real one."""
        return self.folder is not None and (self.folder / f"{name}.npy").exists()

    def label(self, name: str) -> str:
        """The name for a table, which says so if the set is made up."""
        return name if self.has(name) or name.startswith("random") else f"synthetic {name}"

    def load(self, name: str, rows: int | None = None) -> Vectors:
        """The set's first `rows` rows. Past its size, new rows join the halves of two of its own."""
        vectors = _whole(self, name)
        own, queries, bits = split(vectors)
        usual = min(RECIPES[name].rows, len(own)) if self.has(name) else RECIPES[name].rows
        count = max(int((rows or usual) * self.scale), min(rows or 1000, 1000))
        return Vectors(_resized(own, count), queries, min(RECIPES[name].bits, bits))

    def labels(self, name: str) -> np.ndarray:
        """The class of each row and then of each query."""
        if self.folder and self.has(name):
            return np.load(self.folder / f"{name}_labels.npy")
        return np.arange(len(_whole(self, name))) % RECIPES[name].clusters


def split(vectors: Packed) -> Vectors:
    """The last rows become the queries."""
    cut = len(vectors) - min(QUERIES, len(vectors) // 2)
    return Vectors(vectors[:cut], vectors[cut:], 8 * vectors.shape[1])


@lru_cache(maxsize=2)
def _whole(data: Data, name: str) -> Packed:
    if data.folder and data.has(name):
        return np.load(data.folder / f"{name}.npy")
    recipe = RECIPES[name]
    return _invent(recipe, max(int(recipe.rows * data.scale), QUERIES) + QUERIES)


def _invent(recipe: Recipe, count: int) -> Packed:
    rng = np.random.default_rng(0)
    if not recipe.clusters:
        return rng.integers(256, size=(count, recipe.bits // 8), dtype=np.uint8)

    def draw(chances: np.ndarray) -> Packed:
        return np.packbits(rng.integers(1 << 16, size=(len(chances), recipe.bits), dtype=np.uint16) < chances, axis=1)

    densities = 65_535 * recipe.density * recipe.spread ** rng.uniform(-1, 1, (recipe.clusters, 1))
    centres, parts = draw(densities), []
    for start in range(0, count, 20_000):
        cluster = np.arange(start, min(start + 20_000, count)) % recipe.clusters
        anew = draw(np.full((len(cluster), 1), int(65_535 * recipe.noise), np.uint16))
        parts.append(centres[cluster] & ~anew | draw(densities[cluster].astype(np.uint16)) & anew)
    return np.concatenate(parts)


def _resized(rows: Packed, count: int) -> Packed:
    if count <= len(rows):
        return rows[:count]
    grown, half = np.resize(rows, (count, rows.shape[1])), rows.shape[1] // 2
    grown[len(rows) :, half:] = rows[np.random.default_rng(0).integers(len(rows), size=count - len(rows)), half:]
    return grown

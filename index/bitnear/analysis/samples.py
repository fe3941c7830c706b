"""Seeded samples of rows, and walking through them in bounded memory."""

from collections.abc import Iterator

import numpy as np

from bitnear.arguments import whole_number
from bitnear.search.results import Rows

_CHUNK_BYTES = 2**22


def random_source(seed: int) -> np.random.Generator:
    return np.random.default_rng(whole_number("seed", seed, 0))


def some(keys: Rows, most: int, random: np.random.Generator) -> Rows:
    """All the keys if they are at most `most`, and otherwise that many of them, in their order."""
    return keys if len(keys) <= most else keys[np.sort(random.choice(len(keys), most, replace=False))]


def chunks(count: int, bytes_each: int) -> Iterator[slice]:
    """Slices that cover `count` items, a few megabytes at a time."""
    size = max(1, _CHUNK_BYTES // bytes_each)
    return (slice(start, start + size) for start in range(0, count, size))

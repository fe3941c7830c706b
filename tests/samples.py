"""Seeded bool matrices with the troubles of real data."""

import numpy as np


def awkward(rows, bits, seed=0):
    """Clusters of every density, with copies, nested rows and constant vectors among them."""
    rng = np.random.default_rng(seed)
    centres = rng.random((12, bits)) < rng.choice([0.03, 0.2, 0.5, 0.8, 0.97], (12, 1))
    vectors = centres[rng.integers(12, size=rows)]
    kind = rng.integers(10, size=(rows, 1))
    noise = rng.random((rows, bits)) < rng.choice([0.01, 0.05, 0.2], (rows, 1))
    return np.select(
        [kind < 5, kind == 5, kind == 6, (kind == 7) & (rng.random((rows, 1)) < 0.1)],
        [vectors ^ noise, vectors & ~noise, vectors | noise, rng.random((rows, 1)) < 0.5],
        vectors,
    )


def with_queries(rows, bits, seed=0, queries=6):
    """Awkward rows, and queries like them: the last two are all zeros and all ones."""
    vectors = awkward(rows + queries, bits, seed)
    vectors[-2], vectors[-1] = False, True
    return vectors[:rows], vectors[rows:]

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


def sparse(rows, bits, seed=0, queries=6, scale=1):
    """Like fingerprints: families of rows with few bits, some of them common. The queries end as those below do."""
    rng = np.random.default_rng(seed)
    shares = scale * np.minimum(0.012 * rng.pareto(1.5, bits) + 0.01, 0.8)
    centres = rng.random((rows // 8, bits)) < shares * rng.uniform(0.3, 2, (rows // 8, 1))
    vectors = centres[rng.integers(len(centres), size=rows + queries)]
    vectors ^= rng.random(vectors.shape, np.float32) < scale * rng.choice([0, 0.003, 0.01], (len(vectors), 1))
    vectors[-2], vectors[-1], vectors[:3] = False, True, vectors[-3]
    vectors[5:8] = rng.random((3, bits)) < [[0], [0.5], [1]]
    return vectors[:rows], vectors[rows:]


def very_sparse(rows, bits, seed=0, queries=6):
    return sparse(rows, bits, seed, queries, scale=0.5)


def with_queries(rows, bits, seed=0, queries=6):
    """Awkward rows, and queries like them: the last two are all zeros and all ones."""
    vectors = awkward(rows + queries, bits, seed)
    vectors[-2], vectors[-1] = False, True
    return vectors[:rows], vectors[rows:]


def descriptors(rows, bits, seed=0, queries=6):
    """About half their bits are set, and those follow a few hidden traits. Some are copies, and some constant."""
    rng = np.random.default_rng(seed)
    traits, loads = rng.standard_normal((rows + queries, 4), np.float32), rng.standard_normal((4, bits), np.float32)
    vectors = traits @ loads + rng.normal(0, 1.5, bits) + rng.standard_normal((rows + queries, bits), np.float32) > 0
    vectors[-2], vectors[-1], vectors[7::97] = False, True, vectors[-3]
    vectors[3], vectors[4], vectors[5] = False, True, ~vectors[-3]
    return vectors[:rows], vectors[rows:]

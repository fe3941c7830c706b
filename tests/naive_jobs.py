"""Slow twins of the jobs, on a whole matrix of distances. They import nothing from bitnear."""

import numpy as np

import naive


def matrix(rows, others=None, **measure):
    """The distance from each row, as the query, to each of the others."""
    others = rows if others is None else others
    return np.array([naive.distances(others, row, **measure) for row in rows]).reshape(len(rows), len(others))


def unordered(distances, radius):
    left, right = np.nonzero(np.triu(distances <= radius + 1e-12, 1))
    return list(zip(left.tolist(), right.tolist(), distances[left, right].tolist(), strict=True))


def directed(distances, radius=np.inf, k=None, own=False):
    found = []
    for left, row in enumerate(distances):
        order = np.argsort(row, kind="stable")
        order = order[(row[order] <= radius + 1e-12) & (order != (left if own else -1))][:k]
        found += [(left, right, row[right].item()) for right in order.tolist()]
    return found


def components(distances, radius):
    """The first row of each row's component."""
    centres = np.full(len(distances), -1)
    for first in range(len(distances)):
        reached = [first] if centres[first] < 0 else []
        while len(reached):
            centres[reached] = first
            reached = np.flatnonzero((distances[reached] <= radius + 1e-12).any(axis=0) & (centres < 0))
    return centres.tolist()


def max_min(distances, n, first):
    picks, gaps = list(first), [np.inf] * len(first)
    while len(picks) < min(n, len(distances)):
        nearest = distances[picks].min(axis=0)
        nearest[picks] = -1
        picks.append(int(nearest.argmax()))
        gaps.append(nearest.max())
    return picks, gaps


def hamming_matrix(rows):
    """Quick enough for the thousands of rows that make several tiles."""
    values = rows.astype(np.float32)
    differing = values @ (1 - values).T
    return differing + differing.T

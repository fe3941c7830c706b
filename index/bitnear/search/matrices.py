"""Pairs as a SciPy sparse matrix."""

from importlib.util import find_spec
from typing import Any

import numpy as np

from bitnear.errors import MissingExtra
from bitnear.search.results import Distances, Pairs, Rows


def require_scipy() -> None:
    if find_spec("scipy") is None:
        raise MissingExtra("a sparse matrix needs SciPy: install it with `pip install 'bitnear[sklearn]'`")


def hit_matrix(offsets: Rows, rows: Rows, values: Distances, columns: int) -> Any:
    """A CSR matrix of exactly these entries, in this order. SciPy's conversions and sums would drop the zeros."""
    from scipy.sparse import csr_matrix

    return csr_matrix((values, rows, offsets), shape=(len(offsets) - 1, columns))


def pair_matrix(pairs: Pairs, shape: tuple[int, int], mirrored: bool) -> Any:
    """Each row holds its entries nearest first, as scikit-learn wants. Only pairs to be `mirrored` are not yet so."""
    left, right, distances, _ = pairs
    if mirrored:
        left, right, distances = np.append(right, left), np.append(left, right), np.tile(distances, 2)
        order = np.lexsort((distances, left))
        left, right, distances = left[order], right[order], distances[order]
    return hit_matrix(left.searchsorted(np.arange(shape[0] + 1)), right, distances, shape[1])

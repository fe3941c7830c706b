"""What a search gives back. Hits are ordered by distance, then by row."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]
Distances = NDArray[np.float64]
Strategy = Literal["auto", "pivot", "scan"]


class Plan(NamedTuple):
    """How a search ran, why, and the share of the rows that it counted, from 0 to 1."""

    strategy: str
    reason: str
    scanned: float


class Neighbours(NamedTuple):
    """The same number of hits for every query: both arrays have the shape (queries, hits)."""

    rows: Rows
    distances: Distances
    plan: Plan


class Matches(NamedTuple):
    """Any number of hits for each query: query i owns `offsets[i]:offsets[i + 1]` of the flat arrays."""

    offsets: Rows
    rows: Rows
    distances: Distances
    plan: Plan


class Pairs(NamedTuple):
    """Pairs of rows and their distances."""

    left: Rows
    right: Rows
    distances: Distances
    plan: Plan

"""What searches, jobs and collections give back. The field names are the keys of HTTP replies and the CSV columns.

Hits are ordered by distance, then by write order.
"""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitnear.options import BitOrder

Integers = NDArray[np.int64]
Distances = NDArray[np.float64]


class Plan(NamedTuple):
    """How a search ran, why, and the share of the rows that it counted, from 0 to 1."""

    strategy: str
    reason: str
    scanned: float


class Neighbours(NamedTuple):
    """The same number of hits for every query: both arrays have the shape (queries, hits)."""

    rows: Integers
    distances: Distances
    plan: Plan


class Matches(NamedTuple):
    """Any number of hits for each query: query i owns `offsets[i]:offsets[i + 1]` of the flat arrays."""

    offsets: Integers
    rows: Integers
    distances: Distances
    plan: Plan


class Pairs(NamedTuple):
    """Pairs of rows and their distances."""

    left: Integers
    right: Integers
    distances: Distances
    plan: Plan


Metadata = dict[str, Any]
"""A JSON object. A row that was written without one has `{}`."""


class Info(NamedTuple):
    """A collection's settings and its number of rows. `fingerprint` is an FPS `type`, or ours for molecules."""

    name: str
    bits: int
    measure: str
    beta: float
    bit_order: BitOrder
    fingerprint: str | None
    count: int  # type: ignore[assignment]
    state: Literal["ok", "damaged", "unreadable"] = "ok"
    """A damaged collection takes no writes. Of one that cannot be opened, only the name and the state are known."""


class Record(NamedTuple):
    """One row. Its vector is the hex of its packed bytes, in the collection's bit order."""

    id: str
    vector: str
    metadata: Metadata


class Page(NamedTuple):
    """Rows in write order, and the cursor of the next page; None after the last."""

    items: list[Record]
    cursor: str | None


class Hit(NamedTuple):
    id: str
    distance: float
    metadata: Metadata


class SearchResult(NamedTuple):
    """Hits by distance, then by write order."""

    hits: list[Hit]
    plan: Plan


class Result(NamedTuple):
    """The hits of one query of a batch."""

    hits: list[Hit]


class BatchResult(NamedTuple):
    results: list[Result]
    plan: Plan


class Imported(NamedTuple):
    """How many rows a file gave, why others were skipped, and what was done to them on the way."""

    imported: int
    skipped: list[str]
    notes: list[str]


class Checked(NamedTuple):
    """What a check found. Rows go by their ids, as far as those can still be read."""

    sound: bool
    """Whether the collection is whole now."""
    problems: list[str]
    mendable: list[str]
    """The damaged rows of which a segment has a sound copy."""
    lost: list[str]
    """The damaged rows without one."""


class Column(NamedTuple):
    """A column of a table, whether it gives the `vector`, the `id` or `metadata`, and its first values as text."""

    name: str
    role: str
    examples: list[str]


class Choice(NamedTuple):
    """How one option of an import is settled, and what else it could be. The value is None while it is open."""

    option: str
    value: str | None
    candidates: list[str]
    reason: str


class Inspection(NamedTuple):
    """How a file would be read, judging by its start. `problem` is why it would be refused, or None."""

    format: str | None
    bits: int | None
    fingerprint: str | None
    columns: list[Column]
    choices: list[Choice]
    rows: list[Record]
    skipped: list[str]
    notes: list[str]
    problem: str | None


class Health(NamedTuple):
    """The segments that a search visits, the deleted rows that they still hold, and how many await a merge."""

    segments: int
    deleted: int
    merge_backlog: int


class Pair(NamedTuple):
    """Two rows, by their ids."""

    left: str
    right: str
    distance: float


class Member(NamedTuple):
    """A row, the number of its cluster, and the id of that cluster's centre."""

    id: str
    cluster: int
    centre: str


class Pick(NamedTuple):
    """A row, and how far it was from the nearest earlier pick; None for the first picks."""

    id: str
    distance: float | None

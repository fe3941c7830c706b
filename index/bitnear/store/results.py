"""What a collection gives back. The field names are the keys of the HTTP replies."""

from typing import Any, NamedTuple

from bitnear.packing import BitOrder
from bitnear.search.results import Plan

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


class Health(NamedTuple):
    """The segments that a search visits, the deleted rows that they still hold, and how many await a merge."""

    segments: int
    deleted: int
    merge_backlog: int

"""What readers and writers of files hand to each other and to their callers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from bitnear.packing import BitOrder, Packed, reorder

Metadata = dict[str, Any]


class Header(NamedTuple):
    """What holds for every vector of a file or collection; None where that is still open."""

    bits: int | None = None
    bit_order: BitOrder | None = None
    fingerprint: str | None = None
    """An FPS `type`, or ours for molecules."""


class Batch(NamedTuple):
    """Consecutive rows of a file. `ids` or `metadata` is None if no row has any."""

    vectors: Packed
    ids: Sequence[str | None] | None = None
    metadata: Sequence[Metadata | None] | None = None
    lines: Sequence[int] = ()
    """Where each row stands, for errors: its line from 1, or its row from 0 in an array."""

    def as_text(self, bit_order: BitOrder) -> Iterator[tuple[str, str | None, Metadata | None]]:
        """The hex, id and metadata of each row."""
        count, width = self.vectors.shape
        digits = reorder(self.vectors, bit_order).tobytes().hex(" ", width).split()
        return zip(digits, self.ids or [None] * count, self.metadata or [None] * count, strict=True)


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file, where it does not say so itself."""

    format: str | None = None
    """By default, what the file's name or first bytes say."""
    id_column: str | None = None
    vector_column: str | None = None
    vector_form: str | None = None
    fingerprint: str | None = None
    """The fingerprint to compute from molecules, or the one that a file of vectors holds."""
    skip_invalid: bool = False
    """Leave out and report bad rows, instead of stopping at the first."""
    max_bytes: int | None = None
    """The most that the file may hold, after gunzip."""

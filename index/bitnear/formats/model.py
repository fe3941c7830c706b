"""What readers and writers of files hand to each other and to their callers.

The *stamp* is a header as one word, which an export carries where its format has no place for one.
"""

import reprlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast
from urllib.parse import parse_qsl, urlencode

from bitnear.errors import InvalidInput
from bitnear.formats.reals import TYPES, as_reals
from bitnear.options import BitOrder, Precision
from bitnear.packing import BIT_ORDERS, Packed, reorder
from bitnear.results import Metadata, ShownVector


class Header(NamedTuple):
    """What holds for every vector of a file or collection; None where that is still open."""

    bits: int | None = None
    bit_order: BitOrder | None = None
    fingerprint: str | None = None
    """An FPS `type`, or ours for molecules."""
    precision: Precision | None = None
    """Only embeddings have one. `bits` is then the number of their dimensions."""

    def shown(self, vectors: Packed) -> Sequence[ShownVector]:
        """As replies and text files give them."""
        if self.precision:
            return cast(list[ShownVector], as_reals(vectors, self.precision).tolist())
        return reorder(vectors, self.bit_order or "big").tobytes().hex(" ", vectors.shape[1]).split()


class Batch(NamedTuple):
    """Consecutive rows of a file. `ids` or `metadata` is None if no row has any."""

    vectors: Packed
    ids: Sequence[str | None] | None = None
    metadata: Sequence[Metadata | None] | None = None
    lines: Sequence[int] = ()
    """Where each row stands, for errors: its line from 1, or its row from 0 in an array."""
    numbers: Sequence[int] = ()
    """Each row's number among those of its file, from 0. Bad rows count too."""

    def as_text(self, header: Header) -> Iterator[tuple[ShownVector, str | None, Metadata | None]]:
        """The vector, id and metadata of each row."""
        blanks = [None] * len(self.vectors)
        return zip(header.shown(self.vectors), self.ids or blanks, self.metadata or blanks, strict=True)


STAMP = "bitnear"
"""The column, key or comment that holds it."""


def write_stamp(header: Header) -> str:
    return urlencode({key: value for key, value in header._asdict().items() if value is not None})


def read_stamp(stamp: object) -> Header:
    fields = dict(parse_qsl(stamp)) if isinstance(stamp, str) else {}
    bits, bit_order = fields.get("bits", ""), fields.get("bit_order", "big")
    precision = fields.get("precision")
    if not bits.isdecimal() or len(bits) > 9 or bit_order not in BIT_ORDERS or precision not in (None, *TYPES):
        raise InvalidInput(f"{STAMP} must look like bits=166&bit_order=little, not {reprlib.repr(stamp)}")
    return Header(int(bits), cast(BitOrder, bit_order), fields.get("fingerprint"), precision)


def needs_stamp(header: Header, first: Batch | None) -> bool:
    """Whether the packed bytes alone could be read back as anything else: another length, order or form."""
    if first is None or header != Header(8 * first.vectors.shape[1], "big"):
        return True
    return first.vectors[:8].tobytes().hex().isdecimal()


def check_stamp(stamp: object, first: object) -> bool:
    """Whether a row has a stamp, which must then be that of the first row."""
    if stamp and stamp != first:
        raise InvalidInput(f"the row is from another export than the first: its {STAMP} is {str(stamp)[:200]!r}")
    return bool(stamp)

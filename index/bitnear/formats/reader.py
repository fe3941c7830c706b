"""What reading any format involves: settling the header, batching rows, and naming or skipping bad ones."""

from bisect import bisect_right
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import TypeVar

from bitnear.arguments import one_of, whole_number
from bitnear.errors import InvalidInput
from bitnear.formats.fingerprints import DEFAULT_BITS, FINGERPRINTS, MACCS, MACCS_BITS, MORGAN, check_computable
from bitnear.formats.model import Batch, Header
from bitnear.formats.source import Source
from bitnear.formats.vectors import stack
from bitnear.options import BitOrder, ReadOptions
from bitnear.packing import BIT_ORDERS, MAX_BITS, byte_length
from bitnear.results import Metadata

BATCH_ROWS = 16_384
BATCH_BYTES = 1 << 22

Raw = TypeVar("Raw")
Row = tuple[bytes, str | None, Metadata | None]
"""A packed vector, its id and its metadata."""


class Reader:
    """An open file of vectors. Iterate it, once, for batches of bounded size."""

    header: Header
    """What the caller expected, completed from the file. Only the fingerprint can still be None."""
    bits: int
    order: BitOrder
    """The bit order of the packed bytes in the file."""

    def __init__(
        self,
        source: Source,
        format: str,
        options: ReadOptions,
        expected: Header,
        read: Callable[["Reader"], Iterator[Batch]],
    ) -> None:
        """`read` is the format's part: it settles the header at once, and gives the batches as they are asked for."""
        expected = expected._replace(
            bits=options.get("bits") if expected.bits is None else expected.bits,
            bit_order=expected.bit_order or options.get("bit_order"),
        )
        if expected.bits is not None:
            whole_number("bits", expected.bits, 1, MAX_BITS)
        if expected.bit_order is not None:
            one_of("bit_order", expected.bit_order, BIT_ORDERS)
        if fingerprint := options.get("fingerprint"):
            named = FINGERPRINTS[fingerprint]
            if expected.fingerprint not in (None, named):
                raise InvalidInput(f"fingerprint is {named!r}, but the vectors are of type {expected.fingerprint!r}")
            expected = expected._replace(fingerprint=named)
        self.source = source
        self.format = format
        self.options = options
        self.expected = expected
        self.unit = "row" if format == "npy" else "line"
        """What `Batch.lines` counts."""
        self.computed = False
        """Whether the vectors are computed from molecules."""
        self.skipped: list[str] = []
        """The place and fault of each row left out so far."""
        self.notes: list[str] = []
        """What the user should know about how the file is read."""
        self._given = 0
        self._gaps: list[int] = []  # for each skipped row, how many were given before it
        self._batches = read(self)

    def __iter__(self) -> Iterator[Batch]:
        for batch in self._batches:
            self._given += len(batch.vectors)
            yield batch

    def close(self) -> None:
        """End the format's workers, if it has any."""
        if isinstance(self._batches, Generator):
            self._batches.close()

    def row_number(self, row: int) -> int:
        """The number in the file, from 0, of one of the rows given so far. Skipped rows count too."""
        return row + bisect_right(self._gaps, row)

    def settle(self, stated: Header) -> None:
        """Join what the file states with what is expected, or refuse a file of another kind."""
        expected = self.expected
        self.check(stated, expected)
        bits = expected.bits if stated.bits is None else stated.bits
        if bits is None:
            raise InvalidInput("the file holds no vectors: to make an empty collection of it, give bits")
        self.bits = whole_number("the length of the file's vectors in bits", bits, 1, MAX_BITS)
        self.order = stated.bit_order or expected.bit_order or "big"
        self.header = Header(self.bits, expected.bit_order or self.order, expected.fingerprint or stated.fingerprint)
        if self.order != self.header.bit_order:
            self.notes.append(f"converted the file's bit order, {self.order}, to {self.header.bit_order}")

    def settle_molecules(self) -> None:
        """As `settle`, for a file whose vectors we compute."""
        fingerprint = self.expected.fingerprint or MORGAN
        bits = self.expected.bits or (MACCS_BITS if fingerprint == MACCS else DEFAULT_BITS)
        self.settle(Header(bits, None, check_computable(fingerprint, bits, "each row of the file")))
        self.computed = True

    @staticmethod
    def check(stated: Header, expected: Header) -> None:
        if None not in (stated.bits, expected.bits) and stated.bits != expected.bits:
            raise InvalidInput(f"the file's vectors have {stated.bits} bits, but {expected.bits} are expected")
        if None not in (stated.fingerprint, expected.fingerprint) and stated.fingerprint != expected.fingerprint:
            raise InvalidInput(
                f"the file's fingerprints are of type {stated.fingerprint!r}, but {expected.fingerprint!r} is "
                "expected: distances between two types mean nothing"
            )

    @property
    def batch_rows(self) -> int:
        return min(BATCH_ROWS, BATCH_BYTES // byte_length(self.bits))

    def batch(self, records: Iterable[tuple[int, Raw]], parse: Callable[[Raw], Row]) -> Iterator[Batch]:
        """Parse numbered records one at a time."""
        rows: list[Row] = []
        lines: list[int] = []
        source, most, start = self.source, self.batch_rows, self.source.consumed
        for line, record in records:
            try:
                rows.append(parse(record))
            except InvalidInput as error:
                fault = f"{self.unit} {line}: {error}"
                if not self.options.get("skip_invalid"):
                    raise InvalidInput(fault) from None
                self.skipped.append(fault)
                self._gaps.append(self._given + len(rows))
                continue
            lines.append(line)
            if len(rows) == most or source.consumed - start > BATCH_BYTES:
                yield self._as_batch(rows, lines)
                rows, lines, start = [], [], source.consumed
        if rows:
            yield self._as_batch(rows, lines)

    def _as_batch(self, rows: Sequence[Row], lines: Sequence[int]) -> Batch:
        vectors, ids, metadata = zip(*rows, strict=True)
        return Batch(
            stack(vectors, self.bits),
            list(ids) if ids.count(None) < len(ids) else None,
            list(metadata) if metadata.count(None) < len(metadata) else None,
            lines,
        )

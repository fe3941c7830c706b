"""What reading any format involves: settling the header, noting choices, and accounting for every bad row."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import NoReturn

from bitnear.arguments import whole_number
from bitnear.errors import InvalidInput
from bitnear.formats.arrays import UnstatedOrder
from bitnear.formats.fingerprint_types import (
    DEFAULT_BITS,
    DEFAULT_TYPE,
    Recipe,
    fingerprint_type,
    same_type,
    type_length,
)
from bitnear.formats.fingerprints import check_computable
from bitnear.formats.model import Batch, Header
from bitnear.formats.reals import decode_real, decode_reals, holds_reals, width_of
from bitnear.formats.vectors import stack
from bitnear.options import BitOrder, ReadOptions, RepeatedIds
from bitnear.packing import MAX_BITS, Packed
from bitnear.results import Choice, Column, Metadata

BATCH_ROWS = 16_384
BATCH_BYTES = 1 << 22

_SHOWN_FAULTS = 3
_COUNTED_FAULTS = 10_000  # a file that is refused anyway is not read past so many
_LONGEST_FAULT = 500

Row = tuple[bytes, str | None, Metadata | None]
"""A packed vector, its id and its metadata."""


class Reader:
    """An open file or table of vectors. Iterate it, once, for batches of bounded size, of which some may be empty.

    Bad rows are left out. Unless they are to be skipped, the iteration ends in a refusal that counts them.
    """

    header: Header
    """What the caller expected, completed from the file. The order is None where a fingerprint's was never stated."""
    bits: int
    order: BitOrder | None
    """The bit order of the packed bytes in the file."""

    def __init__(self, options: ReadOptions, expected: Header, *, preview: bool = False) -> None:
        """A `preview` judges by the first rows alone, and lists bad ones without refusing them."""
        named = options.get("fingerprint") and fingerprint_type(options.get("fingerprint"))
        if not same_type(named, expected.fingerprint):
            raise InvalidInput(f"`fingerprint` is {named!r}, but the vectors are of type {expected.fingerprint!r}")
        self.expected = Header(
            type_length(named, expected.bits or options.get("bits") or options.get("dimensions")),
            expected.bit_order or options.get("bit_order"),
            expected.fingerprint or named,
            expected.precision or options.get("precision") or ("float32" if options.get("dimensions") else None),
        )
        self.options, self.preview = options, preview
        self.format = ""
        self.unit = "line"
        """What `Batch.lines` counts."""
        self.computed = False
        """Whether the vectors are computed from molecules."""
        self.repeated_ids: RepeatedIds = options.get("repeated_ids") or "number"
        self.columns: list[Column] = []
        self.choices: list[Choice] = []
        self.notes: list[str] = []
        """What the user should know about how the file is read."""
        self.skipped: list[str] = []
        """The place and fault of each row left out so far, up to `max_skipped`."""
        self.advice: dict[int, str] = {}
        """What to add to the fault of a line, should it have one."""
        self.bad_rows = 0
        self._rows = 0  # good and bad
        self._batches: Iterator[Batch] = iter(())

    def begin(self, batches: Iterator[Batch]) -> None:
        """Take the batches of a format's reader, which has settled the header."""
        self._batches = batches

    def __iter__(self) -> Iterator[Batch]:
        yield from self._batches
        if self.bad_rows and not self.preview and not (self.options.get("skip_invalid") and self._rows > self.bad_rows):
            self._refuse_rows()
        if self.bad_rows > len(self.skipped):
            self.notes.append(
                f"{self.bad_rows:,} rows were skipped, of which the first {len(self.skipped):,} are listed"
            )

    def close(self) -> None:
        """End the format's workers, if it has any."""
        if isinstance(self._batches, Generator):
            self._batches.close()

    def chose(
        self, option: str, value: str, reason: str, candidates: Sequence[str] = (), *, note: bool = False
    ) -> None:
        """Record a choice, which its option would override."""
        self.choices.append(Choice(option, value, list(candidates), reason))
        if note and self.options.get(option) is None:
            self.notes.append(reason)

    def ask(self, option: str, question: str, candidates: Sequence[str] = ()) -> None:
        """Record a choice that only the user can make. `refuse_open_choices` asks them all at once."""
        self.choices.append(Choice(option, None, list(candidates), question))

    def refuse_open_choices(self) -> None:
        if questions := [choice.reason for choice in self.choices if choice.value is None]:
            raise InvalidInput("; and ".join(questions))

    def order_of(self, stated: Header) -> BitOrder | None:
        """The order in which to read the packed bytes of a file that states so much."""
        order = stated.bit_order or self.options.get("bit_order") or self.expected.bit_order
        return order or (None if self.expected.fingerprint else "big")

    def takes_reals(self, stated: Header, sample: Iterable[object]) -> bool:
        """Whether the vectors are embeddings: as the file or the caller says, or else as half of the first show."""
        if stated.precision or self.expected.precision:
            self.check(stated, self.expected)
            return True
        if stated.bits or self.expected.bits or self.expected.fingerprint or self.options.get("vector_form"):
            return False
        verdicts = [holds_reals(vector) for vector in sample if vector is not None]
        return 2 * sum(verdicts) >= len(verdicts) > 0

    def settle_reals(self, stated: Header, shown: int | None) -> None:
        """As `settle`, for embeddings whose first rows show this length."""
        self.settle(Header(stated.bits or shown, None, None, stated.precision or "float32"))
        self.chose("dimensions", str(self.bits), f"each vector is an embedding of {self.bits:,} real numbers")

    def real_row(self, vector: object) -> bytes:
        if vector is None:
            raise InvalidInput("the vector is missing")
        return decode_real(vector, self.bits, self.header.precision or "float32", "the vector").tobytes()

    def real_rows(self, vectors: object) -> Packed:
        return decode_reals(vectors, self.bits, self.header.precision or "float32", "")

    def stack(self, rows: Iterable[bytes]) -> Packed:
        return stack(rows, 8 * width_of(self.bits, self.header.precision))

    def settle(self, stated: Header) -> None:
        """Join what the file states with what is expected, or refuse a file of another kind."""
        expected = self.expected
        self.check(stated, expected)
        bits = expected.bits if stated.bits is None else stated.bits
        if bits is None and all(choice.value is not None for choice in self.choices):
            self.ask("bits", "the file holds no vectors: to make an empty collection of it, give `bits`")
        self.refuse_open_choices()
        self.bits = whole_number("the length of the file's vectors in bits", bits, 1, MAX_BITS)
        if precision := expected.precision or stated.precision:
            self.order, self.header = None, Header(self.bits, None, None, precision)
            return
        self.order, fingerprint = self.order_of(stated), expected.fingerprint or stated.fingerprint
        # High bit first is only our default, so a file that has it says nothing of the queries to come.
        order = expected.bit_order or (None if fingerprint and self.order != "little" else self.order)
        self.header = Header(self.bits, order, fingerprint)
        if order and self.order != order:
            self.notes.append(f"converted the file's bit order, {self.order}, to {order}")

    def settle_molecules(self) -> Recipe:
        """As `settle`, for a file whose vectors we compute."""
        fingerprint = self.expected.fingerprint or DEFAULT_TYPE
        bits = type_length(fingerprint, self.expected.bits) or DEFAULT_BITS
        self.chose("fingerprint", fingerprint, f"each molecule gets {bits:,} bits of type {fingerprint!r}")
        self.settle(Header(bits, None, fingerprint))
        self.computed = True
        return check_computable(fingerprint, bits, "each row of the file")

    @staticmethod
    def check(stated: Header, expected: Header) -> None:
        if stated.bits and (expected.bits or expected.precision) and bool(stated.precision) != bool(expected.precision):
            found, wanted = ("embeddings", "bits") if stated.precision else ("bits", "embeddings")
            raise InvalidInput(f"the file holds {found}, but {wanted} are expected")
        if None not in (stated.bits, expected.bits) and stated.bits != expected.bits:
            unit = "dimensions" if stated.precision else "bits"
            raise InvalidInput(f"the file's vectors have {stated.bits} {unit}, but {expected.bits} are expected")
        if not same_type(stated.fingerprint, expected.fingerprint):
            raise InvalidInput(
                f"the file's fingerprints are of type {stated.fingerprint!r}, but {expected.fingerprint!r} is "
                "expected: distances between two types mean nothing"
            )

    @property
    def batch_rows(self) -> int:
        return min(BATCH_ROWS, BATCH_BYTES // width_of(self.bits, self.header.precision))

    def whole(self, batch: Batch) -> Batch:
        """A batch of the next rows, none of them bad, with their numbers."""
        start, self._rows = self._rows, self._rows + len(batch.vectors)
        return batch._replace(numbers=range(start, self._rows))

    def one_by_one[Raw](self, records: Iterable[tuple[int, Raw]], parse: Callable[[Raw], Row]) -> Batch:
        """A batch of those of the next records, each after its line, that are sound."""
        good = []
        for line, record in records:
            self._rows += 1
            try:
                good.append((*parse(record), line, self._rows - 1))
            except UnstatedOrder:
                raise
            except InvalidInput as error:
                self.reject(line, error)
        if not good:
            return Batch(self.stack([]))
        vectors, ids, metadata, lines, numbers = zip(*good, strict=True)
        return Batch(self.stack(vectors), unless_blank(ids), unless_blank(metadata), lines, numbers)

    def reject(self, line: int, error: InvalidInput) -> None:
        """Count a row as bad."""
        self.bad_rows += 1
        if len(self.skipped) < (self.options.get("max_skipped") or self.bad_rows):
            self.skipped.append(f"{self.unit} {line}: {error!s:.{_LONGEST_FAULT}}{self.advice.get(line, '')}")
        if self.bad_rows == _COUNTED_FAULTS and not (self.options.get("skip_invalid") or self.preview):
            self._refuse_rows(at_least=True)

    def _refuse_rows(self, *, at_least: bool = False) -> NoReturn:
        count, shown = self.bad_rows, "; ".join(self.skipped[:_SHOWN_FAULTS])
        more = "; ..." if count > _SHOWN_FAULTS else ""
        if self.options.get("skip_invalid"):
            raise InvalidInput(f"every row is bad ({count:,}), so `skip_invalid` leaves nothing: {shown}{more}")
        if count == 1:
            raise InvalidInput(f"{shown}. That is 1 bad row of {self._rows:,}: mend it, or give `skip_invalid`")
        amount = f"at least {count:,} bad rows" if at_least else f"{count:,} bad rows of {self._rows:,}"
        raise InvalidInput(f"{shown}{more}. That is {amount}: mend them, or give `skip_invalid`")


def unless_blank[Raw](values: Sequence[Raw | None]) -> Sequence[Raw | None] | None:
    return None if all(value is None for value in values) else values

"""What a collection stores beside its rows: its settings, how far its history has come, and what its rows add up to."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32

from bitnear.arguments import one_of, whole_number
from bitnear.errors import Conflict, InvalidInput
from bitnear.formats.fingerprint_types import same_type
from bitnear.formats.model import Header
from bitnear.formats.reals import TYPES, width_of
from bitnear.measures.measure import Measure
from bitnear.options import BitOrder, Precision, given
from bitnear.packing import BIT_ORDERS, MAX_BITS

_DIGITS = 24  # of a float in JSON, with its comma


class Settings(NamedTuple):
    bits: int
    measure: str = "jaccard"
    beta: float = 1.0
    given_order: BitOrder | None = None
    """None until a user or a file has chosen one."""
    fingerprint: str | None = None
    precision: Precision | None = None
    """Only embeddings have one. `bits` is then also the number of their dimensions."""

    @property
    def bit_order(self) -> BitOrder:
        return self.given_order or "big"

    @property
    def input_order(self) -> BitOrder | None:
        """The order of the packed bytes that users give. A fingerprint's comes in both, so it has no default."""
        return self.given_order or (None if self.fingerprint else "big")

    @property
    def header(self) -> Header:
        return Header(self.bits, self.bit_order, self.fingerprint, self.precision)

    @property
    def width(self) -> int:
        """The bytes of a stored vector."""
        return width_of(self.bits, self.precision)

    @property
    def shown_width(self) -> int:
        """The most bytes of a vector in a reply."""
        return _DIGITS * self.bits if self.precision else 2 * self.width

    @staticmethod
    def of_embeddings(dimensions: int, precision: Precision | None) -> Settings:
        return Settings(dimensions, "cosine", precision=precision or "float32")

    def changed(self, **changes: Any) -> Settings:
        """These settings with every change that is not None, checked and in their usual spelling."""
        new = self._replace(**given(changes))
        if new.given_order is not None:
            one_of("bit_order", new.given_order, BIT_ORDERS)
        measure = Measure.of({"measure": new.measure, "beta": changes.get("beta")}, beta=new.beta)
        bits = whole_number("dimensions" if new.precision else "bits", new.bits, 1, MAX_BITS)
        if new.precision is not None:
            one_of("precision", new.precision, TYPES)
            if measure.name != "cosine" or measure.beta != 1 or new.given_order or new.fingerprint:
                raise InvalidInput(
                    "embeddings are compared by cosine, and take no other measure, beta, bit_order or fingerprint"
                )
        return new._replace(bits=bits, measure=measure.name, beta=float(measure.beta))

    def check_agrees(self, wanted: Settings, collection: str) -> None:
        """Refuse a request that takes the collection for something else than it is."""
        if bool(self.precision) != bool(wanted.precision):
            held, other = ("embeddings", "bits") if self.precision else ("bits", "embeddings")
            raise Conflict(f"collection {collection!r} exists with {held}, not {other}")
        for name in ("bits", "precision", "measure", "beta", "bit_order"):
            if (stored := getattr(self, name)) != (asked := getattr(wanted, name)):
                name = "dimensions" if name == "bits" and self.precision else name
                raise Conflict(f"collection {collection!r} exists with {name} {stored}, not {asked}")
        if wanted.fingerprint and not (self.fingerprint and same_type(self.fingerprint, wanted.fingerprint)):
            raise Conflict(
                f"collection {collection!r} exists with fingerprint {self.fingerprint!r}, not {wanted.fingerprint!r}"
            )


class Tally(NamedTuple):
    """The number of some rows and the sum of their checksums, which shows a row that is lost, stale or one too many."""

    rows: int = 0
    checksums: int = 0

    @staticmethod
    def of(checksums: NDArray[np.uint32]) -> Tally:
        return Tally(len(checksums), int(checksums.sum(dtype=np.uint64)))

    @staticmethod
    def total(tallies: Iterable[Tally]) -> Tally:
        return Tally(*map(sum, zip(*tallies, strict=True)))

    def plus(self, other: Tally) -> Tally:
        return Tally(self.rows + other.rows, self.checksums + other.checksums)

    def less(self, other: Tally) -> Tally:
        return Tally(self.rows - other.rows, self.checksums - other.checksums)


class Clock(NamedTuple):
    next_key: int = 0
    """No committed key is ever used again."""
    revision: int = 0
    """Counts the commits."""


class SegmentFile(NamedTuple):
    name: str
    checksum: int


class State(NamedTuple):
    settings: Settings
    clock: Clock = Clock()
    tally: Tally = Tally()
    files: tuple[SegmentFile, ...] = ()
    """The derived files that may be believed."""

    def encode(self) -> tuple[str, int]:
        """As JSON, with the checksum of that."""
        fields = self.settings._asdict() | self.clock._asdict() | self.tally._asdict()
        text = orjson.dumps(fields | {"files": dict(self.files)})
        return text.decode(), crc32(text)

    @staticmethod
    def decode(text: bytes) -> State:
        fields = orjson.loads(text)
        clock = Clock(fields.pop("next_key"), fields.pop("revision"))
        tally = Tally(fields.pop("rows"), fields.pop("checksums"))
        files = tuple(map(SegmentFile._make, fields.pop("files").items()))
        return State(Settings(**fields), clock, tally, files)

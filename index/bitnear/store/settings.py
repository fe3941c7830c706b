"""What a collection knows about its vectors, and how it measures them by default."""

from typing import Any, NamedTuple

from bitnear.arguments import one_of, whole_number
from bitnear.errors import Conflict
from bitnear.formats import Header
from bitnear.measures.measure import Measure
from bitnear.packing import BIT_ORDERS, MAX_BITS, BitOrder


class Settings(NamedTuple):
    bits: int
    measure: str = "jaccard"
    beta: float = 1.0
    given_order: BitOrder | None = None
    """None until a user or a file has chosen one."""
    fingerprint: str | None = None

    @property
    def bit_order(self) -> BitOrder:
        return self.given_order or "big"

    @property
    def header(self) -> Header:
        return Header(self.bits, self.bit_order, self.fingerprint)

    def changed(self, **changes: Any) -> "Settings":
        """These settings with every change that is not None, checked and in their usual spelling."""
        new = self._replace(**{name: value for name, value in changes.items() if value is not None})
        if new.given_order is not None:
            one_of("bit_order", new.given_order, BIT_ORDERS)
        measure = Measure.parse(new.measure, new.beta)
        bits = whole_number("bits", new.bits, 1, MAX_BITS)
        return new._replace(bits=bits, measure=measure.name, beta=float(measure.beta))

    def check_agrees(self, wanted: "Settings", collection: str) -> None:
        """Refuse a request that takes the collection for something else than it is."""
        for name in ("bits", "measure", "beta", "bit_order"):
            if (stored := getattr(self, name)) != (asked := getattr(wanted, name)):
                raise Conflict(f"collection {collection!r} exists with {name} {stored}, not {asked}")

"""How much one call may ask of a database."""

from dataclasses import dataclass, fields

from bitnear.arguments import whole_number
from bitnear.errors import LimitExceeded


@dataclass(frozen=True)
class Limits:
    """Past one of these, a call raises `LimitExceeded` and changes nothing."""

    max_k: int = 1_000_000
    """Neighbours of one query, or rows of one page."""
    max_hits: int = 5_000_000
    """Hits of one call, over all its queries."""
    max_pairs: int = 100_000_000
    """Pairs of one job."""
    max_batch: int = 10_000_000
    """Vectors or ids of one write, delete or batch search. An import has no such limit."""
    max_decoded_bytes: int = 256 * 2**20
    """The packed vectors that one call's list or sparse matrix stands for. A dense array has no such limit."""
    max_filter_depth: int = 32
    """Levels of `$and`, `$or` and `$not`."""
    max_filter_size: int = 100_000
    """Operators and values of one filter."""
    max_metadata_bytes: int = 1_048_576
    """One row's metadata, as JSON."""

    def __post_init__(self) -> None:
        for field in fields(self):
            whole_number(field.name, getattr(self, field.name), 1)

    def check(self, limit: str, amount: int, what: str) -> None:
        """Refuse an amount above the named limit."""
        if amount > (most := getattr(self, limit)):
            raise LimitExceeded(f"{what} is {amount:,}, but {limit} is {most:,}")

"""A sweep's copy of a panel, whose columns are side by side as in a matrix product's; and the wait for the next."""

from bitnear.kernel.counting import BLOCK
from bitnear.kernel.jit import routine, step
from bitnear.kernel.lanes import (
    LANE_BYTES,
    PANEL_BYTES,
    PANEL_LANES,
    PANEL_WORDS,
    load,
    prefetch,
    prefetch_further,
    store,
)
from bitnear.kernel.pointers import Pointer, address_of, record_at
from bitnear.kernel.visits import TALLY, Visit

_FIRST_CACHE = 80 << 10  # bytes of a copy, up to which most of what a query reads of it is in the first-level cache
_AHEAD = 2 * BLOCK  # columns


@routine
def copy_panel(stored: Pointer, stride: int, columns: int, copy: Pointer) -> None:
    for column in range(columns):
        prefetch(address_of(stored + (column + _AHEAD) * stride))
        store(copy + column * PANEL_WORDS, load(stored + column * stride))


@step
def lead_in_copy(visit: Visit) -> int:
    """The `lead` of a long route through the copy."""
    return _AHEAD if visit.tiling.columns * PANEL_BYTES > _FIRST_CACHE else 0


@step
def expect_panel(visit: Visit, stored: Pointer, columns: int, turns: int) -> None:
    """Have so many of its columns fetched in so many calls of `fetch_some`, to be there when it is copied."""
    tally = record_at(visit.scratch.tally, TALLY)
    tally.next_column, tally.unfetched, tally.share = address_of(stored), columns, columns // turns + 1


@step
def fetch_some(visit: Visit) -> None:
    tally = record_at(visit.scratch.tally, TALLY)
    if tally.unfetched:
        column, count = tally.next_column, min(tally.share, tally.unfetched)
        for _ in range(count):
            for lane in range(PANEL_LANES):
                prefetch_further(column + lane * LANE_BYTES)
            column += 8 * visit.tile.stride
        tally.next_column, tally.unfetched = column, tally.unfetched - count

"""Many queries, the *visitors*, against one tile: a panel at a time, so that it comes from memory once for them all.

If the tile has a summary, each panel of that goes before the panels of rows that it stands for. Those that it leaves to
a few visitors are not worth sweeping, and are streamed at the end.
"""

from bitnear.kernel.jit import routine, step
from bitnear.kernel.lanes import PANEL_BYTES, bit_length, lowest_bit
from bitnear.kernel.pointers import address_of, record_at
from bitnear.kernel.query import QUERY
from bitnear.kernel.routes import plan_route
from bitnear.kernel.screening import group_of, summary_of
from bitnear.kernel.squads import SQUAD, plan_stages
from bitnear.kernel.streaming import stream
from bitnear.kernel.teams import Takers, sweep_panel
from bitnear.kernel.tiles import Tiling
from bitnear.kernel.visits import Scratch, Visit, panel_near, with_panels

_SWEPT_READS = 1.5  # of the average column; more than one query ever has


@step
def worth_sweeping(tiling: Tiling, reads: int) -> bool:
    """Whether queries that read so many columns between them pay for a copy of all."""
    return reads >= _SWEPT_READS * tiling.columns


@routine
def sweep(visit: Visit, visitors: int, in_squads: bool) -> None:
    """Offer the visitors their hits in the visit's panels, until those pass the allowance."""
    scratch, length, ones = visit.scratch, 0, 0
    for i in range(visitors):
        query = record_at(scratch.visitors[i], QUERY)
        route, ones, scratch.wanted[i] = scratch.routes + length, ones + query.ones, visit.panels
        if not in_squads:
            plan_route(query, visit.tiling, visit.tile, PANEL_BYTES, route, scratch.starts)
            length += query.length
        elif i % SQUAD == 0:
            length += plan_stages(
                scratch.visitors + i, min(SQUAD, visitors - i), visit.tiling.columns, address_of(route)
            )
    everyone, unswept = Takers(scratch.visitors, visitors, length // visitors, in_squads), 0

    # The round of the tile begins at the visitors' own popcounts, where near rows are likeliest.
    summary = summary_of(visit, visit.panels)
    group, first, end = panel_near(summary, ones // visitors), lowest_bit(summary.panels), bit_length(summary.panels)
    for _ in range(first, end):
        if visit.tiling.summarised:
            sweep_panel(summary, group, everyone, True)
        unswept |= _sweep_rows(visit, visit.panels & group_of(group), everyone)
        group = group + 1 if group + 1 < end else first

    for i in range(visitors if unswept else 0):
        if scratch.wanted[i] & unswept:
            stream(with_panels(visit, scratch.wanted[i] & unswept), record_at(scratch.visitors[i], QUERY), True)


@step
def _sweep_rows(visit: Visit, panels: int, everyone: Takers) -> int:
    """Sweep those of some panels that enough visitors want, and return the others."""
    unswept = 0
    while panels:
        number, panels = lowest_bit(panels), panels & panels - 1
        takers = _takers_of(visit.scratch, everyone, number)
        if takers.size == everyone.size or worth_sweeping(visit.tiling, takers.size * takers.length // 2):
            sweep_panel(visit, number, takers, panels != 0 or not visit.tiling.summarised)
        else:
            unswept |= 1 << number
    return unswept


@step
def _takers_of(scratch: Scratch, everyone: Takers, number: int) -> Takers:
    count = 0
    for i in range(everyone.size):
        scratch.takers[count] = everyone.queries[i]
        count += scratch.wanted[i] >> number & 1
    return Takers(scratch.takers, count, everyone.length, everyone.in_squads)

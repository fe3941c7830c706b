"""Many queries, the *visitors*, against one tile: a panel at a time, so that it comes from memory once for them all.

A coarse summary goes first. Then each panel of the other summary goes before the panels of rows that it stands for.
Panels that are left to a few visitors are not worth sweeping, and are streamed at the end.
"""

from bitnear.kernel.jit import routine, step
from bitnear.kernel.lanes import PANEL_BYTES, bit_length, lowest_bit
from bitnear.kernel.pointers import address_of, record_at
from bitnear.kernel.query import QUERY
from bitnear.kernel.routes import plan_route
from bitnear.kernel.screening import group_of, is_tight, summary_of
from bitnear.kernel.squads import SQUAD, plan_stages
from bitnear.kernel.streaming import stream
from bitnear.kernel.teams import Takers, sweep_panel
from bitnear.kernel.tiles import COARSE_FOLD, FOLD, Tiling
from bitnear.kernel.visits import Scratch, Visit, panel_near, wanted_by, with_panels

_SWEPT_READS = 1.5  # of the average column; more than one query ever has
_SWEPT_READS_IN_BANDS = 2.5  # where each column lies in a page of its own, which makes a copy dearer


@step
def worth_sweeping(tiling: Tiling, reads: int) -> bool:
    """Whether queries that read so many columns between them pay for a copy of all."""
    return reads >= (_SWEPT_READS_IN_BANDS if tiling.summaries else _SWEPT_READS) * tiling.columns


@routine
def sweep(visit: Visit, visitors: int, in_squads: bool) -> None:
    """Offer the visitors their hits in the visit's panels, until those pass the allowance."""
    scratch, (everyone, height) = visit.scratch, _plan_routes(visit, visitors, in_squads)
    thinned = visit.tiling.summaries > 1 and _sweep_coarse(visit, everyone)

    # The round of the tile begins at the visitors' own heights, where near rows are likeliest.
    summary, unswept, unscreened = summary_of(visit, visit.panels, FOLD), 0, 0
    group, first, end = panel_near(summary, height), lowest_bit(summary.panels), bit_length(summary.panels)
    for _ in range(first, end):
        panels = visit.panels & group_of(group, FOLD)
        takers = _takers_of(scratch, everyone, panels) if thinned else everyone
        if takers.size < visitors and not _are_many(visit, takers):
            unswept, unscreened = unswept | panels, unscreened | panels
        else:
            if visit.tiling.summaries:
                sweep_panel(summary, group, takers, True)
            unswept |= _sweep_rows(visit, panels, takers)
        group = group + 1 if group + 1 < end else first

    for i in range(visitors if unswept else 0):
        panels = wanted_by(scratch, scratch.visitors[i])[0] & unswept
        if panels:
            stream(with_panels(visit, panels), record_at(scratch.visitors[i], QUERY), not panels & unscreened)


@step
def _plan_routes(visit: Visit, visitors: int, in_squads: bool) -> tuple[Takers, int]:
    """Returns the visitors, who all want all the panels; and their mean height."""
    scratch, length, heights = visit.scratch, 0, 0
    for i in range(visitors):
        query, route = record_at(scratch.visitors[i], QUERY), scratch.routes + length
        wanted_by(scratch, scratch.visitors[i])[0], heights = visit.panels, heights + query.height
        if not in_squads:
            plan_route(query, visit.tiling, visit.tile, PANEL_BYTES, route, scratch.starts)
            length += query.length
        elif i % SQUAD == 0:
            squad, size = scratch.visitors + i, min(SQUAD, visitors - i)
            length += plan_stages(squad, size, visit.tile.origin, visit.tiling.columns, address_of(route))
    return Takers(scratch.visitors, visitors, length // visitors, in_squads), heights // visitors


@step
def _sweep_coarse(visit: Visit, everyone: Takers) -> bool:
    """Sweep the coarse summary for those whose budgets are tight, and tell whether they were enough for that."""
    chosen, count = everyone.queries + everyone.size, 0
    for i in range(everyone.size):
        chosen[count] = everyone.queries[i]
        count += is_tight(record_at(chosen[count], QUERY))
    takers, coarse = Takers(chosen, count, everyone.length, False), summary_of(visit, visit.panels, COARSE_FOLD)
    if not _are_many(visit, takers):
        return False
    for number in range(lowest_bit(coarse.panels), bit_length(coarse.panels)):
        sweep_panel(coarse, number, takers, coarse.panels >> number > 1)
    return True


@step
def _sweep_rows(visit: Visit, panels: int, candidates: Takers) -> int:
    """Sweep those of some panels that enough of the candidates want, and return the others."""
    unswept = 0
    while panels:
        number, panels = lowest_bit(panels), panels & panels - 1
        takers = _takers_of(visit.scratch, candidates, 1 << number) if visit.tiling.summaries else candidates
        if takers.size == candidates.size or _are_many(visit, takers):
            sweep_panel(visit, number, takers, panels != 0 or not visit.tiling.summaries)
        else:
            unswept |= 1 << number
    return unswept


@step
def _are_many(visit: Visit, takers: Takers) -> bool:
    return worth_sweeping(visit.tiling, takers.size * takers.length // 2)


@step
def _takers_of(scratch: Scratch, candidates: Takers, panels: int) -> Takers:
    """Those that want any of these panels, listed behind the candidates."""
    chosen, count = candidates.queries + candidates.size, 0
    for i in range(candidates.size):
        chosen[count] = candidates.queries[i]
        count += wanted_by(scratch, chosen[count])[0] & panels != 0
    return Takers(chosen, count, candidates.length, candidates.in_squads)

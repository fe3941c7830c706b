"""Four queries against one panel for the price of about two, if they would read most of their columns anyway.

Each column is wanted by some members of a *squad*, and the columns of the same members make a *stage*. One running
count of the rows' set bits goes through all stages, and so reads a column once, however many want it. The stages follow
a Gray code: between two of them, one member joins or leaves. A member's own count is what the running count gained
meanwhile.

All these counts are signed, and wrap around. No row goes out before the end.
"""

import numpy as np

from bitnear.kernel.copying import fetch_some, lead_in_copy
from bitnear.kernel.counting import BLOCK, COUNTER_WORDS, NEVER, Route, add, count_misses, plane_of
from bitnear.kernel.jit import routine, step
from bitnear.kernel.lanes import PANEL_BYTES, any_row, bit_length, bit_plane, load, lowest_bit, popcount, store
from bitnear.kernel.pointers import Pointer, address_of, pointer_at, record_at
from bitnear.kernel.query import CLEAR, QUERY, first_bits, shorter_side, side_word
from bitnear.kernel.visits import Visit
from bitnear.packing import ceil_div

SQUAD = 4  # queries
STAGES = 1 << SQUAD  # with stage 0, which nobody wants

_LEAST_COLUMNS = 640
_STAGE_COST = 22  # in columns
_UNDERSTATED = 1.25  # the columns that a query reads alone, over the guess of `routes.choose_side`

Stages = tuple[int, int, int, int]
"""The stages of 64 columns: a word for each bit of their numbers."""


@step
def worth_squads(columns: int, visitors: int, reads: int) -> bool:
    """Whether visitors that would read so many columns between them are faster in squads."""
    cost = ceil_div(visitors, SQUAD) * (columns - columns // STAGES + STAGES * _STAGE_COST)
    return columns >= _LEAST_COLUMNS and cost < _UNDERSTATED * reads


@routine
def plan_stages(members: Pointer, size: int, origin: Pointer, columns: int, address: int) -> int:
    """Write a squad's route at an address, and return its length. The end of each stage comes before the offsets."""
    offsets = ends = pointer_at(address, np.int32)
    for member in range(size):
        query = record_at(members[member], QUERY)
        query.route, query.side = address, shorter_side(query)
    for stage in range(STAGES):
        ends[stage] = 0
    for word in range(ceil_div(columns, 64)):
        stages = _stages_of(members, size, origin, word)
        for stage in range(1, STAGES):
            ends[stage] += popcount(_in_stage(stages, stage))

    length = STAGES
    for stage in range(1, STAGES):  # empty columns fill up its first block, and its own will follow
        for i in range(BLOCK):
            offsets[length + i] = columns * PANEL_BYTES
        first = length + (-ends[stage] & BLOCK - 1)
        length, ends[stage] = first + ends[stage], first
    ends[0] = length  # where the unwanted columns do no harm
    for word in range(ceil_div(columns, 64)):
        a, b, c, d = _stages_of(members, size, origin, word)
        for bit in range(min(columns - 64 * word, 64)):
            stage = (a >> bit & 1) + 2 * (b >> bit & 1) + 4 * (c >> bit & 1) + 8 * (d >> bit & 1)
            place = ends[stage]
            offsets[place], ends[stage] = (64 * word + bit) * PANEL_BYTES, place + 1
    ends[0] = STAGES
    return length


@step
def _stages_of(members: Pointer, size: int, origin: Pointer, word: int) -> Stages:
    """The members that want a column are the Gray code of its stage."""
    d = _wanted_by(members, size, origin, 3, word)
    c = d ^ _wanted_by(members, size, origin, 2, word)
    b = c ^ _wanted_by(members, size, origin, 1, word)
    return b ^ _wanted_by(members, size, origin, 0, word), b, c, d


@step
def _wanted_by(members: Pointer, size: int, origin: Pointer, member: int, word: int) -> int:
    if member >= size:
        return 0
    query = record_at(members[member], QUERY)
    return side_word(query, origin, query.side, word)


@step
def _in_stage(stages: Stages, stage: int) -> int:
    a, b, c, d = stages
    return ~(a ^ -(stage & 1) | b ^ -(stage >> 1 & 1) | c ^ -(stage >> 2 & 1) | d ^ -(stage >> 3))


@routine
def count_squad(visit: Visit, members: Pointer, size: int, counters: Pointer) -> int:
    """Leave each member's counters as `count_misses` would. Returns a bit for each member that has rows left.

    On the set side a counter gains the matches, having lost all the columns beforehand. On the clear side its
    complement gains the misses.
    """
    scratch, depth = visit.scratch, bit_length(visit.tiling.columns)
    for member in range(size):
        query = record_at(members[member], QUERY)
        start = ~query.budget if query.side == CLEAR else query.budget - query.height
        _set_all(counters + member * COUNTER_WORDS, depth, start)
    _set_all(scratch.running, depth, -1)

    copy, lead = address_of(scratch.copy), lead_in_copy(visit)
    route = Route(record_at(members[0], QUERY).route, 0, NEVER, copy if lead else 0, lead)
    ends = pointer_at(route.offsets, np.int32)
    for stage in range(1, STAGES + 1):
        member = min(lowest_bit(stage), SQUAD - 1)
        if member < size:
            _reflect(counters + member * COUNTER_WORDS, scratch.running, depth)
        fetch_some(visit)
        if stage < STAGES and ends[stage - 1] < ends[stage]:
            count_misses(copy, route, ends[stage - 1], ends[stage], bit_plane(0, 0), first_bits(depth), scratch.running)

    finishers = 0
    for member in range(size):
        clear = record_at(members[member], QUERY).side == CLEAR
        finishers |= _finish(counters + member * COUNTER_WORDS, depth, clear, scratch.allowed) << member
    return finishers


@step
def _set_all(counters: Pointer, depth: int, value: int) -> None:
    for plane in range(depth):
        store(plane_of(counters, plane), bit_plane(value, plane))


@step
def _reflect(counters: Pointer, running: Pointer, depth: int) -> None:
    """Each counter becomes the running count less itself: once as its member joins, and once as it leaves.

    `count_misses` counts down, so `running` holds the count's complement.
    """
    carry = bit_plane(0, 0)
    for plane in range(depth):
        carry, sums = add(carry, load(plane_of(counters, plane)), load(plane_of(running, plane)))
        store(plane_of(counters, plane), ~sums)


@step
def _finish(counters: Pointer, depth: int, complemented: bool, allowed: Pointer) -> bool:
    """Keep the allowed rows whose counters are not negative, and tell whether there are any."""
    flip = bit_plane(complemented, 0)
    store(counters, load(allowed) & ~(load(plane_of(counters, depth - 1)) ^ flip))
    if not any_row(load(counters)):
        return False
    for plane in range(depth):
        store(plane_of(counters, plane), load(plane_of(counters, plane)) ^ flip)
    return True

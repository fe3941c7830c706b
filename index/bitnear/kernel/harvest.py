"""From the counters of a panel to a query's hits."""

from typing import NamedTuple

from bitnear.kernel.budget import ROUNDING, budget_in_span, distance_by_misses, draw_line, is_hamming
from bitnear.kernel.counting import HELD_PLANES, plane_of
from bitnear.kernel.hits import offer, settle
from bitnear.kernel.jit import routine, step
from bitnear.kernel.lanes import (
    Plane,
    bit_length,
    bit_plane,
    count_rows,
    load,
    lowest_bit,
    occupied_words,
    prefetch,
    store,
)
from bitnear.kernel.pointers import Pointer, address_of
from bitnear.kernel.query import BOTH, CLEAR, Query
from bitnear.kernel.tiles import Span, height_and_ones


class Panel(NamedTuple):
    """What is known of a panel's rows beside their columns."""

    heights: Pointer
    keys: Pointer
    span: Span
    by_key: bool  # whether keys ascend among the rows of one height


@routine
def harvest(query: Query, panel: Panel, counters: Pointer) -> int:
    """Offer the query the rows that have stayed within its budget, and return how much its answer has grown.

    If they are far more than it wants, those with the fewest misses go first, and the radius that they leave puts most
    of the others out.
    """
    rows, depth, before = load(counters), bit_length(query.budget), min(query.found, query.k)
    if query.counting:
        certain = rows & having(counters, depth, query.budget - _certain_misses(query, panel))
        query.found += count_rows(certain)
        _offer_rows(query, panel, counters, rows & ~certain)
        return 0
    rows = still_within(query, panel, counters, rows)
    if count_rows(rows) > 2 * query.k:
        best = _best(counters, depth, rows, query.k)
        _offer_rows(query, panel, counters, best)
        tighten(query)
        rows = still_within(query, panel, counters, rows & ~best)
    _offer_rows(query, panel, counters, rows)
    grown: int = min(query.found, query.k) - before
    return grown


@step
def expect_harvest(panel: Panel, counters: Pointer) -> None:
    """Start fetching the heights and keys of the rows that are left, so that the waits for them overlap."""
    occupied = occupied_words(load(counters))
    while occupied:
        word, occupied = lowest_bit(occupied), occupied & occupied - 1
        for bit in (lowest_bit(counters[word]), bit_length(counters[word]) - 1):  # most often these are all
            prefetch(address_of(panel.heights + (64 * word + bit)))
            prefetch(address_of(panel.keys + (64 * word + bit)))


@step
def still_within(query: Query, panel: Panel, counters: Pointer, rows: Plane) -> Plane:
    """Those of the rows that would pass the present radius, which may have shrunk since the count began."""
    shrunk = query.budget - budget_in_span(query, panel.span)
    return rows & having(counters, bit_length(query.budget), shrunk) if shrunk > 0 else rows


@routine
def _offer_rows(query: Query, panel: Panel, counters: Pointer, rows: Plane) -> None:
    """Go through the rows from the end at which heights have the most budget.

    Once a row is too far, so is every row beyond it with as many misses or more, and those go out at a stroke.
    """
    depth, span, ranked = bit_length(query.budget), panel.span, _height_tells(query, panel.span)
    alike = ranked and span.lowest == span.highest
    backwards, occupied = query.side == CLEAR and not alike, occupied_words(rows)
    store(counters, rows)
    while occupied:
        word = bit_length(occupied) - 1 if backwards else lowest_bit(occupied)
        bit = bit_length(counters[word]) - 1 if backwards else lowest_bit(counters[word])
        counters[word] ^= 1 << bit
        occupied ^= (counters[word] == 0) << word
        row, left = 64 * word + bit, _left(counters, depth, word, bit)
        height, ones = height_and_ones(span.lowest if alike or query.side == BOTH else panel.heights[row])
        distance = distance_by_misses(query, height, ones, query.budget - left)
        kept = distance <= query.radius and offer(query, distance, panel.keys[row])
        # Where the keys ascend, the same holds after a lost tie.
        if not kept and occupied and ranked and (distance > query.radius + ROUNDING or (alike and panel.by_key)):
            rows = load(counters) & having(counters, depth, left + 1)
            store(counters, rows)
            occupied = occupied_words(rows)
    settle(query, (query.k >> 1) + 1)
    draw_line(query)


@routine
def tighten(query: Query) -> None:
    """Bring the radius and the budgets up to date at once, after the best of many rows."""
    settle(query, 0)
    draw_line(query)


@step
def _height_tells(query: Query, span: Span) -> bool:
    """Whether a row's distance follows from its height and its misses."""
    return not span.shifted or is_hamming(query)


@step
def _certain_misses(query: Query, panel: Panel) -> int:
    """Misses with which any row of the panel is a hit, since a row at its worse end of heights is; or -1."""
    worst = panel.span.lowest if query.side == CLEAR else panel.span.highest
    misses: int = budget_in_span(query, Span(worst, worst, worst, worst, panel.span.shifted))
    forced = 0 if query.side == BOTH else max(worst - query.height if query.side == CLEAR else query.height - worst, 0)
    possible = misses >= forced and _height_tells(query, panel.span)
    return misses if possible and distance_by_misses(query, worst, worst, misses) <= query.radius - ROUNDING else -1


@step
def _left(counters: Pointer, depth: int, word: int, bit: int) -> int:
    """One row's counter."""
    left = 0
    for plane in range(HELD_PLANES):  # always written, and so read without a loop
        left |= (plane_of(counters, plane)[word] >> bit & 1) << plane
    plane = HELD_PLANES
    while plane < depth:
        left |= (plane_of(counters, plane)[word] >> bit & 1) << plane
        plane += 1
    return left


@step
def having(counters: Pointer, depth: int, least: int) -> Plane:
    """The rows whose counters are at least this."""
    enough = bit_plane(least >> depth <= 0, 0)
    possible, least = enough, max(least, 0)
    for plane in range(depth):  # a higher bit overrules the lower ones, wherever it differs from that of `least`
        own = load(plane_of(counters, plane))
        enough = (enough & own) | ((enough | own) & ~bit_plane(least, plane))
    return enough & possible


@step
def _best(counters: Pointer, depth: int, rows: Plane, wanted: int) -> Plane:
    """So many of these rows, and any that tie with the last, by the size of their counters."""
    above, level = bit_plane(0, 0), rows
    for plane in range(depth - 1, -1, -1):
        higher = level & load(plane_of(counters, plane))
        if count_rows(above | higher) >= wanted:
            level = higher
        else:
            above, level = above | higher, level & ~higher
    return above | level

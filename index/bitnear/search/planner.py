"""Which strategy a search takes, and why: the property table decides, unless the caller has."""

import math
from functools import lru_cache
from typing import NamedTuple

from bitnear.arguments import one_of
from bitnear.measures.measure import Measure
from bitnear.measures.properties import properties
from bitnear.search.results import Plan
from bitnear.search.sweep import Request

STRATEGIES = ("auto", "pivot", "scan")
UNLIMITED = 1 << 56


class Order(NamedTuple):
    """A search, ready for any queries."""

    request: Request
    whole: Plan  # its plan if pivots spare nothing

    def plan(self, spared: int, comparisons: int) -> Plan:
        whole = self.whole
        return tuple.__new__(Plan, (whole.strategy, whole.reason, 1 - spared / comparisons)) if spared else whole


@lru_cache(maxsize=1024)
def plan_search(
    bits: int, max_ones: int, measure: Measure, k: int | None, radius: float | None, strategy: str
) -> Order:
    """The order for a search of stored vectors whose largest popcount is `max_ones`."""
    if strategy == "auto":
        strategy, reason = _from_table(measure, bits, max_ones)
    else:
        reason = f"{one_of('strategy', strategy, STRATEGIES)} was asked for by name"
    k = UNLIMITED if k is None else min(k, UNLIMITED)
    request = measure.terms, bits, k, math.inf if radius is None else radius, strategy == "pivot"
    return Order(request, Plan(strategy, reason, 1.0))


@lru_cache(maxsize=1024)
def _from_table(measure: Measure, bits: int, max_ones: int) -> tuple[str, str]:
    # A stored vector overlaps itself in all its ones, so M = λ.
    found = properties(measure, bits=bits, max_ones=max_ones, max_overlap=max_ones)
    return found.strategy, found.reason

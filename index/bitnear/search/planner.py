"""Which strategy a search takes, and why: the property table decides, unless the caller has."""

import math
from functools import lru_cache
from typing import get_args

from bitnear.arguments import one_of
from bitnear.errors import InvalidInput
from bitnear.kernel.traversal import Criteria
from bitnear.measures.measure import Measure
from bitnear.measures.properties import properties
from bitnear.options import Strategy
from bitnear.results import Plan

UNLIMITED = 1 << 56
DEFAULT_K = 10

_new = tuple.__new__  # a named tuple's own constructor is a Python call


class PlannedSearch:
    """A search, ready for any queries."""

    def __init__(self, criteria: Criteria, strategy: str, reason: str, measure: str) -> None:
        self.criteria, self._strategy, self._reason, self._measure = criteria, strategy, reason, measure
        self._unspared = Plan(strategy, reason, 1.0, measure)

    def report(self, spared: int, comparisons: int) -> Plan:
        if not spared:
            return self._unspared
        return _new(Plan, (self._strategy, self._reason, 1 - spared / comparisons, self._measure, True))


def needed(radius: float | None) -> float:
    """The radius of a call that cannot do without one."""
    if radius is None:
        raise InvalidInput("give max_distance or min_similarity")
    return radius


@lru_cache(maxsize=1024)
def plan_search(
    bits: int, max_ones: int, measure: Measure, k: int | None, radius: float | None, strategy: str | None
) -> PlannedSearch:
    """A search of stored vectors whose largest popcount is `max_ones`."""
    if strategy is None or strategy == "auto":
        strategy, reason = _from_table(measure, bits, max_ones)
    else:
        reason = f"{one_of('strategy', strategy, get_args(Strategy))} was asked for by name"
    k = UNLIMITED if k is None else min(k, UNLIMITED)
    criteria = Criteria(measure.terms, bits, k, math.inf if radius is None else radius, strategy == "pivot")
    return PlannedSearch(criteria, strategy, reason, measure.name)


@lru_cache(maxsize=1024)
def _from_table(measure: Measure, bits: int, max_ones: int) -> tuple[str, str]:
    # A stored vector overlaps itself in all its ones, so M = λ.
    found = properties(measure, bits=bits, max_ones=max_ones, max_overlap=max_ones)
    return found.strategy, found.reason

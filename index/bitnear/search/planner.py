"""Which strategy a search takes, and why: the property table decides, unless the caller has."""

from functools import lru_cache

from bitnear.arguments import one_of
from bitnear.measures.measure import Measure
from bitnear.measures.properties import properties

STRATEGIES = ("auto", "pivot", "scan")


def choose(measure: Measure, strategy: str, bits: int, max_ones: int) -> tuple[str, str]:
    """The strategy and its reason, for stored vectors whose largest popcount is `max_ones`."""
    if strategy == "auto":
        return _from_table(measure, bits, max_ones)
    return one_of("strategy", strategy, STRATEGIES), f"{strategy} was asked for by name"


@lru_cache(maxsize=1024)
def _from_table(measure: Measure, bits: int, max_ones: int) -> tuple[str, str]:
    # A stored vector overlaps itself in all its ones, so M = λ.
    found = properties(measure, bits=bits, max_ones=max_ones, max_overlap=max_ones)
    return found.strategy, found.reason

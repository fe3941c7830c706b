"""How long a count goes on before its first look at whether any row is still in.

No row is out before it has had more columns than its budget, and a look that finds one still in costs a wrongly guessed
branch. So each query learns how much longer to wait for each miss that it needs: its *patience* settles where one
look in six is vain.
"""

from bitnear.kernel.counting import BLOCK
from bitnear.kernel.jit import step
from bitnear.kernel.lanes import lowest_bit
from bitnear.kernel.query import Query
from bitnear.kernel.visits import Visit

STRAGGLING = 4  # a panel's last row goes out about this many misses later than its average row

_MORE_PATIENT, _LESS_PATIENT, _MOST_PATIENT = 36, -7, 0x7FFF  # 256ths of a column


@step
def first_look(visit: Visit, query: Query, budget: int) -> int:
    """The `unchecked` columns of a route."""
    wait = (budget + STRAGGLING) * query.patience[_kind(visit)] >> 8
    unchecked: int = min(budget + wait + BLOCK & -BLOCK, query.length)
    return unchecked


@step
def learn(visit: Visit, query: Query, unchecked: int, counted: int) -> None:
    """Take note of where a count has ended."""
    kind = _kind(visit)
    if counted <= unchecked:
        query.patience[kind] = max(query.patience[kind] + _LESS_PATIENT, 0)
    elif unchecked < query.length:
        query.patience[kind] = min(query.patience[kind] + _MORE_PATIENT, _MOST_PATIENT)


@step
def _kind(visit: Visit) -> int:
    """Summaries stay in much longer than rows."""
    kind: int = lowest_bit(visit.fold) >> 1
    return kind

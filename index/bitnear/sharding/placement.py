"""Which node should hold which segment."""

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import NamedTuple


class Capacity(NamedTuple):
    cores: int
    memory: int


class Load(NamedTuple):
    """A segment, and the node that it is meant for so far."""

    collection: str
    size: int
    node: str | None


def place[N: Hashable](loads: Mapping[N, Load], nodes: Mapping[str, Capacity]) -> dict[N, str | None]:
    """A node for each segment, or None where none has the room.

    The bytes to a core are evened out: those of each collection, since a search lasts as long as its slowest node,
    and those of all together. A segment moves only for a clear gain, and every move lowers the sum of the squares of
    those shares, so the moves come to an end.
    """
    places = {name: load.node if load.node in nodes else None for name, load in loads.items()}
    total: Counter[str | None] = Counter()
    own: Counter[tuple[str | None, str]] = Counter()

    def add(load: Load, node: str | None, sign: int) -> None:
        total[node] += sign * load.size
        own[node, load.collection] += sign * load.size

    def best(load: Load, now: str | None) -> str | None:
        def cost(node: str) -> float:
            added = load.size if node == now else 1.5 * load.size
            return (total[node] + own[node, load.collection] + added) / nodes[node].cores

        roomy = (node for node in nodes if node == now or total[node] + load.size <= nodes[node].memory)
        return min(roomy, key=cost, default=None)

    for name, load in loads.items():
        add(load, places[name], 1)
    before = None
    while places != before:
        before = places.copy()
        for name in sorted(loads, key=lambda name: (before[name] is not None, -loads[name].size)):
            add(loads[name], places[name], -1)
            places[name] = best(loads[name], places[name])
            add(loads[name], places[name], 1)
    return places

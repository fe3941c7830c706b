"""The lines that jobs on a whole collection give. The field names are the JSON keys and the CSV columns."""

from typing import NamedTuple


class Pair(NamedTuple):
    """Two rows, by their ids."""

    left: str
    right: str
    distance: float


class Member(NamedTuple):
    """A row, the number of its cluster, and the id of that cluster's centre."""

    id: str
    cluster: int
    centre: str


class Pick(NamedTuple):
    """A row, and how far it was from the nearest earlier pick; None for the first picks."""

    id: str
    distance: float | None

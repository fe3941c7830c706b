"""Labels as class numbers. Labels are equal when they are as JSON: 1 is 1.0, but neither "1" nor true."""

from collections.abc import Iterable

import numpy as np
import orjson
from numpy.typing import ArrayLike

from bitnear.analysis.findings import Label
from bitnear.errors import InvalidInput
from bitnear.search.results import Rows

_SHOWN = 10


class Classes:
    """The labels of some rows, numbered in order of appearance."""

    def __init__(self, labels: Iterable[Label]) -> None:
        self._numbers: dict[tuple[bool, Label], int] = {}
        numbers = [self._numbers.setdefault(_identity(label), len(self._numbers)) for label in labels]
        self.of_rows: Rows = np.array(numbers, np.int64)
        self.labels = [label for _, label in self._numbers]

    def numbers(self, labels: Iterable[Label]) -> Rows:
        """The number of each label, or −1 for one that no row has."""
        return np.array([self._numbers.get(_identity(label), -1) for label in labels], np.int64)

    def need_two(self) -> None:
        if len(self.labels) < 2:
            found = f"every row has the label {self}" if self.labels else "there are no rows"
            raise InvalidInput(f"at least two classes are needed, but there is only one class or none: {found}")

    def __str__(self) -> str:
        shown = ", ".join(as_json(label) for label in self.labels[:_SHOWN])
        return shown + (", …" if len(self.labels) > _SHOWN else "")


def as_json(label: Label) -> str:
    """A label for a message, in which the text "1" and the number 1 look different."""
    return orjson.dumps(label).decode() if isinstance(label, str | bool) else str(label)


def read_labels(name: str, labels: ArrayLike, count: int | None = None) -> list[Label]:
    """The labels as plain values; there must be `count` of them. Errors call the argument `name`."""
    array = np.asarray(labels, object)
    if array.ndim != 1 or count not in (None, len(array)):
        wanted = "a flat list" if count is None else f"one label for each of the {count:,} vectors"
        raise InvalidInput(f"{name} must be {wanted}, but has the shape {array.shape}")
    plain = [label.item() if isinstance(label, np.generic) else label for label in array.tolist()]
    for position, label in enumerate(plain):
        if not isinstance(label, str | int | float) or label != label:
            raise InvalidInput(f"{name}[{position}] is {label!r}, but a label is a string, a number or a boolean")
    return plain


def _identity(label: Label) -> tuple[bool, Label]:
    return isinstance(label, bool), label

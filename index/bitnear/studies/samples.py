"""The rows that a study learns from: seeded samples of them, and their labels as class numbers.

Labels are equal when they are as JSON: 1 is 1.0, but neither "1" nor true.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import orjson
from numpy.typing import ArrayLike

from bitnear.arguments import whole_number
from bitnear.errors import InvalidInput
from bitnear.results import Integers
from bitnear.studies.study_results import Label

_CHUNK_BYTES = 2**22


def random_source(seed: int) -> np.random.Generator:
    return np.random.default_rng(whole_number("seed", seed, 0))


def some(keys: Integers, most: int, random: np.random.Generator) -> Integers:
    """All the keys if they are at most `most`, and otherwise that many of them, in their order."""
    return keys if len(keys) <= most else keys[np.sort(random.choice(len(keys), most, replace=False))]


def chunks(count: int, bytes_each: int) -> Iterator[slice]:
    """Slices that cover `count` items, a few megabytes at a time."""
    size = max(1, _CHUNK_BYTES // bytes_each)
    return (slice(start, start + size) for start in range(0, count, size))


_SHOWN = 10


class Classes:
    """The labels of some rows, numbered in order of appearance."""

    def __init__(self, labels: Iterable[Label]) -> None:
        self._numbers: dict[tuple[bool, Label], int] = {}
        numbers = [self._numbers.setdefault(_identity(label), len(self._numbers)) for label in labels]
        self.of_rows: Integers = np.array(numbers, np.int64)
        self.labels = [label for _, label in self._numbers]

    def numbers(self, labels: Iterable[Label]) -> Integers:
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

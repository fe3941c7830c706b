"""A *sheet* is a table of any format, as its reader hands it over: names, and pieces of consecutive rows."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, Protocol

import numpy as np

from bitnear.formats.model import Header
from bitnear.formats.source import Source
from bitnear.results import Metadata

FieldValues = Callable[[str, Any], Sequence[Any]]
"""From a field's name and some of its cells to their values."""

_MAX_SAMPLE_KEYS = 70_000


class SheetRows(Protocol):
    """Consecutive rows. An empty cell is "" in a sheet of text, and None in any other."""

    lines: Sequence[int]
    faults: dict[int, str]
    """By line, why a row could not be parsed."""

    def names(self) -> list[str]: ...

    def column(self, name: str) -> Any:
        """Its cells, as a list or an array."""

    def cells(self, without: Collection[str | None]) -> Mapping[str, Any]:
        """The cells of each of the other columns, in any arrangement."""

    def fields(self, without: Collection[str | None], read: FieldValues) -> list[Metadata]:
        """The other columns of each row."""

    def part(self, start: int, end: int) -> SheetRows: ...


@dataclass
class ColumnRows:
    """Rows that all have the same columns."""

    lines: Sequence[int]
    columns: dict[str, Any]
    faults: dict[int, str] = field(default_factory=dict)
    empty: str | None = ""

    def names(self) -> list[str]:
        return list(self.columns)

    def column(self, name: str) -> Any:
        return self.columns[name]

    def cells(self, without: Collection[str | None]) -> Mapping[str, Any]:
        return {name: cells for name, cells in self.columns.items() if name not in without}

    def fields(self, without: Collection[str | None], read: FieldValues) -> list[Metadata]:
        rows: list[Metadata] = [{} for _ in self.lines]
        empty = self.empty
        for name, cells in self.cells(without).items():
            for row, value in zip(rows, read(name, cells), strict=True):
                if value != empty:
                    row[name] = value
        return rows

    def part(self, start: int, end: int) -> ColumnRows:
        columns = {name: cells[start:end] for name, cells in self.columns.items()}
        return ColumnRows(self.lines[start:end], columns, self.faults, self.empty)


@dataclass
class RecordRows:
    """Rows that each have keys of their own."""

    lines: Sequence[int]
    records: list[Metadata]
    faults: dict[int, str] = field(default_factory=dict)
    empty: str | None = None

    def names(self) -> list[str]:
        return list(islice(dict.fromkeys(chain.from_iterable(self.records)), _MAX_SAMPLE_KEYS))

    def column(self, name: str) -> list[Any]:
        return [record.get(name, self.empty) for record in self.records]

    def cells(self, without: Collection[str | None]) -> Mapping[str, Any]:
        columns = defaultdict(list)
        for name, cell in chain.from_iterable(map(dict.items, self.records)):
            if name not in without:
                columns[name].append(cell)
        return columns

    def fields(self, without: Collection[str | None], read: FieldValues) -> list[Metadata]:
        records = self.records
        if self.empty is None:  # JSON's values are as they should be
            return [{key: row[key] for key in row if key not in without} for row in records]
        values = {name: iter(read(name, cells)) for name, cells in self.cells(without).items()}
        return [{key: next(values[key]) for key in row if key not in without} for row in records]

    def part(self, start: int, end: int) -> RecordRows:
        return RecordRows(self.lines[start:end], self.records[start:end], self.faults, self.empty)


@dataclass
class Sheet:
    pieces: Callable[[], Iterator[SheetRows]]
    """Gives the rows from the first, each time that it is called."""
    source: Source | None = None
    unnamed: Sequence[str] = ()
    """The columns whose names are ours."""
    delimiter: str | None = None
    """None unless the cells are text, whose numbers are still to be read."""
    stated: Header = Header()  # noqa: RUF009
    molfile: str | None = None
    """The column that holds the molecules of an SD file."""
    title: str | None = None
    """The column that is the id wherever it is filled."""
    notes: Callable[[], list[str]] = list
    """What to tell the user once every row has been read."""


def as_cells(column: Any) -> list[Any]:
    """A column as a list of Python's values; the rows of a matrix stay arrays."""
    if isinstance(column, np.ndarray):
        return column.tolist() if column.ndim == 1 else list(column)
    return list(column)

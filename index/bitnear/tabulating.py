"""Results as flat data frames. pandas loads on first use."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from itertools import chain, repeat
from types import NoneType
from typing import Any

import numpy as np

from bitnear.errors import MissingExtra

Columns = dict[str, Any]


def data_frame(own: Mapping[str, Any], metadata: Columns | None = None) -> Any:
    """A result's own columns, less those that are None, then the metadata's. A taken name becomes `metadata.name`."""
    columns = {name: values for name, values in own.items() if values is not None}
    for name, values in (metadata or {}).items():
        while name in columns:
            name = f"metadata.{name}"
        columns[name] = values
    return _pandas().DataFrame(columns, copy=False)


def metadata_columns(pieces: Iterable[Sequence[dict[str, Any]]], names: Sequence[str] | None = None) -> Columns:
    """One column for each field of any row, perhaps only among `names`. Those of an object go by paths, as `a.b`."""
    columns: dict[str, list[Any]] = {}
    done = 0
    for rows in pieces:
        for name, values in _flat(rows, names).items():
            column = columns.setdefault(name, [])
            column += [None] * (done - len(column))
            column += values
        done += len(rows)
    return {name: as_column(values + [None] * (done - len(values))) for name, values in columns.items()}


def as_column(values: list[Any]) -> Any:
    """Whole numbers stay whole beside gaps and fractions, where pandas would round the large ones."""
    pandas, kinds = _pandas(), set(map(type, values))
    if kinds in ({int}, {float}):
        with suppress(OverflowError):
            return np.fromiter(values, kinds.pop(), len(values))
    if int in kinds and len(kinds) > 1:
        exact = all(abs(value) <= 2**53 for value in values if type(value) is int)
        if not exact or kinds == {int, NoneType}:
            return pandas.Series(values, dtype="Int64" if exact else object).array
    return pandas.Series(values, dtype=object if list in kinds else None).array


def _flat(rows: Sequence[dict[str, Any]], names: Sequence[str] | None = None) -> dict[str, list[Any]]:
    if names is None:
        names = list(dict.fromkeys(chain.from_iterable(rows)))
    else:
        names = [name for name in names if any(name in row for row in rows)]
    columns = {name: list(map(dict.get, rows, repeat(name))) for name in names}
    for name, values in list(columns.items()):
        if dict in (kinds := set(map(type, values))) and kinds <= {dict, NoneType}:
            inner = {f"{name}.{key}": each for key, each in _flat([value or {} for value in values]).items()}
            if inner and inner.keys().isdisjoint(columns):
                del columns[name]
                columns |= inner
    return columns


def _pandas() -> Any:
    if find_spec("pandas") is None:
        raise MissingExtra("a data frame needs pandas: install it with `pip install pandas`")
    import pandas

    return pandas

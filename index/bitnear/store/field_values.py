"""The values by which a filter finds a row: what a field's path leads to, and how those values compare and sort."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any

Comparable = int | float | str | bytes

ID_FIELD = "$id"
GAP = b"!gap"
"""Stands for an object in a list that lacks the rest of the path. Like a missing field, it equals null."""
VOID = b"!void"
"""Stands for a list in which the path finds no object. It neither exists nor equals null."""

WHOLE = "$="
"""Before a path, it names the index that has one value for each row: a list does not count by its items there."""

KINDS = {int: 0, float: 0, str: 1, bytes: 2}

_SORTED_AT_ONCE = 16_384  # a sort holds the GIL


def comparable(value: object) -> Comparable:
    """Numbers and strings as they are, and other JSON values as bytes: equal only if the values are."""
    if type(value) in KINDS:
        return value  # type: ignore[return-value]
    return repr(_canonical(value)).encode()


def values_at(value: Any, path: str) -> set[Comparable]:
    """What a path leads to in a row's metadata; a list counts both as a whole and by its items."""
    return set(_follow(value, path)) or {VOID}


def value_at(value: Any, path: str) -> Any:
    """The one value that a path leads to through objects, or GAP."""
    if not isinstance(value, dict):
        return GAP
    if path in value:
        return value[path]
    key = _root_in(value, path)
    return GAP if key is None else value_at(value[key], path[len(key) + 1 :])


def roots_of(path: str) -> list[str]:
    """The keys with which a path may begin, the longest first."""
    path = path.removeprefix(WHOLE)
    return [path, *(path[:i] for i in reversed(range(len(path))) if path[i] == ".")]


def sorted_gently(values: list[Any]) -> list[Any]:
    """As `sorted`, in steps between which other threads can run: sort runs, then merge them range by range."""
    runs = [sorted(values[start : start + _SORTED_AT_ONCE]) for start in range(0, len(values), _SORTED_AT_ONCE)]
    if len(runs) < 2:
        return runs[0] if runs else []
    bounds = sorted(chain.from_iterable(run[::256] for run in runs))[:: _SORTED_AT_ONCE // 256]
    cuts = [[0] * len(runs), *([bisect_left(run, bound) for run in runs] for bound in bounds), list(map(len, runs))]
    merged: list[Any] = []
    for starts, ends in pairwise(cuts):
        merged += sorted(
            chain.from_iterable(run[start:end] for run, start, end in zip(runs, starts, ends, strict=True))
        )
    return merged


def _root_in(value: dict[str, Any], path: str) -> str | None:
    """The longest of an object's keys with which the path begins."""
    return next((key for key in roots_of(path) if key in value), None)


def _follow(value: Any, path: str) -> Iterator[Comparable]:
    if isinstance(value, list):
        step, dot, rest = path.partition(".")
        if step.isascii() and step.isdecimal() and len(step) < 10 and int(step) < len(value):
            yield from _follow(value[int(step)], rest) if dot else _ends(value[int(step)])
            yield from (
                found for item in value if isinstance(item, dict) for found in _follow(item, path) if found != GAP
            )
        else:
            yield from (found for item in value if isinstance(item, dict) for found in _follow(item, path))
    elif not isinstance(value, dict) or (key := _root_in(value, path)) is None:
        yield GAP
    elif key == path:
        yield from _ends(value[key])
    else:
        yield from _follow(value[key], path[len(key) + 1 :])


def _ends(value: object) -> Iterator[Comparable]:
    yield comparable(value)
    if isinstance(value, list):
        yield from map(comparable, value)


def _canonical(value: object) -> object:
    if isinstance(value, dict):
        return {name: _canonical(value[name]) for name in sorted(value)}
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value

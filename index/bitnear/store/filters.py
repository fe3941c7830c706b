"""Filters on metadata, with MongoDB's meaning: checked once, then turned into a mask for each segment."""

import reprlib
from collections.abc import Callable
from copy import copy
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import orjson

from bitnear.arguments import MAX_PATH
from bitnear.errors import InvalidInput
from bitnear.kernel.tiles import Mask
from bitnear.limits import Limits
from bitnear.store.entries import encode_json, parse_id
from bitnear.store.field_index import FieldIndex, FieldIndexes
from bitnear.store.field_values import ID_FIELD, WHOLE, Comparable, comparable


class _Indexed(NamedTuple):
    """The indexes of a filter's fields in one segment, and the length of its masks."""

    fields: dict[str, FieldIndex]
    words: int


Test = Callable[[_Indexed], Mask]

_ORDERINGS = ("$gt", "$gte", "$lt", "$lte")
_OPERATORS = ("$eq", "$ne", "$in", "$nin", "$all", "$exists", *_ORDERINGS)


class Predicate:
    """A filter that has been checked."""

    def __init__(self, document: object, limits: Limits) -> None:
        self.fields: set[str] = set()
        self.size = 0
        self._limits = limits
        self._test = self._document(document, "filter", 0)

    @staticmethod
    def with_labels(field: str) -> Predicate:
        """The rows whose field is a string, a number or a boolean."""
        # A comparison holds only within one JSON type, so these four admit them all.
        kinds = ("$gte", {""}), ("$gte", {0}), ("$lt", {0}), ("$in", {comparable(True), comparable(False)})
        return _on_whole(field, _any([partial(_compare, WHOLE + field, *kind) for kind in kinds]))

    @staticmethod
    def without_values(field: str, values: set[Comparable]) -> Predicate:
        """The rows whose field is none of these. A missing one counts as null."""
        return _on_whole(field, _not(partial(_compare, WHOLE + field, "$in", values)))

    def within(self, other: Predicate | None) -> Predicate:
        """The rows that pass both."""
        both = copy(self)
        if other:
            both.fields, both._test = self.fields | other.fields, _all([self._test, other._test])
        return both

    def test(self, indexes: FieldIndexes) -> Mask:
        """The slots that match. It may also set bits that are no row's, which the caller must clear."""
        return self._test(_Indexed(indexes.fetch(self.fields), indexes.words))

    def _document(self, document: object, name: str, depth: int) -> Test:
        if not isinstance(document, dict):
            raise InvalidInput(f"{name} must be an object, not {reprlib.repr(document)}")
        self._limits.check("max_filter_depth", depth, "the depth of filter")
        self._count(1)
        return _all([self._clause(key, value, name, depth) for key, value in document.items()])

    def _clause(self, key: object, value: object, parent: str, depth: int) -> Test:
        if not isinstance(key, str):
            raise InvalidInput(f"the fields of {parent} must be strings, not {reprlib.repr(key)}")
        encode_json(parent, key)
        name = f"{parent}.{key}"
        if key == "$not":
            return _not(self._document(value, name, depth + 1))
        if key in ("$and", "$or"):
            tests = [self._document(item, f"{name}[{i}]", depth + 1) for i, item in enumerate(_list(name, value))]
            return _all(tests) if key == "$and" else _any(tests)
        if key.startswith("$") and key != ID_FIELD:
            raise InvalidInput(f"{name} is unknown: here a filter takes a field, $id, $and, $or or $not")
        if len(key) > MAX_PATH and "." in key:
            raise InvalidInput(f"a field of {parent} is longer than the limit of {MAX_PATH:,} characters")
        self.fields.add(key)
        if isinstance(value, dict) and any(str(operator).startswith("$") for operator in value):
            return _all([self._operator(key, operator, operand, name) for operator, operand in value.items()])
        return self._comparison(key, "$in", [value], name)

    def _operator(self, field: str, operator: object, operand: object, parent: str) -> Test:
        name = f"{parent}.{operator}"
        if operator in ("$eq", "$ne", "$in", "$nin"):
            equal = self._comparison(
                field, "$in", _list(name, operand) if operator in ("$in", "$nin") else [operand], name
            )
            return equal if operator in ("$eq", "$in") else _not(equal)
        if operator == "$all":
            self._count(1)
            tests = [self._comparison(field, "$in", [item], name) for item in _list(name, operand)]
            return _all(tests) if tests else _nothing
        if operator == "$exists":
            self._count(1)
            if not isinstance(operand, int | np.bool_) or operand not in (0, 1):
                raise InvalidInput(f"{name} must be true or false, not {reprlib.repr(operand)}")
            return partial(_exists, field) if operand else _not(partial(_exists, field))
        if operator in _ORDERINGS:
            return self._comparison(field, str(operator), [operand], name)
        raise InvalidInput(f"{parent} has the unknown operator {operator!r}: use {', '.join(_OPERATORS)}")

    def _comparison(self, field: str, operator: str, operands: list[object], name: str) -> Test:
        self._count(max(len(operands), 1))
        if field == ID_FIELD:
            if operator != "$in" and not isinstance(operands[0], str):
                raise InvalidInput(f"{name} must be a string, since ids are ordered as text")
            operands = [parse_id(operand, name) for operand in operands]
        values = {comparable(orjson.loads(encode_json(name, operand))) for operand in operands}
        if operator != "$in" and isinstance(next(iter(values)), bytes):
            raise InvalidInput(f"{name} must be a number or a string, not {reprlib.repr(operands[0])}")
        return partial(_compare, field, operator, values)

    def _count(self, items: int) -> None:
        self.size += items
        self._limits.check("max_filter_size", self.size, "the size of filter")


def _on_whole(field: str, test: Test) -> Predicate:
    predicate = Predicate({}, Limits())
    predicate.fields, predicate._test = {WHOLE + field}, test
    return predicate


def _list(name: str, value: object) -> list[object]:
    value = value.to_list() if hasattr(value, "to_list") else value
    if not isinstance(value, list | tuple | set | range | np.ndarray):
        raise InvalidInput(f"{name} must be a list, not {reprlib.repr(value)}")
    return list(value)


def _compare(field: str, operator: str, values: set[Comparable], indexes: _Indexed) -> Mask:
    if index := indexes.fields.get(field):
        return index.compare(operator, values)
    return ~_nothing(indexes) if comparable(None) in values else _nothing(indexes)


def _exists(field: str, indexes: _Indexed) -> Mask:
    return index.existing() if (index := indexes.fields.get(field)) else _nothing(indexes)


def _nothing(indexes: _Indexed) -> Mask:
    return np.zeros(indexes.words, np.uint64)


def _not(test: Test) -> Test:
    return lambda indexes: ~test(indexes)


def _all(tests: list[Test]) -> Test:
    return _combined(np.bitwise_and, tests) if tests else _not(_nothing)


def _any(tests: list[Test]) -> Test:
    return _combined(np.bitwise_or, tests) if tests else _nothing


def _combined(combine: np.ufunc, tests: list[Test]) -> Test:
    return tests[0] if len(tests) == 1 else lambda indexes: reduce(combine, (test(indexes) for test in tests))

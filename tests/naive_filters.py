"""Filters, one row at a time."""

import operator

ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def kind(value):
    return float if type(value) is int else type(value)


def equal(a, b):
    if kind(a) is not kind(b):
        return False
    if isinstance(a, list):
        return len(a) == len(b) and all(map(equal, a, b))
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(equal(a[name], b[name]) for name in a)
    return a == b


def holds(metadata, field, name, operand):
    if name == "$ne":
        return not holds(metadata, field, "$in", [operand])
    if field not in metadata:
        return False
    value = metadata[field]
    if name == "$in":
        return any(equal(value, item) for item in operand)
    return kind(value) is kind(operand) and ORDERINGS[name](value, operand)


def matches(metadata, filter):
    def clause(key, value):
        if key == "$not":
            return not matches(metadata, value)
        if key in ("$and", "$or"):
            return (all if key == "$and" else any)(matches(metadata, item) for item in value)
        if isinstance(value, dict) and any(name.startswith("$") for name in value):
            return all(holds(metadata, key, *item) for item in value.items())
        return holds(metadata, key, "$in", [value])

    return all(clause(*item) for item in (filter or {}).items())

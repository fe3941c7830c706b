"""Filters, one row at a time."""

import operator

ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def kind(value):
    return float if type(value) is int else type(value)


def equal(a, b):
    if kind(a) is not kind(b):
        return False
    if isinstance(a, list):
        return len(a) == len(b) and all(map(equal, a, b, strict=True))
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(equal(a[name], b[name]) for name in a)
    return a == b


MISSING = object()


def reached(value, steps):
    """Every value that a path leads to, with MISSING for each object that it leaves too soon."""
    if not steps:
        return [value]
    if isinstance(value, list):
        inside = [found for item in value if isinstance(item, dict) for found in reached(item, steps)]
        if steps[0].isdecimal() and int(steps[0]) < len(value):
            return reached(value[int(steps[0])], steps[1:]) + [found for found in inside if found is not MISSING]
        return inside
    for length in range(len(steps), 0, -1):
        if isinstance(value, dict) and ".".join(steps[:length]) in value:
            return reached(value[".".join(steps[:length])], steps[length:])
    return [MISSING]


def holds(metadata, field, name, operand):
    if name in ("$ne", "$nin"):
        return not holds(metadata, field, {"$ne": "$eq", "$nin": "$in"}[name], operand)
    if name == "$in":
        return any(holds(metadata, field, "$eq", item) for item in operand)
    if name == "$all":
        return bool(operand) and all(holds(metadata, field, "$eq", item) for item in operand)
    found = reached(metadata, field.split("."))
    if name == "$exists":
        return any(value is not MISSING for value in found) == operand
    values = found + [item for value in found if isinstance(value, list) for item in value]
    if name == "$eq":
        return any(equal(None if value is MISSING else value, operand) for value in values)
    return any(kind(value) is kind(operand) and ORDERINGS[name](value, operand) for value in values)


def matches(metadata, filter):
    def clause(key, value):
        if key == "$not":
            return not matches(metadata, value)
        if key in ("$and", "$or"):
            return (all if key == "$and" else any)(matches(metadata, item) for item in value)
        if isinstance(value, dict) and any(name.startswith("$") for name in value):
            return all(holds(metadata, key, *item) for item in value.items())
        return holds(metadata, key, "$eq", value)

    return all(clause(*item) for item in (filter or {}).items())

"""Checks of single arguments, whose errors name the argument and what it may be."""

import json
import math
import reprlib
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time
from fractions import Fraction
from numbers import Integral, Real
from typing import Any, NoReturn

from bitnear.errors import InvalidInput

MAX_PATH = 1000  # characters of a path to a field


def whole_number(name: str, value: object, least: int, most: int | None = None) -> int:
    """The value as an int from `least` to `most`."""
    if type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool)):
        number = int(value)
        if number >= least and (most is None or number <= most):
            return number
    span = f"of at least {least}" if most is None else f"from {least} to {most:,}"
    raise InvalidInput(f"{name} must be a whole number {span}, not {value!r}")


def real_number(name: str, value: object, least: float, most: float = math.inf) -> float:
    """The value as a float from `least` to `most`; never NaN."""
    if isinstance(value, float | int | Real) and not isinstance(value, bool):
        with suppress(OverflowError):
            if least <= float(value) <= most:
                return float(value)
    span = f"of at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
    raise InvalidInput(f"{name} must be a number {span}, not {value!r}")


def nearest_fraction(name: str, value: object, most: float) -> Fraction:
    """A number from 0 to `most`, as the nearest fraction with a denominator up to a million."""
    return Fraction(real_number(name, value, 0, most)).limit_denominator(10**6)


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    """The value, which must be among the choices."""
    if isinstance(value, str) and value in choices:
        return value
    raise InvalidInput(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def parse_json(name: str, text: str | bytes) -> Any:
    """Integers of any size stay exact, which orjson would round, and NaN and lone surrogates are refused."""
    try:
        text = text if isinstance(text, str) else text.decode()
        value = (_DECODER if len(text) < _LONG_JSON else _YIELDING).decode(text)
        if "\\" in text and ("\\ud" in text or "\\uD" in text):  # one character is found far sooner
            json.dumps(value, ensure_ascii=False).encode()
        return value
    except UnicodeEncodeError:
        raise InvalidInput(f"{name} is not valid JSON: a string holds a lone surrogate") from None
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg} at character {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
        raise InvalidInput(f"{name} is not valid JSON: {cause}") from None


def json_text(name: str, value: object) -> str:
    """A value as JSON. The standard encoder writes it, since orjson would turn NaN into null."""
    try:
        return _ENCODER.encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"{name} cannot be written as JSON: {error}") from None


def time_as_text(value: Any) -> Any:
    """What stands in JSON for a time: text that sorts. A `datetime` is put in UTC, where one without a zone is."""
    if isinstance(value, datetime):
        if value != value:  # pandas' NaT
            return None
        return (value.replace(tzinfo=UTC) if value.utcoffset() is None else value.astimezone(UTC)).isoformat()
    if isinstance(value, date | time):
        return value.isoformat()
    raise TypeError(f"{type(value).__name__} is no JSON type")


def _plain(value: Any) -> Any:
    if getattr(getattr(value, "dtype", None), "kind", None) == "M" and hasattr(value, "astype") and not value.shape:
        return value.astype("datetime64[us]").item()
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "to_pylist"):
        return value.to_pylist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes | bytearray):
        return list(value)
    return time_as_text(value)


def giving_way(value: Any) -> Any:
    """A parser or validator holds the GIL from start to end, unless it calls some Python code, such as this."""
    return value


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a number")


_LONG_JSON = 1 << 20
_ENCODER = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_plain)
_DECODER = json.JSONDecoder(parse_constant=_refuse)
_YIELDING = json.JSONDecoder(parse_constant=_refuse, object_hook=giving_way)


def flag(name: str, value: object) -> bool:
    if value not in (True, False):
        raise InvalidInput(f"{name} must be true or false, not {reprlib.repr(value)}")
    return bool(value)


def field_name(name: str, value: object) -> str:
    if not isinstance(value, str) or value.startswith("$") or len(value) > MAX_PATH:
        raise InvalidInput(f"{name} must be the name of a metadata field, not {reprlib.repr(value)}")
    return value


def list_of_names(name: str, values: object) -> list[str]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise InvalidInput(f"{name} must be a list of names, not {reprlib.repr(values)}")
    return [field_name(f"{name}[{i}]", value) for i, value in enumerate(values)]

"""Checks of single arguments, whose errors name the argument and what it may be."""

import json
import math
from collections.abc import Collection
from contextlib import suppress
from fractions import Fraction
from numbers import Integral, Real
from typing import Any, NoReturn

from bitnear.errors import InvalidInput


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


def giving_way(value: Any) -> Any:
    """A parser or validator holds the GIL from start to end, unless it calls some Python code, such as this."""
    return value


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a number")


_LONG_JSON = 1 << 20
_DECODER = json.JSONDecoder(parse_constant=_refuse)
_YIELDING = json.JSONDecoder(parse_constant=_refuse, object_hook=giving_way)

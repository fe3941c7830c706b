"""Cells of text as the numbers and truth values that they spell, so that filters work on them."""

import re
from collections.abc import Sequence

Value = str | int | float | bool

# No leading zeros, and an exponent only after a point or with a sign: 007 and 12e45 are codes, not quantities.
_NUMBER = re.compile(
    r"[-+]?(?:(?P<whole>0|[1-9][0-9]{0,19})"
    r"|(?:0|[1-9][0-9]*)?\.[0-9]+(?:[eE][-+]?[0-9]{1,3})?"
    r"|[1-9][eE][-+][0-9]{1,3})"
)
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}(?:[,'\xa0\u202f][0-9]{3})+(?:\.[0-9]+)?")
_OTHER_MARK = str.maketrans(",.", ".,")
_CODE = re.compile("0[0-9]+")
_TRUTHS = {"true": True, "false": False}


def typed(cell: str) -> Value:
    """A cell as a plain number or truth value, or else as text."""
    text = cell.strip()
    number = _NUMBER.fullmatch(text)
    if not number:
        return _TRUTHS.get(text.lower(), text)
    value = int(text) if number["whole"] else float(text)
    fits = -(2**63) <= value < 2**63 if number["whole"] else abs(value) < float("inf")
    return value if fits else text


class FieldReader:
    """A table's column of metadata. Its first cells show how it spells numbers, and whether it holds any."""

    def __init__(self, name: str, sample: Sequence[str], delimiter: str, notes: list[str]) -> None:
        self.name = name
        self._notes = notes
        self._codes = any(map(_CODE.fullmatch, sample))
        # 1,234 is a thousand where commas separate cells, and a fraction where semicolons do. Elsewhere it is text,
        # unless another cell shows which mark is the decimal one.
        point = delimiter == "," or any(_shows_mark(cell) for cell in sample)
        comma = any(_shows_mark(cell.translate(_OTHER_MARK)) for cell in sample)
        comma |= delimiter == ";" and any(re.fullmatch("[-+]?[0-9]+,[0-9]+", cell) for cell in sample)
        self._mark = "." if point else "," if comma or (delimiter == ";" and "." not in "".join(sample)) else None
        if comma and not point and delimiter != ";":
            notes.append(f"commas in {name!r} are read as decimal marks")
        self._first: dict[bool, str] = {}  # the first cell that stayed text, and the first that did not

    def read(self, cell: str) -> Value:
        value = cell.strip() if self._codes else self._value(cell.strip())
        if isinstance(value, str) not in self._first:
            self._first[isinstance(value, str)] = cell.strip()[:40]
            if len(self._first) == 2:
                self._notes.append(
                    f"{self.name!r} holds values such as {self._first[False]}, but also text such as "
                    f"{self._first[True]!r}, which filters do not compare with them"
                )
        return value

    def _value(self, text: str) -> Value:
        number = text.replace("−", "-")
        if self._mark == ",":
            number = number.translate(_OTHER_MARK)
        if self._mark and _GROUPED.fullmatch(number):
            number = re.sub(r"[^-+.0-9]", "", number)
        value = typed(number)
        return typed(text) if isinstance(value, str) and number != text else value


def _shows_mark(cell: str) -> bool:
    """Whether the cell is a number whose point can only be a decimal point."""
    is_number = _NUMBER.fullmatch(cell) or _GROUPED.fullmatch(cell)
    return "." in cell and bool(is_number) and not re.fullmatch(r"[-+]?[1-9][0-9]{0,2}\.[0-9]{3}", cell)

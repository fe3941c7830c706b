"""Cells of text as the numbers and truth values that they spell, so that filters work on them.

A whole field decides how its cells are read, so every cell is surveyed before the first is read.
"""

import re
from collections.abc import Iterable, Sequence

import orjson

Value = str | int | float | bool

# No leading zeros, and an exponent only after a point or with a sign: 007 and 12e45 are codes, not quantities.
_NUMBER = re.compile(
    r"[-+]?(?:(?P<whole>0|[1-9][0-9]{0,19})"
    r"|(?:0|[1-9][0-9]*)?\.[0-9]+(?:[eE][-+]?[0-9]{1,3})?"
    r"|[1-9][eE][-+][0-9]{1,3})"
)
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}(?:[,'’ \xa0\u202f][0-9]{3})+(?:\.[0-9]+)?")
_EITHER = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")  # a fraction, or so many thousands
_PLAIN = re.compile(r"(?:-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]{1,30})?,)*+")
_CODE = re.compile(r"\n[^\S\n]*(?:0[0-9]+|[0-9]+[eE][0-9]+|[0-9]{20,})[^\S\n]*(?=\n)")
_MARKED = re.compile(r"\n[^\S\n]*([-+−]?[0-9'’ \xa0\u202f]*[.,][-+0-9.,eE]+)[^\S\n]*(?=\n)")
_MAYBE_TYPED = re.compile(r"\n(?:[-+−.,\d\uff0d][-+\d.,eE'’ \xa0\u202f\uff0e]*|(?i:true|false))(?=\n)")
_OTHER_MARK = str.maketrans(",.", ".,")
_TO_ASCII = {ord("−"): "-"} | {ord(sign) + 0xFEE0: sign for sign in "-.0123456789"}  # and their full-width forms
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


def is_number(cell: str) -> bool:
    """Whether the cell spells a number, with either decimal mark."""
    text = cell.replace("−", "-")
    return any(_NUMBER.fullmatch(each) or _GROUPED.fullmatch(each) for each in (text, text.translate(_OTHER_MARK)))


class FieldReader:
    """One field of a text file. `survey` all its cells, `settle` the file's fields together, and then `read`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.codes = False
        """Whether a cell such as 007 shows that its digits are no quantities."""
        self.marks: set[str] = set()
        """The decimal marks that cells show beyond doubt."""
        self.mark: str | None = None
        self._first: dict[bool, str] = {}  # the first cell that stayed text, and the first that did not

    def survey(self, cells: Sequence[str]) -> None:
        if self.codes:
            return
        text = "\n" + "\n".join(cells) + "\n"
        self.codes = bool(_CODE.search(text))
        if any(mark in text and mark not in self.marks for mark in ".,"):
            for found in _MARKED.finditer(text):
                self.marks.update(_marks_shown(found[1].replace("−", "-")))
                if all(mark in self.marks or mark not in text for mark in ".,"):
                    break

    def read(self, cells: list[str]) -> Sequence[Value]:
        """The values of cells that have no space around them. An empty one stays empty."""
        if self.codes:
            return cells
        listed = ",".join(cells)
        values: Sequence[Value] = cells
        if (
            _PLAIN.fullmatch(listed + ",")
            and listed.count(",") < len(cells)
            and (self.mark != "," or "." not in listed)
        ):
            self._first.setdefault(False, cells[0])
            return list(orjson.loads(f"[{listed}]"))
        if _MAYBE_TYPED.search("\n" + "\n".join(cells) + "\n"):
            known = {cell: self._value(cell) for cell in dict.fromkeys(cells)}
            values = [known[cell] for cell in cells]
            self._keep_first(False, (cell for cell, value in known.items() if not isinstance(value, str)))
        self._keep_first(True, (value for value in values if value and isinstance(value, str)))
        return values

    def notes(self) -> list[str]:
        text = self._first.get(True, "")
        if _EITHER.fullmatch(text):
            return [f"{text} in {self.name!r} stays text, since its comma could be of either kind: give `decimal_mark`"]
        if len(self._first) < 2:
            return []
        return [
            f"{self.name!r} holds values such as {self._first[False]}, but also text such as {text!r}, "
            "which filters do not compare with them"
        ]

    def _keep_first(self, is_text: bool, cells: Iterable[str]) -> None:
        if is_text not in self._first and (cell := next(iter(cells), None)):
            self._first[is_text] = cell[:40]

    def _value(self, cell: str) -> Value:
        number = cell.translate(_TO_ASCII)
        if self.mark == ",":
            number = number.translate(_OTHER_MARK)
        # A mark is dropped only where the other is known to be the decimal one.
        if _GROUPED.fullmatch(number) and ("," not in number or self.mark in self.marks):
            number = re.sub(r"[^-+.0-9]", "", number)
        value = typed(number)
        return typed(cell) if isinstance(value, str) and number != cell else value


def settle_marks(fields: Sequence[FieldReader], stated: str | None, delimiter: str) -> None:
    """Give each field its decimal mark: as stated, as its own cells show, or as the rest of the file does."""
    shown = {mark for field in fields if not field.codes for mark in field.marks}
    for field in fields:
        field.marks = {stated} if stated else field.marks
        if not field.marks and shown == {"."}:
            field.marks = shown
        if field.marks:
            field.mark = "." if "." in field.marks else ","
        elif shown == {","} or (delimiter == ";" and not shown):
            field.mark = ","


def _marks_shown(cell: str) -> Iterable[str]:
    if not _EITHER.fullmatch(cell):
        for mark, spelled in (".", cell), (",", cell.translate(_OTHER_MARK)):
            if _NUMBER.fullmatch(spelled) or _GROUPED.fullmatch(spelled):
                yield mark

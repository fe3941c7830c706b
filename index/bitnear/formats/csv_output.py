"""Results as CSV for people, in which no text is a live spreadsheet formula."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched

import orjson

_FORMULA = re.compile(r"(?![-+][0-9]+(?:\.[0-9]+)?\Z)(?:[\t\r\n]|\s*[-+=@])")
_ROWS_A_CHUNK = 1000


def csv_rows(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """The header, then the rows, as chunks of whole lines."""
    yield csv_text([[defuse(column) for column in columns]])
    for chunk in batched(([_cell(value) for value in row] for row in rows), _ROWS_A_CHUNK, strict=False):
        yield csv_text(chunk)


def csv_text(rows: Sequence[Sequence[object]], delimiter: str = ",") -> str:
    """Rows as lines that end in LF."""
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return out.getvalue()


def defuse(text: str) -> str:
    """The text, behind an apostrophe if a spreadsheet would run it."""
    return f"'{text}" if _FORMULA.match(text) else text


def _cell(value: object) -> object:
    if isinstance(value, str):
        return defuse(value)
    if isinstance(value, float):
        return str(value).removesuffix(".0")  # 7 differing bits, not 7.0
    return orjson.dumps(value).decode() if isinstance(value, bool | dict | list) else value

"""Where a table starts in a text file, what separates its cells, and whether it has a header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from bitnear.errors import InvalidInput
from bitnear.formats.columns import could_be_vector, is_bit, is_packed, names_id, names_vector
from bitnear.formats.forms import SAMPLE_ROWS
from bitnear.formats.source import MAX_LINE
from bitnear.options import ReadOptions

NumberedRow = tuple[int, list[str]]
"""A row's first line and its cells."""

_DELIMITERS = "\t;,|"  # the rarer inside a cell, the earlier
_HEAD_LINES = 60
_HEAD_BYTES = 1 << 21
_DATA = re.compile(r"(?:0[xX])?(?:[0-9a-fA-F]{2})+|-?[0-9]+|\[[-0-9, ]+\]")
_DAMAGED = re.compile("[0-9a-fA-F]{8}")  # part of a vector, whatever else the cell holds


class Layout(NamedTuple):
    delimiter: str
    header: list[str] | None
    """None if the table starts with its data."""
    title_lines: list[int]
    sample: list[NumberedRow]
    rest: Iterator[NumberedRow]


def find_layout(lines: Iterator[str], options: ReadOptions) -> Layout:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    head = []
    size = 0
    for line in lines:
        head.append(line)
        size += len(line)
        if len(head) >= _HEAD_LINES or size > _HEAD_BYTES:
            break
    if head and (excel := re.fullmatch(r'"?sep=([^"\r\n])"?\s*', head[0], re.IGNORECASE)):
        delimiter, head[0] = excel[1], "\n"
    else:
        delimiter = max(_DELIMITERS, key=lambda delimiter: _fit(head, delimiter, options))
    records = _records(chain(head, lines), delimiter)
    first = list(islice(records, max(8, min(SAMPLE_ROWS, len(head) * _HEAD_BYTES // max(size, 1)))))
    if not first:
        return Layout(delimiter, None, [], [], records)
    rows = [cells for _, cells in first]
    start = _known_header(rows, options)
    headed = start is not None
    if start is None:
        start = _first_full_row(rows)
        headed = _is_header(rows[start], rows[start + 1 :])
    titles = [line for line, _ in first[:start]]
    return Layout(delimiter, rows[start] if headed else None, titles, first[start + headed :], records)


def _records(lines: Iterable[str], delimiter: str) -> Iterator[NumberedRow]:
    """The rows that hold anything."""
    table = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in table:
            if any(map(str.strip, cells)):
                yield line, cells
            line = table.line_num + 1
    except csv.Error as error:
        raise InvalidInput(f"line {line}: a quoted cell does not end properly ({error})") from None


def _fit(head: Sequence[str], delimiter: str, options: ReadOptions) -> tuple[bool, int, int]:
    """How well a delimiter explains the first lines; greater is better."""
    try:
        rows = [cells for cells in csv.reader(head, delimiter=delimiter, skipinitialspace=True) if len(cells) > 1]
    except csv.Error:
        return False, 0, 0
    widths = Counter(map(len, rows))
    return (
        any(names_vector(cell, options) for cell in _some_cells(rows[:20])),
        len(rows),
        max(widths.values(), default=0),
    )


def _some_cells(rows: Iterable[list[str]]) -> Iterator[str]:
    """The cells that could be names."""
    return (cell for cells in rows for cell in cells if 1 < len(cell) < 200 or cell.isalpha())


def _known_header(rows: Sequence[list[str]], options: ReadOptions) -> int | None:
    """The first row above the data that names a vector's column, and is no one-word title."""
    for i, cells in enumerate(rows[:20]):
        if _holds_vector(cells, rows[i + 1 :]):
            break
        if _filled(cells) < min(2, _usual(map(_filled, rows[i + 1 :] or [cells]))):
            continue
        if any(names_vector(cell, options) for cell in _some_cells([cells])):
            return i
    return None


def _first_full_row(rows: Sequence[list[str]]) -> int:
    """The first row that is neither a comment nor a title, which leaves most of the table's width empty."""
    usual = _usual(map(_filled, rows))
    for i, cells in enumerate(rows[:-1]):
        if _holds_vector(cells, rows[i + 1 :]):
            return i
        if usual == 1 and not _DATA.fullmatch(rows[i + 1][0].strip()) and any(_DATA.fullmatch(row[0]) for row in rows):
            continue
        if not cells[0].startswith("#") and _filled(cells) >= min(usual, max(2, usual // 2)):
            return i
    return len(rows) - 1


def _is_header(cells: Sequence[str], below: Sequence[list[str]]) -> bool:
    """Whether a row has words where the rows below have their vectors."""
    cells = [cell.strip() for cell in cells]
    if any(map(names_id, cells)):
        return not _holds_vector(cells, below)
    numbers = cells if cells[0] else cells[1:]
    if len(numbers) > 2 and numbers == [str(i) for i in range(len(numbers))]:  # as pandas names an array's columns
        return True
    if not below:
        return not any(map(_DATA.fullmatch, cells))
    # Each cell beside the middle one by length of those below it, so that one bad row decides nothing.
    columns = zip_longest(*below[:9], fillvalue="")
    pairs = [
        (cell, sorted(column, key=len)[(len(column) - 1) // 2].strip())
        for cell, column in zip(cells, columns, strict=False)
    ]
    bits = [cell for cell, under in pairs if is_bit(under)]
    if 2 * len(bits) >= max(len(pairs), 3):
        return bits[:3] == ["0", "1", "2"] or 2 * sum(map(is_bit, bits)) <= len(bits)
    cell, _ = max(pairs, key=lambda pair: (could_be_vector(pair[1]), bool(_DATA.fullmatch(pair[1])), len(pair[1])))
    return not could_be_vector(cell) and not _DAMAGED.search(cell)


def _holds_vector(cells: Sequence[str], below: Sequence[list[str]]) -> bool:
    """Whether a row has a vector above another one of that length, and so is data whatever else it says."""
    pairs = zip(cells, below[0] if below else [], strict=False)
    return any(len(cell) == len(under) >= 4 and is_packed(cell) and is_packed(under) for cell, under in pairs)


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _usual(counts: Iterable[int]) -> int:
    return Counter(counts).most_common(1)[0][0]

"""Where a table starts in a text file, what separates its cells, and whether it has a header.

A row is a header only on evidence. Any other is data, and is refused by its line if it holds no vector.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from bitnear.errors import InvalidInput
from bitnear.formats.columns import is_bit, is_packed
from bitnear.formats.fingerprints import is_smiles, is_spelled_as_smiles
from bitnear.formats.names import is_heading, same_name
from bitnear.formats.numbers import is_number
from bitnear.formats.source import MAX_LINE, ended_lines
from bitnear.options import ReadOptions

BLANKS = " "
"""As a delimiter: tabs in a line that has any, and otherwise runs of spaces."""

NumberedRow = tuple[int, list[str]]
"""A row's first line and its cells."""

_DELIMITERS = ("\t", ";", ",", "|", BLANKS)  # the rarer inside a cell, the earlier
_HEAD_ROWS = 40
_TRIED_CELLS = 64
_BLANK_CELL = re.compile(r"\S+(?: \|[^|]*\|(?=\s|$))?")  # a SMILES keeps its CXSMILES extension
_NO_VALUE = re.compile(r"error.*|fail.*|invalid.*|n/?a|nan|none|null|missing|[-?]+", re.IGNORECASE)
_KEY = re.compile(r"([A-Za-z_]\w+)=")


class Layout(NamedTuple):
    delimiter: str
    names: list[str]
    """Empty where a column has none."""
    header: list[str] | None = None
    start: int = 1
    """The first line that may be data."""
    titles: Sequence[NumberedRow] = ()
    keyed: bool = False
    """Whether each cell is written as name=value."""
    rest_is_name: bool = False
    """Whether blanks part only the vector from the rest of its line."""


def find_layout(head: str, options: ReadOptions, smi: bool) -> Layout:
    """The layout of a table that starts with this text."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    header_line = options.get("header_line")
    lines = list(islice(ended_lines(head), 5 * _HEAD_ROWS + (header_line or 0)))
    start, delimiter = 1, parse_delimiter(options.get("delimiter"))
    if lines and (excel := re.fullmatch(r'"?sep=([^"\r\n])"?\s*', lines[0], re.IGNORECASE)):
        start, delimiter, lines[0] = 2, delimiter or excel[1], "\n"
    if delimiter is None:
        order = (BLANKS, *_DELIMITERS) if smi else _DELIMITERS
        delimiter = max(order, key=lambda delimiter: _fit(_head_rows(lines, delimiter), delimiter, options, smi))
    numbered = _head_rows(lines, delimiter, _HEAD_ROWS + (header_line or 0))
    if not numbered:
        return Layout(delimiter, [], start=start)
    rows = [cells for _, cells in numbered]
    if header_line is None:
        first, headed = _find_start(rows, options)
    elif header_line:
        first, headed = next((i for i, (line, _) in enumerate(numbered) if line == header_line), -1), True
        if first < 0:
            raise InvalidInput(f"`header_line` is {header_line}, but no row starts on that line")
    else:
        first, headed = 0, False
    if headed:
        header = rows[first]
        names = header[1:] if header[0] == "#" and delimiter == BLANKS else [header[0].lstrip("# "), *header[1:]]
        return Layout(delimiter, names, header, numbered[first][0], numbered[:first])
    body = [cells for cells in rows[first:] if not cells[0].startswith("#")] or rows[first:]
    layout = Layout(delimiter, [""] * _usual(map(len, body)), None, numbered[first][0], numbered[:first])
    if len(keys := [key[1] for key in map(_KEY.match, body[0]) if key]) == len(body[0]) > 1 and not smi:
        return layout._replace(names=keys, keyed=True)
    if delimiter == BLANKS and _ends_in_a_name(body, smi):
        widths = (len(split_blanks(line, 2, True)) for line in lines[layout.start - 1 :] if not line.startswith("#"))
        return layout._replace(names=[""] * max(2, *widths, 2), rest_is_name=True)
    return layout


def parse_delimiter(option: object) -> str | None:
    delimiter = {"tab": "\t", "\\t": "\t", "space": BLANKS}.get(option, option) if isinstance(option, str) else option
    if delimiter is None or (isinstance(delimiter, str) and len(delimiter) == 1 and delimiter not in '"\r\n\0'):
        return delimiter
    raise InvalidInput(f"`delimiter` must be one character, tab or space, not {option!r}")


def split_rows(lines: Iterable[str], layout: Layout, line: int, *, strict: bool = True) -> Iterator[NumberedRow]:
    """The rows that hold anything, of lines that start at a number."""
    if layout.delimiter == BLANKS:
        for number, text in enumerate(lines, line):
            if not text.isspace():
                yield number, split_blanks(text, len(layout.names), layout.rest_is_name)
        return
    first, table = line, csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True, strict=strict)
    try:
        for cells in table:
            if any(map(str.strip, cells)):
                yield line, cells
            line = first + table.line_num
    except csv.Error as error:
        raise InvalidInput(f"line {line}: a quoted cell does not end properly ({error})") from None


def split_blanks(line: str, width: int, rest_is_name: bool) -> list[str]:
    """The cells of a line. The last of `width` columns may hold spaces."""
    line = line.strip(" \r\n")
    if rest_is_name and (first := _BLANK_CELL.match(line)):
        rest = line[first.end() :].lstrip(" ").removeprefix("\t")
        return [first[0], *rest.split("\t")] if rest else [first[0]]
    if "\t" in line:
        return line.split("\t")
    if " |" not in line:
        return line.split(maxsplit=width - 1)
    cells = list(_BLANK_CELL.finditer(line))
    if 0 < width < len(cells):
        return [cell[0] for cell in cells[: width - 1]] + [line[cells[width - 1].start() :]]
    return [cell[0] for cell in cells]


def _head_rows(lines: Sequence[str], delimiter: str, count: int = _HEAD_ROWS) -> list[NumberedRow]:
    rows = islice(split_rows(lines, Layout(delimiter, []), 1, strict=False), count)
    return [(line, [cell.strip() for cell in cells]) for line, cells in rows]


def _fit(numbered: Sequence[NumberedRow], delimiter: str, options: ReadOptions, smi: bool) -> tuple[int, bool, bool]:
    """How well a delimiter explains the first rows; greater is better."""
    rows = [cells for _, cells in numbered if not cells[0].startswith("# ")] or [[""]]
    width = _usual(map(len, rows))
    holding = sum(any(map(_is_vector, cells[:_TRIED_CELLS])) or _is_row_of_bits(cells) for cells in rows)
    named = width > 1 and any(len(cells) == width and _headings(cells, options) for cells in rows)
    return holding if smi else 2 * holding >= len(rows), named, width > 1 and (smi or delimiter != BLANKS)


def _find_start(rows: Sequence[list[str]], options: ReadOptions) -> tuple[int, bool]:
    """The first row below any titles and comments, and whether it is a header."""
    sound = next((i for i in range(len(rows)) if _is_data(rows[i], rows[i + 1 :])), len(rows))
    usual = _usual(map(_filled, rows[sound:] or rows[1:] or rows))
    claims = {
        i: (len(cells) >= usual, _filled(cells) >= usual, _headings(cells, options))
        for i, cells in enumerate(rows[:sound])
        if _headings(cells, options)
        and _filled(cells) + (not cells[0]) >= min(2, usual)
        and not _repeats_below(cells, rows[i + 1 :])
    }
    if claims:
        return max(claims, key=claims.__getitem__), True
    for i, cells in enumerate(rows[: min(sound, len(rows) - 1)]):
        below = rows[i + 1 :]
        if _is_numbering(cells):
            return i, True
        if not cells[0].startswith("#") and (_filled(cells) > 1 or usual == 1) and _contrasts(cells, below):
            return i, True
        is_title = len(cells) == 1 and (usual > 1 or " " in cells[0]) and not _resembles(cells, below)
        if not is_title and not cells[0].startswith("#"):
            return i, False
    return min(sound, len(rows) - 1), False


def _is_vector(cell: str) -> bool:
    return is_packed(cell) or (len(cell) > 2 and is_smiles(cell))


def _is_row_of_bits(cells: Sequence[str]) -> bool:
    some = cells[:_TRIED_CELLS]
    return 2 * sum(map(is_bit, some)) > max(len(some), 4)


def _is_data(cells: Sequence[str], below: Sequence[list[str]]) -> bool:
    """Whether a row has a vector above another one, and so is data whatever else it says."""
    pairs = zip(cells[:_TRIED_CELLS], below[0] if below else cells, strict=False)
    return _is_row_of_bits(cells) or any(_is_vector(cell) and _is_vector(under) for cell, under in pairs)


def _headings(cells: Sequence[str], options: ReadOptions) -> int:
    """How many cells name a column that we look for."""
    given = (options.get("vector_column"), options.get("id_column"))
    wanted = [name for option in given if option for name in (option, *option.split(":")) if not name.isdecimal()]
    return sum(is_heading(cell) or any(same_name(cell, name) for name in wanted) for cell in cells)


def _repeats_below(cells: Sequence[str], below: Sequence[list[str]]) -> bool:
    """Whether the row's only headings are values that the next row has too, such as `file` or `phash`."""
    unders = [*below[0], *[""] * len(cells)] if below else []
    headings = [(cell, under) for cell, under in zip(cells, unders, strict=False) if is_heading(cell)]
    return bool(headings) and all(_shape(cell) == _shape(under) != "a" or cell == under for cell, under in headings)


def _is_numbering(cells: Sequence[str]) -> bool:
    """Whether the row is 0, 1, 2 and so on, as pandas names an array's columns."""
    numbers = [cell for cell in cells if cell.isdecimal()]
    return len(numbers) > max(2, len(cells) // 2) and numbers == [str(i) for i in range(len(numbers))]


def _resembles(cells: Sequence[str], below: Sequence[list[str]]) -> bool:
    """Whether any cell is like those under it, or like a vector that went wrong."""
    for cell, unders in _with_columns(cells, below):
        if re.search("[0-9a-fA-F]{8}", cell) or (is_number(cell) and any(map(is_number, unders))):
            return True
        if any(map(_is_vector, unders)) and (not cell or _NO_VALUE.fullmatch(cell) or is_spelled_as_smiles(cell)):
            return True
        alike = {len(under) for under in unders} == {len(cell)} and not all(map(is_number, unders))
        if alike and re.search("[0-9=]|^[a-fA-F]+$", cell):
            return True
        if _shape(cell) not in ("", "a") and _shape(cell) in map(_shape, unders):
            return True
    return False


def _contrasts(cells: Sequence[str], below: Sequence[list[str]]) -> bool:
    """Whether a row has a word above a column of numbers or codes, and nothing like the rows below."""
    return not _resembles(cells, below) and any(
        re.search(r"[^\W\d]", cell)
        and not _NO_VALUE.fullmatch(cell)
        and unders
        and all(
            is_number(under) or is_bit(under) or ("0" in _shape(under) and not _is_vector(under)) for under in unders
        )
        for cell, unders in _with_columns(cells, below)
    )


def _ends_in_a_name(rows: Sequence[list[str]], smi: bool) -> bool:
    """Whether a vector starts each row, and what follows is no set of columns: it has no column of numbers."""
    if 2 * sum(_is_vector(cells[0]) or is_smiles(cells[0]) for cells in rows) < len(rows):
        return smi and not any(_is_vector(cell) for cells in rows for cell in cells[1:2])
    if len(set(map(len, rows))) > 1:
        return True
    columns = list(zip(*rows, strict=True))[1:]
    return not any(all(is_number(cell) and not (smi and cell.isdecimal()) for cell in column) for column in columns)


def _with_columns(cells: Sequence[str], below: Sequence[list[str]]) -> Iterator[tuple[str, list[str]]]:
    for i, cell in enumerate(cells[:_TRIED_CELLS]):
        yield cell, [row[i] for row in below[:9] if i < len(row) and row[i]]


def _shape(cell: str) -> str:
    """IMG_0042.jpg is a_0.a, and any words are a."""
    return re.sub(r"[0-9]+", "0", re.sub(r"[^\W\d_]+(?: [^\W\d_]+)*", "a", cell[:100]))


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _usual(counts: Iterable[int]) -> int:
    """The commonest, and of those the greatest."""
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count))

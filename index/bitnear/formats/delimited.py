"""Tables in text: CSV, TSV and SMILES files, as people and spreadsheets save them.

Our own exports have the columns id, vector, metadata (JSON) and the stamp. There an id is exact: one that a
spreadsheet would run, or that starts with a space or an apostrophe, stands behind an apostrophe.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import orjson

from bitnear.formats.csv_output import csv_text, defuse
from bitnear.formats.layout import BLANKS, NumberedRow, find_layout, split_rows
from bitnear.formats.model import STAMP, Batch, Header, write_stamp
from bitnear.formats.reader import BATCH_BYTES, BATCH_ROWS, Reader
from bitnear.formats.sheets import ColumnRows, Sheet
from bitnear.formats.source import Source, ended_lines, with_lf
from bitnear.formats.tables import read_sheet

_HEAD_CHARACTERS = 1 << 20
_PIECE_CELLS = 1 << 19
_NAMED_LINES = 5


def read_table(reader: Reader, source: Source) -> Iterator[Batch]:
    return read_sheet(reader, _TextTable(reader, source).sheet())


def write_table(header: Header, count: int, batches: Iterable[Batch], stamped: bool, delimiter: str) -> Iterator[bytes]:
    """The stamp is always there, since it also says that the ids are exact."""
    stamp = write_stamp(header)
    yield csv_text([["id", "vector", "metadata", STAMP]], delimiter).encode()
    for batch in batches:
        rows = [
            [_escaped(id), _json(vector) if header.precision else vector, _json(metadata) if metadata else "", stamp]
            for vector, id, metadata in batch.as_text(header)
        ]
        yield csv_text(rows, delimiter).encode()


def _json(value: object) -> str:
    return orjson.dumps(value).decode()


def _escaped(id: str | None) -> str:
    if id is None:
        return ""
    return f"'{id}" if id[:1] in "' " else defuse(id)


class _TextTable:
    def __init__(self, reader: Reader, source: Source) -> None:
        self._source, self._smi = source, reader.format == "smi"
        head = ""
        with source.looking_ahead():
            for _, block in source.blocks():
                head += block
                if len(head) > _HEAD_CHARACTERS // 2 and (head.count("\n") > 8 or len(head) > 16 * _HEAD_CHARACTERS):
                    break
        self._layout = layout = find_layout(head, reader.options, self._smi)
        self._unnamed = [f"column_{i}" for i, name in enumerate(layout.names, 1) if not name]
        self._names = _distinct([name or f"column_{i}" for i, name in enumerate(layout.names, 1)])
        self._passed: list[int] = []  # the first lines of comments and repeated headers
        self._passed_count = 0

        shown = {"\t": "tab", BLANKS: "space"}.get(layout.delimiter, layout.delimiter)
        reader.chose("delimiter", shown, f"the cells are parted by {shown!r}", ["tab", ";", ",", "|", "space"])
        if layout.titles:
            lines = _listed([line for line, _ in layout.titles], len(layout.titles))
            reader.notes.append(f"taken for a title or comment: {lines}, which starts {layout.titles[0][1][0][:40]!r}")
        if layout.header:
            ours = layout.start == 1 and "vector" in layout.header
            reader.chose("header_line", str(layout.start), f"line {layout.start} is the header", note=not ours)
        elif layout.names:
            reader.chose("header_line", "0", "the table has no header")
            if not layout.keyed and reader.options.get("header_line") is None:
                reader.advice[layout.start] = f" (if this line is the header, give `header_line` {layout.start})"

    def sheet(self) -> Sheet:
        return Sheet(self._pieces, self._source, self._unnamed, self._layout.delimiter, notes=self._notes)

    def _notes(self) -> list[str]:
        if not self._passed:
            return []
        return [f"taken for a comment, or for the header again: {_listed(self._passed, self._passed_count)}"]

    def _pieces(self) -> Iterator[ColumnRows]:
        self._passed, self._passed_count = [], 0
        blocks = self._source.blocks()
        lines: Iterator[str]
        for line, block in blocks:
            if '"' in block and self._layout.delimiter != BLANKS:  # a quoted cell may go on in the next block
                lines = chain.from_iterable(map(ended_lines, chain([block], (block for _, block in blocks))))
            elif line > self._layout.start and (rows := self._plain_rows(line, with_lf(block))):
                yield rows
                continue
            else:
                lines = ended_lines(block)
            above = max(self._layout.start - line, 0)
            yield from self._gathered(split_rows(islice(lines, above, None), self._layout, line + above))

    def _plain_rows(self, line: int, block: str) -> ColumnRows | None:
        """A block without quotes cut in one step, if each of its lines is a full row of data."""
        layout, count, width = self._layout, block.count("\n"), len(self._names)
        if layout.delimiter == BLANKS or layout.keyed or block.startswith("#") or "\n#" in block:
            return None
        cells = block.replace("\n", f"{layout.delimiter}\n{layout.delimiter}").split(layout.delimiter)
        if len(cells) != count * (width + 1) + 1 or cells[width :: width + 1].count("\n") != count:
            return None
        columns = [cells[i : -1 : width + 1] for i in range(width)]
        if not any(all(map(str.strip, column)) for column in columns):
            return None
        if layout.header and layout.header[-1] in map(str.strip, columns[-1]):
            return None
        return ColumnRows(range(line, line + count), dict(zip(self._names, columns, strict=True)))

    def _gathered(self, numbered: Iterator[NumberedRow]) -> Iterator[ColumnRows]:
        layout, width = self._layout, len(self._names)
        most = min(BATCH_ROWS, _PIECE_CELLS // max(width, 1) + 1)
        heading = layout.header[-1] if layout.header else None
        while True:
            lines: list[int] = []
            cells: list[str] = []
            faults: dict[int, str] = {}
            size = 0
            for line, row in numbered:
                if (row[0][:1] == "#" or len(row) != width or row[-1].strip() == heading) and self._passes(line, row):
                    continue
                if layout.keyed:
                    row = self._by_key(line, row, faults)
                elif len(row) != width:
                    row = self._fitted(line, row, faults)
                lines.append(line)
                cells += row
                size += len("".join(row))
                if len(lines) == most or size > BATCH_BYTES:
                    break
            if not lines:
                return
            yield ColumnRows(lines, {name: cells[i::width] for i, name in enumerate(self._names)}, faults)

    def _passes(self, line: int, row: list[str]) -> bool:
        """Whether a row is the header, perhaps again where files were joined, or a comment."""
        layout = self._layout
        if layout.header and line == layout.start:
            return True
        if row[0].startswith("#"):
            loose = self._smi or layout.delimiter == BLANKS or (row[0][1:2] == " " and len(row) != len(self._names))
            comment = loose or not any(map(str.strip, row[1:]))
        else:
            comment = False
        if not comment and [cell.strip() for cell in row] != layout.header:
            return False
        self._passed_count += 1
        self._passed += [line][: _NAMED_LINES - len(self._passed)]
        return True

    def _fitted(self, line: int, row: list[str], faults: dict[int, str]) -> list[str]:
        """Spreadsheets leave out empty cells at the end of a row, or add some."""
        width = len(self._names)
        if any(map(str.strip, row[width:])):
            faults[line] = (
                f"the row has {len(row)} cells, but the table has {width} columns: "
                "put quotes around text that holds the separator"
            )
        return row[:width] + [""] * (width - len(row))

    def _by_key(self, line: int, row: list[str], faults: dict[int, str]) -> list[str]:
        values = {key: value for key, _, value in (cell.strip().partition("=") for cell in row if cell.strip())}
        if strays := values.keys() - set(self._names):
            faults[line] = f"the row has the key {min(strays)[:40]!r}, which the first row lacks"
        return [values.get(name, "") for name in self._names]


def _distinct(names: list[str]) -> list[str]:
    """A name that comes again gets a number, as a repeated id does."""
    uses: Counter[str] = Counter()
    distinct = []
    for name in names:
        unique = name
        while uses[unique]:
            uses[name] += 1
            unique = f"{name}#{uses[name]}"
        uses[unique] += 1
        distinct.append(unique)
    return distinct


def _listed(lines: list[int], count: int) -> str:
    more = f" and {count - _NAMED_LINES:,} more" if count > _NAMED_LINES else ""
    return f"line{'s' * (count > 1)} {', '.join(map(str, lines[:_NAMED_LINES]))}{more}"

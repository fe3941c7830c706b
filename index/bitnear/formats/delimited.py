"""CSV and TSV, as people and spreadsheets save them.

Our own exports have the columns id, vector, metadata (JSON) and the stamp. There an id is exact: one that a
spreadsheet would run, or that starts with a space or an apostrophe, stands behind an apostrophe.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import orjson

from bitnear.arguments import parse_json
from bitnear.errors import InvalidInput
from bitnear.formats.columns import ColumnChooser, bit_of, fold
from bitnear.formats.csv_output import csv_text, defuse
from bitnear.formats.forms import LIST_FORMS, settle_form
from bitnear.formats.json_fields import as_metadata, merged
from bitnear.formats.layout import Layout, NumberedRow, find_layout
from bitnear.formats.model import STAMP, Batch, Header, check_stamp, read_stamp, write_stamp
from bitnear.formats.molecules import batch_molecules
from bitnear.formats.numbers import FieldReader, typed
from bitnear.formats.reader import Reader, Row
from bitnear.results import Metadata

_INTEGERS = re.compile(r"[\[(]?(?:\s*-?[0-9]{1,20}(?![0-9])\s*[,;]?)*+\s*[\])]?")
_SEPARATED = re.compile(r"[0-9][\s,;]")


def read_table(reader: Reader) -> Iterator[Batch]:
    layout = find_layout(reader.source.lines(), reader.options)
    if not layout.sample:
        reader.settle(Header())
        return iter(())
    table = _Table(reader, layout)
    records = (record for record in chain(layout.sample, layout.rest) if table.is_data(record[1]))
    if table.form == "smiles":
        reader.settle_molecules()
        return batch_molecules(reader, records, "SMILES", table.smiles, table.labels)
    sample = table.sound_vectors(layout.sample)
    decode = settle_form(reader, sample, table.form, read_stamp(table.stamp) if table.stamp else Header())

    def parse(cells: list[str]) -> Row:
        id, metadata = table.labels(cells)
        return decode(table.vector(cells)), id, metadata

    return reader.batch(records, parse)


def write_table(header: Header, count: int, batches: Iterable[Batch], stamped: bool, delimiter: str) -> Iterator[bytes]:
    """The stamp is always there, since it also says that the ids are exact."""
    stamp = write_stamp(header)
    yield csv_text([["id", "vector", "metadata", STAMP]], delimiter).encode()
    for batch in batches:
        rows = [
            [_escaped(id), digits, orjson.dumps(metadata).decode() if metadata else "", stamp]
            for digits, id, metadata in batch.as_text(header.bit_order or "big")
        ]
        yield csv_text(rows, delimiter).encode()


def _escaped(id: str | None) -> str:
    if id is None:
        return ""
    return f"'{id}" if id[:1] in "' " else defuse(id)


class _Table:
    """The meaning of each column."""

    def __init__(self, reader: Reader, layout: Layout) -> None:
        self._header = layout.header
        width = (
            len(layout.header) if layout.header else Counter(len(row) for _, row in layout.sample).most_common(1)[0][0]
        )
        self._names = [name.strip() or f"column_{i}" for i, name in enumerate(layout.header or [""] * width, 1)]
        name, uses = Counter(self._names).most_common(1)[0]
        if uses > 1:
            raise InvalidInput(f"the header has {uses} columns named {name!r}")
        sample = [[cell.strip() for cell in self._padded(cells)] for _, cells in layout.sample]
        columns = ColumnChooser(self._names, sample, reader.options)
        self._vector = columns.vector()
        self.form = columns.form(self._vector)
        self._id = columns.id(self._vector)
        self._stamp = columns.named(STAMP)
        self.stamp = "" if self._stamp is None else sample[0][self._stamp]
        self._json = columns.named("metadata")
        taken = {self._id, self._stamp, self._json, *([] if self.form == "smiles" else self._vector)}
        self._fields = {
            i: FieldReader(name, [row[i] for row in sample], layout.delimiter, reader.notes)
            for i, name in enumerate(self._names)
            if i not in taken
        }

        if layout.title_lines:
            reader.notes.append(f"the table starts below line {layout.title_lines[-1]}")
        if reader.options.get("vector_column") is None and fold(self._names[self._vector[0]]) != "vector":
            reader.notes.append(f"the vectors are read from {columns.describe(self._vector)}")
        if reader.options.get("id_column") is None and self._id != columns.named("id"):
            reader.notes.append(f"the ids are read from {self._names[self._id or 0]!r}")
        if reader.options.get("id_column") is None and self._id is None and self._fields:
            reader.notes.append("no column is taken for the id: id_column names one")

    def is_data(self, cells: list[str]) -> bool:
        """False for a comment, and for the header again where files were joined."""
        return cells != self._header and not (cells[0].startswith("#") and not any(cells[1:]))

    def smiles(self, cells: list[str]) -> str:
        return self._padded(cells)[self._vector[0]].strip()

    def vector(self, cells: list[str]) -> Any:
        """The row's vector, in one of the forms that JSON would give it."""
        cells = self._padded(cells)
        if len(self._vector) == 1:
            return self._value(cells[self._vector[0]].strip())
        values = [cells[i] for i in self._vector]
        if self.form != "bits":
            return [typed(value) for value in values]
        if set(values) <= {"0", "1"}:
            return "".join(values)
        bits = {value: bit_of(value) for value in set(values)}
        if None in bits.values():
            i = next(i for i in self._vector if bits[cells[i]] is None)
            raise InvalidInput(f"the column {self._names[i]!r} must be 0 or 1, not {cells[i][:40]!r}")
        return [bits[value] for value in values]

    def sound_vectors(self, records: Iterable[NumberedRow]) -> list[Any]:
        """The vectors that show the table's form. If every one is faulty, the first fault is the file's."""
        vectors, faults = [], []
        for line, cells in records:
            try:
                vectors.append(self.vector(cells))
            except InvalidInput as error:
                faults.append(f"line {line}: {error}")
        if not vectors:
            raise InvalidInput(faults[0])
        return vectors

    def labels(self, cells: list[str]) -> tuple[str | None, Metadata | None]:
        """The row's id and metadata."""
        if len(cells) > len(self._names) and any(map(str.strip, cells[len(self._names) :])):
            raise InvalidInput(
                f"the row has {len(cells)} cells, but the table has {len(self._names)} columns: "
                "put quotes around text that holds the separator"
            )
        cells = self._padded(cells)
        exact = self._stamp is not None and check_stamp(cells[self._stamp].strip(), self.stamp)
        id = "" if self._id is None else cells[self._id]
        fields = {field.name: field.read(cells[i]) for i, field in self._fields.items() if cells[i].strip()}
        metadata = None
        if self._json is not None and (text := cells[self._json].strip()):
            if text.startswith("{"):
                metadata = as_metadata(parse_json("metadata", text))
            else:
                fields[self._names[self._json]] = typed(text)
        return id.removeprefix("'") if exact and id else id.strip() or None, merged(metadata, fields)

    def _value(self, cell: str) -> Any:
        if not cell and self.form != "ones":
            raise InvalidInput("the vector is missing")
        if cell.isalnum() and self.form not in LIST_FORMS:
            return cell
        listed = self.form in LIST_FORMS or cell.startswith(("[", "(")) or _SEPARATED.search(cell)
        if listed and _INTEGERS.fullmatch(cell):
            return [int(number) for number in re.findall("-?[0-9]+", cell)]
        if cell.startswith("[") and "..." in cell:
            raise InvalidInput(
                "the vector was printed with '...' in place of most values: save it as a list, or as hex"
            )
        return parse_json("the vector", cell) if cell.startswith(("[", "{")) else cell

    def _padded(self, cells: list[str]) -> list[str]:
        """Spreadsheets leave out empty cells at the end of a row."""
        return cells if len(cells) >= len(self._names) else cells + [""] * (len(self._names) - len(cells))

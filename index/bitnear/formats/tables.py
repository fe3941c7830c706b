"""A sheet as batches of vectors, ids and metadata. Every format of tables ends here."""

import math
import reprlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import batched, chain, islice
from operator import itemgetter
from typing import Any

import numpy as np

from bitnear.arguments import parse_json
from bitnear.errors import InvalidInput
from bitnear.formats.arrays import UnstatedOrder, pack
from bitnear.formats.columns import ColumnChooser, VectorColumns, bit_of, name_kind
from bitnear.formats.fingerprint_types import Recipe
from bitnear.formats.fingerprints import SMILES_FIELD, Molecule, Notation, compute_all
from bitnear.formats.forms import SAMPLE_ROWS, OpenChoice, cell_value, decode_as, decode_column, settle_form
from bitnear.formats.model import STAMP, Batch, Header, check_stamp, read_stamp
from bitnear.formats.numbers import FieldReader, settle_marks, typed
from bitnear.formats.reader import Reader, Row, unless_blank
from bitnear.formats.sheets import RecordRows, Sheet, SheetRows, as_cells
from bitnear.packing import BIT_ORDERS, Packed
from bitnear.results import Column, Metadata

_MAX_FIELD_NOTES = 20
_EXAMPLES = 3


def read_sheet(reader: Reader, sheet: Sheet) -> Iterator[Batch]:
    with ExitStack() as ahead:
        if sheet.source:
            ahead.enter_context(sheet.source.looking_ahead())
        first = next((rows.part(0, SAMPLE_ROWS) for rows in sheet.pieces() if len(rows.lines)), None)
    if first is None:
        reader.settle(sheet.stated)
        return iter(())
    if all(line in first.faults for line in first.lines):
        raise InvalidInput(f"{reader.unit} {first.lines[0]}: {first.faults[first.lines[0]]}")
    return _SheetReader(reader, sheet, first).batches()


def as_id(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    # pandas makes floats of whole numbers as soon as one is missing.
    if type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53):
        return str(int(value))
    raise InvalidInput(f"the id must be a string or an integer, not {reprlib.repr(value)}")


def as_metadata(value: object) -> Metadata | None:
    if value is None or isinstance(value, dict):
        return value
    raise InvalidInput(f"metadata must be a JSON object, not {reprlib.repr(value)}")


class _SheetReader:
    """The meaning of each column, settled from the first rows."""

    def __init__(self, reader: Reader, sheet: Sheet, first: SheetRows) -> None:
        self._reader, self._sheet, self._text = reader, sheet, sheet.delimiter is not None
        sample = {name: self._sampled(first.column(name)) for name in first.names() if name != sheet.molfile}
        reader.columns = [Column(name, "metadata", _examples(cells)) for name, cells in sample.items()]
        chooser = ColumnChooser(reader, sample, sheet.unnamed)
        keyed = isinstance(first, RecordRows) and not self._text  # any object may be the first to have a key
        self._stamp_column = chooser.named(STAMP) or (STAMP if keyed else None)
        self._json = chooser.named("metadata") or ("metadata" if keyed else None)
        self._stamp = sample.get(self._stamp_column or "", [None])[0]
        stated = read_stamp(self._stamp) if self._stamp else sheet.stated

        candidates = [VectorColumns([sheet.molfile], "smiles")] if sheet.molfile else chooser.vector_candidates()
        vector = candidates[0] if sheet.molfile else chooser.vector(candidates)
        self._title = (
            sheet.title if reader.options.get("id_column") is None and any(sample.get(sheet.title or "", ())) else None
        )
        self._id = chooser.id(candidates, needed=not self._title)
        if self._title:
            reader.chose("id_column", self._title, "the ids are the molecules' titles", list(sample))
        elif self._id is None and keyed and reader.options.get("id_column") is None:
            self._id, reader.repeated_ids = "id", reader.options.get("repeated_ids") or "error"
        roles = dict.fromkeys(vector.columns if vector else (), "vector") | {self._title or self._id or "": "id"}
        reader.columns = [column._replace(role=roles.get(column.name, column.role)) for column in reader.columns]

        self._recipe: Recipe | None = None
        if vector is None:
            if any(len(each.columns) == 1 and each.form != "smiles" for each in candidates):
                self._ask_order(stated, "00", None, 8)
            reader.refuse_open_choices()
        assert vector
        self._vector, self._form = vector
        self._taken = {self._stamp_column, self._json, self._title or self._id, *self._vector}
        if self._form == "smiles":
            self._recipe = reader.settle_molecules()
            if not sheet.molfile and "smiles" in sample and self._vector != ["smiles"]:  # so it keeps its own name
                self._taken -= {*self._vector} - {self._id}
        elif reader.takes_reals(stated, values := list(map(self._numbers, self._vector_cells(first)))):
            lengths = Counter(len(value) for value in values if isinstance(value, list | np.ndarray))
            reader.settle_reals(
                stated,
                reader.expected.bits
                if reader.expected.bits in lengths
                else max(lengths, key=lengths.__getitem__, default=None),
            )
        else:
            self._settle_form(first, stated)
        self._fields: dict[str, FieldReader] = {}
        self._first = first

    def batches(self) -> Iterator[Batch]:
        reader = self._reader
        if self._text:
            yield from self._survey()
        step = 1 + SAMPLE_ROWS // 10 if reader.preview else reader.batch_rows
        pieces = (
            rows if len(rows.lines) <= step else rows.part(start, start + step)
            for rows in self._sheet.pieces()
            for start in range(0, len(rows.lines), step)
        )
        if self._recipe:
            yield from self._molecule_batches(pieces, self._recipe)
        else:
            yield from map(self._vector_batch, pieces)
        reader.notes += self._sheet.notes()
        reader.notes += islice(chain.from_iterable(field.notes() for field in self._fields.values()), _MAX_FIELD_NOTES)

    def _sampled(self, column: Any) -> list[Any]:
        return [cell.strip() or None for cell in column] if self._text else as_cells(column)

    def _ask_order(self, stated: Header, value: Any, form: str | None, bits: int) -> None:
        """Ask for the bit order, if a vector such as this one needs it."""
        try:
            decode_as(value, form, Header(bits, self._reader.order_of(stated)))
        except UnstatedOrder as error:
            self._reader.ask("bit_order", str(error), BIT_ORDERS)
        except InvalidInput:
            pass  # its row will answer for that

    def _settle_form(self, first: SheetRows, stated: Header) -> None:
        reader, values, faults = self._reader, [], []
        for line, cells in zip(first.lines, self._vector_cells(first), strict=True):
            try:
                if (value := self._value(cells)) is None or (isinstance(value, str) and not value):
                    raise InvalidInput("the vector is missing")
                values.append(value)
            except InvalidInput as error:
                faults.append(f"{reader.unit} {line}: {error}")
        if any(isinstance(value, dict) and "smiles" in value for value in values):
            reader.settle_molecules()
            return
        bits = stated.bits or reader.expected.bits
        try:
            if not stated.bits:
                self._form, bits = settle_form(values, self._form, bits, name_kind(self._vector[0]))
        except OpenChoice as choice:
            reader.ask(choice.option, str(choice), choice.candidates)
        if bits is None and not values:
            raise InvalidInput(
                f"{faults[0]}. None of the first {len(faults):,} rows is sound: "
                "if later ones are, give `bits` and `skip_invalid`"
            )
        if self._stamp and self._form is None and self._text:
            self._form = "hex"
        if bits and values:
            self._ask_order(stated, values[0], self._form, bits)
        reader.settle(stated._replace(bits=bits))
        reader.chose("bits", str(bits), f"each vector has {reader.bits:,} bits")

    def _survey(self) -> Iterator[Batch]:
        """Show every cell to its field. Empty batches meanwhile let the caller give up."""
        reader, sheet = self._reader, self._sheet
        with ExitStack() as ahead:
            pieces: Iterator[SheetRows] = iter([self._first])
            if sheet.source and not reader.preview and (sheet.molfile or self._first.cells(self._taken)):
                ahead.enter_context(sheet.source.looking_ahead())
                pieces = sheet.pieces()
            for number, rows in enumerate(pieces):
                for name, cells in rows.cells(self._taken).items():
                    self._field(name).survey(cells)
                if number:
                    yield Batch(reader.stack([]))
        settle_marks(list(self._fields.values()), reader.options.get("decimal_mark"), sheet.delimiter or "")

    def _field(self, name: str) -> FieldReader:
        return self._fields.get(name) or self._fields.setdefault(name, FieldReader(name))

    def _vector_batch(self, rows: SheetRows) -> Batch:
        reader = self._reader
        header = reader.header._replace(bit_order=reader.order)
        if not rows.faults and (vectors := self._all_vectors(rows, header)) is not None:
            with suppress(InvalidInput):
                return reader.whole(Batch(vectors, *self._all_labels(rows), rows.lines))
        records = zip(rows.lines, self._vector_cells(rows), self._labels(rows), strict=True)

        def parse(record: tuple[int, Any, Any]) -> Row:
            line, cells, labels = record
            if line in rows.faults:
                raise InvalidInput(rows.faults[line])
            id, metadata = self._settled_labels(*labels)
            if header.precision:
                return reader.real_row(self._numbers(cells)), id, metadata
            return decode_as(self._value(cells), self._form, header), id, metadata

        return reader.one_by_one(((record[0], record) for record in records), parse)

    def _molecule_batches(self, pieces: Iterator[SheetRows], recipe: Recipe) -> Iterator[Batch]:
        reader = self._reader
        notation: Notation = "molfile" if self._sheet.molfile else "SMILES"

        def records() -> Iterator[tuple[int, str, str | None, Any]]:
            for rows in pieces:
                for line, cell, labels in zip(rows.lines, self._vector_cells(rows), self._labels(rows), strict=True):
                    text = cell.get("smiles") if isinstance(cell, dict) else cell
                    text = "" if text is None else str(text) if self._sheet.molfile else str(text).strip()
                    yield line, text, rows.faults.get(line, None if text else "the SMILES is missing"), labels

        def parse(computed: tuple[tuple[int, str, str | None, Any], Molecule | str]) -> Row:
            (_, _, fault, labels), molecule = computed
            if fault or isinstance(molecule, str):
                raise InvalidInput(fault or molecule)
            id, metadata = self._settled_labels(*labels)
            return molecule.packed, id, {SMILES_FIELD: molecule.smiles} | (metadata or {})

        step = SAMPLE_ROWS // 10 if reader.preview else min(reader.batch_rows, 2000)
        every = islice(records(), SAMPLE_ROWS) if reader.preview else records()
        with closing(compute_all(every, itemgetter(1), notation, recipe, reader.bits)) as done:
            for some in batched(done, step, strict=False):
                yield reader.one_by_one(((computed[0][0], computed) for computed in some), parse)

    def _vector_cells(self, rows: SheetRows) -> Sequence[Any]:
        columns = [as_cells(rows.column(name)) for name in self._vector]
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))

    def _value(self, cells: Any) -> Any:
        """A row's vector, in one of the forms that JSON would give it."""
        if len(self._vector) == 1:
            return cell_value(cells.strip(), self._form) if isinstance(cells, str) else cells
        if self._form != "bits":
            return [typed(cell) if isinstance(cell, str) else cell for cell in cells]
        bits = [bit_of(cell) for cell in cells]
        if None not in bits:
            return bits
        if {str(cell).strip().removesuffix(".0") for cell in cells} <= {"-1", "1"}:
            return [int(bit or 0) for bit in bits]
        name, cell = self._vector[bits.index(None)], cells[bits.index(None)]
        hint = ": make bits of counts first" if str(cell).isdecimal() else ""
        raise InvalidInput(f"the column {name!r} must be 0 or 1, not {reprlib.repr(cell)}{hint}")

    def _numbers(self, cells: Any) -> Any:
        """A row's embedding, if it is one. Text that spells no numbers stays as it is, for the error to show."""
        if len(self._vector) > 1:
            return [typed(cell.strip()) if isinstance(cell, str) else cell for cell in cells]
        with suppress(InvalidInput):
            return cell_value(cells.strip()) if isinstance(cells, str) else cells
        return cells

    def _all_vectors(self, rows: SheetRows, header: Header) -> Packed | None:
        columns = [rows.column(name) for name in self._vector]
        if header.precision:
            whole = len(columns) == 1 and isinstance(columns[0], np.ndarray) and columns[0].ndim == 2
            with suppress(InvalidInput):
                return self._reader.real_rows(columns[0]) if whole else None
            return None
        if len(columns) == 1:
            return decode_column(columns[0], self._form, header)
        if self._form == "bits" and len(columns) == header.bits:
            if self._text and all(set(cells) <= {"0", "1"} for cells in columns):
                columns = [np.frombuffer("".join(cells).encode(), np.uint8) & 1 for cells in columns]
            with suppress(ValueError):
                return pack(np.array(columns).T, header.bits, None, "")[0]
        return None

    def _all_labels(self, rows: SheetRows) -> tuple[Sequence[str | None] | None, Sequence[Metadata | None] | None]:
        special = filter(None, (self._stamp_column, self._json))
        if any(cell not in (None, "") for name in special for cell in as_cells(rows.column(name))):
            ids, metadata = zip(*(self._settled_labels(*labels) for labels in self._labels(rows)), strict=True)
            return unless_blank(ids), unless_blank(metadata)
        cells = as_cells(rows.column(self._id)) if self._id else []
        if self._text:
            cells = [cell.strip() or None for cell in cells]
        elif not set(map(type, cells)) <= {str}:
            cells = list(map(as_id, cells))
        return unless_blank(cells), unless_blank([row or None for row in rows.fields(self._taken, self._read)])

    def _labels(self, rows: SheetRows) -> Iterator[tuple[Any, ...]]:
        """For each row, the arguments of `_settled_labels`."""
        blank = ["" if self._text else None] * len(rows.lines)
        names = self._title or self._id, self._stamp_column, self._json
        columns = [as_cells(rows.column(name)) if name else blank for name in names]
        return zip(*columns, rows.fields(self._taken, self._read), strict=True)

    def _settled_labels(self, id: Any, stamp: Any, nested: Any, fields: Metadata) -> tuple[str | None, Metadata | None]:
        """A row's id, and its metadata: that of its column `metadata` together with its other fields."""
        exact = check_stamp(stamp.strip() if self._text else stamp, self._stamp)
        if self._text:
            id = id.removeprefix("'") if exact and id else id.strip() or None
            if id is None and self._title and self._id in fields:
                id = str(fields.pop(self._id))
            nested = nested.strip() or None
        if isinstance(nested, str) and nested.startswith("{"):
            nested = parse_json("metadata", nested)
        elif isinstance(nested, str) and self._json:
            fields[self._json], nested = typed(nested) if self._text else nested, None
        metadata = as_metadata(nested)
        if metadata and fields and (twice := metadata.keys() & fields.keys()):
            raise InvalidInput(f"the field {min(twice)!r} stands both inside metadata and beside it")
        return as_id(id), (metadata or {}) | fields if fields else metadata

    def _read(self, name: str, cells: Any) -> Sequence[Any]:
        if self._text:
            return self._field(name).read(list(map(str.strip, cells)))
        if isinstance(cells, np.ndarray) and (cells.dtype.kind != "f" or np.isfinite(cells).all()):
            return list(cells.tolist())
        values = cells.tolist() if isinstance(cells, np.ndarray) else cells
        return values if set(map(type, values)) <= {str, int, bool, type(None)} else list(map(_json_value, values))


def _json_value(value: Any) -> Any:
    """A frame's cell as JSON can hold it. NaN is how frames say that it is empty."""
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return list(map(_json_value, value))
    if isinstance(value, dict):
        return {key: _json_value(item) for key, item in value.items()}
    return value.hex() if isinstance(value, bytes) else value


def _examples(cells: Sequence[Any]) -> list[str]:
    filled = (cell for cell in cells if cell is not None)
    return [(cell.hex() if isinstance(cell, bytes) else str(cell))[:60] for cell in islice(filled, _EXAMPLES)]

"""Parquet, and the tables of pandas, Polars and Arrow. All go through PyArrow, which loads on first use."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any

import numpy as np
import orjson

from bitnear.arguments import json_text, parse_json
from bitnear.errors import InvalidInput, LimitExceeded, MissingExtra
from bitnear.formats.model import STAMP, Batch, Header, read_stamp, write_stamp
from bitnear.formats.objects import is_bit_object, plain_vector
from bitnear.formats.reader import BATCH_BYTES, BATCH_ROWS, Reader
from bitnear.formats.reals import as_reals
from bitnear.formats.sheets import ColumnRows, Sheet
from bitnear.formats.source import Source
from bitnear.formats.tables import read_sheet
from bitnear.packing import reorder
from bitnear.work import FilePath, Progress

PARQUET_MAGIC = b"PAR1"

_INDEX = "__index_level_0__"  # what PyArrow calls the index of pandas, if that has no name
_PIECE_VALUES = 1 << 22
_MAX_COLUMN_BYTES = 1 << 30  # of one row group, which may be unpacked at once


def read_frame(reader: Reader, frame: object, progress: Progress | None) -> Iterator[Batch]:
    table = as_arrow(frame)

    def batches() -> Iterator[Any]:
        done = 0
        for batch in table.to_batches(BATCH_ROWS):
            yield batch
            if progress:
                progress(done := done + len(batch), len(table))

    return read_sheet(reader, _sheet(reader, table.schema, batches, None))


def read_parquet(reader: Reader, source: Source) -> Iterator[Batch]:
    arrow, stream = _arrow(), source.seekable()
    with _parsing():
        file = arrow.parquet.ParquetFile(stream)
        schema, layout = file.schema_arrow, file.metadata
        groups = [layout.row_group(i) for i in range(layout.num_row_groups)]
        columns = [(group.column(i), group.num_rows) for group in groups for i in range(group.num_columns)]
        if any(column.total_uncompressed_size > _MAX_COLUMN_BYTES for column, _ in columns):
            raise LimitExceeded(f"a column unpacks to more than {_MAX_COLUMN_BYTES:,} bytes: write smaller row groups")
        # One long value may stand for every row, so dictionaries stay as they are until their rows are counted.
        repeated = {column.path_in_schema for column, _ in columns if column.has_dictionary_page}
        texts = [field.name for field in schema if field.name in repeated and _is_text(field.type)]
        file = arrow.parquet.ParquetFile(stream, metadata=layout, read_dictionary=texts, buffer_size=1 << 20)
    widest = max((column.num_values // max(rows, 1) for column, rows in columns), default=1)
    step = min(BATCH_ROWS, _PIECE_VALUES // max(widest, len(schema), 1))
    if not step:
        raise LimitExceeded(f"the rows have more than the limit of {_PIECE_VALUES:,} values each")

    def batches() -> Iterator[Any]:
        source.rewind_count()
        with _parsing():
            yield from file.iter_batches(step, use_threads=False)
        stream.seek(0, io.SEEK_END)
        source.count(0)

    return read_sheet(reader, _sheet(reader, schema, batches, source))


def write_parquet(header: Header, count: int, batches: Iterable[Batch], stamped: bool) -> Iterator[bytes]:
    """The columns id, vector (packed bytes, or floats) and metadata (JSON), with the stamp in the schema."""
    arrow, sink = _arrow(), _Sink()
    kind = arrow.list_(arrow.float32(), header.bits) if header.precision else arrow.binary()
    columns = {"id": arrow.string(), "vector": kind, "metadata": arrow.string()}
    schema = arrow.schema(columns, {STAMP: write_stamp(header)})
    with arrow.parquet.ParquetWriter(sink, schema) as writer:
        for batch in batches:
            blanks = [None] * len(batch.vectors)
            if header.precision:
                values = as_reals(batch.vectors, header.precision).astype(np.float32).ravel()
                vectors = arrow.FixedSizeListArray.from_arrays(values, header.bits)
            else:
                vectors = [row.tobytes() for row in reorder(batch.vectors, header.bit_order or "big")]
            metadata = [orjson.dumps(fields).decode() if fields else None for fields in batch.metadata or blanks]
            writer.write_table(arrow.table([list(batch.ids or blanks), vectors, metadata], schema=schema))
            yield sink.take()
    yield sink.take()


def save_frame(frame: object, path: FilePath) -> None:
    """Write a table as the Parquet file that imports just as it would."""
    _arrow().parquet.write_table(as_arrow(frame), path)


def as_arrow(frame: Any) -> Any:
    """Any table as Arrow's. Molecules become SMILES, bit vectors lists of bools, and mixed values JSON."""
    arrow = _arrow()
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        if frame.index.names != [None] or type(frame.index).__name__ != "RangeIndex":
            names = [_INDEX] if frame.index.names == [None] else None
            frame = frame.reset_index(names=names, drop=frame.index.name in frame.columns, allow_duplicates=True)
        series = [frame.iloc[:, i] for i in range(frame.shape[1])]
        series = [each.sparse.to_dense() if hasattr(each, "sparse") else each for each in series]
        arrays = [
            _from_objects(each.where(each.notna(), None).tolist()) if each.dtype == object else arrow.array(each)
            for each in series
        ]
    elif hasattr(frame, "get_columns"):
        series = frame.get_columns()
        arrays = [_from_objects(each.to_list()) if str(each.dtype) == "Object" else each.to_arrow() for each in series]
    elif hasattr(frame, "__arrow_c_stream__"):
        with suppress(arrow.ArrowException):
            return arrow.table(frame)
        raise InvalidInput("the table must have columns: give a whole frame, not one series")
    else:
        raise InvalidInput(f"the table must be one of pandas, Polars or Arrow, not a {type(frame).__name__}")
    return arrow.Table.from_arrays(arrays, [str(each.name) for each in series])


def _arrow() -> Any:
    if find_spec("pyarrow") is None:
        raise MissingExtra("Parquet and data frames need PyArrow: install it with `pip install 'bitnear[arrow]'`")
    import pyarrow
    import pyarrow.compute
    import pyarrow.parquet

    return pyarrow


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except (_arrow().ArrowException, OSError) as error:
        raise InvalidInput(f"the data is not Parquet, or is damaged: {error}") from None


def _from_objects(values: list[Any]) -> Any:
    arrow = _arrow()
    if any(map(is_bit_object, values)):
        pieces = (values[start : start + BATCH_ROWS] for start in range(0, len(values), BATCH_ROWS))
        kind = arrow.list_(arrow.bool_())
        return arrow.chunked_array([arrow.array(list(map(plain_vector, piece)), kind) for piece in pieces])
    values = [plain_vector(value)["smiles"] if hasattr(value, "GetNumAtoms") else value for value in values]
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) <= 1 and kinds != {dict}:
        with suppress(arrow.ArrowException, OverflowError):
            return arrow.array(values)
    texts = [None if value is None else json_text("a cell", plain_vector(value, "a cell")) for value in values]
    return arrow.array(texts, arrow.string()).cast(arrow.json_())


def _sheet(reader: Reader, schema: Any, batches: Any, source: Source | None) -> Sheet:
    reader.unit, names = "row", schema.names
    if len(set(names)) < len(names):
        raise InvalidInput(f"the table has two columns named {next(name for name in names if names.count(name) > 1)!r}")
    order = sorted(range(len(names)), key=lambda i: names[i] != _INDEX)
    names = ["column_1" if name == _INDEX else name for name in names]

    def pieces() -> Iterator[ColumnRows]:
        row = 0
        for batch in batches():
            row_bytes = sum(map(_row_bytes, batch.columns))
            step = max(4 * BATCH_BYTES // max(row_bytes, 1), 1)
            for start in range(0, len(batch), step):
                arrays = [_expanded(column) for column in batch.slice(start, step).columns]
                if source:
                    source.count(sum(array.nbytes for array in arrays))
                rows = range(row, row := row + min(step, len(batch) - start))
                yield ColumnRows(rows, {names[i]: _cells(arrays[i]) for i in order}, empty=None)

    stamp = (schema.metadata or {}).get(STAMP.encode())
    stated = read_stamp(stamp.decode(errors="replace")) if stamp else Header()
    return Sheet(pieces, source, ["column_1"] * (_INDEX in schema.names), stated=stated)


def _is_text(kind: Any) -> bool:
    return str(kind).removeprefix("large_") in ("string", "binary")


def _row_bytes(array: Any) -> int:
    """The most that a value of a dictionary takes; for any other array, the mean."""
    arrow = _arrow()
    if arrow.types.is_dictionary(array.type) and _is_text(array.type.value_type):
        return int(arrow.compute.max(arrow.compute.binary_length(array.dictionary)).as_py() or 0)
    return int(array.nbytes // max(len(array), 1))


def _expanded(array: Any) -> Any:
    return array.dictionary_decode() if _arrow().types.is_dictionary(array.type) else array


def _cells(array: Any) -> Any:
    """A column as an array where its type says what its numbers are, and otherwise as a list."""
    arrow, kind = _arrow(), array.type
    if _is_numeric(kind) and not array.null_count:
        return array.to_numpy(zero_copy_only=False)
    if hasattr(kind, "value_field") and _is_numeric(kind.value_type) and not array.flatten().null_count:
        lengths = arrow.compute.list_value_length(array).unique().to_pylist()
        if len(lengths) == 1 and lengths[0]:
            matrix = array.flatten().to_numpy(zero_copy_only=False).reshape(len(array), -1)
            return matrix if matrix.dtype != np.int64 else matrix.tolist()  # the default type says nothing
        return array.to_pylist() if kind.value_type == arrow.int64() else list(array.to_numpy(zero_copy_only=False))
    if getattr(kind, "extension_name", None) == "arrow.json":
        return [None if text is None else parse_json("a cell", text) for text in array.storage.to_pylist()]
    if arrow.types.is_decimal(kind):
        return array.cast(arrow.int64() if kind.scale == 0 and kind.precision < 19 else arrow.float64()).to_pylist()
    if arrow.types.is_timestamp(kind):
        array = array.cast(arrow.timestamp("us", kind.tz), safe=False)
    values = array.to_numpy(zero_copy_only=False).tolist() if _is_text(kind) else array.to_pylist()
    if arrow.types.is_duration(kind):
        return [None if value is None else value.total_seconds() for value in values]
    return values


def _is_numeric(kind: Any) -> bool:
    types = _arrow().types
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind))


class _Sink(io.RawIOBase):
    """A file whose bytes are taken away as they come."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any, /) -> int:
        self._pieces.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)

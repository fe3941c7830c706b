"""NumPy's `.npy`: one array, streamed, and never unpickled."""

import io
import math
import re
import tempfile
import tokenize
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from bitnear.arguments import one_of
from bitnear.errors import InvalidInput
from bitnear.formats.arrays import UnstatedOrder, holds_bits, holds_words, pack
from bitnear.formats.forms import SAMPLE_ROWS
from bitnear.formats.model import STAMP, Batch, Header, read_stamp, write_stamp
from bitnear.formats.reader import BATCH_BYTES, BATCH_ROWS, Reader, Row
from bitnear.formats.reals import TYPES
from bitnear.formats.source import Source
from bitnear.packing import BIT_ORDERS, MAX_BITS, Packed, byte_length, reorder

MAGIC = b"\x93NUMPY"
_MAX_HEADER = 10_000
_FORMS = ("bits", "bytes", "signed_bytes", "int8", "int64", "uint64")


class _Array(NamedTuple):
    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype[Any]


def read_npy(reader: Reader, source: Source) -> Iterator[Batch]:
    reader.unit, form = "row", reader.options.get("vector_form")
    array, stated = _read_header(source)
    chunks = _chunks(source, array)
    if form is not None:
        chunks = (_as_form(chunk, one_of("`vector_form` of an array", form, _FORMS)) for chunk in chunks)
    first = next(chunks)
    if reader.takes_reals(stated, first[:SAMPLE_ROWS]):
        reader.settle_reals(stated, first.shape[1])
        return _batches(reader, chain([first], chunks), reader.real_rows)
    bits = stated.bits or reader.expected.bits or (8 * first.shape[1] if form in _FORMS[1:4] else None)
    if bits is None:
        bits = pack(first, None, "big", "the array")[1]
        reader.chose("bits", str(bits), f"each vector has {bits:,} bits")
    try:  # zeros stand in for the values, whose faults are for the row that has them to answer for
        pack(np.zeros_like(first[:1]), bits, reader.order_of(stated), "the array")
    except UnstatedOrder as error:
        reader.ask("bit_order", str(error), BIT_ORDERS)
    reader.settle(stated._replace(bits=bits))
    return _batches(reader, chain([first], chunks), lambda rows: pack(rows, reader.bits, reader.order, "the vector")[0])


def write_npy(header: Header, count: int, batches: Iterable[Batch], stamped: bool) -> Iterator[bytes]:
    """The stamp is a comment in the header, which NumPy ignores. Ids and metadata have no place."""
    kind, length = (
        (TYPES[header.precision].str, header.bits) if header.precision else ("|u1", byte_length(header.bits or 0))
    )
    text = repr({"descr": kind, "fortran_order": False, "shape": (count, length)})
    if stamped:
        text += f" # {STAMP} {write_stamp(header)}"
    text += " " * (-(len(text) + 11) % 64) + "\n"
    yield MAGIC + b"\1\0" + len(text).to_bytes(2, "little") + text.encode()
    for batch in batches:
        yield reorder(batch.vectors, header.bit_order or "big").tobytes()


def _batches(
    reader: Reader, chunks: Iterator[NDArray[Any]], decode: Callable[[NDArray[Any]], Packed]
) -> Iterator[Batch]:
    def parse(row: NDArray[Any]) -> Row:
        return reader.real_row(row) if reader.header.precision else decode(row[None]).tobytes(), None, None

    start = 0
    for chunk in chunks:
        numbers = range(start, start := start + len(chunk))
        try:
            batch = reader.whole(Batch(decode(chunk), None, None, numbers))
        except InvalidInput:
            batch = reader.one_by_one(zip(numbers, chunk, strict=True), parse)
        yield batch


def read_array(data: bytes) -> tuple[NDArray[Any], bytes]:
    """The array with which some bytes begin, and what follows it. No size is believed that they do not bear out."""
    stream = io.BytesIO(data)
    (shape, fortran, dtype), _ = _parse_header(stream.read)
    try:
        flat = np.frombuffer(data, dtype, math.prod(shape), stream.tell())
        return flat.reshape(shape, order="F" if fortran else "C"), data[stream.tell() + flat.nbytes :]
    except (ValueError, OverflowError) as error:
        raise InvalidInput(f"the .npy array is cut short, or holds no numbers: {error}") from None


def array_extent(start: bytes) -> tuple[int, int]:
    """From the first bytes of an array's file: the most vectors that it can hold, and its size."""
    stream = io.BytesIO(start)
    (shape, _, dtype), _ = _parse_header(stream.read)
    return math.prod(shape[:1]), stream.tell() + math.prod(shape) * dtype.itemsize


def _parse_header(read: Callable[[int], bytes]) -> tuple[_Array, bytes]:
    """What the header says, and its text."""
    magic = read(8)
    if not magic.startswith(MAGIC) or len(magic) < 8:
        hint = "it is a zip archive, such as .npz: save one array" if magic.startswith(b"PK") else "save it"
        raise InvalidInput(f"the data is not a .npy array: {hint} with numpy.save")
    first_version = magic[6] == 1
    length = read(2 if first_version else 4)
    text = read(min(int.from_bytes(length, "little"), _MAX_HEADER))
    parse = npy_format.read_array_header_1_0 if first_version else npy_format.read_array_header_2_0
    with suppress(ValueError, TypeError, SyntaxError, IndexError, RecursionError, MemoryError, tokenize.TokenError):
        array = _Array(*parse(io.BytesIO(length + text)))
        if min(array.shape, default=0) >= 0:
            return array, text
    raise InvalidInput("the .npy header is damaged")


def _read_header(source: Source) -> tuple[_Array, Header]:
    (shape, fortran, dtype), text = _parse_header(source.read)
    if dtype.kind not in "biuf":
        raise InvalidInput(f"the array holds {dtype} values, but must hold bits, packed bytes or 64-bit hashes")
    hashes = len(shape) == 1 and holds_words(dtype)
    if len(shape) == 1:
        shape = (shape[0], 1) if hashes else (1, shape[0])
    if len(shape) != 2 or not 1 <= shape[1] <= MAX_BITS:
        raise InvalidInput(f"the array must be a matrix of vectors of 1 to {MAX_BITS:,} bits, but its shape is {shape}")
    stamp = re.search(rf"# {STAMP} (\S+)", text.decode("latin-1"))
    return _Array(shape, fortran, dtype), read_stamp(stamp[1]) if stamp else Header(64 if hashes else None)


def _chunks(source: Source, array: _Array) -> Iterator[NDArray[Any]]:
    """The array's rows, some at a time; for an empty array, one empty chunk."""
    count, width = array.shape
    row_bytes = width * array.dtype.itemsize
    step = min(BATCH_ROWS, BATCH_BYTES // row_bytes)
    pieces = (
        _read_exactly(source, min(step, count - start) * row_bytes, array) for start in range(0, count or 1, step)
    )
    if array.fortran and count:
        # A row is spread over the whole file, which may be compressed.
        with tempfile.TemporaryFile() as spool:
            spool.writelines(pieces)
            spool.flush()
            matrix = np.memmap(spool, array.dtype, "r", shape=array.shape, order="F")
            yield from (np.array(matrix[start : start + step], order="C") for start in range(0, count, step))
    else:
        yield from (np.frombuffer(bytearray(piece), array.dtype).reshape(-1, width) for piece in pieces)
    if source.read(1):  # which also makes gzip check its sum
        raise InvalidInput("the file goes on after its array: save all the vectors as one array")


def _read_exactly(source: Source, size: int, array: _Array) -> bytes:
    data = source.read(size)
    if len(data) < size:
        raise InvalidInput(f"the file is cut short: its header promises {array.shape[0]:,} rows")
    return data


def _as_form(values: NDArray[Any], form: str) -> NDArray[Any]:
    """The values in the type that says their form."""
    if form == "bits":
        if not holds_bits(values):
            raise InvalidInput("`vector_form` is bits, but the array holds other values than 0 and 1, or -1 and +1")
        return values > 0
    typed = values.astype({"bytes": np.uint8, "signed_bytes": np.int8}.get(form, form))
    if values.dtype.kind == "f" or not np.array_equal(typed, values):
        raise InvalidInput(f"`vector_form` is {form}, but the array holds values that are not of that type")
    return typed.view(np.uint8) if form == "signed_bytes" else typed

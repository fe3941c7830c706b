"""NumPy's `.npy`: one array, streamed, and never unpickled."""

import io
import math
import re
import tempfile
import tokenize
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from bitnear.errors import InvalidInput
from bitnear.formats.model import STAMP, Batch, Header, read_stamp, write_stamp
from bitnear.formats.reader import BATCH_BYTES, BATCH_ROWS, Reader
from bitnear.formats.source import Source
from bitnear.packing import MAX_BITS, Packed, byte_length, pack, reorder

MAGIC = b"\x93NUMPY"
_MAX_HEADER = 10_000


class _Array(NamedTuple):
    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype[Any]


def read_npy(reader: Reader) -> Iterator[Batch]:
    array, stated = _read_header(reader.source)
    chunks = _chunks(reader.source, array)
    if reader.options.get("vector_form") == "bits":
        chunks = map(_as_bools, chunks)
    first = next(chunks)
    bits = stated.bits or reader.expected.bits
    if bits is None and reader.options.get("vector_form") == "bytes":
        bits = 8 * first.shape[1]
    if bits is None and first.dtype != bool and first.shape[1] > 1 and first.size and _only_bits(first):
        raise InvalidInput(
            "the array holds only zeros and ones, so it could be bits or packed bytes: "
            "give vector_form (bits or bytes), or save it as bool"
        )
    # Zeros stand in for the values, whose faults are for the row that has them to answer for.
    blank = np.zeros_like(first[:1]) if bits else first[:0]
    reader.settle(stated._replace(bits=pack(blank, bits, name="the array")[1]))
    return _batches(reader, first, chunks)


def write_npy(header: Header, count: int, batches: Iterable[Batch], stamped: bool) -> Iterator[bytes]:
    """Packed bytes. The stamp is a comment in the header, which NumPy ignores; ids and metadata have no place."""
    text = repr({"descr": "|u1", "fortran_order": False, "shape": (count, byte_length(header.bits or 0))})
    if stamped:
        text += f" # {STAMP} {write_stamp(header)}"
    text += " " * (-(len(text) + 11) % 64) + "\n"
    yield MAGIC + b"\1\0" + len(text).to_bytes(2, "little") + text.encode()
    for batch in batches:
        yield reorder(batch.vectors, header.bit_order or "big").tobytes()


def _batches(reader: Reader, first: NDArray[Any], rest: Iterator[NDArray[Any]]) -> Iterator[Batch]:
    def packed(rows: NDArray[Any], name: str) -> Packed:
        return pack(rows, reader.bits, reader.order, name)[0]

    start = 0
    chunk: NDArray[Any] | None = first
    while chunk is not None and len(chunk):
        numbers = range(start, start + len(chunk))
        try:
            vectors = packed(chunk, "the array")
        except InvalidInput:
            rows = zip(numbers, chunk[:, None], strict=True)
            yield from reader.batch(rows, lambda row: (packed(row, "the vector").tobytes(), None, None))
        else:
            yield Batch(vectors, None, None, numbers)
        start, chunk = numbers.stop, next(rest, None)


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
        raise InvalidInput(f"the array holds {dtype} values, but must be packed uint8, bool, int8 or 64-bit hashes")
    hashes = len(shape) == 1 and dtype.kind in "iu" and dtype.itemsize == 8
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
        # A row is spread over the whole file, which may be a pipe or gzipped.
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


def _only_bits(values: NDArray[Any]) -> bool:
    return values.dtype.kind in "iu" and bool(values.min() >= 0 and values.max() <= 1)


def _as_bools(values: NDArray[Any]) -> NDArray[np.bool_]:
    ones: NDArray[np.bool_] = values == 1
    if (other := (values != 0) & ~ones).any():
        raise InvalidInput(f"vector_form is bits, but the array holds the value {values[other][0]}")
    return ones

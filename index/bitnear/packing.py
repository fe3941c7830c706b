"""NumPy arrays as packed rows: the one form in which the engine holds vectors.

A packed matrix is C-contiguous uint8, one row a vector, first bit in the high bit of the first byte, padding clear.
"""

from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bitnear.arguments import one_of, whole_number
from bitnear.errors import InvalidInput
from bitnear.options import BitOrder

Packed = NDArray[np.uint8]

MAX_BITS = 65_536
BIT_ORDERS = get_args(BitOrder)

_BYTE = np.dtype(np.uint8)
MIRRORED = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little").tobytes()


def ceil_div(amount: int, unit: int) -> int:
    """How many units it takes to hold the amount."""
    return (amount + unit - 1) // unit


def byte_length(bits: int) -> int:
    return (bits + 7) // 8


def reorder(rows: Packed, bit_order: BitOrder) -> Packed:
    """Turn bytes in `bit_order` into the engine's order, or back: the step is its own inverse."""
    if bit_order == "big":
        return rows
    return np.frombuffer(bytearray(rows.data).translate(MIRRORED), np.uint8).reshape(rows.shape)


def pack(
    vectors: ArrayLike, bits: int | None = None, bit_order: BitOrder = "big", name: str = "vectors"
) -> tuple[Packed, int]:
    """Vectors as packed rows, and their length in bits. Errors call the argument `name`.

    uint8 is packed bytes; int8 is the same less 128, always high bit first; bool is one value a bit; a flat array of
    64-bit integers holds hashes, most significant bit first. Other integers are bits if a row has `bits` of them,
    and bytes otherwise. Any other flat array is one vector.
    """
    one_of("bit_order", bit_order, BIT_ORDERS)
    if bits is not None:
        bits = whole_number("bits", bits, 1, MAX_BITS)
    array = _as_array(vectors, name)
    if array.shape == (0,) and bits is not None:
        return np.empty((0, byte_length(bits)), np.uint8), bits
    if _holds_hashes(vectors, array, bits):
        return array.ravel().astype(">u8").view(np.uint8).reshape(-1, 8), 64
    if array.ndim not in (1, 2):
        raise InvalidInput(f"{name} must be one vector or a matrix of them, not an array of shape {array.shape}")
    array = np.atleast_2d(array)
    if _holds_bits(array, bits):
        _check_width(array, bits or array.shape[1], "values", name, bits)
        return np.ascontiguousarray(np.packbits(array, axis=1)), whole_number("bits", array.shape[1], 1, MAX_BITS)
    rows = _as_bytes(array, name)
    if bits is None:
        if rows.size and rows[0].max() <= 1 and rows.max() <= 1:
            raise InvalidInput(
                f"{name} holds only zeros and ones, so it could be bits or packed bytes: "
                "convert it to bool if each value is a bit, or give bits if it is packed"
            )
        bits = whole_number("bits", 8 * rows.shape[1], 1, MAX_BITS)
    _check_width(rows, byte_length(bits), "packed bytes", name, bits)
    rows = rows if array.dtype == np.int8 else reorder(rows, bit_order)
    check_padding(rows, bits, name)
    return rows, bits


def pack_queries(queries: ArrayLike, bits: int, bit_order: BitOrder, name: str = "queries") -> Packed:
    """As `pack`, for a known length and order, and at almost no cost for rows that are packed already."""
    if type(queries) is np.ndarray and queries.dtype is _BYTE and bit_order == "big":
        rows = queries[None] if queries.ndim == 1 else queries
        if rows.ndim == 2 and 8 * rows.shape[1] == bits:
            return np.ascontiguousarray(rows)
    return pack(queries, bits, bit_order, name)[0]


def check_padding(rows: Packed, bits: int, name: str) -> None:
    """Refuse rows with a set bit past their length."""
    if bits % 8 and len(dirty := np.flatnonzero(rows[:, -1] & (0xFF >> bits % 8))):
        where = f"{name}[{dirty[0]}]" if len(rows) > 1 else name
        raise InvalidInput(f"{where} has a padding bit set past its {bits} bits: check bits and bit_order")


def _as_array(vectors: ArrayLike, name: str) -> NDArray[Any]:
    try:
        array = np.asarray(vectors)
        if array.ndim == 1 and array.dtype.kind == "f" and isinstance(vectors, list | tuple):
            # NumPy makes floats of hashes on both sides of 2**63.
            return np.array(vectors, np.uint64) if all(isinstance(v, int | np.integer) for v in vectors) else array
    except (ValueError, OverflowError) as error:
        raise InvalidInput(f"{name} is not an array of equally long vectors: {error}") from None
    return array


def _holds_hashes(vectors: ArrayLike, array: NDArray[Any], bits: int | None) -> bool:
    if bits not in (None, 64) or array.dtype.kind not in "iu" or array.itemsize != 8:
        return False
    if array.ndim != 1:
        return array.ndim == 0 or array.shape[1:] == (1,)
    # A list of 8 bytes or of 64 bits is one vector, as it is over HTTP.
    largest = {8: 255, 64: 1}.get(len(array)) if isinstance(vectors, list | tuple) else None
    return largest is None or not 0 <= array.min() <= array.max() <= largest


def _holds_bits(array: NDArray[Any], bits: int | None) -> bool:
    if array.dtype == bool:
        return True
    wide_integers = array.dtype.kind in "iu" and array.itemsize > 1
    return wide_integers and array.shape[1] == bits and 0 <= array.min(initial=0) <= array.max(initial=0) <= 1


def _as_bytes(array: NDArray[Any], name: str) -> Packed:
    if array.dtype == np.int8:
        return np.ascontiguousarray(array).view(np.uint8) ^ np.uint8(128)
    if array.dtype.kind not in "iu":
        raise InvalidInput(
            f"{name} holds {array.dtype} values, but must be packed uint8, bool, int8 or 64-bit hashes: "
            "to turn real numbers into bits, compare them with a threshold, as in `values > 0`"
        )
    if array.itemsize > 1 and not 0 <= array.min(initial=0) <= array.max(initial=0) <= 255:
        raise InvalidInput(f"{name} holds values outside 0 to 255, so it is neither bits nor packed bytes")
    return np.ascontiguousarray(array, np.uint8)


def _check_width(array: NDArray[Any], expected: int, unit: str, name: str, bits: int | None) -> None:
    found = array.shape[1]
    if found != expected:
        hint = ": if each value is one bit, convert the array to bool" if found == bits else ""
        raise InvalidInput(f"{name} has {found} {unit} a vector, but {bits} bits take {expected}{hint}")

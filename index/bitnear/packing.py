"""Packed rows: the one form in which the engine holds vectors. `bitnear.formats` makes them of every other.

A packed matrix is C-contiguous uint8, one row a vector, first bit in the high bit of the first byte, padding clear.
"""

from collections.abc import Callable
from typing import get_args

import numpy as np
from numpy.typing import NDArray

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


def pack_queries(queries: object, bits: int, bit_order: BitOrder | None, decode: Callable[[object], Packed]) -> Packed:
    """Queries that are packed already, at almost no cost; any others as `decode` gives them."""
    if type(queries) is np.ndarray and queries.dtype is _BYTE and bit_order == "big":
        rows = queries[None] if queries.ndim == 1 else queries
        if rows.ndim == 2 and 8 * rows.shape[1] == bits:
            return np.ascontiguousarray(rows)
    return decode(queries)


def check_padding(rows: Packed, bits: int, name: str) -> None:
    """Refuse rows with a set bit past their length."""
    if bits % 8 and len(dirty := np.flatnonzero(rows[:, -1] & (0xFF >> bits % 8))):
        where = f"{name}[{dirty[0]}]" if len(rows) > 1 else name
        raise InvalidInput(f"{where} has a padding bit set past its {bits} bits: check `bits` and `bit_order`")

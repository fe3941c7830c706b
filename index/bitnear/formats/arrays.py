"""A matrix of numbers as packed rows. Its type and the known length decide what it holds; its values only confirm."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitnear.arguments import whole_number
from bitnear.errors import InvalidInput
from bitnear.options import BitOrder
from bitnear.packing import MAX_BITS, Packed, byte_length, ceil_div, check_padding, reorder

COUNTS_ADVICE = "make bits of counts with `values > 0`, or give `bits` if each value is a packed byte"
REALS_ADVICE = (
    "embeddings go in a collection made with `dimensions`; to turn real numbers into bits, compare them with a "
    "threshold, as in `values > 0`"
)
SIGNED_ADVICE = "Java's signed bytes go as hex or base64, and only sentence-transformers' binary embeddings as int8"

_LEAST_WORD = 2**32  # no count is so large, and of a few 64-bit words hardly any is smaller


class UnstatedOrder(InvalidInput):
    """Packed bytes were given for a fingerprint whose bit order nobody has stated."""


def stated_order(bit_order: BitOrder | None, name: str) -> BitOrder:
    if bit_order is None:
        raise UnstatedOrder(
            f"{name} is packed, and fingerprints are packed in two ways: state `bit_order`, which is little for "
            "RDKit's BitVectToFPSText and BitVectToBinaryText, and big for numpy.packbits and for bitnear's own hex "
            "(a collection takes it in configure)"
        )
    return bit_order


def pack(matrix: NDArray[Any], bits: int | None, bit_order: BitOrder | None, name: str) -> tuple[Packed, int]:
    """The rows, and their length in bits. Without a `bit_order`, packed bytes are refused."""
    if matrix.ndim != 2:
        raise InvalidInput(f"{name} must be one vector or a matrix of them, not an array of shape {matrix.shape}")
    if matrix.dtype.kind not in "biuf":
        raise InvalidInput(f"{name} holds {matrix.dtype} values, but must hold bits, packed bytes or 64-bit hashes")
    width = matrix.shape[1]
    bits = whole_number("bits", bits or shown_length(matrix, name), 1, MAX_BITS)
    if width == bits and holds_bits(matrix):
        return np.ascontiguousarray(np.packbits(matrix if matrix.dtype == bool else matrix > 0, axis=1)), bits
    if matrix.dtype.kind in "iu" and width == byte_length(bits):
        rows = _from_bytes(matrix, bit_order, name)
    elif holds_words(matrix.dtype) and width == ceil_div(bits, 64) and bits >= 64:
        rows = _from_words(matrix, bits, name)
    elif width == bits:
        raise _not_bits(matrix, name)
    else:
        raise InvalidInput(
            f"{name} has {width} values a vector, but {bits} bits take {bits} zeros and ones "
            f"or {byte_length(bits)} packed bytes"
        )
    check_padding(rows, bits, name)
    return rows, bits


def shown_length(matrix: NDArray[Any], name: str) -> int:
    """The length in bits of a matrix's vectors, where nothing else tells it."""
    width, dtype = int(matrix.shape[1]), matrix.dtype
    if holds_words(dtype) and width == 1:
        return 64
    if dtype.kind in "bf" or not width:
        return width
    if not matrix.size:
        return 8 * width if dtype.itemsize == 1 else width
    if holds_bits(matrix):
        if matrix.any():
            return width
        raise InvalidInput(f"{name} holds only zeros, so it could be bits or packed bytes: give `bits`")
    if dtype == np.uint8 or (dtype == np.int8 and matrix.min() < -1):
        return 8 * width
    if holds_words(dtype) and max(int(matrix.max()), -int(matrix.min())) >= _LEAST_WORD:
        return 64 * width
    raise _not_bits(matrix, name)


def holds_bits(values: NDArray[Any]) -> bool:
    """Whether they are all 0 or 1, or all -1 or +1."""
    if values.dtype == bool or not values.size:
        return True
    if values.ndim == 2 and len(values) > 1 and not holds_bits(values[0]):  # spares most packed matrices a pass
        return False
    least, most = values.min(), values.max()
    if not (least >= -1 and most <= 1):
        return False
    if least >= 0 and values.dtype.kind != "f":
        return True
    return bool(np.count_nonzero(values == (0 if least >= 0 else -1)) + np.count_nonzero(values == 1) == values.size)


def holds_words(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "iu" and dtype.itemsize == 8


def _from_bytes(matrix: NDArray[Any], bit_order: BitOrder | None, name: str) -> Packed:
    if matrix.dtype == np.int8:  # sentence-transformers packs with NumPy's order, whatever the collection's is
        return np.ascontiguousarray(matrix).view(np.uint8) ^ np.uint8(128)
    if matrix.itemsize > 1 and not 0 <= matrix.min(initial=0) <= matrix.max(initial=0) <= 255:
        advice = f": {SIGNED_ADVICE}" if matrix.min() < 0 else ""
        raise InvalidInput(f"{name} holds values outside 0 to 255, so it is neither bits nor packed bytes{advice}")
    return reorder(np.ascontiguousarray(matrix, np.uint8), stated_order(bit_order, name))


def _from_words(matrix: NDArray[Any], bits: int, name: str) -> Packed:
    """Each word gives its most significant bit first, as a hash does."""
    rows = matrix.astype(">u8", order="C").view(np.uint8)
    if rows[:, byte_length(bits) :].any():
        raise InvalidInput(f"{name} has a padding bit set past its {bits} bits: check `bits`")
    return np.ascontiguousarray(rows[:, : byte_length(bits)])


def _not_bits(matrix: NDArray[Any], name: str) -> InvalidInput:
    if matrix.min() >= 0 and np.isfinite(matrix).all() and (matrix % 1 == 0).all():
        return InvalidInput(f"{name} holds values up to {matrix.max():g}, most likely counts: {COUNTS_ADVICE}")
    return InvalidInput(f"{name} holds {matrix.dtype} values other than 0 and 1, or -1 and +1: {REALS_ADVICE}")

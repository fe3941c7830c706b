"""The bits of embeddings: on which side of a centre each lies, and in which dimensions it is farthest from that."""

import math

import numpy as np
from numpy.typing import NDArray

from bitnear.kernel.jit import entry, kernel, step, summing
from bitnear.kernel.pointers import Pointer, address_of, pointer_at, pointer_to
from bitnear.packing import Packed, byte_length


def signs_of(vectors: NDArray[np.float32], centre: NDArray[np.float64], read: int | None = None) -> Packed:
    """The bits of some vectors, once they have length 1.

    If only so many dimensions are to be `read`, each row goes on with the mask of those, and of any that tie with them.
    """
    rows = np.empty((len(vectors), byte_length(len(centre)) * (2 if read else 1)), np.uint8)
    entry(_pack_signs, "(float32[:, ::1], float64[::1], int64, uint8[:, ::1])")(vectors, centre, read or 0, rows)
    return rows


@kernel
def _pack_signs(vectors: NDArray[np.float32], centre: NDArray[np.float64], read: int, rows: Packed) -> None:
    dimensions, length = len(centre), (len(centre) + 7) >> 3
    offsets = np.zeros(8 * length, np.float32)
    sizes = pointer_at(address_of(pointer_to(offsets)), np.int32)  # but for the sign bit, they order as the floats do
    for row in range(len(vectors)):
        vector, own = pointer_to(vectors) + row * dimensions, pointer_to(rows) + row * rows.shape[1]
        scale = 1 / length_of(vector, dimensions)
        for i in range(dimensions):
            offsets[i] = scale * vector[i] - pointer_to(centre)[i]
        _pack_above(sizes, 0, length, own)
        if read:
            for i in range(dimensions):
                sizes[i] &= 0x7FFFFFFF
            _pack_above(sizes, _floor(sizes, dimensions, read), length, own + length)


@summing
def length_of(vector: Pointer, dimensions: int) -> float:
    square = 0.0
    for i in range(dimensions):
        square += np.float64(vector[i]) * vector[i]
    return math.sqrt(square)


@step
def _pack_above(values: Pointer, floor: int, length: int, packed: Pointer) -> None:
    for byte in range(length):
        bits = 0
        for bit in range(8):
            bits |= (values[8 * byte + bit] > floor) << 7 - bit
        packed[byte] = bits


@step
def _floor(values: Pointer, size: int, wanted: int) -> int:
    """A number that so many of the values pass, and as few more as can be; or 0, if too few pass that."""
    low, high = 0, 0x7FFFFFFF
    while high - low > 1:
        middle, passing = np.int32((low + high) >> 1), np.int32(0)
        for i in range(size):
            passing = np.int32(passing + (values[i] > middle))
        if passing == wanted:
            return int(middle)
        low, high = (int(middle), high) if passing > wanted else (low, int(middle))
    return low

"""Embeddings: vectors of real numbers. They travel and are stored as the bytes of their floats, low byte first."""

import math
import reprlib
from collections.abc import Sequence
from contextlib import nullcontext
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitnear.errors import InvalidInput
from bitnear.formats.objects import is_sparse, plain_vector, plain_vectors
from bitnear.options import Precision
from bitnear.packing import Packed, byte_length

Reals = NDArray[np.floating]

TYPES: dict[Precision, np.dtype[Any]] = {"float32": np.dtype("<f4"), "float16": np.dtype("<f2")}


def width_of(length: int, precision: Precision | None) -> int:
    """The bytes of a vector of so many bits or, with a precision, of so many dimensions."""
    return length * TYPES[precision].itemsize if precision else byte_length(length)


def as_reals(rows: Packed, precision: Precision) -> Reals:
    return rows.view(TYPES[precision])


def holds_reals(vector: object) -> bool:
    """Whether a list or an array has a number that is no whole one, and so can be neither bits nor bytes."""
    if isinstance(vector, np.ndarray):
        return vector.dtype.kind == "f" and bool((np.isfinite(vector) & (vector != np.floor(vector))).any())
    return isinstance(vector, list) and any(type(value) is float and value % 1 > 0 for value in vector)


def decode_reals(vectors: object, dimensions: int, precision: Precision, name: str) -> Packed:
    """An array or a list of embeddings. A flat one is one embedding."""
    many = plain_vectors(vectors)
    if many is None or is_sparse(many):
        raise InvalidInput(f"{name} must be a dense array or a list of embeddings, not {reprlib.repr(vectors)}")
    if isinstance(many, np.ndarray):
        return _checked(many[None] if many.ndim == 1 and many.size else many, dimensions, precision, name + "[{}]")
    if many and isinstance(many[0], Real):
        many = [many]
    matrix = np.empty((len(many), dimensions))
    for row, vector in enumerate(many):
        matrix[row] = _numbers(vector, dimensions, f"{name}[{row}]")
    return _checked(matrix, dimensions, precision, name + "[{}]")


def decode_real(vector: object, dimensions: int, precision: Precision, name: str) -> Packed:
    """One embedding, as a matrix of one row."""
    return _checked(_numbers(vector, dimensions, name)[None], dimensions, precision, name)


def _numbers(vector: Any, dimensions: int, name: str) -> NDArray[Any]:
    if isinstance(vector, Sequence) and not isinstance(vector, str | bytes):
        sound = all(kind is not bool and issubclass(kind, Real) for kind in set(map(type, vector)))
        values = np.array(vector) if sound else None
    else:
        values = vector if type(vector) is np.ndarray else plain_vector(vector, name)
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "fiu" or values.shape[:-1] not in ((), (1,)):
        raise InvalidInput(f"{name} must be a list of {dimensions:,} real numbers, not {reprlib.repr(vector)}")
    if values.size != dimensions:
        raise InvalidInput(f"{name} has {values.size:,} numbers, but the embeddings have {dimensions:,} dimensions")
    return values.ravel()


def _checked(matrix: NDArray[Any], dimensions: int, precision: Precision, naming: str) -> Packed:
    """`naming` makes a row's name of its number."""
    if not len(matrix):
        return np.empty((0, width_of(dimensions, precision)), np.uint8)
    _numbers(matrix[0], dimensions, naming.format(0))
    with nullcontext() if matrix.dtype == TYPES[precision] else np.errstate(all="ignore"):
        rows = np.array(matrix, TYPES[precision], order="C")
    peaks = np.maximum.reduce(np.abs(rows), axis=1).tolist()
    if not (min(peaks) > 0 and sum(peaks) < math.inf):
        row = next(row for row, peak in enumerate(peaks) if not 0 < peak < math.inf)
        if not np.isfinite(matrix[row]).all():
            fault = "holds NaN or infinity"
        elif matrix[row].any():
            fault = f"holds numbers too {'large' if peaks[row] else 'small'} for {precision}"
        else:
            fault = "is all zeros, so it has no direction"
        raise InvalidInput(f"{naming.format(row)} {fault}")
    return rows.view(np.uint8)

"""The objects of other libraries, as arrays, lists and text. None of those libraries is imported for it."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bitnear.errors import InvalidInput
from bitnear.formats.fingerprints import bits_of


def plain_vector(value: Any, name: str = "vector") -> Any:
    """A bit vector or an `ImageHash` as bools, a `Mol` as its SMILES, and any kind of array as NumPy's."""
    if is_bit_object(value):
        return bits_of(value) if hasattr(value, "ToBitString") else value.hash.ravel().astype(bool)
    if hasattr(value, "GetNumAtoms"):
        return {"smiles": sys.modules["rdkit.Chem"].MolToSmiles(value)}
    if hasattr(value, "GetNonzeroElements"):
        raise InvalidInput(f"{name} is a fingerprint of counts: ask RDKit for bits, as GetFingerprint gives them")
    if is_sparse(value):
        return value.toarray()
    if isinstance(value, np.generic):
        return value.item()
    return np.asarray(value) if hasattr(value, "__array__") else value


def plain_vectors(values: Any) -> Any:
    """Many vectors as an array of numbers, a sparse matrix or a list. None for what can only be one vector."""
    if is_sparse(values):
        return values.reshape(1, -1).tocsr() if values.ndim == 1 else values.tocsr()
    if isinstance(values, str | bytes | bytearray | Mapping | np.generic) or is_bit_object(values):
        return None
    if hasattr(values, "__array__"):
        array = np.asarray(values)
        if array.dtype.kind in "biuf":
            return array if array.ndim else None
        values = array.tolist()
    return list(values) if isinstance(values, Iterable) and not hasattr(values, "GetNonzeroElements") else None


def is_bit_object(value: object) -> bool:
    """Whether it is one of RDKit's bit vectors, or an `ImageHash`."""
    return hasattr(value, "ToBitString") or isinstance(getattr(value, "hash", None), np.ndarray)


def is_sparse(value: object) -> bool:
    return hasattr(value, "tocsr")

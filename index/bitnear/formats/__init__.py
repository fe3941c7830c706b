"""Vectors as users write them, and the files in which they keep them. Nothing here loads Numba."""

from bitnear.formats.fingerprints import FINGERPRINTS
from bitnear.formats.model import Batch, Header, ReadOptions
from bitnear.formats.results import csv_rows
from bitnear.formats.vectors import decode_vector, decode_vectors, encode_hex

__all__ = [
    "FINGERPRINTS",
    "Batch",
    "Header",
    "ReadOptions",
    "csv_rows",
    "decode_vector",
    "decode_vectors",
    "encode_hex",
]

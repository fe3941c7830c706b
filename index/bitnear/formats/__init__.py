"""Vectors as users write them, and the files in which they keep them. Nothing here loads Numba."""

from bitnear.formats.csv_output import csv_rows
from bitnear.formats.files import (
    READ_FORMATS,
    WRITE_FORMATS,
    check_options,
    export_format,
    format_of,
    media_type,
    read_file,
    write_file,
)
from bitnear.formats.fingerprints import FINGERPRINTS
from bitnear.formats.forms import VECTOR_FORMS
from bitnear.formats.model import Batch, Header
from bitnear.formats.npy import array_extent, read_array
from bitnear.formats.reader import Reader
from bitnear.formats.vectors import decode_vector, decode_vectors, encode_hex

__all__ = [
    "FINGERPRINTS",
    "READ_FORMATS",
    "VECTOR_FORMS",
    "WRITE_FORMATS",
    "Batch",
    "Header",
    "Reader",
    "array_extent",
    "check_options",
    "csv_rows",
    "decode_vector",
    "decode_vectors",
    "encode_hex",
    "export_format",
    "format_of",
    "media_type",
    "read_array",
    "read_file",
    "write_file",
]

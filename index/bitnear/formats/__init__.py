"""Vectors as users write them, and the files in which they keep them. Nothing here loads Numba."""

from bitnear.formats.arrays import holds_bits, holds_words
from bitnear.formats.csv_output import csv_rows
from bitnear.formats.files import (
    READ_FORMATS,
    WRITE_FORMATS,
    check_options,
    check_table_options,
    export_format,
    format_of,
    media_type,
    read_file,
    read_table_object,
    usable_options,
    write_file,
)
from bitnear.formats.fingerprint_types import FINGERPRINTS, length_and_type, same_type
from bitnear.formats.forms import VECTOR_FORMS
from bitnear.formats.frames import save_frame
from bitnear.formats.model import Batch, Header
from bitnear.formats.npy import array_extent, read_array
from bitnear.formats.objects import is_bit_object, is_sparse, plain_vector, plain_vectors
from bitnear.formats.reader import Reader
from bitnear.formats.reals import as_reals, decode_real
from bitnear.formats.repeats import Repeats
from bitnear.formats.source import open_file
from bitnear.formats.vectors import check_unrounded, decode_vector, decode_vectors, encode_hex

__all__ = [
    "FINGERPRINTS",
    "READ_FORMATS",
    "VECTOR_FORMS",
    "WRITE_FORMATS",
    "Batch",
    "Header",
    "Reader",
    "Repeats",
    "array_extent",
    "as_reals",
    "check_options",
    "check_table_options",
    "check_unrounded",
    "csv_rows",
    "decode_real",
    "decode_vector",
    "decode_vectors",
    "encode_hex",
    "export_format",
    "format_of",
    "holds_bits",
    "holds_words",
    "is_bit_object",
    "is_sparse",
    "length_and_type",
    "media_type",
    "open_file",
    "plain_vector",
    "plain_vectors",
    "read_array",
    "read_file",
    "read_table_object",
    "same_type",
    "save_frame",
    "usable_options",
    "write_file",
]
